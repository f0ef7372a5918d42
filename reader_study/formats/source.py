"""Whatever `analyze` is pointed at, as checked ratings with a record of where they came from."""

import hashlib
import os
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from reader_study.formats import headers
from reader_study.formats.imrmc import read_imrmc
from reader_study.formats.tidying import (
    CALLS_NOTE,
    calls_as_scores,
    refuse_other_meanings,
    without_footer,
)
from reader_study.formats.wide import lengthened, rater_columns, wide_layout
from reader_study.formats.workbook import read_workbook
from reader_study.statistics.options import Options
from tiletrial_core.cases import is_made_up
from tiletrial_core.errors import InputError
from tiletrial_core.grids import WORKBOOK_SUFFIXES
from tiletrial_core.scores import KNOWN_COLUMNS, Scores, check_scores
from tiletrial_core.sheets import Sheet, Table, read_sheet
from tiletrial_core.wording import few

if TYPE_CHECKING:
    from reader_study.study import StudyResults


@dataclass(frozen=True)
class Source:
    """`ratings` is a DataFrame, with a column for each rater, only for a table of agreement."""

    name: str
    ratings: Scores | pd.DataFrame
    options: Options
    provenance: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    simulated: bool = False
    protocol: dict[str, Any] | None = None

    @property
    def scores(self) -> Scores:
        if isinstance(self.ratings, pd.DataFrame):
            raise InputError(f"{self.name} has no 'truth' column. Add each case's true class.")
        return self.ratings


def load(table: "Table | StudyResults", options: Options, early_look: bool = False) -> Source:
    """Read a table of ratings in any layout, an iMRMC or RJafroc file, or a study."""
    if isinstance(table, pd.DataFrame):
        return _from_sheet(_table(table, options), "a table", options, {})
    if not isinstance(table, str | os.PathLike):
        return _from_study(table, table.title, options)
    if (path := Path(table)).is_dir():
        from reader_study.study import open_study

        return _from_study(open_study(path).results(early_look), path.resolve().name, options)
    worksheets: list[str] = []
    if path.suffix.lower() in WORKBOOK_SUFFIXES:
        sheet, worksheets = read_workbook(path, options)
    elif options.sheets:
        raise InputError(f"{path} is no workbook, so it has no sheets. Leave out --sheet.")
    else:
        sheet = read_imrmc(path) if path.suffix.lower() == ".imrmc" else _table(path, options)
    with path.open("rb") as file:
        provenance = {"Input file SHA-256": hashlib.file_digest(file, "sha256").hexdigest()}
    source = _from_sheet(sheet, path.name, options, provenance)
    if worksheets:
        source.notes.insert(0, f"Worksheets used: {few(worksheets, 30)}.")
    return source


def _table(table: Table, options: Options) -> Sheet:
    return read_sheet(table, KNOWN_COLUMNS, headers.aliases(options.columns))


def _from_sheet(sheet: Sheet, name: str, options: Options, provenance: dict[str, str]) -> Source:
    headers.check_chosen(sheet, options.columns)
    sheet = without_footer(sheet)
    headers.adopt_likely_columns(sheet)
    notes = headers.readings(sheet)
    if (raters := rater_columns(sheet, options.raters)) is not None:
        return Source(name, raters, options, provenance, notes)
    if layout := wide_layout(sheet, options):
        sheet, options = lengthened(sheet, layout), replace(options, markers=layout.markers)
        notes += filter(None, [layout.note])
    if calls := calls_as_scores(sheet):
        sheet, options = calls, replace(options, primary=options.primary or "accuracy")
        notes.append(CALLS_NOTE)
    scores = check_scores(sheet, options.positive, options.standalone)
    if not options.markers:
        refuse_other_meanings(sheet, scores)
    if scores.pooled:
        counts = (f"{label} ({count:,})" for label, count in scores.pooled.items())
        notes.append(f"The cases of these labels count as negative: {few(counts, 20)}.")
    simulated = is_made_up(scores.rows)
    return Source(name, scores, options, provenance, notes, simulated)


def _from_study(results: "StudyResults", name: str, options: Options) -> Source:
    frozen: dict[str, object] = {"primary": results.primary_endpoint, "margin": results.margin}
    if results.positive is not None:
        frozen["positive"] = results.positive
    for option, value in frozen.items():
        if getattr(options, option) not in (None, value):
            raise InputError(
                f"{name} froze its --{option} as {value} when it was created. Leave the option "
                "out, or export the ratings and analyse those as an exploratory look."
            )
    if not (results.ratings["kind"] == "human").any():
        raise InputError(f"{name} has no ratings yet. Analyse it once readers have read.")
    sheet = replace(read_sheet(results.ratings, KNOWN_COLUMNS), name=name)
    facts = ("title", "design", "planned_reads")
    return Source(
        name,
        check_scores(sheet, options.positive or results.positive, options.standalone),
        replace(options, primary=results.primary_endpoint, margin=results.margin),
        dict(results.provenance),
        list(results.notes),
        results.simulated,
        {fact: getattr(results, fact) for fact in facts},
    )
