"""From pictures to a served model, through the real programs."""

import subprocess
from pathlib import Path

import programs
import torch
from shapes import CLASSES, write_shapes
from spotter_training.checkpoint import load_checkpoint
from spotter_training.exported import load_exported
from spotter_training.family import to_network_input
from spotter_training.pictures import find_pictures, load_canvases
from workspace import Workspace


class ServingTest(Workspace):
    def test_a_trained_model_finds_its_classes_in_float_and_in_int8(self) -> None:
        self.train("--start-from", self.write_untrained(["cat"]), "--rate", 1, "--steps", 200)
        model, int8 = self.checkpoint.with_suffix(".onnx"), self.folder / "int8.onnx"
        tool = programs.BIN / "spotter-model"
        subprocess.run([tool, "quantize", model, "--images", self.photos, "-o", int8], check=True)

        unseen = self.folder / "unseen"
        labels = write_shapes(unseen, count=20, seed=2)
        for file in (model, int8):
            with self.subTest(file.name), programs.serve("--model", str(file)) as server:
                (accuracy,) = server.ask("eval", "--coco", str(labels), "--images", str(unseen))
                self.assertGreater(accuracy["ap"], 50)
                self.assertCountEqual(accuracy["category_ap"], CLASSES)
        self.assert_reads_back(model, tolerance=1e-4)
        self.assert_reads_back(int8, tolerance=0.1)

    def assert_reads_back(self, model: Path, tolerance: float) -> None:
        images = to_network_input(load_canvases(find_pictures(self.photos), 128).pixels)
        detectors = load_exported(model), load_checkpoint(self.checkpoint).detector
        with torch.no_grad():
            read, trained = (detector(images).logits.sigmoid() for detector in detectors)
        torch.testing.assert_close(read, trained, atol=tolerance, rtol=0)
