"""Serializes requests, with one copy of the picture. Protobuf's own way makes three."""

import os
import sys
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, Union

from ._errors import InvalidRequestError
from ._messages import DetectStreamRequest
from ._options import Options, request_with
from ._pixels import Pixels, describe

if TYPE_CHECKING:
    import PIL.Image

MAX_REQUEST_BYTES = 40 << 20
_YEAR_10000 = 253_402_300_800  # Where protobuf's timestamps end.

Picture: TypeAlias = Union[
    str, os.PathLike[str], bytes, bytearray, memoryview, Pixels, "PIL.Image.Image"
]
_PLAIN_PICTURE = (str, os.PathLike, bytes, bytearray, memoryview, Pixels)
_Pieces: TypeAlias = list[bytes | memoryview]


@dataclass(frozen=True, eq=False)
class Frame:
    """A picture with what else is known of it."""

    picture: Picture = field(repr=False)
    _: KW_ONLY
    tag: Any = None
    """Anything. It is not sent, and comes back in the frame's Reply."""
    sequence: int | None = None
    """By default, the frame's place in its stream, from 0."""
    capture_time: float | None = None
    """As from time.time(), for the server's metric of the age of frames."""
    options: Options | None = None
    """For this frame alone. They win over those of the stream."""


def frame_of(item: Picture | Frame) -> Frame:
    return item if isinstance(item, Frame) else Frame(item)


def is_in_memory(item: Picture | Frame) -> bool:
    """If not, serializing it may read or decode a file."""
    return isinstance(frame_of(item).picture, bytes | bytearray | memoryview | Pixels)


def detect_request(item: Picture | Frame, options: Options) -> bytes:
    frame = frame_of(item)
    return b"".join(_request(frame, frame.sequence or 0, options))


def stream_request(frame: Frame, sequence: int, options: Options, keep_every_frame: bool) -> bytes:
    outer = DetectStreamRequest(keep_every_frame=keep_every_frame)
    return b"".join(_with_field(outer, "request", _request(frame, sequence, options)))


def _request(frame: Frame, sequence: int, options: Options) -> _Pieces:
    if not isinstance(frame.picture, _PLAIN_PICTURE) and not _is_pil_image(frame.picture):
        raise TypeError(
            "a picture is a path, bytes, a PIL image or Pixels, "
            f"not {type(frame.picture).__name__}; "
            'an array needs its order of channels, as in spotter.Pixels(array, "bgr")'
        )
    request = request_with(options | frame.options if frame.options else options)
    try:
        return _with_frame(request, frame, sequence)
    except (InvalidRequestError, OSError):
        raise
    except Exception as error:  # Protobuf and Pillow have many kinds for a bad value.
        raise InvalidRequestError(f"the frame cannot be sent: {error}") from None


def _with_frame(request: Any, frame: Frame, sequence: int) -> _Pieces:
    request.frame.sequence = sequence
    if (seconds := frame.capture_time) is not None:
        if not 0 <= seconds < _YEAR_10000:
            raise InvalidRequestError(f"capture_time is {seconds}, not seconds since 1970")
        request.frame.capture_time.FromMicroseconds(round(seconds * 1e6))
    content = _content_of(frame.picture)
    if isinstance(content, Pixels):
        raw, data = describe(content)
        pieces = _with_field(request, "raw", _with_field(raw, "data", [data]))
    else:
        pieces = _with_field(request, "encoded", [content])
    if sum(map(len, pieces)) > MAX_REQUEST_BYTES:
        raise InvalidRequestError(
            f"the request is over the limit of {MAX_REQUEST_BYTES >> 20} MiB; "
            "send a smaller picture, or a JPEG file"
        )
    return pieces


def _content_of(picture: Picture) -> Pixels | bytes | memoryview:
    if isinstance(picture, Pixels | bytes):
        return picture
    if isinstance(picture, bytearray | memoryview):
        return memoryview(picture).cast("B")
    if isinstance(picture, str | os.PathLike):
        with Path(picture).open("rb") as file:
            return file.read(MAX_REQUEST_BYTES + 1)
    from ._pillow import pixels_of

    return pixels_of(picture)


def _is_pil_image(picture: object) -> bool:
    return "PIL.Image" in sys.modules and isinstance(picture, sys.modules["PIL.Image"].Image)


def _with_field(message: Any, name: str, content: _Pieces) -> _Pieces:
    """The message, and after it a length-delimited field in protobuf's wire format."""
    key = message.DESCRIPTOR.fields_by_name[name].number << 3 | 2
    return [message.SerializeToString(), _varint(key), _varint(sum(map(len, content))), *content]


def _varint(value: int) -> bytes:
    digits = bytearray()
    while value >= 0x80:
        digits.append(value & 0x7F | 0x80)
        value >>= 7
    return bytes([*digits, value])
