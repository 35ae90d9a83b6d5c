"""The dashboard and the alerts, on a Prometheus that scrapes a server under load."""

import contextlib
import json
import math
import re
import shutil
import subprocess
import urllib.parse
from pathlib import Path

import pytest
from conftest import DEPLOY, edited, free_address
from running_server import RunningServer, get, until


def test_alerts_fire_when_they_should():
    cases = Path(__file__).with_name("alerts_test.yml")
    subprocess.run(["promtool", "test", "rules", cases], check=True)


@pytest.fixture
def prometheus(start, load, tmp_path):
    """Its API, once it has seen two cameras at work."""
    with RunningServer("--threads", "1") as server:
        changes = {"spotter:8080": server.http, "5s\n  evaluation": "500ms\n  evaluation"}
        config = tmp_path / "prometheus.yml"
        config.write_text(edited(DEPLOY / "prometheus/prometheus.yml", changes))
        shutil.copy(DEPLOY / "prometheus/alerts.yml", tmp_path)
        address = free_address()
        flags = [f"--web.listen-address={address}", f"--storage.tsdb.path={tmp_path}/data"]
        start("prometheus", f"--config.file={config}", *flags)
        load(server.grpc, "--cameras", "2", "--fps", "10")

        def ask(path, **parameters):
            query = urllib.parse.urlencode(parameters)
            return json.loads(get(address, f"/api/v1/{path}?{query}"))["data"]

        def has_seen_both():
            with contextlib.suppress(OSError):
                rates = "rate(spotter_source_frame_age_seconds_count[5m]) > 0"
                return len(ask("query", query=rates)["result"]) == 2

        until(has_seen_both)
        yield ask


def test_every_query_finds_its_series(prometheus):
    shown = {}
    for panel in json.loads((DEPLOY / "grafana/dashboard.json").read_text())["panels"]:
        for target in panel.get("targets", []):
            query = target["expr"].replace("$__rate_interval", "5m").replace("$instance", ".*")
            found = prometheus("query", query=query)["result"]
            assert found, query
            for series in found:
                legend = target.get("legendFormat", "").replace("{{", "{").replace("}}", "}")
                value = float(series["value"][1])
                assert 0 <= value < math.inf, query
                shown.setdefault(panel["title"], {})[legend.format(**series["metric"])] = value

    assert shown["Servers up"] == {"": 1}
    assert shown["Open streams"] == {"": 2}
    assert set(shown["Skipped frames"]) == set(shown["Frames a second"]) == {"load-0", "load-1"}
    assert set(shown["Stages, mean"]) == {"queue", "decode", "preprocess", "network", "postprocess"}
    assert set(shown["Requests, by status"]) == {"OK"}

    # promtool's cases make up their series, and would not notice that one had been renamed.
    rules = " ".join(rule["query"] for rule in prometheus("rules")["groups"][0]["rules"])
    selectors = set(re.findall(r"\b(?:spotter|process)_\w+(?:{.*?})?", rules))
    assert selectors
    assert [it for it in selectors if not prometheus("query", query=it)["result"]] == []
