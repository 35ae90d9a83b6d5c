"""Exports detectors as their users do. All but DETR are untrained."""

import contextlib
import functools
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import torch
import transformers
import ultralytics

SIDE = 320
PHOTO = Path(__file__).parents[2] / "docs/images/astronaut.jpg"


@dataclass(frozen=True)
class Export:
    write: Callable[[Path], None]
    family: str | None  # None if the server must refuse it.


def enliven(network: Any) -> None:
    """Makes an untrained network's outputs depend on its input, so that a fault shows in them.

    As initialized, the signal dies out within a few layers and only the last biases are left. So
    each normalization takes its statistics from a photo.
    """
    for layer in network.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1.0
            # Where activations bend only a little, rounding errors do not grow from layer to layer.
            torch.nn.init.constant_(layer.weight, 0.5)
            torch.nn.init.constant_(layer.bias, 1)
            layer.train()
        else:
            layer.training = False
        # Scores would begin too near 0 to be told apart.
        if isinstance(layer, torch.nn.Conv2d) and layer.bias is not None:
            layer.bias.data.clamp_(min=-2)
    with torch.no_grad():
        photo = torch.from_numpy(cv2.resize(cv2.imread(str(PHOTO)), (SIDE, SIDE))).permute(2, 0, 1)
        padded = photo.flip(0)
        padded[:, : SIDE // 10] = padded[:, -SIDE // 10 :] = 114
        network(torch.stack([photo.flip(0), padded]) / 255)
    network.eval()


def from_ultralytics(architecture: str, target: Path, **options: Any) -> None:
    torch.manual_seed(0)
    kind = ultralytics.RTDETR if architecture.startswith("rtdetr") else ultralytics.YOLO
    model = kind(f"{architecture}.yaml")
    enliven(model.model)
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        written = Path(model.export(format="onnx", imgsz=SIDE, verbose=False, **options))
        target.write_bytes(written.read_bytes())


class LogitsAndBoxes(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, *inputs: Any) -> tuple[Any, Any]:
        outputs = self.model(*inputs)
        return outputs.logits, outputs.pred_boxes


def from_transformers(model: Any, target: Path, side: int, masked: bool = False) -> None:
    """With a mask, the height and width are left open too."""
    inputs = {"pixel_values": torch.rand(1, 3, side, side)}
    axes = {}
    if masked:
        inputs["pixel_mask"] = torch.ones(1, side, side, dtype=torch.int64)
        axes["pixel_values"] = {0: "batch", 2: "height", 3: "width"}
        axes["pixel_mask"] = {0: "batch", 1: "height", 2: "width"}
    torch.onnx.export(
        LogitsAndBoxes(model).eval(),
        tuple(inputs.values()),
        target,
        input_names=list(inputs),
        output_names=["logits", "pred_boxes"],
        dynamic_axes=axes,
        opset_version=17,
        dynamo=False,
    )


def detr(target: Path, masked: bool = False) -> None:
    model = transformers.DetrForObjectDetection.from_pretrained("facebook/detr-resnet-50")
    from_transformers(model, target, 512, masked)


def rtdetr_of_transformers(target: Path) -> None:
    torch.manual_seed(0)
    backbone = transformers.RTDetrResNetConfig(
        depths=[1, 1, 1, 1],
        layer_type="basic",
        hidden_sizes=[64, 128, 256, 512],
        out_indices=[2, 3, 4],
    )
    config = transformers.RTDetrConfig(
        backbone_config=backbone,
        encoder_in_channels=[128, 256, 512],
        decoder_layers=2,
        num_labels=80,
    )
    model = transformers.RTDetrForObjectDetection(config)
    enliven(model)
    from_transformers(model, target, SIDE)


def yolo(architecture: str, family: str | None, **options: Any) -> Export:
    return Export(functools.partial(from_ultralytics, architecture, **options), family)


EXPORTS = {
    "yolov8n": yolo("yolov8n", "yolov8"),
    # nms=False chooses the head that needs no NMS.
    "yolov10n": yolo("yolov10n", "yolov10", nms=False),
    "yolo26n": yolo("yolo26n", "yolov10", nms=False),
    "yolo26n_dense": yolo("yolo26n", "yolov8"),
    "yolo11n_nms": yolo("yolo11n", "yolov10", nms=True, conf=1e-4),
    "yolo11n_dynamic": yolo("yolo11n", "yolov8", dynamic=True),
    "yolo12n": yolo("yolo12n", "yolov8"),
    "rtdetr_l": yolo("rtdetr-l", "rtdetr"),
    "detr": Export(detr, "detr"),
    "detr_masked": Export(functools.partial(detr, masked=True), "detr"),
    "yolov5nu": yolo("yolov5n", "yolov8"),
    "yolov9t": yolo("yolov9t", "yolov8"),
    "yolo11n": yolo("yolo11n", "yolov8"),
    "yolo11n_half": yolo("yolo11n", "yolov8", quantize=16),
    "yolo11n_unsimplified": yolo("yolo11n", "yolov8", dynamic=True, simplify=False),
    "yolo26n_dynamic": yolo("yolo26n", "yolov10", nms=False, dynamic=True),
    "yolov8n_nms_dynamic": yolo("yolov8n", "yolov10", nms=True, conf=1e-4, dynamic=True),
    "yolov8n_pose": yolo("yolov8n-pose", "yolov8"),
    "yolov8n_seg": yolo("yolov8n-seg", "yolov8"),
    "yolo26n_pose": yolo("yolo26n-pose", "yolov10", nms=False),
    "yolov8n_obb": yolo("yolov8n-obb", None),
    "rtdetr_transformers": Export(rtdetr_of_transformers, "rtdetr"),
}
