"""What `predict` writes about whole slides, whether the model learned from tiles or from slides."""

import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import get_args

import pandas as pd

from classifiers.evaluation.external import SlideRule, Validation
from classifiers.inference.prediction_folder import (
    SLIDE_SCORES_FILE,
    SLIDES_FILE,
    Prediction,
    PredictionJob,
)
from classifiers.inference.slides.diagnoses import rows_without_slides
from classifiers.inference.slides.evidence import SLIDES_FOLDER
from classifiers.inference.slides.summary import SlideSummary, slide_score_table, summary_table
from classifiers.networks.engines import Precision
from tiletrial_core.report import write_report
from tiletrial_core.scores import SCORE, write_scores
from tiletrial_core.tables.sheets import write_csv


def finish_slides(
    job: PredictionJob,
    rule: SlideRule,
    summaries: Sequence[SlideSummary],
    labels: Sequence[str],
    precision: Precision,
    notes: Sequence[str] = (),
) -> Prediction:
    """Write the two tables of slides and, given labels, the report, which repeats the `notes`."""
    if rule.calibrated:
        summaries = [_of_slide_model(each, rule, job.output) for each in summaries]
        # It computes in float32 itself, but its features may have been made in less.
        used = {each.precision for each in summaries} - {"float32"}
        precision = next((each for each in get_args(Precision) if each in used), precision)
    if job.options.sheet is not None and not any(labels):
        notes = [*notes, "There is no validation report, since the sheet gives no 'label'."]
    elif job.options.sheet is not None:
        slides = {each.identity["slide"]: Path(each.identity["source"]) for each in summaries}
        notes = [*rows_without_slides(job.options.sheet, slides), *notes]
    write_csv(summary_table(summaries), job.output / SLIDES_FILE)
    scores = slide_score_table(rule, summaries, labels)
    write_scores(scores, job.output / SLIDE_SCORES_FILE)
    scored = [each for each in summaries if not each.failure]
    result = Prediction(
        job.output,
        len(scored),
        sum(each.seen is True for each in scored),
        precision,
        [each.failure for each in summaries if each.failure],
        inked=sum(each.inked_tiles or 0 for each in summaries),
        maybe_seen=sum(each.seen is None for each in scored),
        unfamiliar_slides=[each.identity["slide"] for each in summaries if each.unfamiliar],
        notes=tuple(notes),
        unit="slide",
    )
    if not any(labels):
        return result
    from classifiers.reports.validation import validation_report

    counts = {
        name: pd.array([getattr(each, name) for each in summaries], "Int64")
        for name in ("tiles", "unfamiliar_tiles")
    }
    report = validation_report(Validation.of(scores.assign(**counts), rule), list(notes))
    write_report(report, job.output)
    return replace(result, validation=report)


def _of_slide_model(summary: SlideSummary, rule: SlideRule, output: Path) -> SlideSummary:
    """With the scores by which `view` sorts, and without any earlier run's overlay."""
    if not summary.overlay:
        shutil.rmtree(output / SLIDES_FOLDER / summary.identity["slide"], ignore_errors=True)
    if summary.failure:
        return summary
    scores = dict(zip(rule.classes, summary.scores, strict=True))
    figures = {SCORE + name: round(score, 4) for name, score in scores.items()}
    return replace(summary, figures=figures)
