"""Every form of a picture must give exactly the boxes of the same pixels in a file."""

import io
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from conftest import JPEG, PHOTO
from PIL import Image

import spotter
from spotter import Pixels
from spotter._requests import detect_request

IMAGE = Image.open(PHOTO).crop((0, 0, 448, 510))
RGB = np.asarray(IMAGE)
GRAY = np.asarray(IMAGE.convert("L"))
HEIGHT, WIDTH = GRAY.shape


def saved(image, kind="PNG", **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def assert_same(client, picture, expected):
    results = [client.detect(it, min_score=0.02) for it in (picture, expected)]
    assert results[1].detections
    assert len({(it.detections, it.image_width, it.image_height) for it in results}) == 1


@pytest.mark.parametrize(
    "picture", [PHOTO, str(PHOTO), bytearray(JPEG), memoryview(JPEG)], ids=type
)
def test_files(client, picture):
    assert_same(client, picture, JPEG)


def padded(array):
    return np.pad(array, [(3, 2), (5, 7)] + [(0, 0)] * (array.ndim - 2))[3:-2, 5:-7]


ARRAYS = {
    "rgb": (RGB, "rgb"),
    "bgr": (RGB[..., ::-1].copy(), "bgr"),
    "reversed channels": (RGB[..., ::-1], "bgr"),
    "reversed channels of a crop": (padded(RGB[..., ::-1])[..., ::-1], "rgb"),
    "rgba": (np.dstack([RGB, GRAY]), "rgba"),
    "bgra": (np.dstack([RGB[..., ::-1], GRAY]), "bgra"),
    "reversed abgr": (np.dstack([GRAY, RGB[..., ::-1]])[..., ::-1], "rgba"),
    "alpha sliced off": (np.dstack([RGB, GRAY])[..., :3], "rgb"),
    "crop": (padded(RGB), "rgb"),
    "bottom up": (RGB[::-1].copy()[::-1], "rgb"),
    "every other column": (RGB.repeat(2, axis=1)[:, ::2], "rgb"),
    "channels first": (RGB.transpose(2, 0, 1).copy().transpose(1, 2, 0), "rgb"),
    "fortran": (np.asfortranarray(RGB), "rgb"),
}


@pytest.mark.parametrize("name", ARRAYS)
def test_arrays(client, name):
    assert_same(client, Pixels(*ARRAYS[name]), saved(IMAGE, compress_level=0))


def test_gray_arrays(client):
    expected = saved(Image.fromarray(GRAY))
    for array in (GRAY, GRAY[..., None], padded(GRAY)):
        assert_same(client, Pixels(array, "gray"), expected)
    assert_same(client, Pixels(np.broadcast_to(GRAY[..., None], RGB.shape), "rgb"), expected)


def test_buffer_with_a_stride(client):
    rows = np.pad(RGB.reshape(HEIGHT, -1), [(0, 0), (0, 13)])
    planes = [spotter.Plane(offset=2, stride=3 * WIDTH + 13)]
    pixels = Pixels(b"ab" + rows.tobytes(), "rgb", width=WIDTH, height=HEIGHT, planes=planes)
    assert_same(client, pixels, IMAGE)


def yuv_arrays():
    """The same samples in each format, of BT.601 in full range."""
    y, u, v = np.asarray(IMAGE.convert("YCbCr")).transpose(2, 0, 1)
    u, v = u[::2, ::2], v[::2, ::2]
    uv, vu = (np.dstack(pair).reshape(-1, WIDTH) for pair in ([u, v], [v, u]))
    return {
        "nv12": np.vstack([y, uv]),
        "nv21": np.vstack([y, vu]),
        "i420": np.concatenate([y.ravel(), u.ravel(), v.ravel()]).reshape(-1, WIDTH),
        "yuyv": np.dstack([y, uv.repeat(2, axis=0)]),
        "uyvy": np.dstack([uv.repeat(2, axis=0), y]),
    }


def test_yuv(client):
    arrays = yuv_arrays()
    frames = {it: Pixels(padded(arrays[it]), it, yuv_encoding="bt601_full") for it in arrays}
    assert_same(client, frames["nv21"], frames["nv12"])
    assert_same(client, frames["i420"], frames["nv12"])
    assert_same(client, frames["uyvy"], frames["yuyv"])
    expected = client.detect(IMAGE).detections[0]
    for name in ("nv12", "yuyv"):
        result = client.detect(frames[name])
        assert (result.image_width, result.image_height) == IMAGE.size
        assert result.detections[0].box == pytest.approx(expected.box, abs=5)
        assert result.detections != client.detect(Pixels(arrays[name], name)).detections


@pytest.mark.parametrize(
    ("pixels", "cause"),
    [
        (Pixels(RGB / 255, "rgb"), "uint8, not float64"),
        (Pixels(RGB.astype(np.int8), "rgb"), "uint8, not int8"),
        (Pixels(RGB.transpose(2, 0, 1), "rgb"), r"\(height, width, 3\), not \(3, 510, 448\)"),
        (Pixels(RGB, "gray"), r"\(height, width\)"),
        (Pixels(RGB[None], "rgb"), "shape"),
        (Pixels(GRAY[:-1], "nv12"), r"height \* 3 / 2"),
        (Pixels(GRAY[:, :-1], "nv12"), "even width"),
        (Pixels(RGB[:0], "rgb"), "empty"),
        (Pixels(RGB, "hsv"), "not one of rgb, bgr"),
        (Pixels(RGB, "rgb", yuv_encoding="hd"), "not one of bt601_limited"),
        (Pixels(RGB.tobytes(), "rgb"), "give width and height"),
        (Pixels(RGB, "rgb", width=WIDTH), "both width and height"),
        (Pixels(RGB, "rgb", width=-1, height=1), "width=-1"),
        (Pixels(padded(RGB), "rgb", width=4, height=4, planes=[(0, 12)]), "gaps"),
        (Pixels(b"abc", "rgb", width=2, height=2), "shorter than the 12"),
        (Pixels(np.zeros((4000, 4000, 3), np.uint8), "rgb"), "40 MiB"),
    ],
)
def test_wrong_pixels(client, pixels, cause):
    with pytest.raises(spotter.InvalidRequestError, match=cause):
        client.detect(pixels)


def test_an_array_needs_its_order(client):
    with pytest.raises(TypeError, match="order of channels"):
        client.detect(RGB)


STORED = {
    2: "FLIP_LEFT_RIGHT",
    3: "ROTATE_180",
    4: "FLIP_TOP_BOTTOM",
    5: "TRANSPOSE",
    6: "ROTATE_90",
    7: "TRANSVERSE",
    8: "ROTATE_270",
}


@pytest.mark.parametrize("orientation", STORED)
def test_pil_orientation(client, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    stored = IMAGE.transpose(getattr(Image, STORED[orientation]))
    image = Image.open(io.BytesIO(saved(stored, exif=exif.tobytes(), compress_level=0)))
    assert_same(client, image, IMAGE)
    assert image.tobytes() == stored.tobytes()


def test_a_tiff_is_turned_once(client):
    file = saved(IMAGE.rotate(180), "TIFF", tiffinfo={0x0112: 3})
    assert_same(client, Image.open(io.BytesIO(file)), IMAGE)


@pytest.mark.parametrize(
    "mode", ["1", "L", "LA", "P", "PA", "RGBA", "RGBX", "CMYK", "YCbCr", "HSV", "I", "F"]
)
def test_pil_modes(client, mode):
    image = (IMAGE.convert("L") if mode in ("PA", "F") else IMAGE).convert(mode)
    assert_same(client, image, saved(image.convert("RGB"), compress_level=0))


def test_pil_premultiplied(client):
    assert_same(client, IMAGE.convert("RGBA").convert("RGBa"), IMAGE)
    assert_same(client, IMAGE.convert("LA").convert("La"), IMAGE.convert("L"))


@pytest.mark.parametrize(
    ("mode", "samples"),
    [
        ("I;16", (GRAY.astype(int) * 256 + 7).astype("<u2")),
        ("I;16B", (GRAY.astype(int) * 256 + 7).astype(">u2")),
        ("I", GRAY.astype(np.int32) * 257),
        ("F", GRAY.astype(np.float32) / 255),
    ],
)
def test_pil_deep_samples_are_not_clipped(client, mode, samples):
    assert_same(client, Image.frombytes(mode, IMAGE.size, samples.tobytes()), Pixels(GRAY, "gray"))


@pytest.mark.parametrize("pixels", [Pixels(RGB, "rgb"), Pixels(RGB[..., ::-1], "bgr")])
def test_pixels_are_copied_once(pixels):
    tracemalloc.start()
    detect_request(pixels, {})
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert RGB.nbytes < peak < 1.1 * RGB.nbytes


def test_numpy_and_pillow_are_optional(server):
    program = f"""
import sys
sys.path[:] = {sys.path}
sys.modules.update(numpy=None, PIL=None)
import spotter
gray = spotter.Pixels(bytes(12), "gray", width=4, height=3)
print(spotter.Client({server.grpc!r}).detect(gray).image_width)
"""
    assert subprocess.check_output([sys.executable, "-c", program]) == b"4\n"


@pytest.mark.parametrize(("white", "peak"), [(1, 1.03), (255, 263.7), (4095, 4095), (400, 400)])
def test_pil_floats_keep_their_brightness(client, white, peak):
    samples, expected = GRAY.astype(np.float32) * white / 255, GRAY.copy()
    samples[0, :2], expected[0, :2] = (peak, -0.03 * white), (255, 0)
    assert_same(client, Image.fromarray(samples), Pixels(expected, "gray"))
    samples[0, 0] = np.inf
    with pytest.raises(spotter.InvalidRequestError, match="not finite"):
        client.detect(Image.fromarray(samples))


def test_a_stated_size_must_agree_with_the_shape(client):
    for array in (RGB, RGB.reshape(HEIGHT, -1), RGB.reshape(1, -1)):
        assert_same(client, Pixels(array, "rgb", width=WIDTH, height=HEIGHT), IMAGE)
    for pixels in [
        Pixels(RGB, "rgb", width=HEIGHT, height=WIDTH),
        Pixels(RGB, "rgb", width=HEIGHT, height=WIDTH, planes=[(0, 3 * HEIGHT)]),
        Pixels(RGB.transpose(2, 0, 1), "rgb", width=WIDTH, height=HEIGHT),
        Pixels(RGB, "gray", width=WIDTH, height=HEIGHT),
        Pixels(GRAY, "gray", width=HEIGHT, height=WIDTH),
        Pixels(GRAY, "nv12", width=HEIGHT * 2 // 3, height=WIDTH),
    ]:
        with pytest.raises(spotter.InvalidRequestError, match="shape"):
            client.detect(pixels)
