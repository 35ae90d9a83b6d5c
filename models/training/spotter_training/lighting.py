"""Photometric augmentation: what cameras do to a scene, including showing none of it."""

import torch
from torch import Tensor

from .dataset import Targets
from .randomness import chance, log_uniform, uniform

_DARK_SHARE = 0.12
_NOISY_SHARE = 0.2
_EMPTY_SHARE = 0.01


def vary_lighting(images: Tensor) -> Tensor:
    """Changes sharpness, saturation, contrast, white balance and exposure, and adds noise."""
    device = images.device
    per_image, per_channel = (len(images), 1, 1, 1), (len(images), 3, 1, 1)
    blurred = torch.nn.functional.avg_pool2d(images, 3, 1, 1, count_include_pad=False)
    images = blurred + (images - blurred) * uniform(0.7, 2, per_image, device)
    grey = images.mean(1, keepdim=True)
    images = grey + (images - grey) * uniform(0.4, 1.4, per_image, device)
    images = 0.5 + (images - 0.5) * uniform(0.75, 1.25, per_image, device)
    exposure = torch.where(
        chance(_DARK_SHARE, per_image, device),
        log_uniform(0.15, 0.7, per_image, device),
        uniform(0.7, 1.3, per_image, device),
    )
    images = images * exposure * uniform(0.92, 1.08, per_channel, device)
    noise_level = uniform(0, 0.03, per_image, device) * chance(_NOISY_SHARE, per_image, device)
    return (images + noise_level * _noise_like(images)).clamp(0, 1)


def empty_some(images: Tensor, targets: Targets) -> tuple[Tensor, Targets]:
    """Replaces a few images by a flat colour or by noise, with nothing to find in them."""
    device, per_image = images.device, (len(images), 1, 1, 1)
    colour = uniform(-0.3, 1.3, per_image, device) + uniform(
        -0.2, 0.2, (len(images), 3, 1, 1), device
    )
    noise_level = uniform(-0.4, 0.5, per_image, device).clamp(min=0)
    noise = _noise_like(images)
    noise = torch.where(chance(0.5, per_image, device), noise, noise[:, :1])  # colour or grey
    empty = (colour + noise_level * noise).clamp(0, 1)
    is_emptied = chance(_EMPTY_SHARE, per_image, device)
    confidences = targets.confidences * ~is_emptied.view(-1, 1)
    return empty.where(is_emptied, images), Targets(targets.boxes, targets.classes, confidences)


def _noise_like(images: Tensor) -> Tensor:
    # On a CPU, randn_like is ten times slower for images whose channels come last.
    count, channels, height, width = images.shape
    return torch.randn(count, height, width, channels, device=images.device).permute(0, 3, 1, 2)
