"""Times each way into the server, on the same pictures, in turns.

Usage: routes.py DATA [--rounds N] [--seconds S]
"""

import argparse
import http.client
import json
import queue
import socket
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import Any

import frames
import grpc
import peers
from caller import PROTO, messages
from contest import print_row, print_table
from google.protobuf import descriptor_pb2, message_factory
from programs import serve

# Sends a prepared request for one JPEG file, and returns the number of boxes in the reply.
Route = Callable[[], int]

MIN_SCORE = 0.25
MAX_DETECTIONS = 100


def detect_request(file: bytes) -> Any:
    options = {"min_score": MIN_SCORE, "max_detections": MAX_DETECTIONS}
    return messages()["spotter.v1.DetectRequest"](encoded=file, options=options)


def unary(channel: Any, file: bytes) -> Route:
    request = detect_request(file).SerializeToString()
    parse = messages()["spotter.v1.DetectResponse"].FromString
    call = channel.unary_unary("/spotter.v1.DetectionService/Detect", None, parse)
    return lambda: len(call(request).detections)


def stream(channel: Any, file: bytes) -> Route:
    frame = messages()["spotter.v1.DetectStreamRequest"](request=detect_request(file))
    request = frame.SerializeToString()
    parse = messages()["spotter.v1.DetectStreamResponse"].FromString
    outbox: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    call = channel.stream_stream("/spotter.v1.DetectionService/DetectStream", None, parse)
    replies = call(iter(outbox.get, None))

    def send() -> int:
        outbox.put(request)
        return len(next(replies).result.detections)

    return send


def open_inference(channel: Any, file: bytes) -> Route:
    options = [f"-I{PROTO}", "--descriptor_set_out=/dev/stdout", "inference/inference.proto"]
    described = descriptor_pb2.FileDescriptorSet.FromString(
        subprocess.check_output(["protoc", *options])
    )
    types = message_factory.GetMessages(described.file)
    request = types["inference.ModelInferRequest"](
        inputs=[{"name": "image", "datatype": "BYTES", "shape": [1]}],
        raw_input_contents=[len(file).to_bytes(4, "little") + file],
        parameters={
            "min_score": {"double_param": MIN_SCORE},
            "max_detections": {"int64_param": MAX_DETECTIONS},
        },
    ).SerializeToString()
    parse = types["inference.ModelInferResponse"].FromString
    call = channel.unary_unary("/inference.GRPCInferenceService/ModelInfer", None, parse)
    return lambda: int(call(request).outputs[0].shape[0])


def deepstack(address: str, file: bytes, keep_alive: bool) -> Route:
    boundary = b"0f6c1e5d8b2a4739a1c7e3b95d4f6a28"
    fields = {
        b"image": file,
        b"min_confidence": b"%f" % MIN_SCORE,
        b"max_detections": b"%d" % MAX_DETECTIONS,
    }
    part = b'--%s\r\nContent-Disposition: form-data; name="%s"\r\n\r\n%s\r\n'
    body = b"".join(part % (boundary, *field) for field in fields.items()) + b"--%s--" % boundary
    headers = {"Content-Type": b"multipart/form-data; boundary=" + boundary}
    connection = http.client.HTTPConnection(address)

    def send() -> int:
        connection.request("POST", "/v1/vision/detection", body, headers)
        reply = json.load(connection.getresponse())
        if not keep_alive:
            connection.close()
        return len(reply["predictions"])

    return send


def free_address() -> str:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return f"127.0.0.1:{listener.getsockname()[1]}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of test data")
    parser.add_argument("--rounds", type=int, default=15)
    parser.add_argument("--seconds", type=float, default=0.2, help="of each turn")
    arguments = parser.parse_args()

    address = free_address()
    with (
        serve("--threads", "1", "--http", address, "--max-connection-age-s", "0") as server,
        grpc.insecure_channel(server.address, [("grpc.enable_http_proxy", 0)]) as channel,
    ):
        names = ["Detect", "DetectStream", "ModelInfer", "HTTP", "HTTP, new connection"]
        print_table("Median milliseconds from request to reply", "JPEG", *names)
        for size in ("vga", "4k"):
            frame = frames.load(arguments.data / "frames", size)[0]
            routes = [route(channel, frame.data) for route in (unary, stream, open_inference)]
            routes += [deepstack(address, frame.data, keep_alive) for keep_alive in (True, False)]
            counts = [route() for route in routes]
            if len(set(counts)) > 1:
                raise RuntimeError(f"the routes find different numbers of boxes: {counts}")
            timers = dict(zip(names, map(peers.timer_of, routes), strict=True))
            times = peers.interleave(timers, arguments.rounds, arguments.seconds)
            print_row(
                f"{frame.width}x{frame.height}, {len(frame.data) // 1000} kB", *times.values()
            )


if __name__ == "__main__":
    main()
