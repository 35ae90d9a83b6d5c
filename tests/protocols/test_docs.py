"""Runs every example of docs/protocols.md."""

import json
import os
import re
import subprocess

import pytest
import requests
from conftest import PHOTO, ROOT

BLOCKS = re.findall(r"```(\w*)\n(.*?)```", (ROOT / "docs/protocols.md").read_text(), re.DOTALL)
RUNNERS = {"sh": ["bash", "-euc"], "python": ["python", "-c"]}


def aimed_at(server, text):
    text = text.replace("127.0.0.1:50051", server.grpc)
    return re.sub(r"\b8080\b", server.http.split(":")[1], text)


# A block of JSON is the output of the block before it.
@pytest.mark.parametrize("index", [i for i, (kind, _) in enumerate(BLOCKS) if kind != "json"])
def test_example(server, tmp_path, index):
    kind, text = BLOCKS[index][0], aimed_at(server, BLOCKS[index][1])
    if kind == "yaml":
        url = re.search(r"api_url: (\S+)", text)[1]
        reply = requests.post(url, {"api_key": ""}, files={"image": PHOTO.read_bytes()})
        assert reply.json()["predictions"][0]["label"] == "person"
        return

    (tmp_path / "docs").symlink_to(ROOT / "docs")
    (tmp_path / "perf_analyzer").symlink_to(ROOT / "tests/bench/perf_analyzer.sh")
    environment = os.environ | {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    output = subprocess.check_output(
        [*RUNNERS[kind], text], cwd=tmp_path, env=environment, text=True, timeout=300
    )
    assert re.search(r"Request count: 50\b" if "perf_analyzer" in text else "person", output)
    for next_kind, shown in BLOCKS[index + 1 : index + 2]:
        if next_kind == "json":
            predictions = (json.loads(it)["predictions"] for it in (shown, output))
            for expected, found in zip(*predictions, strict=True):
                # CPUs differ in the precision that they compute in.
                confidence = pytest.approx(expected.pop("confidence"), abs=0.02)
                assert found.pop("confidence") == confidence
                assert found == pytest.approx(expected, abs=3)
