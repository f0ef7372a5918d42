"""What is to be embedded of one slide, and the key under which its features are found again."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import wsi
from classifiers.features.coordinates import read_grid
from classifiers.features.places import Places, SlideFacts
from classifiers.features.slides.embedder import Embedder
from classifiers.features.store import key_of
from tiletrial_core.errors import InputError
from wsi.grid import ASK_FOR_SCALE, lay_grid, scale_problem
from wsi.tileset.cohort import given_scale
from wsi.tiling.plan import Request
from wsi.tiling.planner import plan_slide
from wsi.tiling.stream import damage_message

# A tool's last tiles may overhang the slide's edge, but they start on it.
_MOST_OFF_THE_SLIDE = 0.02


@dataclass(frozen=True)
class SlideOrder:
    """A slide and all that the user said of it. `mpp` is the sheet's, `grid` another tool's."""

    path: Path
    options: wsi.TileOptions
    mpp: float | None
    cohort_size: int
    grid: Path | None = None


@dataclass(frozen=True)
class KeyedSlide:
    """A slide whose header was read. Tiles are `extent` level-0 pixels, and `size` once cut."""

    order: SlideOrder
    key: str
    facts: SlideFacts
    extent: int
    size: int

    @property
    def microns(self) -> float:
        return self.extent * (self.facts.mpp or 0)


@dataclass(frozen=True)
class ChosenTiles:
    """`corners` are in the file's order, and `visits` is the order that reads them fastest."""

    corners: np.ndarray
    visits: np.ndarray
    inked: int = 0
    warnings: tuple[str, ...] = ()


def key_slide(order: SlideOrder, embedder: Embedder) -> KeyedSlide:
    """This looks at no tissue, so that a slide that was embedded before costs almost nothing."""
    with wsi.open_slide(order.path) as slide:
        mpp = order.mpp or given_scale(order.options, slide.mpp, order.cohort_size) or slide.mpp
        if not mpp:
            raise InputError(f"{slide.path} {scale_problem(slide)}. {ASK_FOR_SCALE}")
        facts = SlideFacts(str(order.path), slide.checksum, mpp, slide.dimensions)
        if order.grid:
            places, stated_size = _given_tiles(order.grid, slide, mpp)
            extent, size = round(places.extent), stated_size or order.options.size
            tiles: object = hashlib.sha256(places.corners.tobytes()).hexdigest()
        else:
            grid = lay_grid(slide, mpp, order.options)
            extent, size = grid.extent, grid.size
            tiles = grid.x, grid.y, grid.columns, grid.rows, order.options.max_ink
    key = key_of(
        facts.checksum, round(mpp, 6), extent, size, tiles, embedder.digest, embedder.views
    )
    return KeyedSlide(order, key, facts, extent, size)


def choose_tiles(keyed: KeyedSlide, slide: wsi.Slide, threads: int) -> ChosenTiles:
    """The given tiles, or else those on tissue. A slide with damage or with no tile is refused."""
    order = keyed.order
    if order.grid:
        corners = _given_tiles(order.grid, slide, keyed.facts.mpp)[0].corners
        # CLAM lists tiles column by column, which would decode most stored tiles several times.
        across, down = corners.T
        band = 4 * keyed.extent
        return ChosenTiles(corners, np.lexsort((across, down, across // band, down // band)))
    plan, _ = plan_slide(slide, Request(order.path, order.options, keyed.facts.mpp), threads)
    # Without their advice, which names the options of `tile`.
    warnings = tuple(warning.split(". ")[0].rstrip(".") + "." for warning in plan.warnings)
    if plan.damaged:
        raise wsi.UnreadableError(damage_message(order.path, plan.damaged))
    if not len(kept := plan.kept):
        raise InputError(" ".join([f"{order.path}:", *warnings, "Check the slide."]))
    visits = kept.searchsorted(np.concatenate(plan.grid.blocks(kept)))
    return ChosenTiles(np.array(plan.grid.corners(kept), np.int64), visits, plan.inked, warnings)


def _given_tiles(file: Path, slide: wsi.Slide, mpp: float | None) -> tuple[Places, int | None]:
    places, tiling = read_grid(file)
    places = places.in_pixels(mpp)
    stated, sides = tiling.slide.dimensions, slide.dimensions
    off = ((places.corners >= sides) | (places.corners <= -places.extent)).any(axis=1)
    if (stated and stated != sides) or off.mean() > _MOST_OFF_THE_SLIDE:
        raise InputError(
            f"{file} is of a slide of another size than {slide.path} ({sides[0]:,} × {sides[1]:,} "
            "pixels). Check that the two belong together."
        )
    if not tiling.extent:
        raise InputError(
            f"{file} does not say how large its tiles are. Give CLAM's coordinate file, which is "
            "in its folder 'patches'."
        )
    return places, tiling.size
