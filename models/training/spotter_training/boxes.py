"""Overlap of corner boxes. Unlike torchvision's, these broadcast over a batch."""

import torch
from torch import Tensor

_EPSILON = 1e-6


def area(boxes: Tensor) -> Tensor:
    sizes = (boxes[..., 2:] - boxes[..., :2]).clamp(min=0)
    return sizes[..., 0] * sizes[..., 1]


def intersect(a: Tensor, b: Tensor) -> Tensor:
    return torch.cat([a[..., :2].maximum(b[..., :2]), a[..., 2:].minimum(b[..., 2:])], -1)


def iou(a: Tensor, b: Tensor) -> Tensor:
    shared = area(intersect(a, b))
    return shared / (area(a) + area(b) - shared + _EPSILON)


def generalized_iou(a: Tensor, b: Tensor) -> Tensor:
    """IoU less the empty share of the hull, so that disjoint boxes still have a gradient."""
    union = area(a) + area(b) - area(intersect(a, b))
    hull = area(torch.cat([a[..., :2].minimum(b[..., :2]), a[..., 2:].maximum(b[..., 2:])], -1))
    return iou(a, b) - (hull - union) / (hull + _EPSILON)
