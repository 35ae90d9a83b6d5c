"""One camera's frames, over as many DetectStream calls as it takes.

Threads drive gRPC. Whoever sends or receives is handed a Future, on which a thread and a coroutine
can wait alike. grpc.aio would need all of this a second time.
"""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any, TypeVar

import grpc

from ._connection import Connection, Retries
from ._errors import DeadlineError, SpotterError, UnavailableError, error_from
from ._options import Options
from ._requests import Frame, Picture, frame_of, stream_request
from ._results import Reply, result_from

# Frames whose replies the caller has yet to take. With so many, no more are read.
_MAX_KEPT_FRAMES = 8
_MAX_LIVE_FRAMES = 64  # Of these, only the newest has its pixels.
# A server ends streams that reach its maximum age, which must never reach the caller.
_LEAST_RETRY_SECONDS = 1
# For a read of the camera to end, so that the caller may release it.
_LAST_READ_SECONDS = 1

_T = TypeVar("_T")


@dataclass(eq=False)
class _Entry:
    sequence: int
    tag: Any
    request: bytes | None = None  # For as long as it may be sent again.
    reply: Reply | None = None

    def settle(self, **outcome: Any) -> None:
        self.request = None
        self.reply = Reply(self.sequence, self.tag, **outcome)


class Stream:
    """For one sender and one receiver. It must be closed."""

    def __init__(self, connection: Connection, options: Options, keep_every_frame: bool) -> None:
        self._connection = connection
        self._settings = connection.settings
        self._options = options
        self._keeps = keep_every_frame
        self._count = 0
        self._feeder: threading.Thread | None = None
        self._over = threading.Event()  # Nothing more is sent or answered.

        self._changed = threading.Condition()  # Guards all below.
        self._entries: deque[_Entry] = deque()  # All that the receiver is owed, oldest first.
        self._unsent: deque[_Entry] = deque()
        self._sent: deque[_Entry] = deque()  # And not yet answered.
        # Replaced while no server was answering. They count as skipped only once one does.
        self._in_doubt: list[_Entry] = []
        self._call: Any = None
        self._is_answering = False
        self._failure: SpotterError | None = None  # That of the last call, while it is retried.
        self._waiting_since: float | None = None  # For a reply, through however many calls.
        self._input_ended = False
        self._error: BaseException | None = None
        self._sender: Future[bool] | None = None
        self._receiver: Future[Reply | None] | None = None

        _start(self._run)
        _start(self._watch)

    def send(self, item: Picture | Frame) -> Future[bool]:
        """Copies the picture. The future tells when to send the next, or False for never."""
        frame = frame_of(item)
        entry = _Entry(self._count if frame.sequence is None else frame.sequence, frame.tag)
        self._count += 1
        try:
            entry.request = stream_request(frame, entry.sequence, self._options, self._keeps)
        except (SpotterError, OSError) as error:
            entry.settle(error=error.with_traceback(None))  # That would keep the picture alive.
        with self._changed:
            self._entries.append(entry)
            if entry.request is not None:
                self._unsent.append(entry)
                self._drop_stale_frames()
            future = self._sender = _promise()
            self._announce()
        return future

    def end_input(self, error: BaseException | None = None) -> None:
        """The receiver gets the error after the last reply."""
        with self._changed:
            self._input_ended = True
            self._error = self._error or error
            self._announce()

    def feed_from(self, frames: Iterable[Picture | Frame]) -> None:
        """Sends these from a thread of its own."""

        def feed() -> None:
            try:
                for frame in frames:
                    if not self.send(frame).result():
                        break
                self.end_input()
            except BaseException as error:
                self.end_input(error)

        self._feeder = _start(feed)

    def receive(self) -> Future[Reply | None]:
        """The next reply, or None at the end."""
        with self._changed:
            future = self._receiver = _promise()
            self._announce()
        return future

    def close(self, error: BaseException | None = None) -> None:
        with self._changed:
            self._error = self._error or error
            self._over.set()
            if self._call is not None:
                self._call.cancel()
            self._announce()

    def await_feeder(self) -> None:
        if self._feeder not in (None, threading.current_thread()):
            self._feeder.join(_LAST_READ_SECONDS)

    # These need the lock.

    def _announce(self) -> None:
        """Wakes whoever can now go on."""
        over = self._over.is_set()
        if self._receiver and (over or (self._entries and self._entries[0].reply)):
            receiver, self._receiver = self._receiver, None
            if self._entries and self._entries[0].reply:
                receiver.set_result(self._entries.popleft().reply)
            elif self._error:
                receiver.set_exception(self._error)
            else:
                receiver.set_result(None)
        limit = _MAX_KEPT_FRAMES if self._keeps else _MAX_LIVE_FRAMES
        if self._sender and (over or len(self._entries) < limit):
            sender, self._sender = self._sender, None
            sender.set_result(not over)
        self._changed.notify_all()

    def _drop_stale_frames(self) -> None:
        """The server would replace them with the newest, so they need not travel or be kept."""
        if self._keeps or not self._unsent:
            return
        for entry in self._sent:
            entry.request = None
        while len(self._unsent) > 1:
            self._in_doubt.append(self._unsent.popleft())
            self._in_doubt[-1].request = None
        self._report_skips()

    def _report_skips(self) -> None:
        while self._is_answering and self._in_doubt:
            self._in_doubt.pop().settle(skipped="a newer frame arrived")

    def _start_waiting(self) -> None:
        if self._waiting_since is None:
            self._waiting_since = time.monotonic()

    def _may_send(self) -> bool:
        if self._keeps or not self._unsent:
            return bool(self._unsent)
        # Results that queued up for a slow receiver would be stale when it came to them.
        return not any(entry.reply and entry.reply.result for entry in self._entries)

    def _all_sent(self) -> bool:
        return self._input_ended and not self._unsent

    # These run on the stream's threads.

    def _run(self) -> None:
        try:
            self._call_until_done()
            self.close()
        except Exception as error:
            self.close(error)

    def _call_until_done(self) -> None:
        retry_for = max(self._settings.retry_for, _LEAST_RETRY_SECONDS)
        retries = Retries(self._connection, retry_for)
        while call := self._open_call():
            error: SpotterError = UnavailableError("the server left frames unanswered")
            try:
                for response in call:
                    self._take(response)
                    retries = Retries(self._connection, retry_for)
            except grpc.RpcError as failure:
                error = self._settings.explain(failure)
            with self._changed:
                self._call, self._is_answering = None, False
                self._unsent, self._sent = self._sent + self._unsent, deque()
                self._drop_stale_frames()
                self._announce()
                if not self._unsent:
                    continue
                self._failure = error
                self._start_waiting()
            self._over.wait(retries.pause_after(error))

    def _open_call(self) -> Any:
        """Waits for a frame first, so that a silent camera needs no server. None at the end."""
        with self._changed:
            self._changed.wait_for(lambda: self._unsent or self._input_ended or self._over.is_set())
            if self._all_sent() or self._over.is_set():
                return None
            self._call = self._connection.detect_stream(
                self._requests(self._sent), metadata=self._settings.metadata
            )
            return self._call

    def _requests(self, sent: deque[_Entry]) -> Iterator[bytes | None]:
        """Each call has its own `sent`, by which this knows that its call has ended."""

        def has_ended() -> bool:
            return sent is not self._sent or self._all_sent() or self._over.is_set()

        while True:
            with self._changed:
                self._changed.wait_for(lambda: has_ended() or self._may_send())
                if has_ended():
                    return
                self._start_waiting()
                sent.append(self._unsent.popleft())
                request = sent[-1].request
            yield request

    def _take(self, response: Any) -> None:
        outcome: dict[str, Any]
        if response.HasField("result"):
            outcome = {"result": result_from(response.result)}
        elif response.HasField("skipped"):
            outcome = {"skipped": response.skipped.reason}
        else:
            outcome = {"error": error_from(response.error.code, response.error.message)}
        with self._changed:
            self._sent.popleft().settle(**outcome)
            self._is_answering, self._failure = True, None
            self._waiting_since = time.monotonic() if self._sent else None
            self._report_skips()
            self._announce()

    def _watch(self) -> None:
        """A stream has no deadline, but each reply has."""
        server, timeout = self._settings.server, self._settings.timeout
        left = timeout
        while not self._over.wait(left):
            with self._changed:
                if not (self._sent or self._may_send()):
                    self._waiting_since = None  # It is the caller who is slow.
                since = self._waiting_since
                left = timeout if since is None else since + timeout - time.monotonic()
                cause = f": {self._failure}" if self._failure else ""
            if left <= 0:
                self.close(DeadlineError(f"no answer from {server} within {timeout:g} s{cause}"))


def _start(work: Callable[[], None]) -> threading.Thread:
    thread = threading.Thread(target=work, name="spotter-stream", daemon=True)
    thread.start()
    return thread


def _promise() -> Future[_T]:
    """A future that stays open to its result when a coroutine that awaits it is cancelled."""
    future: Future[_T] = Future()
    future.set_running_or_notify_cancel()
    return future
