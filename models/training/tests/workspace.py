"""The fixture of the recipe's tests."""

import tempfile
import unittest
from pathlib import Path
from unittest import mock

import torch
from shapes import write_shapes
from spotter_training.checkpoint import Checkpoint, save_checkpoint
from spotter_training.cli import main
from spotter_training.network import Detector


class Workspace(unittest.TestCase):
    """A folder with training pictures. Nothing is downloaded: runs start from random weights."""

    def setUp(self) -> None:
        torch.manual_seed(0)
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.photos = self.folder / "photos"
        self.labels = write_shapes(self.photos, count=64, seed=1)
        self.checkpoint = self.folder / "run.pt"

    def write_untrained(self, classes: list[str], design: str = "builtin") -> Path:
        file = self.folder / f"{design}-{len(classes)}.pt"
        save_checkpoint(Checkpoint(Detector(design, classes, pretrained=False)), file)
        return file

    def run_command(self, *arguments: object) -> None:
        with mock.patch("sys.argv", ["spotter-train", *map(str, arguments)]):
            main()

    def train(self, *options: object) -> None:
        data = ("--data", self.photos, self.labels)
        self.run_command("train", self.checkpoint, *data, "--size", 128, *options)
