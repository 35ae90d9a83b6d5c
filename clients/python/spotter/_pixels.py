"""Uncompressed pictures."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Literal, NamedTuple, get_args

from ._errors import InvalidRequestError
from ._messages import RawImage

PixelFormat = Literal["rgb", "bgr", "rgba", "bgra", "gray", "nv12", "nv21", "i420", "yuyv", "uyvy"]
YuvEncoding = Literal["bt601_limited", "bt601_full", "bt709_limited", "bt709_full"]

_CHANNELS = {"rgb": 3, "bgr": 3, "rgba": 4, "bgra": 4, "gray": 1, "yuyv": 2, "uyvy": 2}
_REVERSED = {"rgb": "bgr", "bgr": "rgb"}


class Plane(NamedTuple):
    """In bytes: where a plane's first row starts, and how far the next is from it."""

    offset: int
    stride: int


@dataclass(frozen=True, eq=False)
class Pixels:
    """Pixels of 8 bits a sample, and the order that they are in.

    `data` is a NumPy array of any strides, shaped as OpenCV has that format. With `width` and
    `height` it may also be a flat buffer of bytes, tightly packed unless `planes` says otherwise.
    """

    data: Any = field(repr=False)
    format: PixelFormat
    _: KW_ONLY
    width: int | None = None
    height: int | None = None
    planes: Sequence[tuple[int, int]] = ()
    yuv_encoding: YuvEncoding = "bt601_limited"


def describe(pixels: Pixels) -> tuple[Any, memoryview]:
    """A RawImage without its data, and that data."""
    _check_choice("format", pixels.format, PixelFormat)
    _check_choice("yuv_encoding", pixels.yuv_encoding, YuvEncoding)
    try:
        view = memoryview(pixels.data)
    except (TypeError, ValueError):
        kind = type(pixels.data).__name__
        raise InvalidRequestError(f"pixels must be a uint8 array or bytes, not {kind}") from None
    if view.format[-1] not in "Bc":
        kind = getattr(pixels.data, "dtype", view.format)
        raise InvalidRequestError(f"pixels must be uint8, not {kind}")
    if pixels.width is not None and pixels.height is not None:
        width, height = pixels.width, pixels.height
        if not _may_hold(view.shape or (), pixels, width, height):
            raise InvalidRequestError(
                f"an array of the shape {view.shape} is not {pixels.format} of {width=} and "
                f"{height=}; its axes must be rows, columns and channels"
            )
    elif pixels.width is None and pixels.height is None and not pixels.planes:
        width, height = _size_of(view.shape or (), pixels.format)
    else:
        raise InvalidRequestError("give both width and height, or neither and no planes")
    if view.nbytes == 0:
        raise InvalidRequestError("the picture is empty")

    order: str = pixels.format
    if not view.c_contiguous:
        array = pixels.data
        if pixels.planes or isinstance(array, memoryview):
            raise InvalidRequestError("only a NumPy array without `planes` may have gaps")
        # For array[..., ::-1]: NumPy copies whole rows many times faster than single bytes.
        if order in _REVERSED and view.shape == (height, width, 3) and array.strides[2] == -1:
            array, order = array[..., ::-1], _REVERSED[order]
        view = memoryview(array if array.flags.c_contiguous else array.copy())
    try:
        raw = RawImage(
            format=f"PIXEL_FORMAT_{order.upper()}",
            width=width,
            height=height,
            planes=[Plane(*plane)._asdict() for plane in pixels.planes],
            yuv_encoding=f"YUV_ENCODING_{pixels.yuv_encoding.upper()}",
        )
    except (TypeError, ValueError) as error:
        raise InvalidRequestError(f"{pixels}: {error}") from None
    return raw, view.cast("B")


def _check_choice(name: str, value: str, choices: object) -> None:
    if value not in get_args(choices):
        raise InvalidRequestError(f"{name} is {value!r}, not one of {', '.join(get_args(choices))}")


def _may_hold(shape: tuple[int, ...], pixels: Pixels, width: int, height: int) -> bool:
    """False if the array's own shape says that it is another picture."""
    if sum(side > 1 for side in shape) <= 1:
        return True  # Flat, as OpenCV also has it: in one row.
    rows, columns, *rest = shape
    channels = _CHANNELS.get(pixels.format, 1)
    if rest and rest != [channels]:
        return False
    if pixels.planes:
        return not rest or (rows >= height and columns >= width)
    if pixels.format not in _CHANNELS:
        return columns == width or width % 2 == 1  # Odd rows of Y and of UV differ in length.
    stored_width = width + width % 2 if channels == 2 else width
    return (rows, columns) == (height, stored_width if rest else stored_width * channels)


def _size_of(shape: tuple[int, ...], order: str) -> tuple[int, int]:
    planar = order not in _CHANNELS
    channels = _CHANNELS.get(order, 1)
    # Two pixels of a row share their U and V.
    paired = planar or channels == 2
    if len(shape) >= 2 and (shape[2:] or (1,)) == (channels,):
        rows, width = shape[:2]
        if not (paired and width % 2) and not (planar and rows % 3):
            return width, rows * 2 // 3 if planar else rows
    expected = "height * 3 / 2" if planar else "height"
    expected += ", even width" if paired else ", width"
    expected += f", {channels}" if channels > 1 else ""
    raise InvalidRequestError(
        f"{order} pixels have the shape ({expected}), not {shape}; or else give width and height"
    )
