"""Whose advice a table holds, and whether that model may have met these cases."""

from dataclasses import replace
from typing import NamedTuple

import pandas as pd

from reader_study.study.design.key.columns import cells_for, column_called
from reader_study.study.design.protocol import Protocol
from tiletrial_core.cases import absolute_paths, is_made_up
from tiletrial_core.errors import InputError
from tiletrial_core.names import NO, NO_VALUE, YES, name_key
from tiletrial_core.scores.reads import yes_or_no
from tiletrial_core.tables.sheets import Sheet
from tiletrial_core.wording import few

FILE_COLUMNS = ["explanation", "overlay", "slide_checksum"]
_OF_THE_MODEL = ("seen", "calibrated", "simulated", "synthetic")


class Vouched(NamedTuple):
    """What a table says of its model, which never met these cases.

    `files` has each case's `explanation`, `overlay` and `slide_checksum`, or empty cells.
    """

    files: pd.DataFrame
    notes: list[str]
    simulated: bool


def vouch_for(sheet: Sheet, cases: pd.DataFrame, protocol: Protocol, files: bool = True) -> Vouched:
    """`vouched` for any table of advice."""
    if "seen" in sheet.rows:
        seen = yes_or_no(sheet, "seen").map({True: "true", False: "false"}).fillna("")
        sheet = replace(sheet, rows=sheet.rows.assign(seen=seen))
    wanted = (*_OF_THE_MODEL, *(("extent", *FILE_COLUMNS) if files else ()))
    columns = {name: column for name in wanted if (column := column_called(sheet, name))}
    cells = {name: cells_for(cases, sheet, column)["cell"] for name, column in columns.items()}
    rows = pd.DataFrame(cells, cases.index)
    if "seen" in rows:
        rows["seen"] = yes_or_no(replace(sheet, rows=rows), "seen")
    return vouched(rows, sheet, cases, protocol)


def vouched(rows: pd.DataFrame, sheet: Sheet, cases: pd.DataFrame, protocol: Protocol) -> Vouched:
    """Refuse cases that the model may have met. The `rows` of the `sheet` align with them."""
    notes = [_refuse_seen(cases, rows, sheet.name, protocol)]
    if "calibrated" in rows and rows["calibrated"].astype(str).str.lower().isin(NO).any():
        notes.append(
            "The model's scores are not calibrated: they rank cases, and are not probabilities."
        )
    _refuse_other_tiles(cases, rows, sheet.name)
    spelt = rows.rename(columns=name_key)
    files = spelt.loc[:, ~spelt.columns.duplicated()].reindex(columns=FILE_COLUMNS, fill_value="")
    files = files.mask(files.isin(NO_VALUE), "")
    for column in ("explanation", "overlay"):
        files[column] = absolute_paths(files[column].astype(str), sheet.folder)
    return Vouched(files, notes, is_made_up(rows))


def named(cases: pd.DataFrame) -> str:
    return few(map(repr, cases["case"]))


def one_model(sheet: Sheet, assistant: str | None) -> Sheet:
    """The rows of the `assistant`, or of the only model or reader."""
    if "reader" not in (rows := sheet.rows):
        return sheet
    choices = ", ".join(rows["reader"].unique()[:10])
    if assistant:
        rows = rows[rows["reader"].map(name_key) == name_key(assistant)]
    elif "kind" in rows and (is_model := rows["kind"].str.lower() == "model").any():
        rows = rows[is_model]
    if len({*map(name_key, rows["reader"].unique())} - {""}) != 1:
        raise InputError(
            f"{sheet.name}: say in the protocol whose scores the readers see, as in "
            f'assistant = "NAME". The table has: {choices}.'
        )
    return replace(sheet, rows=rows.copy())


def _refuse_seen(cases: pd.DataFrame, rows: pd.DataFrame, name: str, protocol: Protocol) -> str:
    seen = rows["seen"] if "seen" in rows else pd.Series(pd.NA, rows.index, "boolean")
    marked = seen.fillna(False)
    if "seen" in cases:
        marked |= cases["seen"].str.lower().isin(YES)
    if marked.any():
        raise InputError(
            f"{name}: case {named(cases[marked])} is marked 'seen'. That patient or slide "
            "is in the model's training set, which would flatter it. Remove such cases, "
            "or use the model's test_cases.csv."
        )
    if not (unknown := seen.isna()).any():
        return ""
    if not protocol.model_never_met_these_patients:
        raise InputError(
            f"{name} has no 'seen' value for case {named(cases[unknown])}, so it is unknown "
            "whether the model met these patients. If it never did, in training, validation or "
            "calibration, tick that box in the app, or add to the protocol: "
            "model_never_met_these_patients = true"
        )
    return "That the model never met these patients is the protocol's declaration, not a check."


def _refuse_other_tiles(cases: pd.DataFrame, rows: pd.DataFrame, name: str) -> None:
    """Tiles are named by their corner, so those of another size have the same names."""
    if "extent" in cases and "extent" in rows:
        scored = pd.to_numeric(rows["extent"], errors="coerce")
        if (differing := ((scored - cases["extent"]).abs() > 0).fillna(False)).any():
            raise InputError(
                f"{name}: case {named(cases[differing])} was scored on a tile of another size "
                "than the case table's. Score these tiles with `tiletrial predict`."
            )
