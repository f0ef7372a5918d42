"""Lay a pyramid over a slide: which of its levels are passed on, decoded or added."""

import math
from collections.abc import Iterator
from contextlib import ExitStack, closing
from pathlib import Path

from tiletrial_core.errors import InputError
from tiletrial_core.files import PathLike
from wsi.formats import open_slide
from wsi.formats.stored import SharedFile
from wsi.pixels import Pixels
from wsi.pyramid.colours import anonymous_profile
from wsi.pyramid.copy_file import is_copy, open_copy
from wsi.pyramid.geometry import Grid
from wsi.pyramid.layers import DecodedLayer, HalvedLayer, Layer, ReadTile, StoredLayer, Window
from wsi.pyramid.pyramid import Pyramid
from wsi.slide import Box, Level, Slide, StoredJpegs

_TILE_SIDES, _USUAL_TILE = range(64, 1025, 2), (256, 256)
# A level is added only if the file's next one is coarser than it by this much.
_LEAST_STEP = 1.4
_MOST_MISFIT = 3  # pixels
# What decoding may keep: OpenSlide's cache and index, and our own cache for one level.
_OPENSLIDE_BYTES, _LEVEL_PIXELS = 32_000_000, 10_000_000


def open_pyramid(path: PathLike, region: Box | None = None) -> Pyramid:
    """Open a slide or a study's copy of one. `region` is in level-0 pixels of the whole image."""
    if region is None and is_copy(Path(path)):
        return open_copy(Path(path))
    with ExitStack() as resources:
        slide = resources.enter_context(open_slide(path))
        builder = _Builder(slide, _area(slide, region), resources)
        layers = list(_with_halves(builder.layers()))
        profile, area, (x, y) = anonymous_profile(slide.icc_profile), builder.area, builder.corner
        if not builder.needs_slide:
            slide.close()
            slide.levels, slide.icc_profile, slide.stored_in = [], None, None
        margin = area.x - x, area.y - y
        return Pyramid(
            layers, area, margin, slide.mpp, profile, resources.pop_all(), builder.weight
        )


def _area(slide: Slide, region: Box | None) -> Box:
    width, height = slide.dimensions
    if region is None:
        x, y = max(0, slide.bounds.x), max(0, slide.bounds.y)
        return Box(x, y, min(slide.bounds.width, width - x), min(slide.bounds.height, height - y))
    x, y, across, down = map(int, region)
    if not (0 <= x < x + across <= width and 0 <= y < y + down <= height):
        raise InputError(
            f"{slide.path}: the region at x {x:,}, y {y:,}, of {across:,} × {down:,} pixels, does "
            f"not lie in the slide, which is {width:,} × {height:,}. Give it in level-0 pixels."
        )
    return Box(x, y, across, down)


def _with_halves(layers: list[Layer]) -> Iterator[Layer]:
    """The file's levels, with more in each gap and beyond the last, down to a single tile."""
    for layer, following in zip(layers, [*layers[1:], None], strict=True):
        limit = following.grid.downsample / _LEAST_STEP if following else math.inf
        yield layer
        while layer.grid.columns * layer.grid.rows > 1 and 2 * layer.grid.downsample <= limit:
            layer = HalvedLayer(layer)
            yield layer
        if layer.grid.columns * layer.grid.rows == 1:
            return


def _suits_browsers(size: tuple[int, int]) -> bool:
    return all(side in _TILE_SIDES for side in size)


class _Builder:
    """Makes the layers of a file's own levels, and notes what they will need."""

    def __init__(self, slide: Slide, area: Box, resources: ExitStack) -> None:
        self._slide, self.area, self._resources = slide, area, resources
        self._jpegs = [
            level.jpegs if level.jpegs and _suits_browsers(level.jpegs.size) else None
            for level in slide.levels
        ]
        self._files: dict[Path, SharedFile] = {}
        self.needs_slide, self.weight = False, 0
        self.corner = area.x, area.y
        if finest := self._jpegs[0]:
            self.corner = area.x - area.x % finest.size[0], area.y - area.y % finest.size[1]

    def layers(self) -> list[Layer]:
        layers: list[Layer] = []
        for level, jpegs in zip(self._slide.levels, self._jpegs, strict=True):
            if layers and not self._follows(level, layers[-1].grid):
                continue
            size = jpegs.size if jpegs else level.stored_size
            if layers and self.corner != self.area[:2]:
                size = layers[0].grid.tile_size  # so that no tile lies wholly in the margin
            layers.append(self._layer(level, jpegs, size if _suits_browsers(size) else _USUAL_TILE))
        if self.needs_slide and not all(level.direct for level in self._slide.levels):
            self.weight += _OPENSLIDE_BYTES
        return layers

    def _follows(self, level: Level, finer: Grid) -> bool:
        """Whether it is a step coarser, and has the slide's own shape, as a label would not."""
        downsample, (width, height) = self._slide.downsample(level), self._slide.dimensions
        misfit = max(abs(width / downsample - level.width), abs(height / downsample - level.height))
        return downsample >= _LEAST_STEP * finer.downsample and misfit <= _MOST_MISFIT

    def _layer(self, level: Level, jpegs: StoredJpegs | None, size: tuple[int, int]) -> Layer:
        downsample, area = self._slide.downsample(level), self.area
        left = min(round(self.corner[0] / downsample), level.width - 1)
        top = min(round(self.corner[1] / downsample), level.height - 1)
        right = max(left + 1, min(level.width, math.ceil((area.x + area.width) / downsample)))
        bottom = max(top + 1, min(level.height, math.ceil((area.y + area.height) / downsample)))
        grid = Grid(
            downsample=downsample,
            width=right - left,
            height=bottom - top,
            tile_width=size[0],
            tile_height=size[1],
        )
        window = Window(
            int((area.x - self.corner[0]) / downsample),
            int((area.y - self.corner[1]) / downsample),
            # At the image's own edge there is nothing to hide, and the stored tile can stay whole.
            grid.width if right < level.width else grid.columns * size[0],
            grid.height if bottom < level.height else grid.rows * size[1],
            self._slide.background,
        )
        if not jpegs or jpegs.size != size or left % size[0] or top % size[1]:
            return DecodedLayer(grid, window, self._reader(level, grid, left, top))
        fallback = None if all(jpegs.tiles.lengths) else self._reader(level, grid, left, top)
        first = left // size[0], top // size[1]
        layer = StoredLayer(grid, window, jpegs, self._file(jpegs.tiles.path).read, first, fallback)
        self.weight += 2 * layer.lengths.nbytes
        return layer

    def _file(self, path: Path) -> SharedFile:
        if path not in self._files:
            self._files[path] = self._resources.enter_context(closing(SharedFile(path)))
        return self._files[path]

    def _reader(self, level: Level, grid: Grid, left: int, top: int) -> ReadTile:
        """Reads the tiles of a grid that begins at this pixel of the level."""
        self.needs_slide = True
        (width, height), read_tile = grid.tile_size, level.read_tile
        if read_tile and level.stored_size == (width, height) and not left % width + top % height:
            return lambda column, row: read_tile(left // width + column, top // height + row)
        if level.direct:  # OpenSlide has one cache for all levels.
            kept = max(_LEVEL_PIXELS, math.prod(level.stored_size))
            self.weight += 3 * min(kept, level.width * level.height)

        def read(column: int, row: int) -> Pixels:
            across = min(width, grid.width - column * width)
            down = min(height, grid.height - row * height)
            return level.read(left + column * width, top + row * height, across, down)

        return read
