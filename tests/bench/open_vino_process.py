"""OpenVINO in a process of its own: to limit its instruction set, or to weigh its memory."""

import json
import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import frames
import numpy as np
import peers
from pipelines import FAMILIES, Pipeline


@contextmanager
def start(model: Path, shape: list[int], **job: object) -> Iterator[tuple[int, peers.Timer]]:
    """Gives the process id and a timer. `job` holds the other arguments of `prepare`."""
    command = [sys.executable, __file__, json.dumps({"model": str(model), "shape": shape, **job})]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as child:

        def measure(seconds: float) -> float:
            assert child.stdin and child.stdout
            print(seconds, file=child.stdin, flush=True)
            if answer := child.stdout.readline():
                return float(answer)
            raise RuntimeError(f"OpenVINO failed on {model}")

        yield child.pid, measure


def prepare(
    model: str, shape: list[int], avx2: bool = False, family: str = "", pictures: str = ""
) -> Callable[[], object]:
    """The network alone, or given a family the usual pipeline on the first of `pictures`."""
    settings: dict[str, Any] = {}
    if avx2:
        # Spotter's AVX2 kernels also use AVX-VNNI if the CPU has it.
        os.environ["ONEDNN_MAX_CPU_ISA"] = "AVX2_VNNI"
        settings["INFERENCE_PRECISION_HINT"] = "f32"  # The default on such a CPU.
    picture = np.random.default_rng(1).random(shape, dtype=np.float32)
    network = peers.open_vino(Path(model), picture, **settings)
    if not family:
        return network.run
    frame = frames.load(Path(pictures))[0]
    return partial(Pipeline(network, FAMILIES[family], frame), frame)


def main() -> None:
    cv2.setNumThreads(1)
    timer = peers.timer_of(prepare(**json.loads(sys.argv[1])))
    for seconds in sys.stdin:
        print(timer(float(seconds)), flush=True)


if __name__ == "__main__":
    main()
