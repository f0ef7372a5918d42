"""Tables with one row for each case, and a column for each marker or each rater."""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from tiletrial_core.errors import InputError
from tiletrial_core.names import choose, fold
from tiletrial_core.scores import KNOWN_COLUMNS
from tiletrial_core.sheets import NO_VALUE, Sheet, one_spelling

_CASE_TABLE_COLUMNS = ("image", "label")


def marker_columns(sheet: Sheet, named: Sequence[str]) -> list[str]:
    """The named columns or else, in a table with truth and no scores, those of numbers."""
    others = _other_columns(sheet)
    if named:
        return list(dict.fromkeys(choose(name, others, "column", sheet.name) for name in named))
    if "truth" not in sheet.rows or not _is_wide(sheet):
        return []
    labels = {fold(label) for label in sheet.rows["truth"].unique()}
    if any(fold(column) in labels for column in others):
        return []
    numeric = [column for column in others if _mostly_numbers(sheet.rows[column])]
    # A lone column of numbers is as likely an age as a misnamed score.
    return numeric if len(numeric) > 1 else []


def markers_as_arms(sheet: Sheet, markers: list[str]) -> Sheet:
    if {"arm", "score"} & set(sheet.rows):
        raise InputError(
            f"{sheet.name} has an 'arm' or 'score' column, and --markers is for a table with "
            "one column for each arm. Leave it out."
        )
    shared = sheet.rows.drop(columns=markers)
    parts = []
    for marker in markers:
        scores = pd.Series(sheet.numbers(marker), shared.index).astype(str).fillna("")
        rows = shared.assign(arm=marker, score=scores)
        parts.append(rows.set_axis(rows.index.astype(str) + f" ({marker})"))
    return replace(sheet, rows=pd.concat(parts))


def rater_columns(sheet: Sheet) -> pd.DataFrame | None:
    """The ratings of a table without truth whose columns share one set of answers, else None."""
    columns = _other_columns(sheet)
    is_case_table = any(fold(column) in _CASE_TABLE_COLUMNS for column in columns)
    if "truth" in sheet.rows or not _is_wide(sheet) or len(columns) < 2 or is_case_table:
        return None
    cells = sheet.rows[columns].stack()
    cells = one_spelling(cells[~cells.isin(NO_VALUE)])
    ratings = cells.unstack().reindex(index=sheet.rows.index, columns=columns)
    raters_by_answer = cells.reset_index(level=1, name="answer").drop_duplicates()
    sharing = raters_by_answer[raters_by_answer["answer"].duplicated(keep=False)]
    if sharing.iloc[:, 0].nunique() < len(columns):
        return None
    if (doubled := sheet.rows["case"].duplicated()).any():
        raise sheet.error(doubled.idxmax(), "this case already has a row. Keep one.")
    return ratings


def _other_columns(sheet: Sheet) -> list[str]:
    return [column for column in sheet.rows if column not in KNOWN_COLUMNS]


def _is_wide(sheet: Sheet) -> bool:
    scored = any(fold(column).partition("_")[0] == "score" for column in sheet.rows)
    return "case" in sheet.rows and not scored and not {"reader", "arm"} & set(sheet.rows)


def _mostly_numbers(cells: pd.Series) -> bool:
    """True for a column with a slip or two as well, which is then refused with its row."""
    filled = cells[~cells.isin(NO_VALUE)]
    return bool(filled.str.fullmatch(r"[-+−(]?[\d.,]+([eE][-+]?\d+)?[-)]?").mean() > 0.5)
