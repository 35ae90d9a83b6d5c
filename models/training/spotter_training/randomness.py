"""Random draws made on the training device, where a CUDA graph can replay them."""

import math

import torch
from torch import Tensor


def uniform(low: float, high: float, shape: tuple[int, ...], device: torch.device) -> Tensor:
    return low + (high - low) * torch.rand(shape, device=device)


def log_uniform(low: float, high: float, shape: tuple[int, ...], device: torch.device) -> Tensor:
    return uniform(math.log(low), math.log(high), shape, device).exp()


def chance(probability: float, shape: tuple[int, ...], device: torch.device) -> Tensor:
    return torch.rand(shape, device=device) < probability
