"""`predict` for a slide model or an ensemble of them, on slides or on their feature files."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from classifiers.evaluation.external import SlideRule
from classifiers.features.discovery import holds_features
from classifiers.features.options import CuttingOptions
from classifiers.features.spaces import check_space
from classifiers.inference.prediction_folder import Prediction, PredictionJob
from classifiers.inference.slides.diagnoses import sheet_to_score
from classifiers.inference.slides.embedded import (
    EmbeddedSlide,
    FeatureCohort,
    embedder_of_model,
    gather_features,
)
from classifiers.inference.slides.evidence import write_evidence
from classifiers.inference.slides.summary import SlideSummary
from classifiers.learners.slides.bags import side_by_side
from classifiers.methods.slide_results import finish_slides
from classifiers.models.members import read_slide_members
from classifiers.models.slides.model import SlideCard, SlideModel
from tiletrial_core.errors import InputError
from tiletrial_core.progress import progress


def predict_slides(job: PredictionJob) -> Prediction:
    given = job.options
    if given.explain or given.annotation_origin:
        raise InputError(
            "A slide model writes overlays. Leave out --explain and --annotation-origin."
        )
    if any(isinstance(source, pd.DataFrame) for source in job.sources):
        raise InputError(f"{job.model} scores whole slides. Give slides or their feature files.")
    name, models, thresholds = read_slide_members(job.model)
    card = models[0].card
    with job.claimed():
        made = {(x.card.features, x.card.cutting): x.card for x in models}
        gathered = {key: _features(job, own) for key, own in made.items()}
        cohorts = [gathered[x.card.features, x.card.cutting] for x in models]
        slides, seen, summaries = cohorts[0].slides, _seen(models, cohorts), []

        def summary(place: int) -> SlideSummary:
            return _summary(job, models, [each.slides[place] for each in cohorts], seen[place])

        with progress("Scoring slides", len(slides)) as advance:
            for each in side_by_side(summary, range(len(slides))):
                summaries.append(each)
                advance(1)
        task, subgroups = card.recipe["task"], card.decisions.subgroups
        rule = SlideRule(
            name, card.classes, card.positives, thresholds, True, card.ordered, task, subgroups
        )
        notes = [*dict.fromkeys(caution for cohort in cohorts for caution in cohort.cautions)]
        labels = [slide.row.label for slide in slides]
        return finish_slides(job, rule, summaries, labels, "float32", notes)


def _features(job: PredictionJob, card: SlideCard) -> FeatureCohort:
    """The slides' features, made as the model's own were, or shown to be like those."""
    given, are_features = job.options, all(map(holds_features, job.sources))
    embedder = None if are_features else embedder_of_model(job.model, card)
    if (sheet := given.sheet) is not None:
        sheet = sheet_to_score(sheet, card.recipe["label"], job.sources)
    options = CuttingOptions(
        max_ink=given.max_ink, slide_mpp=given.slide_mpp, sheet=sheet, float32=given.float32
    )
    cohort = gather_features(job.sources, embedder, options, job.workers, job.scheduler)
    unchecked = check_space(card.features, cohort.space, "the input")
    return replace(cohort, cautions=[*cohort.cautions, *unchecked])


def _seen(models: Sequence[SlideModel], cohorts: Sequence[FeatureCohort]) -> np.ndarray:
    """For each slide, whether any model met it or its patient; None if that cannot be told."""
    seen = pd.array([False] * len(cohorts[0].slides), "boolean")
    for model, cohort in zip(models, cohorts, strict=True):
        names = pd.DataFrame([slide.identity for slide in cohort.slides]).fillna("")
        seen |= model.card.trained_on.seen(names, np.array([*map(_digest, cohort.slides)]))
    return seen.to_numpy(object, na_value=None)


def _digest(slide: EmbeddedSlide) -> str:
    try:
        return slide.file.digest() if slide.file else ""
    except InputError:  # Scoring it will say what is wrong.
        return ""


def _summary(
    job: PredictionJob,
    models: Sequence[SlideModel],
    views: Sequence[EmbeddedSlide],
    seen: bool | None,
) -> SlideSummary:
    """The mean over the models, each of which has its view of the slide. The first explains."""
    summary, scores, shares = SlideSummary(views[0].identity, seen=seen), [], []
    try:
        for model, slide in reversed([*zip(models, views, strict=True)]):
            if not (file := slide.file) or not file.tiles:
                raise InputError(slide.failure or f"{slide.source} has no tiles.")
            tiles = file.read()
            scores.append(model.classifier.probabilities(tiles))
            shares.append(model.classifier.unfamiliar_share(tiles))
        assert file
        places = file.places()
    except InputError as error:
        return replace(summary, failure=str(error))
    card, share = model.card, float(np.mean(shares))
    if places:
        evidence = model.classifier.evidence(tiles, card.is_positive)
        summary.overlay = write_evidence(
            job.output, slide.name, card.classes, evidence, places, file.slide, seen, card.positives
        )
    return replace(
        summary,
        tiles=file.tiles,
        inked_tiles=file.inked,
        unfamiliar_tiles=round(share * file.tiles),
        unfamiliar_share=round(share, 4),
        scores=np.mean(scores, axis=0).tolist(),
        precision=file.precision,
    )
