"""A sheet of diagnoses as labs keep it, by slide or by patient, made a sheet of slides."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import pandas as pd

import wsi
from classifiers.data.identifiers import identifier, identifiers, whole_number
from classifiers.data.metadata import find_column
from classifiers.features.discovery import find_features, holds_features
from tiletrial_core.cases import ID_ALIASES
from tiletrial_core.errors import InputError
from tiletrial_core.files import PathLike
from tiletrial_core.names import name_key
from tiletrial_core.tables.sheets import Sheet, Table, one_spelling, read_sheet
from tiletrial_core.wording import few
from wsi.formats.discovery import stem
from wsi.sheet import SHEET_ALIASES, read_slide_sheet

_LABELS = ("diagnosis", "grade", "patient_label")
# Where a case table, such as a labelling study's export, names its slides.
_IMAGE = "image"


class Diagnoses(NamedTuple):
    """A slide sheet with a `label` column, which the user called `column`.

    `of_patients` says that it labelled no slide itself.
    """

    name: str
    sheet: Table
    labels: pd.Series
    column: str
    of_patients: bool


def read_diagnoses(source: Table, column: str | None, inputs: Sequence[PathLike]) -> Diagnoses:
    """The labels are in `column`, in `label`, or in the only column that is named as labels are.

    A sheet without slides gives each patient's row to the slides whose names start with theirs.
    """
    sheet = _read(source, column)
    chosen = _label_column(sheet, column)
    rows = sheet.rows.assign(label=one_spelling(sheet.names(chosen).fillna("").map(whole_number)))
    rows = _of_slides(sheet, rows, partial(_names, inputs))
    of_patients = "slide" not in sheet.rows or chosen == "patient_label"
    return Diagnoses(sheet.name, sheet.revised(rows), rows["label"], chosen, of_patients)


def sheet_to_score(source: Table, column: str | None, inputs: Sequence[PathLike]) -> Table:
    """A sheet for `predict`, which need have no labels. The model learned from `column`."""
    sheet = _read(source, column)
    rows = sheet.rows
    own = column if column and find_column(rows, column) else None
    if own or "label" in rows or (not column and len(rows.columns.intersection(_LABELS)) == 1):
        return read_diagnoses(source, own, inputs).sheet
    return sheet.revised(_of_slides(sheet, rows, partial(_names, inputs)))


def rows_without_slides(source: Table, slides: Mapping[str, Path]) -> list[str]:
    """A caution, if the sheet lists slides or patients that are not among these."""
    sheet = _read(source, None)
    rows = _of_slides(sheet, sheet.rows, slides.keys)
    if "slide" in sheet.rows:
        names = pd.DataFrame({"slide": rows["slide"], "listed": rows["slide"]})
        found = read_slide_sheet(names, slides, (), (), any_ending=True).values()
        absent = rows["slide"][~rows["slide"].isin([row.columns["listed"] for row in found])]
    else:
        absent = sheet.rows["patient"].drop(rows.index)
    if absent.empty:
        return []
    return [
        f"No slide was found for {len(absent):,} of the sheet's {len(sheet.rows):,} rows "
        f"({few(absent, 5)}), so the figures leave them out."
    ]


def _read(source: Table, column: str | None) -> Sheet:
    columns = "slide", "patient", "label", *_LABELS, column or "label"
    return read_sheet(source, columns, ID_ALIASES | SHEET_ALIASES | {_IMAGE: "slide"})


def _of_slides(
    sheet: Sheet, rows: pd.DataFrame, slides: Callable[[], Collection[str]]
) -> pd.DataFrame:
    """The rows, each of one slide."""
    if "mpp" in rows:  # Only the file knows its decimal mark.
        rows = rows.assign(mpp=sheet.numbers("mpp"))
    if "slide" not in rows and "patient" in rows:
        return _by_slide(sheet, rows, slides())
    sheet.require_values("slide")
    by_image = name_key(sheet.aliased.get("slide", "")) == _IMAGE
    if not ((by_image or _IMAGE in rows) and "case" in rows and rows["case"].is_unique):
        return rows
    # A study's export has its own copies as images, and may have the originals' names as cases.
    if by_image and not {stem(Path(x)) for x in rows["slide"]} & {*slides()}:
        rows = rows.assign(slide=rows["case"])
    # CLAM's `case_id` is a patient, but a case table's `case` of one slide is not.
    return rows.drop(columns="case")


def _names(inputs: Sequence[PathLike]) -> Collection[str]:
    if all(map(holds_features, inputs)):
        return find_features(inputs)
    return wsi.slide_names(wsi.find_slides(inputs))


def _label_column(sheet: Sheet, stated: str | None) -> str:
    if stated:
        sheet.require(column := find_column(sheet.rows, stated) or stated)
        return column
    found = ["label"] if "label" in sheet.rows else [x for x in _LABELS if x in sheet.rows]
    if len(found) != 1:
        raise InputError(
            f"{sheet.name} has no column 'label'. Say which to learn with --label: "
            f"{few(found or sheet.rows.columns, 20)}."
        )
    return found[0]


def _by_slide(sheet: Sheet, rows: pd.DataFrame, slides: Collection[str]) -> pd.DataFrame:
    sheet.require_values("patient")
    if (again := identifiers(rows["patient"]).duplicated()).any():
        raise sheet.error(
            again.idxmax(),
            "this patient has a row already. Keep one, or add a 'slide' column.",
        )
    row_of = {identifier(patient): row for row, patient in rows["patient"].items()}
    owners = {}
    for slide in slides:
        ends = [*(gap.start() for gap in re.finditer(r"[\W_]", slide)), len(slide)]
        starts = {identifier(slide[:end]) for end in ends}
        owners[slide] = [row_of[start] for start in starts if start in row_of]
    if unclear := [slide for slide, found in owners.items() if len(found) != 1]:
        raise InputError(
            f"{sheet.name} has no 'slide' column, and these slides' names do not start with that "
            f"of exactly one of its patients: {few(unclear, 5)}. Add a row for each slide."
        )
    return rows.loc[[row for (row,) in owners.values()]].assign(slide=[*owners])
