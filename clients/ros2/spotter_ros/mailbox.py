"""Hands frames from ROS's thread to the stream's, without ever making ROS wait."""

import threading
from collections.abc import Iterator

import spotter


class Mailbox:
    """Holds only the newest frame."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._frame: spotter.Frame | None = None
        self.closed = False

    def put(self, frame: spotter.Frame) -> None:
        with self._changed:
            self._frame = frame
            self._changed.notify_all()

    def close(self) -> None:
        with self._changed:
            self.closed = True
            self._changed.notify_all()

    def __iter__(self) -> Iterator[spotter.Frame]:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._frame or self.closed)
                frame, self._frame = self._frame, None
            if frame is None or self.closed:
                return
            yield frame
