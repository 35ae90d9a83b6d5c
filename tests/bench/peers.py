"""The other runtimes, each on one thread, and timing that is fair to all.

A runtime is imported when it is used, so that a process can hold one alone.
"""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from bindings import aligned_like
from numpy.typing import NDArray

# Takes a number of seconds, runs for that long, and returns the median milliseconds of a run.
Timer = Callable[[float], float]

WARM_UP_RUNS = 3
MIN_RUNS = 5
LAYOUT_CHANGES = {"Reorder", "ReorderInput", "ReorderOutput", "Transpose"}


@dataclass
class Network:
    """`run` reads `input` where it lies, and gives the outputs in the model's order."""

    input: NDArray[Any]
    run: Callable[[], Sequence[NDArray[Any]]]


def timer_of(run: Callable[[], object]) -> Timer:
    def measure(seconds: float) -> float:
        for _ in range(WARM_UP_RUNS):
            run()
        times: list[float] = []
        end = time.perf_counter() + seconds
        while len(times) < MIN_RUNS or time.perf_counter() < end:
            start = time.perf_counter()
            run()
            times.append(1000 * (time.perf_counter() - start))
        return statistics.median(times)

    return measure


def onnx_session(model: bytes, profile: Path | None = None) -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 3
    if profile:
        options.enable_profiling = True
        options.profile_file_prefix = str(profile)
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def bound_run(session: Any, picture: NDArray[Any]) -> Callable[[], list[NDArray[Any]]]:
    """With bound inputs and outputs, so that nothing is copied or allocated."""
    from onnxruntime import OrtValue

    name = session.get_inputs()[0].name
    binding = session.io_binding()
    binding.bind_cpu_input(name, picture)
    results = [aligned_like(result) for result in session.run(None, {name: picture})]
    for output, result in zip(session.get_outputs(), results, strict=True):
        binding.bind_ortvalue_output(output.name, OrtValue.ortvalue_from_numpy(result))

    def run() -> list[NDArray[Any]]:
        session.run_with_iobinding(binding)
        return results

    return run


def onnx_runtime(model: Path, picture: NDArray[Any]) -> Network:
    session = onnx_session(model.read_bytes())
    halves = session.get_inputs()[0].type == "tensor(float16)"
    picture = picture.astype(np.float16 if halves else np.float32)
    return Network(picture, bound_run(session, picture))


def onnx_runtime_layer(model: bytes, picture: NDArray[Any]) -> Timer:
    """The longest node alone, by the runtime's own profile: no call or change of layout counts."""

    def measure(seconds: float) -> float:
        with tempfile.TemporaryDirectory() as folder:
            session = onnx_session(model, Path(folder) / "profile")
            timer_of(bound_run(session, picture))(seconds)
            events = json.loads(Path(session.end_profiling()).read_text())
        times = defaultdict(list)
        for event in events:
            if event["cat"] == "Node" and event["args"].get("op_name") not in LAYOUT_CHANGES:
                times[event["name"]].append(event["dur"] / 1000)
        return max(float(statistics.median(node)) for node in times.values())

    return measure


def open_vino_request(model: bytes | Path, picture: NDArray[Any], **settings: object) -> Any:
    """With a static shape, which is its fastest."""
    import openvino

    core = openvino.Core()
    network = core.read_model(model)
    network.reshape(list(picture.shape))
    settings |= {"INFERENCE_NUM_THREADS": 1, "PERFORMANCE_HINT": "LATENCY"}
    request = core.compile_model(network, "CPU", settings).create_infer_request()
    request.get_input_tensor().data[...] = picture
    return request


def open_vino(model: Path, picture: NDArray[Any], **settings: object) -> Network:
    """At its default precision, which is bf16 on a CPU that has it."""
    request = open_vino_request(model, picture, **settings)
    return Network(
        request.get_input_tensor().data, lambda: request.infer(share_outputs=True).to_tuple()
    )


def open_vino_layer(model: bytes, picture: NDArray[Any]) -> Timer:
    """As onnx_runtime_layer, in f32. Its profile gives the mean since the model was compiled."""

    def measure(seconds: float) -> float:
        request = open_vino_request(model, picture, INFERENCE_PRECISION_HINT="f32", PERF_COUNT=True)
        timer_of(lambda: request.infer(share_outputs=True))(seconds)
        nodes = [node for node in request.profiling_info if node.node_type not in LAYOUT_CHANGES]
        return max(1000 * float(node.real_time.total_seconds()) for node in nodes)

    return measure


def mnn(model: Path, picture: NDArray[Any]) -> Network:
    import MNN

    session = onnx_session(model.read_bytes())
    names = [[end.name for end in ends] for ends in (session.get_inputs(), session.get_outputs())]
    settings = MNN.nn.create_runtime_manager(({"backend": "CPU", "numThread": 1},))
    with tempfile.TemporaryDirectory() as folder:
        converted = f"{folder}/model.mnn"
        # The converter itself: the mnnconvert command also sends a report to its makers.
        convert = [sys.executable, "-c", "import sys, _tools; _tools.mnnconvert(sys.argv)"]
        options = ["-f", "ONNX", "--modelFile", str(model), "--MNNModel", converted]
        subprocess.run([*convert, *options], check=False, capture_output=True, cwd=folder)
        if not Path(converted).exists():
            raise RuntimeError("it cannot convert the model")
        module = MNN.nn.load_module_from_file(
            converted, *names, runtime_manager=settings, shape_mutable=False
        )
    picture = picture.copy()
    outputs: list[Any] = []  # They own the memory that `read` shows.

    def run() -> list[NDArray[Any]]:
        outputs[:] = module.forward([MNN.expr.const(picture, picture.shape, MNN.expr.NCHW)])
        return [output.read() for output in outputs]

    return Network(picture, run)


def interleave(timers: Mapping[str, Timer], rounds: int, seconds: float) -> dict[str, float]:
    """Takes turns, so that a change in the machine's load meets all alike."""
    results = [{name: timer(seconds) for name, timer in timers.items()} for _ in range(rounds)]
    return {name: statistics.median(result[name] for result in results) for name in timers}


def versions(*others: str) -> str:
    return ", ".join(f"{name} {version(name)}" for name in ("onnxruntime", "openvino", *others))
