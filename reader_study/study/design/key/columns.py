"""A question's truth or advice for each case, from a table as its author saved it."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import lru_cache
from unicodedata import normalize

import pandas as pd

from reader_study.answers import Number
from reader_study.study.design.protocol import MAX_CASES
from reader_study.study.design.questions.question import Question, Truth, option_among, option_key
from tiletrial_core.errors import InputError
from tiletrial_core.names import NO_VALUE, name_key, without_unit
from tiletrial_core.tables.sheets import Sheet
from tiletrial_core.wording import few

_UNITS = ("case", "slide", "patient")
_ENDING = re.compile(r"\.(0|png|jpe?g|tiff?|bmp|webp|hei[cf]|svs|ndpi|mrxs|scn|bif|czi|dcm)$", re.I)
_UNIT = re.compile(r"\s*[(\[](?:[mcµμu]m[2²]?|\w* ?/ ?[\w² ]+|per [\w² ]+)[)\]]$")
_PENDING = ("?", "-", "–", "pending", "tbd", "unknown", "missing")
# Values that stay within 1, in a range that reaches this, may be fractions for percentages.
_PERCENTAGES = 10


def column_called(sheet: Sheet, *names: str) -> str | None:
    """The first of `names` that is a column, whatever its case, spacing and unit."""
    headers = [(x, header) for x in sheet.rows.columns for header in (x, sheet.aliased.get(x, x))]
    for name in names:
        for spell in (name_key, _bare):
            found = {column for column, header in headers if spell(header) == spell(name)}
            if len(found) == 1:
                return found.pop()
    return None


def _bare(header: str) -> str:
    """`Ki-67 (%)` is `ki67`, and `Depth [mm]` is `depth`."""
    return name_key(_UNIT.sub("", without_unit(normalize("NFKC", header)))).replace("_", "")


def about(sheet: Sheet, question: str) -> Sheet:
    """Of a table with a column `question`, the rows for this one; of another, all."""
    if "question" not in sheet.rows:
        return replace(sheet, rows=sheet.rows.copy())
    rows = sheet.rows[sheet.rows["question"].map(name_key) == name_key(question)]
    return replace(
        sheet, rows=rows.loc[:, (rows != "").any()].drop(columns="question", errors="ignore")
    )


def _key_column(sheet: Sheet, cases: pd.DataFrame, value: str) -> tuple[str, pd.Series]:
    """The table's column that names cases, slides, patients or images, and each case's name."""
    for unit in _UNITS:
        if unit in sheet.rows and unit in cases and _matches(sheet.rows[unit], cases[unit]):
            return unit, cases[unit]
    # Under any other header, it is the one column that names the most cases or their files.
    files = cases["image"].str.replace(r".*/", "", regex=True)
    spellings = [cases["case"], *[files] * files.is_unique]
    least = min(len(cases), len(sheet.rows)) / 2
    found = sorted(
        (-max(counts), column, counts.index(max(counts)))
        for column in sheet.rows.columns.drop(value)
        if sheet.rows[column].nunique() > least and not _is_a_count(sheet.rows[column])
        for counts in [[_matches(sheet.rows[column], names) for names in spellings]]
    )
    if found and -found[0][0] > least:
        rivals = [column for count, column, _ in found if count == found[0][0]]
        if len(rivals) == 1 or len({tuple(sheet.rows[x].map(_loosely)) for x in rivals}) == 1:
            return found[0][1], spellings[found[0][2]]
    raise InputError(
        f"{sheet.name} has no column that clearly names the cases, which are {few(cases['case'])}. "
        "Give it a column 'case' with their names, or a 'slide' or 'patient' as in the case table."
    )


def _matches(given: pd.Series, wanted: pd.Series) -> int:
    return int(_joined(given, wanted)[1].notna().sum())


def _is_a_count(cells: pd.Series) -> bool:
    """1, 2, 3... may only number the rows, and so says nothing of which case each is."""
    return cells.tolist() == [str(number) for number in range(1, len(cells) + 1)]


def cells_for(cases: pd.DataFrame, sheet: Sheet, column: str) -> pd.DataFrame:
    """For each case, its `cell` in this column and that cell's `row`; "" and 0 if it has none."""
    key, own = _key_column(sheet, cases, column)
    names, wanted = _joined(sheet.rows[key], own)
    found = pd.DataFrame({"name": names, "cell": sheet.rows[column], "row": sheet.rows.index})
    found = found[_among(found["name"], wanted) & (found["cell"] != "")]
    twice = found[found["name"].duplicated(keep=False)]
    is_same = twice.assign(cell=twice["cell"].map(option_key)).duplicated(["name", "cell"])
    found = found.drop(twice.index[is_same])
    if (doubled := found["name"].duplicated()).any():
        row = doubled.idxmax()
        first = found["row"][found["name"] == found["name"][row]].iloc[0]
        raise sheet.error(
            row,
            f"{key} {sheet.rows[key][row]!r} has another {column!r} in row {first}. Keep one.",
        )
    aligned = found.set_index("name").reindex(wanted).set_axis(cases.index)
    return aligned.fillna({"cell": "", "row": 0}).astype({"cell": str, "row": int})


def values_for(
    cases: pd.DataFrame,
    sheet: Sheet,
    column: str,
    question: Question,
    allowed: Sequence[str],
    factor: float | None = None,
) -> list[Truth | None]:
    """Each case's number, or its option among those `allowed`: any name, if none are listed."""
    found = cells_for(cases, sheet, column)
    cells = found[found["row"] > 0].drop_duplicates("row").set_index("row")["cell"].sort_index()
    meant = {x: option_among(x, allowed) if allowed else None for x in cells.unique().tolist()}
    blank = [
        x for x, name in meant.items() if not name and (x in NO_VALUE or x.lower() in _PENDING)
    ]
    cells = cells[~cells.isin(blank)]
    own = replace(sheet, rows=cells.to_frame(column))
    values: dict[object, Truth | None]
    if isinstance(number := question.answer_type, Number):
        values = dict(zip(cells.index.tolist(), _numbers(own, number, factor), strict=True))
    elif allowed:
        values = dict(zip(cells.index.tolist(), map(meant.get, cells.tolist()), strict=True))
    else:
        values = dict(own.names(column).items())
    for row in (row for row, value in values.items() if value is None):
        raise sheet.error(
            row,
            f"{column!r} is {cells[row]!r}, and the options of {question.name} are: "
            f"{', '.join(allowed)}. Correct or empty the cell, or add the option.",
        )
    return [values.get(row) for row in found["row"].tolist()]


def _numbers(sheet: Sheet, number: Number, factor: float | None) -> list[float]:
    column = sheet.rows.columns[0]
    cells = sheet.rows[column].str.removesuffix(number.unit or "%").str.strip()
    values = replace(sheet, rows=cells.to_frame()).numbers(column)
    are_fractions = (values % 1).any() and abs(values).max() <= 1
    if (
        are_fractions
        and number.most >= _PERCENTAGES
        and not factor
        and (cells == sheet.rows[column]).all()
    ):
        raise InputError(
            f"{sheet.name}: no {column!r} is above 1, and answers run {number.span}. If these are "
            f'fractions, name the column as {{ column = "{column}", factor = 100 }}; if they are '
            "meant as they stand, with factor = 1."
        )
    values = (values * (factor or 1)).round(9)
    for row in cells.index[(values < number.least) | (values > number.most)]:
        raise sheet.error(
            row,
            f"{column!r} is {cells[row]!r}, and answers run {number.span}. Correct the cell, "
            "empty it if it is a code for no value, or widen the range.",
        )
    return list(values.tolist())


def _joined(given: pd.Series, wanted: pd.Series) -> tuple[pd.Series, pd.Series]:
    """Both as keys: the loosest that merge no two names. A wanted one without a row is NaN."""
    if pd.Index(wanted).difference(pd.Index(given)).empty:  # As is usual, and far quicker.
        return given, wanted.mask(wanted == "")
    spellings: Iterable[Callable[[str], str]] = (_loosely, name_key, str)
    for spell in spellings:
        keys = [{x: spell(x) for x in side.unique().tolist() if x} for side in (given, wanted)]
        if all(len(set(side.values())) == len(side) for side in keys):
            break
    names, own = given.map(keys[0]).astype(str), wanted.map(keys[1]).astype(str)
    return names, own.where(_among(own, names))


def _among(names: pd.Series, others: pd.Series) -> pd.Series:
    """Over Arrow's strings, `isin` converts the others one by one."""
    return names.astype(object).isin(others.dropna().tolist())


@lru_cache(2 * MAX_CASES)  # Each name is spelt for every column that is read.
def _loosely(name: str) -> str:
    """`007`, `7.0` and `7.svs` are one name."""
    stem = _ENDING.sub("", name)
    return (stem.lstrip("0") or "0") if stem.isdecimal() else name_key(stem)
