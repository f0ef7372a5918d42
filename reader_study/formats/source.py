"""A file or a table as checked ratings, with a record of where they came from."""

import os
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

import pandas as pd

from reader_study.formats import headers, truth
from reader_study.formats.interpretation import interpret
from reader_study.formats.mrmc.imrmc import read_imrmc
from reader_study.formats.reading import Basis, Fact, Reading
from reader_study.formats.workbook import read_workbook
from reader_study.options import Options
from reader_study.statistics.results import AboutQuestion, StudyPlan
from tiletrial_core.cases import is_made_up
from tiletrial_core.errors import InputError
from tiletrial_core.scores import KNOWN_COLUMNS, Scores
from tiletrial_core.tables.parsing import WORKBOOK_SUFFIXES, delimited_grid, workbook_sheets
from tiletrial_core.tables.sheets import NoHeaderError, Sheet, Table, read_sheet
from tiletrial_core.wording import few

Purpose = Literal["analysis", "pilot", "export"]


@dataclass(frozen=True)
class Source:
    """`options` has what was settled, such as the reference arm, and `reading` says how.

    Of several questions this is the primary one. `others` are the rest, and `unanalysed` says why
    any is not among them.
    """

    name: str
    ratings: Scores
    options: Options
    reading: list[Fact]
    provenance: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    simulated: bool = False
    protocol: StudyPlan | None = None
    on_one_scale: bool = True
    question: AboutQuestion | None = None
    others: "dict[str, Source]" = field(default_factory=dict)
    unanalysed: dict[str, str] = field(default_factory=dict)

    @property
    def question_name(self) -> str:
        return self.question["name"] if self.question else ""


def open_table(table: Table, options: Options) -> tuple[Sheet, Reading]:
    """A table of ratings in any layout, or an iMRMC or RJafroc file, with its stated columns."""
    try:
        sheet, worksheets = _read(table, options)
    except NoHeaderError as error:
        instead = "If each column is a reader and each row a case, give --no-header instead."
        raise InputError(f"{error} {instead}") from error
    reading = Reading(sheet.name)
    if names := few(worksheets, headers.MOST_NAMED):
        basis: Basis = "stated" if options.sheets else "plain"
        reading.record("layout", names, basis, f"Worksheets used: {names}.")
    return headers.give_roles(sheet, options), reading


def settled(
    table: Table, sheet: Sheet, options: Options, reading: Reading, compared: bool
) -> Source:
    """The ratings of one question.

    Raises `UnsettledError` with all that they leave open. Unless their arms are to be `compared`,
    that does not include the reference.
    """
    found = interpret(sheet, options, reading, compared)
    provenance = {
        f"{what} file SHA-256": truth.sha256(Path(file))
        for what, file in (("Input", table), ("Truth", options.truth))
        if isinstance(file, str | os.PathLike)
    }
    truth_name = None if options.truth is None else truth.table_name(options.truth)
    return Source(
        truth.table_name(table),
        found.ratings,
        replace(found.options, truth=truth_name),
        reading.facts,
        provenance,
        found.notes,
        is_made_up(found.ratings.rows),
        on_one_scale=found.on_one_scale,
    )


def _without_header(table: Table) -> Sheet:
    name, separator = "the table" if isinstance(table, pd.DataFrame) else str(table), ""
    if isinstance(table, pd.DataFrame):
        grid = table
    elif (path := Path(table)).suffix.lower() not in WORKBOOK_SUFFIXES:
        grid, separator = delimited_grid(path, (), has_header=False)
    elif len(filled := list(filter(None, workbook_sheets(path).values()))) == 1:
        grid = pd.DataFrame(filled[0]).replace("", None).dropna(axis="columns", how="all")
    else:
        raise InputError(f"{path}: --no-header needs a workbook of one sheet. Save it as CSV.")
    readers = [f"Reader {number + 1}" for number in range(grid.shape[1])]
    sheet = read_sheet(grid.set_axis(readers, axis="columns"))
    return replace(sheet, name=name, decimal_comma=separator == ";")


def _read(table: Table, options: Options) -> tuple[Sheet, list[str]]:
    if options.no_header:
        return _without_header(table), []
    if not isinstance(table, pd.DataFrame):
        if (path := Path(table)).suffix.lower() in WORKBOOK_SUFFIXES:
            return read_workbook(path, options)
        if options.sheets:
            raise InputError(f"{path} is no workbook, so it has no sheets. Leave out --sheet.")
        if path.suffix.lower() == ".imrmc":
            return read_imrmc(path), []
    return read_sheet(table, KNOWN_COLUMNS, headers.aliases(options)), []
