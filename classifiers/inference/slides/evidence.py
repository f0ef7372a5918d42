"""A slide's evidence as a study takes it: a table of tiles, bare overlays and the top fields."""

import math
import shutil
from collections.abc import Sequence
from pathlib import Path

import imagecodecs
import numpy as np
import pandas as pd

from classifiers.features.places import Places, SlideFacts
from classifiers.inference.slides.heat_maps import file_names
from tiletrial_core.files import write_bytes
from tiletrial_core.names import ANY_FINDING, SCORES_FILE
from tiletrial_core.scores import SCORE
from tiletrial_core.tables.sheets import write_csv
from wsi.overlays import fields, heat_maps, raster
from wsi.slide import Box

SLIDES_FOLDER, FIELDS_FILE = "slides", "fields.csv"

_DECIMALS = 6
_LEAST_SIDE, _PIXELS_PER_TILE = 512, 4
_PROBABILITIES = heat_maps.Scale(0, 1, 0.5)


def write_evidence(
    output: Path,
    name: str,
    classes: Sequence[str],
    evidence: np.ndarray,
    places: Places,
    slide: SlideFacts,
    seen: bool | None,
    positives: Sequence[str],
) -> str:
    """Write a slide's folder, and return its cell in a score table's `overlay` column.

    `evidence` has a row for each tile and a column for each class, from 0 to 1.
    """
    folder, places = output / SLIDES_FOLDER / name, places.in_pixels(slide.mpp)
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    x, y, extent = _names(places, "x", "y", "extent")
    # Without the slide's content to go by, the table is its slide's by being named as its overlay.
    known = {"slide": name, "slide_checksum": slide.checksum} if slide.checksum else {}
    tiles = pd.DataFrame({x: places.corners[:, 0], y: places.corners[:, 1], extent: places.extent})
    tiles[[SCORE + each for each in classes]] = evidence.astype(float).round(_DECIMALS)
    if len(positives) > 1:
        tiles[SCORE + ANY_FINDING] = tiles[[SCORE + each for each in positives]].max(axis=1)
    write_csv(tiles.assign(**known, seen=seen), folder / SCORES_FILE)
    write_overlays(folder, classes, evidence, places, slide, positives)
    return (folder / SCORES_FILE).relative_to(output).as_posix()


def write_overlays(
    folder: Path,
    classes: Sequence[str],
    evidence: np.ndarray,
    places: Places,
    slide: SlideFacts,
    positives: Sequence[str],
) -> None:
    """Each positive class's top fields and, if the slide's size is known, its bare picture."""
    if not len(evidence):
        return
    corners = places.corners.astype(float)
    sides = np.full_like(corners, places.extent)
    reach = np.ceil((corners + sides).max(axis=0)).clip(min=1).astype(int).tolist()
    area = Box(0, 0, *(slide.dimensions or reach))
    side = fields.field_side(1 if places.unit == "um" else slide.mpp)
    rows = []
    for label, file_name, values in zip(classes, file_names(classes), evidence.T, strict=True):
        if label not in positives:
            continue
        scores = raster.of_tiles(corners, sides, values.astype(float))
        top = heat_maps.top_fields(scores.within(area), _PROBABILITIES, side, area)
        rows += [
            (label, rank, each.x, each.y, each.width, each.height, each.score)
            for rank, each in enumerate(top, start=1)
        ]
        if slide.dimensions and places.unit == "px":
            picture = imagecodecs.png_encode(_bare(scores, area, places.extent), level=1)
            write_bytes(folder / f"overlay_{file_name}.png", bytes(picture))
    columns = ["class", "rank", *_names(places, "x", "y", "width", "height"), "score"]
    write_csv(pd.DataFrame(rows, columns=columns), folder / FIELDS_FILE)


def _names(places: Places, *names: str) -> list[str]:
    return [name + "_um" * (places.unit == "um") for name in names]


def _bare(scores: raster.Raster, area: Box, extent: float) -> np.ndarray:
    """All of level 0 in grey, from 1 to 255. Where there is no tile it is 0."""
    longest = max(area[2:])
    finest = min(extent / _PIXELS_PER_TILE, longest / _LEAST_SIDE)
    # A power of two, which is how a reader of the bare picture knows its scale exactly.
    step = 2 ** max(0, math.floor(math.log2(finest)), math.ceil(math.log2(longest / 4096)))
    columns, rows = (
        np.floor(((np.arange(math.ceil(length / step)) + 0.5) * step - start) / cell).astype(int)
        for length, start, cell in zip(area[2:], scores.corner, scores.cell, strict=True)
    )
    shades = np.nan_to_num(np.rint(255 * scores.values).clip(1, 255)).astype(np.uint8)
    framed = np.pad(shades, 1).take(rows + 1, axis=0, mode="clip")
    return framed.take(columns + 1, axis=1, mode="clip")
