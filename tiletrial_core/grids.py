"""CSV, TSV and workbook files as grids of text that start at the header row."""

import contextlib
import csv
import io
import zipfile
from collections.abc import Collection, Sequence
from itertools import islice
from pathlib import Path

import pandas as pd
import pyarrow as pa
from pyarrow import csv as arrow_csv

from tiletrial_core.errors import InputError
from tiletrial_core.files import MEGABYTE, read_bytes, read_text
from tiletrial_core.names import fold

MAX_TABLE_BYTES = 500 * MEGABYTE
MAX_COLUMNS = 2_000
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")

_SEPARATORS = ",;\t|"
_ROWS_SEARCHED_FOR_HEADER = 50
_CHARACTERS_SEARCHED_FOR_HEADER = 1_000_000

Rows = Sequence[Sequence[str]]


def delimited_grid(path: Path, known: Collection[str]) -> tuple[pd.DataFrame, str]:
    """A text table, indexed by row number in the file, and its separator."""
    text = read_text(path, MAX_TABLE_BYTES)
    if "\0" in text:
        raise InputError(f"{path} is not a text table. Save it as CSV UTF-8 or xlsx.")
    start = text[:_CHARACTERS_SEARCHED_FOR_HEADER]
    try:
        readings = [_first_rows(start, separator) for separator in _SEPARATORS]
        choice, header = _find_header(readings, known, path)
        rows, separator = readings[choice], _SEPARATORS[choice]
        width = len(rows[header])
        grid = _cells(text.encode(), separator, max(map(len, rows)))
    except (csv.Error, pd.errors.ParserError) as error:
        cause = str(error).rpartition("C error: ")[2].strip()
        raise InputError(
            f"{path} is not a well-formed table: {cause}. "
            "Check that row for a stray separator or quote."
        ) from error
    grid.index += 1
    grid = grid.iloc[header:]
    overflowing = (grid.iloc[:, width:] != "").any(axis="columns")
    if overflowing.any():
        raise InputError(
            f"{path}, row {overflowing.idxmax()}: there are more cells than the header has. "
            f"Put quotes around any value that holds {separator!r}."
        )
    return grid.iloc[:, :width], separator


def workbook_grid(path: Path, known: Collection[str]) -> pd.DataFrame:
    """The worksheet that holds the table, indexed by row number."""
    sheets = workbook_sheets(path)
    starts = [rows[:_ROWS_SEARCHED_FOR_HEADER] for rows in sheets.values()]
    choice, header = _find_header(starts, known, path)
    name, rows = list(sheets.items())[choice]
    twins = [other for other, start in zip(sheets, starts, strict=True) if rows[header] in start]
    if len(twins) > 1:
        raise InputError(
            f"{path}: the sheets {', '.join(map(repr, twins))} have the same columns. "
            f"Put all rows on {name!r}, or save the sheet you mean as its own file."
        )
    return pd.DataFrame(rows[header:], index=range(header + 1, len(rows) + 1), dtype=str)


def workbook_sheets(path: Path) -> dict[str, list[list[str]]]:
    """Every worksheet by name, as rows of text from cell A1."""
    from python_calamine import CalamineError, CalamineWorkbook

    content = io.BytesIO(read_bytes(path, MAX_TABLE_BYTES))
    try:
        if zipfile.is_zipfile(content):
            unpacked = sum(part.file_size for part in zipfile.ZipFile(content).infolist())
            if unpacked > MAX_TABLE_BYTES:
                raise InputError(
                    f"{path} unpacks to more than {MAX_TABLE_BYTES // MEGABYTE} MB. Save it as CSV."
                )
        content.seek(0)
        book = CalamineWorkbook.from_filelike(content)
        sheets = (
            book.get_sheet_by_name(name, load_merged_cells=False) for name in book.sheet_names
        )
        return {
            sheet.name: [
                list(map(_cell_text, row)) for row in sheet.to_python(skip_empty_area=False)
            ]
            for sheet in sheets
        }
    except (CalamineError, zipfile.BadZipFile) as error:
        raise InputError(
            f"{path} cannot be read as a workbook ({error}). Save it again as xlsx or CSV."
        ) from error


def _cells(content: bytes, separator: str, width: int) -> pd.DataFrame:
    """Every row of a text table, blank ones too.

    Arrow is three times as fast as pandas, but refuses short rows, misreads a space before a
    quote and lets an open quote swallow the file. So it serves where each line is a full row.
    """
    names = [str(place) for place in range(width)]
    if b' "' not in content:
        with contextlib.suppress(pa.ArrowInvalid):
            table = arrow_csv.read_csv(
                pa.BufferReader(content),
                arrow_csv.ReadOptions(column_names=names, use_threads=False),
                arrow_csv.ParseOptions(delimiter=separator, ignore_empty_lines=False),
                arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string())),
            )
            if len(table) == content.count(b"\n") + (not content.endswith(b"\n")):
                return table.combine_chunks().to_pandas(use_threads=False)
    return pd.read_csv(
        io.BytesIO(content),
        sep=separator,
        header=None,
        names=names,
        dtype=str,
        na_filter=False,
        skip_blank_lines=False,
        skipinitialspace=True,
    )


def _cell_text(cell: object) -> str:
    # Workbooks store every number as a float: case 7 must not become "7.0".
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)


def _first_rows(text: str, separator: str) -> Rows:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    return list(islice(reader, _ROWS_SEARCHED_FOR_HEADER))


def _find_header(readings: Sequence[Rows], known: Collection[str], path: Path) -> tuple[int, int]:
    """Which reading and row is the header: the most known names, then cells, then the first."""
    best, place = (0, 0), None
    for choice, rows in enumerate(readings):
        for number, row in enumerate(rows):
            if len(row) > MAX_COLUMNS:
                raise InputError(f"{path} has more than {MAX_COLUMNS:,} columns. Remove some.")
            names = [fold(cell) for cell in row if cell.strip()]
            fit = (len(set(names).intersection(known)), len(names))
            if fit > best:
                best, place = fit, (choice, number)
    if place is None:
        raise InputError(f"{path} is empty. It needs a header row and rows of values.")
    return place
