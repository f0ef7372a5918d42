"""The shape of a study as the ratings show it."""

import numpy as np

from reader_study.options import Options
from reader_study.statistics.panel import Panel, ScorePanel
from reader_study.statistics.reads import Reads
from reader_study.statistics.results import Design, Flow
from tiletrial_core.stats.uncertainty import Flags


def describe(reads: Reads[Panel], options: Options) -> Design:
    panel, scored_by = reads.panel, "reader"
    if (reads.cases["kind"] == "model").all():
        scored_by = "model"
    elif options.markers and len(panel.readers) == 1:
        scored_by = "marker"
    classes = panel.classes if isinstance(panel, ScorePanel) else ()
    members = [panel.strata == place for place in range(len(classes))]
    return {
        "kind": _kind(reads.due),
        "arms": panel.arms,
        "readers": panel.readers,
        "scored_by": scored_by,
        "cases": panel.cases,
        "cluster_by": panel.unit if panel.units.clustered else None,
        "clusters": panel.units.count if panel.units.clustered else None,
        "classes": {
            name: {"cases": own.sum(), "clusters": len(np.unique(panel.units.of_case[own]))}
            for name, own in zip(classes, members, strict=True)
        },
        "positive": reads.table.positive,
        "single_score": reads.table.bare,
        "threshold": reads.threshold,
    }


def flow(reads: Reads[Panel], planned: int | None) -> Flow:
    """Every row's fate, and the reads that are absent."""
    panel, read = reads.panel, reads.due
    # A reader who read a case in one arm would, in a paired design, have read it in all.
    unpaired = read.any(axis=0) & ~read
    made = panel.made.sum(axis=2).T
    all_count = len(reads.rows) == len(reads.table.rows)
    return {
        **reads.flow,
        "cases_in_table": panel.cases if all_count else reads.table.rows["case"].nunique(),
        "planned": planned,
        "absent": int(np.sum(~read)),
        "unpaired": unpaired.sum(),
        "first_reads": len(reads.rows if all_count else reads.first_reads),
        "not_asked": 0 if reads.unasked is None else len(reads.unasked),
        "readers": {
            reader: dict(zip(panel.arms, made[place], strict=True))
            for place, reader in enumerate(panel.readers)
        },
    }


def _kind(read: Flags) -> str:
    if read.all():
        return "fully crossed"
    if len(read) > 1 and read.any(axis=2).sum(axis=0).max() == 1:
        return "parallel-group"
    if np.median(read.any(axis=0).mean(axis=1)) < 2 / 3:
        return "split-plot"
    return "partly paired"
