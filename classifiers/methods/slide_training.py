"""`train` for a slide model: from slides or their features, and a sheet, to a model folder."""

from functools import partial
from pathlib import Path
from pkgutil import resolve_name

import numpy as np
import pandas as pd

from classifiers.data.metadata import site_columns
from classifiers.data.splits import Split, plan_splits
from classifiers.evaluation.folds import FOLDS_FILE, check_decisions, triage_of
from classifiers.evaluation.outcomes import Outcome, pooled_tests
from classifiers.evaluation.performance import Performance
from classifiers.evaluation.precision import validate
from classifiers.evaluation.slide_outcomes import evaluate_slides
from classifiers.evaluation.triage import Triage, positive_classes
from classifiers.inference.score_rows import score_rows
from classifiers.inference.slides.evidence import write_evidence
from classifiers.inference.slides.labelled import LabelledSlides, load_slides
from classifiers.inference.training_folder import (
    TrainingJob,
    TrainingResult,
    retire_earlier_model,
    seen_in_tests,
    write_slide_tests,
)
from classifiers.learners.lineage import require_new_tests, with_inherited
from classifiers.learners.slides.learner import SlideLearner
from classifiers.methods import METHODS
from classifiers.models.model import CARD_FILE
from classifiers.models.slides.classifier import SlideClassifier
from classifiers.models.slides.model import KIND, VERSION, SlideCard, SlideModel
from classifiers.models.training_set import TrainingSet
from classifiers.reports.slide_training import slide_cautions, slide_report
from tiletrial_core.folders import claim_folder
from tiletrial_core.progress import note, progress
from tiletrial_core.report import write_report
from tiletrial_core.tables.sheets import write_csv


def train_slides(job: TrainingJob) -> TrainingResult:
    recipe, seed = job.recipe, job.options.seed
    claim_folder(job.folder, KIND, VERSION)  # A slip in -o must not show only after the embedding.
    slides = load_slides(job.cases, recipe, job.options, job.workers, job.scheduler)
    dataset = slides.dataset
    check_decisions(dataset, recipe)
    splits = plan_splits(dataset, recipe.split, seed)
    if slides.cutting:
        require_new_tests(slides.cutting.network, dataset, splits)
    with job.claimed(KIND, VERSION, dataset.digest()) as work:
        bags = slides.bags(recipe, work.with_name("samples"))
        bags.prepare()
        learner = resolve_name(str(METHODS[recipe.method].learner))(dataset, bags, recipe, seed)
        outcomes = [_fold_outcome(learner, split, work) for split in splits[:-1]]
        classifier, last = _evaluate(learner, splits[-1], work)
        outcomes.append(last)
        triage = triage_of(dataset, recipe, splits, outcomes)
        card = _card(job, slides, splits[-1], last, triage)
        result = _publish(job, slides, card, splits, outcomes, triage, work)
        SlideModel(card, classifier).save(job.folder)
        return result


def _fold_outcome(learner: SlideLearner, split: Split, work: Path) -> Outcome:
    if outcome := Outcome.saved(work, split):
        note(f"Resuming: {split.name} is done.")
        return outcome
    outcome = _evaluate(learner, split, work)[1]
    outcome.write(work, split)
    return outcome


def _evaluate(learner: SlideLearner, split: Split, work: Path) -> tuple[SlideClassifier, Outcome]:
    note(f"Fitting {split.name} on {len(split.development):,} slides.")
    dataset = learner.dataset
    positives = positive_classes(dataset.classes, learner.recipe.decisions, dataset.ordered)
    keep = partial(_keep_evidence, work, np.isin(dataset.classes, positives))
    return evaluate_slides(learner, split, keep)


def _keep_evidence(
    work: Path, positive: np.ndarray, classifier: SlideClassifier, row: int, tiles: np.ndarray
) -> None:
    np.save(work / f"evidence-{row}.npy", classifier.evidence(tiles, positive).astype(np.float32))


def _training_set(slides: LabelledSlides, split: Split) -> TrainingSet:
    """A split's training set, joined with that of any trained model that serves as the encoder."""
    cases = slides.dataset.cases
    own = TrainingSet.of(
        cases.assign(source=cases["image"]), slides.dataset.hashes, split.development
    )
    return with_inherited(own, slides.cutting.network) if slides.cutting else own


def _card(
    job: TrainingJob, slides: LabelledSlides, split: Split, outcome: Outcome, triage: Triage
) -> SlideCard:
    dataset, encoder = slides.dataset, Path(slides.space.encoder).name
    return SlideCard(
        name=f"{encoder} {job.recipe.method}".strip(),
        classes=dataset.classes,
        ordered=dataset.ordered,
        positives=tuple(triage.positives),
        features=slides.space,
        cutting=slides.cutting,
        validated=validate(dataset.labels[outcome.validation_rows], outcome.validation),
        thresholds=triage.thresholds(),
        recipe=job.recipe.model_dump(mode="json"),
        seed=job.options.seed,
        hashes={"data": dataset.digest()},
        trained_on=_training_set(slides, split),
    )


def _test_scores(
    slides: LabelledSlides, card: SlideCard, splits: list[Split], outcomes: list[Outcome]
) -> pd.DataFrame:
    dataset, (rows, probabilities) = slides.dataset, pooled_tests(outcomes)
    seen = seen_in_tests(dataset, splits, [_training_set(slides, split) for split in splits])
    order = np.concatenate([outcome.test_rows for outcome in outcomes]).argsort()
    marks = np.concatenate([outcome.unfamiliar for outcome in outcomes])[order]
    shares = np.concatenate([outcome.unfamiliar_share for outcome in outcomes])[order]
    cases = dataset.cases.iloc[rows].reset_index(drop=True)
    scores = score_rows(cases, probabilities, card.classes, card.name, seen[rows], None, marks)
    if card.ordered:
        scores["answer"] = np.array(card.classes)[probabilities.argmax(axis=1)]
    return scores.assign(unfamiliar_share=shares.round(4), calibrated=True)


def _write_overlays(
    slides: LabelledSlides, card: SlideCard, scores: pd.DataFrame, rows: np.ndarray, work: Path
) -> list[str]:
    """Each test slide's cell in the `overlay` column. Without coordinates, it has none."""
    cells, folder = [], work.parents[1]
    with progress("Writing overlays", len(rows)) as advance:
        seen = scores["seen"].to_numpy(object, na_value=None)
        for row, name, is_seen in zip(rows, scores["case"], seen, strict=True):
            file, cell = slides.files[row], ""
            if places := file.places():
                evidence = np.load(work / f"evidence-{row}.npy")
                cell = write_evidence(
                    folder,
                    name,
                    card.classes,
                    evidence,
                    places,
                    file.slide,
                    is_seen,
                    card.positives,
                )
            cells.append(cell)
            advance(1)
    return cells


def _publish(
    job: TrainingJob,
    slides: LabelledSlides,
    card: SlideCard,
    splits: list[Split],
    outcomes: list[Outcome],
    triage: Triage,
    work: Path,
) -> TrainingResult:
    dataset, folder = slides.dataset, job.folder
    rows, probabilities = pooled_tests(outcomes)
    tested = Performance.on(dataset, rows, probabilities)
    scores = _test_scores(slides, card, splits, outcomes)
    retire_earlier_model(folder / CARD_FILE)
    scores["overlay"] = _write_overlays(slides, card, scores, rows, work)
    warnings = slide_cautions(slides, job.recipe, outcomes, scores)
    report = slide_report(job, dataset, card, splits, outcomes, triage, scores, warnings)
    write_slide_tests(folder, dataset.cases.iloc[rows], scores, triage.test_patients(scores))
    parts = {split.name: each.parts(split) for split, each in zip(splits, outcomes, strict=True)}
    job.write_splits(dataset, ["label", "patient", *site_columns(dataset.cases)], parts)
    write_csv(dataset.duplicates, folder / "duplicates.csv")
    write_csv(triage.folds, folder / FOLDS_FILE)
    write_report(report, folder)
    return TrainingResult(
        folder, card.classes, scores, tested.intervals(), warnings, tested.finding()
    )
