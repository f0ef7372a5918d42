"""The score table: one row for each read of a case, by a person or a model."""

import contextlib
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tiletrial_core.cases import ID_ALIASES
from tiletrial_core.errors import InputError
from tiletrial_core.files import PathLike
from tiletrial_core.names import AIDED, NO, UNAIDED, YES, fold
from tiletrial_core.sheets import NO_VALUE, Sheet, Table, one_spelling, read_sheet, write_csv

KEY = ("reader", "arm", "case", "repeat")
SCORE, ADVICE = "score_", "advice_"

_PER_CASE = ("truth", "slide", "patient")
KNOWN_COLUMNS = (*KEY, *_PER_CASE, "score", "kind", "seen", "explanation", "position", "seconds")
_ALIASES = {
    **ID_ALIASES,
    "modality": "arm",
    "treatment": "arm",
    "modality_id": "arm",
    "modalityid": "arm",
    "reader_id": "reader",
    "readerid": "reader",
}
_USUALLY_NEGATIVE = (*NO, "normal", "benign", "negative", "healthy", "control")


@dataclass(frozen=True)
class Scores:
    """A checked score table.

    `rows` always has `reader`, `arm`, `case`, `repeat`, `kind`, `truth` (empty where unknown)
    and one float `score_<class>` for each of `classes`; NaN there is a missing read. `seen`, if
    present, is a nullable boolean. The index is the row number in the source.

    With two classes, `positive` is one of them. `bare` says that the source had one score only:
    the other class then gets its negation, which ranks correctly but implies no decision.
    """

    rows: pd.DataFrame
    classes: tuple[str, ...]
    name: str
    positive: str | None = None
    bare: bool = False

    @property
    def score_columns(self) -> list[str]:
        return [SCORE + name for name in self.classes]


def read_scores(
    source: Table, positive: str | None = None, standalone: Collection[str] = ()
) -> Scores:
    """Read and check a score table.

    `positive` names the class that a bare `score` speaks for. `standalone` names readers that
    are models.
    """
    return check_scores(read_score_sheet(source), positive, standalone)


def read_score_sheet(source: Table) -> Sheet:
    """A table with the score table's columns under their usual names, not yet checked."""
    return read_sheet(source, KNOWN_COLUMNS, _ALIASES)


def check_scores(
    sheet: Sheet, positive: str | None = None, standalone: Collection[str] = ()
) -> Scores:
    """Check a sheet, from whatever kind of file, as `read_scores` does."""
    columns = _class_columns(sheet)
    _settle_key(sheet)
    case_of_row = pd.factorize(sheet.rows["case"])[0]
    for column in _PER_CASE:
        _spread_over_case(sheet, column, case_of_row)
    _settle_kind(sheet, standalone)
    rows = sheet.rows
    if "seen" in rows:
        rows["seen"] = _yes_or_no(sheet, "seen")
    for column in rows.columns.intersection(["position", "seconds"]):
        rows[column] = sheet.numbers(column)

    if len(columns) < 2:
        return _with_one_score(sheet, columns, positive)
    return _with_class_scores(sheet, columns, positive)


def write_scores(rows: pd.DataFrame, path: PathLike) -> None:
    """Write a score table, key columns first."""
    first = [column for column in KEY if column in rows]
    write_csv(rows[[*first, *rows.columns.drop(first)]], path)


def _settle_key(sheet: Sheet) -> None:
    rows = sheet.rows
    for column in ("reader", "arm"):
        if column not in rows:
            rows[column] = "1"
    sheet.require_values("reader", "arm", "case")
    rows["reader"] = one_spelling(rows["reader"])
    arms = {name: fold(name) for name in rows["arm"].unique() if fold(name) in (UNAIDED, AIDED)}
    rows["arm"] = one_spelling(rows["arm"].replace({a: b for a, b in arms.items() if a != b}))
    rows["repeat"] = np.nan_to_num(sheet.numbers("repeat")).astype(int) if "repeat" in rows else 0

    # `A1` and `a1` are one case, unless somebody read both.
    merged = rows.assign(case=one_spelling(rows["case"]))
    if not merged.duplicated(list(KEY)).any():
        sheet.rows = merged
    elif (doubled := rows.duplicated(list(KEY))).any():
        row = doubled.idxmax()
        reader, arm, case, _ = key = rows.loc[row, list(KEY)]
        first = (rows[list(KEY)] == key).all(axis="columns").idxmax()
        raise sheet.error(
            row,
            f"reader {reader!r} already rated case {case!r} in arm {arm!r} in row {first}. "
            "Remove one row, or tell the two apart in a 'reader', 'arm' or 'repeat' column.",
        )


def _spread_over_case(sheet: Sheet, column: str, case_of_row: NDArray[np.intp]) -> None:
    """Check that a case has one truth, slide or patient, and give it to all of its rows."""
    rows = sheet.rows
    if column not in rows:
        if column == "truth":
            rows[column] = ""
        return
    cells = one_spelling(rows[column].mask(rows[column].isin(NO_VALUE)))
    settled = cells.groupby(case_of_row, sort=False).transform("first")
    conflicting = cells.notna() & (cells != settled)
    if conflicting.any():
        row = conflicting.idxmax()
        case = rows["case"][row]
        first = cells[rows["case"] == case].first_valid_index()
        raise sheet.error(
            row,
            f"case {case!r} has {column} {cells[row]!r} here but {settled[row]!r} in row {first}. "
            "Correct one, or give different cases different names.",
        )
    rows[column] = settled.fillna("")


def _settle_kind(sheet: Sheet, standalone: Collection[str]) -> None:
    rows = sheet.rows
    if "kind" not in rows and not standalone:
        rows["kind"] = "human"
        return
    kinds = rows["kind"].str.lower() if "kind" in rows else pd.Series("", rows.index, dtype=str)
    unknown = ~kinds.isin(["", "human", "model"])
    if unknown.any():
        row = unknown.idxmax()
        raise sheet.error(row, f"'kind' is {kinds[row]!r}. Write 'human' or 'model'.")
    readers = {fold(name): name for name in rows["reader"].unique()}
    for name in standalone:
        if fold(name) not in readers:
            raise InputError(
                f"{sheet.name} has no reader {name!r} to treat as a model. "
                f"Its readers are: {', '.join(list(readers.values())[:30])}."
            )
    models = [*(readers[fold(name)] for name in standalone), *rows["reader"][kinds == "model"]]
    rows["kind"] = pd.Series("human", rows.index).mask(rows["reader"].isin(set(models)), "model")


def _yes_or_no(sheet: Sheet, column: str) -> pd.Series:
    typed = sheet.rows[column]
    cells = typed.str.lower()
    unknown = ~cells.isin([*YES, *NO]) & ~typed.isin(NO_VALUE)
    if unknown.any():
        row = unknown.idxmax()
        raise sheet.error(row, f"{column!r} is {typed[row]!r}. Write true or false.")
    return cells.isin(YES).astype("boolean").mask(typed.isin(NO_VALUE))


def _labels(sheet: Sheet) -> dict[str, str]:
    """The truth labels as they are spelt, by their folded form."""
    typed = sheet.rows["truth"].unique() if "truth" in sheet.rows else []
    return {fold(label): label for label in typed if label not in NO_VALUE}


def _class_columns(sheet: Sheet) -> dict[str, str]:
    """The class that each score column speaks for, as its header spells it."""
    header, labels = sheet.rows.columns, _labels(sheet)
    prefixed = {
        column: column[len(SCORE) :].strip(" _")
        for column in header
        if fold(column).startswith(SCORE)
    }
    if "score" in header:
        matching = {column: name for column, name in prefixed.items() if fold(name) in labels}
        return matching if len(matching) > 1 else {}
    named = [column for column in header if fold(column) in labels]
    columns = prefixed or {column: column for column in _with_absent_classes(sheet, named)}
    if not columns:
        # Without the truth, columns that are named after classes cannot be told from others.
        also = "" if "truth" in header else "no 'truth' column, "
        raise InputError(
            f"{sheet.name} has {also}no 'score' column and no 'score_<class>' columns; "
            f"its header is: {', '.join(header[:20])}. Add or rename those columns."
        )
    return columns


def _with_absent_classes(sheet: Sheet, named: list[str]) -> list[str]:
    """Columns named after true classes, and those of classes that no case happens to have.

    Nothing names the latter, but they show by taking their part of each read's total.
    """
    columns = list(named)
    others = sheet.rows.columns.drop([*named, *KNOWN_COLUMNS], errors="ignore") if named else []
    for column in others:
        if fold(column).startswith((ADVICE, "reader_")):
            continue
        with contextlib.suppress(InputError):
            total = pd.Series(sum(map(sheet.numbers, columns)))
            if (total + sheet.numbers(column)).var() < 0.75 * total.var():
                columns.append(column)
    return [column for column in sheet.rows if column in columns]


def _with_class_scores(sheet: Sheet, columns: dict[str, str], positive: str | None) -> Scores:
    rows, labels = sheet.rows, _labels(sheet)
    # Where header and truth disagree on a spelling, neither wins, so both give one result.
    classes = {
        fold(name): name if labels.get(fold(name), name) == name else fold(name)
        for name in columns.values()
    }
    for key, label in labels.items():
        if key not in classes:
            raise sheet.error(
                (rows["truth"] == label).idxmax(),
                f"truth {label!r} has no score column; the classes are "
                f"{', '.join(classes.values())}. Correct it, or add '{SCORE}{label}'.",
            )
    renamed = {column: SCORE + classes[fold(name)] for column, name in columns.items()}
    advice = {ADVICE + key: ADVICE + name for key, name in classes.items()}
    renamed |= {column: advice[fold(column)] for column in rows if fold(str(column)) in advice}
    for column in renamed:
        rows[column] = sheet.numbers(column)
    respelt = {label: classes[key] for key, label in labels.items() if label != classes[key]}
    rows["truth"] = rows["truth"].replace(respelt)

    if positive is not None:
        positive = _named_class(sheet, positive, classes)
    elif len(classes) == 2:
        positive = classes[sorted(classes, key=lambda key: (key not in _USUALLY_NEGATIVE, key))[1]]
    return Scores(rows.rename(columns=renamed), tuple(classes.values()), sheet.name, positive)


def _with_one_score(sheet: Sheet, columns: dict[str, str], positive: str | None) -> Scores:
    rows, labels = sheet.rows, _labels(sheet)
    column = next(iter(columns), "score")
    positive = columns.get(column, positive)
    if positive is not None:
        positive = _named_class(sheet, positive, labels) if labels else positive
        others = [label for label in labels.values() if label != positive]
        negative = others[0] if len(others) == 1 else f"not {positive}"
        truth = dict.fromkeys(others, negative)
    elif set(labels) <= {*YES, *NO}:
        negative, positive = "0", "1"
        truth = {label: positive if key in YES else negative for key, label in labels.items()}
    else:
        raise InputError(
            f"{sheet.name}: 'truth' holds {', '.join(list(labels.values())[:10])}, not 0 and 1. "
            "Say which one a high score means with --positive."
        )
    values = sheet.numbers(column)
    rows = rows.drop(columns=column).assign(**{SCORE + negative: -values, SCORE + positive: values})
    rows["truth"] = rows["truth"].replace({a: b for a, b in truth.items() if a != b})
    return Scores(rows, (negative, positive), sheet.name, positive, bare=True)


def _named_class(sheet: Sheet, name: str, classes: dict[str, str]) -> str:
    if fold(name) not in classes:
        raise InputError(
            f"{sheet.name} has no class {name!r} to take as positive. "
            f"Choose one of: {', '.join(list(classes.values())[:10])}."
        )
    return classes[fold(name)]
