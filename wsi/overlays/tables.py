"""Per-tile scores: anyone's table, or the one that `predict` wrote for a slide."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from tiletrial_core.errors import InputError
from tiletrial_core.names import SCORES_FILE, name_key
from tiletrial_core.tables.sheets import Sheet, read_sheet
from wsi.grid import scale_problem
from wsi.overlays import heat_maps, raster
from wsi.overlays.options import OverlayOptions
from wsi.overlays.overlay import Overlay
from wsi.overlays.registration import corner_for
from wsi.overlays.score_names import class_to_show, score_names
from wsi.overlays.tissue import find_tissue
from wsi.slide import Box, Slide

MOST_TILES = 2_000_000
_CHECKSUM = "slide_checksum"
_IN_MICRONS = ("x_um", "y_um", "extent_um")
_COLUMNS = ("x", "y", "extent", "width", "height", "slide", _CHECKSUM, *_IN_MICRONS)
_ALIASES = {
    **dict.fromkeys(("left", "min_x", "minx", "x_min", "xmin", "coord_x", "x_coord"), "x"),
    **dict.fromkeys(("top", "min_y", "miny", "y_min", "ymin", "coord_y", "y_coord"), "y"),
    **dict.fromkeys(("patch_size_level0", "tile_size", "patch_size"), "extent"),
    **dict.fromkeys(("slide_id", "slide_name"), "slide"),
}
_ENOUGH_TO_JUDGE, _MOST_OVERLAP, _HARDLY_ANY = 20, 16, 0.1


def read_tiles(source: Path, slide: Slide, name: str) -> Sheet:
    """The rows of this slide, from a table or a prediction's folder."""
    if source.is_dir():
        if not (listing := source / "slides.csv").exists():
            raise InputError(
                f"{source} is a folder, but not one that `tiletrial predict` wrote for slides. "
                "Give such a folder, or the file of this slide's scores, outlines or heat map."
            )
        listed = _own_rows(read_sheet(listing, _COLUMNS), slide, name).rows["slide"].iloc[0]
        source = source / "slides" / listed / SCORES_FILE
    return _own_rows(read_sheet(source, _COLUMNS, _ALIASES), slide, name)


def of_table(sheet: Sheet, slide: Slide, options: OverlayOptions, area: Box) -> Overlay:
    source = Path(sheet.name)
    # Some tools place tiles in micrometres, from the corner of level 0.
    in_microns = set(_IN_MICRONS) <= set(sheet.rows) and "x" not in sheet.rows
    if in_microns:
        sheet = _in_pixels(sheet, slide)
    sheet.require_values("x", "y")
    if len(sheet.rows) > MOST_TILES:
        raise InputError(f"{source} has over {MOST_TILES:,} tiles of one slide. Use larger tiles.")
    if not (columns := score_names(sheet.rows, options)):
        raise InputError(
            f"{source} has no column 'score' or 'score_CLASS'. Rename the column of scores, or "
            "name it with overlay_class."
        )
    label = class_to_show(columns, options, source)
    scores = sheet.numbers(columns[label])
    corners = np.c_[sheet.numbers("x"), sheet.numbers("y")]
    sides = _sides(sheet, options)
    if (unplaced := ~(np.isfinite(corners) & (sides >= 1)).all(axis=1)).any():
        raise sheet.error(sheet.rows.index[unplaced][0], "the tile has no place or no size.")
    if not (scored := ~np.isnan(scores)).any():
        raise InputError(f"{source}: {columns[label]!r} is empty. Fill in the tiles' scores.")
    corners, sides, scores = corners[scored], sides[scored], scores[scored]

    is_ours = _CHECKSUM in sheet.rows
    origin = "level-0" if is_ours else options.origin or ("level-0" if in_microns else None)
    corners += corner_for(np.c_[corners, corners + sides], slide, origin, source, "overlay_origin")
    if not is_ours:
        _check_units(corners, sides, slide, options, source)
    scale = heat_maps.scale_of(scores, options, source)
    tiles = raster.of_tiles(corners, sides, scores)
    return heat_maps.of_scores(tiles, label, scale, area, slide.mpp)


def _own_rows(sheet: Sheet, slide: Slide, name: str) -> Sheet:
    rows = sheet.rows
    if _CHECKSUM in rows:
        own = rows[rows[_CHECKSUM] == slide.checksum]
    elif "slide" in rows:
        spellings = {name_key(name), name_key(slide.path.name), name_key(slide.path.stem)} - {""}
        names = [
            each
            for each in rows["slide"].unique()
            if name_key(each.replace("\\", "/").rpartition("/")[2]) in spellings
        ]
        if len(names) > 1:
            raise InputError(
                f"{sheet.name} has rows of {names[0]!r} and of {names[1]!r}, and either could be "
                f"{slide.path}. Give each slide a table of its own."
            )
        own = rows[rows["slide"].isin(names)]
    else:
        return sheet
    if own.empty:
        raise InputError(
            f"{sheet.name} has no scores of {slide.path}, by its "
            f"{'content' if _CHECKSUM in rows else 'name'}. Check that the two belong together."
        )
    return replace(sheet, rows=own)


def _in_pixels(sheet: Sheet, slide: Slide) -> Sheet:
    if not slide.mpp:
        raise InputError(
            f"{sheet.name} places its tiles in micrometres, but {slide.path} "
            f"{scale_problem(slide)}. Give 'x', 'y' and 'extent' in level-0 pixels."
        )
    sheet.require_values(*_IN_MICRONS)
    pixels = {name[:-3]: np.rint(sheet.numbers(name) / slide.mpp) for name in _IN_MICRONS}
    return replace(sheet, rows=sheet.rows.assign(**{x: pixels[x].astype(str) for x in pixels}))


def _sides(sheet: Sheet, options: OverlayOptions) -> np.ndarray:
    if options.tile_size and _CHECKSUM not in sheet.rows:
        return np.full((len(sheet.rows), 2), float(options.tile_size))
    for across, down in (("extent", "extent"), ("width", "height")):
        if across in sheet.rows and down in sheet.rows:
            return np.c_[sheet.numbers(across), sheet.numbers(down)]
    raise InputError(
        f"{sheet.name} does not say how large its tiles are. Give their side in level-0 pixels, "
        "in a column 'extent' or with overlay_tile_size."
    )


def _check_units(
    corners: np.ndarray, sides: np.ndarray, slide: Slide, options: OverlayOptions, source: Path
) -> None:
    """Rows and columns, micrometres or another level's pixels would put the map elsewhere."""
    steps = np.concatenate([np.diff(np.unique(along)) for along in corners.T])
    side, step = float(np.median(sides)), float(steps.min(initial=np.inf))
    if steps.size and steps.max() * _MOST_OVERLAP < side:
        raise InputError(
            f"{source} has tiles of {side:g} pixels that are only {step:g} apart. Give 'x' and "
            "'y' in level-0 pixels, not as columns and rows."
        )
    if len(corners) < _ENOUGH_TO_JUDGE:
        return
    if step >= 2 * side and not options.tile_size:
        raise InputError(
            f"{source} has tiles of {side:g} pixels that are {step:g} apart, as if their size "
            "were another level's. Give their side in level-0 pixels with overlay_tile_size."
        )
    tissue = find_tissue(slide)
    share = tissue.at(corners + sides / 2).mean()
    if share < min(_HARDLY_ANY, tissue.values.mean() / 4):
        raise InputError(
            f"{source}: only {share:.0%} of its tiles are on the tissue of {slide.path}. Check "
            "that it is this slide's, with 'x' and 'y' in level-0 pixels."
        )
