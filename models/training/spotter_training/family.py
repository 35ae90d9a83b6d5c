"""What the engine expects of a `spotter` model: its canvas, anchors and box encoding."""

import math

import torch
from torch import Tensor

STRIDES = (8, 16, 32)
PADDING_LEVEL = 114
ANCHOR_SIDE_IN_STRIDES = 4
CENTRE_WEIGHT = 4
SIZE_WEIGHT = 2
MAX_LOG_GROWTH = math.log(1000 / 16)


def to_network_input(pixels: Tensor) -> Tensor:
    """Turns RGB bytes [B, H, W, 3] into floats [B, 3, H, W] between 0 and 1."""
    return pixels.permute(0, 3, 1, 2) / 255


def make_anchors(height: int, width: int, device: torch.device) -> Tensor:
    """Returns the anchors of a canvas as [A, 3]: centre x, centre y, side."""
    levels = []
    for stride in STRIDES:
        centres = (torch.arange(stride / 2, end, stride, device=device) for end in (height, width))
        y, x = torch.meshgrid(*centres, indexing="ij")
        sides = torch.full_like(x, ANCHOR_SIDE_IN_STRIDES * stride)
        levels.append(torch.stack([x, y, sides], -1).flatten(0, 1))
    return torch.cat(levels)


def decode_boxes(deltas: Tensor, anchors: Tensor) -> Tensor:
    """The bounding-box transform, without its clamp to the canvas: [..., A, 4] corners."""
    sides = anchors[:, 2:]
    centres = anchors[:, :2] + sides * deltas[..., :2] / CENTRE_WEIGHT
    sizes = sides * (deltas[..., 2:] / SIZE_WEIGHT).clamp(max=MAX_LOG_GROWTH).exp()
    return torch.cat([centres - sizes / 2, centres + sizes / 2], -1)
