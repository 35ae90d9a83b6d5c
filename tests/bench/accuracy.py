"""Measures AP with `spotter eval`, by default and with --exact, and checks it by pycocotools."""

import argparse
import contextlib
import io
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnxruntime
from programs import BIN, BUILTIN, serve
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

# The test data's COCO models: the family, if it must be named, and the AP on ONNX Runtime.
MODELS: dict[str, tuple[str | None, float | None]] = {
    "built-in": (None, None),
    "dilated_in": (None, 17.6),
    "yolox_nano": (None, 23.6),
    "yolov5n_fp16": (None, 26.8),
    "yolov8n_f32": (None, 33.7),
    "yolov8n_qdq_int8": (None, 30.8),
    "yolov8n_dynquant_u8": (None, 33.6),
    "yolo11n_320_f32": (None, 24.9),
    "nanodet_m_320": ("nanodet", 19.1),
    "picodet_s_320": ("picodet", 24.6),
}
QUANTIZED = {"yolov8n_qdq_int8", "yolov8n_dynquant_u8"}
MAX_LOSS = 0.5
MAX_GAP_TO_PYCOCOTOOLS = 0.1


def pycocotools_ap(annotations: Path, results: Path) -> float:
    with contextlib.redirect_stdout(io.StringIO()):
        truth = COCO(annotations)
        evaluation = COCOeval(truth, truth.loadRes(str(results)), "bbox")
        evaluation.evaluate()
        evaluation.accumulate()
        evaluation.summarize()
    return 100 * float(evaluation.stats[0])


def average_precision(coco: Path, flags: list[str]) -> float:
    annotations = coco / "instances.json"
    with serve(*flags) as server, tempfile.TemporaryDirectory() as folder:
        results = Path(folder) / "results.json"
        files = [f"--coco={annotations}", f"--images={coco / 'images'}", f"--save={results}"]
        (report,) = server.ask("eval", *files)
        theirs = pycocotools_ap(annotations, results)
    if abs(report["ap"] - theirs) > MAX_GAP_TO_PYCOCOTOOLS:
        sys.exit(f"{flags}: spotter eval gives {report['ap']}, but pycocotools {theirs}")
    return float(report["ap"])


def model_file(data: Path, model: str) -> Path:
    if model == "built-in":
        return BUILTIN
    return data / "models" / f"{model}.onnx" if model in MODELS else Path(model)


def quantize(file: Path, flags: list[str], photos: Path, output: Path) -> float:
    """Returns the share of the work that became int8."""
    command = [BIN / "spotter-model", "quantize", file, *flags, "--images", photos, "-o", output]
    report = subprocess.run([*map(str, command), "--json"], capture_output=True, text=True)
    if report.returncode != 0:
        sys.exit(report.stderr)
    return float(json.loads(report.stdout)["int8_share"])


def run_on_onnx_runtime(file: Path) -> None:
    session = onnxruntime.InferenceSession(file)
    (picture,) = session.get_inputs()
    free = (1, 3, 320, 320)
    shape = [size if isinstance(size, int) else free[i] for i, size in enumerate(picture.shape)]
    session.run(None, {picture.name: np.zeros(shape, "f2" if "16" in picture.type else "f4")})


def measure(data: Path, model: str, photos: Path | None) -> bool:
    """Prints the model's row, and returns whether it loses no more than it may."""
    family, peer = MODELS.get(model, (None, None))
    file = model_file(data, model)
    flags = ["--family", family] if family else []
    default, exact = (
        average_precision(data / "coco", ["--model", str(file), *flags, *more])
        for more in ([], ["--exact"])
    )
    good = default >= (peer or 0) - MAX_LOSS
    int8 = ""
    if photos and model not in QUANTIZED:
        with tempfile.TemporaryDirectory() as folder:
            output = Path(folder) / "int8.onnx"
            share = quantize(file, flags, photos, output)
            run_on_onnx_runtime(output)
            score = average_precision(data / "coco", ["--model", str(output), *flags])
        int8 = f"{score:.1f} ({share:.0%})"
        good &= score >= default - MAX_LOSS
    print(
        f"| {Path(model).stem} | {peer or ''} | {default:.1f} | {exact:.1f} | {int8} |", flush=True
    )
    return good


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the test data, with coco/ and models/")
    parser.add_argument("models", nargs="*", help=f"ONNX files, or some of: {', '.join(MODELS)}")
    parser.add_argument("--quantize", type=Path, help="also in int8, from a folder of other photos")
    arguments = parser.parse_args()
    print("| Model | ONNX Runtime | Default | `--exact` | Quantized (work in int8) |")
    print("|---|--:|--:|--:|--:|")
    models = arguments.models or MODELS
    short = [model for model in models if not measure(arguments.data, model, arguments.quantize)]
    if short:
        sys.exit(f"these lose more than {MAX_LOSS} AP: {', '.join(short)}")


if __name__ == "__main__":
    main()
