"""The server finds the same boxes on other CPUs, under QEMU."""

import json
import os
import platform
import re
import shlex
import shutil
import subprocess

import pytest
from conftest import PATIENCE, PHOTO
from float_model import write_float_builtin
from running_server import RunningServer


def serve_one_photo(*flags):
    """The server's instruction set, and what it finds."""
    with RunningServer("--threads", "2", *flags) as server:
        options = ["--server", server.grpc, "--timeout", str(PATIENCE), "--min-score", "0.1"]
        reply = subprocess.check_output(["spotter", "detect", "--json", *options, PHOTO])
    assert server.process.returncode == 0
    return re.search(r"device cpu \((\w+)\)", "".join(server.log))[1], json.loads(reply)


@pytest.fixture
def check_on(tmp_path, monkeypatch):
    # Emulated SIMD is slow, so the input is small.
    config = tmp_path / "small.yaml"
    config.write_text("size: 128\n")
    model = ["--model", write_float_builtin(tmp_path), "--config", config]

    def check(command, expected_isa):
        # This CPU's best may compute in bf16, which none of the others has.
        expected = serve_one_photo(*model, "--max-isa", "baseline")[1]["detections"]
        assert expected[0]["label"] == "person"

        stand_in = tmp_path / "spotter-server"
        stand_in.write_text(f'#!/bin/sh\nexec {command} "$@"\n')
        stand_in.chmod(0o755)
        monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
        isa, reply = serve_one_photo(*model)
        assert isa == expected_isa
        for found, wanted in zip(reply["detections"], expected, strict=True):
            assert found["label"] == wanted["label"]
            assert found["score"] == pytest.approx(wanted["score"], abs=1e-3)
            assert found["box"] == pytest.approx(wanted["box"], abs=0.1)
        in_int8 = serve_one_photo("--config", config)[1]["detections"]
        assert in_int8[0]["label"] == "person"

    return check


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the programs are not for x86")
@pytest.mark.parametrize(("cpu", "isa"), [("qemu64", "baseline"), ("Haswell", "avx2")])
def test_on_an_old_x86(check_on, cpu, isa):
    check_on(shlex.join(["qemu-x86_64", "-cpu", cpu, shutil.which("spotter-server")]), isa)


def test_on_arm(check_on, pytestconfig):
    command = pytestconfig.getoption("--arm-server")
    if command is None:
        pytest.skip("scripts/test_arm.sh runs this")
    check_on(command, "neon")
