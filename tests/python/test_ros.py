"""The ROS 2 package, over stand-ins for rclpy and the messages, and the real server."""

import array
import importlib
import queue
import sys
from dataclasses import field, make_dataclass
from types import SimpleNamespace
from xml.etree import ElementTree

import numpy as np
import pytest
from conftest import JPEG, PATIENCE, copy_sources, install
from running_server import RunningServer, until
from test_pictures import GRAY, HEIGHT, RGB, WIDTH, assert_same, yuv_arrays

import spotter


def message(**fields):
    """As strict as ROS's: it has only these fields, and each takes only its own type."""

    def assign(self, name, value):
        assert type(value) is fields[name]
        object.__setattr__(self, name, value)

    members = [(name, kind, field(default_factory=kind)) for name, kind in fields.items()]
    return make_dataclass("Message", members, namespace={"__setattr__": assign})


Time = message(sec=int, nanosec=int)
Header = message(stamp=Time, frame_id=str)
Image = message(header=Header, height=int, width=int, encoding=str, step=int, data=array.array)
CompressedImage = message(header=Header, format=str, data=array.array)
Pose2D = message(position=message(x=float, y=float), theta=float)
BoundingBox2D = message(center=Pose2D, size_x=float, size_y=float)
HEADER = Header(Time(1_700_000_000, 123_456_789), "camera_optical")


class Node:
    def __init__(self, name):
        self.published, self.errors = queue.Queue(), []

    def declare_parameter(self, name, default, descriptor):
        return SimpleNamespace(value=self.parameters.get(name, default))

    def get_parameter(self, name):
        return SimpleNamespace(value={"use_sim_time": False}[name])

    def resolve_topic_name(self, topic):
        return f"/camera/{topic}"

    def create_publisher(self, kind, topic, qos):
        return SimpleNamespace(publish=self.published.put)

    def create_subscription(self, kind, topic, callback, qos):
        self.subscribed, self.deliver = (kind, topic), callback

    def get_logger(self):
        return SimpleNamespace(error=lambda text, throttle_duration_sec: self.errors.append(text))

    def destroy_node(self):
        pass


STAND_INS = {
    "rclpy": {"ok": lambda: True},
    "rclpy.executors": {"ExternalShutdownException": EOFError},
    "rclpy.node": {"Node": Node},
    "rclpy.qos": {"qos_profile_sensor_data": None},
    "rcl_interfaces.msg": {"ParameterDescriptor": message(dynamic_typing=bool, read_only=bool)},
    "sensor_msgs.msg": {"Image": Image, "CompressedImage": CompressedImage},
    "vision_msgs.msg": {
        "Detection2DArray": message(header=Header, detections=list),
        "Detection2D": message(header=Header, results=list, bbox=BoundingBox2D, id=str),
        "ObjectHypothesisWithPose": message(hypothesis=message(class_id=str, score=float)),
    },
}


@pytest.fixture(scope="module")
def ros(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ros")
    copy_sources(folder)
    install(folder / "clients/ros2", folder / "site")
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder / "site")
        for name, members in STAND_INS.items():
            patch.setitem(sys.modules, name, SimpleNamespace(**members))
        yield SimpleNamespace(
            site=folder / "site", **vars(importlib.import_module("spotter_ros.node"))
        )


@pytest.fixture
def start_node(ros):
    nodes = []

    def start(**parameters):
        nodes.append(type("Started", (ros.Detector,), {"parameters": parameters})())
        return nodes[-1]

    yield start
    for node in nodes:
        node.destroy_node()


def image_of(samples, encoding):
    """Its rows are padded."""
    rows = np.pad(samples.reshape(len(samples), -1), [(0, 0), (0, 24)])
    return Image(HEADER, HEIGHT, WIDTH, encoding, rows.shape[1], array.array("B", rows.tobytes()))


def test_it_is_laid_out_for_ament(ros):
    assert (ros.site / "share/ament_index/resource_index/packages/spotter_ros").exists()
    manifest = ElementTree.parse(ros.site / "share/spotter_ros/package.xml")
    assert manifest.findtext("export/build_type") == "ament_python"


@pytest.mark.parametrize(
    ("encoding", "order"),
    [
        *((f"{order}8", order) for order in ("rgb", "bgr", "rgba", "bgra")),
        *((order, order) for order in ("uyvy", "yuyv", "nv12", "nv21")),
        ("mono8", "gray"),
        ("8UC1", "gray"),
        ("yuv422", "uyvy"),
        ("yuv422_yuy2", "yuyv"),
    ],
)
def test_encodings(ros, client, encoding, order):
    rgba = np.dstack([RGB, GRAY])
    samples = yuv_arrays() | {"rgb": RGB, "bgr": RGB, "rgba": rgba, "bgra": rgba, "gray": GRAY}
    picture = ros.picture_from(image_of(samples[order], encoding), "bt709_full")
    assert_same(client, picture, spotter.Pixels(samples[order], order, yuv_encoding="bt709_full"))


def test_boxes_are_centre_and_size(ros):
    cat = spotter.Detection("cat", 15, 0.5, spotter.Box(10.0, 20.0, 41.0, 100.0))
    converted = ros.detections_from(spotter.Result((cat,), 640, 480, "m", None), HEADER)
    (detection,) = converted.detections
    assert converted.header == detection.header == HEADER
    assert vars(detection.results[0].hypothesis) == {"class_id": "cat", "score": 0.5}
    assert vars(detection.bbox.center.position) == {"x": 25.5, "y": 60}
    assert (detection.bbox.size_x, detection.bbox.size_y) == (31, 80)


def test_the_node_goes_on_past_bad_images(server, start_node):
    node = start_node(server=server.grpc, min_score=0.01, max_detections=2)
    assert node.subscribed == (Image, "/camera/image")
    node.deliver(image_of(GRAY, "bayer_rggb8"))
    node.deliver(image_of(GRAY, "rgb8"))
    until(lambda: len(node.errors) == 2)
    assert "'bayer_rggb8' is not one of" in node.errors[0] and "stride" in node.errors[1]

    node.deliver(image_of(RGB, "rgb8"))
    published = node.published.get(timeout=PATIENCE)
    assert (published.header, len(published.detections)) == (HEADER, 2)
    assert published.detections[0].results[0].hypothesis.class_id == "person"


def test_the_node_publishes_when_it_sees_nothing(server, start_node):
    node = start_node(server=server.grpc, compressed=True, labels=["giraffe"])
    assert node.subscribed == (CompressedImage, "/camera/image/compressed")
    node.deliver(CompressedImage(HEADER, "rgb8; jpeg compressed bgr8", array.array("B", JPEG)))
    assert vars(node.published.get(timeout=PATIENCE)) == {"header": HEADER, "detections": []}


def test_the_node_outlives_a_failed_stream(start_node, tmp_path):
    for name in ("right", "wrong"):
        (tmp_path / name).write_text(f"{name}\n")
    with RunningServer("--token-file", str(tmp_path / "wrong"), grpc="127.0.0.2:0") as first:
        node = start_node(server=first.grpc, token_file=str(tmp_path / "right"))
        node.deliver(image_of(RGB, "rgb8"))
        until(lambda: node.errors)
    assert "token" in node.errors[0]
    with RunningServer("--token-file", str(tmp_path / "right"), grpc=first.grpc):
        until(lambda: node.deliver(image_of(RGB, "rgb8")) or node.published.qsize())


def test_wrong_options_stop_the_start(server, start_node):
    with pytest.raises(spotter.InvalidRequestError, match="region"):
        start_node(server=server.grpc, region=[1, 2])
