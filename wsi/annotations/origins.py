"""The corner that each viewer measures from, and whether regions bear that out.

It matters on a slide whose scanned area does not start at the corner of level 0.
"""

from collections.abc import Sequence

import numpy as np
import shapely

from wsi.annotations.regions import Region, Viewer, shapes_of
from wsi.grid import Grid
from wsi.options import Origin
from wsi.slide import Slide

CROPPING_VIEWERS: tuple[Viewer, ...] = ("QuPath", "HALO", "Digital Slide Archive")
_SAMPLED_POINTS = 4000
# The other origin is clearly better if it puts this much more of the regions on tissue.
_LEAST_GAIN, _LEAST_GAIN_AS_SHARE_OF_FIT = 0.05, 0.25


def qupath_origin(slide: Slide) -> tuple[int, int]:
    """The level-0 pixel that QuPath, as it is installed, calls 0, 0."""
    return slide.stated_origin


def corner_of(origin: Origin, slide: Slide) -> tuple[int, int]:
    """An origin in level-0 pixels."""
    return slide.bounds[:2] if origin == "scanned-area" else (0, 0)


def default_origin(viewer: Viewer, slide: Slide) -> Origin:
    """Where a viewer measures from, as it is installed."""
    return "scanned-area" if viewer in CROPPING_VIEWERS and any(slide.stated_origin) else "level-0"


def doubt_about_turn(viewer: Viewer | None, slide: Slide) -> str:
    """Why regions may lie at right angles to the slide. The way to state an origin must follow."""
    if viewer != "ImageScope" or slide.format != "leica":
        return ""
    return (
        "ImageScope shows Leica slides turned by 90°, which no origin undoes. Draw the regions in "
        "another viewer. If you know that these are not turned, state their origin with"
    )


def doubt_about(
    origin: Origin, regions: Sequence[Region], slide: Slide, grid: Grid, tissue: np.ndarray
) -> str:
    """The evidence, if regions fit the `tissue` of a grid clearly better from the other origin."""
    if not any(slide.bounds[:2]) or not len(grid):
        return ""
    other: Origin = "level-0" if origin == "scanned-area" else "scanned-area"
    # QuPath's starred classes, such as `Ignore*`, may well mark glass.
    places = _sample([one for one in regions if not one.label.endswith("*")] or regions)
    fit, other_fit = (
        _on_tissue(places + corner_of(each, slide), slide, grid, tissue) for each in (origin, other)
    )
    if other_fit - fit < max(_LEAST_GAIN, _LEAST_GAIN_AS_SHARE_OF_FIT * other_fit):
        return ""
    return (
        f"{fit:.0%} of the regions' area is on tissue if measured from the corner of {origin}, "
        f"and {other_fit:.0%} if from that of {other}."
    )


def _sample(regions: Sequence[Region]) -> np.ndarray:
    """Random points inside the regions, and always the same ones."""
    shapes, random = shapes_of(regions), np.random.default_rng(0)
    areas = shapely.area(shapely.envelope(shapes))
    chosen = random.choice(shapes, _SAMPLED_POINTS, p=areas / areas.sum())
    shapely.prepare(chosen)
    boxes = shapely.bounds(chosen)
    places = random.uniform(boxes[:, :2], boxes[:, 2:])
    return places[shapely.contains_xy(chosen, *places.T)]


def _on_tissue(places: np.ndarray, slide: Slide, grid: Grid, tissue: np.ndarray) -> float:
    within = places - slide.bounds[:2]
    scanned = within[((within >= 0) & (within < slide.bounds[2:])).all(axis=1)]
    nearest = np.rint((scanned - grid.extent / 2) / grid.stride).astype(int)
    columns, rows = np.clip(nearest, 0, (grid.columns - 1, grid.rows - 1)).T
    return float(tissue[rows * grid.columns + columns].sum()) / max(1, len(places))
