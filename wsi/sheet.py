"""The slide sheet: a patient, label, scale and subgroups for each slide."""

import math
import re
from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from pathlib import Path, PurePath, PureWindowsPath
from typing import TYPE_CHECKING, Any

from tiletrial_core.errors import InputError
from tiletrial_core.names import NO_VALUE, name_key
from tiletrial_core.wording import few
from wsi.formats.discovery import slide_names
from wsi.matching import match
from wsi.options import TileOptions
from wsi.scale import LEAST_MPP, MOST_MPP
from wsi.scenes import slide_file

if TYPE_CHECKING:
    from tiletrial_core.tables.sheets import Table

SHEET_ALIASES = {
    **dict.fromkeys(("file", "filename", "file_name", "slide_name"), "slide"),
    **dict.fromkeys(("scale", "slide_mpp"), "mpp"),
    "class": "label",
}
_OPTIONS = ("annotation_origin", "mask_classes")


@dataclass(frozen=True)
class SheetRow:
    """What a sheet says of one slide. `columns` go into each of its rows in `cases.csv`.

    `options` replace the run's for this slide.
    """

    label: str = ""
    mpp: float | None = None
    columns: dict[str, str] = field(default_factory=dict)
    options: dict[str, Any] = field(default_factory=dict)


def read_slide_sheet(
    source: "Table",
    slides: Mapping[str, Path],
    reserved: Collection[str],
    needed: Collection[str],
    any_ending: bool = False,
) -> dict[str, SheetRow]:
    """The row of each slide that has one. A column with a `reserved` name gets `slide_` before it.

    If the sheet gives patients or labels, every `needed` slide must have a row. With
    `any_ending`, the row of `a.svs` is also that of a file made from it, such as `a.h5`.
    """
    from tiletrial_core.cases import ID_ALIASES
    from tiletrial_core.tables.sheets import read_sheet

    sheet = read_sheet(
        source, ("slide", "patient", "label", "mpp", *_OPTIONS), ID_ALIASES | SHEET_ALIASES
    )
    sheet.require_values("slide")
    rows = sheet.rows
    for column in rows.columns.intersection(["patient", "label"]):
        rows[column] = sheet.names(column).fillna("")
    scales = sheet.numbers("mpp") if "mpp" in rows else [math.nan] * len(rows)

    entries, names = {}, {}
    for (number, cells), mpp in zip(rows.to_dict("index").items(), scales, strict=True):
        if not (math.isnan(mpp) or LEAST_MPP <= mpp <= MOST_MPP):
            raise sheet.error(
                number, f"'mpp' is {mpp:g}. Give {LEAST_MPP} to {MOST_MPP:g} µm per pixel."
            )
        place = f"{sheet.name}, row {number}"
        names[place] = PureWindowsPath(cells.pop("slide"))  # takes both kinds of slash
        cells.pop("mpp", None)
        stated = {name: text for name in _OPTIONS if (text := cells.pop(name, "")) not in NO_VALUE}
        try:
            TileOptions(**stated)
        except InputError as error:
            raise sheet.error(number, str(error)) from error
        columns = {
            f"slide_{name}" if name_key(name) in reserved else name: text
            for name, text in cells.items()
        }
        scale = None if math.isnan(mpp) else float(mpp)
        entries[place] = SheetRow(cells.get("label", ""), scale, columns, stated)

    matched = _rows_of(slides, names)
    matched = _rows_of_scenes(slides, _spare(names, matched)) | matched
    if any_ending:
        bare = {place: _without_ending(name) for place, name in _spare(names, matched).items()}
        matched |= _rows_of({name: x for name, x in slides.items() if name not in matched}, bare)
    spare = sorted(name.name for name in _spare(names, matched).values())
    missing = [name for name in needed if name not in matched]
    if missing and (not matched or "patient" in rows or "label" in rows):
        raise InputError(
            f"{sheet.name} has no row for {len(missing):,} of the slides: "
            f"{few(missing, 5)}. Add their names to its 'slide' column."
            + f" These rows match no slide: {few(spare, 5)}."
            * bool(spare)
        )
    return {name: entries[place] for name, place in matched.items()}


def _rows_of(slides: Mapping[str, Path], rows: Mapping[str, PurePath]) -> dict[str, str]:
    matched = match(slides, rows, "rows")
    spare = {place: name.name for place, name in _spare(rows, matched).items()}
    return matched | _as_numbers([name for name in slides if name not in matched], spare)


def _rows_of_scenes(slides: Mapping[str, Path], rows: Mapping[str, PurePath]) -> dict[str, str]:
    """A row that names a file is that of each of its scenes."""
    holders = {name: file for name, path in slides.items() if (file := slide_file(path)) != path}
    files = sorted(set(holders.values()))
    named = dict(zip(slide_names(files), files, strict=True))
    row_of = {named[name]: place for name, place in _rows_of(named, rows).items()}
    return {name: row_of[file] for name, file in holders.items() if file in row_of}


def _without_ending(name: PurePath) -> PurePath:
    return name.parent / re.sub(r"(?i)(\.ome)?\.[a-z][a-z0-9]{1,6}$", "", name.name)


def _spare(rows: Mapping[str, PurePath], matched: Mapping[str, str]) -> dict[str, PurePath]:
    used = set(matched.values())
    return {place: name for place, name in rows.items() if place not in used}


def _as_numbers(slides: list[str], rows: Mapping[str, str]) -> dict[str, str]:
    """A spreadsheet makes 7 of slide `007`, and 12.1 of `12.10`. Pair those that leave no doubt."""
    alike: dict[Decimal, tuple[list[str], list[str]]] = defaultdict(lambda: ([], []))
    for side, named in enumerate(({name: name for name in slides}, rows)):
        for key, name in named.items():
            if re.fullmatch(r"[0-9]+(\.[0-9]+)?", name):
                alike[Decimal(name)][side].append(key)
    return {own[0]: places[0] for own, places in alike.values() if len(own) == len(places) == 1}
