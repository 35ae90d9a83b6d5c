"""Finds picture files and fits them onto the family's canvas."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import cv2
import torch
from torch import Tensor

from .errors import InputError
from .family import PADDING_LEVEL

_SUFFIXES = {".bmp", ".jpeg", ".jpg", ".png", ".webp"}


class Canvases(NamedTuple):
    """Pictures in the top left corner of padded squares."""

    pixels: Tensor  # [N, side, side, 3], RGB bytes
    sizes: Tensor  # [N, 2], the width and height that each picture fills
    scales: Tensor  # [N, 2], canvas pixels per pixel of the file, in x and y


def find_pictures(folder: Path) -> list[Path]:
    """In `folder` and below it, but not hidden ones."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder")
    paths = sorted(
        path
        for path in folder.rglob("*")
        if path.suffix.lower() in _SUFFIXES
        and not any(part.startswith(".") for part in path.relative_to(folder).parts)
    )
    if not paths:
        raise InputError(f"{folder} holds no pictures ({', '.join(sorted(_SUFFIXES))})")
    return paths


def load_canvases(paths: Sequence[Path], side: int) -> Canvases:
    """Scales each picture so that its longer side is `side`."""
    pixels = torch.empty(len(paths), side, side, 3, dtype=torch.uint8).numpy()

    def load(index: int) -> tuple[float, float, float, float]:
        if not paths[index].is_file():
            raise InputError(f"{paths[index]} is missing")
        picture = cv2.imread(str(paths[index]), cv2.IMREAD_COLOR_RGB)
        if picture is None:
            raise InputError(f"{paths[index]} is not a picture")
        rows, columns = picture.shape[:2]
        width, height = (max(1, round(n * side / max(rows, columns))) for n in (columns, rows))
        # Bilinear sampling, which the server uses, skips pixels beyond a factor of two.
        method = cv2.INTER_AREA if columns > 2 * width else cv2.INTER_LINEAR
        pixels[index] = PADDING_LEVEL
        pixels[index, :height, :width] = cv2.resize(picture, (width, height), interpolation=method)
        return width, height, width / columns, height / rows

    with ThreadPoolExecutor() as pool:
        fits = torch.tensor(list(pool.map(load, range(len(paths)))))
    return Canvases(torch.from_numpy(pixels), fits[:, :2], fits[:, 2:])
