"""Give tiles the class of the regions that cover them."""

import numpy as np
import shapely

from tiletrial_core.names import fold
from wsi.annotations import read_regions
from wsi.annotations.regions import Frame, Region
from wsi.options import UNCLASSED
from wsi.plan import Plan, Request
from wsi.slide import Slide

# Shares that differ by less than this differ only by rounding.
_SLACK = 1e-6


def label_tiles(slide: Slide, request: Request, plan: Plan) -> None:
    """Label the tiles that a plan keeps, from the request's annotation file.

    A tile takes the class that covers most of it, if that is at least `min_label` and no tie.
    Tiles that meet no region at all take `unannotated`. All others stay unlabelled.
    """
    assert request.annotations
    options, grid = request.options, plan.grid
    # Across and down apart: half a per cent between them is hundreds of pixels at the edge.
    mpp = request.mpp or (slide.stated_mpp if slide.mpp else None)
    frame = Frame(slide.bounds[:2], slide.dimensions, mpp, slide.centre_offset_nm)
    regions = _by_priority(read_regions(request.annotations, frame))
    if not regions:  # An export that went wrong must not turn a tumour into `unannotated`.
        plan.warnings.append(f"{request.annotations} holds no area, and labels no tile.")
        return
    shapes = np.array([region.shape for region in regions], object)

    # Class 0 is unlabelled. Names that differ only in case or spacing are one class.
    renamed = {fold(old): new.strip() for old, new in options.rename.items()}
    drawn = [region.label or UNCLASSED for region in regions]
    plan.drawn = list(dict.fromkeys(drawn))
    # QuPath marks the classes that are no tissue's, `Ignore*` and `Region*`, with a star.
    names = [renamed.get(fold(name), "" if name.endswith("*") else name) for name in drawn]
    names = ["", options.unannotated or "", *names]
    spellings: dict[str, str] = {}
    names = [spellings.setdefault(fold(name), name) for name in names]
    plan.classes = list(spellings.values())
    number_of = {name: number for number, name in enumerate(plan.classes)}
    _, outside, *numbers = (number_of[name] for name in names)

    off_slide = np.count_nonzero(~shapely.intersects(shapes, shapely.box(0, 0, *slide.dimensions)))
    if off_slide:
        plan.warnings.append(
            f"{off_slide:,} of the {len(regions):,} regions in {request.annotations} lie outside "
            "it. Check that they were drawn on this slide."
        )
        if off_slide == len(regions):
            return  # the wrong file, so what it leaves out says nothing either

    tiles = plan.kept
    corners = np.array(grid.corners(tiles), float).reshape(-1, 2)
    squares = shapely.box(*corners.T, *(corners + grid.extent).T)
    touching, classes, areas = _coverage(squares, shapes, np.array(numbers, int))
    plan.label[tiles] = outside
    best, runner_up = np.zeros((2, len(tiles)))
    for number in np.unique(classes):
        ours = classes == number
        share = np.bincount(touching[ours], areas[ours], len(tiles)) / grid.extent**2
        plan.label[tiles[share > np.maximum(best, _SLACK)]] = number
        runner_up = np.maximum(runner_up, np.minimum(best, share))
        best = np.maximum(best, share)
    undecided = (best < options.min_label - _SLACK) | (best - runner_up < _SLACK)
    plan.label[tiles[undecided & (best > _SLACK)]] = 0
    plan.label_fraction[tiles] = best


def _by_priority(regions: list[Region]) -> list[Region]:
    """Where regions overlap, one with a class beats one without, and then the smaller wins."""
    areas = shapely.area([region.shape for region in regions])
    order = np.lexsort((areas, [not region.label for region in regions]))
    return [regions[index] for index in order]


def _coverage(
    squares: np.ndarray, shapes: np.ndarray, classes: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Pieces of squares as (square, class, area). Earlier shapes hide later ones."""
    shapely.prepare(shapes)
    shape_of, square_of = shapely.STRtree(squares).query(shapes, "intersects")
    partial = ~shapely.contains_properly(shapes[shape_of], squares[square_of])
    first_to_fill = np.full(len(squares), len(shapes))
    np.minimum.at(first_to_fill, square_of[~partial], shape_of[~partial])
    shows = shape_of <= first_to_fill[square_of]
    shape_of, square_of, partial = shape_of[shows], square_of[shows], partial[shows]
    # Cutting first keeps every later step to the few vertices that lie in one square.
    pieces = squares[square_of]
    pieces[partial] = shapely.intersection(shapes[shape_of[partial]], pieces[partial])
    areas = shapely.area(pieces)

    upper, lower = _overlapping(pieces, square_of)
    visible = pieces.copy()
    # Each round takes one more piece from above out of every piece that still has one.
    while len(lower):
        hidden, first = np.unique(lower, return_index=True)
        visible[hidden] = shapely.difference(visible[hidden], pieces[upper[first]])
        areas[hidden] = shapely.area(visible[hidden])
        remaining = areas[lower] > 0
        remaining[first] = False
        upper, lower = upper[remaining], lower[remaining]
    return square_of, classes[shape_of], areas


def _overlapping(pieces: np.ndarray, square_of: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The pairs of pieces that overlap within one square, the earlier piece first."""
    upper, lower = shapely.STRtree(pieces).query(pieces)
    candidate = (upper < lower) & (square_of[upper] == square_of[lower])
    upper, lower = upper[candidate], lower[candidate]
    meeting = shapely.intersects(pieces[upper], pieces[lower])
    return upper[meeting], lower[meeting]
