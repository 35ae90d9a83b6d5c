"""Bad input ends the command with its cause, and no traceback."""

import json
import math
from unittest import mock

from shapes import CLASSES
from workspace import Workspace


class BadInputTest(Workspace):
    def assert_refused(self, cause: str, *options: object) -> None:
        with self.assertRaisesRegex(SystemExit, cause):
            self.train(*options)

    def test_labels(self) -> None:
        document = json.loads(self.labels.read_text())
        box = document["annotations"][0]
        for annotations, cause in [
            ([], "hold no boxes"),
            ([box | {"iscrowd": 1}], "hold no boxes"),
            ([box | {"image_id": 999}], "lacks the key or id 999"),
            ([box | {"bbox": [5, 5, -2, 3]}], "is not x, y, width and height"),
            ([box | {"bbox": [0.1, 0.2, 0.5, 0.5]}], "in fractions of a picture"),
            ([box | {"score": 90}], "is not between 0 and 1"),
        ]:
            with self.subTest(cause):
                self.labels.write_text(json.dumps(document | {"annotations": annotations}))
                self.assert_refused(cause)
        self.labels.write_text(json.dumps(document | {"images": 2 * document["images"]}))
        self.assert_refused("two images have the id 1")
        self.labels.write_text("0 0.5 0.5 0.1 0.1")
        self.assert_refused("labels.json is not in COCO format")

    def test_pictures(self) -> None:
        parent = self.write_untrained(CLASSES)
        (self.photos / "3.png").write_text("no picture")
        self.assert_refused("3.png is not a picture", "--start-from", parent)
        (self.photos / "3.png").unlink()
        self.assert_refused("3.png is missing", "--start-from", parent)

    def test_a_picture_that_was_turned_since_it_was_labelled(self) -> None:
        document = json.loads(self.labels.read_text())
        document["images"][0] |= {"width": 128, "height": 96}
        document["images"][1] |= {"width": 96, "height": 128}
        self.labels.write_text(json.dumps(document))
        cause = "1.png is 128x96 upright, but labelled as 96x128"
        self.assert_refused(cause, "--start-from", self.write_untrained(CLASSES))

    def test_a_diverged_run_is_not_saved(self) -> None:
        parent = self.write_untrained(CLASSES)
        with mock.patch(
            "torch.nn.utils.clip_grad_norm_", lambda weights, _: weights[0].grad.fill_(math.nan)
        ):
            self.assert_refused("diverged", "--start-from", parent, "--steps", 1)
        self.assertFalse(self.checkpoint.exists())

    def test_labels_and_checkpoints_are_not_overwritten(self) -> None:
        with self.assertRaisesRegex(SystemExit, "labels.json exists"):
            self.run_command("label", self.photos, self.labels)
        parent = self.write_untrained(CLASSES)
        with self.assertRaisesRegex(SystemExit, "does not end in .onnx"):
            self.run_command("export", parent, parent)

    def test_models(self) -> None:
        self.assert_refused("labels.json is not a checkpoint", "--start-from", self.labels)
        other = self.folder / "other.onnx"
        self.assert_refused("No such file.*other.onnx", "--start-from", other)
        other.write_text("no model")
        self.assert_refused("other.onnx is not an export", "--start-from", other)
        parent = self.write_untrained(["cat"])
        self.assert_refused("teacher .* other classes", "--start-from", parent, "--teacher", parent)
        parent.rename(self.checkpoint)
        self.assert_refused("holds a run with other classes")

    def test_the_export_never_replaces_the_model_it_began_from(self) -> None:
        self.assert_refused("would be replaced", "--start-from", self.folder / "run.onnx")
