"""Codes for no answer, such as 99 or -1, which would otherwise count as ratings."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from reader_study.formats.reading import Question, Reading, Setting
from reader_study.options import Options
from tiletrial_core.errors import InputError
from tiletrial_core.names import NO, NO_VALUE, NUMBER, YES, name_key
from tiletrial_core.scores import Scores
from tiletrial_core.stats.uncertainty import Flags, Floats
from tiletrial_core.tables.sheets import Sheet
from tiletrial_core.wording import counted, few

# The value of `--missing` which says that all else is a real answer.
NO_MORE = "none"
_HIGH_CODES = (9, 77, 88, 97, 98, 99, 777, 888, 997, 998, 999, 9998, 9999, 99999)
_LOW_CODES = (-1, -2, -7, -8, -9, -77, -88, -99, -999, -9999)
_MOST_PARTLY_SCORED = 0.5


def all_else_is_real(options: Options) -> bool:
    return NO_MORE in map(name_key, options.missing)


def blank_stated(sheet: Sheet, columns: Sequence[str], options: Options, reading: Reading) -> None:
    """Empty the cells that the user says are no answer."""
    codes = {_value(code) for code in options.missing} - {NO_MORE}
    count = 0
    for column in columns if codes else ():
        cells = sheet.rows[column]
        is_code = cells.isin([cell for cell in cells.unique() if _value(cell) in codes])
        sheet.rows[column] = cells.mask(is_code, "")
        count += int(is_code.sum())
    if count:
        names = few((code for code in options.missing if name_key(code) != NO_MORE), 10)
        what = "no truth" if list(columns) == ["truth"] else "no answer"
        text = f"As stated, {names} means {what} ({counted(count, 'cell')})."
        reading.record("missing", names, "stated", text)


def set_deferrals_aside(
    sheet: Sheet, columns: Sequence[str], options: Options, reading: Reading
) -> None:
    """Empty the answers that defer, and mark their reads in the column `deferred`."""
    if not options.defer:
        for column in (name for name in columns if name_key(name) in ("answer", "call", "score")):
            _blank_where_deferred(sheet, column, options, reading)
        return
    words, rows = set(map(_value, options.defer)), sheet.rows
    cells = rows[list(columns)]
    defers = cells.isin(
        [cell for cell in pd.unique(cells.to_numpy().ravel()) if _value(cell) in words]
    )
    deferred, names = defers.any(axis="columns"), few(options.defer, 10)
    if "deferred" in rows or not deferred.any():
        problem = "has a column 'deferred'" if "deferred" in rows else f"has no answer {names}"
        raise InputError(f"{sheet.name} {problem}. Correct --defer, or leave it out.")
    sheet.rows = rows.assign(**cells.mask(defers, ""), deferred=np.where(deferred, "yes", "no"))
    text = f"As stated, {names} defers the case ({counted(int(deferred.sum()), 'read')})."
    reading.record("missing", names, "stated", text)


def _blank_where_deferred(sheet: Sheet, column: str, options: Options, reading: Reading) -> None:
    """If reads that are marked as deferred have only words of their own, those are no answers."""
    for marks in (sheet.rows[name] for name in sheet.rows if name_key(name) == "deferred"):
        cells, deferred = sheet.rows[column], marks.str.lower().isin(YES)
        words = sorted(set(cells[deferred].unique()) - set(NO_VALUE))
        real = [*cells[~deferred].unique(), *sheet.rows.get("truth", cells[:0]).unique()]
        own = set(map(_value, words))
        are_words = own and all(isinstance(each, str) for each in own)
        if are_words and not own & set(map(_value, [*real, *options.grades])):
            sheet.rows[column] = cells.mask(deferred, "")
            text = f"As the column of deferrals shows, {few(words, 10)} defers the case."
            reading.record("missing", few(words, 10), "plain", text)


def read_deferrals(sheet: Sheet) -> None:
    """Make a column `deferred` of yes and no 1 and 0. Where no cell says no, an empty one does."""
    for column in [name for name in sheet.rows if name_key(name) == "deferred"]:
        cells = sheet.rows[column].str.lower()
        if (cells.isin([*YES, *NO]) | sheet.rows[column].isin(NO_VALUE)).all():
            values = cells.isin(YES).astype(float)
            values = values.where(cells.isin([*YES, *NO])) if cells.isin(NO).any() else values
            sheet.rows = sheet.rows.drop(columns=column).assign(deferred=values)


def _value(cell: str) -> str | float:
    number = cell.replace("−", "-").replace(",", ".").removesuffix("%")
    return float(number) if re.fullmatch(NUMBER, number) else name_key(cell)


def codes_among(
    values: Floats, rows: pd.Index, what: str, options: Options, reading: Reading
) -> Flags:
    """Ask about numbers that look like codes, and say where they are. `values` has a row a read."""
    codes = _suspects(values)
    names = [f"{code:g}" for code in codes]
    if codes and all_else_is_real(options):
        reading.record("missing", NO_MORE, "stated", f"As stated, {few(names)} is a real {what}.")
        codes = []
    found = np.isin(values, codes)
    if codes:
        rest = values[~found]
        places = rows[found.reshape(len(rows), -1).any(axis=1)]
        scale = f"the others run from {np.nanmin(rest):g} to {np.nanmax(rest):g}"
        ask_if_missing(f"The {what} is {' or '.join(names)}", names, places, scale, reading)
    return found


def ask_if_missing(
    problem: str, codes: Sequence[str], places: pd.Index, beside: str, reading: Reading
) -> None:
    settings = [Setting("missing", code) for code in codes]
    text = (
        f"{problem} in {counted(len(places), 'row')} ({few(map(str, places), 5)}), and {beside}. "
        f"Does that mean no answer? If it is a real one, give --missing {NO_MORE}."
    )
    answers = {"No answer": settings, "A real answer": [Setting("missing", NO_MORE)]}
    reading.ask(Question(text, answers, settings))


def _suspects(values: Floats) -> list[float]:
    """The usual codes at either end of some numbers, if they stand apart. -2 to 2 is a scale."""
    low, high = np.fmin.reduce(values, axis=None), np.fmax.reduce(values, axis=None)
    if (low not in _LOW_CODES and high not in _HIGH_CODES) or -low == high > 1:
        return []
    levels = np.sort(pd.unique(values[~np.isnan(values)]))
    ordinary = np.flatnonzero(~np.isin(levels, [*_LOW_CODES, *_HIGH_CODES]))
    if not len(ordinary):
        return []
    above = [
        place
        for place in range(ordinary[-1] + 1, len(levels))
        if levels[place] > 0 and levels[place - 1] <= _reach(levels[place])
    ]
    below = [
        place
        for place in range(ordinary[0])
        if levels[place] < 0 and levels[place + 1] >= (0 if levels[place] > -7 else -5)
    ]
    return [*levels[: max(below, default=-1) + 1], *levels[min(above, default=len(levels)) :]]


def _reach(code: float) -> float:
    """How far real answers may go for this to be a code: 9 is one among ratings up to 7."""
    return 20 if 9 < code < 99 else 0.8 * code


def without_codes(scores: Scores, options: Options, reading: Reading) -> None:
    """Ask about codes among the scores, and empty them so that later questions are true."""
    rows, columns = scores.rows, scores.score_columns[scores.bare :]
    # Each marker has a scale of its own.
    for _, own in rows.groupby("arm") if options.markers else [(None, rows)]:
        found = codes_among(own[columns].to_numpy(), own.index, "score", options, reading)
        if found.any():
            rows.loc[own.index[found.any(axis=1)], scores.score_columns] = np.nan


def refuse_blanks_for_zero(sheet: Sheet, scores: Scores) -> None:
    blank = scores.rows[scores.score_columns].isna()
    partly = blank.any(axis="columns") & ~blank.all(axis="columns")
    if partly.mean() > _MOST_PARTLY_SCORED:
        raise sheet.error(
            partly.idxmax(),
            f"some classes have no score, as in {partly.sum():,} rows. If an empty cell means 0, "
            "write 0. If the read is missing, empty all its scores.",
        )
