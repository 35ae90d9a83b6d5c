"""Labels photos with DETR, a large detector of the COCO classes."""

from collections.abc import Sequence
from pathlib import Path

import torch
import transformers
from torch import Tensor
from torchvision.ops import batched_nms, box_convert
from torchvision.transforms.functional import normalize

from .backbones import DETR, IMAGENET_MEAN, IMAGENET_STD
from .family import to_network_input
from .labels import LabelledBox, LabelledPhoto, Labels
from .pictures import load_canvases

# DETR's 91 outputs include these, for which COCO has no boxes.
_UNUSED_CLASSES = {0, 12, 26, 29, 30, 45, 66, 68, 69, 71, 83}
_MIN_CONFIDENCE = 0.15
_NMS_IOU = 0.65
_BATCH = 16
_PHOTOS_IN_MEMORY = 512
_SHAPE_STEP = 64


class Labeller:
    def __init__(self, device: torch.device) -> None:
        self._device = device
        transformers.logging.set_verbosity_error()  # it lists the file's harmless spare keys
        self._model = transformers.DetrForObjectDetection.from_pretrained(DETR, dtype=torch.float32)
        self._model.to(device, memory_format=torch.channels_last)
        names = sorted(self._model.config.id2label.items())
        self._names = {number: name for number, name in names if number not in _UNUSED_CLASSES}

    def label(self, paths: Sequence[Path], side: int) -> Labels:
        """Looks at each photo with its longer side scaled to `side`."""
        photos = []
        for start in range(0, len(paths), _PHOTOS_IN_MEMORY):
            photos += self._label_together(paths[start : start + _PHOTOS_IN_MEMORY], side)
        return Labels(list(self._names.values()), photos)

    def _label_together(self, paths: Sequence[Path], side: int) -> list[LabelledPhoto]:
        canvases = load_canvases(paths, side)
        photos = [LabelledPhoto(path) for path in paths]
        # Photos of like shape share a batch, so that little of it is padding.
        for batch in (canvases.sizes[:, 0] / canvases.sizes[:, 1]).argsort().split(_BATCH):
            sizes = canvases.sizes[batch]
            logits, fractions = self._predict(canvases.pixels[batch], sizes)
            file_sizes = (sizes / canvases.scales[batch]).repeat(1, 2)[:, None]
            boxes = box_convert(fractions, "cxcywh", "xyxy").clamp(0, 1) * file_sizes
            for row, index in enumerate(batch.tolist()):
                photos[index].boxes.extend(self._likely_boxes(logits[row], boxes[row]))
        return photos

    def _predict(self, pixels: Tensor, sizes: Tensor) -> tuple[Tensor, Tensor]:
        # Few distinct shapes, because cuDNN plans each one anew.
        extent = (sizes.amax(0) / _SHAPE_STEP).ceil() * _SHAPE_STEP
        width, height = extent.clamp(max=pixels.shape[1]).int().tolist()
        images = to_network_input(pixels.to(self._device)[:, :height, :width])
        x, y = (torch.arange(length, device=self._device) for length in (width, height))
        widths, heights = sizes.to(self._device).T[..., None, None]
        is_photo = (x < widths) & (y[:, None] < heights)
        images = normalize(images, IMAGENET_MEAN, IMAGENET_STD) * is_photo[:, None]
        on_gpu = self._device.type == "cuda"
        with torch.no_grad(), torch.autocast(self._device.type, torch.float16, enabled=on_gpu):
            output = self._model(pixel_values=images, pixel_mask=is_photo.long())
        return output.logits.float().cpu(), output.pred_boxes.float().cpu()

    def _likely_boxes(self, logits: Tensor, boxes: Tensor) -> list[LabelledBox]:
        # DETR was trained with "no object" weighted down, which inflates every object's odds.
        odds = logits.softmax(-1)
        odds[:, -1] /= self._model.config.eos_coefficient
        confidences, numbers = (odds / odds.sum(-1, keepdim=True))[:, :-1].max(-1)
        kept = (confidences >= _MIN_CONFIDENCE).nonzero()[:, 0]
        # Its less sure boxes often repeat a surer one.
        kept = kept[batched_nms(boxes[kept], confidences[kept], numbers[kept], _NMS_IOU)]
        columns = (column[kept].tolist() for column in (numbers, boxes, confidences))
        return [
            LabelledBox(self._names[number], tuple(box), confidence)
            for number, box, confidence in zip(*columns, strict=True)
            if number in self._names
        ]
