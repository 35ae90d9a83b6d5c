"""From picture to boxes on another runtime: OpenCV, the network, NumPy and OpenCV's NMS.

It is written to be quick. The input is filled in place, its padding only once, and only the rows
that pass the threshold are decoded.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import cv2
import numpy as np
from frames import JPEG_READ_FLAGS, Array, Frame
from peers import Network

MIN_SCORE = 0.25
MAX_OVERLAP_IOU = 0.45
MAX_DETECTIONS = 100

Size = tuple[int, int]  # Width and height.
# The corners in canvas pixels, scores and classes of the rows that pass the threshold.
Candidates = tuple[Array, Array, Array]


@cache
def cells(canvas: Size, levels: int = 3) -> Array:
    """Each cell's column, row and stride."""
    tables = []
    for stride in (8 << level for level in range(levels)):
        y, x = np.indices((-(-canvas[1] // stride), -(-canvas[0] // stride))).reshape(2, -1)
        tables.append(np.stack([x, y, np.full_like(x, stride)], axis=1))
    return np.concatenate(tables).astype(np.float32)


def corners(centres: Array, sizes: Array) -> Array:
    return np.hstack([centres - sizes / 2, centres + sizes / 2])


def passing(scores: Array) -> tuple[Array, Array, Array]:
    """The rows whose best class passes, with that score and class."""
    rows = np.unique(np.flatnonzero(scores >= MIN_SCORE) // scores.shape[1])
    return rows, scores[rows].max(axis=1), scores[rows].argmax(axis=1)


def passing_objects(table: Array) -> tuple[Array, Array, Array]:
    """Likewise for rows of a box, objectness and classes."""
    objects = np.flatnonzero(table[:, 4] >= MIN_SCORE)
    rows, scores, classes = passing(table[objects, 5:] * table[objects, 4:5])
    return objects[rows], scores, classes


def around_cells(offsets: Array, grid: Array) -> Array:
    return corners(
        (offsets[:, :2] + grid[:, :2]) * grid[:, 2:], np.exp(offsets[:, 2:4]) * grid[:, 2:]
    )


def spotter(outputs: Sequence[Array], canvas: Size) -> Candidates:
    rows, scores, classes = passing(outputs[0])
    deltas, grid = outputs[1][rows], cells(canvas)[rows]
    centres = (grid[:, :2] + 0.5 + deltas[:, :2]) * grid[:, 2:]
    return corners(centres, 4 * grid[:, 2:] * np.exp(deltas[:, 2:] / 2)), scores, classes


def yolox(outputs: Sequence[Array], canvas: Size) -> Candidates:
    rows, scores, classes = passing_objects(outputs[0])
    return around_cells(outputs[0][rows], cells(canvas)[rows]), scores, classes


def yolov5(outputs: Sequence[Array], _: Size) -> Candidates:
    rows, scores, classes = passing_objects(outputs[0])
    boxes = outputs[0][rows, :4].astype(np.float32)
    return corners(boxes[:, :2], boxes[:, 2:]), scores, classes


def yolov8(outputs: Sequence[Array], _: Size) -> Candidates:
    best = outputs[0][4:].max(axis=0)
    found = np.flatnonzero(best >= MIN_SCORE)
    table = outputs[0][:, found].T
    return corners(table[:, :2], table[:, 2:4]), best[found], table[:, 4:].argmax(axis=1)


def nanodet(outputs: Sequence[Array], canvas: Size) -> Candidates:
    levels = len(outputs) // 2
    rows, scores, classes = passing(np.concatenate(outputs[:levels]))
    logits = np.concatenate(outputs[levels:])[rows].reshape(len(rows), 4, outputs[-1].shape[1] // 4)
    weights = np.exp(logits - logits.max(axis=2, keepdims=True))
    reach = weights @ np.arange(weights.shape[2]) / weights.sum(axis=2)
    grid = cells(canvas, levels)[rows]
    centres = grid[:, :2] + 0.5
    return (
        np.hstack([centres - reach[:, :2], centres + reach[:, 2:]]) * grid[:, 2:],
        scores,
        classes,
    )


def yunet(outputs: Sequence[Array], canvas: Size) -> Candidates:
    rows, scores, classes = passing(np.concatenate(outputs[:3]) * np.concatenate(outputs[3:6]))
    return around_cells(np.concatenate(outputs[6:9])[rows], cells(canvas)[rows]), scores, classes


@dataclass(frozen=True)
class Family:
    decode: Callable[[Sequence[Array], Size], Candidates]
    fit: str  # "corner", "centred" or "stretched".
    pad: float = 114
    bgr: bool = False
    mean: tuple[float, ...] = (0, 0, 0)
    deviation: tuple[float, ...] = (255, 255, 255)


IMAGENET_MEAN = (123.675, 116.28, 103.53)
IMAGENET_DEVIATION = (58.395, 57.12, 57.375)
FAMILIES = {
    "spotter": Family(spotter, "corner"),
    "yolox": Family(yolox, "corner", bgr=True, deviation=(1, 1, 1)),
    "yolov5": Family(yolov5, "centred"),
    "yolov8": Family(yolov8, "centred"),
    "nanodet": Family(nanodet, "centred", 0, True, IMAGENET_MEAN[::-1], IMAGENET_DEVIATION[::-1]),
    "picodet": Family(nanodet, "stretched", 0, False, IMAGENET_MEAN, IMAGENET_DEVIATION),
    "yunet": Family(yunet, "corner", 0, bgr=True, deviation=(1, 1, 1)),
}


class Pipeline:
    """For frames of one size. `tuned` decodes a JPEG at the smallest scale that is large enough."""

    def __init__(self, network: Network, family: Family, frame: Frame, tuned: bool = False) -> None:
        self.network, self.family = network, family
        self.canvas = (network.input.shape[3], network.input.shape[2])
        canvas, source = np.array(self.canvas), np.array([frame.width, frame.height])
        fitted = np.rint(source * (canvas / source).min()).astype(int)
        size = canvas if family.fit == "stretched" else fitted
        left, top = (canvas - size) // 2 if family.fit == "centred" else (0, 0)
        self.size = tuple(size.tolist())
        self.origin, self.scale = np.tile([left, top], 2), np.tile(source / size, 2)
        self.limits = np.tile(source, 2)
        fitting = [step for step in JPEG_READ_FLAGS if (source // step >= size).all()]
        self.reduction = max(fitting, default=1) if tuned else 1
        mean, deviation = np.array([family.mean, family.deviation])[..., None]
        network.input[0] = ((family.pad - mean) / deviation)[..., None]
        # Looking levels up normalizes them in one pass. Any type of float is moved as its bits.
        bits = f"i{network.input.itemsize}"
        self.levels = ((np.arange(256) - mean) / deviation).astype(network.input.dtype).view(bits)
        self.planes = network.input.view(bits)[0, :, top : top + size[1], left : left + size[0]]

    def __call__(self, frame: Frame) -> Any:
        """Rows of corners, score and class."""
        self.fill_input(cv2.resize(frame.to_bgr(self.reduction), self.size))
        outputs = [output[0] for output in self.network.run()]
        boxes, scores, classes = self.family.decode(outputs, self.canvas)
        boxes = (boxes - self.origin) * self.scale
        rectangles = np.hstack([boxes[:, :2], boxes[:, 2:] - boxes[:, :2]])
        kept = cv2.dnn.NMSBoxesBatched(
            rectangles, scores.astype(np.float32), classes.astype(np.int32), 0, MAX_OVERLAP_IOU
        )
        table = np.column_stack([boxes.clip(0, self.limits), scores, classes])
        return table[np.array(kept[:MAX_DETECTIONS], int)]

    def fill_input(self, bgr: Array) -> None:
        channels = cv2.split(bgr)[:: 1 if self.family.bgr else -1]
        for channel, levels, plane in zip(channels, self.levels, self.planes, strict=True):
            cv2.LUT(channel, levels, dst=plane)


def agreement(ours: Array, theirs: Array) -> float:
    """The share of all boxes that the other side also has: the same class, and an IoU over 0.5."""
    a, b = ours[:, None], theirs[None]
    sides = np.minimum(a[..., 2:4], b[..., 2:4]) - np.maximum(a[..., :2], b[..., :2])
    common = sides.clip(0).prod(axis=2)
    areas = (a[..., 2:4] - a[..., :2]).prod(axis=2) + (b[..., 2:4] - b[..., :2]).prod(axis=2)
    same = (3 * common > areas) & (a[..., 5] == b[..., 5])
    total = len(ours) + len(theirs)
    return float(same.any(axis=0).sum() + same.any(axis=1).sum()) / total if total else 1.0
