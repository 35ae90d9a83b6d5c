"""The tests use the package as pip installs it, from a copy of its sources."""

import asyncio
import importlib.metadata
import shutil
import subprocess
import sys
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc
import pytest
from running_server import RunningServer

ROOT = Path(__file__).resolve().parents[2]
PHOTO = ROOT / "docs/images/astronaut.jpg"
JPEG = PHOTO.read_bytes()
PATIENCE = 60


def copy_sources(folder):
    built = shutil.ignore_patterns("build", "*.egg-info", "*.binpb", "__pycache__")
    for part in ("clients/python", "clients/ros2", "proto", "docs/images"):
        shutil.copytree(ROOT / part, folder / part, ignore=built)


def install(project, target):
    options = ["--quiet", "--no-deps", "--no-build-isolation", "--no-index", "--target", target]
    subprocess.run([sys.executable, "-m", "pip", "install", *options, project], check=True)


def pytest_configure(config):
    folder = Path(tempfile.mkdtemp())
    config.add_cleanup(lambda: shutil.rmtree(folder))
    # installs.sh brings its own.
    if not any(importlib.metadata.distributions(name="spotter-client")):
        copy_sources(folder / "sources")
        install(folder / "sources/clients/python", folder / "site")
        shutil.rmtree(folder / "sources")
        sys.path.insert(0, str(folder / "site"))


class Awaited:
    """An AsyncClient behind the methods of a Client, so that each test serves for both."""

    def __init__(self, client):
        self.client, self.loop = client, asyncio.new_event_loop()
        self.thread = threading.Thread(target=self.loop.run_forever)
        self.thread.start()

    def run(self, awaitable):
        async def wait():
            return await awaitable

        return asyncio.run_coroutine_threadsafe(wait(), self.loop).result()

    def close(self):
        self.run(self.client.close())
        self.loop.call_soon_threadsafe(self.loop.stop)
        self.thread.join()

    def detect(self, *arguments, **options):
        return self.run(self.client.detect(*arguments, **options))

    def models(self):
        return self.run(self.client.models())

    def stream(self, frames, **options):
        async def read():
            source, end = iter(frames), object()
            while (frame := await asyncio.to_thread(next, source, end)) is not end:
                yield frame

        replies = self.client.stream(read(), **options)
        try:
            while reply := self.run(anext(replies, None)):
                yield reply
        finally:
            self.run(replies.aclose())


@pytest.fixture(autouse=True)
def plain_environment(monkeypatch):
    for name in ("SPOTTER_SERVER", "SPOTTER_TOKEN", "SPOTTER_TOKEN_FILE"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture(params=["sync", "asyncio"])
def connect(request):
    import spotter

    clients = []

    def make(address, **settings):
        if request.param == "sync":
            clients.append(spotter.Client(address, **settings))
        else:
            clients.append(Awaited(spotter.AsyncClient(address, **settings)))
        return clients[-1]

    yield make
    for client in clients:
        client.close()


@pytest.fixture(scope="session")
def server():
    with RunningServer() as running:
        yield running


@pytest.fixture(scope="session")
def client(server):
    import spotter

    with spotter.Client(server.grpc) as connected:
        yield connected


@pytest.fixture
def scripted():
    """Starts a server whose methods are the given functions, and returns its address."""
    from spotter import _messages as messages

    servers = []

    def start(detect=None, stream=None):
        handlers = {
            "Detect": grpc.unary_unary_rpc_method_handler(
                detect, messages.DetectRequest.FromString, lambda it: it.SerializeToString()
            ),
            "DetectStream": grpc.stream_stream_rpc_method_handler(
                stream, messages.DetectStreamRequest.FromString, lambda it: it.SerializeToString()
            ),
        }
        service = grpc.method_handlers_generic_handler("spotter.v1.DetectionService", handlers)
        servers.append(grpc.server(ThreadPoolExecutor(4), [service]))
        port = servers[-1].add_insecure_port("127.0.0.1:0")
        servers[-1].start()
        return f"127.0.0.1:{port}"

    yield start
    for running in servers:
        running.stop(0).wait()


@pytest.fixture
def certify(tmp_path):
    """Makes NAME.pem, for 127.0.0.1 and signed by itself, and NAME.key."""

    def make(name):
        files = [str(tmp_path / f"{name}.{suffix}") for suffix in ("pem", "key")]
        command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -addext"
        options = ["subjectAltName=IP:127.0.0.1", "-subj", f"/CN={name}"]
        outputs = ["-out", files[0], "-keyout", files[1]]
        subprocess.run([*command.split(), *options, *outputs], check=True, capture_output=True)
        return files

    return make
