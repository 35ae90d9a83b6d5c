"""Runs the commands of the docs and of --help. tests/package runs the C++ examples."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from conftest import FOREVER, PHOTO, ROOT, write_clip
from PIL import Image
from running_server import RunningServer

# Cuts the long runs short.
SHIM = """#!/bin/sh
case $1 in
  load) exec {spotter} "$@" --duration 0.2 --warmup 0 --retry 0.2 ;;
  stream) exec {spotter} "$@" --max-frames 2 ;;
  *) exec {spotter} "$@" ;;
esac
"""


def examples():
    for page in ["clients.md", "load.md"]:
        text = (ROOT / "docs" / page).read_text()
        for block in re.findall(r"```sh\n(.*?)```", text, re.S):
            yield from block.splitlines()
        yield from re.findall(r"^\$ (.*)", text, re.M)
    for command in [[], ["detect"], ["stream"], ["load"], ["eval"], ["models"]]:
        text = subprocess.check_output(["spotter", *command, "--help"], text=True)
        yield from re.search(r"Examples:\n((?:  .*\n)+)", text)[1].splitlines()


@pytest.fixture(scope="module")
def small_server(tmp_path_factory):
    """It has the model that the examples name, and its few streams end a search soon."""
    model = tmp_path_factory.mktemp("models") / "helmets.onnx"
    model.symlink_to(ROOT / "models/builtin.onnx")
    with RunningServer("--model", str(model), "--max-streams", "4") as running:
        yield running


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """The files that the examples name."""
    folder = tmp_path_factory.mktemp("examples")
    for name in ["photos", "val", "val2017", "test", "."]:
        (folder / name).mkdir(exist_ok=True)
        shutil.copy(PHOTO, folder / name / "photo.jpg")
    dataset = {
        "images": [{"id": 1, "file_name": "photo.jpg"}],
        "categories": [{"id": 1, "name": "person"}],
        "annotations": [{"image_id": 1, "category_id": 1, "bbox": [23, 33, 350, 440]}],
    }
    for name in ["instances.json", "instances_val2017.json", "test.json"]:
        (folder / name).write_text(json.dumps(dataset))
    Image.new("L", (400, 900)).save(folder / "street-4k.jpg")
    write_clip(folder / "clip.mp4", 2)
    (folder / "clients").symlink_to(ROOT / "clients")
    (folder / "spotter").write_text(SHIM.format(spotter=shutil.which("spotter")))
    (folder / "spotter").chmod(0o755)
    return folder


@pytest.mark.parametrize(
    "example",
    [
        pytest.param(line, marks=[pytest.mark.video] if "spotter stream" in line else [])
        for line in sorted({line.strip() for line in examples()})
    ],
)
def test_example(example, folder, small_server, camera):
    example = re.sub(r"rtsp://\S+|/dev/video0", f"'{camera.url}'", example)
    example = re.sub(r"[\w.-]+:50051", small_server.grpc, example)
    for named in re.findall(r"--server[ =](\S+)", example):
        assert named.replace(small_server.grpc, "") in ["", "ipv4:,"], "it would leave this machine"
    environment = {"PATH": f"{folder}:{os.environ['PATH']}", "SPOTTER_SERVER": small_server.grpc}
    run = subprocess.run(
        ["bash", "-c", example],
        cwd=folder,
        env=os.environ | environment,
        capture_output=True,
        text=True,
        timeout=FOREVER,
    )
    # A busy machine may miss an objective that is a time.
    timed = "--max-p99-ms" in example or "soak.sh" in example
    assert run.returncode in ([0, 4] if timed else [0]), run.stdout + run.stderr
    for name in re.findall(r"(?:--draw|--report|>|into) ([\w.]+\.\w+)", example):
        assert Path(folder, name).stat().st_size > 0
