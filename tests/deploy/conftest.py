"""The files of deploy/, with the real programs that read them."""

import json
import signal
import socket
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
DEPLOY = ROOT / "deploy"
PHOTO = ROOT / "docs/images/astronaut.jpg"
PATIENCE = 120


def pytest_addoption(parser):
    parser.addoption("--arm-server", help="a shell command that runs the server built for Arm")


def free_address():
    # Connections take their own ports from 127.0.0.1, so none will take this one.
    with socket.create_server(("127.0.0.9", 0)) as holder:
        return "{}:{}".format(*holder.getsockname())


def edited(file, replacements):
    text = file.read_text()
    for old, new in replacements.items():
        assert old in text
        text = text.replace(old, new)
    return text


@pytest.fixture
def start():
    """Starts programs, which end with the test."""
    processes = []

    def run(*command, **options):
        processes.append(subprocess.Popen(command, **options))
        return processes[-1]

    yield run
    for process in processes:
        process.kill()
        process.wait()


@pytest.fixture
def load(start):
    """Starts `spotter load`, and returns a function that ends it and gives its figures."""

    def run(server, *options):
        settings = ["--json", "--warmup", "0", "--duration", "300", "--timeout", str(PATIENCE)]
        command = ["spotter", "load", PHOTO, "--server", server, *settings, *options]
        process = start(*command, stdout=subprocess.PIPE)

        def finish():
            process.send_signal(signal.SIGINT)
            return json.loads(process.communicate(timeout=PATIENCE)[0])["steps"][0]

        return finish

    return run
