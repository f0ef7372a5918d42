"""A sheet of diagnoses as labs keep it, by slide or by patient, made a sheet of slides."""

import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

import pandas as pd

import wsi
from classifiers.data.identifiers import identifiers
from classifiers.data.metadata import find_column
from classifiers.features.discovery import find_features, holds_features
from tiletrial_core.cases import ID_ALIASES
from tiletrial_core.errors import InputError
from tiletrial_core.files import PathLike
from tiletrial_core.names import name_key
from tiletrial_core.tables.sheets import Sheet, Table, read_sheet
from tiletrial_core.wording import few
from wsi.sheet import SHEET_ALIASES

_LABELS = ("diagnosis", "grade", "patient_label")


class Diagnoses(NamedTuple):
    """A slide sheet with a `label` column. `of_patients` says that it labelled no slide itself."""

    name: str
    sheet: Table
    labels: pd.Series
    of_patients: bool


def read_diagnoses(source: Table, column: str | None, inputs: Sequence[PathLike]) -> Diagnoses:
    """The labels are in `column`, in `label`, or in the only column that is named as labels are.

    A sheet without slides gives each patient's row to the slides whose names start with theirs.
    """
    sheet = _read(source, column)
    chosen = _label_column(sheet, column)
    rows = sheet.rows.assign(label=sheet.names(chosen).fillna(""))
    if "slide" not in rows and "patient" in rows:
        rows = _by_slide(sheet, rows, _names(inputs))
    elif chosen == "label":  # As it is, so that a message can name its rows.
        return Diagnoses(sheet.name, source, rows["label"], False)
    else:
        sheet.require_values("slide")
    of_patients = "slide" not in sheet.rows or chosen == "patient_label"
    return Diagnoses(sheet.name, rows, rows["label"], of_patients)


def sheet_to_score(source: Table, column: str | None, inputs: Sequence[PathLike]) -> Table:
    """A sheet for `predict`, which need have no labels. The model learned from `column`."""
    rows = _read(source, column).rows
    own = column if column and find_column(rows, column) else None
    labelled = (
        own or "label" in rows or (not column and len(rows.columns.intersection(_LABELS)) == 1)
    )
    return read_diagnoses(source, own, inputs).sheet if labelled else source


def _read(source: Table, column: str | None) -> Sheet:
    columns = "slide", "patient", "label", *_LABELS, column or "label"
    return read_sheet(source, columns, ID_ALIASES | SHEET_ALIASES)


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
    row_of = {name_key(patient): row for row, patient in rows["patient"].items()}
    owners = {}
    for slide in slides:
        key = name_key(slide)
        ends = [*(gap.start() for gap in re.finditer(r"[\W_]", key)), len(key)]
        owners[slide] = [row_of[key[:end]] for end in ends if key[:end] in row_of]
    if unclear := [slide for slide, found in owners.items() if len(found) != 1]:
        raise InputError(
            f"{sheet.name} has no 'slide' column, and these slides' names do not start with that "
            f"of exactly one of its patients: {few(unclear, 5)}. Add a row for each slide."
        )
    return rows.loc[[row for (row,) in owners.values()]].assign(slide=[*owners])
