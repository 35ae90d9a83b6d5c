"""The pictures of the comparison, in each size and format, and how OpenCV reads them."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

# Each makes a picture from four of 1920x1080. None is enlarged, which would make it easy to decode.
SIZES: dict[str, Callable[[list[Array]], Array]] = {
    "1080p": lambda four: four[0],
    "portrait": lambda four: np.vstack(four)[:1920, :1080],
    "vga": lambda four: cv2.resize(four[0][:, :1440], (640, 480), interpolation=cv2.INTER_AREA),
    "4k": lambda four: np.vstack([np.hstack(four[:2]), np.hstack(four[2:])]),
}
FILE_FORMATS = ["jpeg", "png"]
FORMATS = [*FILE_FORMATS, "nv12", "yuyv"]
JPEG_QUALITY = 90
JPEG_READ_FLAGS = {
    1: cv2.IMREAD_COLOR,
    2: cv2.IMREAD_REDUCED_COLOR_2,
    4: cv2.IMREAD_REDUCED_COLOR_4,
    8: cv2.IMREAD_REDUCED_COLOR_8,
}


@dataclass(frozen=True)
class Frame:
    format: str
    width: int
    height: int
    data: bytes

    def to_bgr(self, reduction: int = 1) -> Any:
        """Only a JPEG can be reduced."""
        data = np.frombuffer(self.data, np.uint8)
        if self.format == "nv12":
            return cv2.cvtColor(data.reshape(-1, self.width), cv2.COLOR_YUV2BGR_NV12)
        if self.format == "yuyv":
            return cv2.cvtColor(data.reshape(-1, self.width, 2), cv2.COLOR_YUV2BGR_YUYV)
        return cv2.imdecode(data, JPEG_READ_FLAGS[reduction])


def encode(bgr: Array, format_name: str) -> Frame:
    if format_name == "nv12":
        planes = cv2.cvtColor(bgr, cv2.COLOR_BGR2YUV_I420)
        luma, chroma = planes[: len(bgr)], planes[len(bgr) :].reshape(2, -1)
        data = luma.tobytes() + chroma.T.tobytes()
    elif format_name == "yuyv":
        data = cv2.cvtColor(bgr, cv2.COLOR_BGR2YUV_YUYV).tobytes()
    else:
        options = [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY] if format_name == "jpeg" else []
        data = cv2.imencode(f".{format_name}", bgr, options)[1].tobytes()
    return Frame(format_name, bgr.shape[1], bgr.shape[0], data)


def load(folder: Path, size: str = "1080p", format_name: str = "jpeg") -> list[Frame]:
    """`folder` has four JPEG files of 1920x1080, which are used as they are where they fit."""
    files = [Frame("jpeg", 1920, 1080, path.read_bytes()) for path in sorted(folder.glob("*.jpg"))]
    if (size, format_name) == ("1080p", "jpeg"):
        return files
    four = [file.to_bgr() for file in files]
    pictures = [SIZES[size](four[i:] + four[:i]) for i in range(len(four))]
    return [encode(np.ascontiguousarray(picture), format_name) for picture in pictures]
