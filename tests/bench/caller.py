"""A gRPC client that sends prepared requests, so that it takes little of the core it shares."""

import subprocess
from functools import cache
from pathlib import Path
from typing import Any

import grpc
import numpy as np
from frames import FILE_FORMATS, Array, Frame
from google.protobuf import descriptor_pb2, message_factory
from pipelines import MAX_DETECTIONS, MAX_OVERLAP_IOU, MIN_SCORE

PROTO = Path(__file__).parents[2] / "proto"
STAGES = ["decode", "preprocess", "network", "postprocess"]
TIMEOUT_SECONDS = 30


@cache
def messages() -> Any:
    options = [f"-I{PROTO}", "--include_imports", "--descriptor_set_out=/dev/stdout"]
    described = subprocess.check_output(["protoc", *options, "spotter/v1/detection.proto"])
    return message_factory.GetMessages(descriptor_pb2.FileDescriptorSet.FromString(described).file)


def request_for(frame: Frame) -> bytes:
    request = messages()["spotter.v1.DetectRequest"]()
    request.options.min_score = MIN_SCORE
    request.options.max_overlap_iou = MAX_OVERLAP_IOU
    request.options.max_detections = MAX_DETECTIONS
    if frame.format in FILE_FORMATS:
        request.encoded = frame.data
    else:
        request.raw.format = f"PIXEL_FORMAT_{frame.format.upper()}"
        request.raw.width, request.raw.height = frame.width, frame.height
        request.raw.data = frame.data
    return bytes(request.SerializeToString())


def boxes_of(reply: Any) -> Array:
    """As a Pipeline gives them."""
    rows = [
        (it.box.x_min, it.box.y_min, it.box.x_max, it.box.y_max, it.score, it.class_id)
        for it in reply.detections
    ]
    return np.array(rows).reshape(-1, 6)


def stage_milliseconds(reply: Any) -> list[float]:
    return [getattr(reply.timing, stage).ToNanoseconds() / 1e6 for stage in STAGES]


class Caller:
    """Threads may share it."""

    def __init__(self, address: str) -> None:
        self.channel = grpc.insecure_channel(address, [("grpc.enable_http_proxy", 0)])
        self.detect = self.channel.unary_unary(
            "/spotter.v1.DetectionService/Detect",
            response_deserializer=messages()["spotter.v1.DetectResponse"].FromString,
        )

    def __call__(self, request: bytes) -> Any:
        return self.detect(request, timeout=TIMEOUT_SECONDS)
