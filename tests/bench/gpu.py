"""Times Spotter on OpenCL against OpenCV DNN's OpenCL target and PyTorch, and measures its AP.

Every time is for a batch of 1, from an input on the host to outputs on the host.
"""

import argparse
import os
import sys
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
import peers
from contest import print_row, print_table
from numpy.typing import NDArray
from programs import BUILTIN, bench, serve

Array = NDArray[np.float32]
Run = Callable[[], Sequence[Array]]

# The side of each input, and its value for white.
MODELS = {"dilated_in": (416, 1), "yolox_nano": (416, 255), "yolov8n_f32": (640, 1)}
ON_DEVICE = ("--device", "opencl")
MAX_AP_GAP = 0.3


def with_fixed_size(model: Path, shape: Sequence[int]) -> bytes:
    """OpenCV imports no graph whose size is open."""
    proto = onnx.load(model)
    for dimension, extent in zip(
        proto.graph.input[0].type.tensor_type.shape.dim, shape, strict=True
    ):
        dimension.dim_value = extent
    return bytes(proto.SerializeToString())


def opencv_runs(model: Path, picture: Array) -> dict[str, Run]:
    # Without this, OpenCV takes only Intel's GPUs.
    os.environ["OPENCV_DNN_OPENCL_ALLOW_ALL_DEVICES"] = "1"
    import cv2

    fixed = with_fixed_size(model, picture.shape)

    def on(target: int) -> Run:
        network = cv2.dnn.readNetFromONNX(np.frombuffer(fixed, np.uint8))
        network.setPreferableTarget(target)

        def run() -> Sequence[Array]:
            network.setInput(picture)
            return list(network.forward(network.getUnconnectedOutLayersNames()))

        return run

    on_cpu = on(cv2.dnn.DNN_TARGET_CPU)()
    runs = {
        "OpenCV f32": on(cv2.dnn.DNN_TARGET_OPENCL),
        "OpenCV f16": on(cv2.dnn.DNN_TARGET_OPENCL_FP16),
    }
    # It falls back to the CPU without a word, and then gives the very same bits.
    if any(np.array_equal(run()[0], on_cpu[0]) for run in runs.values()):
        raise RuntimeError("its OpenCL target runs on the CPU here")
    return runs


def torch_runs(model: Path, picture: Array) -> dict[str, Run]:
    import torch
    from torch_graph import TorchGraph

    torch.backends.cudnn.benchmark = True
    torch.set_grad_enabled(False)
    network = TorchGraph(model, "cuda", torch.float16)
    on_host = torch.from_numpy(picture)
    on_device = on_host.cuda()

    def forward() -> list[Any]:
        return [output.float() for output in network(on_device.half())]

    def eager() -> Sequence[Array]:
        on_device.copy_(on_host)
        return [output.cpu().numpy() for output in forward()]

    eager()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        outputs = forward()

    def replay() -> Sequence[Array]:
        on_device.copy_(on_host)
        graph.replay()
        return [output.cpu().numpy() for output in outputs]

    return {"PyTorch": eager, "CUDA graph": replay}


def agrees(found: Sequence[Array], expected: Sequence[Array]) -> bool:
    """Roughly, as F16 does, and in any order of the outputs."""
    pairs = zip(sorted(found, key=np.size), sorted(expected, key=np.size), strict=True)
    return all(np.abs(a.ravel() - b.ravel()).sum() <= 0.05 * np.abs(b).sum() for a, b in pairs)


def median_ms(model: Path, flags: Sequence[str], seconds: float) -> float:
    return float(bench(model, seconds, *flags)["median_ms"])


def compare_speed(data: Path, rounds: int, seconds: float) -> None:
    names = ["OpenCV f32", "OpenCV f16", "PyTorch", "CUDA graph"]
    print_table("The network, in ms", "Model", "Spotter", *names)
    for name, (side, white) in MODELS.items():
        model = data / f"models/{name}.onnx"
        picture = white * np.random.default_rng(1).random((1, 3, side, side), np.float32)
        expected = onnxruntime.InferenceSession(model).run(None, {"images": picture})
        cells: dict[str, object] = dict.fromkeys(names, "not run")
        timers: dict[str, peers.Timer] = {"Spotter": partial(median_ms, model, ON_DEVICE)}
        for make in (opencv_runs, torch_runs):
            try:
                for peer, run in make(model, picture).items():
                    cells[peer] = "wrong"
                    if agrees(run(), expected):
                        timers[peer] = peers.timer_of(run)
            except Exception as error:
                print(f"{name}: {make.__name__}: {error}", file=sys.stderr)
        cells |= peers.interleave(timers, rounds, seconds)
        print_row(name, *(cells[column] for column in ("Spotter", *names)))
    frame = bench(BUILTIN, seconds, *ON_DEVICE, "--frame", "640x480")
    print(f"\nBuilt-in, raw VGA frame to boxes: {frame['median_ms']:.2f} ms on {frame['device']}")


def compare_accuracy(data: Path, models: Sequence[str]) -> bool:
    print_table("AP with default settings", "Model", "CPU", "OpenCL")
    files = [f"--coco={data}/coco/instances.json", f"--images={data}/coco/images"]
    is_close = True
    for name in models:
        scores = []
        for flags in ((), ON_DEVICE):
            with serve("--model", f"{data}/models/{name}.onnx", *flags) as server:
                scores.append(float(server.ask("eval", *files)[0]["ap"]))
                if flags and not server.ask("models")[0]["device"].startswith("opencl"):
                    sys.exit(f"{name}: the device failed meanwhile")
        print_row(name, *scores)
        is_close &= abs(scores[0] - scores[1]) <= MAX_AP_GAP
    return is_close


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the test data, with coco/ and models/")
    parser.add_argument("--rounds", type=int, default=3, help="of the timing; 0 leaves it out")
    parser.add_argument("--seconds", type=float, default=0.5)
    parser.add_argument("--accuracy", nargs="*", default=list(MODELS), metavar="MODEL")
    arguments = parser.parse_args()
    if arguments.rounds > 0:
        compare_speed(arguments.data, arguments.rounds, arguments.seconds)
    if not compare_accuracy(arguments.data, arguments.accuracy):
        sys.exit(f"the AP differs by more than {MAX_AP_GAP}")


if __name__ == "__main__":
    main()
