"""Measures what the Python client adds to a request. Needs `pip install ./clients/python`.

A call's time, less the server's own stages, is compared with the same for a bare gRPC call that
sends prepared bytes and parses nothing. The ways take turns in random order, and medians count.
"""

import argparse
import asyncio
import random
import statistics
import sys
import time
from dataclasses import astuple
from pathlib import Path

import grpc
from programs import serve

import spotter
from spotter._messages import DetectResponse
from spotter._requests import detect_request
from spotter._results import result_from

PHOTO = Path(__file__).parents[2] / "docs/images/astronaut.jpg"
TARGET_MS = 1
WARM_UP_CALLS = 10


async def measure(address: str, picture: spotter.Picture, calls: int) -> tuple[int, list[float]]:
    """The boxes found, and the milliseconds outside the server's stages: bare, sync and asyncio."""
    request = detect_request(picture, {})
    channel = grpc.insecure_channel(address, [("grpc.enable_http_proxy", 0)])
    bare = channel.unary_unary("/spotter.v1.DetectionService/Detect")
    times: dict[str, list[float]] = {"bare": [], "sync": [], "asyncio": []}
    with channel, spotter.Client(address) as client:
        async with spotter.AsyncClient(address) as async_client:
            for _ in range(WARM_UP_CALLS + calls):
                for way, samples in random.sample(list(times.items()), len(times)):
                    start = time.perf_counter()
                    if way == "bare":
                        reply = bare(request, timeout=30)
                    elif way == "sync":
                        result = client.detect(picture)
                    else:
                        result = await async_client.detect(picture)
                    seconds = time.perf_counter() - start
                    if way == "bare":
                        result = result_from(DetectResponse.FromString(reply))
                    samples.append(1000 * (seconds - sum(astuple(result.timing))))
    return len(result.detections), [statistics.median(it[WARM_UP_CALLS:]) for it in times.values()]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jpegs", nargs="*", type=Path, default=[PHOTO])
    parser.add_argument("--calls", type=int, default=300)
    arguments = parser.parse_args()
    pictures: dict[str, spotter.Picture] = {it.name: it.read_bytes() for it in arguments.jpegs}
    nv12 = b"\x80" * (1920 * 1080 * 3 // 2)
    pictures["1080p NV12"] = spotter.Pixels(nv12, "nv12", width=1920, height=1080)

    print("| Picture | Boxes | Bare gRPC, ms | Client adds | AsyncClient adds |")
    print("|---|--:|--:|--:|--:|")
    is_met = True
    with serve("--threads", "1") as server:
        for name, picture in pictures.items():
            boxes, (bare, *ours) = asyncio.run(measure(server.address, picture, arguments.calls))
            added = [it - bare for it in ours]
            print(f"| {name} | {boxes} | {bare:.2f} | {added[0]:.2f} | {added[1]:.2f} |")
            is_met &= isinstance(picture, spotter.Pixels) or max(added) < TARGET_MS
    print(f"\nUnder {TARGET_MS} ms for each JPEG: {'yes' if is_met else 'no'}")
    return 0 if is_met else 1


if __name__ == "__main__":
    sys.exit(main())
