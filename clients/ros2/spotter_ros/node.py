"""Images in, detections out."""

import threading
from contextlib import suppress
from pathlib import Path
from typing import Any, cast

import rclpy
from rcl_interfaces.msg import ParameterDescriptor
from rclpy.executors import ExternalShutdownException
from rclpy.node import Node
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import CompressedImage, Image
from vision_msgs.msg import Detection2DArray

import spotter

from .conversions import detections_from, picture_from
from .mailbox import Mailbox

_OPTIONS = (
    "model",
    "source",
    "min_score",
    "max_overlap_iou",
    "max_detections",
    "labels",
    "class_blind_nms",
    "region",
    "tiling",
)


class Detector(Node):  # type: ignore[misc]  # The base has no types without ROS.
    def __init__(self) -> None:
        super().__init__("spotter")
        self._client = self._connect()
        self._options = cast(spotter.Options, {name: self._setting(name) for name in _OPTIONS})
        self._yuv_encoding: Any = self._setting("yuv_encoding") or "bt601_limited"
        self._has_wall_time = not self.get_parameter("use_sim_time").value
        self._mailbox = Mailbox()
        self._detections = self.create_publisher(Detection2DArray, "detections", 10)

        # Resolved first, so that a remapping of `image` holds for its compressed topic too.
        kind, topic = Image, self.resolve_topic_name("image")
        if self._setting("compressed"):
            kind, topic = CompressedImage, f"{topic}/compressed"
        self._options["source"] = self._options["source"] or topic
        self.create_subscription(kind, topic, self._on_image, qos_profile_sensor_data)
        # Wrong options are refused here, and stop the start. An empty stream needs no server.
        list(self._client.stream([], **self._options))
        self._worker = threading.Thread(target=self._detect_until_closed)
        self._worker.start()

    def destroy_node(self) -> None:
        self._mailbox.close()
        self._client.close()
        self._worker.join()
        super().destroy_node()

    def _setting(self, name: str) -> Any:
        """None unless it was set at the start."""
        descriptor = ParameterDescriptor(dynamic_typing=True, read_only=True)
        return self.declare_parameter(name, None, descriptor).value

    def _connect(self) -> spotter.Client:
        token_file = self._setting("token_file")
        tls_files = [self._setting(name) or None for name in ("tls_ca", "tls_cert", "tls_key")]
        return spotter.Client(
            self._setting("server"),
            token=Path(token_file).read_text() if token_file else None,
            tls=spotter.Tls(*tls_files) if self._setting("tls") or any(tls_files) else None,
        )

    def _on_image(self, message: Image | CompressedImage) -> None:
        try:
            picture = picture_from(message, self._yuv_encoding)
        except ValueError as error:
            self._complain(error)
            return
        stamp = message.header.stamp
        time = stamp.sec + stamp.nanosec / 1e9 if self._has_wall_time and stamp.sec else None
        self._mailbox.put(spotter.Frame(picture, tag=message.header, capture_time=time))

    def _detect_until_closed(self) -> None:
        while not self._mailbox.closed:
            try:
                for reply in self._client.stream(self._mailbox, **self._options):
                    if reply.result:
                        self._detections.publish(detections_from(reply.result, reply.tag))
                    elif reply.error:
                        self._complain(reply.error)
            except Exception as error:  # Whatever it was, the next image gets another try.
                self._complain(error)

    def _complain(self, error: Exception) -> None:
        if rclpy.ok() and not self._mailbox.closed:
            self.get_logger().error(str(error), throttle_duration_sec=5)


def main(args: list[str] | None = None) -> None:
    rclpy.init(args=args)
    node = Detector()
    try:
        with suppress(KeyboardInterrupt, ExternalShutdownException):
            rclpy.spin(node)
    finally:
        node.destroy_node()
        rclpy.try_shutdown()
