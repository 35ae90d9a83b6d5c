"""Measures COCO AP through the server, by default and with --exact."""

import argparse
import contextlib
import io
from pathlib import Path

from programs import serve
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

# The usual settings for AP, which rewards even unlikely boxes.
OPTIONS = ["--min-score", "0.01", "--max-overlap-iou", "0.65", "--max-detections", "100"]


def average_precision(folder: Path, flags: list[str]) -> float:
    truth = COCO(folder / "instances.json")
    categories = sorted(truth.cats)
    with serve(*flags) as server:
        files = [folder / "images" / image["file_name"] for image in truth.imgs.values()]
        replies = server.detect(files, *OPTIONS)
    results = []
    for image, reply in zip(truth.imgs, replies, strict=True):
        for found in reply["detections"]:
            left, top, right, bottom = (
                found["box"][edge] for edge in ("x_min", "y_min", "x_max", "y_max")
            )
            results.append(
                {
                    "image_id": image,
                    "category_id": categories[found["class_id"]],
                    "bbox": [left, top, right - left, bottom - top],
                    "score": found["score"],
                }
            )
    evaluation = COCOeval(truth, truth.loadRes(results), "bbox")
    evaluation.evaluate()
    evaluation.accumulate()
    evaluation.summarize()
    return 100 * float(evaluation.stats[0])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("coco", type=Path, help="a folder with images/ and instances.json")
    parser.add_argument("models", type=Path, nargs="*", help="ONNX files beside the built-in one")
    arguments = parser.parse_args()
    models: dict[str, list[str]] = {"built-in": []}
    models |= {path.stem: ["--model", str(path)] for path in arguments.models}
    print("| Model | Default | `--exact` |\n|---|--:|--:|")
    for name, flags in models.items():
        with contextlib.redirect_stdout(io.StringIO()):
            scores = [average_precision(arguments.coco, flags + more) for more in ([], ["--exact"])]
        print(f"| {name} | {scores[0]:.1f} | {scores[1]:.1f} |", flush=True)


if __name__ == "__main__":
    main()
