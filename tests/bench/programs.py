"""Runs the built programs, and reads what they use."""

import ctypes
import json
import re
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

BIN = Path(__file__).parents[2] / "build/bin"
BUILTIN = Path(__file__).parents[2] / "models/builtin.onnx"


@dataclass
class Server:
    pid: int
    address: str
    seconds_to_ready: float

    def ask(self, command: str, *arguments: str) -> list[Any]:
        client = [str(BIN / "spotter"), command, "--json", "--server", self.address]
        lines = subprocess.check_output([*client, *arguments])
        return [json.loads(line) for line in lines.splitlines()]

    def detect(self, files: Sequence[Path], *options: str) -> list[Any]:
        """One reply for each file, sent one after the other."""
        return self.ask("detect", *options, *map(str, files))


def megabytes(pid: int, field: str) -> float:
    """VmRSS is a process's resident memory, and VmHWM the peak of that."""
    status = Path(f"/proc/{pid}/status").read_text()
    return int(re.findall(rf"{field}:\s+(\d+)", status)[0]) * 1024 / 1e6


def cpu_seconds(pid: int) -> float:
    clock = ctypes.c_int()
    if ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock)) != 0:
        raise ProcessLookupError(pid)
    return time.clock_gettime(clock.value)


def bench(model: Path, seconds: float, *flags: str, threads: int = 1) -> Any:
    """Spotter's time for the whole graph at its full input size."""
    options = ["--json", "--threads", str(threads), "--seconds", str(seconds), *flags]
    return json.loads(subprocess.check_output([BIN / "spotter-model", "bench", model, *options]))


@contextmanager
def serve(*flags: str) -> Iterator[Server]:
    command = [str(BIN / "spotter-server"), "--grpc", "127.0.0.1:0", "--http", "127.0.0.1:0"]
    start = time.perf_counter()
    with subprocess.Popen([*command, *flags], stderr=subprocess.PIPE, text=True) as process:
        log = ""
        try:
            for line in process.stderr or []:
                log += line
                if ready := re.search(r"ready: grpc ([^,]+)", line):
                    yield Server(process.pid, ready[1], time.perf_counter() - start)
                    return
            raise RuntimeError(f"the server did not start:\n{log}")
        finally:
            process.terminate()
