"""CSV, TSV and workbook files as grids of text that start at the header row."""

import csv
import io
import re
import zipfile
from collections.abc import Collection, Mapping, Sequence
from itertools import islice
from pathlib import Path

import pandas as pd
import pyarrow as pa
from pyarrow import csv as arrow_csv

from tiletrial_core.errors import InputError
from tiletrial_core.files import MEGABYTE, read_bytes, read_text
from tiletrial_core.names import name_key

MAX_TABLE_BYTES = 500 * MEGABYTE
MAX_COLUMNS, MAX_WORKBOOK_CELLS = 2_000, 20_000_000
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")

_SEPARATORS = ",;\t|"
_ROWS_SEARCHED_FOR_HEADER = 50
_CHARACTERS_SEARCHED_FOR_HEADER = 1_000_000

Rows = Sequence[Sequence[str]]


def delimited_grid(
    path: Path, known: Collection[str], has_header: bool = True
) -> tuple[pd.DataFrame, str]:
    """A text table, indexed by row number in the file, and its separator."""
    text = read_text(path, MAX_TABLE_BYTES)
    if "\0" in text:
        raise InputError(f"{path} is not a text table. Save it as CSV UTF-8 or xlsx.")
    start = text[:_CHARACTERS_SEARCHED_FOR_HEADER]
    try:
        readings = {separator: _first_rows(start, separator) for separator in _SEPARATORS}
        header, separator = _headers(readings, known, path)[0]
        rows = readings[separator]
        width, header = len(rows[header]), header if has_header else 0
        grid = _cells(text.encode(), separator, max(map(len, rows)))
    except csv.Error as error:
        raise InputError(
            f"{path} is not a well-formed table: {error}. "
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
    """The one worksheet that holds the table, indexed by row number."""
    grids = worksheet_grids(workbook_sheets(path), known, path)
    headers = {name: set(map(name_key, grid.iloc[0])) - {""} for name, grid in grids.items()}
    (name, best), *_ = headers.items()
    rivals = [other for other, header in headers.items() if len(header & best) > len(best) / 2]
    if len(rivals) > 1:
        raise InputError(
            f"{path}: the sheets {', '.join(map(repr, rivals))} have much the same columns. "
            f"Put all rows on {name!r}, or save the sheet you mean as its own file."
        )
    return grids[name]


def worksheet_grids(
    sheets: Mapping[str, Rows], known: Collection[str], path: Path
) -> dict[str, pd.DataFrame]:
    """Each worksheet from its header down, the likeliest to hold the table first."""
    grids = {}
    for header, name in _headers(sheets, known, path):
        rows, names = sheets[name], list(sheets[name][header])
        # Names that repeat are halves of a header on two rows, such as a reader above their arms.
        if len(set(filter(None, names))) < len(list(filter(None, names))):
            continues = header + 1 < len(rows) and rows[header + 1][0] == names[0] != ""
            header += continues
            if header:
                halves = zip(rows[header - 1], rows[header], strict=True)
                names = [" ".join(dict.fromkeys(filter(None, both))) for both in halves]
        index = range(header + 1, len(rows) + 1)
        grids[name] = pd.DataFrame([names, *rows[header + 1 :]], index=index, dtype=str)
    return grids


def workbook_sheets(path: Path) -> dict[str, list[list[str]]]:
    """Every worksheet by name, as rows of text from cell A1. Merged cells each hold their value."""
    from python_calamine import CalamineError, CalamineWorkbook, CellError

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
        merges = path.suffix.lower() != ".ods"  # The library cannot tell that format's.
        sheets, cells = {}, 0
        for name in book.sheet_names:
            sheet = book.get_sheet_by_name(name, load_merged_cells=merges)
            ranges = sheet.merged_cell_ranges if merges else []
            bottom, right = sheet.end or (0, 0)
            cells += (bottom + 1) * (right + 1)
            cells += sum(max(min(end[0], bottom) - start[0], 0) for start, end in ranges)
            if cells > MAX_WORKBOOK_CELLS:
                raise InputError(
                    f"{path}: with the sheet {name!r}, which ends in row {bottom + 1:,}, it has "
                    f"over {MAX_WORKBOOK_CELLS:,} cells. Delete stray ones, or save it as CSV."
                )
            # A broken formula reads as it does in a CSV file, such as #REF!, and not as no value.
            rows = [
                [cell.value if isinstance(cell, CellError) else _cell_text(cell) for cell in row]
                for row in sheet.to_python(skip_empty_area=False, preserve_errors=True)
            ]
            sheets[name] = _unmerged(rows, ranges)
        return sheets
    except (CalamineError, zipfile.BadZipFile) as error:
        raise InputError(
            f"{path} cannot be read as a workbook ({error}). Save it again as xlsx or CSV."
        ) from error


def _unmerged(
    rows: list[list[str]], ranges: list[tuple[tuple[int, int], tuple[int, int]]]
) -> list[list[str]]:
    for (top, left), (bottom, right) in ranges:
        for row in rows[top : bottom + 1]:
            row[left : right + 1] = rows[top][left : left + 1] * len(row[left : right + 1])
    return rows


def _cells(content: bytes, separator: str, width: int) -> pd.DataFrame:
    """Every row of a text table, blank ones too, with short rows filled up."""
    if b'"' in content and b' "' in content:  # One byte is found ten times as fast as two.
        # Arrow takes a quote for one only at the very start of a cell.
        cell = rb'(?<![^%b\r\n]) *("(?:[^"]|"")*+"?)' % re.escape(separator.encode())
        content = re.sub(cell, rb"\1", content)
    # This last row goes missing if a quote is left open. No text table holds the character.
    last = b"\0" + separator.encode() * (width - 1)
    content += last if content.endswith((b"\n", b"\r")) else b"\n" + last
    grid, uneven = _even_rows(content, separator, width)
    if len(grid) == 0 or grid.iloc[-1, 0] != "\0":
        raise csv.Error(f"the quote in row {len(grid) + len(uneven)} is never closed")
    if long := [row.number for row in uneven if row.actual_columns > width]:
        raise csv.Error(f"row {long[0]} has more cells than the header")
    if uneven:
        filled = (row.text + separator * (width - row.actual_columns) + "\n" for row in uneven)
        short, _ = _even_rows("".join(filled).encode(), separator, width)
        short.index = pd.Index([row.number - 1 for row in uneven])
        grid.index = pd.RangeIndex(len(grid) + len(short)).difference(short.index)
        grid = pd.concat([grid, short]).sort_index().reset_index(drop=True)
    return grid.iloc[:-1]


def _even_rows(
    content: bytes, separator: str, width: int
) -> tuple[pd.DataFrame, list[arrow_csv.InvalidRow]]:
    """The rows that have this many cells, and the others."""
    names, uneven = [str(place) for place in range(width)], []

    def set_aside(row: arrow_csv.InvalidRow) -> str:
        uneven.append(row)
        return "skip"

    table = arrow_csv.read_csv(
        pa.BufferReader(content),
        # In one block, since a cell may hold line breaks.
        arrow_csv.ReadOptions(column_names=names, use_threads=False, block_size=len(content) + 1),
        arrow_csv.ParseOptions(
            delimiter=separator, ignore_empty_lines=False, invalid_row_handler=set_aside
        ),
        arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string())),
    )
    return table.combine_chunks().to_pandas(use_threads=False), uneven


def _cell_text(cell: object) -> str:
    # Workbooks store every number as a float: case 7 must not become "7.0".
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)


def _first_rows(text: str, separator: str) -> Rows:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    return list(islice(reader, _ROWS_SEARCHED_FOR_HEADER))


def _headers(
    readings: Mapping[str, Rows], known: Collection[str], path: Path
) -> list[tuple[int, str]]:
    """Each reading's header row, best first: the most known names, then cells, then the first."""
    found = []
    for key, rows in readings.items():
        best, header = (0, 0), None
        for number, row in enumerate(rows[:_ROWS_SEARCHED_FOR_HEADER]):
            if len(row) > MAX_COLUMNS:
                raise InputError(f"{path} has more than {MAX_COLUMNS:,} columns. Remove some.")
            names = {name_key(cell) for cell in row if cell.strip()}
            if (fit := (len(names.intersection(known)), len(names))) > best:
                best, header = fit, number
        if header is not None:
            found.append(((*best, -header), header, key))
    if not found:
        raise InputError(f"{path} is empty. It needs a header row and rows of values.")
    return [(row, key) for _, row, key in sorted(found, key=lambda each: each[0], reverse=True)]
