# mypy: allow-subclassing-any
"""The Muon optimizer (Jordan et al., 2024) for convolutions; PyTorch's takes only matrices."""

from collections import defaultdict
from collections.abc import Sequence

import torch
from torch import Tensor

_MOMENTUM = 0.95
_NEWTON_SCHULZ_COEFFICIENTS = (3.4445, -4.7750, 2.0315)
_NEWTON_SCHULZ_STEPS = 5


class Muon(torch.optim.Optimizer):
    """Nesterov momentum, with each filter bank's update made orthogonal.

    Groups need `lr`, as a tensor, and `weight_decay`.
    """

    def step(self) -> None:
        with torch.no_grad():
            for group in self.param_groups:
                # Banks of one rank share a batch: a step is otherwise thousands of tiny kernels.
                by_rank = defaultdict(list)
                for weight in group["params"]:
                    by_rank[min(weight.flatten(1).shape)].append(weight)
                for weights in by_rank.values():
                    self._update(weights, group["lr"], group["weight_decay"])

    def _update(self, weights: Sequence[Tensor], rate: Tensor, weight_decay: float) -> None:
        gradients = torch.nn.utils.rnn.pad_sequence(
            [_as_tall_matrix(weight.grad) for weight in weights], batch_first=True
        )
        state = self.state[weights[0]]
        if not state:
            state["momentum"] = torch.zeros_like(gradients)
        momentum = state["momentum"].lerp_(gradients, 1 - _MOMENTUM)
        updates = _orthogonalize(gradients.lerp(momentum, _MOMENTUM)) * rate
        torch._foreach_mul_(weights, 1 - rate * weight_decay)
        for weight, update in zip(weights, updates, strict=True):
            filters, inputs = len(weight), weight[0].numel()
            update = update[:filters] if filters > inputs else update[:inputs].T
            weight.sub_(update.view(weight.shape), alpha=max(1, filters / inputs) ** 0.5)


def _as_tall_matrix(bank: Tensor) -> Tensor:
    matrix = bank.flatten(1)
    return matrix if matrix.shape[0] > matrix.shape[1] else matrix.T


def _orthogonalize(tall: Tensor) -> Tensor:
    """Moves every singular value towards 1. Rows of zeros change nothing."""
    a, b, c = _NEWTON_SCHULZ_COEFFICIENTS
    x = tall / (tall.norm(dim=(1, 2), keepdim=True) + 1e-7)
    x = x.bfloat16() if x.is_cuda else x
    for _ in range(_NEWTON_SCHULZ_STEPS):
        gram = x.mT @ x
        x = torch.baddbmm(x, x, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), beta=a)
    return x.float()
