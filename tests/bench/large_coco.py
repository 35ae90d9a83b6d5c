"""Makes large JPEG files from COCO's photos, which are too small for tiles or reduced decoding.

Enlarged photos keep their objects large; mosaics keep real detail in every pixel.
"""

import argparse
import json
import random
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from frames import encode


@dataclass
class Mosaic:
    width: int
    height: int
    photos: list[tuple[Any, int, int]] = field(default_factory=list)  # With their left and top.


def in_grids(images: list[Any], scale: int, grid: int) -> list[Mosaic]:
    mosaics = []
    for first in range(0, len(images), grid * grid):
        some = images[first : first + grid * grid]
        width, height = (scale * max(it[side] for it in some) for side in ("width", "height"))
        photos = [(it, i % grid * width, i // grid * height) for i, it in enumerate(some)]
        mosaics.append(Mosaic(grid * width, grid * height, photos))
    return mosaics


def in_frames(images: list[Any], scale: int, width: int, height: int) -> list[Mosaic]:
    """Fills frames row by row, with photos of a like height side by side."""
    mosaics: list[Mosaic] = []
    left, top, bottom = width, height, height
    for image in sorted(images, key=lambda it: -it["height"]):
        if left + scale * image["width"] > width:
            left, top, bottom = 0, bottom, bottom + scale * image["height"]
        if bottom > height:
            mosaics.append(Mosaic(width, height))
            top, bottom = 0, bottom - top
        mosaics[-1].photos.append((image, left, top))
        left += scale * image["width"]
    return mosaics


def write(
    coco: Path,
    output: Path,
    scale: int = 1,
    grid: int = 1,
    frame: tuple[int, int] | None = None,
    seed: int | None = None,
) -> None:
    truth = json.loads((coco / "instances.json").read_text())
    images = truth["images"]
    if seed is not None:
        random.Random(seed).shuffle(images)
    (output / "images").mkdir(parents=True)

    entries, places = [], {}
    for mosaic in in_frames(images, scale, *frame) if frame else in_grids(images, scale, grid):
        entry = mosaic.photos[0][0] | {"width": mosaic.width, "height": mosaic.height}
        pixels = np.full((mosaic.height, mosaic.width, 3), 114, np.uint8)
        for image, left, top in mosaic.photos:
            photo = cv2.imread(coco / "images" / image["file_name"])
            photo = cv2.resize(photo, None, fx=scale, fy=scale, interpolation=cv2.INTER_CUBIC)
            pixels[top : top + photo.shape[0], left : left + photo.shape[1]] = photo
            places[image["id"]] = (entry["id"], [left, top, 0, 0])
        entries.append(entry)
        (output / "images" / entry["file_name"]).write_bytes(encode(pixels, "jpeg").data)

    for note in truth["annotations"]:
        note["image_id"], shift = places[note["image_id"]]
        note["bbox"] = [scale * at + by for at, by in zip(note["bbox"], shift, strict=True)]
        note["area"] *= scale * scale
    (output / "instances.json").write_text(json.dumps(truth | {"images": entries}))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("coco", type=Path, help="a folder with images/ and instances.json")
    parser.add_argument("output", type=Path, help="gets the same")
    parser.add_argument("--scale", type=int, default=1, help="enlarges each photo so many times")
    layout = parser.add_mutually_exclusive_group()
    layout.add_argument("--grid", type=int, default=1, help="photos along each side of a mosaic")
    layout.add_argument("--frame", type=int, nargs=2, metavar=("W", "H"), help="a mosaic's size")
    parser.add_argument("--seed", type=int, help="shuffles the photos")
    write(**vars(parser.parse_args()))


if __name__ == "__main__":
    main()
