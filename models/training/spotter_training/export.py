# mypy: allow-subclassing-any
"""Writes a detector as an ONNX model of the `spotter` family."""

import io
import warnings
from pathlib import Path

import onnx
import torch
from torch import Tensor, nn

from .network import Detector

_OPSET = 17


class _Scorer(nn.Module):
    """A detector with the family's outputs."""

    def __init__(self, detector: Detector) -> None:
        super().__init__()
        self.detector = detector

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        found = self.detector(images)
        return found.logits.sigmoid(), found.deltas


def export(detector: Detector, side: int, file: Path) -> None:
    """Height and width stay free; `side` is the canvas that the server uses unless told."""
    model = _trace(detector, side)
    metadata = {
        "names": str(dict(enumerate(detector.classes))),
        "imgsz": str([side, side]),
        "spotter": "version: 1\nfamily: spotter\n",
    }
    onnx.helper.set_model_props(model, metadata)
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(model.SerializeToString())


def _trace(detector: Detector, side: int) -> onnx.ModelProto:
    buffer = io.BytesIO()
    # The exporter warns of its own age, and of instance normalization's per-picture statistics.
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            _Scorer(detector).cpu().eval(),
            (torch.zeros(1, 3, side, side),),
            buffer,
            input_names=["images"],
            output_names=["scores", "deltas"],
            dynamic_axes={
                "images": {2: "height", 3: "width"},
                "scores": {1: "cells"},
                "deltas": {1: "cells"},
            },
            opset_version=_OPSET,
            dynamo=False,  # the newer exporter starts at opset 18
        )
    model = onnx.load_from_string(buffer.getvalue())
    # The exporter loses track of these lengths.
    for output, columns in zip(model.graph.output, (len(detector.classes), 4), strict=True):
        batch, _, last = output.type.tensor_type.shape.dim
        batch.dim_value, last.dim_value = 1, columns
    return model
