"""A made-up data set that a detector learns in seconds."""

import json
import random
from pathlib import Path

import cv2
import numpy as np
from spotter_training.labels import LabelledBox, LabelledPhoto, Labels, to_coco

CLASSES = ["red block", "blue block"]

_BGR = {"red block": (0, 0, 255), "blue block": (255, 0, 0)}
_WIDTH, _HEIGHT = 128, 96


def write_shapes(folder: Path, count: int, seed: int) -> Path:
    """Writes pictures of one block each, on black, and returns their COCO file."""
    folder.mkdir()
    chooser = random.Random(seed)
    photos = []
    for number in range(count):
        name = CLASSES[number % len(CLASSES)]
        width, height = chooser.randint(24, 56), chooser.randint(24, 56)
        left, top = chooser.randint(0, _WIDTH - width), chooser.randint(0, _HEIGHT - height)
        picture = np.zeros((_HEIGHT, _WIDTH, 3), np.uint8)
        picture[top : top + height, left : left + width] = _BGR[name]
        box = LabelledBox(name, (left, top, left + width, top + height))
        photos.append(LabelledPhoto(folder / f"{number}.png", [box]))
        cv2.imwrite(str(photos[-1].path), picture)
    file = folder / "labels.json"
    file.write_text(json.dumps(to_coco(Labels(CLASSES, photos), folder)))
    return file
