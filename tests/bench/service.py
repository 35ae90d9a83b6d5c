"""Measures the server: its start-up, its latency by stage, and its memory."""

import argparse
import statistics
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from programs import serve

STAGES = ["decode", "preprocess", "network", "postprocess"]


def measure(picture: Path, threads: int, calls: int, flags: list[str]) -> str:
    flags = [*flags, "--threads", str(threads)]
    starts = []
    for _ in range(9):
        with serve(*flags) as server:
            starts.append(1000 * server.seconds_to_ready)
    with serve(*flags) as server:
        replies = server.detect([picture] * calls)
        with ThreadPoolExecutor(2 * threads) as clients:
            list(clients.map(server.detect, [[picture] * calls] * (2 * threads)))
        megabytes = server.peak_megabytes()
    times = [[reply["timing_ms"][stage] for reply in replies] for stage in STAGES]
    times.append([reply["latency_ms"] for reply in replies])
    cells = " | ".join(f"{statistics.median(column):.1f}" for column in times)
    size = f"{replies[0]['image_width']}x{replies[0]['image_height']}"
    return f"| {size} | {threads} | {cells} | {statistics.median(starts):.0f} | {megabytes:.0f} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pictures", type=Path, nargs="+")
    parser.add_argument("--model", help="an ONNX file, in place of the built-in model")
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--calls", type=int, default=200, help="per client")
    arguments = parser.parse_args()
    flags = ["--model", arguments.model] if arguments.model else []
    stages = " | ".join(map(str.capitalize, STAGES))
    print(f"| Picture | Threads | {stages} | Whole call | Ready after | Peak MB |")
    print("|---|" + "--:|" * 8)
    for picture in arguments.pictures:
        for threads in arguments.threads:
            print(measure(picture, threads, arguments.calls, flags), flush=True)


if __name__ == "__main__":
    main()
