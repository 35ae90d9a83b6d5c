"""Between ROS 2's messages and Spotter's values."""

from sensor_msgs.msg import CompressedImage, Image
from vision_msgs.msg import Detection2D, Detection2DArray, ObjectHypothesisWithPose

import spotter

_FORMATS: dict[str, spotter.PixelFormat] = {
    "rgb8": "rgb",
    "bgr8": "bgr",
    "rgba8": "rgba",
    "bgra8": "bgra",
    "mono8": "gray",
    "8UC1": "gray",
    "yuv422": "uyvy",
    "uyvy": "uyvy",
    "yuv422_yuy2": "yuyv",
    "yuyv": "yuyv",
    "nv12": "nv12",
    "nv21": "nv21",
}


def picture_from(
    message: Image | CompressedImage, yuv_encoding: spotter.YuvEncoding = "bt601_limited"
) -> spotter.Picture:
    """Shares the message's data. Raises ValueError for an encoding that Spotter does not read."""
    data = memoryview(message.data)
    if isinstance(message, CompressedImage):
        return data
    if message.encoding not in _FORMATS:
        raise ValueError(f"the encoding {message.encoding!r} is not one of {', '.join(_FORMATS)}")
    planes = [spotter.Plane(0, message.step)]
    if message.encoding in ("nv12", "nv21"):
        planes.append(spotter.Plane(message.height * message.step, message.step))
    return spotter.Pixels(
        data,
        _FORMATS[message.encoding],
        width=message.width,
        height=message.height,
        planes=planes,
        yuv_encoding=yuv_encoding,
    )


def detections_from(result: spotter.Result, header: object) -> Detection2DArray:
    detections = [_detection_from(detection, header) for detection in result.detections]
    return Detection2DArray(header=header, detections=detections)


def _detection_from(detection: spotter.Detection, header: object) -> Detection2D:
    guess = ObjectHypothesisWithPose()
    guess.hypothesis.class_id = detection.label
    guess.hypothesis.score = detection.score
    message = Detection2D(header=header, results=[guess])
    box = detection.box
    message.bbox.center.position.x = (box.x_min + box.x_max) / 2
    message.bbox.center.position.y = (box.y_min + box.y_max) / 2
    message.bbox.size_x = box.x_max - box.x_min
    message.bbox.size_y = box.y_max - box.y_min
    return message
