"""PIL images as pixels. This is imported only once one is seen, since Pillow is optional."""

import sys

from PIL import Image, ImageOps

from ._pixels import PixelFormat, Pixels

_ORIENTATION_TAG = 0x0112
_FORMATS: dict[str, PixelFormat] = {"L": "gray", "RGB": "rgb", "RGBA": "rgba"}
# A step towards one of those, for modes that should not go straight to RGB.
_STEPS = {"1": "L", "La": "LA", "LA": "L", "RGBa": "RGBA", "P": "RGBA", "PA": "RGBA"}
_HIGH_BYTE = {"I;16": 1, "I;16L": 1, "I;16B": 0, "I;16N": int(sys.byteorder == "little")}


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
    """These modes do not say what is white, so the first usual range that fits is taken."""
    low, high = image.getextrema()
    assert isinstance(low, float) and isinstance(high, float)
    black = min(low, 0)
    white = next((white for white in (1, 255, 65535) if high <= white), high)
    scale = 255 / (white - black)
    return image.point(lambda value: value * scale + (0.5 - black * scale)).convert("L")
