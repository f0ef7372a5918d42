"""The report's sections on grades and numbers, and on the analyses from other libraries."""

from collections.abc import Iterator
from math import ceil

import numpy as np
from matplotlib.figure import Figure

from reader_study.report.figures import short
from reader_study.report.words import P_FORMATS, Row, span
from reader_study.statistics.answer_panel import AnswerPanel
from reader_study.statistics.results import AnswerResults, LimitsOfAgreement, Results
from tiletrial_core.report import Block, Chart, DataTable, Heading
from tiletrial_core.report.charts import GREY, PALETTE, TEXT_WIDTH_INCHES, drawing
from tiletrial_core.stats.uncertainty import Floats

_BETWEEN = {
    "truth": "Reader − reference",
    "readers": "Between readers",
    "arms": "Within readers, against {}",
    "repeats": "Within readers, on repeats",
}
_COUNTS = {
    "pairs": "Pairs of reads",
    "unchanged": "Unchanged",
    "raised": "Raised",
    "lowered": "Lowered",
    "towards_truth": "Nearer the reference",
    "away_from_truth": "Further from it",
    "towards_advice": "Nearer the advice",
    "away_from_advice": "Further from that",
}
_MOST_POINTS, _MOST_PLOTS, _MOST_TABLED_LEVELS = 600, 15, 12


def sections(result: Results, panel: AnswerPanel) -> Iterator[Block]:
    found = result["answers"]
    for title, blocks in {
        "Grades against the reference": [*_against_truth(found)],
        "Limits of agreement": [*_limits(found, panel)],
        "How answers changed between arms": [*_changes(found, panel.arms[0])],
    }.items():
        if blocks:
            yield Heading(title)
            yield from blocks


def classical(result: Results) -> Iterator[Block]:
    if by_arm := result.get("icc"):
        rows: list[Row] = [
            {"Arm": arm, "Readers": found["readers"], "Cases": found["cases"], "Form": form}
            | {"ICC": own["estimate"], "95% CI": span(own["ci"])}
            for arm, found in by_arm.items()
            for form, own in (found["forms"] or {"": {"estimate": None, "ci": None}}).items()
        ]
        note = (
            "On the cases that all of an arm's readers answered, which are taken as independent. "
            "A is absolute agreement, C is consistency, and 1 is the one-way model; k is for the "
            "mean of all readers."
        )
        yield Heading("Intraclass correlations")
        yield DataTable("The six forms of ICC.", rows, note, "ICC")
    if ratios := result.get("odds_ratios"):
        rows = [
            {"Arm": each["arm"], "Against": each["against"], "Odds ratio": each["ratio"]}
            | {"95% CI": span(each["ci"]), "p": each["p"]}
            for each in ratios
        ]
        note = (
            "Exploratory, and over all reads. A mixed model's ratio is that for one reader and "
            "case, and lies further from 1."
        )
        if answers := result.get("answers"):
            right = "is on its side of the cut-off" if answers["cutoff"] else "equals it"
            note = f"Against the reference, an answer is right if it {right}. {note}"
        yield Heading("Odds of a right answer")
        yield DataTable("Odds ratios of a right answer.", rows, note, "Odds ratios", P_FORMATS)


def _table(by_arm: dict[str, list[list[int]]], levels: list[str], side: str, top: str) -> list[Row]:
    return [
        {"Arm": arm, side: level}
        | {f"{top} {name}": count for name, count in zip(levels, counts, strict=True)}
        for arm, table in by_arm.items()
        if 0 < len(levels) <= _MOST_TABLED_LEVELS
        for level, counts in zip(levels, table, strict=True)
    ]


def _against_truth(found: AnswerResults) -> Iterator[Block]:
    if rows := _table(found["against_truth"], found["levels"], "Reference", "Graded"):
        yield DataTable("All reads by reference grade and grade given.", rows, name="Grades")


def _changes(found: AnswerResults, reference: str) -> Iterator[Block]:
    if not (by_arm := found["changes"]):
        return
    rows: list[Row] = [
        {"Arm": arm} | {_COUNTS[name]: count for name, count in own["counts"].items()}
        for arm, own in by_arm.items()
    ]
    caption = f"How answers changed from the same reader's in arm {reference}."
    yield DataTable(caption, rows, name="Changes")
    tables = {arm: own["table"] for arm, own in by_arm.items()}
    if rows := _table(tables, found["levels"], f"In arm {reference}", "To"):
        yield DataTable("Pairs of reads by their two answers.", rows, name="Table of changes")


def _limits(found: AnswerResults, panel: AnswerPanel) -> Iterator[Block]:
    if not found["limits_of_agreement"]:
        return
    ordered = sorted(found["limits_of_agreement"], key=lambda x: [*_BETWEEN].index(x["between"]))
    rows = [
        {"Difference": _BETWEEN[each["between"]].format(panel.arms[0]), "Arm": each["arm"]}
        | {"Pairs": each["pairs"], "Mean": each["mean"], "SD": each["sd"]}
        | {"Lower": each["limits"][0], "95% CI of lower": span(each["limit_cis"][0])}
        | {"Upper": each["limits"][1], "95% CI of upper": span(each["limit_cis"][1])}
        for each in ordered
    ]
    note = (
        "Limits are the mean ± 1.96 SD. They hold 95% of "
        "differences only if those are normal and alike over the range, which the plots show."
    )
    digits = max(3 - len(f"{max(each['sd'] for each in ordered):.0f}".lstrip("0")), 0)
    formats = dict.fromkeys(list(rows[0])[3:], f"z.{digits}f")
    yield DataTable("Limits of agreement.", rows, note, "Limits of agreement", formats)
    if plotted := [each for each in ordered if each["between"] != "repeats"][:_MOST_PLOTS]:
        caption = (
            "Bland-Altman plots: the difference of two values against their mean, with the mean "
            f"difference and the limits. Each shows at most {_MOST_POINTS} pairs, drawn at random."
        )
        yield Chart(caption, _bland_altman(plotted, panel), "bland_altman")


@drawing
def _bland_altman(plotted: list[LimitsOfAgreement], panel: AnswerPanel) -> Figure:
    columns = min(len(plotted), 2 if len(panel.arms) < 3 else 3)
    rows = ceil(len(plotted) / columns)
    figure = Figure((TEXT_WIDTH_INCHES, 0.4 + 1.6 * rows), layout="constrained")
    first = None
    for place, each in enumerate(plotted, 1):
        axes = figure.add_subplot(rows, columns, place, sharey=first)
        first = first or axes
        one, other = _sample(each, panel)
        axes.plot((one + other) / 2, one - other, ".", color=PALETTE[0], alpha=0.3, markersize=4)
        for level, line in zip([each["mean"], *each["limits"]], ("-", "--", "--"), strict=True):
            axes.axhline(level, color=GREY, linewidth=0.8, linestyle=line)
        what = _BETWEEN[each["between"]].partition(",")[0]
        if each["between"] == "arms":
            what = f"Same reader − {short(panel.arms[0], 12)}"
        arm = f": {short(each['arm'], 14)}" * (len(panel.arms) > 1)
        axes.set_title(what + arm, fontsize=8)
    figure.supxlabel("Mean of the two values", fontsize=9)
    figure.supylabel("Difference", fontsize=9)
    return figure


def _sample(limits: LimitsOfAgreement, panel: AnswerPanel) -> Floats:
    """Some of the pairs behind these limits."""
    random, answers = np.random.default_rng(0), panel.answers[panel.arms.index(limits["arm"])]
    if limits["between"] == "readers":
        # Each case's readers in a random order, the absent last, and each paired with the next.
        order = (random.random(answers.shape) + np.isnan(answers)).argsort(axis=0)
        shuffled = np.take_along_axis(answers, order, axis=0)
        answers, others = shuffled[1:], shuffled[:-1]
    else:
        others = np.asarray(panel.answers[0] if limits["between"] == "arms" else panel.truth)
    pairs = np.array(np.broadcast_arrays(answers, others)).reshape(2, -1)
    return random.permutation(pairs[:, ~np.isnan(pairs).any(axis=0)], axis=1)[:, :_MOST_POINTS]
