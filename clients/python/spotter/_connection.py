"""The channel to the servers, and when a failed call is worth another try."""

import os
import random
import re
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import grpc

from ._errors import BusyError, SpotterError, UnavailableError, error_from
from ._messages import DetectResponse, DetectStreamResponse, ListModelsResponse

_CHANNEL_OPTIONS = {
    "grpc.lb_policy_name": "round_robin",
    # A name is looked up again when a connection ends, but by default only twice a minute.
    "grpc.dns_min_time_between_resolutions_ms": 1000,
    # gRPC's pauses grow from a second to two minutes. A server is back in a fraction of a second.
    "grpc.initial_reconnect_backoff_ms": 100,
    "grpc.max_reconnect_backoff_ms": 1000,
    # Despite its name, this is how long one attempt to connect may take.
    "grpc.min_reconnect_backoff_ms": 5000,
    # A server that loses power closes nothing. The timeout has a second name in newer versions.
    "grpc.keepalive_time_ms": 10_000,
    "grpc.keepalive_timeout_ms": 10_000,
    "grpc.http2.ping_timeout_ms": 10_000,
    "grpc.keepalive_permit_without_calls": 1,
    "grpc.http2.max_pings_without_data": 0,
    # Otherwise $http_proxy diverts pictures to a web proxy, even those meant for this machine.
    "grpc.enable_http_proxy": 0,
    # Otherwise all clients of a process share a connection, and so one turn at the server.
    "grpc.use_local_subchannel_pool": 1,
    # Room for every anchor of a large model, at a threshold of 0.
    "grpc.max_receive_message_length": 64 << 20,
}
_SERVICE = "/spotter.v1.DetectionService/"
_PAUSE_STEP = 0.01
_LONGEST_PAUSE = 0.5
# Longer than any program runs, and short enough for every clock.
_FOREVER = 1e9


@dataclass(frozen=True)
class Tls:
    """PEM files. Without `ca`, gRPC's own list of authorities is trusted."""

    ca: str | os.PathLike[str] | None = None
    certificate: str | os.PathLike[str] | None = None
    key: str | os.PathLike[str] | None = None


class Settings:
    def __init__(
        self,
        server: str | None,
        token: str | None,
        tls: Tls | None,
        timeout: float,
        retry_for: float,
    ) -> None:
        if not (timeout > 0 and retry_for >= 0):
            raise ValueError(
                f"timeout is {timeout} and must be over 0; retry_for is {retry_for} and may be 0"
            )
        self.server = server or os.environ.get("SPOTTER_SERVER") or "127.0.0.1:50051"
        self.timeout = min(timeout, _FOREVER)
        self.retry_for = retry_for
        self.metadata = _metadata(_token_from_environment() if token is None else token)
        self.credentials = _credentials(tls) if tls else None

    def explain(self, failure: Any) -> SpotterError:
        """Turns a grpc.RpcError into ours."""
        status, message = failure.code(), failure.details()
        if status == grpc.StatusCode.UNAVAILABLE:
            message = f"no server is available at {self.server}: {message}"
        elif status == grpc.StatusCode.DEADLINE_EXCEEDED:
            message = f"no answer from {self.server} within {self.timeout:g} s: {message}"
        return error_from(status.value[0], message)


class Connection:
    """A channel of `library`, which is grpc or grpc.aio. It connects on first use."""

    def __init__(self, settings: Settings, library: Any) -> None:
        self.settings = settings
        options = list(_CHANNEL_OPTIONS.items())
        if settings.credentials:
            self.channel = library.secure_channel(settings.server, settings.credentials, options)
        else:
            self.channel = library.insecure_channel(settings.server, options)
        self.detect = self.channel.unary_unary(_SERVICE + "Detect", None, DetectResponse.FromString)
        self.list_models = self.channel.unary_unary(
            _SERVICE + "ListModels", None, ListModelsResponse.FromString
        )
        self.detect_stream = self.channel.stream_stream(
            _SERVICE + "DetectStream", None, DetectStreamResponse.FromString
        )
        self._start_listing = self.list_models.future if library is grpc else self.list_models

    def probe(self, seconds: float) -> object:
        """Starts a call that waits for a server, for as long as the result is kept.

        Older versions of gRPC notice that they have reconnected only while a call is waiting.
        """
        metadata = self.settings.metadata
        return self._start_listing(b"", timeout=seconds, metadata=metadata, wait_for_ready=True)


class Retries:
    """The tries of one call. Detection changes nothing, so it is always safe to repeat."""

    def __init__(self, connection: Connection, retry_for: float, timeout: float = _FOREVER) -> None:
        self._connection = connection
        self._retry_for = retry_for
        self._deadline = time.monotonic() + timeout
        self._failing_since: float | None = None
        self._pause = 0.0
        self._probe: object = None

    def arguments(self) -> dict[str, Any]:
        """For the next try."""
        seconds = self._deadline - time.monotonic()
        return {"timeout": seconds, "metadata": self._connection.settings.metadata}

    def pause_after(self, error: SpotterError) -> float:
        """The seconds until the next try. Raises the error if there is to be none."""
        now = time.monotonic()
        if self._failing_since is None:
            self._failing_since = now
        # Chance keeps the clients that failed together from coming back together.
        pause = self._pause * random.uniform(0.5, 1)
        self._pause = min(2 * self._pause + _PAUSE_STEP, _LONGEST_PAUSE)
        last_try = min(self._failing_since + self._retry_for, self._deadline - pause)
        if not isinstance(error, UnavailableError | BusyError) or now >= last_try:
            raise error from None
        if isinstance(error, UnavailableError):
            self._probe = self._connection.probe(pause)
        return pause


def _token_from_environment() -> str | None:
    file = os.environ.get("SPOTTER_TOKEN_FILE")
    return Path(file).read_text("utf-8") if file else os.environ.get("SPOTTER_TOKEN")


def _metadata(token: str | None) -> tuple[tuple[str, str], ...]:
    if token is None:
        return ()
    token = token.removeprefix("\ufeff").strip()
    if not re.fullmatch("[!-~]{1,4096}", token):
        raise ValueError("the token must be one word of up to 4096 printable ASCII characters")
    return (("authorization", f"Bearer {token}"),)


def _credentials(tls: Tls) -> Any:
    if (tls.certificate is None) != (tls.key is None):
        raise ValueError("a TLS certificate needs its key, and a key its certificate")
    files = (_read_pem(file) for file in (tls.ca, tls.key, tls.certificate))
    return grpc.ssl_channel_credentials(*files)


def _read_pem(file: str | os.PathLike[str] | None) -> bytes | None:
    if file is None:
        return None
    text = Path(file).read_bytes()
    # gRPC would take an empty list of authorities to mean the usual ones.
    if b"-----BEGIN " not in text:
        raise ValueError(f"{file} is not a PEM file")
    return text
