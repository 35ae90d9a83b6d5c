"""Measures the AP that reduced JPEG decoding costs on large pictures.

One server sees each mosaic twice: as a JPEG file, and as a PNG file of the JPEG's own pixels at
full size. One such pair is mostly noise, so each round shuffles the photos into other mosaics.
"""

import argparse
import contextlib
import statistics
import sys
import tempfile
from pathlib import Path

import cv2
import large_coco
from accuracy import MAX_LOSS, MODELS, QUANTIZED, model_file
from programs import Server, serve

MAX_MEAN_LOSS = 0.2


def decode_in_full(folder: Path) -> None:
    """The files keep their names, since the server goes by their bytes."""
    (folder / "full").mkdir()
    for file in (folder / "images").iterdir():
        png = cv2.imencode(".png", cv2.imread(file), [cv2.IMWRITE_PNG_COMPRESSION, 0])[1]
        (folder / "full" / file.name).write_bytes(png.tobytes())


def average_precision(server: Server, folder: Path, images: str) -> float:
    (report,) = server.ask("eval", f"--coco={folder}/instances.json", f"--images={folder / images}")
    return float(report["ap"])


def flags_of(data: Path, model: str) -> list[str]:
    family, _ = MODELS.get(model, (None, None))
    return ["--model", str(model_file(data, model)), *(["--family", family] if family else [])]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the test data, with coco/ and models/")
    parser.add_argument("models", nargs="*", help=f"ONNX files, or some of: {', '.join(MODELS)}")
    parser.add_argument("--scale", type=int, default=1, help="enlarges each photo so many times")
    parser.add_argument("--grid", type=int, default=2, help="photos along each side of a mosaic")
    parser.add_argument("--rounds", type=int, default=8, help="2 or more")
    arguments = parser.parse_args()
    models = arguments.models or [model for model in MODELS if model not in QUANTIZED]

    pairs: dict[str, list[list[float]]] = {model: [] for model in models}
    with contextlib.ExitStack() as stack:
        servers = {it: stack.enter_context(serve(*flags_of(arguments.data, it))) for it in models}
        for seed in range(arguments.rounds):
            with tempfile.TemporaryDirectory() as name:
                folder = Path(name)
                coco = arguments.data / "coco"
                large_coco.write(coco, folder, arguments.scale, arguments.grid, seed=seed)
                decode_in_full(folder)
                for model, server in servers.items():
                    pair = [average_precision(server, folder, it) for it in ("full", "images")]
                    pairs[model].append(pair)

    print("| Model | Full size | Reduced | Loss | Standard error | Worst round |")
    print("|---|--:|--:|--:|--:|--:|")
    mean_losses = []
    for model, rounds in pairs.items():
        full, reduced = map(statistics.mean, zip(*rounds, strict=True))
        losses = [before - after for before, after in rounds]
        error = statistics.stdev(losses) / len(losses) ** 0.5
        figures = [full, reduced, full - reduced, error, max(losses)]
        print(f"| {Path(model).stem} |", *(f"{figure:.2f} |" for figure in figures))
        mean_losses.append(full - reduced)
    if max(mean_losses) > MAX_LOSS or statistics.mean(mean_losses) > MAX_MEAN_LOSS:
        sys.exit(f"the loss is over {MAX_LOSS} AP for a model, or {MAX_MEAN_LOSS} on average")


if __name__ == "__main__":
    main()
