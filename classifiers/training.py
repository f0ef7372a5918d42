"""`train`: from a case table to a model folder."""

import shutil
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pandas as pd

from classifiers import explanations
from classifiers.dataset import Dataset, load_dataset
from classifiers.evaluation import Outcome, evaluate, pooled_tests, save_outcome, saved_outcome
from classifiers.learners.learner import Fit, Learner, make_learner
from classifiers.metrics import HEADLINE, all_metrics
from classifiers.model import CARD_FILE, KIND, VERSION, Acquaintance, Card, Model, Scale
from classifiers.networks.encoders import starting_encoder, weights_digest
from classifiers.networks.engines import Engine
from classifiers.outputs import REPORT_FILE, fingerprint, sole_use, write_report
from classifiers.precision import try_precisions
from classifiers.recipe import Recipe, load_recipe
from classifiers.reports.cautions import cautions
from classifiers.reports.training import training_report
from classifiers.score_table import score_rows
from classifiers.splits import Split, plan_splits
from tiletrial_core.cases import write_cases
from tiletrial_core.folders import PathLike
from tiletrial_core.progress import note, progress
from tiletrial_core.scores import write_scores
from tiletrial_core.sheets import Table, write_csv
from tiletrial_core.uncertainty import Interval

UNFINISHED = "unfinished"


@dataclass(frozen=True)
class TrainingResult:
    """Where the model is, its scores on test cases, and what to keep in mind about them."""

    folder: Path
    classes: tuple[str, ...]
    scores: pd.DataFrame
    metrics: dict[str, Interval]
    cautions: list[str]

    def summary(self) -> str:
        auc, accuracy = (self.metrics[name].estimate for name in ("auc", "accuracy"))
        headline = f"AUC {auc:.3f} and accuracy {accuracy:.3f} on {len(self.scores):,} test cases."
        return "\n".join([headline, *self.cautions, f"Report: {self.folder / REPORT_FILE}"])


def train(
    cases: Table,
    output: PathLike,
    recipe: PathLike | Recipe | None = None,
    *,
    model: str | None = None,
    optimizer: str | None = None,
    epochs: int | None = None,
    seed: int = 0,
    folds: int | None = None,
    split_by: str | None = None,
    explain: bool = False,
) -> TrainingResult:
    """Train a classifier, and score the test cases with models that never met them.

    Without a `recipe`, giving an `optimizer` or `epochs` selects `finetune`, and otherwise
    `default` is used. The other arguments override the recipe. `explain` adds a Grad-CAM picture
    for each test case. After an interruption, the same call goes on where it stopped.

    >>> train("tiles/cases.csv", "model").metrics["auc"].estimate
    """
    if recipe is None:
        recipe = "default" if optimizer is None and epochs is None else "finetune"
    chosen = load_recipe(recipe).changed(
        network={"model": model},
        training={"optimizer": optimizer, "epochs": epochs},
        split={"folds": folds, "by": split_by},
    )
    dataset = load_dataset(cases, chosen.split)
    splits = plan_splits(dataset, chosen.split, seed)
    encoder = starting_encoder(chosen.network, seed)
    hashes = {"data": dataset.digest(), "starting_weights": weights_digest(encoder)}
    with sole_use(output, KIND, VERSION) as folder:
        work = folder / UNFINISHED / fingerprint(hashes, chosen, seed, explain)
        learner = make_learner(dataset, chosen, encoder, seed, work)
        outcomes = [_fold_outcome(learner, split, explain) for split in splits[:-1]]
        fit, last = evaluate(learner, splits[-1])
        if explain:
            _explain(learner, fit, splits[-1])
        trained = Model(_card(learner, splits[-1], fit, last, hashes), fit.encoder, fit.head)
        return _publish(folder, learner, trained, splits, [*outcomes, last], explain)


def _fold_outcome(learner: Learner, split: Split, explain: bool) -> Outcome:
    if outcome := saved_outcome(learner.work, split):
        note(f"Resuming: {split.name} is done.")
        return outcome
    fit, outcome = evaluate(learner, split)
    if explain:
        _explain(learner, fit, split)
    save_outcome(learner, split, outcome)
    return outcome


def _explain(learner: Learner, fit: Fit, split: Split) -> None:
    engine = Engine(fit.encoder, learner.recipe.network.views, with_maps=True)
    images = learner.images(split.test)
    pictures = explanations.explained(engine, fit.encoder.layout, fit.head, images)
    with progress(f"Explaining ({split.name})", len(split.test)) as advance:
        for row, (_, picture) in zip(split.test, pictures, strict=True):
            explanations.save_explanation(
                picture, learner.work, learner.dataset.hashes[row].decode()
            )
            advance(1)


def _acquaintance(dataset: Dataset, split: Split) -> Acquaintance:
    rows = split.development
    return Acquaintance.of(dataset.cases.iloc[rows], dataset.hashes[rows])


def _card(
    learner: Learner, split: Split, fit: Fit, outcome: Outcome, hashes: dict[str, str]
) -> Card:
    dataset, recipe = learner.dataset, learner.recipe
    trials = try_precisions(learner, fit, outcome.validation_rows, outcome.validation)
    card = Card(
        name=Path(recipe.network.model).name,
        classes=dataset.classes,
        preprocessing=fit.encoder.layout,
        views=recipe.network.views,
        scale=Scale.of(dataset),
        precision="float32",
        precision_trials=tuple(trials),
        recipe=recipe.model_dump(mode="json"),
        seed=learner.seed,
        hashes=hashes,
        versions={name: version(name) for name in ("tiletrial", "keras", "openvino", "numpy")},
        trained_on=_acquaintance(dataset, split),
    )
    return card.model_copy(update={"precision": card.fastest_precision()})


def _test_scores(
    dataset: Dataset, card: Card, splits: list[Split], outcomes: list[Outcome], explain: bool
) -> pd.DataFrame:
    rows, probabilities = pooled_tests(outcomes)
    seen = np.zeros(len(dataset.labels), bool)
    for split in splits:
        tested = dataset.cases.iloc[split.test]
        seen[split.test] = _acquaintance(dataset, split).seen(tested, dataset.hashes[split.test])
    pictures = [explanations.explanation_path(key.decode()) for key in dataset.hashes[rows]]
    cases = dataset.cases.iloc[rows].reset_index(drop=True)
    return score_rows(
        cases, probabilities, card.classes, card.name, seen[rows], pictures if explain else None
    )


def _split_table(dataset: Dataset, splits: list[Split], outcomes: list[Outcome]) -> pd.DataFrame:
    """Each case's part in each split."""
    table = dataset.cases.filter(["case", "label", "patient", "slide"]).assign(group=dataset.groups)
    for split, outcome in zip(splits, outcomes, strict=True):
        for part, rows in outcome.parts(split).items():
            table.loc[rows, split.name.replace(" ", "_")] = part
    return table


def _publish(
    folder: Path,
    learner: Learner,
    trained: Model,
    splits: list[Split],
    outcomes: list[Outcome],
    explain: bool,
) -> TrainingResult:
    dataset, recipe, card = learner.dataset, learner.recipe, trained.card
    rows, probabilities = pooled_tests(outcomes)
    metrics = all_metrics(dataset.labels[rows], probabilities, card.classes, dataset.groups[rows])
    warnings = cautions(dataset, recipe, outcomes)
    scores = _test_scores(dataset, card, splits, outcomes, explain)
    report = training_report(dataset, recipe, card, splits, outcomes, metrics, warnings)

    # Until the new card is there, an earlier model's card must not vouch for these files.
    (folder / CARD_FILE).unlink(missing_ok=True)
    shutil.rmtree(folder / explanations.FOLDER, ignore_errors=True)
    if explain:
        shutil.copytree(learner.work / explanations.FOLDER, folder / explanations.FOLDER)
    write_cases(dataset.cases.iloc[rows], folder / "test_cases.csv")
    write_scores(scores, folder / "test_scores.csv")
    write_csv(_split_table(dataset, splits, outcomes), folder / "splits.csv")
    write_csv(dataset.duplicates, folder / "duplicates.csv")
    write_report(report, folder)
    trained.save(folder)
    shutil.rmtree(folder / UNFINISHED)
    headline = {name: metrics[key].interval().bounded() for name, key in HEADLINE.items()}
    return TrainingResult(folder, card.classes, scores, headline, warnings)
