"""The real server on loopback, for tests written in Python."""

import re
import subprocess
import threading
from typing import Self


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

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
