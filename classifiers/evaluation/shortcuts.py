"""Whether the way in which images were taken or saved gives their labels away."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from classifiers.data.dataset import Dataset
from classifiers.data.metadata import site_columns
from classifiers.evaluation.metrics import macro_auc
from classifiers.evaluation.outcomes import Outcome, pooled_tests
from tiletrial_core.names import name_key
from tiletrial_core.stats.roc import class_aucs
from tiletrial_core.stats.uncertainty import Interval, Units

WARNING_AUC = 0.65

_BINS, _FOLDS = 5, 5


@dataclass(frozen=True)
class Shortcut:
    """The AUC from one trait alone, and the model's among test cases that are alike in it."""

    trait: str
    alone: Interval
    model_among_alike: float

    @property
    def predicts(self) -> bool:
        # Without any spread there is no interval, and no doubt.
        return self.alone.estimate >= WARNING_AUC and not self.alone.low <= 0.5


def find_shortcuts(dataset: Dataset, outcomes: list[Outcome]) -> list[Shortcut]:
    """Every trait that varies among the images, the most predictive first."""
    rows, probabilities = pooled_tests(outcomes)
    units, found = Units.of(len(dataset.labels), dataset.groups), []
    for trait, values in _traits(dataset):
        bins = _binned(values)
        if bins.max() > 0:
            # Fifths also find a trait that is high and low in one class, but blunt a steady trend.
            tries = [_guesses(dataset, bins)]
            tries += [_trends(dataset, values)] if is_numeric_dtype(values) else []
            areas = (next(class_aucs(dataset.labels, x, dataset.classes, units))[1] for x in tries)
            alone = max(areas, key=lambda area: float(area.value))
            among = _among_alike(dataset.labels[rows], probabilities, bins[rows])
            found.append(Shortcut(trait, alone.interval().bounded(), among))
    return sorted(found, key=lambda shortcut: -shortcut.alone.estimate)


def _traits(dataset: Dataset) -> Iterator[tuple[str, pd.Series]]:
    traits = dataset.traits
    if dataset.noun == "slide":
        yield "number of tiles", traits["tiles"]
        for column in site_columns(dataset.cases):
            yield column, dataset.cases[column].map(name_key)
        return
    pixels = traits["width"] * traits["height"]
    yield "image size", pixels
    yield "aspect ratio", traits["width"] / traits["height"]
    yield "file format", traits["format"]
    # In tiles these follow the tissue, which is what a model should use.
    if traits["blur"].notna().all():
        yield "file size per pixel", traits["bytes"] / pixels
        yield from (("blur", traits["blur"]), ("glare", traits["glare"]))
        yield "brightness", traits["light"]


def _binned(values: pd.Series) -> np.ndarray:
    if is_numeric_dtype(values) and values.nunique() > _BINS:
        values = values.rank(pct=True, method="min") * _BINS // (1 + 1e-9)
    return pd.factorize(values)[0]


def _guesses(dataset: Dataset, bins: np.ndarray) -> np.ndarray:
    """Each class's share of a case's bin among other groups, relative to its share of them all."""
    guesses = np.zeros((len(bins), len(dataset.classes)))
    for part in range(_FOLDS):
        held = dataset.groups % _FOLDS == part
        counts = np.zeros((bins.max() + 1, len(dataset.classes)))
        np.add.at(counts, (bins[~held], dataset.labels[~held]), 1)
        usual = counts.sum(axis=0) / max(counts.sum(), 1)
        guesses[held] = ((counts + usual) / (counts.sum(axis=1, keepdims=True) + 1) - usual)[
            bins[held]
        ]
    return guesses


def _trends(dataset: Dataset, values: pd.Series) -> np.ndarray:
    """The values as each class's score, reversed for a class that tends to have low ones."""
    ranks = values.rank()
    return np.outer(ranks, np.sign(ranks.groupby(dataset.labels).mean() - ranks.mean()))


def _among_alike(labels: np.ndarray, probabilities: np.ndarray, bins: np.ndarray) -> float:
    """The mean AUC within bins, each weighted by its pairs of cases from different classes."""
    areas, pairs = [], []
    for alike in (bins == each for each in np.unique(bins)):
        if mixed := alike.sum() ** 2 - np.sum(np.bincount(labels[alike]) ** 2):
            areas.append(macro_auc(labels[alike], probabilities[alike]))
            pairs.append(mixed)
    return float(np.average(areas, weights=pairs)) if pairs else np.nan
