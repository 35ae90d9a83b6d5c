"""Compares Spotter with ONNX Runtime, OpenVINO and MNN, and prints tables in Markdown.

All take turns on the same core, with one thread and their default precision. Spotter's times are
whole gRPC calls, with the client on that core too. The peers run in this process, with no RPC and
a warm heap, on the model's whole input. Times are median milliseconds, and a ratio over 1 is in
Spotter's favour.
"""

import argparse
import ctypes
import os
import sys
from pathlib import Path

import cv2
import frames
import peers
import service_rows
import speed_rows
from contest import Contest, print_row, print_table

ROWS = {
    row.__name__: row
    for row in (
        speed_rows.pipeline,
        speed_rows.network,
        speed_rows.avx2,
        service_rows.threads,
        service_rows.overhead,
        service_rows.tail,
        service_rows.memory,
        service_rows.idle,
        service_rows.stages,
    )
}

# From glibc's malloc.h.
M_TRIM_THRESHOLD = -1
M_MMAP_MAX = -4


def keep_heap_warm() -> None:
    """Otherwise each large array is mapped anew, and the peers pay for its page faults."""
    library = ctypes.CDLL(None)
    library.mallopt(M_MMAP_MAX, 0)
    library.mallopt(M_TRIM_THRESHOLD, 1 << 30)


def keep_stdout_for_tables() -> None:
    """What the runtimes print goes to stderr."""
    sys.stdout = os.fdopen(os.dup(sys.stdout.fileno()), "w")
    os.dup2(sys.stderr.fileno(), 1)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog="rows:\n" + "\n".join(f"  {name:10}{row.__doc__}" for name, row in ROWS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("data", type=Path, help="the test data: a folder with models/ and frames/")
    add("--rows", nargs="+", choices=ROWS, default=list(ROWS), metavar="ROW", help="default: all")
    add("--models", nargs="+", default=[], help="ONNX files, or names in models/, for every row")
    add("--sizes", nargs="+", choices=frames.SIZES, default=["1080p"], help="for `pipeline`")
    add("--formats", nargs="+", choices=frames.FORMATS, default=["jpeg", "nv12"], help="likewise")
    add("--rounds", type=int, default=5)
    add("--seconds", type=float, default=0.2, help="for each contestant and round")
    return parser.parse_args()


def main() -> None:
    settings = vars(parse_arguments())
    rows = settings.pop("rows")
    contest = Contest(**settings, cores=sorted(os.sched_getaffinity(0)))
    contest.pin(1)
    cv2.setNumThreads(1)
    keep_heap_warm()
    keep_stdout_for_tables()
    print(peers.versions("mnn", "opencv-python-headless"))
    summary = [line for name in rows for line in ROWS[name](contest)]
    print_table("Summary", "Measure", "Result")
    for line in summary:
        print_row(*line)


if __name__ == "__main__":
    main()
