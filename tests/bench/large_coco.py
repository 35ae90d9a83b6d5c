"""Makes large JPEG files from a COCO folder, so that accuracy.py meets reduced decoding.

COCO's photos are too small for it. Enlarged ones keep their objects large; mosaics keep real detail
in every pixel.
"""

import argparse
import json
from pathlib import Path

import cv2
import numpy as np
from frames import encode


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("coco", type=Path, help="a folder with images/ and instances.json")
    parser.add_argument("output", type=Path, help="gets the same")
    parser.add_argument("--scale", type=int, default=1, help="enlarges each photo so many times")
    parser.add_argument("--grid", type=int, default=1, help="photos along each side of a mosaic")
    arguments = parser.parse_args()
    scale, grid = arguments.scale, arguments.grid
    truth = json.loads((arguments.coco / "instances.json").read_text())
    (arguments.output / "images").mkdir(parents=True)

    mosaics, places = [], {}
    for first in range(0, len(truth["images"]), grid * grid):
        images = truth["images"][first : first + grid * grid]
        width, height = (scale * max(it[side] for it in images) for side in ("width", "height"))
        mosaic = np.full((grid * height, grid * width, 3), 114, np.uint8)
        for i, image in enumerate(images):
            photo = cv2.imread(arguments.coco / "images" / image["file_name"])
            photo = cv2.resize(photo, None, fx=scale, fy=scale, interpolation=cv2.INTER_CUBIC)
            left, top = i % grid * width, i // grid * height
            mosaic[top : top + photo.shape[0], left : left + photo.shape[1]] = photo
            places[image["id"]] = (images[0]["id"], [left, top, 0, 0])
        mosaics.append(images[0] | {"width": grid * width, "height": grid * height})
        file = arguments.output / "images" / images[0]["file_name"]
        file.write_bytes(encode(mosaic, "jpeg").data)

    for note in truth["annotations"]:
        note["image_id"], shift = places[note["image_id"]]
        note["bbox"] = [scale * at + by for at, by in zip(note["bbox"], shift, strict=True)]
        note["area"] *= scale * scale
    (arguments.output / "instances.json").write_text(json.dumps(truth | {"images": mosaics}))


if __name__ == "__main__":
    main()
