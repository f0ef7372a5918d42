"""The corner that a file's coordinates are measured from: stated, beyond doubt, or asked for."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import shapely

from tiletrial_core.errors import InputError
from wsi.annotations.origins import corner_of, default_origin, doubt_about, doubt_about_turn
from wsi.annotations.regions import Region, Viewer, shapes_of
from wsi.grid import lay_grid
from wsi.options import Origin, TileOptions
from wsi.overlays.raster import edges_of
from wsi.overlays.tissue import find_tissue
from wsi.slide import Slide

ORIGINS: tuple[Origin, ...] = ("level-0", "scanned-area")
# Shares of the shapes that miss the slide: a stray or two, and too many for the right origin.
_FEW, _MANY = 0.02, 0.5
_CHECKED_TILE = 128


def corner_for(
    edges: np.ndarray, slide: Slide, stated: Origin | None, source: Path, key: str
) -> tuple[int, int]:
    """The origin of boxes (left, top, right, bottom) by an unknown program. `key` states it."""
    if not len(edges):
        return 0, 0
    if not stated and any(slide.bounds[:2]):
        stated = _only_possible(edges, slide, source, key)
    corner = corner_of(stated or "level-0", slide)
    placed = edges + np.tile(corner, 2)
    if (
        _share_outside(placed, (0, 0, *slide.dimensions)) > _FEW
        or _share_outside(placed, edges_of(slide.bounds)) >= _MANY
    ):
        (left, top), (right, bottom) = edges[:, :2].min(axis=0), edges[:, 2:].max(axis=0)
        raise InputError(
            f"{source} reaches from {left:,.0f}, {top:,.0f} to {right:,.0f}, {bottom:,.0f}, which "
            f"is not on {slide.path} ({slide.bounds.width:,} × {slide.bounds.height:,} pixels). "
            "Check that it is this slide's, in level-0 pixels"
            + (f", and that {key} is right." if any(slide.bounds[:2]) else ".")
        )
    return corner


def corner_for_regions(
    regions: Sequence[Region],
    viewer: Viewer | None,
    slide: Slide,
    stated: Origin | None,
    source: Path,
    key: str,
) -> tuple[int, int]:
    """The same for regions. A known viewer's origin holds unless the tissue speaks against it."""
    if regions and not stated and (turned := doubt_about_turn(viewer, slide)):
        raise InputError(f'{source}: {turned} {key} = "level-0" or "scanned-area".')
    if viewer and regions and not stated and any(slide.bounds[:2]):
        stated = default_origin(viewer, slide)
        grid, tissue = lay_grid(slide, None, TileOptions(size=_CHECKED_TILE)), find_tissue(slide)
        shares = grid.fractions(tissue.values, tissue.cell[0])
        if doubt := doubt_about(stated, regions, slide, grid, shares):
            raise InputError(f"{source}: {doubt} {ask_for_origin(key)}")
    return corner_for(shapely.bounds(shapes_of(regions)), slide, stated, source, key)


def ask_for_origin(key: str) -> str:
    return f'Say which is right with {key} = "level-0" or "scanned-area".'


def _only_possible(edges: np.ndarray, slide: Slide, source: Path, key: str) -> Origin:
    scanned = edges_of(slide.bounds)
    outside = {x: _share_outside(edges + np.tile(corner_of(x, slide), 2), scanned) for x in ORIGINS}
    better, worse = sorted(ORIGINS, key=outside.__getitem__)
    if outside[better] >= _MANY or (outside[better] <= _FEW and outside[worse] >= _MANY):
        return better
    raise InputError(
        f"{source} could be measured from the corner of level 0, as OpenSlide does, or from that "
        f"of the scanned area, which on {slide.path} is at {scanned[0]:,}, {scanned[1]:,}. "
        + ask_for_origin(key)
    )


def _share_outside(edges: np.ndarray, frame: tuple[int, ...]) -> float:
    return float(((edges[:, 2:] <= frame[:2]) | (edges[:, :2] >= frame[2:])).any(axis=1).mean())
