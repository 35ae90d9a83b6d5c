"""Checks that `spotter load` and perf_analyzer find the same throughput, within 10%.

Usage: load_generators.py [--rounds N] [--seconds S]
"""

import argparse
import base64
import csv
import json
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import peers
from contest import print_row, print_table
from programs import Server, serve

PHOTO = Path(__file__).parents[2] / "docs/images/astronaut.jpg"
PERF_ANALYZER = Path(__file__).with_name("perf_analyzer.sh")
TOLERANCE = 0.1


def spotter_load(server: Server, callers: int, seconds: float) -> float:
    options = ["--concurrency", str(callers), "--duration", str(seconds)]
    return float(server.ask("load", *options, str(PHOTO))[0]["steps"][0]["throughput"])


def perf_analyzer(server: Server, callers: int, seconds: float) -> float:
    file = PHOTO.read_bytes()
    image = base64.b64encode(len(file).to_bytes(4, "little") + file).decode()
    with tempfile.TemporaryDirectory() as folder:
        data, report = Path(folder, "input.json"), Path(folder, "report.csv")
        data.write_text(json.dumps({"data": [{"image": {"b64": image}}]}))
        command = [str(PERF_ANALYZER), "-i", "grpc", "-u", server.address, "-m", "builtin"]
        command += ["--input-data", str(data), "-f", str(report)]
        command += ["--concurrency-range", str(callers)]
        # It measures three windows, and here takes them however they differ.
        command += ["-p", str(round(seconds * 1000 / 3)), "--stability-percentage", "999"]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        return float(next(csv.DictReader(report.read_text().splitlines()))["Inferences/Second"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=4, help="of each turn")
    arguments = parser.parse_args()

    print_table("Median results a second", "Callers", "spotter load", "perf_analyzer", "Ratio")
    ratios = []
    with serve("--threads", "1") as server:
        for callers in (1, 4):
            runs = {
                generator.__name__: partial(generator, server, callers)
                for generator in (spotter_load, perf_analyzer)
            }
            ours, theirs = peers.interleave(runs, arguments.rounds, arguments.seconds).values()
            ratios.append(ours / theirs)
            print_row(callers, ours, theirs, ratios[-1])
    if any(abs(ratio - 1) > TOLERANCE for ratio in ratios):
        sys.exit(f"They differ by over {TOLERANCE:.0%}.")


if __name__ == "__main__":
    main()
