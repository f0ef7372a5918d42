"""Tables with a column for each marker, reader or arm, in place of a row for each read."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import pandas as pd

from reader_study.formats.headers import call_columns, is_scored, other_columns
from reader_study.statistics.arms import ARM_IN_A_NAME, assistance_of
from reader_study.statistics.options import Options
from tiletrial_core.errors import InputError
from tiletrial_core.names import choose, fold
from tiletrial_core.sheets import NO_VALUE, Sheet, one_spelling
from tiletrial_core.wording import few

_CASE_TABLE_COLUMNS = ("image", "label")
_A_PERSON = re.compile(r"(dr|prof)[_.].+|(reader|rater|observer|pathologist).+|r_?\d+")
_MOST_NAMED = 30


class Layout(NamedTuple):
    """The reader, arm or both that each column of scores stands for, and a note if guessed."""

    columns: dict[str, dict[str, str]]
    note: str = ""
    markers: Sequence[str] = ()


def wide_layout(sheet: Sheet, options: Options) -> Layout | None:
    """What the options say of the columns or else, in a table without scores, their headers."""
    if options.markers and options.raters:
        raise InputError("Give --markers or --raters, not both.")
    if named := options.markers or options.raters:
        columns = [choose(name, other_columns(sheet), "column", sheet.name) for name in named]
        return _as_markers(columns) if options.markers else _as_readers(columns)
    if not {"case", "truth"} <= set(sheet.rows) or is_scored(sheet):
        return None
    numeric = [name for name in other_columns(sheet) if _mostly_numbers(sheet.rows[name])]
    columns = list(dict.fromkeys([*numeric, *call_columns(sheet)]))
    people = [name for name in columns if _A_PERSON.fullmatch(fold(name))]
    arms = [name for name in columns if assistance_of(name) is not None]
    has_reader, has_arm = "reader" in sheet.rows, "arm" in sheet.rows
    if not has_arm and {*map(assistance_of, arms)} == {True, False}:
        has_names = all(_reader_and_arm(name).keys() == {"reader", "arm"} for name in arms)
        if has_names and not has_reader:
            return _guessed(_as_readers(arms), "one reader's scores in one arm")
        return _guessed(Layout({name: {"arm": name} for name in arms}), "an arm")
    if not has_reader and len(people) > 1:
        return _guessed(_as_readers(people), "a reader")
    # A lone column of numbers is as likely an age as a misnamed score.
    if not (has_reader or has_arm) and len(numeric) > 1:
        return _guessed(_as_markers(numeric), "a marker, higher meaning positive")
    return None


def lengthened(sheet: Sheet, layout: Layout) -> Sheet:
    """A row for each read."""
    roles = {"score"}.union(*layout.columns.values())
    if taken := sorted(roles.intersection(sheet.rows)):
        raise InputError(
            f"{sheet.name} has a column {taken[0]!r}, and --markers and --raters are for a table "
            "that has a column of scores for each in its place. Leave the option out."
        )
    shared, calls = sheet.rows.drop(columns=list(layout.columns)), call_columns(sheet)
    parts = []
    for column, who in layout.columns.items():
        scores = sheet.rows[column]
        if column not in calls:  # Read here, so that a slip is named by its own column.
            scores = pd.Series(sheet.numbers(column), shared.index).astype(str).fillna("")
        rows = shared.assign(**who, score=scores)
        parts.append(rows.set_axis(rows.index.astype(str) + f" ({column})"))
    return replace(sheet, rows=pd.concat(parts).fillna(""))


def rater_columns(sheet: Sheet, named: Sequence[str]) -> pd.DataFrame | None:
    """The ratings of a table without truth whose columns share one set of answers, else None."""
    columns = other_columns(sheet)
    is_case_table = any(fold(column) in _CASE_TABLE_COLUMNS for column in columns)
    is_wide = "case" in sheet.rows and not {"truth", "reader", "arm"} & set(sheet.rows)
    if not is_wide or is_scored(sheet) or len(columns) < 2 or is_case_table:
        return None
    columns = [*dict.fromkeys(choose(x, columns, "column", sheet.name) for x in named)] or columns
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


def _as_markers(columns: list[str]) -> Layout:
    return Layout({name: {"arm": name} for name in columns}, markers=[*dict.fromkeys(columns)])


def _as_readers(columns: list[str]) -> Layout:
    return Layout({name: {"reader": name} | _reader_and_arm(name) for name in columns})


def _reader_and_arm(header: str) -> dict[str, str]:
    """`Reader 1 (with AI)` as `Reader 1` and `with ai`; nothing for a header without both."""
    text = " ".join(header.split())
    spelt = re.sub(r"[\s_-]", "_", text)
    if not (found := ARM_IN_A_NAME.search(spelt.lower())):
        return {}
    start, end = found.span()
    reader = re.sub(r"\(\s*\)|\[\s*\]", "", text[:start] + text[end:]).strip(" _-–:,./")
    return {"reader": reader, "arm": text[start:end]} if reader else {}


def _guessed(layout: Layout, meaning: str) -> Layout:
    names = few(layout.columns, _MOST_NAMED)
    note = f"Each of these columns was taken as {meaning}: {names}."
    return layout._replace(note=f"{note} To choose, give --raters or --markers.")


def _mostly_numbers(cells: pd.Series) -> bool:
    """True for a column with a slip or two as well, which is then refused with its row."""
    filled = cells[~cells.isin(NO_VALUE)]
    return bool(filled.str.fullmatch(r"[-+−(]?[\d.,]+([eE][-+]?\d+)?[-)%]?").mean() > 0.5)
