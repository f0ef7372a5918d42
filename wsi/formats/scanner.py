"""Every scanner's format, through OpenSlide, which is the reference for pixels."""

import math
import re
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
from openslide import OpenSlide, OpenSlideCache, OpenSlideError

from wsi.checksum import Stretches, rest_of
from wsi.formats.focus import sharpest_plane
from wsi.formats.samples import NotBrightfieldError
from wsi.pixels import UNSHIFT_REACH, Colour, Pixels, to_rgb, unshift
from wsi.slide import Box, Level, Slide, UnreadableError

_CACHE_BYTES = 24 << 20
# OpenSlide paints 4,096 pixels at a time, each from a corner of its own, and blends in 256ths.
_PIECE_SIDE, _BLEND_STEPS = 4000, 256
_STATE_THEIR_BOUNDS = ("mirax", "leica")
_SCALE_SOURCES = {"generic-tiff": "TIFF resolution tags", "dicom": "DICOM pixel spacing"}


def open_with_openslide(path: Path) -> Slide:
    """Open a slide that OpenSlide knows."""
    reader = _Reader(path)
    handle = reader.handle
    properties = dict(handle.properties)

    def number(name: str, default: float = 0.0) -> float:
        return float(properties.get(name, default))

    vendor = properties["openslide.vendor"]
    if "aperio.Dye" in properties:
        handle.close()
        raise NotBrightfieldError("its header describes fluorescence")
    levels = [
        Level(*size, partial(reader.read, index), _stored_size(properties, index), direct=False)
        for index, size in enumerate(handle.level_dimensions)
    ]
    slide = Slide(path, vendor, levels, background=reader.background)
    if vendor == "aperio":
        planes = _focal_planes(levels)
        slide.levels, slide.notes = sharpest_plane(planes.__getitem__, len(planes), stated=False)
    if "openslide.mpp-x" in properties:
        slide.stated_mpp = number("openslide.mpp-x"), number("openslide.mpp-y")
        slide.mpp_source = _SCALE_SOURCES.get(vendor, f"{vendor} header")
    if "openslide.bounds-width" in properties:
        slide.scanned = Box(*(int(number(f"openslide.bounds-{side}")) for side in Box._fields))
        if vendor in _STATE_THEIR_BOUNDS:
            slide.stated_origin = slide.scanned[:2]
    slide.centre_offset_nm = (
        number("hamamatsu.XOffsetFromSlideCentre"),
        number("hamamatsu.YOffsetFromSlideCentre"),
    )
    if "openslide.icc-size" in properties:
        slide.icc_profile = handle.read_region((0, 0), 0, (0, 0)).info.get("icc_profile")
    slide.resources.callback(lambda: reader.handle.close())
    return slide


def data_files(path: Path, vendor: str) -> list[Stretches]:
    """The files with a slide's pixels. MIRAX, VMS and VMU keep them beside the named one."""
    if vendor == "mirax":
        folder = path.with_suffix("")
        names = _ini_values(folder / "Slidedat.ini", r"FILE_\d+")
    elif vendor == "hamamatsu":
        folder, names = path.parent, _ini_values(path, r"ImageFile[(\d,)]*")
    else:
        return [rest_of(path)]
    return [rest_of(folder / name) for name in names]


def _ini_values(path: Path, key: str) -> list[str]:
    text = path.read_text("utf-8", "surrogateescape")
    return re.findall(rf"^{key} *= *(.*\S)", text, re.MULTILINE)


def _focal_planes(levels: list[Level]) -> list[list[Level]]:
    """OpenSlide lists the planes of an Aperio z-stack as levels of one size."""
    by_size: dict[tuple[int, int], list[Level]] = {}
    for level in levels:
        by_size.setdefault((level.width, level.height), []).append(level)
    count = len(by_size[levels[0].width, levels[0].height])
    complete = [alike[:count] for alike in by_size.values() if len(alike) >= count]
    return [list(plane) for plane in zip(*complete, strict=True)]


def _stored_size(properties: dict[str, str], level: int) -> tuple[int, int]:
    prefix = f"openslide.level[{level}].tile"
    return int(properties.get(f"{prefix}-width", 256)), int(properties.get(f"{prefix}-height", 256))


def _aim(start: int, downsample: float) -> tuple[int, int, float]:
    """Along one axis: what to ask OpenSlide for, the margin before `start`, and the miss in pixels.

    Undoing a blend takes a margin on the side that it drew from.
    """
    nearest = round(start * downsample)
    margin = min(start, UNSHIFT_REACH) if nearest < start * downsample else 0
    corner = nearest - round(margin * downsample)
    miss = corner / downsample - (start - margin)
    return corner, margin, math.trunc(miss * _BLEND_STEPS) / _BLEND_STEPS


class _Reader:
    def __init__(self, path: Path) -> None:
        self._path = path
        self.handle = self._open()
        self._downsamples = self.handle.level_downsamples
        # Leica's levels are read from the whole pixel below, and never blended.
        self._rounds_down = self.handle.properties["openslide.vendor"] == "leica"
        colour = self.handle.properties.get("openslide.background-color", "FFFFFF")
        red, green, blue = bytes.fromhex(colour)
        self.background: Colour = red, green, blue

    def _open(self) -> OpenSlide:
        handle = OpenSlide(self._path)
        handle.set_cache(OpenSlideCache(_CACHE_BYTES))
        return handle

    def read(self, level: int, left: int, top: int, width: int, height: int) -> Pixels:
        downsample = self._downsamples[level]
        if downsample.is_integer() or self._rounds_down:
            x, y = (math.ceil(side * downsample) for side in (left, top))
            return self._region(level, x, y, width, height)
        pixels = np.empty((height, width, 3), np.uint8)
        for row, column in product(range(0, height, _PIECE_SIDE), range(0, width, _PIECE_SIDE)):
            piece = pixels[row : row + _PIECE_SIDE, column : column + _PIECE_SIDE]
            piece[:] = self._unblurred(level, left + column, top + row, *piece.shape[1::-1])
        return pixels

    def _unblurred(self, level: int, left: int, top: int, width: int, height: int) -> Pixels:
        """OpenSlide takes only whole level-0 coordinates, which at a downsample of 4.0001 fall
        between the level's pixels. It then blends them, by an amount that depends on position.
        """
        downsample = self._downsamples[level]
        (x, before, across), (y, above, down) = (_aim(side, downsample) for side in (left, top))
        region = self._region(level, x, y, width + UNSHIFT_REACH, height + UNSHIFT_REACH)
        return unshift(region, across, down)[above : above + height, before : before + width]

    def _region(self, level: int, x: int, y: int, width: int, height: int) -> Pixels:
        place = (x, y), level, (width, height)
        try:
            region = self.handle.read_region(*place)
        except OpenSlideError:
            # After one error a handle refuses everything, so this one may be another thread's.
            self.handle = self._open()
            try:
                with self._open() as own:
                    region = own.read_region(*place)
            except OpenSlideError as error:
                raise UnreadableError(f"{self._path}: damaged image data ({error})") from error
        return to_rgb(np.asarray(region), self.background)
