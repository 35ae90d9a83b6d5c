import contextlib
import signal
import socketserver
import struct
import threading
import time
from pathlib import Path

import pytest
from conftest import PHOTO
from running_server import RunningServer, metric, until

# A thin region, which is quick to run.
LOAD = ["load", PHOTO, "--region", "0,0,512,32", "--json", "--warmup", "0"]


def steps_of(load, exit_code=0):
    assert load.wait() == exit_code, load.out + load.err
    return load.lines[0]["steps"]


def test_counts_what_the_server_counts(spotter, server):
    before = metric(server)
    steps = steps_of(spotter(*LOAD, "--concurrency", "1,3", "--duration", "0.5"))
    assert [step["concurrency"] for step in steps] == [1, 3]
    tried_first = 1
    assert sum(step["results"] for step in steps) + tried_first == metric(server) - before
    for step in steps:
        latency = step["latency_ms"]
        assert 0 < step["timing_ms"]["network"]["mean"] < latency["mean"]
        assert latency["p50"] <= latency["p90"] <= latency["p99"] <= latency["max"]
        assert sum(span["requests"] for span in step["timeline"]) == step["requests"]


@pytest.mark.parametrize("frozen", ["server", "generator"])
def test_a_stall_shows_in_every_call_that_was_due_meanwhile(spotter, server, frozen):
    before = metric(server)
    load = spotter(*LOAD, "--rate", "20", "--duration", "2.5")
    until(lambda: metric(server) > before + 1)
    process = server.process if frozen == "server" else load.process
    process.send_signal(signal.SIGSTOP)
    time.sleep(1)
    process.send_signal(signal.SIGCONT)
    (step,) = steps_of(load)
    assert step["results"] == 50
    # Twenty were due in that second, and half of those have waited for half of it.
    assert step["latency_ms"]["p90"] > 500


def test_cameras_get_a_reply_for_each_frame(spotter):
    with RunningServer() as server:
        flags = ["--cameras", "3", "--fps", "1000", "--duration", "0.3", "--connections", "2"]
        load = spotter("load", PHOTO, "--json", "--warmup", "0", "--server", server.grpc, *flags)
        (step,) = steps_of(load)
        assert step["requests"] == pytest.approx(900, abs=3)
        assert step["skipped"] > 0
        assert step["failed"] == 0
        assert step["results"] + 2 == metric(server)
        assert metric(server, 'spotter_source_frames_total{source="load-2"}') > 0


def test_counts_errors_by_code_and_fails_a_missed_objective(spotter):
    with RunningServer("--max-streams", "1") as small:
        flags = [*LOAD, "--cameras", "2", "--fps", "10", "--duration", "0.5", "--retry", "0"]
        flags += ["--server", small.grpc, "--max-skips", "100"]
        (step,) = steps_of(spotter(*flags, "--max-errors", "90"))
        assert step["errors"] == {"RESOURCE_EXHAUSTED": step["failed"]}

        (step,) = steps_of(spotter(*flags, "--max-p99-ms", "0.001", "--report", "a.html"), 4)
    assert [miss.split()[1] for miss in step["missed"]] == ["is", "failed,"]
    page = Path("a.html").read_text()
    assert page.count("<svg") == 3
    assert "RESOURCE_EXHAUSTED" in page


def test_finds_the_capacity(spotter):
    search = [*LOAD, "--find-capacity", "--duration", "0.2", "--max-skips", "100"]
    with RunningServer("--max-streams", "3") as server:
        load = spotter(*search, "--server", server.grpc, "--retry", "1", "--max-p99-ms", "1e5")
        assert [step["cameras"] for step in steps_of(load)] == [1, 2, 4, 3]
        assert load.lines[0]["capacity"] == 3
    hopeless = spotter(*search, "--max-p99-ms", "0.001")
    assert len(steps_of(hopeless, 4)) == 1
    assert hopeless.lines[0]["capacity"] == 0


def test_reports_when_it_is_interrupted(spotter, server):
    before = metric(server)
    load = spotter(*LOAD, "--rate", "20,40", "--duration", "100", "--report", "a.html")
    until(lambda: metric(server) > before + 3)
    load.process.send_signal(signal.SIGINT)
    (step,) = steps_of(load, 1)
    assert step["seconds"] < 100
    assert step["results"] >= 3
    assert "<svg" in Path("a.html").read_text()


def test_reports_when_its_output_is_closed(spotter, closed_pipe):
    flags = ["--warmup", "0", "--duration", "0.2", "--rate", "10,20", "--report", "a.html"]
    assert spotter("load", PHOTO, *flags, stdout=closed_pipe).wait() == 1
    assert "<td>10 calls/s" in Path("a.html").read_text()


@pytest.mark.parametrize("flags", [[], ["--find-capacity", "--max-p99-ms", "1e5"]])
def test_fails_when_the_server_dies(spotter, flags):
    with RunningServer() as server:
        load = spotter(*LOAD, *flags, "--duration", "2", "--retry", "0.1", "--server", server.grpc)
        until(lambda: metric(server) > 2)
        server.process.kill()
    assert steps_of(load, 3)[-1]["failed"] > 0
    assert not load.lines[0]["passed"]
    assert "capacity" not in load.lines[0]


class NameServer(socketserver.BaseRequestHandler):
    """Gives every name the addresses of `server.hosts`, which are in 127.0.0.x."""

    def handle(self):
        query, channel = self.request
        question = query[12 : query.index(0, 12) + 5]
        hosts = self.server.hosts if question.endswith(b"\0\1\0\1") else []
        reply = query[:2] + struct.pack("!5H", 0x8180, 1, len(hosts), 0, 0) + question
        for host in hosts:
            reply += struct.pack("!3HIH4B", 0xC00C, 1, 1, 0, 4, 127, 0, 0, host)
        channel.sendto(reply, self.client_address)


@pytest.mark.parametrize("pattern", [("--rate", "30"), ("--cameras", "3", "--fps", "10")])
def test_follows_a_dns_name_from_old_replicas_to_new(spotter, address, pattern):
    port = address.split(":")[1]
    with contextlib.ExitStack() as stack:
        *old, new = [
            stack.enter_context(RunningServer(grpc=f"127.0.0.{host}:{port}")) for host in (1, 2, 3)
        ]
        names = stack.enter_context(socketserver.UDPServer(("127.0.0.1", 0), NameServer))
        names.hosts = [1, 2]
        threading.Thread(target=names.serve_forever, args=[0.02]).start()
        stack.callback(names.shutdown)
        target = f"dns://127.0.0.1:{names.server_address[1]}/spotter.test:{port}"

        load = spotter(*LOAD, *pattern, "--server", target, "--duration", "100", "--retry", "25")
        until(lambda: all(metric(replica) > 3 for replica in old))
        names.hosts = [3]
        assert [replica.stop() for replica in old] == [0, 0]
        until(lambda: metric(new) > 3)
        load.process.terminate()
        assert steps_of(load, 1)[0]["failed"] == 0


def test_refuses_what_cannot_be_measured(spotter, address):
    Path("cut.jpg").write_bytes(PHOTO.read_bytes()[:999])
    for flags, exit_code, cause in [
        (["--rate", "5", "--cameras", "2"], 2, "excludes"),
        (["--find-capacity"], 2, "requires --max-p99-ms"),
        (["--fps", "5"], 2, "requires --cameras"),
        (["--rate", "5,nan"], 2, "nan is not a number"),
        (["--concurrency", "0"], 2, "0 is not a number"),
        (["mine.jpg", "--report", "./mine.jpg"], 2, "would overwrite"),
        (["--report", "mine.jpg/a.html"], 1, "cannot write"),
        (["cut.jpg"], 1, "cut.jpg: "),
        (["gone.jpg"], 1, "gone.jpg: cannot read"),
        (["--model", "other"], 1, "unknown model"),
        (["--server", address], 3, f"cannot reach a Spotter server at {address}"),
    ]:
        Path("mine.jpg").write_bytes(PHOTO.read_bytes())
        load = spotter(*LOAD, *flags)
        assert (load.wait(), load.out) == (exit_code, ""), flags
        assert cause in load.err
