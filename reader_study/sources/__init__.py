"""Whatever `analyze` is pointed at, a study or a file, as checked ratings."""

import os
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from reader_study.formats.source import Purpose, Source
from reader_study.options import Options
from reader_study.sources.studies import from_study
from reader_study.sources.tables import from_table
from reader_study.statistics.panel import Panel
from reader_study.statistics.reads import Reads, arrange
from tiletrial_core.errors import InputError
from tiletrial_core.tables.sheets import Table

if TYPE_CHECKING:
    from reader_study.study import StudyResults


def load(
    table: "Table | StudyResults",
    options: Options,
    early_look: bool = False,
    purpose: Purpose = "analysis",
) -> Source:
    """Read a study's folder or results, or a table, with the primary question in front."""
    if not isinstance(table, str | os.PathLike | pd.DataFrame):
        return from_study(table, table.title, options, purpose)
    if not isinstance(table, pd.DataFrame) and (path := Path(table)).is_dir():
        from reader_study.study import open_study

        results = open_study(path).results(early_look)
        return from_study(results, path.resolve().name, options, purpose)
    return from_table(table, options, purpose)


def arranged(source: Source) -> tuple[Reads[Panel], dict[str, str]]:
    """The primary question's reads with the others' beside them, and why any has none."""
    reads = replace(arrange(source.ratings, source.options), question=source.question_name)
    others, unanalysed = {}, dict(source.unanalysed)
    for name, other in source.others.items():
        try:
            others[name] = arrange(
                other.ratings, replace(other.options, reference=source.options.reference)
            )
        except InputError as error:
            unanalysed[name] = str(error)
    if not others:
        return reads, unanalysed
    asked = [
        pd.MultiIndex.from_frame(x.first_reads[["arm", "reader", "case"]])
        for x in (reads, *others.values())
    ]
    every = asked[0].append(asked[1:]).unique()
    reads, *rest = (
        replace(each, unasked=every[~every.isin(own)])
        for each, own in zip((reads, *others.values()), asked, strict=True)
    )
    return replace(reads, others=dict(zip(others, rest, strict=True))), unanalysed
