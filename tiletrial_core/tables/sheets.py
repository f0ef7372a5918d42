"""The one way that tables come in, and the one way that they go out as CSV."""

import contextlib
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from tiletrial_core.errors import InputError
from tiletrial_core.files import PathLike, write_bytes
from tiletrial_core.names import FORMULA, NUMBER, escape_formula, name_key, without_unit
from tiletrial_core.names import NO_VALUE as NO_VALUE
from tiletrial_core.tables.parsing import WORKBOOK_SUFFIXES, delimited_grid, workbook_grid

Table: TypeAlias = PathLike | pd.DataFrame

_ORIGIN = "tiletrial_sheet"


class NoHeaderError(InputError):
    """The first row holds values."""


@dataclass
class Sheet:
    """A table of trimmed text cells, indexed by the row number that its author sees.

    `aliased` has the header of each column that was known by another name.
    """

    rows: pd.DataFrame
    name: str
    folder: Path
    decimal_comma: bool = False
    aliased: dict[str, str] = field(default_factory=dict)

    def error(self, row: object, problem: str) -> InputError:
        """An error that names this table and one of its rows."""
        return InputError(f"{self.name}, row {row}: {problem}")

    def require(self, *columns: str) -> None:
        """Refuse a table without these columns."""
        missing = [column for column in columns if column not in self.rows]
        if missing:
            found = ", ".join(column[:40] for column in self.rows.columns[:20])
            raise InputError(
                f"{self.name} has no column {' or '.join(map(repr, missing))}; its header is: "
                f"{found}. Add or rename the column."
            )

    def require_values(self, *columns: str) -> None:
        """Refuse a table without these columns, or with an empty cell in one of them."""
        self.require(*columns)
        for column in columns:
            empty = self.rows[column] == ""
            if empty.any():
                raise self.error(empty.idxmax(), f"{column!r} is empty. Fill it in.")

    def revised(self, rows: pd.DataFrame) -> Table:
        """Changed rows to be read again, of which messages still name this file and its rows."""
        table = rows.copy(deep=False)
        table.attrs = {_ORIGIN: self.name} if rows.index.is_unique else {}
        return table

    def names(self, column: str) -> pd.Series:
        """A column with one spelling for each name, and NaN where a cell has no value."""
        cells = self.rows[column]
        return one_spelling(cells.mask(empty) if (empty := cells.isin(NO_VALUE)).any() else cells)

    def numbers(self, column: str) -> NDArray[np.float64]:
        """A column as finite numbers, with NaN for empty cells. `0,5` and `50%` are understood."""
        typed = self.rows[column]
        with contextlib.suppress(pa.ArrowInvalid):
            if np.isfinite(values := _floats(typed)).all():
                return values
        cells = typed.mask(typed.isin(NO_VALUE)).str.replace("−", "-", regex=False)
        if cells.dropna().str.endswith("%").all():
            cells = cells.str.rstrip("% \u00a0\u202f")
        cells = self._with_decimal_points(cells, column)
        try:
            values = _floats(cells)
            wrong = cells.notna() & ~np.isfinite(values)
        except pa.ArrowInvalid:
            wrong = cells.notna() & ~cells.str.fullmatch(NUMBER)
        if wrong.any():
            row = wrong.idxmax()
            raise self.error(
                row, f"{column!r} is {typed[row]!r}, which is not a number. Correct or empty it."
            )
        return values

    def _with_decimal_points(self, cells: pd.Series, column: str) -> pd.Series:
        commas = cells.str.contains(",", regex=False)
        if not commas.any():
            return cells
        could_be_thousands = cells[commas].str.fullmatch(r"-?[1-9]\d{0,2},\d{3}").all()
        has_points = cells.str.contains(".", regex=False).any()
        if could_be_thousands and (has_points or not self.decimal_comma):
            row = commas.idxmax()
            raise self.error(
                row,
                f"{column!r} is {cells[row]!r}, and the comma could mark decimals or thousands. "
                "Write numbers with a decimal point and no thousands separator.",
            )
        return cells.str.replace(",", ".", regex=False)


def read_sheet(
    source: Table, known: Collection[str] = (), aliases: Mapping[str, str] | None = None
) -> Sheet:
    """Read a CSV, TSV or workbook file, or take a DataFrame.

    The header is the row with the most `known` names, so titles above it are passed over.
    Those columns get their known spelling; `aliases` maps other names to known ones, and of
    several for one column the earliest wins.
    Blank rows, repeats of the header and unnamed columns are dropped.
    """
    aliases = aliases or {}
    if isinstance(source, pd.DataFrame):
        sheet = Sheet(_frame_as_text(source), source.attrs.get(_ORIGIN, "the table"), Path.cwd())
        if _ORIGIN in source.attrs:
            sheet.rows.index = source.index
        return _below_header(sheet, [str(column) for column in source.columns], known, aliases)
    path, names = Path(source), {*known, *aliases}
    if path.suffix.lower() in WORKBOOK_SUFFIXES:
        return sheet_of(workbook_grid(path, names), path, known, aliases)
    grid, separator = delimited_grid(path, names)
    return replace(sheet_of(grid, path, known, aliases), decimal_comma=separator == ";")


def sheet_of(
    grid: pd.DataFrame, path: Path, known: Collection[str], aliases: Mapping[str, str]
) -> Sheet:
    """`read_sheet` for a grid that starts at its header."""
    grid = grid.apply(_as_typed)
    sheet = Sheet(grid, str(path), path.resolve().parent)
    return _below_header(sheet, list(grid.iloc[0]), known, aliases)


def _below_header(
    sheet: Sheet, header: list[str], known: Collection[str], aliases: Mapping[str, str]
) -> Sheet:
    rows = sheet.rows
    if header and len(rows) and list(rows.iloc[0]) == header:
        rows = rows.iloc[1:]  # A slice copies nothing.
    if header:
        # Only a row whose first cell looks the part can be blank or a header.
        doubtful = rows[rows.iloc[:, 0].isin(["", header[0]])]
        idle = (doubtful == "").all(axis="columns") | (doubtful == header).all(axis="columns")
        rows = rows.drop(doubtful.index[idle]) if idle.any() else rows
    rows.columns = pd.Index(_column_names(sheet, header, known, aliases))
    sheet.rows = rows.loc[:, rows.columns != ""]
    if sheet.rows.empty:
        raise InputError(f"{sheet.name} has no rows of values below a header. Check the file.")
    return sheet


def one_spelling(cells: pd.Series) -> pd.Series:
    """Give names that differ only in case or spacing their most common spelling."""
    counts = cells.value_counts()
    spellings: dict[str, str] = {}
    common = {
        name: spellings.setdefault(name_key(str(name)), str(name)) for name in counts.index.tolist()
    }
    return cells if len(spellings) == len(counts) else cells.map(common).astype(str)


def write_csv(frame: pd.DataFrame, path: PathLike) -> None:
    """Write a table whole or not at all, with no cell that a spreadsheet would run."""
    safe = frame.copy(deep=False)
    for column in frame.select_dtypes(exclude=["number", "bool"]):
        safe[column] = _escaped(frame[column].astype(str))
    header = list(_escaped(pd.Series(frame.columns, dtype=str)))
    write_bytes(path, safe.to_csv(index=False, header=header, lineterminator="\n").encode())


def _escaped(cells: pd.Series) -> pd.Series:
    return (
        cells.map(escape_formula, na_action="ignore") if cells.str.match(FORMULA).any() else cells
    )


def _floats(cells: pd.Series) -> NDArray[np.float64]:
    return np.array(pa.array(cells).cast(pa.float64()))


def _as_typed(cells: pd.Series) -> pd.Series:
    """Trim cells and undo `_escaped`."""
    cells = cells.str.strip()
    if not cells.str.startswith("'").any():
        return cells
    return cells.mask(cells.str.match("'" + FORMULA), cells.str[1:])


def _frame_as_text(frame: pd.DataFrame) -> pd.DataFrame:
    columns = {}
    for place, (_, cells) in enumerate(frame.items()):
        if pd.api.types.is_numeric_dtype(cells):
            # Arrow writes 7.0 as "7", which is what an identifier column with gaps means.
            text = pd.Series(pa.array(cells, from_pandas=True).cast(pa.large_string()), dtype=str)
        else:
            text = cells.astype(str).str.strip()
        columns[place] = text.fillna("").array
    return pd.DataFrame(columns, index=pd.RangeIndex(1, len(frame) + 1))


def _column_names(
    sheet: Sheet, header: list[str], known: Collection[str], aliases: Mapping[str, str]
) -> list[str]:
    keys = [name_key(name) for name in header]
    if len(set(keys)) < len(keys) and all(re.fullmatch(NUMBER, key) for key in keys):
        raise NoHeaderError(f"{sheet.name} has no header. Add a first row that names each column.")
    for place, key in enumerate(keys):
        if key and key in keys[:place]:
            raise InputError(f"{sheet.name} has two columns named {header[place]!r}. Rename one.")
    names = [key if key in known else name.strip() for key, name in zip(keys, header, strict=True)]
    without_units = list(map(without_unit, keys))
    for alias, name in {**aliases, **{name: name for name in known}}.items():
        among = keys if alias in keys else without_units
        if among.count(alias) == 1 and name not in names:
            place = among.index(alias)
            if names[place] not in sheet.aliased:
                names[place], sheet.aliased[name] = name, header[place]
    return names
