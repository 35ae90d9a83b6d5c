"""Reads and writes labels in COCO's JSON format."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .errors import InputError


@dataclass(frozen=True)
class LabelledBox:
    name: str
    corners: tuple[float, float, float, float]
    confidence: float = 1.0  # below 1 for a model's guess


@dataclass(frozen=True)
class LabelledPhoto:
    path: Path
    boxes: list[LabelledBox] = field(default_factory=list)
    size: tuple[int, int] | None = None  # the width and height that its boxes refer to, if stated


@dataclass(frozen=True)
class Labels:
    classes: list[str]
    photos: list[LabelledPhoto]


def read_labels(folder: Path, file: Path) -> Labels:
    """Reads `file`, whose picture names are relative to `folder`. Crowds are left out."""
    try:
        labels = _from_coco(folder, json.loads(file.read_bytes()))
    except KeyError as error:
        raise InputError(f"{file} is not in COCO format: it lacks the key or id {error}") from error
    except (AttributeError, TypeError, ValueError) as error:
        raise InputError(f"{file} is not in COCO format: {error}") from error
    return labels


def merge_labels(parts: Sequence[Labels]) -> Labels:
    """Joins label sets, matching their classes by name."""
    classes = dict.fromkeys(name for part in parts for name in part.classes)
    photos = [photo for part in parts for photo in part.photos]
    if not any(photo.boxes for photo in photos):
        raise InputError("the labels hold no boxes")
    return Labels(list(classes), photos)


def to_coco(labels: Labels, folder: Path) -> dict[str, Any]:
    """Returns the COCO document, with picture names relative to `folder`."""
    category_ids = {name: number for number, name in enumerate(labels.classes, 1)}
    images: list[dict[str, Any]] = []
    annotations: list[dict[str, Any]] = []
    for image_id, photo in enumerate(labels.photos, 1):
        images.append({"id": image_id, "file_name": photo.path.relative_to(folder).as_posix()})
        for box in photo.boxes:
            left, top, right, bottom = box.corners
            annotations.append(
                {
                    "id": len(annotations) + 1,
                    "image_id": image_id,
                    "category_id": category_ids[box.name],
                    "bbox": [round(n, 2) for n in (left, top, right - left, bottom - top)],
                    "area": round((right - left) * (bottom - top)),
                    "iscrowd": 0,
                    "score": round(box.confidence, 4),
                }
            )
    categories = [{"id": number, "name": name} for name, number in category_ids.items()]
    return {"categories": categories, "images": images, "annotations": annotations}


def _from_coco(folder: Path, document: dict[str, Any]) -> Labels:
    names = {category["id"]: str(category["name"]) for category in document["categories"]}
    photos: dict[object, LabelledPhoto] = {}
    for image in document["images"]:
        if image["id"] in photos:
            raise ValueError(f"two images have the id {image['id']}")
        width, height = image.get("width"), image.get("height")
        size = (int(width), int(height)) if width and height else None
        photos[image["id"]] = LabelledPhoto(folder / image["file_name"], size=size)
    for annotation in document["annotations"]:
        left, top, width, height = map(float, annotation["bbox"])
        if not math.isfinite(left + top + width + height) or min(width, height) < 0:
            raise ValueError(f"the bbox {annotation['bbox']} is not x, y, width and height")
        confidence = float(annotation.get("score", 1))
        if not 0 <= confidence <= 1:
            raise ValueError(f"the score {confidence} is not between 0 and 1")
        corners = (left, top, left + width, top + height)
        box = LabelledBox(names[annotation["category_id"]], corners, confidence)
        if not annotation.get("iscrowd"):
            photos[annotation["image_id"]].boxes.append(box)
    reaches = [max(box.corners) for photo in photos.values() for box in photo.boxes]
    if reaches and max(reaches) < 2:
        raise ValueError("its boxes are in fractions of a picture, not in pixels")
    classes = dict.fromkeys(names[number] for number in sorted(names))
    return Labels(list(classes), list(photos.values()))
