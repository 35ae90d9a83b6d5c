"""Augmentation keeps boxes on their objects, and sampling favours rare classes."""

from pathlib import Path

import torch
from spotter_training.dataset import load_photos, repeat_factors
from spotter_training.family import PADDING_LEVEL
from spotter_training.labels import LabelledBox, LabelledPhoto, Labels, read_labels
from spotter_training.mosaic import TILES, make_mosaics
from spotter_training.pictures import find_pictures
from spotter_training.settling import draw_trimmed
from workspace import Workspace


class DataTest(Workspace):
    def test_the_boxes_of_a_mosaic_are_filled_with_their_colour(self) -> None:
        photos = load_photos(read_labels(self.photos, self.labels), 128, torch.device("cpu"))
        images, _, targets = make_mosaics(photos.draw(50 * TILES), 96)
        places = targets.confidences.nonzero().tolist()
        self.assertGreater(len(places), 50)
        for image, place in places:
            left, top, right, bottom = targets.boxes[image, place].round().int().tolist()
            channel = 2 * targets.classes[image, place]  # red or blue
            inside = images[image, channel, top + 1 : bottom - 1, left + 1 : right - 1]
            self.assertTrue((inside > 0.9).all(), (image, place))

    def test_a_trimmed_batch_has_one_canvas_and_the_servers_padding(self) -> None:
        photos = load_photos(read_labels(self.photos, self.labels), 128, torch.device("cpu"))
        # Every other photo becomes an upright one, and the rest leave 8 rows of padding.
        photos.sizes[::2], photos.sizes[1::2] = torch.tensor([64, 128]), torch.tensor([128, 88])
        shapes = set()
        for _ in range(20):
            images, targets = draw_trimmed(photos, 4)
            shapes.add(images.shape[2:])
            is_wide = images.shape[3] == 128
            self.assertTrue((targets.classes[:, 0] == is_wide).all())  # the classes alternate too
            self.assertEqual(bool((images[:, :, 88:] == PADDING_LEVEL / 255).all()), is_wide)
        self.assertEqual(shapes, {(128, 64), (96, 128)})

    def test_hidden_files_are_no_pictures(self) -> None:
        pictures = find_pictures(self.photos)
        (self.photos / ".thumbnails").mkdir()
        for name in ("._0.png", ".thumbnails/0.png"):
            (self.photos / name).touch()
        self.assertEqual(find_pictures(self.photos), pictures)

    def test_a_photo_of_a_rare_class_is_repeated(self) -> None:
        names = ["fox"] + 79 * ["dog"]
        photos = [LabelledPhoto(Path(), [LabelledBox(name, (0, 0, 1, 1))]) for name in names]
        self.assertEqual(repeat_factors(Labels(["fox", "dog"], photos)), [2] + 79 * [1])
