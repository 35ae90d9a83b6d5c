"""Servers come and go, and no request fails."""

import itertools
import socket
import socketserver
import struct
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import pytest
from conftest import JPEG, PATIENCE
from running_server import RunningServer, metric, until


@pytest.fixture
def name_server():
    """Answers any question for IPv4 addresses with its list `addresses`."""

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            query, link = self.request
            question = query[12 : query.index(0, 12) + 5]
            found = list(dns.addresses) if question[-4:-2] == b"\0\1" else []
            header = query[:2] + struct.pack("!5H", 0x8580, 1, len(found), 0, 0)
            record = struct.pack("!3HIH", 0xC00C, 1, 1, 0, 4)
            records = b"".join(record + socket.inet_aton(address) for address in found)
            link.sendto(header + question + records, self.client_address)

    with socketserver.UDPServer(("127.0.0.1", 0), Handler) as dns:
        dns.addresses = []
        dns.target = lambda port: f"dns://127.0.0.1:{dns.server_address[1]}/replicas.test.:{port}"
        threading.Thread(target=dns.serve_forever, args=[0.05]).start()
        yield dns
        dns.shutdown()


def served(server):
    return metric(server, 'spotter_requests_total{code="OK"}')


@contextmanager
def traffic(client):
    """Calls and a stream, none of which may fail. Yields a way to wait for more of both."""
    stop, counts = threading.Event(), [0, 0]

    def call():
        while not stop.wait(0.02):
            assert client.detect(JPEG).detections
            counts[0] += 1

    def record():
        frames = (JPEG for _ in iter(lambda: stop.wait(0.02), True))
        for reply in client.stream(frames, keep_every_frame=True):
            assert (reply.sequence, reply.result.detections[0].label) == (counts[1], "person")
            counts[1] += 1

    def go_on():
        goals = [count + 10 for count in counts]
        until(lambda: any(it.done() for it in jobs) or min(map(int.__sub__, counts, goals)) > 0)

    with ThreadPoolExecutor() as pool:
        jobs = [pool.submit(call), pool.submit(record)]
        try:
            go_on()
            yield go_on
        finally:
            stop.set()
        for job in jobs:
            job.result()


def test_a_rolling_restart_behind_a_name(name_server, connect):
    with ExitStack() as stack:
        hosts = (f"127.0.0.{i}" for i in itertools.count(2))

        def start(port):
            host = next(hosts)
            replica = stack.enter_context(RunningServer("--threads", "1", grpc=f"{host}:{port}"))
            name_server.addresses.append(host)
            return replica

        first = start(0)
        port = first.grpc.split(":")[1]
        old = [first, start(port)]
        client = connect(name_server.target(port), retry_for=PATIENCE)
        until(lambda: client.detect(JPEG) and min(map(served, old)) > 2)

        new = []
        with traffic(client) as go_on:
            for replica in old:
                new.append(start(port))
                del name_server.addresses[0]
                assert replica.stop() == 0
                go_on()
            until(lambda: min(map(served, new)) > 2)


@pytest.mark.parametrize("end", ["terminate", "kill"])
def test_a_restart_of_the_only_server(connect, end):
    with ExitStack() as stack:
        old = stack.enter_context(RunningServer(grpc="127.0.0.2:0"))
        with traffic(connect(old.grpc, retry_for=PATIENCE)) as go_on:
            getattr(old.process, end)()
            old.process.wait()
            time.sleep(0.3)  # For some attempts to connect to fail.
            new = stack.enter_context(RunningServer(grpc=old.grpc))
            go_on()
        assert served(new) > 0


def test_a_maximum_age_finds_new_replicas_and_fails_nothing(name_server, connect):
    flags = ["--threads", "1", "--max-connection-age-s", "1"]
    with RunningServer(*flags, grpc="127.0.0.2:0") as first:
        port = first.grpc.split(":")[1]
        name_server.addresses.append("127.0.0.2")
        with (
            RunningServer(*flags, grpc=f"127.0.0.3:{port}") as second,
            traffic(connect(name_server.target(port))) as go_on,
        ):
            name_server.addresses[:] = ["127.0.0.3"]
            until(lambda: served(second) > 0 and metric(first, "spotter_streams") == 0)
            go_on()
