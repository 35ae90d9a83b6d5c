"""Decides which anchors answer for which box, by TOOD's task alignment (Feng et al., 2021)."""

from typing import NamedTuple

import torch
from torch import Tensor

from .boxes import iou
from .dataset import Targets
from .family import STRIDES

_ANCHORS_PER_BOX = 10
_SCORE_EXPONENT = 0.5
_IOU_EXPONENT = 6


class Assignment(NamedTuple):
    boxes: Tensor  # [B, A, 4]
    classes: Tensor  # [B, A]
    scores: Tensor  # [B, A], the score to learn; 0 for background


def assign(logits: Tensor, boxes: Tensor, anchors: Tensor, targets: Targets) -> Assignment:
    """Gives each target the anchors inside it that already predict it best."""
    # All pairwise tensors are [B, targets, A].
    overlap = iou(targets.boxes[:, :, None], boxes[:, None])
    score = logits.mT.take_along_dim(targets.classes[..., None], 1).sigmoid()
    is_candidate = _covers(targets.boxes, anchors) & (targets.confidences[..., None] > 0)
    alignment = score**_SCORE_EXPONENT * overlap**_IOU_EXPONENT * is_candidate
    cutoff = alignment.topk(_ANCHORS_PER_BOX).values[..., -1:]
    overlap = overlap * ((alignment >= cutoff) & is_candidate)

    # An anchor wanted by several targets goes to the one it overlaps most.
    owner = overlap.argmax(1)
    target_numbers = torch.arange(overlap.shape[1], device=overlap.device)[:, None]
    overlap = overlap * (owner[:, None] == target_numbers)
    alignment = alignment * (overlap > 0)

    # A target's best anchor learns the best IoU as its score, so scores rank boxes by quality.
    rank = alignment / alignment.amax(-1, keepdim=True).clamp(min=1e-20)
    scores = rank * overlap.amax(-1, keepdim=True) * targets.confidences[..., None]
    return Assignment(
        targets.boxes.take_along_dim(owner[..., None], 1),
        targets.classes.gather(1, owner),
        scores.amax(1),
    )


def _covers(boxes: Tensor, anchors: Tensor) -> Tensor:
    centres = (boxes[..., None, :2] + boxes[..., None, 2:]) / 2
    # A box thinner than a cell would otherwise fall between the anchors.
    sizes = (boxes[..., None, 2:] - boxes[..., None, :2]).clamp(min=STRIDES[0])
    return ((anchors[:, :2] - centres).abs() <= sizes / 2).all(-1)
