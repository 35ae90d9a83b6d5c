"""Times the core operators beside OpenCV, ONNX Runtime and OpenVINO: one core, taking turns."""

import argparse
import math
import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import cv2
import numpy as np
import onnx
import peers
from bindings import Kernel, Kernels, aligned_like
from numpy.typing import NDArray

Pair = tuple[int, int]
Array = NDArray[Any]

# In the order of spotter::ResizeMode.
RESIZE_MODES = {
    "nearest": cv2.INTER_NEAREST,
    "linear": cv2.INTER_LINEAR,
    "area": cv2.INTER_AREA,
    "cubic": cv2.INTER_CUBIC,
    "Lanczos4": cv2.INTER_LANCZOS4,
}
# Type, channels, then width and height before and after.
RESIZES: list[tuple[str, int, Pair, Pair]] = [
    ("u8", 3, (1920, 1080), (640, 360)),
    ("u8", 3, (1280, 720), (416, 234)),
    ("u8", 3, (320, 240), (701, 517)),
    ("u8", 1, (640, 480), (320, 240)),
    ("u8", 3, (101, 75), (64, 48)),
    ("f32", 3, (1280, 720), (500, 281)),
    ("f32", 1, (160, 160), (640, 640)),
]
# Input C, H, W; filters K, kh, kw; stride; padding; dilation.
CONVOLUTIONS: dict[str, tuple[tuple[int, int, int], tuple[int, int, int], Pair, Pair, Pair]] = {
    "L1": ((96, 27, 27), (256, 5, 5), (1, 1), (2, 2), (4, 4)),
    "L2": ((256, 13, 13), (384, 3, 3), (1, 1), (1, 1), (3, 2)),
    "L3": ((384, 13, 13), (384, 3, 3), (1, 1), (1, 1), (2, 3)),
    "L4": ((384, 13, 13), (256, 3, 3), (1, 1), (1, 1), (4, 4)),
    "L5": ((3, 224, 224), (64, 7, 7), (2, 2), (3, 3), (1, 2)),
    "S2": ((7, 27, 33), (16, 5, 5), (2, 3), (0, 1), (2, 1)),
    "dilated": ((64, 52, 52), (64, 3, 3), (1, 1), (2, 2), (2, 2)),
    "strided": ((48, 75, 61), (80, 3, 3), (2, 2), (1, 1), (1, 1)),
    "pointwise": ((192, 40, 40), (128, 1, 1), (1, 1), (0, 0), (1, 1)),
}
# C, H, W.
FEATURE_MAPS = [(256, 20, 20), (64, 80, 80), (21, 64, 128), (32, 13, 27)]


@dataclass
class Row:
    kernel: Kernel
    rivals: dict[str, peers.Timer]
    # Milliseconds that the work would take at the machine's limit.
    ceiling: peers.Timer | None = None


def noise(kind: str, *shape: int) -> Array:
    random = np.random.default_rng(1)
    if kind == "u8":
        return aligned_like(random.integers(0, 256, shape, dtype=np.uint8))
    return aligned_like(random.uniform(-1, 1, shape).astype(np.float32))


def resize(kernels: Kernels, mode: str, kind: str, channels: int, size: Pair, to: Pair) -> Row:
    source = noise(kind, 1, size[1], size[0], channels)
    result = noise(kind, 1, to[1], to[0], channels)
    theirs = partial(cv2.resize, source[0], to, result[0], interpolation=RESIZE_MODES[mode])
    theirs()
    kernel = Kernel(kernels, "resize", source, result, mode=list(RESIZE_MODES).index(mode))
    if mode == "nearest":  # OpenCV's rounding takes the pixel before where o * I / O is whole.
        x, y = (np.arange(after) * before // after for before, after in zip(size, to, strict=True))
        kernel.expect(source[:, y][:, :, x], 0)
    else:
        kernel.expect(result, 1 if kind == "u8" else 0.001)
    return Row(kernel, {"OpenCV": peers.timer_of(theirs)})


def preprocess(kernels: Kernels, size: Pair, to: Pair) -> Row:
    source = noise("u8", 1, size[1], size[0], 3)
    small = noise("u8", to[1], to[0], 3)

    def theirs() -> Any:
        return cv2.dnn.blobFromImage(cv2.resize(source[0], to, small), 1 / 255, swapRB=True)

    expected = theirs().transpose(0, 2, 3, 1)
    kernel = Kernel(kernels, "letterbox", source, expected)
    kernel.expect(expected, 1.01 / 255)
    return Row(kernel, {"OpenCV": peers.timer_of(theirs)})


def layer(
    text: str, source: Array, constants: dict[str, Array]
) -> tuple[Array, dict[str, peers.Timer]]:
    """The NHWC result of ONNX nodes from x to y, and the runtimes' timers for them."""
    planar = aligned_like(source.transpose(0, 3, 1, 2))
    kind = "uint8" if source.dtype == np.uint8 else "float"
    model = onnx.parser.parse_model(
        f'<ir_version: 8, opset_import: ["": 13]> layer ({kind}{list(planar.shape)} x) '
        f"=> ({kind}[N, C, H, W] y) {{ {text} }}"
    )
    model.graph.initializer.extend(onnx.numpy_helper.from_array(v, k) for k, v in constants.items())
    file = model.SerializeToString()
    result = peers.onnx_session(file).run(None, {"x": planar})[0].transpose(0, 2, 3, 1)
    return result, {
        "ONNX Runtime": peers.onnx_runtime_layer(file, planar),
        "OpenVINO": peers.open_vino_layer(file, planar),
    }


def convolution(kernels: Kernels, name: str, kind: str) -> Row:
    (channels, height, width), (filters, *taps), stride, pad, dilation = CONVOLUTIONS[name]
    source = noise(kind, 1, height, width, channels)
    weights = noise(kind, filters, *taps, channels)
    planar = weights.transpose(0, 3, 1, 2)
    conv = f"Conv<strides={list(stride)}, pads={list(pad * 2)}, dilations={list(dilation)}>"
    output_scale = 100 * math.sqrt(weights[0].size)
    constants: dict[str, Array]
    if kind == "u8":
        text = f"""a = DequantizeLinear(x, one, zero)  b = DequantizeLinear(w, one, signed_zero)
                   c = {conv}(a, b)  y = QuantizeLinear(c, scale, zero)"""
        constants = {
            "w": (planar ^ 128).view(np.int8),
            "one": np.array(1, np.float32),
            "scale": np.array(output_scale, np.float32),
            "zero": np.array(0, np.uint8),
            "signed_zero": np.array(0, np.int8),
        }
    else:
        text, constants = f"y = {conv}(x, w)", {"w": planar}
    result, timers = layer(text, source, constants)
    window = {"stride": stride, "pad": pad, "dilation": dilation}
    kernel = Kernel(
        kernels, "convolution", source, result, weights, output_scale=output_scale, **window
    )
    kernel.expect(result, 1 if kind == "u8" else 0.001)

    peak = partial(kernels.multiply_at_ceiling, kind == "u8")
    if peak() == 0:
        return Row(kernel, timers)
    inside = [
        sum(0 <= o * s - p + i * d < size for o in range(outputs) for i in range(k))
        for size, outputs, k, s, p, d in zip(
            (height, width), result.shape[1:3], taps, stride, pad, dilation, strict=True
        )
    ]
    share = math.prod(inside) * channels * filters / peak()  # Padding takes no work.
    return Row(kernel, timers, lambda seconds: share * peers.timer_of(peak)(seconds))


def upsample(kernels: Kernels, mode: str, channels: int, height: int, width: int) -> Row:
    source = noise("f32", 1, height, width, channels)
    rule = 'mode="linear"'
    if mode == "nearest":
        rule = 'coordinate_transformation_mode="asymmetric", nearest_mode="floor"'
    scales = {"scales": np.array([1, 1, 2, 2], np.float32)}
    result, timers = layer(f"y = Resize<{rule}>(x, , scales)", source, scales)
    kernel = Kernel(kernels, "upsample", source, result, factor=(2, 2), mode=int(mode != "nearest"))
    kernel.expect(result, 1e-5)
    return Row(kernel, timers, peers.timer_of(partial(kernel.output.view(np.uint8).fill, 1)))


def instance_norm(kernels: Kernels, channels: int, height: int, width: int) -> Row:
    source = noise("f32", 1, height, width, channels)
    constants = {"gamma": np.ones(channels, np.float32), "beta": np.zeros(channels, np.float32)}
    result, timers = layer("y = InstanceNormalization(x, gamma, beta)", source, constants)
    kernel = Kernel(kernels, "instance_norm", source, result)
    kernel.expect(result, 0.0015)
    return Row(kernel, timers, peers.timer_of(partial(np.copyto, kernel.output, kernel.source)))


def rows(kernels: Kernels) -> Iterator[tuple[str, str, Callable[[], Row]]]:
    def by(*extents: int) -> str:
        return "x".join(map(str, extents))

    for to in (640, 360), (640, 640), (416, 234):
        shape = f"1920x1080 to {by(*to)}"
        yield "Resize + normalize", shape, partial(preprocess, kernels, (1920, 1080), to)
    for mode in RESIZE_MODES:
        for kind, channels, size, to in RESIZES:
            shape = f"{kind} {by(*size, channels)} to {by(*to)}"
            yield f"Resize, {mode}", shape, partial(resize, kernels, mode, kind, channels, size, to)
    for kind, title in ("f32", "f32"), ("u8", "int8"):
        for name, (source, filters, *_) in CONVOLUTIONS.items():
            shape = f"{name}: {by(*source)} by {by(*filters)}"
            yield f"Convolution, {title}", shape, partial(convolution, kernels, name, kind)
    for mode in "nearest", "bilinear":
        for source in FEATURE_MAPS:
            yield f"Upsample 2x, {mode}", by(*source), partial(upsample, kernels, mode, *source)
    for source in FEATURE_MAPS:
        yield "Instance norm", by(*source), partial(instance_norm, kernels, *source)


def compare(row: Row, rounds: int, seconds: float) -> str:
    timers = {"Spotter": peers.timer_of(row.kernel)} | row.rivals
    times = peers.interleave(timers | {"ceiling": row.ceiling or (lambda _: 0)}, rounds, seconds)
    ours = times["Spotter"]
    best = min(row.rivals, key=lambda name: times[name])
    share = f"{times['ceiling'] / ours:.0%}" if row.ceiling else ""
    return (
        f"{1000 * ours:.0f} | {1000 * times[best]:.0f} {best} | {times[best] / ours:.2f}x | {share}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="a regular expression that picks rows")
    parser.add_argument("--max-isa", default="", help="for Spotter; the peers have their own")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=0.1, help="per runtime and round")
    arguments = parser.parse_args()
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    cv2.setNumThreads(1)
    print(f"OpenCV {cv2.__version__}, {peers.versions()}\n")
    print("| Operator | Shape | Spotter, µs | Fastest peer, µs | Speed-up | Of ceiling |")
    print("|---|---|--:|---|--:|--:|")
    for title, shape, make in rows(Kernels(arguments.max_isa)):
        if re.search(arguments.only, f"{title} {shape}"):
            cells = compare(make(), arguments.rounds, arguments.seconds)
            print(f"| {title} | {shape} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
