"""What only grades and numbers have: tables of changes and coefficients of agreement."""

from typing import cast

import numpy as np
import pandas as pd

from reader_study.options import Fixed
from reader_study.statistics import agreement
from reader_study.statistics.answer_panel import ANSWER, AnswerPanel
from reader_study.statistics.reads import Reads
from reader_study.statistics.results import (
    Agreement,
    AnswerChanges,
    AnswerResults,
    Coefficients,
    Raters,
)
from reader_study.statistics.sections.limits import limits_of_agreement
from tiletrial_core.stats.uncertainty import Floats

_MOST_RATIO_LEVELS = 200


def describe(reads: Reads[AnswerPanel], fixed: Fixed) -> AnswerResults:
    panel, truth = reads.panel, reads.panel.truth
    are_grades = panel.scale == "ordinal"
    return {
        "scale": panel.scale,
        "levels": list(panel.levels),
        "has_truth": truth is not None,
        "cutoff": panel.cutoff_name,
        "against_truth": {
            arm: _crossed(truth, answers, panel)
            for arm, answers in zip(panel.arms, panel.answers, strict=True)
            if are_grades and truth is not None
        },
        "changes": {
            arm: _changes(panel.answers[0], after, panel)
            for arm, after in zip(panel.arms[1:], panel.answers[1:], strict=True)
            if not np.isnan(after - panel.answers[0]).all()
        },
        "limits_of_agreement": limits_of_agreement(reads, fixed)
        if panel.scale == "continuous"
        else [],
    }


def coefficients(reads: Reads[AnswerPanel]) -> Agreement:
    """The usual coefficients between readers in each arm, and between a reader's repeats."""
    panel = reads.panel
    between = {
        arm: {"cases": np.sum(read.sum(axis=0) > 1), **_coefficients(answers.T, panel)}
        for arm, answers, read in zip(panel.arms, panel.answers, panel.read, strict=True)
        if read.sum(axis=0).max() > 1
    }
    first, again = reads.repeated()
    pairs = pd.DataFrame({"first": first[ANSWER].to_numpy(), "again": again[ANSWER].to_numpy()})
    within = {
        str(reader): {"repeats": len(own), **_coefficients(own.to_numpy(), panel)}
        for reader, own in pairs.groupby(first.index.get_level_values("reader"))
    }
    result = Agreement(between_readers=between, within_readers=within)
    if len(panel.arms) == 1 and panel.truth is None and panel.scale == "nominal":
        result["raters"] = _among_raters(panel)
    return result


def _coefficients(table: Floats, panel: AnswerPanel) -> Coefficients:
    if panel.scale == "continuous":
        return {"alpha_interval": agreement.krippendorff_alpha(table, "interval")}
    found = agreement.on_categories(table)
    if panel.scale == "ordinal":
        found["alpha_ordinal"] = agreement.krippendorff_alpha(table, "ordinal")
    return found


def _among_raters(panel: AnswerPanel) -> Raters:
    """Names that are numbers also get the alphas that would apply if their size had a meaning."""
    table = panel.answers[0].T
    found = agreement.on_categories(table)
    if all(name == f"{value:g}" for name, value in panel.levels.items()):
        levels: list[agreement.Level] = ["ordinal", "interval"]
        if np.nanmin(table) >= 0 and len(panel.levels) <= _MOST_RATIO_LEVELS:
            levels.append("ratio")
        found |= {f"alpha_{level}": agreement.krippendorff_alpha(table, level) for level in levels}
    return cast(Raters, {"cases": panel.cases, "names": panel.readers, **found})


def _crossed(rows: Floats, columns: Floats, panel: AnswerPanel) -> list[list[int]]:
    """How often each level among the first answers goes with each among the second."""
    rows, columns = np.broadcast_arrays(rows, columns)
    both, values = ~np.isnan(rows + columns), np.array(list(panel.levels.values()))
    slots = values.searchsorted(rows[both]) * len(values) + values.searchsorted(columns[both])
    return np.bincount(slots, minlength=len(values) ** 2).reshape(len(values), -1).tolist()


def _changes(before: Floats, after: Floats, panel: AnswerPanel) -> AnswerChanges:
    step = after - before
    counts = {"pairs": ~np.isnan(step), "unchanged": step == 0}
    if panel.scale != "nominal":
        counts |= {"raised": step > 0, "lowered": step < 0}
        for name, target in (("truth", panel.truth), ("advice", panel.advice)):
            if target is not None:
                # Rounded, so that equal distances on either side are equal.
                gain = np.round(np.abs(before - target) - np.abs(after - target), 9)
                counts |= {f"towards_{name}": gain > 0, f"away_from_{name}": gain < 0}
    table = _crossed(before, after, panel) if panel.levels else []
    return {"counts": {name: int(each.sum()) for name, each in counts.items()}, "table": table}
