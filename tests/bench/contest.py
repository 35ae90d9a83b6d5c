"""What the rows of the comparison share: their settings, cores and tables."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import peers


@dataclass(frozen=True)
class Contest:
    data: Path
    models: list[str]  # Empty leaves the choice to each row.
    sizes: list[str]
    formats: list[str]
    rounds: int
    seconds: float
    cores: list[int]

    @property
    def pictures(self) -> Path:
        return self.data / "frames"

    def model_files(self, *usual: str) -> list[Path]:
        """Those that were asked for, or else the usual ones, or else all."""
        names = self.models or usual or sorted(map(str, self.data.glob("models/*.onnx")))
        return [
            Path(name) if name.endswith(".onnx") else self.data / f"models/{name}.onnx"
            for name in names
        ]

    def interleave(self, timers: Mapping[str, peers.Timer]) -> dict[str, float]:
        return peers.interleave(timers, self.rounds, self.seconds)

    def pin(self, count: int) -> None:
        """Puts this process, and those that it starts from now on, on so many cores."""
        for thread in Path("/proc/self/task").iterdir():
            with suppress(ProcessLookupError):
                os.sched_setaffinity(int(thread.name), self.cores[-count:])

    @contextmanager
    def on_cores(self, count: int) -> Iterator[None]:
        self.pin(count)
        try:
            yield
        finally:
            self.pin(1)


def print_table(title: str, *columns: str) -> None:
    print(f"\n### {title}\n")
    print_row(*columns)
    print("|---|" + "--:|" * (len(columns) - 1), flush=True)


def print_row(*cells: object) -> None:
    texts = [f"{cell:.2f}" if isinstance(cell, float) else str(cell) for cell in cells]
    print(f"| {' | '.join(texts)} |", flush=True)
