"""The `spotter-train` command."""

import argparse
import json
import logging
import math
import sys
from pathlib import Path

import torch

from .backbones import DETR
from .beginning import begin_from, resume
from .checkpoint import Checkpoint, load_checkpoint, save_checkpoint
from .dataset import Photos, load_photos
from .errors import InputError
from .export import export
from .family import STRIDES
from .labels import Labels, merge_labels, read_labels, to_coco
from .network import DESIGNS, Detector
from .pictures import find_pictures
from .settling import settle
from .training import Length, Settings, Trainer

_log = logging.getLogger(__name__)

_SERVING_SIDE = 352
_FINE_TUNING_RATE = 0.2
# Training on crops a little smaller than the served canvas saves time.
_CROP_MARGIN = 32


def main() -> None:
    options = _make_parser().parse_args()
    logging.basicConfig(format="%(message)s", level=logging.ERROR)
    logging.getLogger(__package__).setLevel(logging.INFO)
    try:
        options.run(options)
    except (FloatingPointError, InputError, OSError, torch.OutOfMemoryError) as error:
        sys.exit(f"spotter-train: {error}")
    except KeyboardInterrupt:
        sys.exit("spotter-train: interrupted")


def _best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def _refuse_to_replace(file: Path) -> None:
    if file.exists():
        raise InputError(f"{file} exists; name a new file")


def _label(options: argparse.Namespace) -> None:
    _refuse_to_replace(options.labels)
    paths = find_pictures(options.photos)
    try:
        from .labeller import Labeller
    except ModuleNotFoundError as error:
        raise InputError(f"{error}; install this package with its extra [label]") from error
    options.labels.parent.mkdir(parents=True, exist_ok=True)
    labels = Labeller(_best_device()).label(paths, options.size)
    info = {"description": f"Model-labelled by {DETR}"}
    options.labels.write_text(json.dumps({"info": info} | to_coco(labels, options.photos)))
    _log.info("wrote %s", options.labels)


def _name_export(options: argparse.Namespace) -> Path:
    model: Path = options.checkpoint.with_suffix(".onnx")
    for file in (options.checkpoint, options.start_from):
        if file and file.resolve() == model.resolve():
            raise InputError(f"{file} would be replaced by the export; name another .pt checkpoint")
    return model


def _read_data(options: argparse.Namespace) -> Labels:
    return merge_labels([read_labels(folder, file) for folder, file in options.data])


def _load_photos(labels: Labels, side: int) -> Photos:
    device = _best_device()
    _log.info("%d photos of %d classes, on %s", len(labels.photos), len(labels.classes), device)
    return load_photos(labels, side, device)


def _train(options: argparse.Namespace) -> None:
    model, labels = _name_export(options), _read_data(options)
    if options.checkpoint.exists():
        run = resume(options.checkpoint, labels.classes)
    elif options.start_from:
        run = begin_from(options.start_from, labels.classes)
    else:
        run = Checkpoint(Detector(options.design, labels.classes, pretrained=True))
    teacher = load_checkpoint(options.teacher).detector if options.teacher else None

    photos = _load_photos(labels, options.size)
    rate = options.rate or (_FINE_TUNING_RATE if options.start_from else 1)
    crop = options.size - _CROP_MARGIN
    settings = Settings(options.batch, crop, rate, recentres=bool(options.start_from))
    length = Length(seconds=60 * options.minutes) if options.minutes else Length(options.steps)
    Trainer(run, teacher, photos, settings).finish(length, options.checkpoint)
    _write_model(run.detector, options.size, model)


def _settle(options: argparse.Namespace) -> None:
    model, labels = _name_export(options), _read_data(options)
    _refuse_to_replace(options.checkpoint)
    detector = begin_from(options.start_from, labels.classes, may_change_classes=False).detector
    settle(detector, _load_photos(labels, options.size), options.steps)
    save_checkpoint(Checkpoint(detector, progress=1), options.checkpoint)
    _write_model(detector, options.size, model)


def _export(options: argparse.Namespace) -> None:
    if options.model.suffix != ".onnx":
        raise InputError(f"{options.model} does not end in .onnx")
    _write_model(load_checkpoint(options.checkpoint).detector, options.size, options.model)


def _write_model(detector: Detector, side: int, file: Path) -> None:
    export(detector, side, file)
    _log.info("wrote %s", file)


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"{text} is not a positive integer")
    return int(text)


def _amount(text: str) -> float:
    try:
        if 0 < float(text) < math.inf:
            return float(text)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"{text} is not a positive number")


def _side(text: str) -> int:
    side, unit = _count(text), STRIDES[-1]
    if side % unit or side < 3 * unit:
        raise argparse.ArgumentTypeError(f"{text} is not a multiple of {unit} from {3 * unit} up")
    return side


def _add_size(command: argparse.ArgumentParser, default: int) -> None:
    command.add_argument("--size", type=_side, default=default, help="in pixels (%(default)s)")


def _add_data(command: argparse.ArgumentParser) -> None:
    command.add_argument(
        "--data",
        action="append",
        nargs=2,
        type=Path,
        required=True,
        metavar=("PHOTOS", "LABELS"),
        help="a folder of pictures and its COCO-format JSON file; may be repeated",
    )


def _add_training_options(command: argparse.ArgumentParser) -> None:
    command.add_argument("checkpoint", type=Path, help="where the run is saved and resumed from")
    _add_data(command)
    start = command.add_mutually_exclusive_group()
    start.add_argument("--start-from", type=Path, metavar="MODEL", help="a .pt or .onnx to tune")
    start.add_argument("--design", choices=DESIGNS, default="builtin", help="(%(default)s)")
    command.add_argument("--teacher", type=Path, metavar="CHECKPOINT", help="a detector to imitate")
    length = command.add_mutually_exclusive_group()
    length.add_argument("--steps", type=_count, default=1000, help="in all (%(default)s)")
    length.add_argument("--minutes", type=_amount, help="in all, instead of a number of steps")
    command.add_argument("--batch", type=_count, default=16, help="images a step (%(default)s)")
    command.add_argument(
        "--rate",
        type=_amount,
        help=f"a factor on the learning rates (1, or {_FINE_TUNING_RATE} with --start-from)",
    )
    _add_size(command, _SERVING_SIDE)


def _make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("spotter-train", description="Trains Spotter's detector.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    command = commands.add_parser("train", help="train, fine-tune or resume, and then export")
    command.set_defaults(run=_train)
    _add_training_options(command)

    command = commands.add_parser("settle", help="adapt a trained detector to whole photos")
    command.set_defaults(run=_settle)
    command.add_argument("checkpoint", type=Path, help="the new .pt file to write")
    _add_data(command)
    command.add_argument(
        "--start-from", type=Path, required=True, metavar="MODEL", help="a .pt or .onnx"
    )
    command.add_argument("--steps", type=_count, default=1000, help="of 16 photos (%(default)s)")
    command.add_argument("--size", type=_side, required=True, help="the served canvas, in pixels")

    command = commands.add_parser("label", help="let DETR label a folder of pictures")
    command.set_defaults(run=_label)
    command.add_argument("photos", type=Path, help="a folder, searched with its subfolders")
    command.add_argument("labels", type=Path, help="the COCO-format file to write")
    _add_size(command, 704)

    command = commands.add_parser("export", help="write a checkpoint as an ONNX model")
    command.set_defaults(run=_export)
    command.add_argument("checkpoint", type=Path)
    command.add_argument("model", type=Path, help="the .onnx file to write")
    _add_size(command, _SERVING_SIDE)
    return parser
