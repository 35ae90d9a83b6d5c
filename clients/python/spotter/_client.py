"""The two clients. They differ only in how they wait."""

from __future__ import annotations

import asyncio
import time
from collections.abc import AsyncGenerator, AsyncIterable, Generator, Iterable
from typing import TYPE_CHECKING, Any

import grpc

from ._connection import Connection, Retries, Settings, Tls
from ._options import Options, request_with
from ._requests import Frame, Picture, detect_request, is_in_memory
from ._results import Model, Reply, Result, models_from, result_from
from ._stream import Stream

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack


class _Base:
    def __init__(
        self,
        server: str | None = None,
        *,
        token: str | None = None,
        tls: Tls | None = None,
        timeout: float = 30,
        retry_for: float = 5,
    ) -> None:
        """Connects on first use, and again whenever the connection is lost.

        server: HOST:PORT. By default $SPOTTER_SERVER, or 127.0.0.1:50051.
        token: By default $SPOTTER_TOKEN.
        timeout: Seconds for a call with all its tries, or for a stream's next reply.
        retry_for: Seconds to keep trying while the server is away or full.
        """
        self._settings = Settings(server, token, tls, timeout, retry_for)
        self._connection = Connection(self._settings, grpc)

    def _retries(self, connection: Connection) -> Retries:
        return Retries(connection, self._settings.retry_for, self._settings.timeout)

    def _stream(self, frames: object, options: Options, keep_every_frame: bool) -> Stream:
        if isinstance(frames, str | bytes):
            raise TypeError("a stream takes an iterable of pictures, not a file or an address")
        request_with(options)  # A wrong option fails the stream, rather than each frame.
        return Stream(self._connection, options, keep_every_frame)


class Client(_Base):
    """A connection to Spotter. Any number of threads may share one."""

    def detect(self, picture: Picture | Frame, **options: Unpack[Options]) -> Result:
        """Finds the objects in one picture."""
        return result_from(self._call(self._connection.detect, detect_request(picture, options)))

    def models(self) -> list[Model]:
        """The server's models, the default first."""
        return models_from(self._call(self._connection.list_models, b""))

    def stream(
        self,
        frames: Iterable[Picture | Frame],
        *,
        keep_every_frame: bool = False,
        **options: Unpack[Options],
    ) -> Generator[Reply, None, None]:
        """Yields one reply for each frame, in order. Another thread reads `frames`.

        A newer frame replaces one that is waiting, unless `keep_every_frame` is set.
        """
        stream = self._stream(frames, options, keep_every_frame)
        try:
            stream.feed_from(frames)
            while reply := stream.receive().result():
                yield reply
        finally:
            stream.close()
            stream.await_feeder()

    def close(self) -> None:
        """Ends the calls and streams that are in progress."""
        self._connection.channel.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _call(self, method: Any, request: bytes) -> Any:
        retries = self._retries(self._connection)
        while True:
            try:
                return method(request, **retries.arguments())
            except grpc.RpcError as failure:
                time.sleep(retries.pause_after(self._settings.explain(failure)))


class AsyncClient(_Base):
    """As Client, for asyncio."""

    # For calls. Streams use the threads' connection.
    _of_loop: tuple[asyncio.AbstractEventLoop, Connection] | None = None
    _is_closed = False

    async def detect(self, picture: Picture | Frame, **options: Unpack[Options]) -> Result:
        """Finds the objects in one picture."""
        if is_in_memory(picture):
            request = detect_request(picture, options)
        else:
            request = await asyncio.to_thread(detect_request, picture, options)
        connection = await self._connection_of_loop()
        return result_from(await self._call(connection, connection.detect, request))

    async def models(self) -> list[Model]:
        """The server's models, the default first."""
        connection = await self._connection_of_loop()
        return models_from(await self._call(connection, connection.list_models, b""))

    async def stream(
        self,
        frames: AsyncIterable[Picture | Frame] | Iterable[Picture | Frame],
        *,
        keep_every_frame: bool = False,
        **options: Unpack[Options],
    ) -> AsyncGenerator[Reply, None]:
        """As Client.stream. A task reads `frames`, or a thread if they are a plain iterable."""
        stream = self._stream(frames, options, keep_every_frame)
        feeder = None
        try:
            if isinstance(frames, AsyncIterable):
                feeder = asyncio.create_task(_feed(stream, frames))
            else:
                stream.feed_from(frames)
            while reply := await asyncio.wrap_future(stream.receive()):
                yield reply
        finally:
            stream.close()
            if feeder:
                feeder.cancel()
                await asyncio.wait([feeder])
            else:
                await asyncio.to_thread(stream.await_feeder)

    async def close(self) -> None:
        """Ends the calls and streams that are in progress."""
        self._is_closed = True
        self._connection.channel.close()
        if self._of_loop:
            await self._of_loop[1].channel.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def _connection_of_loop(self) -> Connection:
        """A channel of grpc.aio belongs to one loop, and a client may outlive an asyncio.run()."""
        if self._is_closed:
            raise ValueError("the client is closed")
        loop, old = asyncio.get_running_loop(), self._of_loop
        if old and old[0] is loop:
            return old[1]
        if old and not old[0].is_closed():
            raise RuntimeError("another event loop is using this client; make one for each loop")
        self._of_loop = loop, Connection(self._settings, grpc.aio)
        if old:
            await old[1].channel.close()
        return self._of_loop[1]

    async def _call(self, connection: Connection, method: Any, request: bytes) -> Any:
        retries = self._retries(connection)
        while True:
            try:
                return await method(request, **retries.arguments())
            except grpc.RpcError as failure:
                await asyncio.sleep(retries.pause_after(self._settings.explain(failure)))


async def _feed(stream: Stream, frames: AsyncIterable[Picture | Frame]) -> None:
    try:
        async for frame in frames:
            if is_in_memory(frame):
                room = stream.send(frame)
            else:
                room = await asyncio.to_thread(stream.send, frame)
            if not await asyncio.wrap_future(room):
                break
        stream.end_input()
    except BaseException as error:
        stream.end_input(error)
