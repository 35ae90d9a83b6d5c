"""Where a run begins: at its own checkpoint, at another model, or at a pretrained backbone."""

import logging
from pathlib import Path

from .checkpoint import Checkpoint, load_checkpoint
from .errors import InputError
from .exported import load_exported
from .network import Detector

_log = logging.getLogger(__name__)


def resume(file: Path, classes: list[str]) -> Checkpoint:
    run = load_checkpoint(file)
    if run.detector.classes != classes:
        raise InputError(f"{file} holds a run with other classes; name a new checkpoint")
    if run.progress >= 1:
        raise InputError(f"{file} holds a finished run; name a new checkpoint, and --start-from it")
    _log.info("resuming at %.0f%%", 100 * run.progress)
    return run


def begin_from(file: Path, classes: list[str], *, may_change_classes: bool = True) -> Checkpoint:
    """`file` is a checkpoint or an export. Classes that it knows by name keep their weights."""
    parent = Checkpoint(load_exported(file)) if file.suffix == ".onnx" else load_checkpoint(file)
    if not may_change_classes and (odd := set(classes) ^ set(parent.detector.classes)):
        raise InputError(f"{file} and the labels have different classes, such as {min(odd)!r}")
    detector = Detector(parent.detector.design, classes, pretrained=False)
    detector.inherit(parent.detector)
    return Checkpoint(detector, parent.adapters)
