"""What a call raises."""

import grpc


class SpotterError(Exception):
    """A call failed. `code` is the name of its gRPC status, such as "INTERNAL"."""

    code = "UNKNOWN"


class InvalidRequestError(SpotterError, ValueError):
    """The picture or an option is wrong, so the same request would fail again."""

    code = "INVALID_ARGUMENT"


class UnknownModelError(InvalidRequestError):
    """The server has no model of that name."""

    code = "NOT_FOUND"


class UnauthenticatedError(SpotterError):
    """The token is missing or wrong."""

    code = "UNAUTHENTICATED"


class BusyError(SpotterError):
    """The server is full."""

    code = "RESOURCE_EXHAUSTED"


class UnavailableError(SpotterError, ConnectionError):
    """The server cannot be reached, or is stopping."""

    code = "UNAVAILABLE"


class DeadlineError(SpotterError, TimeoutError):
    """No answer came in time."""

    code = "DEADLINE_EXCEEDED"


_NAMES = {status.value[0]: status.name for status in grpc.StatusCode}
_KINDS: dict[str, type[SpotterError]] = {
    "INVALID_ARGUMENT": InvalidRequestError,
    "UNIMPLEMENTED": InvalidRequestError,  # A kind of picture that is not supported.
    "NOT_FOUND": UnknownModelError,
    "UNAUTHENTICATED": UnauthenticatedError,
    "RESOURCE_EXHAUSTED": BusyError,
    "UNAVAILABLE": UnavailableError,
    "CANCELLED": UnavailableError,  # The call crossed the server's closing of its connection.
    "DEADLINE_EXCEEDED": DeadlineError,
}


def error_from(status: int, message: str) -> SpotterError:
    name = _NAMES.get(status, SpotterError.code)
    error = _KINDS.get(name, SpotterError)(message)
    error.code = name
    return error
