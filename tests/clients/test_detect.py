import shutil
from pathlib import Path

import pytest
from conftest import PHOTO, write_clip
from PIL import Image
from running_server import RunningServer


def test_takes_folders_in_order_and_goes_on_past_bad_files(spotter):
    for name in ["in/b.JPG", "in/a/c.jpg", "in/.hidden.jpg", "in/drawn/old.jpg", "in/notes.txt"]:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(PHOTO, name)
    Path("in/a/bad.png").write_bytes(b"\x89PNG")
    Path("in/loop").symlink_to(".")
    Path("empty").mkdir()

    detect = spotter("detect", "empty", "in", "--json", "--draw", "in/drawn")
    assert detect.wait() == 1
    assert [(line["file"], line.get("drawn")) for line in detect.lines] == [
        ("in/a/bad.png", None),
        ("in/a/c.jpg", "in/drawn/c.jpg"),
        ("in/b.JPG", "in/drawn/b.JPG"),
    ]
    assert "empty: there are no pictures" in detect.err
    assert "in/a/bad.png: " in detect.err


@pytest.mark.parametrize("option", ["--model", "--label"])
def test_stops_at_an_option_that_no_file_would_pass(spotter, option):
    detect = spotter("detect", "gone.jpg", PHOTO, PHOTO, PHOTO, option, "unicorn")
    assert detect.wait() == 1
    assert "gone.jpg" in detect.err
    assert detect.err.count("unicorn") == 1


def test_the_command_line_overrules_the_environment(spotter, server, address, monkeypatch):
    monkeypatch.setenv("SPOTTER_SERVER", address)
    for command in [["detect", PHOTO], ["models"]]:
        assert spotter(*command, "--server", server.grpc).wait() == 0
        assert spotter(*command).wait() == 3


def test_waits_for_a_place_in_a_full_server(spotter):
    with RunningServer("--threads", "1", "--max-queue", "0") as small:
        flags = [*[PHOTO] * 4, "--tile-size", "256", "--timeout", "100", "--server", small.grpc]
        callers = [spotter("detect", *flags) for _ in range(3)]
        assert [caller.wait() for caller in callers] == [0] * 3


def test_shows_progress_on_a_terminal_and_wipes_it(spotter):
    detect = spotter("detect", PHOTO, PHOTO, terminal=True)
    assert detect.wait() == 0
    assert "] 1/2, " in detect.err
    assert detect.err.endswith("\x1b[K")
    assert "\x1b" not in detect.out


@pytest.mark.video
def test_converts_other_formats_exactly(spotter):
    # A palette, so that GIF loses nothing either.
    picture = Image.open(PHOTO).crop((0, 0, 411, 480)).quantize()
    names = ["a.png", "a.bmp", "a.tiff", "a.ppm", "a.jp2"]
    for name in names:
        picture.convert("RGB").save(name)
    picture.save("a.gif")
    upright = Image.Exif()
    upright[0x0112] = 6
    picture.convert("RGB").rotate(90, expand=True).save("turned.tiff", exif=upright)
    Path("cut.bmp").write_bytes(Path("a.bmp").read_bytes()[:9999])

    detect = spotter("detect", "cut.bmp", *names, "a.gif", "turned.tiff", "--json", "--draw", "out")
    assert detect.wait() == 1
    assert detect.err.startswith("spotter: cut.bmp: it is damaged")
    _, png, *others = detect.lines
    assert png["detections"][0]["label"] == "person"
    assert len(others) == 6
    for line in others:
        assert line["detections"] == png["detections"], line["file"]
        assert Image.open(line["drawn"]).size == picture.size


@pytest.mark.video
def test_sends_a_picture_that_is_too_large_for_a_request(spotter):
    Image.open(PHOTO).resize((3800, 3800), Image.Resampling.NEAREST).save("large.bmp")
    detect = spotter("detect", "large.bmp", "--json")
    assert detect.wait() == 0, detect.err
    assert detect.lines[0]["image_width"] == 3800
    best = detect.lines[0]["detections"][0]
    assert best["label"] == "person"
    box = best["box"]
    assert box["x_min"] < 380 < 2500 < box["x_max"] < 3200


def test_works_without_the_video_module_and_says_what_needs_it(spotter):
    Path("bin").mkdir()
    alone = shutil.copy(shutil.which("spotter"), "bin")
    Image.open(PHOTO).save("a.bmp")
    write_clip("clip.y4m", 1)
    assert spotter("detect", PHOTO, program=alone).wait() == 0
    for arguments in [("detect", "a.bmp"), ("stream", "clip.y4m")]:
        command = spotter(*arguments, program=alone)
        assert command.wait() == 1
        assert "video module or a library of it is not installed" in command.err
