"""Checks fresh exports against ONNX Runtime, and their boxes against their publishers."""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import onnx
import onnxruntime
import torch
import transformers
import ultralytics
from exports import EXPORTS, PHOTO, SIDE
from onnx import numpy_helper
from programs import BIN, serve

# Of an output's values, in proportion to the largest in their row or column.
TOLERANCE = 1e-3
# ONNX Runtime rounds to half precision between layers, and Spotter does not.
HALF_TOLERANCE = 2e-2
# Where scores are all but equal, rounding decides which boxes a graph selects.
LEAST_SHARE = 0.95
COMPARED_BOXES = 20

Array = np.typing.NDArray[Any]


class MismatchError(Exception):
    pass


def share_with_partners(rows: Array, others: Array, tolerance: Array) -> float:
    near = (np.abs(rows[:, None] - others[None]) <= tolerance).all(axis=2)
    return float(near.any(axis=1).mean())


def inputs_for(session: Any, picture: Array) -> dict[str, Array]:
    """The picture from 0 to 1, and a mask of ones."""
    inputs = {}
    for declared in session.get_inputs():
        side = declared.shape[-1] if isinstance(declared.shape[-1], int) else SIDE
        pixels = cv2.resize(picture, (side, side))[None, :, :, ::-1].transpose(0, 3, 1, 2) / 255
        if declared.name == "pixel_mask":
            inputs[declared.name] = np.ones((1, side, side), np.int64)
        else:
            inputs[declared.name] = pixels.astype("f2" if "16" in declared.type else "f4")
    return inputs


def check_network(model: Path, selects: bool, tolerance: float, folder: Path) -> None:
    session = onnxruntime.InferenceSession(model)
    inputs = inputs_for(session, cv2.imread(str(PHOTO)))
    files = [folder / f"{name}.pb" for name in inputs]
    for file, values in zip(files, inputs.values(), strict=True):
        onnx.save_tensor(numpy_helper.from_array(values), file)
    command = [BIN / "spotter-model", "run", model, "--output-dir", folder, "--input", *files]
    subprocess.run([*map(str, command)], check=True)
    for index, expected in enumerate(session.run(None, inputs)):
        got = numpy_helper.to_array(onnx.load_tensor(folder / f"output_{index}.pb"))
        if (got.shape, got.dtype) != (expected.shape, expected.dtype):
            raise MismatchError(f"output {index} is {got.dtype} {got.shape}")
        got, expected = got[0].astype(float), expected[0].astype(float)
        if selects:
            allowed = tolerance * np.abs(expected).max(axis=0)
            share = share_with_partners(expected, got, allowed)
            if share < LEAST_SHARE:
                raise MismatchError(f"only {share:.0%} of the rows of output {index} are alike")
        elif not (abs(got - expected) <= tolerance * abs(expected).max(-1, keepdims=True)).all():
            raise MismatchError(f"output {index} differs by {abs(got - expected).max():.3g}")


def boxes_of_ultralytics(model: Path, family: str, picture: Array) -> Array:
    """Rows of corners, score, class and key points."""
    kind = ultralytics.RTDETR if family == "rtdetr" else ultralytics.YOLO
    result = kind(model).predict(picture, imgsz=SIDE, conf=1e-9, iou=0.45, rect=False)[0]
    rows: Array = result.boxes.data.numpy()
    if result.keypoints is None:
        return rows
    return np.hstack([rows, result.keypoints.data[..., :2].flatten(1).numpy()])


def boxes_of_transformers(model: Path, family: str, picture: Array, size: dict[str, int]) -> Array:
    kind = (
        transformers.DetrImageProcessor if family == "detr" else transformers.RTDetrImageProcessor
    )
    processor = kind(size=size)
    session = onnxruntime.InferenceSession(model)
    inputs = processor(picture[:, :, ::-1].copy(), return_tensors="pt")
    feed = {declared.name: inputs[declared.name].numpy() for declared in session.get_inputs()}
    logits, boxes = map(torch.from_numpy, session.run(None, feed))
    outputs = argparse.Namespace(logits=logits, pred_boxes=boxes)
    found = processor.post_process_object_detection(outputs, 0, [picture.shape[:2]])[0]
    return np.column_stack([found["boxes"], found["scores"], found["labels"]])


def check_boxes(model: Path, family: str, tolerance: float, folder: Path) -> None:
    # Nothing is resized, so that both sides see the same pixels. Where the family pads, it must.
    metadata = {entry.key for entry in onnx.load(model).metadata_props}
    declared = onnxruntime.InferenceSession(model).get_inputs()[0].shape[-1]
    width = declared if isinstance(declared, int) else SIDE
    is_stretched = family == "rtdetr" or (family == "detr" and isinstance(declared, int))
    height = width if is_stretched else width * 4 // 5
    picture = cv2.resize(cv2.imread(str(PHOTO)), (width, width))[:height]
    cv2.imwrite(str(folder / "picture.png"), picture)
    (folder / "size.yaml").write_text(f"size: {width}")
    with serve("--exact", "--model", str(model), "--config", str(folder / "size.yaml")) as server:
        served = server.ask("models")[0]["family"]
        options = ["--min-score", "0", "--max-detections", str(COMPARED_BOXES)]
        detections = server.detect([folder / "picture.png"], *options)[0]["detections"]
    if served != family:
        raise MismatchError(f"it is taken for {served}")
    got = np.array(
        [
            [*(found["box"][edge] for edge in ("x_min", "y_min", "x_max", "y_max"))]
            + [found["score"], found["class_id"]]
            + [point[axis] for point in found.get("landmarks", []) for axis in "xy"]
            for found in detections
        ]
    )
    if "names" in metadata:
        expected = boxes_of_ultralytics(model, family, picture)
    else:
        expected = boxes_of_transformers(model, family, picture, {"height": height, "width": width})
    if len(got) == 0 or got.shape[1] != expected.shape[1]:
        raise MismatchError(f"it gives {got.shape} values, and its publisher {expected.shape}")
    # Only some publishers clip boxes, and Ultralytics clips key points too.
    expected[:, :4] = expected[:, :4].clip(0, [width, height] * 2)
    got[:, 6:] = got[:, 6:].clip(0, [width, height] * ((got.shape[1] - 6) // 2))
    allowed = np.full(got.shape[1], tolerance * width)
    allowed[4:6] = tolerance * expected[:, 4].max(), 0
    if (share := share_with_partners(got, expected, allowed)) < LEAST_SHARE:
        raise MismatchError(f"only {share:.0%} of its boxes are the publisher's")


def check_refusal(model: Path) -> None:
    try:
        with serve("--model", str(model)):
            raise MismatchError("it is served")
    except RuntimeError as refusal:
        if "fits no family" not in str(refusal):
            raise


def check(name: str, cache: Path | None) -> None:
    export = EXPORTS[name]
    tolerance = HALF_TOLERANCE if name.endswith("half") else TOLERANCE
    with tempfile.TemporaryDirectory() as scratch:
        model = (cache or Path(scratch)).resolve() / f"{name}.onnx"
        if not model.exists():
            export.write(model)
        check_network(model, export.family in ("yolov10", "rtdetr"), tolerance, Path(scratch))
        if export.family is None:
            check_refusal(model)
        else:
            check_boxes(model, export.family, tolerance, Path(scratch))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(EXPORTS), help=", ".join(EXPORTS))
    parser.add_argument("--cache", type=Path, help="a folder in which to keep the exports")
    arguments = parser.parse_args()
    failures = 0
    for name in arguments.names:
        try:
            check(name, arguments.cache)
            print(f"ok      {name}", flush=True)
        except (MismatchError, RuntimeError, subprocess.CalledProcessError) as error:
            print(f"FAILED  {name}: {error}", flush=True)
            failures += 1
    sys.exit(1 if failures else 0)


if __name__ == "__main__":
    main()
