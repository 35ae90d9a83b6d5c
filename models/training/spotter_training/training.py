"""The training loop."""

import logging
import math
import time
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor, nn

from .checkpoint import Checkpoint, save_checkpoint
from .dataset import Photos
from .distillation import Adapters
from .errors import InputError
from .mosaic import TILES
from .network import Detector
from .normalization import recentre
from .optimization import Optimizers
from .step import Guidance, augment, make_step

_log = logging.getLogger(__name__)

_SAVES_PER_RUN = 20
_STEPS_PER_CHECK = 16
_IMAGES_TO_RECENTRE = 48


class Length(NamedTuple):
    """The length of a whole run, which ends at the limit that it reaches first."""

    steps: float = math.inf
    seconds: float = math.inf


class Settings(NamedTuple):
    batch: int
    side: int
    rate_factor: float = 1
    recentres: bool = False  # whether the detector was trained before, on other photos


class Trainer:
    """A run that is ready on the photos' device. Compiling it for a GPU takes minutes."""

    def __init__(
        self, run: Checkpoint, teacher: Detector | None, photos: Photos, settings: Settings
    ) -> None:
        self._detector, self._progress, self._batch = run.detector, run.progress, settings.batch
        self._adapters = _restore_adapters(run, teacher)
        placement = {"device": photos.pixels.device, "memory_format": torch.channels_last}
        run.detector.to(**placement)
        self._adapters.to(**placement)
        if settings.recentres and not run.progress:
            _, images, _ = augment(photos.draw(_IMAGES_TO_RECENTRE * TILES), settings.side)
            recentre(run.detector, images)
        self._optimizers = Optimizers(run.detector.train(), self._adapters, settings.rate_factor)
        if run.optimizers:
            self._optimizers.restore(run.optimizers)
        guidance = Guidance(teacher.to(**placement).eval(), self._adapters) if teacher else None
        self._step = make_step(
            run.detector, guidance, self._optimizers, photos, settings.batch, settings.side
        )

    def finish(self, length: Length, file: Path) -> None:
        """Trains for the rest of `length`, and saves to `file` on the way."""
        while self._progress < 1:
            self._advance(min(1, self._progress + 1 / _SAVES_PER_RUN), length)
            state = self._adapters.state_dict(), self._optimizers.state()
            save_checkpoint(Checkpoint(self._detector, *state, self._progress), file)

    def _advance(self, goal: float, length: Length) -> None:
        start, started = self._progress, time.monotonic()
        steps, seconds = 0, 0.0
        totals: defaultdict[str, Tensor] = defaultdict(lambda: torch.zeros(()))
        while self._progress < goal:
            self._optimizers.set_progress(self._progress)
            for name, term in self._step().items():
                totals[name] = totals[name] + term
            # Reading the loss waits for the GPU, so this also keeps the clock true.
            if steps % _STEPS_PER_CHECK == 0:
                self._check_finite(totals.values())
            steps, seconds = steps + 1, time.monotonic() - started
            self._progress = min(1, start + max(steps / length.steps, seconds / length.seconds))
        # The last good checkpoint must not be replaced by a broken one.
        self._check_finite(self._detector.parameters())
        losses = ", ".join(f"{name} {total / steps:.3f}" for name, total in totals.items())
        speed = steps * self._batch / seconds
        _log.info("%3.0f%%, %.0f images/s; loss of %s", 100 * self._progress, speed, losses)

    def _check_finite(self, tensors: Iterable[Tensor]) -> None:
        if not all(tensor.isfinite().all() for tensor in tensors):
            raise FloatingPointError(f"the loss diverged at {self._progress:.0%} of the run")


def _restore_adapters(run: Checkpoint, teacher: Detector | None) -> nn.ModuleList:
    if run.progress and bool(run.adapters) != (teacher is not None):
        raise InputError(f"this run began {'with' if run.adapters else 'without'} a teacher")
    if teacher is None:
        return nn.ModuleList()
    if teacher.classes != run.detector.classes:
        raise InputError("the teacher was trained on other classes than the labels have")
    adapters = Adapters(run.detector, teacher)
    if run.adapters:
        try:
            adapters.load_state_dict(run.adapters)
        except RuntimeError as error:
            raise InputError("the checkpoint had a teacher of another design") from error
    return adapters
