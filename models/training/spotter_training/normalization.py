"""Prepares a trained detector's batch normalization for other photos."""

import torch
from torch import Tensor, nn

from .network import Detector


def recentre(detector: Detector, images: Tensor) -> None:
    """Takes the statistics of `images`, with scales and biases that keep every output as it is.

    Training normalizes by each batch's own statistics. The first step would otherwise undo much of
    what the detector knows, and all of it if that was read from an export, which has no statistics.
    """

    def adopt_statistics(module: nn.Module, inputs: tuple[Tensor]) -> None:
        if isinstance(module, nn.BatchNorm2d) and module.weight.requires_grad:
            variance, mean = torch.var_mean(inputs[0], (0, 2, 3), correction=0)
            gain = module.weight * (module.running_var + module.eps).rsqrt()
            module.bias += gain * (mean - module.running_mean)
            module.weight.copy_(gain * (variance + module.eps).sqrt())
            module.running_mean.copy_(mean)
            module.running_var.copy_(variance)

    with torch.no_grad(), nn.modules.module.register_module_forward_pre_hook(adopt_statistics):
        detector.eval()(images)
