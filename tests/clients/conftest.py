"""A server, a camera and files, for running the `spotter` command as a user does."""

import base64
import contextlib
import io
import json
import os
import pty
import re
import socket
import socketserver
import struct
import subprocess
import threading
import time
from pathlib import Path

import pytest
from PIL import Image
from running_server import RunningServer

ROOT = Path(__file__).parents[2]
PHOTO = ROOT / "docs/images/astronaut.jpg"
FOREVER = 120


def pytest_configure(config):
    config.addinivalue_line("markers", "video: needs the video module")


class Command:
    """A running `spotter`, whose output can be read meanwhile."""

    def __init__(self, arguments, folder, program="spotter", terminal=False, stdout=None):
        self.out_file, self.err_file = folder / "out", folder / "err"
        self.screen, tty = pty.openpty() if terminal else (None, None)
        with self.out_file.open("w") as out, self.err_file.open("w") as err:
            command = [program, *map(str, arguments)]
            self.process = subprocess.Popen(command, stdout=stdout or out, stderr=tty or err)
        if terminal:
            os.close(tty)

    def wait(self):
        if self.screen is not None:
            # Reading fails when the command has ended.
            with self.err_file.open("ab") as err, contextlib.suppress(OSError):
                while True:
                    err.write(os.read(self.screen, 4096))
            os.close(self.screen)
            self.screen = None
        return self.process.wait(FOREVER)

    @property
    def out(self):
        return self.out_file.read_text()

    @property
    def err(self):
        return self.err_file.read_text()

    @property
    def lines(self):
        return [json.loads(line) for line in self.out.split("\n")[:-1]]


@pytest.fixture(scope="session")
def server():
    with RunningServer("--max-queue", "200") as running:
        yield running


@pytest.fixture
def spotter(server, tmp_path, tmp_path_factory, monkeypatch):
    """Starts the command in an empty folder. It uses `server` unless told otherwise."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SPOTTER_SERVER", server.grpc)
    started = []

    def start(*arguments, **options):
        started.append(Command(arguments, tmp_path_factory.mktemp("output"), **options))
        return started[-1]

    yield start
    for command in started:
        command.process.kill()
        command.process.wait()


@pytest.fixture
def closed_pipe():
    reading, writing = os.pipe()
    os.close(reading)
    yield writing
    os.close(writing)


@pytest.fixture
def address():
    """One that refuses connections until a server is told to listen on it."""
    with socket.socket() as reservation:
        reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        reservation.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{reservation.getsockname()[1]}"


def scene(step):
    """The astronaut, who moves 8 pixels to the right with each step."""
    frame = Image.new("RGB", (416, 192), (114, 114, 114))
    frame.paste(Image.open(PHOTO).resize((192, 192)), (8 * (step % 24), 0))
    return frame


def write_clip(path, frames):
    """An uncompressed video of 10 fps."""
    planes = [[plane.tobytes() for plane in scene(n).convert("YCbCr").split()] for n in range(24)]
    body = b"".join(b"FRAME\n" + b"".join(planes[step % 24]) for step in range(frames))
    Path(path).write_bytes(b"YUV4MPEG2 W416 H192 F10:1 C444 XCOLORRANGE=FULL\n" + body)


class RtspCamera(socketserver.ThreadingTCPServer):
    """Sends JPEG over RTP (RFC 2435) inside the RTSP connection, to those who have the password."""

    daemon_threads = True
    credentials = "admin:hunter2"

    def __init__(self):
        super().__init__(("127.0.0.1", 0), RtspSession)
        self.place = f"127.0.0.1:{self.server_address[1]}"
        self.url = f"rtsp://{self.credentials}@{self.place}/live?key=hunter2"
        self.is_on = True
        self.is_stalled = False
        self.frame_seconds = 0.05  # Whatever it states.
        file = io.BytesIO()
        scene(0).save(file, "JPEG", qtables=[[4] * 64] * 2, subsampling="4:2:0")
        scan = file.getvalue().partition(b"\xff\xda")[2][12:-2]
        size_and_tables = bytes([1, 255, 416 // 8, 192 // 8, 0, 0, 0, 128] + [4] * 128)
        self.payload = bytes(4) + size_and_tables + scan


class RtspSession(socketserver.StreamRequestHandler):
    def handle(self):
        with contextlib.suppress(ConnectionError):
            while self.server.is_on and (request := self.read_request()):
                if self.answer(request) and request.startswith("PLAY"):
                    return self.play()
        return None

    def read_request(self):
        request = ""
        while (line := self.rfile.readline().decode()).strip():
            request += line
        return request

    def answer(self, request):
        allowed = base64.b64encode(self.server.credentials.encode()).decode() in request
        body = "v=0\r\nm=video 0 RTP/AVP 26\r\na=framerate:20\r\na=control:track\r\n"
        body = body if allowed and request.startswith("DESCRIBE") else ""
        head = [
            "RTSP/1.0 200 OK" if allowed else "RTSP/1.0 401 Unauthorized",
            re.search(r"CSeq: \d+", request)[0],
            'WWW-Authenticate: Basic realm="camera"',
            "Session: 1",
            "Transport: RTP/AVP/TCP;unicast;interleaved=0-1",
            f"Content-Length: {len(body)}",
        ]
        self.wfile.write("\r\n".join([*head, "", body]).encode())
        return allowed

    def play(self):
        for count in range(20 * FOREVER):
            if not self.server.is_on:
                return
            packet = struct.pack("!BBHII", 0x80, 0x80 | 26, count, 4500 * count, 1)
            packet += self.server.payload
            if not self.server.is_stalled:
                self.wfile.write(struct.pack("!cBH", b"$", 0, len(packet)) + packet)
            time.sleep(self.server.frame_seconds)


@pytest.fixture
def camera():
    with RtspCamera() as running:
        threading.Thread(target=running.serve_forever, args=[0.02]).start()
        yield running
        running.is_on = False
        running.shutdown()
