"""A training run's state on disk."""

import pickle
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from .errors import InputError
from .network import Detector


@dataclass
class Checkpoint:
    detector: Detector
    adapters: dict[str, Tensor] = field(default_factory=dict)  # empty without a teacher
    optimizers: list[dict[int, Any]] = field(default_factory=list)
    progress: float = 0  # the share of the run that is done


def save_checkpoint(checkpoint: Checkpoint, file: Path) -> None:
    contents = {
        "design": checkpoint.detector.design,
        "classes": checkpoint.detector.classes,
        "weights": checkpoint.detector.state_dict(),
        "adapters": checkpoint.adapters,
        "optimizers": checkpoint.optimizers,
        "progress": checkpoint.progress,
    }
    file.parent.mkdir(parents=True, exist_ok=True)
    # Renamed when whole, so that an interruption leaves the previous checkpoint intact.
    partial = file.with_name(file.name + ".partial")
    with partial.open("wb") as stream:
        torch.save(contents, stream)
    partial.replace(file)


def load_checkpoint(file: Path) -> Checkpoint:
    """Returns the detector on the CPU, ready for inference."""
    try:
        saved = torch.load(file, map_location="cpu", weights_only=True)
        detector = Detector(saved["design"], saved["classes"], pretrained=False)
        detector.load_state_dict(saved["weights"])
        return Checkpoint(
            detector.eval(), saved["adapters"], saved["optimizers"], saved["progress"]
        )
    except (
        EOFError,
        IndexError,
        KeyError,
        RuntimeError,
        TypeError,
        pickle.UnpicklingError,
    ) as error:
        raise InputError(f"{file} is not a checkpoint of this detector") from error
