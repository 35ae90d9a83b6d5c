"""The other runtimes, each on one thread in f32, and timing that is fair to all."""

import json
import statistics
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import openvino
from bindings import aligned_like
from numpy.typing import NDArray

# Takes a number of seconds, runs for that long, and returns the median milliseconds of a run.
Timer = Callable[[float], float]

WARM_UP_RUNS = 3
MIN_RUNS = 5
LAYOUT_CHANGES = {"Reorder", "ReorderInput", "ReorderOutput", "Transpose"}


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
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 3
    if profile:
        options.enable_profiling = True
        options.profile_file_prefix = str(profile)
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def bound_run(session: Any, picture: NDArray[Any]) -> Callable[[], object]:
    """With bound inputs and outputs, so that nothing is copied or allocated."""
    name = session.get_inputs()[0].name
    binding = session.io_binding()
    binding.bind_cpu_input(name, picture)
    results = [aligned_like(result) for result in session.run(None, {name: picture})]
    for output, result in zip(session.get_outputs(), results, strict=True):
        binding.bind_ortvalue_output(output.name, onnxruntime.OrtValue.ortvalue_from_numpy(result))
    return lambda: (session.run_with_iobinding(binding), results)


def onnx_runtime(model: bytes, picture: NDArray[Any]) -> Timer:
    return timer_of(bound_run(onnx_session(model), picture))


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


def open_vino_request(model: bytes, picture: NDArray[Any], profile: bool = False) -> Any:
    """With a static shape, which is its fastest."""
    core = openvino.Core()
    network = core.read_model(model)
    network.reshape(list(picture.shape))
    settings = {
        "INFERENCE_NUM_THREADS": 1,
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_PRECISION_HINT": "f32",
        "PERF_COUNT": profile,
    }
    request = core.compile_model(network, "CPU", settings).create_infer_request()
    request.set_input_tensor(openvino.Tensor(np.ascontiguousarray(picture)))
    return request


def open_vino(model: bytes, picture: NDArray[Any]) -> Timer:
    request = open_vino_request(model, picture)
    return timer_of(lambda: request.infer(share_outputs=True))


def open_vino_layer(model: bytes, picture: NDArray[Any]) -> Timer:
    """As onnx_runtime_layer. Its profile gives the mean since the model was compiled."""

    def measure(seconds: float) -> float:
        request = open_vino_request(model, picture, profile=True)
        timer_of(lambda: request.infer(share_outputs=True))(seconds)
        nodes = [node for node in request.profiling_info if node.node_type not in LAYOUT_CHANGES]
        return max(1000 * float(node.real_time.total_seconds()) for node in nodes)

    return measure


def interleave(timers: Mapping[str, Timer], rounds: int, seconds: float) -> dict[str, float]:
    """Takes turns, so that a change in the machine's load meets all alike."""
    results = [{name: timer(seconds) for name, timer in timers.items()} for _ in range(rounds)]
    return {name: statistics.median(result[name] for result in results) for name in timers}


def versions() -> str:
    return f"ONNX Runtime {onnxruntime.__version__}, OpenVINO {openvino.__version__.split('-')[0]}"
