"""What the server answers, as plain values."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from ._options import Options


class Box(NamedTuple):
    """In pixels of the upright picture, from its top left corner."""

    x_min: float
    y_min: float
    x_max: float
    y_max: float


@dataclass(frozen=True, slots=True)
class Landmark:
    """A point of a face or a pose. Only some models give a `score`, that it is visible."""

    x: float
    y: float
    score: float | None = None


@dataclass(frozen=True, slots=True)
class Detection:
    label: str
    class_id: int
    score: float
    box: Box
    landmarks: tuple[Landmark, ...] = ()


@dataclass(frozen=True, slots=True)
class Timing:
    """The server's stages, in seconds."""

    queue: float
    decode: float
    preprocess: float
    network: float
    postprocess: float


@dataclass(frozen=True, slots=True)
class Result:
    """What is in one picture, highest score first."""

    detections: tuple[Detection, ...]
    image_width: int
    image_height: int
    model: str
    timing: Timing


@dataclass(frozen=True, slots=True)
class Reply:
    """What became of one frame of a stream. One of the last three fields is set."""

    sequence: int
    tag: Any
    result: Result | None = None
    skipped: str | None = None
    """Why the frame was not looked at."""
    error: Exception | None = None
    """What `detect` would have raised."""


@dataclass(frozen=True, slots=True)
class Model:
    name: str
    family: str
    labels: tuple[str, ...]
    input_width: int
    input_height: int
    device: str
    precision: str
    defaults: Options


def result_from(response: Any) -> Result:
    stages = (getattr(response.timing, stage) for stage in Timing.__match_args__)
    return Result(
        tuple(map(_detection_from, response.detections)),
        response.image_width,
        response.image_height,
        response.model,
        Timing(*(stage.seconds + stage.nanos / 1e9 for stage in stages)),
    )


def _detection_from(detection: Any) -> Detection:
    box = detection.box
    return Detection(
        detection.label,
        detection.class_id,
        detection.score,
        Box(box.x_min, box.y_min, box.x_max, box.y_max),
        tuple(map(_landmark_from, detection.landmarks)),
    )


def _landmark_from(point: Any) -> Landmark:
    return Landmark(point.x, point.y, point.score if point.HasField("score") else None)


def models_from(response: Any) -> list[Model]:
    return [
        Model(
            model.name,
            model.family,
            tuple(model.labels),
            model.input_width,
            model.input_height,
            model.device,
            model.precision,
            Options(
                min_score=model.defaults.min_score,
                max_overlap_iou=model.defaults.max_overlap_iou,
                max_detections=model.defaults.max_detections,
            ),
        )
        for model in response.models
    ]
