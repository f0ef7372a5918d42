"""The figures by which models are reported and compared."""

import math
from collections.abc import Sequence

import numpy as np

from tiletrial_core.report import printed
from tiletrial_core.stats.decisions import decide, decision_metrics, weighted_kappa
from tiletrial_core.stats.roc import class_aucs
from tiletrial_core.stats.uncertainty import Interval, Statistic, Units

# What we call each headline figure, and its key in `all_metrics`.
HEADLINE = {
    "accuracy": "accuracy",
    "precision": "macro_precision",
    "recall": "macro_sensitivity",
    "specificity": "macro_specificity",
    "f1": "macro_f1",
    "auc": "macro_auc",
}
TITLES = {name: name.upper() if name in ("f1", "auc") else name.capitalize() for name in HEADLINE}
GRADE_TITLES = {
    "weighted_kappa": "Quadratic weighted kappa",
    "within_one": "Within one grade",
    "absolute_error": "Mean error, in grades",
}


def all_metrics(
    labels: np.ndarray, probabilities: np.ndarray, classes: Sequence[str], groups: np.ndarray
) -> dict[str, Statistic]:
    """Every AUC and decision metric, with the error from leaving out one group at a time."""
    units = Units.of(len(labels), groups)
    return {
        **dict(class_aucs(labels, probabilities, classes, units)),
        **dict(decision_metrics(labels, decide(probabilities), classes, units)),
    }


def grade_metrics(true: np.ndarray, given: np.ndarray, units: Units) -> dict[str, Interval]:
    """How near the given grades are to the true ones, by the keys of `GRADE_TITLES`."""
    gaps = 1.0 * np.abs(true - given)
    parts = np.ones(len(true)), given, true, given**2 + true**2, given * true
    return {
        "weighted_kappa": units.of_sums(weighted_kappa, *parts).interval().within(-1, 1),
        "within_one": units.mean(1.0 * (gaps <= 1)).interval().bounded(),
        "absolute_error": units.mean(gaps).interval().within(0, np.inf),
    }


def macro_auc(labels: np.ndarray, probabilities: np.ndarray) -> float:
    classes = [str(label) for label in range(probabilities.shape[1])]
    return float(next(class_aucs(labels, probabilities, classes))[1].value)


def with_interval(interval: Interval) -> str:
    """`0.950 (0.931 to 0.969)`, or as much of it as exists."""
    bounds = "" if math.isnan(interval.low) else f" ({printed((interval.low, interval.high))})"
    return printed(interval.estimate) + bounds


def bounded(statistic: Statistic) -> str:
    """An AUC or a proportion with its interval."""
    return with_interval(statistic.interval().bounded())
