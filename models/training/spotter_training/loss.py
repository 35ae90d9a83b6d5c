"""What a detector learns from labelled boxes."""

import torch
from torch import Tensor

from .assignment import assign
from .boxes import generalized_iou
from .dataset import Targets
from .family import decode_boxes
from .network import Predictions

_BOX_WEIGHT = 6


def label_loss(found: Predictions, anchors: Tensor, targets: Targets) -> dict[str, Tensor]:
    logits, boxes = found.logits.float(), decode_boxes(found.deltas.float(), anchors)
    wanted = assign(logits.detach(), boxes.detach(), anchors, targets)
    class_numbers = torch.arange(logits.shape[-1], device=logits.device)
    scores = wanted.scores[..., None] * (wanted.classes[..., None] == class_numbers)
    return {
        "classes": class_loss(logits, scores, wanted.scores),
        "boxes": box_loss(boxes, wanted.boxes, wanted.scores),
    }


def class_loss(logits: Tensor, wanted: Tensor, presence: Tensor) -> Tensor:
    """`presence` [B, A] says how much of an object each anchor holds, from 0 to 1."""
    errors = torch.nn.functional.binary_cross_entropy_with_logits(logits, wanted, reduction="sum")
    return errors / presence.sum().clamp(min=1)


def box_loss(boxes: Tensor, wanted: Tensor, presence: Tensor) -> Tensor:
    errors = presence * (1 - generalized_iou(boxes, wanted))
    return _BOX_WEIGHT * errors.sum() / presence.sum().clamp(min=1)
