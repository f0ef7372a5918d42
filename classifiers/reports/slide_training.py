"""The report of a slide model's training, and its cautions."""

from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from classifiers.data.dataset import Dataset
from classifiers.data.metadata import site_columns
from classifiers.data.splits import Split
from classifiers.evaluation.outcomes import Outcome, pooled_tests
from classifiers.evaluation.performance import Performance
from classifiers.evaluation.shortcuts import find_shortcuts
from classifiers.evaluation.triage import Triage
from classifiers.features.discovery import holds_features
from classifiers.inference.slides.labelled import LabelledSlides
from classifiers.inference.training_folder import TrainingJob
from classifiers.models.slides.model import SlideCard
from classifiers.recipes.recipe import Recipe
from classifiers.reports import charts
from classifiers.reports.cautions import sample_cautions, unknown_seen
from classifiers.reports.common import model_report, settings_table
from classifiers.reports.training import data_blocks, result_blocks
from classifiers.reports.triage import triage_blocks
from tiletrial_core.report import Block, Chart, DataTable, Document, Heading, Paragraph
from tiletrial_core.scores import SCORE
from tiletrial_core.wording import few

_MISTAKES = 20


def slide_cautions(
    slides: LabelledSlides,
    recipe: Recipe,
    outcomes: list[Outcome],
    scores: pd.DataFrame | None = None,
) -> list[str]:
    """The limits of the data and the fits and, given the test `scores`, those for a study."""
    dataset = slides.dataset
    found = [
        "The slides are synthetic. These figures say nothing about real ones."
    ] * dataset.synthetic
    if dataset.unit == "slide":
        found.append(
            "The sheet names no patient, so each slide counts as one. If a patient has several "
            "slides, these figures are optimistic: add a 'patient' column."
        )
    elif unnamed := (dataset.cases["patient"] == "").sum():
        found.append(f"Slides with no patient, each of which counts as one: {unnamed:,}.")
    found += [*slides.cautions, *sample_cautions(dataset, outcomes)]
    if shortcuts := [each for each in find_shortcuts(dataset, outcomes) if each.predicts]:
        traits = ", ".join(f"{each.trait} (AUC {each.alone.estimate:.2f})" for each in shortcuts)
        site = site_columns(dataset.cases)[:1]
        by_site = recipe.split.by != "site" and any(each.trait in site for each in shortcuts)
        found.append(
            f"Shortcut: the label can be predicted from {traits} alone, so these figures may not "
            "hold for other slides." + " Test on other sites with --split-by site." * by_site
        )
    return found if scores is None else [*found, *_for_a_study(dataset, scores)]


def _for_a_study(dataset: Dataset, scores: pd.DataFrame) -> Iterator[str]:
    if (strange := scores["case"][scores["unfamiliar"]]).size:
        yield f"Mostly unlike the slides that their fold learned from: {few(strange, 5)}."
    yield from unknown_seen(scores)
    if bare := (scores["overlay"] == "").sum():
        yield f"Slides with no overlay, since their features have no coordinates: {bare:,}."
    if any(
        holds_features(image) or not Path(image).parent.exists() for image in dataset.cases["image"]
    ):
        yield "A study needs the slides too. Give --slides DIR, for test_cases.csv to name them."


def slide_report(
    job: TrainingJob,
    dataset: Dataset,
    card: SlideCard,
    splits: list[Split],
    outcomes: list[Outcome],
    triage: Triage,
    scores: pd.DataFrame,
    cautions: list[str],
) -> Document:
    tested = Performance.on(dataset, *pooled_tests(outcomes))
    tiles = dataset.traits["tiles"]
    blocks = [
        *result_blocks(dataset, outcomes, tested),
        *triage_blocks({card.name: triage}),
        Heading("The most confident mistakes"),
        _mistakes(scores, card),
        Heading("Training"),
        _what_was_fitted(card, splits, outcomes),
        Heading("Data"),
        Paragraph(
            f"The slides have from {tiles.min():,} to {tiles.max():,} tiles. On average, "
            f"{scores['unfamiliar_share'].mean():.1%} of a test slide's are unlike those that its "
            "fold learned from."
        ),
        *data_blocks(dataset, job.recipe, splits, outcomes),
        Heading("Settings"),
        settings_table(card, job.settings, features=card.features.describe()),
    ]
    return model_report("Training report", card, tested.finding(), cautions, blocks)


def _mistakes(scores: pd.DataFrame, card: SlideCard) -> Block:
    probabilities = scores[[SCORE + name for name in card.classes]].set_axis(card.classes, axis=1)
    table = pd.DataFrame({"Slide": scores["case"], "Label": scores["truth"]}).assign(
        Called=probabilities.idxmax(axis=1), Probability=probabilities.max(axis=1)
    )
    wrong = table[table["Label"] != table["Called"]]
    if wrong.empty:
        return Paragraph("The model made no mistake on the test slides.")
    shown = wrong.nlargest(_MISTAKES, "Probability").to_dict("records")
    note = "Check their labels too. Their overlays and top fields are in the folder slides."
    return DataTable(f"{len(shown)} of {len(wrong):,} mistakes", shown, note)


def _what_was_fitted(card: SlideCard, splits: list[Split], outcomes: list[Outcome]) -> Block:
    curves = {split.name: each.curve for split, each in zip(splits, outcomes, strict=True)}
    if card.recipe["method"] == "attention":
        caption = "The loss on slides that the inner folds held out. The last epoch is kept."
        return Chart(caption, charts.learning_curves(curves, marked=False))
    rows = [
        {"Candidates": name} | {split: curve[0][name] for split, curve in curves.items()}
        for name in outcomes[0].curve[0]
    ]
    return DataTable(
        "The share of the weight that inner validation gave to each kind of candidate",
        rows,
        "Weight on the top tiles points to small lesions, and on the mean to a diffuse change.",
        formats=dict.fromkeys(curves, ".0%"),
    )
