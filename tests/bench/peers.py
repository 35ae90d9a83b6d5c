"""The other runtimes, each on one thread in f32, and timing that is fair to all."""

import statistics
import time
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import onnxruntime
import openvino
from numpy.typing import NDArray

# Takes a number of seconds, runs for that long, and returns the median milliseconds of a run.
Timer = Callable[[float], float]

WARM_UP_RUNS = 3
MIN_RUNS = 5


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


def onnx_runtime(model: bytes, picture: NDArray[Any]) -> Timer:
    """With bound inputs and outputs, so that nothing is copied or allocated."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    name = session.get_inputs()[0].name
    binding = session.io_binding()
    binding.bind_cpu_input(name, picture)
    results = session.run(None, {name: picture})
    for output, result in zip(session.get_outputs(), results, strict=True):
        binding.bind_ortvalue_output(output.name, onnxruntime.OrtValue.ortvalue_from_numpy(result))
    return timer_of(lambda: (session.run_with_iobinding(binding), results))


def open_vino(model: bytes, picture: NDArray[Any]) -> Timer:
    """With a static shape, which is its fastest, and with no copy of inputs or outputs."""
    core = openvino.Core()
    network = core.read_model(model)
    network.reshape(list(picture.shape))
    settings = {
        "INFERENCE_NUM_THREADS": 1,
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_PRECISION_HINT": "f32",
    }
    request = core.compile_model(network, "CPU", settings).create_infer_request()
    request.set_input_tensor(openvino.Tensor(np.ascontiguousarray(picture)))
    return timer_of(lambda: request.infer(share_outputs=True))


def interleave(timers: Mapping[str, Timer], rounds: int, seconds: float) -> dict[str, float]:
    """Takes turns, so that a change in the machine's load meets all alike."""
    results = [{name: timer(seconds) for name, timer in timers.items()} for _ in range(rounds)]
    return {name: statistics.median(result[name] for result in results) for name in timers}


def versions() -> str:
    return f"ONNX Runtime {onnxruntime.__version__}, OpenVINO {openvino.__version__.split('-')[0]}"
