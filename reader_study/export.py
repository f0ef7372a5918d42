"""Ratings written for iMRMC and RJafroc, so that anyone can check an analysis."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from reader_study.formats.mrmc.imrmc import imrmc_bytes
from reader_study.formats.mrmc.rjafroc import rjafroc_bytes
from reader_study.options import Options, TableOptions
from reader_study.sources import load
from reader_study.statistics.answer_panel import Answers
from reader_study.statistics.panel import Conduct
from reader_study.statistics.reads import arrange
from tiletrial_core.errors import InputError
from tiletrial_core.files import PathLike, write_bytes
from tiletrial_core.progress import note
from tiletrial_core.scores import SCORE
from tiletrial_core.tables.sheets import Table

_WRITERS = {".imrmc": imrmc_bytes, ".xlsx": rjafroc_bytes}


def export_ratings(
    source: Table, output: PathLike, *, early_look: bool = False, **reading: Any
) -> Path:
    """Write the reads that `analyze` counts as an iMRMC file (.imrmc) or for RJafroc (.xlsx).

    Both hold two classes: `positive` names the one to set against the rest. Names that they
    cannot hold become numbers, with the key in the file. The other keywords read the table as
    `analyze` does, and `question` names the one to write.
    """
    path = Path(output)
    if path.suffix.lower() not in _WRITERS:
        raise InputError(f"{path}: end the name in .imrmc for iMRMC, or in .xlsx for RJafroc.")
    if path.exists() or not path.parent.is_dir():
        raise InputError(f"{path} exists already, or its folder does not. Choose a new file.")
    options = Options(**vars(TableOptions(**reading)))
    table = load(source, options, early_look, purpose="export").ratings
    if isinstance(table, Answers | Conduct):
        raise InputError(
            f"{table.name} has grades, numbers or no 'truth', and this format holds scores for two "
            "true classes."
        )
    if table.positive is None:
        raise InputError(
            f"{table.name} has {len(table.classes)} classes and this format holds two. "
            f"Set one against the rest with --positive: {', '.join(table.classes)}."
        )
    reads = arrange(table if len(table.classes) == 2 else replace(table, positive=None), Options())
    rows = reads.rows[["reader", "arm", "case"]].assign(
        truth=(reads.rows["truth"] == table.positive).astype(int),
        score=reads.rows[SCORE + table.positive],
    )
    write_bytes(path, _WRITERS[path.suffix.lower()](rows.dropna()))
    if reads.panel.units.clustered:
        note(
            f"The format has no place for the {reads.panel.unit} of a case. Compare its results "
            "with those of `analyze --cluster-by none`."
        )
    return path
