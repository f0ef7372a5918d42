"""Our own reading of a level that OpenSlide shows, and the place at which to compare the two."""

import math
from collections.abc import Hashable, Sequence
from contextlib import closing
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from tifffile import COMPRESSION, PHOTOMETRIC, TiffPage

from wsi.formats.pages import Plane, layers_of
from wsi.formats.stored import SharedFile
from wsi.pixels import Colour, Pixels
from wsi.slide import Level, Slide

Rectangle = tuple[int, int, int, int]  # left, top, width and height


class NotDirectError(Exception):
    """Why a file is left to OpenSlide."""


class Candidate(NamedTuple):
    """Levels of one `encoding` decode alike. Without a `probe`, there is nothing to compare."""

    level: Level
    probe: Rectangle | None
    encoding: Hashable


class Region(NamedTuple):
    """Stored tiles that begin at this pixel of a level."""

    level: Level
    left: int = 0
    top: int = 0


def shared_file(slide: Slide) -> SharedFile:
    """The slide's file, open for as long as the slide is."""
    return slide.resources.enter_context(closing(SharedFile(slide.path)))


def of_page(slide: Slide, file: SharedFile, page: TiffPage) -> Candidate | None:
    if not page.is_tiled or page.shape[2:] != (3,):
        return None
    level = Plane(layers_of(file, page)).level(slide.path)
    # Raw samples have one reading only, and OpenSlide fails on some sizes of raw tile.
    is_raw = (page.compression, page.photometric) == (COMPRESSION.NONE, PHOTOMETRIC.RGB)
    probe = None if is_raw else most_detailed(page.databytecounts, level, level.stored_size)
    return Candidate(level, probe, (page.compression, page.photometric, page.is_jfif))


def most_detailed(lengths: Sequence[int], level: Level, tile: tuple[int, int]) -> Rectangle:
    """The stored tile that takes the most bytes."""
    width, height = tile
    row, column = divmod(int(np.argmax(lengths)), math.ceil(level.width / width))
    left, top = column * width, row * height
    return left, top, min(width, level.width - left), min(height, level.height - top)


def composed(shown: Level, regions: list[Region], background: Colour) -> Level:
    """A level of this one's size that shows regions. Where they overlap, the first is on top."""
    first = regions[0].level
    covers = first.width >= shown.width and first.height >= shown.height
    if covers and regions[0][1:] == (0, 0):
        return replace(first, width=shown.width, height=shown.height)

    def read(left: int, top: int, width: int, height: int) -> Pixels:
        met = [
            (region, part)
            for region in regions
            if (part := _part(region, left, top, width, height))
        ]
        if met and met[0][1][2:] == (width, height):
            return met[0][0].level.read(*met[0][1])
        pixels = np.full((height, width, 3), background, np.uint8)
        for region, (inner_left, inner_top, across, down) in reversed(met):
            window = pixels[region.top + inner_top - top :, region.left + inner_left - left :]
            window[:down, :across] = region.level.read(inner_left, inner_top, across, down)
        return pixels

    return Level(shown.width, shown.height, read, first.stored_size)


def _part(region: Region, left: int, top: int, width: int, height: int) -> Rectangle | None:
    """What a rectangle of the level takes of a region, in the region's own pixels."""
    left, top = left - region.left, top - region.top
    inner_left, inner_top = max(left, 0), max(top, 0)
    across = min(left + width, region.level.width) - inner_left
    down = min(top + height, region.level.height) - inner_top
    return (inner_left, inner_top, across, down) if across > 0 and down > 0 else None
