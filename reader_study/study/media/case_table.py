"""A study's case table, in which the rows of a case's slides make one case."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from reader_study.study.media.confinement import confine, is_within
from reader_study.study.media.recognition import any_slide
from reader_study.study.media.settings import MediaSettings
from tiletrial_core.cases import (
    absolute_paths,
    has_patient_label,
    has_slide_label,
    read_case_rows,
    refuse_doubled_cases,
)
from tiletrial_core.folders import folder_kind, walk
from tiletrial_core.names import CASES_FILE, NO_VALUE, YES
from tiletrial_core.tables.sheets import Sheet

MAX_TRAY = 50
MAX_CAPTION = 60
_FILES = ("region", "reference_regions", "overlay")
_SIZES = ("width", "height", "slide_mpp")
_PIXELS = ("x", "y", "width", "height", "extent")
_TEXTS = ("caption", "stain", "checksum")
# These describe one slide of a case, and say nothing of the case itself.
_OF_A_SLIDE = (*_FILES, *_SIZES, "caption", "checksum", "slide_checksum", "source", "x", "y", "mpp")
_ONE_FOR_A_CASE = ("label", "patient")


class SlideRow(NamedTuple):
    """What the table says of one slide. `place` names its row, and `name` is the slide's own.

    `box` is x, y, width and height. `mpp` is for a file without a scale; `slide_mpp` overrules.
    """

    place: str
    name: str
    image: str
    caption: str
    box: tuple[int, int, int, int] | None
    mpp: float | None
    slide_mpp: float | None
    checksum: str
    slide_checksum: str
    region: str
    reference_regions: str
    overlay: str


class SlideCase(NamedTuple):
    """`scored_checksum` is that of the slide which the model scored, if its table says."""

    label: str
    rows: list[SlideRow]
    scored_checksum: str


class CaseTable(NamedTuple):
    """A row for each case and, if the cases are slides, each one's tray by its name.

    `sheet` has the rows as they were read.
    """

    cases: pd.DataFrame
    trays: dict[str, list[SlideRow]]
    sheet: Sheet


def read_case_table(table: Path, settings: MediaSettings, root: Path | None) -> CaseTable:
    """`root` is the folder outside which no file is opened."""
    listing = _list_slides(table, settings, root) if table.is_dir() else None
    source = table if listing is None else listing
    sheet = read_case_rows(source)
    if settings.medium:
        has_slides = settings.medium == "slide"
    else:
        has_slides = any_slide(sheet.rows["image"].tolist(), root)
    if not has_slides:
        _refuse_missing_slides(sheet, root)
        refuse_doubled_cases(sheet)
        return CaseTable(sheet.rows.reset_index(drop=True), {}, sheet)
    sheet = read_case_rows(source, (*_FILES, *_SIZES, *_TEXTS), _PIXELS)
    trays = _trays(sheet)
    return CaseTable(_merged(sheet), trays, sheet)


def with_overlay(tray: list[SlideRow], overlay: str) -> list[SlideRow]:
    """Give a case's slides the score table's overlay, unless the case table names their own."""
    if not overlay or any(row.overlay for row in tray):
        return tray
    return [row._replace(overlay=overlay) for row in tray]


def _list_slides(folder: Path, settings: MediaSettings, root: Path | None) -> pd.DataFrame | None:
    """A case for each slide in a folder without a table, labelled by its top folder."""
    if (folder / CASES_FILE).exists() or folder_kind(folder) or settings.medium == "picture":
        return None
    files = [str(file) for found in walk(folder) for file in found]
    confine(root, *files)
    if not (settings.medium or any_slide(files, root)):
        return None
    from wsi.formats.discovery import find_slides, slide_names

    folder = folder.resolve()
    slides = find_slides(folder)
    names = slide_names(slides)
    tops = [
        slide.parent.relative_to(folder).parts[0] if folder in slide.parent.parents else ""
        for slide in slides
    ]
    # A DICOM series is named after its folder, which is then no class.
    labels = ["" if top == name else top for top, name in zip(tops, names, strict=True)]
    return pd.DataFrame({"case": names, "image": [x.as_posix() for x in slides], "label": labels})


def _refuse_missing_slides(sheet: Sheet, root: Path | None) -> None:
    """Trays whose files are not found would otherwise pass for pictures with doubled names."""
    doubled = sheet.rows["image"][sheet.rows["case"].duplicated()]
    for row, image in doubled[:1].items():
        if is_within(image, root) and not Path(image).exists():
            raise sheet.error(row, f"{image}: no such file. Check the path.")


def _trays(sheet: Sheet) -> dict[str, list[SlideRow]]:
    rows = sheet.rows.copy()
    for column in rows.columns.intersection([*_FILES, *_TEXTS]):
        rows[column] = rows[column].mask(rows[column].isin(NO_VALUE), "")
    for column in rows.columns.intersection(list(_FILES)):
        rows[column] = absolute_paths(rows[column], sheet.folder)
    for column in rows.columns.intersection(list(_SIZES)):
        rows[column] = sheet.numbers(column)
    trays: dict[str, list[SlideRow]] = {}
    sizes = rows["case"].value_counts().to_dict()
    for number, record in rows.to_dict("index").items():
        cells = {str(column): cell for column, cell in record.items()}
        row = _slide_row(cells, sizes[cells["case"]] == 1, sheet, number)
        tray = trays.setdefault(cells["case"], [])
        if any((x.image, x.box, x.region) == (row.image, row.box, row.region) for x in tray):
            raise sheet.error(number, f"case {cells['case']!r} has this slide already. Remove one.")
        if len(tray) == MAX_TRAY:
            raise sheet.error(number, f"a case has at most {MAX_TRAY} slides. Split this one.")
        tray.append(row)
    return trays


def _slide_row(cells: Mapping[str, object], is_alone: bool, sheet: Sheet, row: object) -> SlideRow:
    def text(column: str) -> str:
        return str(cells.get(column) or "")

    def number(column: str) -> float | None:
        cell = cells.get(column)
        return float(cell) if isinstance(cell, int | float) and not math.isnan(cell) else None

    # With a `source`, places and checksums are those of the slide that the image was cut from.
    is_cut_out = text("source") not in ("", text("image"))
    box = None
    x, y = (None, None) if is_cut_out else (number("x"), number("y"))
    if x is not None or y is not None:
        width, height = (number(side) or number("extent") or 0 for side in ("width", "height"))
        if x is None or y is None or min(width, height) < 1:
            raise sheet.error(
                row, "a region needs x, y, width and height. Fill in all, or none for the slide."
            )
        if text("region"):
            raise sheet.error(row, "give the region as a file or as x and y, not as both.")
        box = (round(x), round(y), round(width), round(height))
    if len(caption := " ".join((text("caption") or text("stain")).split())) > MAX_CAPTION:
        raise sheet.error(row, f"keep the caption within {MAX_CAPTION} characters.")
    return SlideRow(
        place=f"{sheet.name}, row {row}",
        name=text("slide") or (text("case") if is_alone else Path(text("image")).stem),
        image=text("image"),
        caption=caption,
        box=box,
        mpp=number("mpp"),
        slide_mpp=number("slide_mpp"),
        checksum=text("checksum"),
        slide_checksum="" if is_cut_out else text("slide_checksum"),
        region=text("region"),
        reference_regions=text("reference_regions"),
        overlay=text("overlay"),
    )


def _merged(sheet: Sheet) -> pd.DataFrame:
    """A column keeps what a case's rows agree on. Empty cells agree with anything."""
    rows = sheet.rows.drop(columns=[*_OF_A_SLIDE, "extent"], errors="ignore")
    filled = rows.mask(rows == "").groupby("case", sort=False)
    cases, differing = filled.first(), filled.nunique() > 1
    for column in differing.columns.intersection(list(_ONE_FOR_A_CASE)):
        if differing[column].any():
            name = differing[column].idxmax()
            raise sheet.error(
                rows.index[rows["case"] == name][-1],
                f"the rows of case {name!r} differ in {column!r}. They are one case's slides, so "
                "give them one value, or give each row a case name of its own.",
            )
    cases = cases.mask(differing).fillna("").assign(image="")
    if "extent" in sheet.rows:  # The score table's must agree.
        cases["extent"] = sheet.rows.groupby("case")["extent"].first()
    if "seen" in rows:
        cases["seen"] = rows["seen"].str.lower().isin(YES).groupby(rows["case"]).any().astype(str)
    if "label_source" in rows or "slide_label" in rows:
        cases = _without_diagnosis_marks(cases, sheet.rows)
    clusters = _clusters(sheet.rows)
    if "slide" in rows or clusters.duplicated().any():
        cases["slide"] = clusters
    return cases.reset_index()


def _without_diagnosis_marks(cases: pd.DataFrame, rows: pd.DataFrame) -> pd.DataFrame:
    """A slide's diagnosis is the truth of a whole slide, and doubtful only for a region of it."""
    is_region = pd.Series(False, rows.index)
    for column in rows.columns.intersection(["x", "region"]):
        is_region |= rows[column].astype(str).fillna("") != ""
    doubtful = (has_slide_label(rows) & is_region).groupby(rows["case"]).any()
    source = doubtful.map({True: "slide", False: ""})
    return cases.assign(label_source=source.mask(has_patient_label(cases), "patient"))


def _clusters(rows: pd.DataFrame) -> pd.Series:
    """By case, one name for all cases that are linked by a file or by a slide's name."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    named = rows.get("slide", pd.Series("", rows.index))
    shared = pd.concat(["file " + rows["image"], "name " + named.where(named != "", rows["image"])])
    cases, names = pd.factorize(rows["case"])
    slides = pd.factorize(shared)[0] + len(names)
    links = coo_array((np.ones(len(slides)), (np.tile(cases, 2), slides)), (slides.max() + 1,) * 2)
    cluster = connected_components(links, directed=False)[1][cases]
    least = named.where(named != "", "slide of " + rows["case"]).groupby(cluster).transform("min")
    return least.groupby(rows["case"]).first()
