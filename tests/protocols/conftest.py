import json
import os
import subprocess
from pathlib import Path

import pytest
from running_server import RunningServer, metric

ROOT = Path(__file__).parents[2]
PHOTO = ROOT / "docs/images/astronaut.jpg"
TOKEN = "s3cret+&="
# A second model's name and first label, which must survive URLs and stay text in a page.
ODD_MODEL = "<i>a b#é"
ODD_LABEL = "<img src=x onerror=alert(1)>"

os.environ["no_proxy"] = os.environ["NO_PROXY"] = "*"


def serve_builtin_as(folder, name, first_label):
    """The flags for a copy of the built-in model."""
    (folder / f"{name}.onnx").symlink_to(ROOT / "models/builtin.onnx")
    labels = folder / f"{name}.txt"
    labels.write_text("\n".join([first_label, *(f"thing {i}" for i in range(79))]))
    return ["--model", str(folder / f"{name}.onnx"), "--labels", str(labels)]


def counted(server, code):
    return metric(server, f'spotter_requests_total{{code="{code}"}}')


def detect_natively(server, *options):
    command = ["spotter", "detect", "--json", "--server", server.grpc, *options, PHOTO]
    return json.loads(subprocess.check_output(command))["detections"]


@pytest.fixture(scope="session")
def server():
    with RunningServer() as running:
        yield running


@pytest.fixture(scope="session")
def guarded(tmp_path_factory):
    """It has a token, and two models."""
    folder = tmp_path_factory.mktemp("guarded")
    (folder / "token").write_text(TOKEN)
    models = serve_builtin_as(folder, "voc", "sofa") + serve_builtin_as(
        folder, ODD_MODEL, ODD_LABEL
    )
    with RunningServer("--token-file", str(folder / "token"), *models) as running:
        yield running
