"""Tables with a column for each marker, reader or arm, in place of a row for each read."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from reader_study.formats.calls import possible_calls
from reader_study.formats.headers import MOST_NAMED, all_numbers, is_scored, other_columns
from reader_study.formats.missing import blank_stated, set_deferrals_aside
from reader_study.formats.reading import Question, Reading, Setting
from reader_study.formats.truth import might_be_grades
from reader_study.options import Options
from reader_study.statistics.arms import ARM_IN_A_NAME, assistance_of
from tiletrial_core.errors import InputError
from tiletrial_core.names import NO_VALUE, UNAIDED, choose, name_key
from tiletrial_core.tables.sheets import Sheet, one_spelling
from tiletrial_core.wording import few

_CASE_TABLE_COLUMNS = ("image", "label")
_A_PERSON = re.compile(r"(dr|prof)[_.].+|(reader|rater|observer|pathologist).+|r_?\d+")


class Layout(NamedTuple):
    """The reader, arm or both that each column of scores stands for, and that in words."""

    columns: dict[str, dict[str, str]]
    meaning: str
    markers: Sequence[str] = ()


def number_cases(sheet: Sheet, options: Options, reading: Reading) -> None:
    """In a table of nothing but readers' columns, each row is a case."""
    stated, columns = set(map(name_key, options.raters)), list(map(name_key, other_columns(sheet)))
    are_readers = all(name in stated or _A_PERSON.fullmatch(name) for name in columns)
    if len(columns) > 1 and are_readers and not {"case", "reader", "arm"} & set(sheet.rows):
        sheet.rows["case"] = sheet.rows.index.astype(str)
        reading.record("layout", "rows", "plain", "No column names cases, so each row is one.")


def wide_layout(sheet: Sheet, options: Options) -> Layout | None:
    """What the options say of the columns or else, in a table without scores, their headers."""
    if options.markers and options.raters:
        raise InputError("Give --markers or --raters, not both.")
    if named := options.markers or options.raters:
        columns = [choose(name, other_columns(sheet), "column", sheet.name) for name in named]
        return _as_markers(columns) if options.markers else _as_readers(columns)
    if not {"case", "truth"} <= set(sheet.rows) or is_scored(sheet):
        return None
    return _by_headers(sheet, _possible_ratings(sheet))


def answer_layout(sheet: Sheet, raters: list[str], options: Options) -> Layout | None:
    """The same for grades and numbers, whose `raters` may have been found already."""
    columns = other_columns(sheet)
    if options.markers:
        layout = wide_layout(sheet, options)
        return layout and layout._replace(meaning="an arm")
    if options.raters and "reader" not in sheet.rows:
        raters = [choose(name, columns, "column", sheet.name) for name in options.raters]
    if raters:
        return _as_readers(raters)
    return (
        None
        if {"answer", "score"} & set(map(name_key, sheet.rows))
        else _by_headers(sheet, columns)
    )


def _by_headers(sheet: Sheet, columns: list[str]) -> Layout | None:
    people = [name for name in columns if _A_PERSON.fullmatch(name_key(name))]
    arms = [name for name in columns if assistance_of(name) is not None]
    has_reader, has_arm = "reader" in sheet.rows, "arm" in sheet.rows
    if not has_arm and {*map(assistance_of, arms)} == {True, False}:
        has_names = all(_reader_and_arm(name).keys() == {"reader", "arm"} for name in arms)
        if has_names and not has_reader:
            return _as_readers(arms)._replace(meaning="one reader's scores in one arm")
        return Layout({name: {"arm": name} for name in arms}, "an arm")
    is_plain = not has_reader and len(people) > 1 and not _name_two_things(people)
    return _as_readers(people) if is_plain else None


def _name_two_things(columns: list[str]) -> bool:
    """Whether headers cross two sets of names, as `Dr Lee glass` and `Dr Wu digital` may."""
    words = [re.findall(r"[^\W_]+", name_key(name)) for name in columns]
    for cut in (1, 2, -1, -2):
        firsts, lasts = {tuple(x[:cut]) for x in words}, {tuple(x[cut:]) for x in words}
        if max(len(firsts), len(lasts)) <= len(columns) / 2:
            return True
    return False


def _possible_ratings(sheet: Sheet) -> list[str]:
    numeric = [name for name in other_columns(sheet) if _mostly_numbers(sheet.rows[name])]
    return list(dict.fromkeys([*numeric, *possible_calls(sheet)]))


def ask_for_scores(sheet: Sheet, reading: Reading) -> None:
    """A column of numbers is as likely an age as a misnamed score."""
    columns = _possible_ratings(sheet)
    problem, names = "There is no 'score' column.", few(columns, MOST_NAMED)
    if "case" not in sheet.rows and _by_headers(sheet, columns):
        return  # They are plain once the case is known.
    if len(columns) < 2 or "reader" in sheet.rows or "case" not in sheet.rows:
        text = f"Which holds the scores or calls: {names}?" if columns else "Add one."
        text += " To analyse times alone, give --primary seconds." * ("seconds" in sheet.rows)
        answers = {name: [Setting("column", f"score={name}")] for name in columns}
        to_type = [Setting("column", "score=HEADER")] if columns else []
        reading.ask(Question(f"{problem} {text}", answers, to_type))
        return
    text = f"{problem} Which of these hold scores or calls: {names}? Name readers with --raters"
    answers = {f"{name} is a reader": [Setting("raters", name)] for name in columns}
    if "arm" not in sheet.rows:
        text += ", or markers and models with --markers, the reference first"
        answers |= {f"{name} is a marker": [Setting("markers", name)] for name in columns}
    # Only for the command that is offered: readers share a scale, and markers seldom do.
    tops = sheet.rows[columns].apply(pd.to_numeric, errors="coerce").max()
    likely = "markers" if "arm" not in sheet.rows and tops.max() > 2 * tops.min() else "raters"
    text += "." + pattern_hint(columns)
    reading.ask(Question(text, answers, [Setting(likely, "A,B")], several=True))


def lengthened(
    sheet: Sheet, layout: Layout, options: Options, reading: Reading, role: str = "score"
) -> Sheet:
    """A row for each read, with its score or answer in the column `role`."""
    roles = {role}.union(*layout.columns.values())
    if taken := sorted(roles.intersection(sheet.rows)):
        raise InputError(
            f"{sheet.name} has a column {taken[0]!r}, and --markers and --raters are for a table "
            "that has a column of scores for each in its place. Leave the option out, or "
            f"give --ignore {taken[0]}."
        )
    _record(list(layout.columns), layout.meaning, options, reading)
    blank_stated(sheet, list(layout.columns), options, reading)
    shared, calls = (
        sheet.rows.drop(columns=list(layout.columns)),
        possible_calls(sheet) if role == "score" else [],
    )
    parts = []
    for column, who in layout.columns.items():
        scores = sheet.rows[column]
        # Read here, so that a slip is named by its own column.
        if role == "score" and column not in calls and not options.defer:
            scores = pd.Series(sheet.numbers(column), shared.index).astype(str).fillna("")
        rows = shared.assign(**who, **{role: scores})
        parts.append(rows.set_axis(rows.index.astype(str) + f" ({column})"))
    sheet = replace(sheet, rows=pd.concat(parts).fillna(""))
    set_deferrals_aside(sheet, [role], options, reading)
    return sheet


def rater_columns(sheet: Sheet, options: Options, reading: Reading) -> list[str]:
    """The columns of a table without truth or arms that share one set of answers."""
    columns = other_columns(sheet)
    is_case_table = any(name_key(column) in _CASE_TABLE_COLUMNS for column in columns)
    is_wide = "case" in sheet.rows and not {"truth", "reader", "arm"} & set(sheet.rows)
    is_wide &= not any(map(_reader_and_arm, columns)) and None in map(assistance_of, columns)
    if not is_wide or is_scored(sheet) or len(columns) < 2 or is_case_table:
        return []
    named = [*dict.fromkeys(choose(x, columns, "column", sheet.name) for x in options.raters)]
    people = [name for name in columns if _A_PERSON.fullmatch(name_key(name))]
    columns = named or columns
    blank_stated(sheet, columns, options, reading)
    cells = sheet.rows[columns].stack()
    cells = one_spelling(cells[~cells.isin(NO_VALUE)])
    raters_by_answer = cells.reset_index(level=1, name="answer").drop_duplicates()
    sharing = raters_by_answer[raters_by_answer["answer"].duplicated(keep=False)]
    if sharing.iloc[:, 0].nunique() < (2 if named or people else len(columns)):
        return []
    if (doubled := sheet.rows["case"].duplicated()).any():
        raise sheet.error(doubled.idxmax(), "this case already has a row. Keep one.")
    in_numbers = all_numbers(cells.unique())
    is_open = people != columns and (people or in_numbers)
    if not named and (is_open or _name_two_things(columns)):
        answers = {name: [Setting("raters", name)] for name in columns}
        text = f"Which of these columns are raters: {few(columns, MOST_NAMED)}?"
        text += pattern_hint(columns)
        reading.ask(Question(text, answers, [Setting("raters", "A,B")], several=True))
    if in_numbers and options.scale is None:
        # By value, so that 2 and 2.0 are one answer.
        numbers = pd.unique(np.concatenate([sheet.numbers(column) for column in columns]))
        might_be_grades(
            [f"{x:g}" for x in numbers if not np.isnan(x)], "the answers", options, reading
        )
    return columns


def _as_markers(columns: list[str]) -> Layout:
    arms = {name: {"arm": name} for name in columns}
    return Layout(arms, "a marker, higher meaning positive", list(arms))


def _as_readers(columns: list[str]) -> Layout:
    found = {name: {"reader": name} | _reader_and_arm(name) for name in columns}
    bare = [name for name, who in found.items() if "arm" not in who]
    if 0 < len(bare) < len(found):
        aided = {name_key(x["reader"]) for x in found.values() if assistance_of(x.get("arm", ""))}
        if strays := [name for name in bare if name_key(name) not in aided]:
            raise InputError(
                f"Some readers' headers name an arm, and these do not: {few(strays)}. Leave them "
                "out of --raters, or add the arm to them."
            )
        # `Lee` beside `Lee with AI`.
        found |= {name: {"reader": name, "arm": UNAIDED} for name in bare}
        return Layout(found, f"a reader, who was {UNAIDED} where no arm is named")
    return Layout(found, "a reader")


def _reader_and_arm(header: str) -> dict[str, str]:
    """`Reader 1 (with AI)` as `Reader 1` and `with ai`; nothing for a header without both."""
    text = " ".join(header.split())
    spelt = re.sub(r"[\s_-]", "_", text)
    if not (found := ARM_IN_A_NAME.search(spelt.lower())):
        return {}
    start, end = found.span()
    reader = re.sub(r"\(\s*\)|\[\s*\]", "", text[:start] + text[end:]).strip(" _-–:,./")
    return {"reader": reader, "arm": text[start:end]} if reader else {}


def _record(columns: list[str], meaning: str, options: Options, reading: Reading) -> None:
    names, stated = few(columns, MOST_NAMED), bool(options.markers or options.raters)
    text = f"{'As stated' if stated else 'By its name'}, each of these columns is {meaning}: "
    reading.record("layout", names, "stated" if stated else "plain", f"{text}{names}.")


def pattern_hint(columns: list[str]) -> str:
    hint = " If a header names a reader and an arm, give --headers, as '{reader}_{arm}'."
    return hint * _name_two_things(columns)


def _mostly_numbers(cells: pd.Series) -> bool:
    """True for a column with a slip or two as well, which is then refused with its row."""
    filled = cells[~cells.isin(NO_VALUE)]
    return bool(filled.str.fullmatch(r"[-+−(]?[\d.,]+([eE][-+]?\d+)?[-)%]?").mean() > 0.5)
