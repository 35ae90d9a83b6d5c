"""Which optimizer moves which weights, and how fast."""

from typing import Any

import torch
from torch import nn

from .muon import Muon
from .network import Detector

MAX_GRADIENT_NORM = 10.0

_MUON_RATE = 0.008
_ADAM_RATE = 0.002
_BACKBONE_RATE_FACTOR = 0.5  # it arrives trained
_WEIGHT_DECAY = 0.03
_WARM_UP_SHARE = 0.02
_DECAY_SHARE = 0.8


class Optimizers:
    """Muon for the hidden dense convolutions, Adam for everything else."""

    def __init__(self, detector: Detector, adapters: nn.Module, rate_factor: float) -> None:
        trained = nn.ModuleList([detector, adapters])
        self._weights = [weight for weight in trained.parameters() if weight.requires_grad]
        hidden = {module.weight for module in trained.modules() if _is_hidden_dense(module)}
        backbone = set(detector.backbone.parameters())
        classifier = set(detector.classifier.parameters())
        parts = [
            (backbone, rate_factor * _BACKBONE_RATE_FACTOR),
            (set(self._weights) - backbone - classifier, rate_factor),
            (classifier, 1),  # new classes start from nothing, however gently the rest is tuned
        ]

        def groups(for_muon: bool, rate: float) -> list[dict[str, Any]]:
            weights = [weight for weight in self._weights if (weight in hidden) == for_muon]
            return [
                {
                    "params": [weight for weight in weights if weight in part],
                    "peak_lr": rate * factor,
                    # A tensor, because a CUDA graph would freeze a number.
                    "lr": torch.zeros((), device=weights[0].device),
                }
                for part, factor in parts
            ]

        self._optimizers = [
            Muon(groups(True, _MUON_RATE), {"weight_decay": _WEIGHT_DECAY}),
            torch.optim.Adam(
                groups(False, _ADAM_RATE), betas=(0.9, 0.98), fused=True, capturable=True
            ),
        ]

    def set_progress(self, progress: float) -> None:
        """As `progress` goes from 0 to 1 the rates rise, hold, then fall in a line to zero."""
        factor = min(progress / _WARM_UP_SHARE, 1, (1 - progress) / _DECAY_SHARE)
        for optimizer in self._optimizers:
            for group in optimizer.param_groups:
                group["lr"].fill_(group["peak_lr"] * factor)

    def step(self) -> None:
        """Applies the gradients and drops them."""
        nn.utils.clip_grad_norm_(self._weights, MAX_GRADIENT_NORM)
        for optimizer in self._optimizers:
            optimizer.step()
            optimizer.zero_grad()

    def state(self) -> list[dict[int, Any]]:
        return [optimizer.state_dict()["state"] for optimizer in self._optimizers]

    def restore(self, states: list[dict[int, Any]]) -> None:
        for optimizer, state in zip(self._optimizers, states, strict=True):
            optimizer.load_state_dict(optimizer.state_dict() | {"state": state})


def _is_hidden_dense(module: nn.Module) -> bool:
    # Only the output convolutions have a bias, and only the stem has three inputs.
    is_dense = isinstance(module, nn.Conv2d) and module.groups == 1
    return is_dense and module.bias is None and module.in_channels > 3
