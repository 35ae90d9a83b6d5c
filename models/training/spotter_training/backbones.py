# mypy: allow-subclassing-any
"""Pretrained networks that turn images into features at strides 8, 16 and 32."""

from typing import Self

import huggingface_hub
import safetensors.torch
import timm
import torch
from torch import Tensor, nn

DETR = "facebook/detr-resnet-50"
IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_STD = (0.229, 0.224, 0.225)

_MOBILENET = "mobilenetv4_conv_small.e2400_r224_in1k"
_DETR_BACKBONE_PREFIX = "model.backbone.conv_encoder.model."
_LEVELS = (2, 3, 4)


class MobileNet(nn.Module):
    """MobileNetV4, trained on ImageNet. Its only activation is ReLU, which costs nothing."""

    WIDTHS = (64, 96, 960)

    def __init__(self, pretrained: bool) -> None:
        super().__init__()
        self.layers = timm.create_model(
            _MOBILENET, pretrained=pretrained, features_only=True, out_indices=_LEVELS
        )
        # The family feeds plain 0..1 pixels. The stem takes over ImageNet's scale here, and its
        # batch normalization takes over the mean in the first steps.
        self.layers.conv_stem.weight.data /= torch.tensor(IMAGENET_STD).view(3, 1, 1)

    def forward(self, images: Tensor) -> list[Tensor]:
        return list(self.layers(images))


class FrozenDetrBackbone(nn.Module):
    """DETR's ResNet-50. It has seen all of COCO, and training on fewer photos would undo that."""

    WIDTHS = (512, 1024, 2048)

    def __init__(self, pretrained: bool) -> None:
        super().__init__()
        self.layers = timm.create_model("resnet50", features_only=True, out_indices=_LEVELS)
        self.register_buffer("mean", torch.tensor(IMAGENET_MEAN).view(3, 1, 1))
        self.register_buffer("std", torch.tensor(IMAGENET_STD).view(3, 1, 1))
        if pretrained:
            self.layers.load_state_dict(_download_detr_backbone())
        self.requires_grad_(False).eval()

    def train(self, mode: bool = True) -> Self:
        """Keeps the statistics of batch normalization frozen too."""
        super().train(False)
        return self

    def forward(self, images: Tensor) -> list[Tensor]:
        return list(self.layers((images - self.mean) / self.std))


def _download_detr_backbone() -> dict[str, Tensor]:
    weights = safetensors.torch.load_file(
        huggingface_hub.hf_hub_download(DETR, "model.safetensors")
    )
    return {
        name.removeprefix(_DETR_BACKBONE_PREFIX): tensor
        for name, tensor in weights.items()
        if name.startswith(_DETR_BACKBONE_PREFIX)
    }
