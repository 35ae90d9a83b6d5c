"""The training set, decoded once and kept on the training device."""

import heapq
from collections import Counter
from typing import NamedTuple

import torch
from torch import Tensor

from .errors import InputError
from .labels import LabelledPhoto, Labels
from .pictures import Canvases, load_canvases

MAX_BOXES = 64

_PHOTOS_DECODED_AT_ONCE = 1024
_MIN_CONFIDENCE_OF_A_SIGHTING = 0.5
_RARE_SHARE = 0.05  # of the photos


class Targets(NamedTuple):
    """A fixed number of boxes per picture, so that a step has fixed shapes."""

    boxes: Tensor  # [N, MAX_BOXES, 4], corners
    classes: Tensor  # [N, MAX_BOXES]
    confidences: Tensor  # [N, MAX_BOXES], 0 in unused places


class Photos(NamedTuple):
    pixels: Tensor  # as in Canvases
    sizes: Tensor
    targets: Targets
    weights: Tensor  # [N], how often each photo is drawn, relative to the others

    def draw(self, count: int) -> "Photos":
        """Picks photos at random, with replacement."""
        # torch.multinomial checks its input on the host, which a CUDA graph cannot replay.
        bounds = self.weights.cumsum(0)
        picks = torch.searchsorted(
            bounds[:-1], torch.rand(count, device=bounds.device) * bounds[-1]
        )
        targets = Targets(*(column[picks] for column in self.targets))
        return Photos(self.pixels[picks], self.sizes[picks], targets, self.weights[picks])


def load_photos(labels: Labels, side: int, device: torch.device) -> Photos:
    count = len(labels.photos)
    try:
        pixels = torch.empty(count, side, side, 3, dtype=torch.uint8, device=device)
    except RuntimeError as error:
        need = count * side * side * 3 / 1e9
        raise InputError(f"{count} photos need {need:.0f} GB of {device} memory") from error
    sizes, scales = torch.empty(2, count, 2, device=device)
    for start in range(0, count, _PHOTOS_DECODED_AT_ONCE):
        part = slice(start, start + _PHOTOS_DECODED_AT_ONCE)
        canvases = load_canvases([photo.path for photo in labels.photos[part]], side)
        _check_sizes(labels.photos[part], canvases)
        pixels[part], sizes[part], scales[part] = canvases
    table = _tabulate_boxes(labels).to(device)
    boxes = table[..., :4] * scales.repeat(1, 2)[:, None]
    targets = Targets(boxes, table[..., 4].long(), table[..., 5].contiguous())
    return Photos(pixels, sizes, targets, torch.tensor(repeat_factors(labels), device=device))


def _check_sizes(photos: list[LabelledPhoto], canvases: Canvases) -> None:
    """Boxes that were drawn before a photo was turned or shrunk would miss their objects."""
    sizes = (canvases.sizes / canvases.scales).round().int().tolist()
    for photo, (width, height) in zip(photos, sizes, strict=True):
        if photo.size and photo.size != (width, height):
            stated = f"{photo.size[0]}x{photo.size[1]}"
            raise InputError(f"{photo.path} is {width}x{height} upright, but labelled as {stated}")


def repeat_factors(labels: Labels) -> list[float]:
    """Favours photos of rare classes, as LVIS does (Gupta et al., 2019)."""
    sightings = [_sure_classes(photo) for photo in labels.photos]
    counts = Counter(name for names in sightings for name in names)
    factors = {name: (_RARE_SHARE * len(sightings) / n) ** 0.5 for name, n in counts.items()}
    return [max([1.0, *(factors[name] for name in names)]) for names in sightings]


def _sure_classes(photo: LabelledPhoto) -> set[str]:
    return {box.name for box in photo.boxes if box.confidence >= _MIN_CONFIDENCE_OF_A_SIGHTING}


def _tabulate_boxes(labels: Labels) -> Tensor:
    """Returns [N, MAX_BOXES, 6]: corners, class number and confidence."""
    class_numbers = {name: number for number, name in enumerate(labels.classes)}
    table = torch.zeros(len(labels.photos), MAX_BOXES, 6)
    for rows, photo in zip(table.numpy(), labels.photos, strict=True):
        surest = heapq.nlargest(MAX_BOXES, photo.boxes, key=lambda box: box.confidence)
        for place, box in enumerate(surest):
            rows[place] = (*box.corners, class_numbers[box.name], box.confidence)
    return table
