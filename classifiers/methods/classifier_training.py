"""`train` for a classifier: from a case table to a model folder."""

import shutil
from dataclasses import replace

import pandas as pd

from classifiers.data.dataset import load_dataset
from classifiers.data.splits import Split, plan_splits
from classifiers.evaluation.fallback import Choice, Chooser
from classifiers.evaluation.folds import FOLDS_FILE, check_decisions, triage_of
from classifiers.evaluation.metrics import HEADLINE
from classifiers.evaluation.outcomes import Outcome, pooled_tests
from classifiers.evaluation.performance import Performance
from classifiers.evaluation.precision import try_precisions
from classifiers.evaluation.shortcuts import find_shortcuts
from classifiers.images import quality
from classifiers.inference import explanations
from classifiers.inference.long_runs import write_if_any
from classifiers.inference.score_rows import score_rows
from classifiers.inference.training_folder import (
    TrainingJob,
    TrainingResult,
    retire_earlier_model,
    seen_in_tests,
    write_tests,
)
from classifiers.learners.learner import Fit, Learner
from classifiers.learners.lineage import require_new_tests, with_inherited
from classifiers.learners.pretrained import starting_encoder
from classifiers.models.card import Card, Scale
from classifiers.models.model import CARD_FILE, KIND, VERSION, Model
from classifiers.models.training_set import TrainingSet
from classifiers.networks.encoders import weights_digest
from classifiers.networks.engines import Engine
from classifiers.reports.cautions import cautions, unknown_seen
from classifiers.reports.images import image_blocks
from classifiers.reports.training import training_report
from classifiers.reports.triage import triage_blocks
from tiletrial_core.progress import note, progress
from tiletrial_core.report import write_report
from tiletrial_core.tables.sheets import write_csv


def train_classifier(job: TrainingJob) -> TrainingResult:
    assert job.learner
    recipe, seed, explain = job.recipe, job.options.seed, job.options.explain
    photographs = bool(recipe.photo)
    dataset = load_dataset(job.cases, recipe.split, task=recipe.task, photographs=photographs)
    check_decisions(dataset, recipe)
    scale, splits = Scale.of(dataset), plan_splits(dataset, recipe.split, seed)
    require_new_tests(recipe.network, dataset, splits)
    encoder = starting_encoder(recipe.network, seed)
    hashes = {"data": dataset.digest(recipe.metadata), "starting_weights": weights_digest(encoder)}
    with job.claimed(KIND, VERSION, hashes, explain) as work:
        learner = job.learner(dataset, recipe, encoder, seed, work)
        chooser = Chooser(learner)
        outcomes = [_fold_outcome(chooser, split, explain) for split in splits[:-1]]
        last = chooser.choose(splits[-1])
        if explain:
            _explain(learner, last.fit, splits[-1])
        if last.learner is not learner:
            note(f"{last.name} did better in validation, and is used. It scores more slowly.")
            hashes["starting_weights"] = weights_digest(last.learner.encoder)
        card, fit = _card(learner, splits[-1], last, hashes, scale), last.fit
        trained = Model(card, fit.encoder, fit.head, fit.familiarity)
        return _publish(job, learner, trained, splits, [*outcomes, last.outcome])


def _fold_outcome(chooser: Chooser, split: Split, explain: bool) -> Outcome:
    learner = chooser.learner
    if outcome := Outcome.saved(learner.work, split):
        note(f"Resuming: {split.name} is done.")
        return outcome
    _, fit, outcome, _ = chooser.choose(split)
    if explain:
        _explain(learner, fit, split)
    outcome.save(learner, split)
    return outcome


def _explain(learner: Learner, fit: Fit, split: Split) -> None:
    engine = Engine(fit.encoder, learner.recipe.network.views, with_maps=True)
    samples = learner.samples(split.test)
    pictures = explanations.explained(engine, fit.encoder.layout, fit.head, samples)
    with progress(f"Explaining ({split.name})", len(split.test)) as advance:
        for row, (_, picture) in zip(split.test, pictures, strict=True):
            key = learner.dataset.hashes[row].decode()
            explanations.save_explanation(picture, learner.work, key)
            advance(1)


def _training_set(learner: Learner, split: Split) -> TrainingSet:
    """A split's training set, joined with that of any trained model that it started from."""
    own = TrainingSet.of(learner.dataset.cases, learner.dataset.hashes, split.development)
    return with_inherited(own, learner.recipe.network)


def _card(
    learner: Learner, split: Split, choice: Choice, hashes: dict[str, str], scale: Scale
) -> Card:
    dataset, recipe, fit, outcome = learner.dataset, learner.recipe, choice.fit, choice.outcome
    # Only slides are ever scored in a lower precision.
    validated = outcome.validation_rows, outcome.validation
    trials = [] if recipe.photo or recipe.metadata else try_precisions(learner, fit, *validated)
    card = Card(
        name=choice.name,
        classes=dataset.classes,
        preprocessing=fit.encoder.layout,
        views=recipe.network.views,
        scale=scale,
        precision="float32",
        precision_trials=tuple(trials),
        validated=choice.validated,
        encoder_trials=choice.trials,
        recipe=recipe.model_dump(mode="json"),
        seed=learner.seed,
        hashes=hashes,
        trained_on=_training_set(learner, split),
        metadata=learner.columns,
    )
    return card.model_copy(update={"precision": card.fastest_precision()})


def _test_scores(
    learner: Learner, card: Card, splits: list[Split], outcomes: list[Outcome], explain: bool
) -> pd.DataFrame:
    dataset = learner.dataset
    rows, probabilities = pooled_tests(outcomes)
    seen = seen_in_tests(dataset, splits, [_training_set(learner, split) for split in splits])
    unfamiliar = pd.array([None] * len(dataset.labels), "boolean")
    for split, outcome in zip(splits, outcomes, strict=True):
        unfamiliar[split.test] = outcome.unfamiliar
    pictures = [explanations.explanation_path(key.decode()) for key in dataset.hashes[rows]]
    cases = dataset.cases.iloc[rows].reset_index(drop=True)
    named = pictures if explain else None
    return score_rows(
        cases, probabilities, card.classes, card.name, seen[rows], named, unfamiliar[rows]
    )


def _publish(
    job: TrainingJob, learner: Learner, trained: Model, splits: list[Split], outcomes: list[Outcome]
) -> TrainingResult:
    dataset, recipe, folder, explain = learner.dataset, job.recipe, job.folder, job.options.explain
    triage = triage_of(dataset, recipe, splits, outcomes)
    card = trained.card.model_copy(update={"thresholds": triage.thresholds()})
    rows, probabilities = pooled_tests(outcomes)
    tested = Performance.of(dataset.labels[rows], probabilities, card.classes, dataset.groups[rows])
    warnings = cautions(dataset, recipe, outcomes)
    scores = _test_scores(learner, card, splits, outcomes, explain)
    warnings += unknown_seen(scores)
    shortcuts = find_shortcuts(dataset, outcomes)
    called = dict(zip(rows, probabilities.argmax(axis=1), strict=True))
    sections = [
        *triage_blocks({card.name: triage}),
        *image_blocks(dataset, trained, shortcuts, called, learner.work),
    ]
    report = training_report(job, dataset, card, splits, outcomes, tested, warnings, sections)

    retire_earlier_model(folder / CARD_FILE)
    if explain:
        shutil.copytree(learner.work / explanations.FOLDER, folder / explanations.FOLDER)
    cases = dataset.cases.assign(checksum=dataset.hashes.astype(str))
    write_tests(folder, cases.iloc[rows], scores, triage.test_patients(scores))
    parts = {split.name: each.parts(split) for split, each in zip(splits, outcomes, strict=True)}
    job.write_splits(dataset, ["label", "patient", "slide"], parts)
    write_csv(dataset.duplicates, folder / "duplicates.csv")
    write_csv(triage.folds, folder / FOLDS_FILE)
    qualities = dataset.cases[["case"]].join(dataset.traits[quality.COLUMNS])
    write_if_any(qualities if recipe.photo else None, folder / quality.QUALITY_FILE)
    write_report(report, folder)
    replace(trained, card=card).save(folder)
    figures = {name: tested.metrics[key] for name, key in HEADLINE.items()}
    figures |= {f"recall_{name}": recall for name, recall in tested.recalls.items()}
    intervals = {name: figure.interval().bounded() for name, figure in figures.items()}
    return TrainingResult(folder, card.classes, scores, intervals, warnings, tested.finding())
