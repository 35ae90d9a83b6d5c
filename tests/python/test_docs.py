"""Runs the examples of docs/python.md. The comments that end one are what it prints."""

import os
import re
import subprocess
import sys

from conftest import ROOT, copy_sources
from running_server import RunningServer


def examples(language):
    found = re.findall(r"```(\w+)\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL)
    assert {kind for kind, _ in found} == {"python", "sh"}
    return [text for kind, text in found if kind == language]


def test_examples(server, certify, tmp_path, monkeypatch, capsys):
    certificate, key = certify("server")
    (tmp_path / "token").write_text("sesame\n")
    (tmp_path / "docs").symlink_to(ROOT / "docs")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SPOTTER_SERVER", server.grpc)
    names = {}
    with RunningServer("--token-file", "token", "--tls-cert", certificate, "--tls-key", key) as tls:
        for example in examples("python"):
            exec(example.replace("127.0.0.1:50052", tls.grpc), names)
            expected = re.findall("^# (.*)", example, re.MULTILINE)
            assert capsys.readouterr().out.strip().splitlines() == expected
    names["client"].close()


def test_installing(server, tmp_path):
    """With this environment's build tools. installs.sh lets pip fetch them."""
    repository = tmp_path / "repository"
    copy_sources(repository)
    commit = "git init -q && git add . && git -c user.name=test -c user.email=test commit -qm test"
    outside = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    subprocess.run(commit, shell=True, check=True, cwd=repository, env=outside)
    (commands,) = examples("sh")
    for number, command in enumerate(commands.splitlines()):
        site = tmp_path / str(number)
        subprocess.run(
            f"{command} --quiet --no-deps --no-build-isolation --no-index --target {site}",
            shell=True,
            check=True,
            cwd=repository,
            env=outside | {"REPOSITORY_URL": repository.as_uri()},
        )
        assert (site / "spotter/py.typed").exists()
        program = f"import spotter; print(spotter.Client('{server.grpc}').models()[0].name)"
        assert subprocess.check_output([sys.executable, "-c", program], cwd=site) == b"builtin\n"
