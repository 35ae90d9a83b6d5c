"""Three replicas, behind gRPC's round robin and behind HAProxy."""

import re
import signal
import subprocess
import time
from pathlib import Path

import pytest
from conftest import DEPLOY, PATIENCE, edited, free_address
from running_server import RunningServer, get, until

CALLERS = 4


@pytest.fixture
def replicas():
    servers = [replica(free_address(), free_address()) for _ in range(3)]
    yield servers
    for server in servers:
        server.process.kill()
        server.process.wait()


def replica(grpc, http):
    return RunningServer("--threads", "1", grpc=grpc, http=http)


@pytest.fixture(params=["round robin", "haproxy"])
def front(request, replicas, start, tmp_path):
    """What clients connect to."""
    if request.param == "round robin":
        return "ipv4:" + ",".join(server.grpc for server in replicas)
    address = free_address()
    changes = {"127.0.0.1:50050": address}
    for number, server in enumerate(replicas, 1):
        changes[f"box{number}:50051 port 8080"] = f"{server.grpc} port {server.http.split(':')[1]}"
    config = tmp_path / "haproxy.cfg"
    config.write_text(edited(DEPLOY / "haproxy/haproxy.cfg", changes))
    start("/usr/sbin/haproxy", "-db", "-f", config)
    subprocess.run(["spotter", "models", "--server", address, "--wait", str(PATIENCE)], check=True)
    return address


def results(server):
    return int(re.search(r'requests_total{code="OK"} (\d+)', get(server.http, "/metrics"))[1])


def await_work_on(servers):
    goals = {server: results(server) + 10 for server in servers}
    until(lambda: all(results(server) >= goal for server, goal in goals.items()))


def has_unread_bytes(server):
    port = f":{int(server.grpc.split(':')[1]):04X}"
    tables = Path("/proc/net").glob("tcp*")
    rows = (line.split() for table in tables for line in table.read_text().splitlines())
    # More than any frame that is not part of a picture.
    return any(row[1].endswith(port) and int(row[4].split(":")[1], 16) > 1000 for row in rows)


def test_a_rolling_restart_fails_no_request(replicas, front, load):
    loads = [
        load(front, "--concurrency", str(CALLERS)),
        load(front, "--cameras", "3", "--fps", "10"),
    ]
    await_work_on(replicas)
    for index, old in enumerate(replicas):
        assert old.stop() == 0
        await_work_on(set(replicas) - {old})
        replicas[index] = replica(old.grpc, old.http)
        await_work_on(replicas)
    for finish in loads:
        figures = finish()
        assert figures["errors"] == {}
        assert figures["results"] > 0
        assert figures["results"] + figures["skipped"] == figures["requests"]


@pytest.mark.parametrize("retries", [False, True])
def test_a_killed_replica_costs_only_the_calls_it_held(replicas, front, load, retries):
    finish = load(front, "--concurrency", str(CALLERS), *([] if retries else ["--retry", "0"]))
    await_work_on(replicas)
    victim, *others = replicas

    def freeze_with_a_call():
        victim.process.send_signal(signal.SIGSTOP)
        time.sleep(0.2)
        return has_unread_bytes(victim) or victim.process.send_signal(signal.SIGCONT)

    until(freeze_with_a_call)
    victim.process.kill()
    await_work_on(others)
    assert finish()["failed"] in ([0] if retries else range(1, CALLERS + 1))
