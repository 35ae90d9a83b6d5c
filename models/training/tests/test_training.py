"""How runs begin, resume and learn from a teacher."""

from pathlib import Path
from unittest import mock

import torch
from shapes import CLASSES
from spotter_training.beginning import begin_from
from spotter_training.checkpoint import Checkpoint, load_checkpoint, save_checkpoint
from spotter_training.network import Detector
from spotter_training.normalization import recentre
from workspace import Workspace


class TrainingTest(Workspace):
    def test_an_interrupted_run_resumes_where_it_was_saved(self) -> None:
        def save_until_half(run: Checkpoint, file: Path) -> None:
            save_checkpoint(run, file)
            if run.progress >= 0.5:
                raise KeyboardInterrupt

        parent = self.write_untrained(CLASSES)
        options = ("--start-from", parent, "--teacher", parent, "--steps", 8, "--batch", 2)
        with (
            mock.patch("spotter_training.training.save_checkpoint", save_until_half),
            self.assertRaisesRegex(SystemExit, "interrupted"),
        ):
            self.train(*options)
        with self.assertRaisesRegex(SystemExit, "began with a teacher"):
            self.train()
        with self.assertLogs("spotter_training") as log:
            self.train(*options)
        self.assertIn("resuming at 50%", log.output[0])
        _, adam = load_checkpoint(self.checkpoint).optimizers
        self.assertEqual(adam[0]["step"], 8)
        with self.assertRaisesRegex(SystemExit, "holds a finished run"):
            self.train(*options)

    def test_the_teachers_backbone_stays_frozen(self) -> None:
        parent = self.write_untrained(CLASSES, "teacher")
        self.train("--start-from", parent, "--steps", 2, "--batch", 2)
        before, after = (load_checkpoint(file).detector for file in (parent, self.checkpoint))
        torch.testing.assert_close(after.backbone.state_dict(), before.backbone.state_dict())
        self.assertFalse(after.classifier.weight.equal(before.classifier.weight))

    def test_settling_moves_neither_the_backbone_nor_any_statistic(self) -> None:
        def settle(parent: Path) -> None:
            options = ("--start-from", parent, "--steps", 2, "--size", 128)
            self.run_command(
                "settle", self.checkpoint, "--data", self.photos, self.labels, *options
            )

        with self.assertRaisesRegex(SystemExit, "different classes, such as 'blue block'"):
            settle(self.write_untrained(["red block"]))
        parent = self.write_untrained(CLASSES)
        settle(parent)
        before, after = (
            load_checkpoint(f).detector.state_dict() for f in (parent, self.checkpoint)
        )
        moved = {name for name in before if not before[name].equal(after[name])}
        self.assertIn("classifier.weight", moved)
        self.assertEqual([name for name in moved if "backbone" in name or "running" in name], [])
        with self.assertRaisesRegex(SystemExit, "exists; name a new file"):
            settle(parent)

    def test_classes_are_inherited_by_name(self) -> None:
        parent = self.write_untrained(["cat", "dog"])
        old = load_checkpoint(parent).detector.classifier.weight
        new = begin_from(parent, ["dog", "fox"]).detector.classifier.weight
        self.assertTrue(new[0].equal(old[1]))
        self.assertFalse(any(new[1].equal(row) for row in old))

    def test_recentring_makes_training_compute_what_inference_did(self) -> None:
        detector = Detector("builtin", CLASSES, pretrained=False)
        images = torch.rand(4, 3, 96, 96)
        with torch.no_grad():
            served = detector.eval()(images).features
            recentre(detector, images)
            torch.testing.assert_close(detector.train()(images).features, served, atol=1e-3, rtol=0)
