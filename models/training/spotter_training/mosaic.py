"""Geometric augmentation: each canvas shows one photo or four, zoomed, moved and mirrored."""

from typing import NamedTuple

import torch
from torch import Tensor

from .boxes import area, intersect
from .dataset import MAX_BOXES, Photos, Targets
from .family import to_network_input
from .randomness import chance, log_uniform, uniform

TILES = 4

_MOSAIC_SHARE = 0.55
_ZOOM = (0.65, 1.3)  # 1 just covers the tile
_STRETCH = (0.88, 1 / 0.88)
_MIN_VISIBLE_SHARE = 0.2
_MIN_BOX_AREA = 12


class _Layout(NamedTuple):
    """A point p of a tile's photo lands on the canvas at p * scale + shift."""

    split: Tensor  # [B, 2], where the tiles meet
    tiles: Tensor  # [B, TILES, 4], corners
    scale: Tensor  # [B, TILES, 2], negative in x for a mirrored photo
    shift: Tensor  # [B, TILES, 2]


def make_mosaics(photos: Photos, side: int) -> tuple[Tensor, Tensor, Targets]:
    """Turns B * TILES photos into B images, masks of where those show a photo, and targets."""
    sizes = photos.sizes.unflatten(0, (-1, TILES))
    layout = _draw_layout(sizes, side)
    images, is_photo = _paint(photos.pixels, sizes, layout, side)
    return images, is_photo, _move_targets(photos.targets, layout)


def _draw_layout(sizes: Tensor, side: int) -> _Layout:
    count, device = len(sizes), sizes.device
    # A split in the far corner leaves the whole canvas to the first tile.
    is_mosaic = chance(_MOSAIC_SHARE, (count, 1), device)
    split = (torch.where(is_mosaic, uniform(0.3, 0.7, (count, 2), device), 1) * side).round()
    tile = torch.arange(TILES, device=device)
    is_past_split = torch.stack([tile % 2 == 1, tile >= 2], -1)
    start = torch.where(is_past_split, split[:, None], 0)
    end = torch.where(is_past_split, side, split[:, None])

    room = (end - start).clamp(min=1)
    scale = (room / sizes).amax(-1, keepdim=True) * log_uniform(*_ZOOM, (count, TILES, 1), device)
    scale = scale * log_uniform(*_STRETCH, (count, TILES, 2), device)
    shift = start + (room - sizes * scale) * uniform(0, 1, (count, TILES, 2), device)

    is_mirrored = chance(0.5, (count, TILES, 1), device) & (torch.arange(2, device=device) == 0)
    shift = torch.where(is_mirrored, shift + sizes * scale, shift)
    return _Layout(split, torch.cat([start, end], -1), scale.where(~is_mirrored, -scale), shift)


def _paint(pixels: Tensor, sizes: Tensor, layout: _Layout, side: int) -> tuple[Tensor, Tensor]:
    count, photo_side = len(layout.split), pixels.shape[1]
    centres = torch.arange(side, device=pixels.device) + 0.5
    points = torch.stack(torch.meshgrid(centres, centres, indexing="xy"), -1)
    is_past_split = points > layout.split[:, None, None]
    tile = is_past_split[..., 0] + 2 * is_past_split[..., 1]
    canvas = torch.arange(count, device=pixels.device)[:, None, None]
    source = (points - layout.shift[canvas, tile]) / layout.scale[canvas, tile] / photo_side

    # A canvas's photos form one tall strip, so that one sampling pass paints all its tiles.
    strips = to_network_input(pixels.view(count, TILES * photo_side, photo_side, 3))
    within = source.clamp(0.5 / photo_side, 1 - 0.5 / photo_side)
    grid = torch.stack([within[..., 0], (within[..., 1] + tile) / TILES], -1) * 2 - 1
    images = torch.nn.functional.grid_sample(strips, grid, align_corners=False)
    is_photo = ((source >= 0) & (source <= sizes[canvas, tile] / photo_side)).all(-1)
    return images, is_photo[:, None]


def _move_targets(targets: Targets, layout: _Layout) -> Targets:
    boxes, classes, confidences = (column.unflatten(0, (-1, TILES)) for column in targets)
    scale, shift = layout.scale[:, :, None], layout.shift[:, :, None]
    first, second = boxes[..., :2] * scale + shift, boxes[..., 2:] * scale + shift
    whole = torch.cat([first.minimum(second), first.maximum(second)], -1)
    visible = intersect(whole, layout.tiles[:, :, None])
    is_kept = area(visible) > (_MIN_VISIBLE_SHARE * area(whole)).clamp(min=_MIN_BOX_AREA)

    confidences, places = (confidences * is_kept).flatten(1).topk(MAX_BOXES)
    boxes = visible.flatten(1, 2).take_along_dim(places[..., None], 1)
    return Targets(boxes, classes.flatten(1).gather(1, places), confidences)
