"""What `predict` writes about whole slides, whether the model learned from tiles or from slides."""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from classifiers.evaluation.external import SlideRule, Validation
from classifiers.inference.prediction_folder import (
    SLIDE_SCORES_FILE,
    SLIDES_FILE,
    Prediction,
    PredictionJob,
)
from classifiers.inference.slides.summary import SlideSummary, slide_score_table, summary_table
from classifiers.networks.engines import Precision
from tiletrial_core.report import write_report
from tiletrial_core.scores import write_scores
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
