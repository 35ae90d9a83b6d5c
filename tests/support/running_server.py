"""The real server on loopback, for tests written in Python."""

from __future__ import annotations

import re
import subprocess
import threading
import time
import urllib.request
from collections.abc import Callable
from typing import TypeVar

Found = TypeVar("Found")
PATIENCE = 120


def until(find: Callable[[], Found]) -> Found:
    """The first true result of `find`."""
    deadline = time.monotonic() + PATIENCE
    while not (found := find()):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return found


def get(address: str, path: str) -> str:
    proxyless = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with proxyless.open(f"http://{address}{path}", timeout=PATIENCE) as reply:
        return str(reply.read().decode())


def metric(server: RunningServer, series: str = 'spotter_requests_total{code="OK"}') -> float:
    return float(get(server.http, "/metrics").split(f"\n{series} ")[1].split()[0])


class RunningServer:
    """`spotter-server` from the PATH, on free ports unless others are named."""

    def __init__(self, *flags: str, grpc: str = "127.0.0.1:0", http: str = "127.0.0.1:0") -> None:
        command = ["spotter-server", "--grpc", grpc, "--http", http, *flags]
        self.process = subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
        assert self.process.stderr is not None
        self.log: list[str] = []
        for line in self.process.stderr:
            self.log.append(line)
            if ready := re.search(r"ready: grpc (\S+), http (\S+)", line):
                self.grpc, self.http = ready.groups()
                break
        else:
            raise RuntimeError(f"the server did not start: {''.join(self.log)}")
        threading.Thread(target=self.log.extend, args=[self.process.stderr], daemon=True).start()

    def stop(self) -> int:
        """Sends SIGTERM, and returns the exit code."""
        self.process.terminate()
        return self.process.wait(timeout=30)

    def __enter__(self) -> RunningServer:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
