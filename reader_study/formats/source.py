"""Whatever `analyze` is pointed at, as checked ratings with a record of where they came from."""

import hashlib
import os
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from reader_study.formats.imrmc import read_imrmc
from reader_study.formats.rjafroc import read_rjafroc
from reader_study.formats.wide import marker_columns, markers_as_arms, rater_columns
from reader_study.statistics.options import Options
from tiletrial_core.errors import InputError
from tiletrial_core.grids import WORKBOOK_SUFFIXES
from tiletrial_core.names import any_yes
from tiletrial_core.scores import Scores, check_scores, read_score_sheet
from tiletrial_core.sheets import Table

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
    """Read a score table, an iMRMC or RJafroc file, a table by case, or a study."""
    name, provenance = "a table", {}
    if isinstance(table, pd.DataFrame):
        sheet = read_score_sheet(table)
    elif not isinstance(table, str | os.PathLike):
        return _from_study(table, "the study", options)
    elif (path := Path(table)).is_dir():
        from reader_study.study import open_study

        return _from_study(open_study(path).results(early_look), path.resolve().name, options)
    else:
        suffix = path.suffix.lower()
        sheet = read_imrmc(path) if suffix == ".imrmc" else read_score_sheet(path)
        if suffix in WORKBOOK_SUFFIXES and "truth" not in sheet.rows:
            sheet = read_rjafroc(path) or sheet
        with path.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
        name, provenance = path.name, {"Input file SHA-256": digest}

    if (raters := rater_columns(sheet)) is not None:
        return Source(name, raters, options, provenance)
    notes = []
    if markers := marker_columns(sheet, options.markers):
        sheet = markers_as_arms(sheet, markers)
        if not options.markers:
            notes.append(
                f"Each column of numbers was taken as a marker, higher meaning positive: "
                f"{', '.join(markers)}. Choose others with --markers."
            )
        options = replace(options, markers=markers)
    scores = check_scores(sheet, options.positive, options.standalone)
    simulated = any_yes(scores.rows.get("simulated", ()))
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
    sheet = replace(read_score_sheet(results.ratings), name=name)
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
