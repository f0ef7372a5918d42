"""From scores to decisions, and how good those are: confusion, its metrics and calibration.

`truth` holds each case's position in `classes`. The last two axes of scores and decisions run
over cases and classes; any before them are computed together. NaN marks an unscored case.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np
from numpy.typing import ArrayLike

from tiletrial_core.stats.uncertainty import Floats, Integers, Statistic, Units, divide, mean_of


@dataclass(frozen=True)
class Calibration:
    """A reliability diagram's filled bins, with the expected calibration error."""

    confidence: Floats
    accuracy: Floats
    count: Integers
    error: float


def decide(scores: ArrayLike) -> Floats:
    """Give each case's one vote to its highest class; classes tied for the lead share it."""
    # Class by class, since NumPy is slow to reduce a short last axis.
    by_class = np.moveaxis(np.asarray(scores, dtype=float), -1, 0)
    leads = by_class == reduce(np.maximum, by_class)
    return np.moveaxis(divide(leads, sum(leads)), 0, -1)


def confusion_matrix(truth: ArrayLike, decisions: Floats) -> Floats:
    """Votes by true class (rows) and chosen class (columns)."""
    is_class = np.arange(decisions.shape[-1])[:, None] == np.asarray(truth)
    return is_class @ np.where(np.isnan(decisions), 0, decisions)


def decision_metrics(
    truth: ArrayLike, decisions: Floats, classes: Sequence[str], units: Units | None = None
) -> Iterator[tuple[str, Statistic]]:
    """Yield each metric with its jackknife error.

    They are `<metric>_<class>` and `macro_<metric>` for `sensitivity` (recall), `specificity`,
    `precision`, `npv` and `f1`, and then `accuracy`. Macro means cover the classes that occur;
    `macro_sensitivity` is the balanced accuracy.

    >>> decisions = decide(np.array([[0.9, 0.1], [0.4, 0.6], [0.2, 0.8], [0.3, 0.7]]))
    >>> float(dict(decision_metrics([0, 0, 1, 1], decisions, ["normal", "scc"]))["accuracy"].value)
    0.75
    """
    is_class = np.arange(len(classes))[:, None] == np.asarray(truth)
    units = units or Units.of(is_class.shape[1])
    scored = ~np.isnan(decisions[..., 0])
    votes = [np.where(scored, decisions[..., column], 0) for column in range(len(classes))]
    total = units.sums(scored)
    hits = [units.sums(vote * members) for vote, members in zip(votes, is_class, strict=True)]
    actual = [units.sums(scored & members) for members in is_class]
    called = [units.sums(vote) for vote in votes]
    fractions = {
        "sensitivity": lambda hit, real, said: (hit, real),
        "specificity": lambda hit, real, said: (total - real - said + hit, total - real),
        "precision": lambda hit, real, said: (hit, said),
        "npv": lambda hit, real, said: (total - real - said + hit, total - said),
        "f1": lambda hit, real, said: (2 * hit, real + said),
    }
    for metric, fraction in fractions.items():
        each = [units.ratio(*parts) for parts in map(fraction, hits, actual, called)]
        yield from zip((f"{metric}_{name}" for name in classes), each, strict=True)
        yield f"macro_{metric}", mean_of([each[c] for c in np.flatnonzero(is_class.any(axis=1))])
    yield "accuracy", units.ratio(np.sum(hits, axis=0), total)


def calibration(confidence: ArrayLike, correct: ArrayLike, bins: int = 10) -> Calibration:
    """Compare stated probabilities with how often they came true, in equal bins of [0, 1]."""
    stated, came_true = np.ravel(confidence), np.ravel(correct)
    # Rounding keeps 0.3, which is stored as a hair less, in the bin that starts at 0.3.
    bin_of = np.minimum(np.round(stated * bins, 9).astype(int), bins - 1)
    count = np.bincount(bin_of)
    filled = count > 0
    count = count[filled]
    mean, accuracy = (np.bincount(bin_of, part)[filled] / count for part in (stated, came_true))
    error = float(np.average(np.abs(mean - accuracy), weights=count))
    return Calibration(mean, accuracy, count, error)


def weighted_kappa(
    count: Floats, given: Floats, true: Floats, squares: Floats, products: Floats
) -> Floats:
    """Cohen's kappa with quadratic weights: squared gaps against those of unrelated grades.

    It takes sums over cases; `squares` is that of both grades' squares.
    """
    return 1 - divide(count * (squares - 2 * products), count * squares - 2 * given * true)
