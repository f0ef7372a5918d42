"""The one interface behind which every slide format stands.

There are two coordinate frames. Plain `x` and `y` are level-0 pixels from the corner of the whole
image, as in OpenSlide; `left` and `top` are pixels of one level.
"""

import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import simplejpeg

from tiletrial_core.errors import InputError
from wsi.checksum import Stretches, checksum_of, rest_of
from wsi.pixels import WHITE, Colour, Pixels, average_down, fitted, resample
from wsi.scale import LEAST_MPP, MOST_MPP
from wsi.scenes import split_scene

# Scales this close are one scale: resampling by so little would only blur.
SCALE_TOLERANCE = 0.02
MOST_PIXELS_AT_ONCE = 170_000_000
STORED_TILES_ACROSS_A_BLOCK = 4


class UnreadableError(InputError):
    """Stored pixels cannot be decoded."""


class Box(NamedTuple):
    """A rectangle in level-0 pixels."""

    x: int
    y: int
    width: int
    height: int


class StoredJpegs(NamedTuple):
    """Where a level's colour JPEG tiles lie, row by row. A tile that was left out has no length."""

    tiles: Stretches
    size: tuple[int, int]
    columns: int
    tables: bytes | None
    rgb: bool


@dataclass(frozen=True)
class Level:
    """One layer of the pyramid. `read(left, top, width, height)` is only asked for its inside.

    `read_tile(column, row)` decodes one stored tile and, unlike `read`, keeps nothing.
    `direct` says that tiletrial decodes it, and not OpenSlide.
    """

    width: int
    height: int
    read: Callable[[int, int, int, int], Pixels] = field(repr=False)
    stored_size: tuple[int, int] = (256, 256)
    read_tile: Callable[[int, int], Pixels] | None = field(default=None, repr=False)
    jpegs: StoredJpegs | None = field(default=None, repr=False)
    direct: bool = True

    def span(self, step: int, least: tuple[int, int]) -> tuple[int, int]:
        """How many steps across and down make a block that cuts few stored tiles in two."""
        width, height = self.stored_size
        return (
            _steps_in_block(step, width, least[0], STORED_TILES_ACROSS_A_BLOCK),
            _steps_in_block(step, height, least[1], 1),
        )


@dataclass(frozen=True)
class Overview:
    """The scanned area at low resolution. `unread` marks where the file is damaged."""

    pixels: Pixels
    downsample: float
    unread: np.ndarray


@dataclass
class Slide:
    """An open slide. It holds no label or macro image and no header text.

    `stated_mpp` is whatever the file claims, across and down; `mpp` is that claim if believable.
    `notes` tell the user of choices made in reading it, such as the focal plane.
    `path` opens this very slide again, even if it is one scene of a file.
    `stated_origin` is the corner of `bounds` where the scanner recorded one (MIRAX, Leica), which
    viewers crop to. It is (0, 0) where `bounds` only follows from which tiles are missing.
    """

    path: Path
    format: str
    levels: list[Level]
    why_not_direct: str = ""
    notes: list[str] = field(default_factory=list)
    stated_mpp: tuple[float, float] | None = None
    mpp_source: str = ""
    scanned: Box | None = None
    stated_origin: tuple[int, int] = (0, 0)
    centre_offset_nm: tuple[float, float] = (0.0, 0.0)
    background: Colour = WHITE
    icc_profile: bytes | None = field(default=None, repr=False)
    stored_in: Callable[[], list[Stretches]] | None = field(default=None, repr=False)
    resources: ExitStack = field(default_factory=ExitStack, repr=False)

    @cached_property
    def checksum(self) -> str:
        """The same for a renamed copy, and different for every other slide or scene."""
        file, scene = split_scene(self.path)
        try:
            return checksum_of(self.stored_in() if self.stored_in else [rest_of(file)], scene)
        except OSError as error:
            raise UnreadableError(f"{self.path}: {error.strerror}. Check the path.") from error

    @property
    def direct(self) -> bool:
        """Whether tiletrial decodes the finest level. If not, `why_not_direct` may say why."""
        return self.levels[0].direct

    @property
    def dimensions(self) -> tuple[int, int]:
        """Width and height of level 0."""
        return self.levels[0].width, self.levels[0].height

    @property
    def bounds(self) -> Box:
        """The part of level 0 that was scanned."""
        return self.scanned or Box(0, 0, *self.dimensions)

    @property
    def mpp(self) -> float | None:
        """Micrometres per level-0 pixel, or None if missing, absurd or not square."""
        across, down = self.stated_mpp or (0.0, 0.0)
        square = math.isclose(across, down, rel_tol=SCALE_TOLERANCE)
        return across if square and LEAST_MPP <= across <= MOST_MPP else None

    def downsample(self, level: Level) -> float:
        """Level-0 pixels per pixel of a level; 4 where only rounded sizes made it 4.0001."""
        width, height = self.dimensions
        ratio = (width / level.width + height / level.height) / 2
        whole = max(1, round(ratio))
        is_whole = max(abs(width / whole - level.width), abs(height / whole - level.height)) < 1.5
        return whole if is_whole else ratio

    def level_for(self, downsample: float) -> Level:
        """The smallest level that has the detail for this downsample."""
        limit = downsample * (1 + SCALE_TOLERANCE)
        fine_enough = [level for level in self.levels if self.downsample(level) <= limit]
        return min(fine_enough, key=lambda level: level.width, default=self.levels[0])

    def read_region(
        self, x: int, y: int, width: int, height: int, size: int | tuple[int, int] | None = None
    ) -> Pixels:
        """A rectangle of level 0 as an RGB array, resampled to `size` (width, height) if given.

        Beyond the slide's edge there is background. Damaged data raise `UnreadableError`.
        """
        size = (size, size) if isinstance(size, int) else size or (width, height)
        return self.reader(width, height, size)(x, y)

    def reader(
        self, width: int, height: int, size: tuple[int, int]
    ) -> Callable[[int, int], Pixels]:
        """`read_region` as a function of x and y, for many regions of one shape."""
        if min(width, height, *size) < 1:
            raise InputError(f"{self.path}: a region needs a width and a height of 1 or more.")
        level = self.level_for(min(width / size[0], height / size[1]))
        downsample = self.downsample(level)
        across, down = max(1, round(width / downsample)), max(1, round(height / downsample))

        def read(x: int, y: int) -> Pixels:
            left, top = round(x / downsample), round(y / downsample)
            return resample(self.read_level(level, left, top, across, down), size)

        return read

    def read_level(self, level: Level, left: int, top: int, width: int, height: int) -> Pixels:
        """A rectangle in a level's own pixels, with background beyond its edge."""
        if width * height > MOST_PIXELS_AT_ONCE:
            raise InputError(
                f"{self.path}: {width:,} × {height:,} pixels are over the limit of "
                f"{MOST_PIXELS_AT_ONCE:,} for one read. Ask for a smaller region."
            )
        inner_left, inner_top = max(left, 0), max(top, 0)
        inner_width = min(left + width, level.width) - inner_left
        inner_height = min(top + height, level.height) - inner_top
        if (inner_width, inner_height) == (width, height):
            return level.read(left, top, width, height)
        pixels = np.full((height, width, 3), self.background, np.uint8)
        if inner_width > 0 and inner_height > 0:
            window = pixels[inner_top - top :, inner_left - left :][:inner_height, :inner_width]
            window[:] = level.read(inner_left, inner_top, inner_width, inner_height)
        return pixels

    def overview(self, longest_side: int = 1024) -> Pixels:
        """The whole of `bounds` as an RGB array, at most this many pixels along."""
        longest_side = min(longest_side, max(self.bounds[2:]))
        pixels = self.shrunk(max(self.bounds[2:]) / longest_side).pixels
        return average_down(pixels, fitted(self.bounds[:1:-1], longest_side))

    def shrunk(self, most_downsample: float, threads: int = 1) -> Overview:
        """The whole of `bounds` at a cheap downsample up to this one, read in bounded memory."""
        level = self.level_for(most_downsample)
        level_downsample = self.downsample(level)
        ratio = most_downsample * (1 + SCALE_TOLERANCE) / level_downsample
        factor = 2 ** max(0, int(math.log2(ratio)))
        downsample = level_downsample * factor
        shape = [math.ceil(side / downsample) for side in (self.bounds.height, self.bounds.width)]
        overview = Overview(np.empty((*shape, 3), np.uint8), downsample, np.zeros(shape, bool))
        across, down = level.span(factor, (2048, 256))

        def fill_band(top: int) -> None:
            for left in range(0, shape[1], across):
                width, height = min(across, shape[1] - left), min(down, shape[0] - top)
                self._fill(overview, level, left, top, width, height)

        bands = range(0, shape[0], down)
        if threads == 1:
            list(map(fill_band, bands))
        else:
            with ThreadPoolExecutor(threads) as pool:
                list(pool.map(fill_band, bands))
        return overview

    def _fill(
        self, overview: Overview, level: Level, left: int, top: int, width: int, height: int
    ) -> None:
        """Fill a block of the overview, closing in on damage and reading around it."""
        downsample = self.downsample(level)
        factor = max(1, round(overview.downsample / downsample))
        window = np.s_[top : top + height, left : left + width]
        try:
            pixels = self.read_level(
                level,
                round((self.bounds.x + left * overview.downsample) / downsample),
                round((self.bounds.y + top * overview.downsample) / downsample),
                width * factor,
                height * factor,
            )
            overview.pixels[window] = average_down(pixels, (width, height))
        except UnreadableError:
            if max(width, height) > 1 and max(width, height) * factor > 128:
                for block in _halves(left, top, width, height):
                    self._fill(overview, level, *block)
            elif level is not self.levels[0]:
                finer = self.levels[self.levels.index(level) - 1]
                self._fill(overview, finer, left, top, width, height)
            else:
                overview.pixels[window] = self.background
                overview.unread[window] = True

    def _repr_jpeg_(self) -> bytes:
        """What a notebook shows."""
        return simplejpeg.encode_jpeg(self.overview(640))

    def close(self) -> None:
        """Let go of the slide's files."""
        self.resources.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _steps_in_block(step: int, stored: int, least_pixels: int, least_stored: int) -> int:
    period = math.lcm(step, stored) // step
    if period > 16:  # A block then cuts a stored tile at each end, so it should span several.
        return math.ceil(max(least_pixels, least_stored * stored) / step)
    return math.ceil(least_pixels / (step * period)) * period


def _halves(left: int, top: int, width: int, height: int) -> list[tuple[int, int, int, int]]:
    if width >= height:
        half = width // 2
        return [(left, top, half, height), (left + half, top, width - half, height)]
    half = height // 2
    return [(left, top, width, half), (left, top + half, width, height - half)]
