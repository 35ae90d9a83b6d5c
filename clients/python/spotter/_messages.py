"""The message classes of detection.proto, from the descriptors that setup.py compiles."""

from importlib import resources
from typing import Any

from google.protobuf import descriptor_pb2, message_factory

_described = (resources.files("spotter") / "detection.binpb").read_bytes()
_classes = message_factory.GetMessages(descriptor_pb2.FileDescriptorSet.FromString(_described).file)

DetectOptions: Any = _classes["spotter.v1.DetectOptions"]
DetectRequest: Any = _classes["spotter.v1.DetectRequest"]
DetectResponse: Any = _classes["spotter.v1.DetectResponse"]
DetectStreamRequest: Any = _classes["spotter.v1.DetectStreamRequest"]
DetectStreamResponse: Any = _classes["spotter.v1.DetectStreamResponse"]
ListModelsResponse: Any = _classes["spotter.v1.ListModelsResponse"]
RawImage: Any = _classes["spotter.v1.RawImage"]
