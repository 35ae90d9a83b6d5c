import io
import os
import signal
import time
from pathlib import Path

import pytest
from conftest import scene, write_clip
from PIL import Image, ImageChops, ImageStat
from running_server import RunningServer, get, until

pytestmark = pytest.mark.video


def person_in(line):
    return next(found["box"] for found in line["detections"] if found["label"] == "person")


@pytest.mark.parametrize("transport", ["--raw", "--jpeg"])
def test_follows_a_recording_frame_by_frame(spotter, transport):
    write_clip("12:30.y4m", 20)
    stream = spotter("stream", "12:30.y4m", transport, "--draw", "out/a.avi", terminal=True)
    assert stream.wait() == 0, stream.err
    assert "20 frames, 0 skipped, 0 failed" in stream.err
    assert "\x1b[K" in stream.err, "a status line"
    assert [(line["frame"], line["time"]) for line in stream.lines] == [
        (step, step / 10) for step in range(20)
    ]

    drawn = Path("out/a.avi").read_bytes().split(b"\xff\xd8\xff")[1:]
    assert len(drawn) == 20
    for step, line in enumerate(stream.lines):
        box = person_in(line)
        assert box["x_min"] < 8 * step + 80 < box["x_max"] < 8 * step + 200
        # The frame is this step's, in its own colours, and the box is where the line says.
        frame = Image.open(io.BytesIO(b"\xff\xd8\xff" + drawn[step]))
        assert max(ImageStat.Stat(ImageChops.difference(frame, scene(step))).mean) < 12
        red, green, _ = frame.getpixel((round(box["x_min"]) + 1, 120))
        assert green > red + 40


def test_writes_h264_and_notices_a_recording_that_is_cut_off(spotter):
    write_clip("clip.y4m", 30)
    assert spotter("stream", "clip.y4m", "--draw", "a.mkv").wait() == 0
    whole = spotter("stream", "a.mkv")
    assert whole.wait() == 0, whole.err
    assert [line["time"] for line in whole.lines] == [step / 10 for step in range(30)]

    os.truncate("a.mkv", Path("a.mkv").stat().st_size * 2 // 3)
    cut = spotter("stream", "a.mkv")
    assert cut.wait() == 1
    assert f"cut off: only {len(cut.lines)} of its frames" in cut.err


def test_a_recording_loses_no_frame_when_the_server_is_killed(spotter, address):
    write_clip("clip.y4m", 60)
    with RunningServer("--threads", "1", grpc=address) as first:
        stream = spotter("stream", "clip.y4m", "--server", address, "--tiles", "--tile-size", "192")
        until(lambda: stream.lines)
        first.process.kill()
    assert stream.process.poll() is None
    with RunningServer(grpc=address):
        assert stream.wait() == 0, stream.err
    assert [line["frame"] for line in stream.lines if line["detections"]] == list(range(60))


def test_a_camera_outlasts_its_own_loss_and_the_servers(spotter, camera, address, monkeypatch):
    def await_result():
        seen = len(stream.lines)
        until(lambda: any("detections" in line for line in stream.lines[seen:]))

    monkeypatch.setenv("OPENCV_LOG_LEVEL", "DEBUG")
    monkeypatch.setenv("OPENCV_FFMPEG_DEBUG", "1")
    with RunningServer(grpc=address) as first:
        stream = spotter("stream", camera.url, "--server", address, "--retry=0.1", "--draw=a.mp4")
        await_result()
        camera.is_on = False
        until(lambda: "the camera is lost" in stream.err)
        camera.is_on = True
        until(lambda: "the camera is back" in stream.err)
        await_result()
        metrics = get(first.http, "/metrics")
    until(lambda: "the server fails" in stream.err)
    with RunningServer(grpc=address):
        until(lambda: "the server answers again" in stream.err)
        stream.process.send_signal(signal.SIGINT)
        assert stream.wait() == 0, stream.err

    frames = [line["frame"] for line in stream.lines]
    assert frames == sorted(set(frames))
    assert person_in(stream.lines[-1])["x_max"] < 200
    assert {line["error"]["code"] for line in stream.lines if "error" in line} == {"UNAVAILABLE"}
    assert f'source="rtsp://{camera.place}"' in metrics
    assert "hunter2" not in stream.out + stream.err + metrics
    replay = spotter("stream", "a.mp4")
    assert replay.wait() == 0
    assert len(replay.lines) == len(frames)


def test_a_drawn_camera_keeps_its_own_pace(spotter, camera):
    camera.frame_seconds = 0.2
    for name in ("a.mp4", "a.avi"):
        live = spotter("stream", camera.url, "--draw", name)
        until(lambda it=live: it.lines and it.lines[-1]["time"] > it.lines[0]["time"] + 1)
        live.process.terminate()
        assert live.wait() == 0, live.err
        replay = spotter("stream", name)
        assert replay.wait() == 0, replay.err
        times = [line["time"] - live.lines[0]["time"] for line in live.lines]
        assert [line["time"] for line in replay.lines] == pytest.approx(times, abs=0.1)


def test_the_video_is_whole_after_a_hangup_or_a_closed_pipe(spotter, camera, closed_pipe):
    stream = spotter("stream", camera.url, "--draw", "a.mp4")
    until(lambda: stream.lines)
    stream.process.send_signal(signal.SIGHUP)
    assert stream.wait() == 0
    replay = spotter("stream", "a.mp4")
    assert (replay.wait(), len(replay.lines)) == (0, len(stream.lines))

    piped = spotter("stream", camera.url, "--draw", "b.mp4", stdout=closed_pipe)
    assert piped.wait() == 1
    assert "standard output is full or closed" in piped.err
    assert spotter("stream", "b.mp4").wait() == 0


def test_ctrl_c_does_not_wait_for_a_lost_server(spotter):
    write_clip("clip.y4m", 60)
    with RunningServer("--threads", "1") as server:
        flags = ["--server", server.grpc, "--timeout", "1000", "--tile-size", "192"]
        stream = spotter("stream", "clip.y4m", *flags)
        until(lambda: stream.lines)
        server.process.kill()
    stream.process.send_signal(signal.SIGINT)
    assert stream.wait() == 1
    assert "stopped before" in stream.err


def test_ctrl_c_does_not_wait_for_a_stalled_camera(spotter, camera):
    stream = spotter("stream", camera.url)
    until(lambda: stream.lines)
    camera.is_stalled = True
    time.sleep(0.3)
    stream.process.send_signal(signal.SIGINT)
    assert stream.wait() == 0
    assert "the camera is lost" not in stream.err, "it has waited until then"


def test_says_what_is_wrong_but_never_the_password(spotter, camera, address):
    write_clip("clip.y4m", 2)
    Path("notes.mp4").write_text("no video")
    Path("full.avi").symlink_to("/dev/full")
    for arguments, exit_code, cause in [
        (["stream", camera.url.replace("admin", "guest")], 1, f"{camera.place}: cannot open it"),
        (["stream", f"http://admin:hunter2@{address}/"], 1, "cannot open it"),
        (["stream", camera.url.removeprefix("rtsp://")], 1, "No such file"),
        (["stream", "clip.y4m", camera.url], 2, "not expected"),
        (["stream", f"--source={camera.url}", "clip.y4m"], 2, "not expected"),
        (["detect", "--json", camera.url], 1, "No such file"),
        (["load", camera.url], 1, "No such file"),
        (["stream", camera.url, "--label", "unicorn"], 1, "unicorn"),
        (["stream", camera.url, "--server", address], 3, "cannot reach a Spotter server"),
        (["stream", "notes.mp4"], 1, "not a video"),
        (["stream", "/dev/null"], 1, "no V4L2 camera"),
        (["stream", "notes.mp4", "--draw", "./notes.mp4"], 2, "would overwrite"),
        (["stream", "clip.y4m", "--draw", "a.gif"], 2, ".mp4, .mkv or .avi"),
        (["stream", "clip.y4m", "--draw", "full.avi"], 1, "cannot write full.avi"),
    ]:
        command = spotter(*arguments)
        assert command.wait() == exit_code, arguments
        assert cause in command.err
        assert "hunter2" not in command.out + command.err
