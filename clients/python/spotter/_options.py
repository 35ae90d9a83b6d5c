"""What a caller may ask for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypedDict

from ._errors import InvalidRequestError
from ._messages import DetectOptions, DetectRequest


class Region(NamedTuple):
    """In pixels of the upright picture."""

    x: int
    y: int
    width: int
    height: int


@dataclass(frozen=True)
class Tiling:
    """By default, tiles have the model's input size and overlap by 0.2 of a side."""

    width: int | None = None
    height: int | None = None
    overlap: float | None = None


class Options(TypedDict, total=False):
    """The keywords of `detect` and `stream`. One that is absent or None takes its default."""

    model: str | None
    source: str | None
    min_score: float | None
    max_overlap_iou: float | None
    max_detections: int | None
    labels: Sequence[str] | None
    label_min_scores: Mapping[str, float] | None
    class_blind_nms: bool | None
    region: tuple[int, int, int, int] | None
    tiling: Tiling | bool | None


def request_with(options: Options) -> Any:
    """A DetectRequest that lacks only its picture."""
    request = DetectRequest()
    for name, value in options.items():
        if name not in Options.__annotations__:
            raise TypeError(f"{name} is no option; they are {', '.join(Options.__annotations__)}")
        try:
            if value is not None:
                _set(request, name, value)
        except (TypeError, ValueError, AttributeError) as error:
            raise InvalidRequestError(f"{name} cannot be {value!r}: {error}") from None
    return request


def _set(request: Any, name: str, value: Any) -> None:
    match name, value:
        case "model", _:
            request.model = value
        case "source", _:
            request.frame.source = value
        case "labels", str():
            request.options.labels.append(value)
        case "region", _:
            request.options.MergeFrom(DetectOptions(region=Region(*value)._asdict()))
        case "tiling", Tiling():
            request.options.MergeFrom(DetectOptions(tiling=vars(value)))
        case "tiling", True:
            request.options.tiling.SetInParent()
        case "tiling", False:
            pass
        case _:
            request.options.MergeFrom(DetectOptions(**{name: value}))
