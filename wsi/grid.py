"""Where a slide's tiles lie."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from tiletrial_core.errors import InputError
from wsi.options import TileOptions
from wsi.slide import SCALE_TOLERANCE, Slide

Indices = NDArray[np.intp]

MOST_TILES = 20_000_000
# A block is one task: big enough that its borders cost little, small enough to share out evenly.
_BLOCK_PIXELS = (3840, 1024)


@dataclass(frozen=True)
class Grid:
    """Whole tiles, numbered row by row from the corner of the scanned area.

    `x`, `y`, `extent` and `stride` are level-0 pixels; `size` and `mpp` describe the finished tile.
    """

    x: int
    y: int
    extent: int
    stride: int
    columns: int
    rows: int
    size: int
    mpp: float | None
    block_columns: int
    block_rows: int

    def __len__(self) -> int:
        return self.columns * self.rows

    def corners(self, tiles: Indices) -> list[list[int]]:
        """The x and y of each of these tiles."""
        rows, columns = np.divmod(tiles, max(1, self.columns))
        return np.c_[self.x + columns * self.stride, self.y + rows * self.stride].tolist()

    def blocks(self, tiles: Indices) -> list[Indices]:
        """Group tiles by neighbourhood, so that reading a group decodes each stored tile once."""
        if not len(tiles):
            return []
        rows, columns = np.divmod(tiles, self.columns)
        block = rows // self.block_rows * self.columns + columns // self.block_columns
        order = np.argsort(block, kind="stable")
        return np.split(tiles[order], np.flatnonzero(np.diff(block[order])) + 1)

    def fractions(self, mask: np.ndarray, downsample: float) -> NDArray[np.float32]:
        """The share of each tile that a mask of the scanned area covers."""
        if not mask.any():
            return np.zeros(len(self), np.float32)
        sums = cv2.integral(mask.view(np.uint8))
        top, bottom = self._edges(self.rows, downsample, mask.shape[0])
        left, right = self._edges(self.columns, downsample, mask.shape[1])
        bands = sums[bottom] - sums[top]
        areas = np.outer(bottom - top, right - left)
        return ((bands[:, right] - bands[:, left]) / areas).astype(np.float32).ravel()

    def _edges(self, count: int, downsample: float, limit: int) -> tuple[Indices, Indices]:
        starts = np.arange(count) * self.stride
        low = np.minimum(np.rint(starts / downsample), limit - 1)
        high = np.clip(np.rint((starts + self.extent) / downsample), low + 1, limit)
        return low.astype(np.intp), high.astype(np.intp)


def lay_grid(slide: Slide, slide_mpp: float | None, options: TileOptions) -> Grid:
    """The grid for these options on a slide whose level 0 has this scale."""
    downsample = 1.0
    if options.target_mpp:
        if not slide_mpp:
            raise InputError(f"{slide.path} {scale_problem(slide)}. {ASK_FOR_SCALE}")
        downsample = _snapped(slide, options.target_mpp / slide_mpp)
    extent = max(1, round(options.size * downsample))
    stride = max(1, round((options.size - options.overlap) * downsample))
    x, y, width, height = slide.bounds
    columns, rows = (max(0, (side - extent) // stride + 1) for side in (width, height))
    if columns * rows > MOST_TILES:
        raise InputError(
            f"{slide.path} would have {columns * rows:,} tiles, over the limit of {MOST_TILES:,} "
            "for one slide. Give a larger --size or --mpp, or a smaller --overlap."
        )
    level = slide.level_for(downsample)
    block = level.span(max(1, round(stride / slide.downsample(level))), _BLOCK_PIXELS)
    mpp = slide_mpp and slide_mpp * extent / options.size
    return Grid(x, y, extent, stride, columns, rows, options.size, mpp, *block)


ASK_FOR_SCALE = (
    "Give the micrometres per pixel with --slide-mpp, or in the mpp column of a slide sheet."
)


def scale_problem(slide: Slide) -> str:
    """Why a slide has no `mpp`."""
    if slide.stated_mpp is None:
        return "states no scale"
    claim = " by ".join(dict.fromkeys(f"{side:.3g}" for side in slide.stated_mpp))
    return f"claims {claim} µm per pixel in its {slide.mpp_source}, which is not believable"


def _snapped(slide: Slide, downsample: float) -> float:
    """A level's own downsample, or a whole multiple of it, if one is near enough."""
    stored = slide.downsample(slide.level_for(downsample))
    nearest = stored * max(1, round(downsample / stored))
    return nearest if abs(nearest / downsample - 1) <= SCALE_TOLERANCE else downsample
