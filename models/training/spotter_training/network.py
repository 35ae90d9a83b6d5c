# mypy: allow-subclassing-any
"""The detector: a pretrained backbone, a feature pyramid, and heads that share their classifier."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from .backbones import FrozenDetrBackbone, MobileNet
from .pyramid import Pyramid, normalized_conv

# Nearly every cell is background; starting there keeps the first gradients small.
_INITIAL_SCORE = 0.001


class Design(NamedTuple):
    backbone: type[MobileNet | FrozenDetrBackbone]
    pyramid_widths: tuple[int, int, int]
    pyramid_depth: int
    head_width: int


DESIGNS = {
    "builtin": Design(MobileNet, (64, 160, 224), pyramid_depth=1, head_width=128),
    "teacher": Design(FrozenDetrBackbone, (128, 256, 256), pyramid_depth=2, head_width=256),
}


class Predictions(NamedTuple):
    logits: Tensor  # [B, A, K]
    deltas: Tensor  # [B, A, 4]
    features: list[Tensor]  # the backbone's last map and the heads' maps, for distillation


class Detector(nn.Module):
    def __init__(self, design: str, classes: Sequence[str], *, pretrained: bool) -> None:
        super().__init__()
        self.design = design
        self.classes = list(classes)
        backbone, widths, depth, head_width = DESIGNS[design]
        self.feature_widths = [backbone.WIDTHS[-1]] + [head_width] * len(widths)
        self.backbone = backbone(pretrained)
        self.pyramid = Pyramid(backbone.WIDTHS, widths, depth)
        self.heads = nn.ModuleList(normalized_conv(width, head_width, 1) for width in widths)
        self.deltas = nn.ModuleList(nn.Conv2d(head_width, 4, 1) for _ in widths)
        # One classifier for all strides, so that a rare class seen at one size is known at all.
        self.classifier = nn.Conv2d(head_width, len(classes), 1)
        nn.init.constant_(self.classifier.bias, math.log(_INITIAL_SCORE))
        for weight in self.deltas.parameters():
            nn.init.zeros_(weight)

    def forward(self, images: Tensor) -> Predictions:
        """`images` is RGB from 0 to 1, [B, 3, H, W]."""
        features = self.backbone(images)
        levels = zip(self.heads, self.pyramid(features), strict=True)
        maps = [head(level).relu() for head, level in levels]
        logits = [self.classifier(level) for level in maps]
        deltas = [layer(level) for layer, level in zip(self.deltas, maps, strict=True)]
        return Predictions(_list_cells(logits), _list_cells(deltas), [features[-1], *maps])

    def inherit(self, parent: "Detector") -> None:
        """Takes the parent's weights; a class that the parent lacks keeps its fresh ones."""
        weights = parent.state_dict()
        for name, fresh in self.classifier.state_dict(prefix="classifier.").items():
            inherited = dict(zip(parent.classes, weights[name], strict=True))
            rows = zip(self.classes, fresh, strict=True)
            weights[name] = torch.stack([inherited.get(label, row) for label, row in rows])
        self.load_state_dict(weights)


def _list_cells(maps: Sequence[Tensor]) -> Tensor:
    return torch.cat([level.flatten(2).transpose(1, 2) for level in maps], 1)
