# mypy: allow-subclassing-any
"""The feature pyramid, which mixes a backbone's three strides."""

from collections.abc import Callable, Sequence

from torch import Tensor, nn

Normalization = Callable[[int], nn.Module]


def normalized_conv(
    inputs: int,
    outputs: int,
    kernel: int,
    *,
    stride: int = 1,
    dilation: int = 1,
    norm: Normalization = nn.BatchNorm2d,
) -> nn.Module:
    padding = dilation * (kernel // 2)
    conv = nn.Conv2d(inputs, outputs, kernel, stride, padding, dilation, bias=False)
    return nn.Sequential(conv, norm(outputs))


class Pyramid(nn.Module):
    """Carries context down to stride 8, then detail back up to stride 32."""

    def __init__(self, backbone_widths: Sequence[int], widths: Sequence[int], depth: int) -> None:
        super().__init__()
        fine, middle, coarse = widths

        def stage(width: int, dilation: int = 1, norm: Normalization = nn.BatchNorm2d) -> nn.Module:
            return nn.Sequential(*(_Residual(width, dilation, norm) for _ in range(depth)))

        self.laterals = nn.ModuleList(
            normalized_conv(inputs, outputs, 1)
            for inputs, outputs in zip(backbone_widths, widths, strict=True)
        )
        self.context = nn.Sequential(stage(coarse, dilation=2), stage(coarse, dilation=3))
        self.coarse_to_middle = normalized_conv(coarse, middle, 1)
        self.middle_down = stage(middle, dilation=2)
        self.middle_to_fine = normalized_conv(middle, fine, 1)
        self.fine = stage(fine, norm=_instance_norm)
        self.fine_to_middle = normalized_conv(fine, middle, 3, stride=2)
        self.middle_up = stage(middle)
        self.middle_to_coarse = normalized_conv(middle, coarse, 3, stride=2)
        self.coarse = stage(coarse)

    def forward(self, features: Sequence[Tensor]) -> list[Tensor]:
        fine, middle, coarse = (
            lateral(level) for lateral, level in zip(self.laterals, features, strict=True)
        )
        coarse = self.context(coarse.relu())
        middle = self.middle_down((middle + _upsample(self.coarse_to_middle(coarse))).relu())
        fine = self.fine((fine + _upsample(self.middle_to_fine(middle))).relu())
        middle = self.middle_up((middle + self.fine_to_middle(fine)).relu())
        coarse = self.coarse((coarse + self.middle_to_coarse(middle)).relu())
        return [fine, middle, coarse]


class _Residual(nn.Module):
    """Two 3x3 convolutions through half the channels, added to their input."""

    def __init__(self, channels: int, dilation: int, norm: Normalization) -> None:
        super().__init__()
        self.narrow = normalized_conv(channels, channels // 2, 3, dilation=dilation, norm=norm)
        self.widen = normalized_conv(channels // 2, channels, 3)

    def forward(self, features: Tensor) -> Tensor:
        return (features + self.widen(self.narrow(features).relu())).relu()


def _instance_norm(channels: int) -> nn.Module:
    # A large epsilon keeps the rounding noise of a blank frame from being amplified.
    return nn.InstanceNorm2d(channels, eps=1e-3, affine=True)


def _upsample(features: Tensor) -> Tensor:
    return nn.functional.interpolate(features, scale_factor=2.0)
