"""The report of one training run."""

from collections.abc import Iterator

import numpy as np

from classifiers.data.dataset import Dataset
from classifiers.data.splits import Split
from classifiers.evaluation import fallback, precision
from classifiers.evaluation.metrics import GRADE_TITLES, HEADLINE, TITLES, bounded, with_interval
from classifiers.evaluation.outcomes import Outcome, pooled_tests
from classifiers.evaluation.performance import Performance
from classifiers.images.photographs import bare_jpeg
from classifiers.images.samples import read_image
from classifiers.inference.training_folder import TrainingJob
from classifiers.learners.learner import Curve
from classifiers.models.card import Card
from classifiers.models.description import encoders_table, validation_table
from classifiers.models.familiarity import unfamiliar_share
from classifiers.recipes.recipe import Recipe
from classifiers.reports import charts
from classifiers.reports.common import model_report, settings_table, splits_table
from tiletrial_core.report import (
    Block,
    Chart,
    DataTable,
    Document,
    Gallery,
    Heading,
    Paragraph,
    Picture,
)
from tiletrial_core.stats.uncertainty import Statistic

_MISTAKES, _PICTURE_SIZE = 12, 256
_DUPLICATES_SHOWN = 60


def training_report(
    job: TrainingJob,
    dataset: Dataset,
    card: Card,
    splits: list[Split],
    outcomes: list[Outcome],
    tested: Performance,
    cautions: list[str],
    sections: list[Block],
) -> Document:
    rows, probabilities = pooled_tests(outcomes)
    curves = {split.name: each.curve for split, each in zip(splits, outcomes, strict=True)}
    blocks = [
        *result_blocks(dataset, outcomes, tested),
        Paragraph(unfamiliar_share(sum(x.unfamiliar.sum() for x in outcomes), len(rows))),
        *sections,
        Heading("The most confident mistakes"),
        _mistakes(dataset, rows, probabilities),
        *_training_blocks(card, curves),
        Heading("Data"),
        *data_blocks(dataset, job.recipe, splits, outcomes),
        Heading("Settings"),
        _settings_table(job, card),
    ]
    return model_report("Training report", card, tested.finding(), cautions, blocks)


def result_blocks(
    dataset: Dataset, outcomes: list[Outcome], tested: Performance
) -> Iterator[Block]:
    """The figures on test cases, the confusion matrix, and the ROC and calibration curves."""
    rows, probabilities = pooled_tests(outcomes)
    labels = dataset.labels[rows]
    yield Heading("Test results")
    yield from _metric_tables(dataset, labels, tested.metrics)
    if tested.graded:
        yield DataTable(
            "The likeliest grade against the label",
            [
                {"Metric": GRADE_TITLES[name], "Estimate (95% interval)": with_interval(figure)}
                for name, figure in tested.graded.items()
            ],
            note=f"The grades, from the lowest: {', '.join(dataset.classes)}.",
        )
    yield Chart(
        "Confusion matrix, with each cell's share of its row.",
        charts.confusion(labels, probabilities, dataset.classes),
    )
    yield Chart(
        "Each class against the rest. Calibrated probabilities lie on the diagonal; a larger "
        "dot holds more cases, and the error is the cases' mean distance from it.",
        charts.roc_and_calibration(labels, probabilities, dataset.classes),
    )


def _metric_tables(
    dataset: Dataset, labels: np.ndarray, metrics: dict[str, Statistic]
) -> Iterator[Block]:
    per_class = {
        "Recall": "sensitivity",
        "AUC": "auc",
        "Specificity": "specificity",
        "Precision": "precision",
    }
    yield DataTable(
        "By class",
        [
            {"Class": name, "Cases": int(np.sum(labels == label))}
            | {title: bounded(metrics[f"{key}_{name}"]) for title, key in per_class.items()}
            for label, name in enumerate(dataset.classes)
        ],
    )
    yield DataTable(
        "All test cases",
        [
            {"Metric": TITLES[name], "Estimate (95% interval)": bounded(metrics[key])}
            for name, key in HEADLINE.items()
        ],
        note="All but accuracy are means over the classes, each against the rest. Intervals come "
        f"from leaving out one {dataset.unit} at a time, and hold the fitted models fixed.",
    )


def _mistakes(dataset: Dataset, rows: np.ndarray, probabilities: np.ndarray) -> Block:
    called, confidence = probabilities.argmax(axis=1), probabilities.max(axis=1)
    wrong = np.flatnonzero(called != dataset.labels[rows])
    if not len(wrong):
        return Paragraph("The model made no mistake on the test cases.")
    pictures = []
    for place in wrong[np.argsort(-confidence[wrong])][:_MISTAKES]:
        case = dataset.cases.iloc[rows[place]]
        content = bare_jpeg(read_image(case["image"], _PICTURE_SIZE), 88)
        said = f"{dataset.classes[called[place]]} ({confidence[place]:.1%})"
        caption = f"Labelled {case['label']}, called {said}. {case['case']}"
        pictures.append(Picture(content, "jpeg", caption))
    return Gallery(f"{len(pictures)} of {len(wrong):,} mistakes. Check their labels too.", pictures)


def _training_blocks(card: Card, curves: dict[str, Curve]) -> Iterator[Block]:
    if all(curves.values()):
        yield Heading("Training")
        caption = "Learning curves. The dot marks what was kept: the lowest validation loss."
        yield Chart(caption, charts.learning_curves(curves))
    if card.encoder_trials:
        yield encoders_table(card, fallback.RULE)
    yield validation_table(card, precision.RULE if card.precision_trials else "")


def data_blocks(
    dataset: Dataset, recipe: Recipe, splits: list[Split], outcomes: list[Outcome]
) -> Iterator[Block]:
    """How the cases were split, and any copies among them."""

    def counts(rows: np.ndarray) -> dict[str, int]:
        by_class = np.bincount(dataset.labels[rows], minlength=len(dataset.classes)).tolist()
        cases = {f"{name} cases": n for name, n in zip(dataset.classes, by_class, strict=True)}
        return {"Groups": len(np.unique(dataset.groups[rows])), **cases}

    folded = (
        " Each test case was scored by its own fold's model. The saved model was then fitted on "
        "all cases, so it has seen them: take a study's scores from test_scores.csv."
    )
    yield Paragraph(
        f"Splits are by {dataset.unit} and stratified by class, and copies of one picture stay "
        "together. All that was chosen, calibration included, was chosen on validation cases only."
        + " Test cases are from other sites than their model's training cases."
        * (recipe.split.by == "site")
        + folded * (len(splits) > 1)
    )
    parts = {split.name: each.parts(split) for split, each in zip(splits, outcomes, strict=True)}
    yield splits_table("Cases in each split", parts, counts)
    if len(dataset.duplicates):
        shown = dataset.duplicates.sort_values("left_out", ascending=False, kind="stable")
        shown = shown[["picture", "case", "label", "left_out"]].head(_DUPLICATES_SHOWN)
        yield DataTable(
            "Copies of one picture",
            shown.set_axis(["Picture", "Case", "Label", "Left out"], axis=1).to_dict("records"),
            note=f"duplicates.csv lists all {len(dataset.duplicates):,}.",
        )


def _settings_table(job: TrainingJob, card: Card) -> DataTable:
    recipe, own = job.recipe, [*job.settings]
    own += ["resampling"] * (recipe.training.sampling == "resample")
    own += [section for section in ("photo", "task") if card.recipe[section]]
    mpp = f"{card.scale.mpp:.3g} µm/px" if card.scale.mpp else "an unknown scale"
    scale = f"{card.scale.tile_size} px tiles at {mpp}"
    more = (
        {"scale": scale} if card.takes_slides else {"metadata": ", ".join(recipe.metadata) or None}
    )
    return settings_table(card, own, balance_classes=recipe.balance_classes, **more)
