# mypy: allow-subclassing-any
"""What a detector learns from a teacher that looks at the same images."""

from torch import Tensor, nn

from .family import decode_boxes
from .loss import box_loss, class_loss
from .network import Detector, Predictions

_ADAPTER_WIDTH = 256
_FEATURE_WEIGHT = 1.5
_MIN_SCORE_OF_A_BOX = 0.03  # below it, the teacher's boxes are arbitrary


class Adapters(nn.ModuleList):
    """Guess the teacher's features from the student's. They are trained, but never exported."""

    def __init__(self, student: Detector, teacher: Detector) -> None:
        super().__init__(
            nn.Sequential(
                nn.Conv2d(inputs, _ADAPTER_WIDTH, 1, bias=False),
                nn.ReLU(),
                nn.Conv2d(_ADAPTER_WIDTH, outputs, 1),
            )
            for inputs, outputs in zip(student.feature_widths, teacher.feature_widths, strict=True)
        )

    def forward(self, found: Predictions) -> Predictions:
        features = [adapt(level) for adapt, level in zip(self, found.features, strict=True)]
        return Predictions(found.logits, found.deltas, features)


def teacher_loss(adapted: Predictions, taught: Predictions, anchors: Tensor) -> dict[str, Tensor]:
    scores = taught.logits.float().sigmoid()
    presence = scores.amax(-1)
    boxes, wanted = (decode_boxes(side.deltas.float(), anchors) for side in (adapted, taught))
    levels = zip(adapted.features, taught.features, strict=True)
    return {
        "teacher's classes": class_loss(adapted.logits.float(), scores, presence),
        "teacher's boxes": box_loss(boxes, wanted, presence * (presence > _MIN_SCORE_OF_A_BOX)),
        "teacher's features": _FEATURE_WEIGHT * sum(_feature_loss(*level) for level in levels),
    }


def _feature_loss(guess: Tensor, features: Tensor) -> Tensor:
    """The share of the features' variance that `guess` misses."""
    centred = features.float() - features.float().mean((0, 2, 3), keepdim=True)
    standard = centred * (centred.square().mean() + 1e-8).rsqrt()
    return (guess.float() - standard).square().mean()
