"""Keeps a server under unruly clients, and fails if its memory or its descriptors grow."""

import argparse
import os
import random
import signal
import statistics
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import cv2
import frames
import grpc
from caller import messages, request_for
from programs import Server, megabytes, serve

PHOTO = Path(__file__).parents[2] / "docs/images/astronaut.jpg"
SERVICE = "/spotter.v1.DetectionService/"
FORMATS = ["jpeg", "jpeg", "png", "nv12", "yuyv"]
SAMPLE_SECONDS = 2
RELOAD_SECONDS = 20
# The last third of the run may exceed the middle third by so much.
MEMORY_SLACK = 1.1
DESCRIPTOR_SLACK = 4

Outcomes = Counter[str]


def draw_request(chance: random.Random, photo: frames.Array) -> tuple[Any, bool]:
    """A picture of any size, and whether it is whole."""
    size = (2 * chance.randint(8, 960), 2 * chance.randint(8, 540))
    frame = frames.encode(cv2.resize(photo, size), chance.choice(FORMATS))
    request = messages()["spotter.v1.DetectRequest"].FromString(request_for(frame))
    request.frame.source = f"camera {chance.randrange(1000)}"
    request.frame.capture_time.GetCurrentTime()
    if chance.random() > 0.2:
        return request, True
    cut = frame.data[: len(frame.data) // 2]
    if request.HasField("raw"):
        request.raw.data = cut
    else:
        request.encoded = cut
    return request, False


def camera(channel: Any, chance: random.Random, photo: frames.Array) -> Iterator[str]:
    pictures = [draw_request(chance, photo) for _ in range(3)]
    count, keep = chance.randint(1, 40), chance.random() < 0.3
    leaves_after = chance.randrange(2 * count)

    def send() -> Iterator[bytes]:
        for sequence in range(count):
            request = pictures[sequence % 3][0]
            request.frame.sequence = sequence
            message = messages()["spotter.v1.DetectStreamRequest"]
            yield message(request=request, keep_every_frame=keep).SerializeToString()

    parse = messages()["spotter.v1.DetectStreamResponse"].FromString
    replies = channel.stream_stream(SERVICE + "DetectStream", None, parse)(send(), timeout=60)
    answered = 0
    for reply in replies:
        outcome = reply.WhichOneof("outcome")
        allowed = {"result" if pictures[answered % 3][1] else "error", "" if keep else "skipped"}
        right = reply.frame.sequence == answered and outcome in allowed
        yield f"frame {outcome}" if right else "wrong"
        if (answered := answered + 1) == leaves_after:
            replies.cancel()
            yield "stream cancelled"
            return
    yield "stream ended" if answered == count else "wrong"


def caller(channel: Any, chance: random.Random, photo: frames.Array) -> Iterator[str]:
    for _ in range(chance.randint(1, 5)):
        request, whole = draw_request(chance, photo)
        seconds = chance.choice([0.003, 60, 60])
        call = channel.unary_unary(SERVICE + "Detect").future(request.SerializeToString(), seconds)
        if chance.random() < 0.2 and call.cancel():
            yield "call cancelled"
            continue
        allowed = {"OK" if whole else "INVALID_ARGUMENT", "DEADLINE_EXCEEDED" * (seconds < 1)}
        yield f"call {call.code().name}" if call.code().name in allowed else "wrong"


def keep_connecting(
    server: Server, client: Callable[..., Iterator[str]], seed: int, until: float
) -> Outcomes:
    chance, photo = random.Random(seed), cv2.imread(str(PHOTO))
    options = [("grpc.enable_http_proxy", 0), ("grpc.use_local_subchannel_pool", 1)]
    outcomes = Outcomes()
    while time.monotonic() < until:
        with grpc.insecure_channel(server.address, options) as channel:
            outcomes.update(client(channel, chance, photo))
        outcomes["connections"] += 1
    return outcomes


def watch(server: Server, until: float) -> tuple[list[float], list[float]]:
    """Samples resident megabytes and descriptors, and asks for reloads."""
    memory: list[float] = []
    descriptors: list[float] = []
    while time.monotonic() < until:
        time.sleep(SAMPLE_SECONDS)
        memory.append(megabytes(server.pid, "VmRSS"))
        descriptors.append(len(list(Path(f"/proc/{server.pid}/fd").iterdir())))
        if len(memory) % (RELOAD_SECONDS // SAMPLE_SECONDS) == 0:
            os.kill(server.pid, signal.SIGHUP)
    return memory, descriptors


def thirds(samples: list[float]) -> list[int]:
    size = len(samples) // 3
    return [round(statistics.median(samples[i * size : (i + 1) * size])) for i in range(3)]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=10)
    seconds = 60 * parser.parse_args().minutes
    messages()
    clients = [camera] * 4 + [caller] * 2
    with serve() as server, ThreadPoolExecutor(len(clients)) as pool:
        until = time.monotonic() + seconds
        runs = [
            pool.submit(keep_connecting, server, client, seed, until)
            for seed, client in enumerate(clients)
        ]
        memory, descriptors = map(thirds, watch(server, until))
        outcomes = sum((run.result() for run in runs), Outcomes())
    print(*(f"{name}: {count}" for name, count in sorted(outcomes.items())), sep="\n")
    print(f"Medians of each third: {memory} MB resident, {descriptors} descriptors")
    grows = (
        memory[2] > MEMORY_SLACK * memory[1] or descriptors[2] > descriptors[1] + DESCRIPTOR_SLACK
    )
    return int(grows or outcomes["wrong"] > 0)


if __name__ == "__main__":
    sys.exit(main())
