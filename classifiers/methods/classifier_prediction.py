"""`predict` for a classifier or an ensemble, on cases or on whole slides."""

from dataclasses import replace

import pandas as pd

from classifiers.evaluation.external import SlideRule
from classifiers.evaluation.referrals import decide_referrals
from classifiers.features.discovery import holds_features
from classifiers.inference.cases import score_cases
from classifiers.inference.inputs import holds_slides
from classifiers.inference.long_runs import write_if_any
from classifiers.inference.prediction_folder import (
    REFERRALS_FILE,
    SLIDE_SCORES_FILE,
    Prediction,
    PredictionJob,
)
from classifiers.inference.scorer import Scorer
from classifiers.inference.slides.summary import TOP_TILES
from classifiers.methods.slide_results import finish_slides
from classifiers.models.members import Members, mean_scores, read_members
from classifiers.networks.devices import announce_device
from tiletrial_core.cases import IMAGE_SUFFIXES
from tiletrial_core.errors import InputError
from tiletrial_core.wording import few


def predict_classes(job: PredictionJob) -> Prediction:
    members = read_members(job.model)
    card, explain = members.first, job.options.explain
    if not job.scheduler:
        announce_device()
    if any(holds_slides(each, card.takes_slides) for each in job.sources):
        return _on_slides(job, members)
    name, cases = job.cases()
    with job.claimed() as folder:
        tables, qualities = [], pd.DataFrame(columns=["problems"])
        for member, own in members.cards.items():
            scorer = Scorer(
                member, own.hashes["weights"], "float32", job.threads, explain and own is card
            )
            table, measured = score_cases(scorer, own, name, cases, job)
            tables.append(table)
            qualities = measured if len(measured) else qualities
        scores = mean_scores(tables).assign(reader=members.name)
        patients, referrals = decide_referrals(scores, qualities, members.thresholds)
        write_if_any(referrals, folder / REFERRALS_FILE)
        return job.write_tables(scores, qualities, patients)


def _on_slides(job: PredictionJob, members: Members) -> Prediction:
    from classifiers.inference.slides.cohort import plan_cohort, score_cohort

    if given := [x for x in job.sources if not isinstance(x, pd.DataFrame) and holds_features(x)]:
        raise InputError(
            f"{given[0]} holds features, but {job.model} learned from images. Give it slides or "
            "images, or train a model on the features with --sheet."
        )
    (member, card), *others = members.cards.items()
    if others or not card.takes_slides:
        raise InputError(
            f"{job.model} takes images, not slides, since it is an ensemble or works from "
            "photographs or metadata. Give a case table, or files that end in "
            f"{', '.join(IMAGE_SUFFIXES)}."
        )
    precision = "float32" if job.options.float32 else card.fastest_precision()
    scorer = Scorer(member, card.hashes["weights"], precision, job.threads, job.options.explain)
    slides = plan_cohort(card, job.sources, job.options)
    rule = SlideRule(
        card.name,
        card.classes,
        slides[0].positives,
        card.thresholds,
        calibrated=False,
        task=card.recipe.get("task", {}),
        subgroups=card.decisions.subgroups,
    )
    with job.claimed():
        summaries = score_cohort(scorer, card, slides, job)
        labels = [slide.row.label for slide in slides]
        result = finish_slides(job, rule, summaries, labels, precision)
    tiles = sum(each.tiles or 0 for each in summaries)
    how = (
        f"Slide scores, not calibrated, from the top {TOP_TILES} tiles for "
        f"{few(rule.positives)}: {job.output / SLIDE_SCORES_FILE}"
    )
    return replace(
        result,
        unit="case",
        cases=tiles,
        seen=sum(each.tiles or 0 for each in summaries if each.seen),
        maybe_seen=sum(each.tiles or 0 for each in summaries if each.seen is None),
        unfamiliar=sum(each.unfamiliar_tiles or 0 for each in summaries),
        notes=(how, *result.notes) if tiles else (),
    )
