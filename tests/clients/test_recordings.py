"""Video files as phones, editors and failing disks leave them."""

import io
import struct
from pathlib import Path

import pytest
from conftest import scene
from PIL import Image, ImageChops, ImageStat

pytestmark = pytest.mark.video


def jpeg_of(picture):
    file = io.BytesIO()
    picture.save(file, "JPEG", quality=90)
    return file.getvalue()


def element(key, *parts):
    """Of Matroska. A part is bytes, or a whole number."""
    body = b"".join(it if isinstance(it, bytes) else it.to_bytes(4, "big") for it in parts)
    return bytes.fromhex(key) + struct.pack("!Q", 1 << 56 | len(body)) + body


def write_mkv(path, jpegs, sound_tenths=0):
    """Ten frames a second, beside silence."""

    def track(number, codec, *more):
        numbers = element("d7", number) + element("83", number)  # Also its type.
        return element("ae", numbers, element("86", codec), element("23e383", 10**8), *more)

    tracks = [track(1, b"V_MJPEG", element("e0", element("b0", 416), element("ba", 192)))]
    tracks.append(track(2, b"A_PCM/INT/LIT", element("e1", element("6264", 16))))
    blocks = [(tenth, 0x81, jpeg) for tenth, jpeg in enumerate(jpegs)]
    blocks += [(tenth, 0x82, bytes(1600)) for tenth in range(sound_tenths)]
    length = element("4489", struct.pack("!d", 100 * max(len(jpegs), sound_tenths)))
    cluster = [
        element("a3", struct.pack("!BhB", n, 100 * t, 0x80), it) for t, n, it in sorted(blocks)
    ]
    parts = [element("1549a966", length), element("1654ae6b", *tracks)]
    parts.append(element("1f43b675", element("e7", 0), *cluster))
    header = element("1a45dfa3", element("4282", b"matroska"))
    Path(path).write_bytes(header + element("18538067", *parts))


def as_mp4(spotter, frames):
    write_mkv("source.mkv", [jpeg_of(scene(step)) for step in range(frames)])
    assert spotter("stream", "source.mkv", "--min-score", "1", "--draw", "a.mp4").wait() == 0
    return bytearray(Path("a.mp4").read_bytes())


def test_follows_a_change_of_size(spotter):
    sizes = [(416, 192)] * 2 + [(640, 360)] * 2 + [(161, 121)] * 2
    pictures = [scene(0), scene(0), Image.new("RGB", (9, 9), "gray")] + [scene(0)] * 3
    write_mkv("a.mkv", [jpeg_of(it.resize(size)) for it, size in zip(pictures, sizes, strict=True)])
    stream = spotter("stream", "a.mkv", "--draw", "b.mp4")
    assert stream.wait() == 0, stream.err
    assert [(line["image_width"], line["image_height"]) for line in stream.lines] == sizes
    assert [bool(line["detections"]) for line in stream.lines[:3]] == [True, True, False]


def test_shows_frames_as_their_display_matrix_says(spotter):
    file = as_mp4(spotter, 1)
    for (a, b, c, d), turn in [
        ((0, 1, -1, 0), Image.Transpose.ROTATE_270),  # A phone that is held upright.
        ((0, -1, 1, 0), Image.Transpose.ROTATE_90),
        ((-1, 0, 0, -1), Image.Transpose.ROTATE_180),
        ((-1, 0, 0, 1), Image.Transpose.FLIP_LEFT_RIGHT),
    ]:
        matrix = [it << 16 for it in (a, b, 0, c, d)]
        struct.pack_into("!5i", file, file.rindex(b"tkhd") + 44, *matrix)
        Path("b.mp4").write_bytes(file)
        assert spotter("stream", "b.mp4", "--min-score", "1", "--draw", "b.avi").wait() == 0
        drawn = Path("b.avi").read_bytes()
        frame = Image.open(io.BytesIO(drawn[drawn.index(b"\xff\xd8\xff") :]))
        expected = scene(0).transpose(turn)
        assert frame.size == expected.size
        assert max(ImageStat.Stat(ImageChops.difference(frame, expected)).mean) < 5


@pytest.mark.parametrize("bad", [3, 11])
def test_goes_on_past_a_damaged_frame_and_says_so(spotter, bad):
    write_mkv("a.mkv", [b"?" * 99 if step == bad else jpeg_of(scene(step)) for step in range(12)])
    stream = spotter("stream", "a.mkv")
    assert stream.wait() == 1
    assert [line["time"] for line in stream.lines] == [n / 10 for n in range(12) if n != bad]
    assert "damaged: only 11 of its frames" in stream.err


def test_a_longer_sound_or_a_trim_is_no_fault(spotter):
    write_mkv("sound.mkv", [jpeg_of(scene(0))] * 5, sound_tenths=30)
    file = as_mp4(spotter, 12)
    # 500 ms, from 0.7 s on. The frames before stay in the file.
    struct.pack_into("!II", file, file.rindex(b"elst") + 12, 500, 63_000)
    Path("trimmed.mp4").write_bytes(file)
    for name in ("sound.mkv", "trimmed.mp4"):
        stream = spotter("stream", name)
        assert (stream.wait(), len(stream.lines)) == (0, 5), stream.err
