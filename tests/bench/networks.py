"""Times whole networks on Spotter, ONNX Runtime and OpenVINO: one core, f32, taking turns."""

import argparse
import json
import os
import subprocess
from pathlib import Path
from typing import Any

import numpy as np
import peers
from programs import BIN


def bench(model: Path, seconds: float) -> Any:
    arguments = ["bench", str(model), "--threads", "1", "--json", "--seconds", str(seconds)]
    return json.loads(subprocess.check_output([str(BIN / "spotter-model"), *arguments]))


def compare(model: Path, rounds: int, seconds: float) -> str:
    shape = bench(model, 0)["input_shape"]
    picture = np.random.default_rng(1).random(shape, dtype=np.float32)
    timers: dict[str, peers.Timer] = {
        "Spotter": lambda duration: float(bench(model, duration)["median_ms"]),
        "ONNX Runtime": peers.onnx_runtime(model.read_bytes(), picture),
        "OpenVINO": peers.open_vino(model.read_bytes(), picture),
    }
    ours, *theirs = peers.interleave(timers, rounds, seconds).values()
    cells = [f"{time:.1f} ({time / ours:.2f}x)" for time in theirs]
    return f"| {model.stem} | {shape[3]}x{shape[2]} | {ours:.1f} | {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", type=Path, nargs="+", help="ONNX files")
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--seconds", type=float, default=0.5, help="per runtime and round")
    arguments = parser.parse_args()
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    print(f"Median milliseconds, and in brackets how many times Spotter's. {peers.versions()}\n")
    print("| Network | Input | Spotter | ONNX Runtime | OpenVINO |\n|---|---|---|---|---|")
    for model in arguments.models:
        print(compare(model, arguments.rounds, arguments.seconds), flush=True)


if __name__ == "__main__":
    main()
