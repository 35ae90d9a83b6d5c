"""One training step, from drawing photos to moving weights."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor, nn

from .dataset import Photos, Targets
from .distillation import teacher_loss
from .family import PADDING_LEVEL, make_anchors
from .lighting import empty_some, vary_lighting
from .loss import label_loss
from .mosaic import TILES, make_mosaics
from .network import Detector
from .optimization import Optimizers

Step = Callable[[], dict[str, Tensor]]

_STEPS_BEFORE_CAPTURE = 3


class Guidance(NamedTuple):
    teacher: Detector
    adapters: nn.Module


def make_step(
    detector: Detector,
    guidance: Guidance | None,
    optimizers: Optimizers,
    photos: Photos,
    batch: int,
    side: int,
) -> Step:
    """Returns a function that trains on one batch, and returns its loss terms by name."""
    device = photos.pixels.device
    on_gpu = device.type == "cuda"
    anchors = make_anchors(side, side, device)

    def measure_loss(plain: Tensor, relit: Tensor, targets: Targets) -> dict[str, Tensor]:
        with torch.autocast(device.type, torch.bfloat16, enabled=on_gpu, cache_enabled=False):
            found = detector(relit)
            if guidance is not None:
                adapted = guidance.adapters(found)
                # The teacher keeps the good light, so the student learns to see through the bad.
                with torch.no_grad():
                    taught = guidance.teacher(plain)
        terms = label_loss(found, anchors, targets)
        if guidance is not None:
            terms.update(teacher_loss(adapted, taught, anchors))
        return terms

    make_batch = augment
    if on_gpu:
        torch.backends.cudnn.benchmark = True
        make_batch = torch.compile(make_batch, dynamic=False)
        measure_loss = torch.compile(measure_loss, dynamic=False)

    def step() -> dict[str, Tensor]:
        terms = measure_loss(*make_batch(photos.draw(batch * TILES), side))
        torch.stack(list(terms.values())).sum().backward()
        optimizers.step()
        return {name: term.detach() for name, term in terms.items()}

    return _capture(step) if on_gpu else step


def augment(drawn: Photos, side: int) -> tuple[Tensor, Tensor, Targets]:
    """Returns mosaics in their own light, the same in other light, and their targets."""
    images, is_photo, targets = make_mosaics(drawn, side)
    images, targets = empty_some(images, targets)
    return pad(images, is_photo), pad(vary_lighting(images), is_photo), targets


def pad(images: Tensor, is_photo: Tensor) -> Tensor:
    """The server's padding is the same grey in any light."""
    return images.where(is_photo, PADDING_LEVEL / 255).contiguous(memory_format=torch.channels_last)


def _capture(step: Step) -> Step:
    """Records `step` as a CUDA graph: Python launches these small kernels slower than they run."""
    stream = torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        for _ in range(_STEPS_BEFORE_CAPTURE):
            step()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, stream=stream):
        terms = step()

    def replay() -> dict[str, Tensor]:
        graph.replay()
        return terms

    # The graph holds only addresses; this keeps alive the tensors that the step closes over.
    return functools.update_wrapper(replay, step)
