"""Augmentation keeps boxes on their objects, and sampling favours rare classes."""

from pathlib import Path

import torch
from spotter_training.dataset import load_photos, repeat_factors
from spotter_training.labels import LabelledBox, LabelledPhoto, Labels, read_labels
from spotter_training.mosaic import TILES, make_mosaics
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

    def test_a_photo_of_a_rare_class_is_repeated(self) -> None:
        names = ["fox"] + 79 * ["dog"]
        photos = [LabelledPhoto(Path(), [LabelledBox(name, (0, 0, 1, 1))]) for name in names]
        self.assertEqual(repeat_factors(Labels(["fox", "dog"], photos)), [2] + 79 * [1])
