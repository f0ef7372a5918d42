"""Give tiles the class of the regions that cover them."""

from collections.abc import Iterable, Sequence
from itertools import compress
from pathlib import Path

import numpy as np
import shapely

from tiletrial_core.names import NO_VALUE, name_key
from wsi.annotations import read_drawing
from wsi.annotations.detections import detections_that_count, nested
from wsi.annotations.label_masks import mask_shares
from wsi.annotations.origins import corner_of, default_origin, doubt_about, doubt_about_turn
from wsi.annotations.regions import Drawing, Frame, Region, Viewer, moved, shapes_of
from wsi.matching import MASK_SUFFIXES
from wsi.options import UNCLASSED, Origin, TileOptions, UnclearLabelsError
from wsi.slide import Slide
from wsi.tiling.plan import Plan, Request

# Shares that differ by less than this differ only by rounding.
_SLACK = 1e-6


def label_tiles(slide: Slide, request: Request, plan: Plan) -> None:
    """Label the tiles that a plan keeps, from the request's annotation file or label mask.

    A tile takes the class that covers most of it, if that is at least `min_label` and no tie.
    Tiles that meet no region at all take `unannotated`. All others stay unlabelled.
    """
    assert request.annotations
    is_mask = request.annotations.suffix.lower() in MASK_SUFFIXES
    (_label_by_mask if is_mask else _label_by_regions)(request.annotations, slide, request, plan)


def _label_by_mask(path: Path, slide: Slide, request: Request, plan: Plan) -> None:
    plan.origin, shares = mask_shares(path, slide, request.options, plan.grid, plan.kept)
    if not shares:
        plan.warnings.append(f"{path} marks none of the tissue, and labels no tile.")
        return
    outside, numbers = _number_classes(path, list(shares), request.options, plan)
    merged = (
        (number, np.sum(list(compress(shares.values(), numbers == number)), axis=0))
        for number in np.unique(numbers)
    )
    _decide(merged, outside, request.options, plan)


def _label_by_regions(path: Path, slide: Slide, request: Request, plan: Plan) -> None:
    options, grid = request.options, plan.grid
    # Across and down apart: half a per cent between them is hundreds of pixels at the edge.
    mpp = request.mpp or (slide.stated_mpp if slide.mpp else None)
    frame = Frame(slide.stated_origin, slide.dimensions, mpp, slide.centre_offset_nm)
    drawing = read_drawing(path, frame)
    regions = _by_priority(path, drawing, options)
    if not regions:  # An export that went wrong must not turn a tumour into `unannotated`.
        plan.warnings.append(f"{path} holds no area, and labels no tile.")
        return
    plan.origin = origin = _origin(drawing.viewer, regions, slide, request, plan)
    shapes = shapes_of(moved(regions, corner_of(origin, slide)))
    drawn = [region.label or UNCLASSED for region in regions]
    outside, numbers = _number_classes(path, drawn, options, plan)

    x, y, width, height = slide.bounds
    scanned = shapely.box(x, y, x + width, y + height)
    if off_slide := int(np.count_nonzero(~shapely.intersects(shapes, scanned))):
        # A wrong file meets the slide only by chance, and what it leaves out says nothing.
        is_wrong = 2 * off_slide > len(regions)
        plan.warnings.append(
            f"{off_slide:,} of the {len(regions):,} regions in {path} lie outside it"
            f"{', so no tile is labelled' * is_wrong}. Check that they were drawn on this slide."
        )
        if is_wrong:
            return

    corners = np.array(grid.corners(plan.kept), float).reshape(-1, 2)
    squares = shapely.box(*corners.T, *(corners + grid.extent).T)
    touching, classes, areas = _coverage(squares, shapes, numbers)
    shares = (
        (number, np.bincount(touching[ours], areas[ours], len(squares)) / grid.extent**2)
        for number in np.unique(classes)
        for ours in [classes == number]
    )
    _decide(shares, outside, options, plan)


def _origin(
    viewer: Viewer, regions: Sequence[Region], slide: Slide, request: Request, plan: Plan
) -> Origin:
    """The origin that the user stated, or the viewer's unless the tissue speaks against it."""
    stated = request.options.annotation_origin
    origin = stated or default_origin(viewer, slide)
    if not stated and (turned := doubt_about_turn(viewer, slide)):
        raise UnclearLabelsError(
            f"{request.annotations}: {turned} --annotation-origin level-0 or scanned-area."
        )
    if doubt := doubt_about(origin, regions, slide, plan.grid, plan.tissue):
        if not stated:
            raise UnclearLabelsError(
                f"{request.annotations}: {doubt} Say which is right with --annotation-origin "
                "level-0 or scanned-area, or for single slides in the annotation_origin column of "
                "a slide sheet."
            )
        plan.warnings.append(f"{request.annotations}: {doubt} Look at its overview.")
    return origin


def _renamed(drawn: Iterable[str], options: TileOptions) -> dict[str, str]:
    """The label that each class gives, which is empty if it gives none."""
    renamed = {name_key(old): new.strip() for old, new in options.rename.items()}
    # QuPath marks the classes that are no tissue's, `Ignore*` and `Region*`, with a star.
    return {name: renamed.get(name_key(name), "" if name.endswith("*") else name) for name in drawn}


def _number_classes(
    path: Path, drawn: Sequence[str], options: TileOptions, plan: Plan
) -> tuple[int, np.ndarray]:
    """Set a plan's classes. Return the number of `unannotated`, and of each class as drawn."""
    labels = _renamed(dict.fromkeys(drawn), options)
    plan.drawn = list(filter(None, labels))
    for name, label in labels.items():
        if label and label in NO_VALUE:
            raise UnclearLabelsError(
                f"{path} has the class {label}, which tables take for an empty cell. Give it "
                f"another name with --rename '{name}=NAME', or none with --rename '{name}='."
            )
    # Class 0 is unlabelled. Names that differ only in case or spacing are one class.
    spellings: dict[str, str] = {}
    for label in ("", options.unannotated or "", *labels.values()):
        spellings.setdefault(name_key(label), label)
    plan.classes = list(spellings.values())
    by_key = {key: number for number, key in enumerate(spellings)}
    number_of = {name: by_key[name_key(label)] for name, label in labels.items()}
    return by_key[name_key(options.unannotated or "")], np.array(
        [number_of[name] for name in drawn]
    )


def _decide(
    shares: Iterable[tuple[int, np.ndarray]], outside: int, options: TileOptions, plan: Plan
) -> None:
    """Label the kept tiles, given each class's number and its share of each of them."""
    tiles = plan.kept
    plan.label[tiles] = outside
    best, runner_up = np.zeros((2, len(tiles)))
    for number, share in shares:
        plan.label[tiles[share > np.maximum(best, _SLACK)]] = number
        runner_up = np.maximum(runner_up, np.minimum(best, share))
        best = np.maximum(best, share)
    undecided = (best < options.min_label - _SLACK) | (best - runner_up < _SLACK)
    plan.label[tiles[undecided & (best > _SLACK)]] = 0
    plan.label_fraction[tiles] = best


def _by_priority(path: Path, drawing: Drawing, options: TileOptions) -> list[Region]:
    """The regions that count, in the order in which they hide each other.

    A class beats none, and then the smaller wins. Detections yield to annotations unless the
    user says to use them.
    """
    annotations = drawing.annotations
    detections = [] if options.detections == "ignore" else detections_that_count(drawing)
    regions = [*annotations, *detections]
    yields = np.zeros(len(regions), bool)
    if options.detections is None and annotations and detections:
        _refuse_contradictions(path, annotations, detections, options)
        yields[len(annotations) :] = True
    lacks_class = np.array([not region.label for region in regions])
    order = np.lexsort((shapely.area(shapes_of(regions)), yields, lacks_class))
    return [regions[index] for index in order]


def _refuse_contradictions(
    path: Path, annotations: Sequence[Region], detections: Sequence[Region], options: TileOptions
) -> None:
    """A detection may refine the annotation around it, or be a model's error. We cannot know."""
    for outer, inner in sorted(nested(annotations, detections)):
        labels = _renamed((outer, inner), options)
        if outer and name_key(labels[outer]) != name_key(labels[inner]):
            raise UnclearLabelsError(
                f"{path} has detections of the class {inner} inside an annotation of the class "
                f"{outer}. Give --detections use to label tiles by them, or --detections ignore."
            )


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
