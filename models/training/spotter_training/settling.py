"""The last, gentle stage of training, on whole photos as the server shows them.

A detector that has seen only square crops places large boxes worse on the served canvas.
"""

import logging
import math
import statistics

import torch
from torch import Tensor, nn

from .dataset import Photos, Targets
from .family import STRIDES, make_anchors, to_network_input
from .lighting import empty_some, vary_lighting
from .loss import label_loss
from .network import Detector
from .optimization import MAX_GRADIENT_NORM
from .step import pad

_log = logging.getLogger(__name__)

_BATCH = 16
_RATE = 5e-4  # of each tensor's own magnitude
_WARM_UP_STEPS = 30
_STEPS_PER_REPORT = 100


def settle(detector: Detector, photos: Photos, steps: int) -> None:
    """Leaves the backbone and all batch statistics as they are, so a CPU and small batches do."""
    device = photos.pixels.device
    detector.to(device, memory_format=torch.channels_last).eval().backbone.requires_grad_(False)
    weights = [weight for weight in detector.parameters() if weight.requires_grad]
    optimizer = torch.optim.Adam(
        [{"params": [w], "lr": _RATE * w.detach().square().mean().sqrt().item()} for w in weights],
        betas=(0.9, 0.99),
        fused=True,
    )
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimizer, lambda step: min((step + 1) / _WARM_UP_STEPS, 1 - step / steps)
    )
    losses = []
    for step in range(1, steps + 1):
        images, targets = draw_trimmed(photos, _BATCH)
        height, width = images.shape[2:]
        terms = label_loss(detector(images), make_anchors(height, width, device), targets)
        loss = torch.stack(list(terms.values())).sum()
        losses.append(loss.item())
        if not math.isfinite(losses[-1]):
            raise FloatingPointError(f"the loss diverged at step {step}")
        loss.backward()
        nn.utils.clip_grad_norm_(weights, MAX_GRADIENT_NORM)
        optimizer.step()
        optimizer.zero_grad()
        schedule.step()
        if step % _STEPS_PER_REPORT == 0:
            _log.info("step %d; loss %.3f", step, statistics.fmean(losses[-_STEPS_PER_REPORT:]))


def draw_trimmed(photos: Photos, count: int) -> tuple[Tensor, Targets]:
    """Draws photos whose canvases are trimmed to one size, and varies their light."""

    def canvases(some: Photos) -> Tensor:
        return (some.sizes / STRIDES[-1]).ceil().long() * STRIDES[-1]

    canvas = canvases(photos.draw(1))[0]
    is_alike = (canvases(photos) == canvas).all(1)
    drawn = photos._replace(weights=photos.weights * is_alike).draw(count)

    width, height = canvas.tolist()
    images, targets = empty_some(to_network_input(drawn.pixels[:, :height, :width]), drawn.targets)
    columns, rows = (
        torch.arange(side, device=images.device) < drawn.sizes[:, axis, None]
        for axis, side in enumerate((width, height))
    )
    return pad(vary_lighting(images), rows[:, None, :, None] & columns[:, None, None]), targets
