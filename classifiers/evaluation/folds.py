"""`folds.csv`: every split's validation and test scores, from which thresholds are chosen."""

from pathlib import Path

import pandas as pd

from classifiers.data.dataset import Dataset
from classifiers.data.metadata import find_column, site_columns
from classifiers.data.splits import Split
from classifiers.evaluation.outcomes import Outcome
from classifiers.evaluation.referrals import LEFT_OUT, left_out, patient_names
from classifiers.evaluation.triage import SUBGROUP, Triage, positive_classes
from classifiers.models.card import Card
from classifiers.models.slides.model import SlideCard
from classifiers.recipes.recipe import Recipe
from tiletrial_core.errors import InputError
from tiletrial_core.names import name_key
from tiletrial_core.scores import SCORE
from tiletrial_core.tables.sheets import one_spelling, read_sheet

FOLDS_FILE = "folds.csv"

_MAX_SUBGROUPS = 30


def check_decisions(dataset: Dataset, recipe: Recipe) -> None:
    """Refuse before training what could not be reported after it."""
    positive_classes(dataset.classes, recipe.decisions)
    for name in recipe.decisions.subgroups:
        if not find_column(dataset.cases, name):
            raise InputError(
                f"{dataset.name} has no column '{name}'. Add it, or correct [decisions] subgroups."
            )


def triage_of(
    dataset: Dataset, recipe: Recipe, splits: list[Split], outcomes: list[Outcome]
) -> Triage:
    cases = dataset.cases
    facts = cases[["case"]].assign(group=dataset.groups, truth=cases["label"])
    if dataset.unit != "image":
        facts["patient"] = patient_names(cases)
    for name in recipe.decisions.subgroups or (*site_columns(cases), *recipe.metadata):
        column = find_column(cases, name)
        if column and 1 < cases[column].map(name_key).nunique() <= _MAX_SUBGROUPS:
            facts[SUBGROUP + column] = one_spelling(cases[column])
    parts, qualities = [], cases[["case"]].join(dataset.traits[["problems"]])
    for split, outcome in zip(splits, outcomes, strict=True):
        # Validation cases are what a model takes for familiar.
        for part, rows, probabilities, unfamiliar in (
            ("validation", outcome.validation_rows, outcome.validation, False),
            ("test", outcome.test_rows, outcome.test, outcome.unfamiliar),
        ):
            scores = pd.DataFrame(probabilities.round(9), rows, dataset.classes).add_prefix(SCORE)
            reasons = left_out(cases.iloc[rows].assign(unfamiliar=unfamiliar), qualities)
            own = facts.iloc[rows].assign(split=split.name, part=part, **{LEFT_OUT: reasons})
            parts.append(own.join(scores))
    folds = pd.concat(parts, ignore_index=True)
    return Triage(folds, dataset.classes, recipe.decisions, dataset.ordered, dataset.noun)


def read_triage(path: Path, card: Card | SlideCard) -> Triage:
    """What `train` saved of its `triage_of`."""
    scores = [SCORE + name for name in card.classes]
    sheet = read_sheet(path)
    sheet.require("split", "part", "case", "group", "truth", *scores)
    folds = sheet.rows.assign(**{column: sheet.numbers(column) for column in scores})
    if isinstance(card, SlideCard):
        return Triage(folds, card.classes, card.decisions, card.ordered, "slide")
    return Triage(folds, card.classes, card.decisions)
