"""PIL images as pixels. This is imported only once one is seen, since Pillow is optional."""

import math
import sys

from PIL import Image, ImageOps

from ._errors import InvalidRequestError
from ._pixels import PixelFormat, Pixels

_ORIENTATION_TAG = 0x0112
_FORMATS: dict[str, PixelFormat] = {"L": "gray", "RGB": "rgb", "RGBA": "rgba"}
# A step towards one of those, for modes that should not go straight to RGB.
_STEPS = {"1": "L", "La": "LA", "LA": "L", "RGBa": "RGBA", "P": "RGBA", "PA": "RGBA"}
_HIGH_BYTE = {"I;16": 1, "I;16L": 1, "I;16B": 0, "I;16N": int(sys.byteorder == "little")}
_USUAL_WHITES = (1, 255, 65535)
# As a share of white. Resizing and sharpening ring beyond black and white.
_OVERSHOOT = 0.5
# A picture whose brightest sample is below this share of white has some other range.
_DIMMEST = 0.25


def pixels_of(image: Image.Image) -> Pixels:
    image.load()  # This turns a TIFF upright.
    if image.format != "TIFF" and image.getexif().get(_ORIENTATION_TAG, 1) != 1:
        image = ImageOps.exif_transpose(image)
    if image.mode in _HIGH_BYTE:
        # Pillow would clip at 255, which leaves a white picture.
        image = Image.frombytes("L", image.size, image.tobytes()[_HIGH_BYTE[image.mode] :: 2])
    elif image.mode in ("I", "F"):
        image = _scaled_to_bytes(image.convert("F"))
    while image.mode not in _FORMATS:
        image = image.convert(_STEPS.get(image.mode, "RGB"))
    return Pixels(image.tobytes(), _FORMATS[image.mode], width=image.width, height=image.height)


def _scaled_to_bytes(image: Image.Image) -> Image.Image:
    """These modes do not say what is white, so the usual range that fits is taken."""
    low, high = image.getextrema()
    assert isinstance(low, float) and isinstance(high, float)
    if not math.isfinite(high - low):
        raise InvalidRequestError("the picture has samples that are not finite")
    fitting = (white for white in _USUAL_WHITES if _DIMMEST <= high / white <= 1 + _OVERSHOOT)
    white = next(fitting, high if high > 0 or low < high else 1)
    black = 0 if low >= -_OVERSHOOT * white else low
    scale = 255 / (white - black)
    return image.point(lambda value: value * scale + (0.5 - black * scale)).convert("L")
