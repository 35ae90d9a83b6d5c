"""Measures what the built-in model's card says: its AP, its threshold and its speed."""

import argparse
import contextlib
import io
import itertools
import statistics
import tempfile
from pathlib import Path

import cv2
import numpy as np
import peers
from contest import print_row, print_table
from programs import BUILTIN, bench, serve
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

CLASSES = ("person", "car", "bicycle", "dog", "cat")
SIZES = ("small", "medium", "large")
THRESHOLDS = (0.15, 0.25, 0.35, 0.5)
PHOTOS_PER_ROUND = 60


def darken(images: Path, folder: Path) -> None:
    for file in images.iterdir():
        dark = cv2.convertScaleAbs(cv2.imread(str(file)), alpha=0.25)
        cv2.imwrite(str(folder / file.name), dark, [cv2.IMWRITE_JPEG_QUALITY, 95])


def print_accuracy(name: str, model: Path, labels: Path, images: Path) -> None:
    with serve("--model", str(model)) as server:
        (report,) = server.ask("eval", f"--coco={labels}", f"--images={images}")
    by_class = [report["category_ap"][label] for label in CLASSES]
    by_size = [report[f"ap_{size}"] for size in SIZES]
    print_row(name, *(f"{ap:.1f}" for ap in (report["ap"], *by_class, *by_size)))


def compare_accuracy(model: Path, data: Path) -> None:
    print_table("Accuracy", "Model", "All", *(name.title() for name in CLASSES + SIZES))
    labels, images = data / "coco/instances.json", data / "coco/images"
    print_accuracy("Built-in", model, labels, images)
    with tempfile.TemporaryDirectory() as dark:
        darken(images, Path(dark))
        print_accuracy("At a quarter of the brightness", model, labels, Path(dark))
    print_accuracy("YOLOX-Nano", data / "models/yolox_nano.onnx", labels, images)


def compare_thresholds(model: Path, images: Path, labels: Path) -> None:
    with serve("--model", str(model)) as server, contextlib.redirect_stdout(io.StringIO()):
        truth = COCO(labels)
        photos = truth.dataset["images"]
        files = [images / photo["file_name"] for photo in photos]
        replies = server.detect(files, f"--min-score={min(THRESHOLDS)}")
        categories = {category["name"]: key for key, category in truth.cats.items()}
        boxes = []
        for photo, reply in zip(photos, replies, strict=True):
            for found in reply["detections"]:
                x, y, right, bottom = (
                    found["box"][side] for side in ("x_min", "y_min", "x_max", "y_max")
                )
                place = {"image_id": photo["id"], "bbox": [x, y, right - x, bottom - y]}
                kind = {"category_id": categories[found["label"]], "score": found["score"]}
                boxes.append(place | kind)
        evaluation = COCOeval(truth, truth.loadRes(boxes), "bbox")
        evaluation.params.iouThrs = [0.5]
        evaluation.params.areaRng = [[0, np.inf]]
        evaluation.evaluate()
    groups = [group for group in evaluation.evalImgs if group]
    scores = np.concatenate([group["dtScores"] for group in groups])
    counts = ~np.concatenate([group["dtIgnore"][0] for group in groups]).astype(bool)
    is_right = np.concatenate([group["dtMatches"][0] for group in groups]) > 0
    objects = sum(np.sum(group["gtIgnore"] == 0) for group in groups)

    print_table("The threshold, at IoU 0.5", "`min_score`", "Precision", "Recall", "F1")
    for threshold in THRESHOLDS:
        kept = is_right[counts & (scores >= threshold)]
        f1 = float(2 * kept.sum() / (len(kept) + objects))
        print_row(threshold, f"{kept.mean():.0%}", f"{kept.sum() / objects:.0%}", f1)


def compare_speed(model: Path, data: Path, rounds: int, seconds: float) -> None:
    photos = itertools.cycle(sorted((data / "coco/images").iterdir()))
    picture = 255 * np.random.default_rng(1).random((1, 3, 416, 416), np.float32)
    yolox = peers.open_vino(data / "models/yolox_nano.onnx", picture)
    peer = "YOLOX-Nano on OpenVINO"
    with serve("--model", str(model), "--threads", "1") as server:

        def on_photos(_seconds: float) -> float:
            replies = server.detect(list(itertools.islice(photos, PHOTOS_PER_ROUND)))
            return statistics.fmean(reply["timing_ms"]["network"] for reply in replies)

        timers: dict[str, peers.Timer] = {
            "Built-in, served, mean over the photos": on_photos,
            "Built-in, a square picture": lambda seconds: bench(model, seconds)["median_ms"],
            peer: peers.timer_of(yolox.run),
        }
        times = peers.interleave(timers, rounds, seconds)
    print_table("The network, on one thread", "Network", "ms", "Share")
    for name, time in times.items():
        print_row(name, time, time / times[peer])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the test data, with coco/ and models/")
    parser.add_argument("--model", type=Path, default=BUILTIN, help="a candidate to replace it")
    parser.add_argument(
        "--held-out",
        nargs=2,
        type=Path,
        metavar=("PHOTOS", "LABELS"),
        help="photos left out of its training, on which to compare thresholds",
    )
    parser.add_argument("--rounds", type=int, default=15)
    parser.add_argument("--seconds", type=float, default=0.3)
    arguments = parser.parse_args()
    compare_accuracy(arguments.model, arguments.data)
    if arguments.held_out:
        compare_thresholds(arguments.model, *arguments.held_out)
    compare_speed(arguments.model, arguments.data, arguments.rounds, arguments.seconds)


if __name__ == "__main__":
    main()
