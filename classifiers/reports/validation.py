"""The report of a model on labelled slides that it never met."""

import math
from collections.abc import Iterator, Mapping

import numpy as np
from matplotlib.figure import Figure

from classifiers.evaluation.external import (
    COPY,
    FAILED,
    OTHER_LABEL,
    SEEN,
    Target,
    Validation,
    figures_of,
)
from classifiers.evaluation.metrics import with_interval
from classifiers.evaluation.reliability import BRIER, EXCESS, SLOPE, reliability_bins
from classifiers.evaluation.triage import Calls
from classifiers.models.familiarity import MOST_FALSE_ALARMS
from classifiers.reports.charts import confusion
from tiletrial_core.report import (
    Block,
    Caution,
    Chart,
    DataTable,
    Document,
    Finding,
    Heading,
    Paragraph,
)
from tiletrial_core.report.charts import FAINT, PALETTE, TEXT_WIDTH_INCHES, drawing
from tiletrial_core.stats.roc import roc_curve
from tiletrial_core.stats.uncertainty import Interval
from tiletrial_core.wording import counted, few

_FEW_PATIENTS, _MOST_SUBGROUPS, _MOST_MISSES = 20, 50, 25
_RULES = {"mean": "mean of the slides", "max": "highest slide"}
_METHODS = (
    "The model, its calibration and its thresholds were fixed in training, and nothing was fitted "
    "to these slides. Intervals are 95%. They come from leaving out one patient at a time, or for "
    "the AUC of independent slides from DeLong's method; those of proportions are formed on the "
    "logit scale, and are exact at 0 and 1. A slide is called positive from the threshold up. The "
    f"{BRIER} is the mean squared error of the scores, and is 0 at best. A mean score above the "
    "share that is positive shows that scores run high, as they will where the class is rarer "
    "than in training. A calibration slope under 1 shows scores that are too extreme; there is "
    "none if the scores separate the classes. PPV and NPV hold only for this mix of slides."
)


def validation_report(found: Validation, cautions: list[str]) -> Document:
    """`cautions` are those on the slides' features, which the report repeats."""
    rule = found.rule
    targets = rule.targets if len(found.rows) else []
    blocks: list[Block] = [Finding(_finding(found, targets))]
    blocks += map(Caution, [*_cautions(found, targets), *cautions])
    blocks += [Heading("Slides"), *_accounting(found)]
    for target in targets:
        blocks += _target_blocks(found, target)
    # A tile model's slide scores do not compete, so their highest is no diagnosis.
    if targets and rule.calibrated:
        blocks += _agreement(found)
    blocks += [Heading("Methods"), Paragraph(_METHODS)]
    return Document("External validation", f"{rule.name}. For research use only.", blocks)


def _finding(found: Validation, targets: list[Target]) -> str:
    if not targets:
        return "No slide is labelled, scored and new to the model, so there is nothing to report."
    patients = found.rows["group"].nunique()
    whose = f" of {counted(patients, 'patient')}" * bool((found.rows["patient"] != "").all())
    sentences = [f"On {counted(len(found.rows), 'slide')}{whose}:"]
    if found.rule.ordered:
        kappa = found.agreement()["Quadratic weighted kappa"]
        sentences.append(f"quadratic weighted kappa {with_interval(kappa)}.")
    for target in targets:
        figures = figures_of(found.slides(target))
        shown = [
            f"{title if title == 'AUC' else title.lower()} {with_interval(figures[title])}"
            for title in ("AUC", "Sensitivity", "Specificity")
            if title in figures and not math.isnan(figures[title].estimate)
        ]
        opening = "for" if len(sentences) == 1 else "For"
        sentences.append(f"{opening} {target.title}, {', '.join(shown) or 'no figure'}.")
    if not math.isnan(share := found.unfamiliar().estimate):
        sentences.append(f"{share:.1%} of the tissue is unfamiliar.")
    return " ".join(sentences)


def _cautions(found: Validation, targets: list[Target]) -> Iterator[str]:
    everything, rows = found.everything, found.rows
    seen, failed, other, copies = (
        everything[everything["left_out"] == x] for x in (SEEN, FAILED, OTHER_LABEL, COPY)
    )
    if len(seen):
        yield (
            f"Left out, since the model was trained on the slide or on its patient: "
            f"{counted(len(seen), 'slide')} ({few(seen['case'])})."
        )
    if len(failed):
        yield (
            f"Not scored: {counted(len(failed), 'labelled slide')} ({few(failed['case'])}). "
            "The figures leave them out, and flatter the model if they are the hard ones."
        )
    if len(other):
        yield (
            f"Left out for a label that the model does not know ({few(other['label'].unique())}): "
            f"{counted(len(other), 'slide')}. Its classes are {', '.join(found.rule.classes)}."
        )
    if len(copies):
        yield (
            f"Left out as copies: {counted(len(copies), 'slide')} ({few(copies['case'])}). A slide "
            "counts once, and not at all if its copies have different labels."
        )
    if not targets:
        return
    if unknown := int(rows["seen"].isna().sum()):
        yield (
            f"For {counted(unknown, 'slide')} it is unknown whether the model met the patient, "
            "since the sheet or the training set names none. If it did, the figures are too good."
        )
    if (rows["patient"] == "").any():
        yield "Slides with no patient count as independent. If not, intervals are too narrow."
    if not found.rule.calibrated:
        yield (
            "This model learned from tiles. A slide's score is the mean of its two highest tiles, "
            "which ranks slides but is not calibrated for them, and the threshold was frozen for "
            "tiles. The figures below measure that rule as it stands. For calibrated slide scores "
            "and a threshold for slides, train on slides."
        )
    if found.unfamiliar().low > MOST_FALSE_ALARMS:
        yield (
            f"More tissue is unfamiliar than the usual {MOST_FALSE_ALARMS:.0%} at most: a sign of "
            "another stain, scanner or organ than the model learned from."
        )
    for target in targets:
        slides = found.slides(target).rows
        sides = [slides["group"][slides["positive"] == side].nunique() for side in (True, False)]
        if min(sides) < _FEW_PATIENTS:
            yield (
                f"Patients with {target.title}: {sides[0]:,}; without: {sides[1]:,}. With so few, "
                "go by the intervals, which are themselves rough."
            )
        if not target.threshold:
            yield f"The model has no threshold for {target.title}, and none is chosen here."


def _accounting(found: Validation) -> Iterator[Block]:
    everything = found.everything
    kinds = everything["left_out"].mask(everything["left_out"] == "", everything["truth"])
    records = [
        {"Slides": kind, "Counted": kind in found.rule.classes, "Number": len(own)}
        | {"Patients": own["group"].nunique()}
        for kind in dict.fromkeys([*found.rule.classes, *kinds])
        for own in [everything[kinds == kind]]
    ]
    yield DataTable("Every slide that was given", records, name="slides counted")
    if len(found.rows) and not math.isnan((share := found.unfamiliar()).estimate):
        mostly = found.rows["case"][found.rows["unfamiliar"].fillna(False)]
        named = f"It is over half on {few(mostly, 10)}, which count below like any other slide."
        yield Paragraph(
            f"The share of tiles that are unlike the training tiles is {with_interval(share)}. "
            + (named if len(mostly) else "On no slide is it over half.")
        )


def _target_blocks(found: Validation, target: Target) -> Iterator[Block]:
    slides, title = found.slides(target), target.title
    yield Heading(f"{title} against the rest")
    limit = target.threshold.image if target.threshold else None
    yield _figures_table("Slides", target, slides, limit)
    if slides.rows["positive"].nunique() > 1:
        caption = (
            f"{title}, by slide: discrimination, with a dot at the frozen threshold, and "
            "calibration in fifths of the scale, with 95% intervals and the number of slides."
        )
        yield Chart(caption, _curves(slides))
    for column in found.subgroups:
        if len(parts := found.by(column)) <= _MOST_SUBGROUPS:
            yield _subgroups(column, parts, target)
        else:
            yield Paragraph(f"'{column}' has {len(parts):,} values, too many for a table of each.")
    patients = found.patients(target)
    if found.units.clustered and len(patients.rows):
        rule, limit = found.patient_rule(target)
        how = f" A patient is positive if any slide is, and is scored by the {_RULES[rule]}."
        yield _figures_table("Patients", target, patients, limit, how)
    missed = slides.rows[slides.rows["positive"] & (slides.rows["called"] == 0)]
    if len(missed):
        rows = missed.sort_values("score")[:_MOST_MISSES]
        records = [
            {"Slide": x, "Score": y} for x, y in zip(rows["case"], rows["score"], strict=True)
        ]
        note = f"The lowest {len(rows)} of {len(missed):,}." * (len(missed) > len(rows))
        yield DataTable(f"Slides of {title} under the threshold", records, note, f"missed: {title}")


def _figures_table(
    level: str, target: Target, calls: Calls, limit: float | None, how: str = ""
) -> DataTable:
    rows = calls.rows
    note = f"Positive: {rows['positive'].sum():,} of {len(rows):,}."
    note += "" if limit is None else f" The frozen threshold is {limit:.3g}."
    name = f"{level.lower()}: {target.title}"
    return DataTable(f"{level}: {target.title}", _records(figures_of(calls)), note + how, name)


def _records(figures: Mapping[str, Interval]) -> list[dict[str, object]]:
    return [
        {"Figure": title, "Estimate": each.estimate, "95% interval": (each.low, each.high)}
        for title, each in figures.items()
    ]


def _subgroups(column: str, parts: Mapping[str, Validation], target: Target) -> DataTable:
    records: list[dict[str, object]] = []
    for value, part in parts.items():
        calls = part.slides(target)
        figures = figures_of(calls) | {"Unfamiliar tissue": part.unfamiliar()}
        titles = ("AUC", "Sensitivity", "Specificity", EXCESS, SLOPE, "Unfamiliar tissue")
        label = f"{value} ({calls.rows['positive'].sum():,} of {len(calls.rows):,} positive)"
        shown = _records({title: figures[title] for title in titles if title in figures})
        records += [{column: label, **record} for record in shown]
    note = "Small groups differ by chance; these intervals are not adjusted for their number."
    caption = f"Slides by {column}: {target.title}"
    return DataTable(caption, records, note, f"by {column}: {target.title}")


def _agreement(found: Validation) -> Iterator[Block]:
    kind = "grade" if found.rule.ordered else "class"
    yield Heading(f"The likeliest {kind}")
    yield DataTable("Agreement with the labels", _records(found.agreement()), name="agreement")
    svg = confusion(found.truth, found.scores, found.rule.classes)
    yield Chart(f"Slides by label and by the model's likeliest {kind}.", svg)


@drawing
def _curves(calls: Calls) -> Figure:
    figure = Figure((TEXT_WIDTH_INCHES, 3.2), layout="constrained")
    roc, reliability = figure.subplots(1, 2)
    positive, scores, called = (calls.rows[x].to_numpy() for x in ("positive", "score", "called"))
    roc.plot(*roc_curve(positive, scores)[:2], clip_on=False)
    point = called[~positive].mean(), called[positive].mean()
    roc.plot(*point, "o", color=PALETTE[1], clip_on=False)
    roc.set(xlabel="1 − specificity", ylabel="Sensitivity", title="ROC")
    for stated, observed, cases in reliability_bins(positive, scores, calls.units):
        ends = np.array([observed.low, observed.high])
        reliability.plot([stated, stated], ends, color=PALETTE[0], linewidth=0.8, clip_on=False)
        reliability.plot(stated, observed.estimate, "o", color=PALETTE[0], clip_on=False)
        reliability.annotate(
            f"{cases:,}", (stated, observed.estimate), (5, 3), textcoords="offset points"
        )
    reliability.set(xlabel="Score", ylabel="Share that is positive", title="Calibration")
    for axes in (roc, reliability):
        axes.plot([0, 1], [0, 1], color=FAINT, zorder=0)
        axes.set(xlim=(0, 1), ylim=(0, 1), aspect="equal")
    return figure
