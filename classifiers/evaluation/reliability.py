"""Whether stated probabilities come true, with intervals from leaving out a patient at a time."""

from typing import NamedTuple

import numpy as np
from scipy import special

from tiletrial_core.stats.uncertainty import Interval, Units

BRIER, EXCESS, SLOPE = "Brier score", "Mean score less share positive", "Calibration slope"

_BINS = 5
_SUREST = 1e-6
_MOST_STEPS, _SETTLED, _SINGULAR = 100, 1e-9, 1e12


class Bin(NamedTuple):
    stated: float
    observed: Interval
    cases: int


def calibration_figures(
    positive: np.ndarray, scores: np.ndarray, units: Units
) -> dict[str, Interval]:
    errors = scores - positive
    return {
        BRIER: units.mean(errors**2).interval().bounded(),
        EXCESS: units.mean(errors).interval().cut(-1, 1),
        SLOPE: calibration_slope(positive, scores, units),
    }


def reliability_bins(positive: np.ndarray, scores: np.ndarray, units: Units) -> list[Bin]:
    """The filled ones of five equal bins."""
    bin_of = np.minimum((scores * _BINS).round(9).astype(int), _BINS - 1)
    return [
        Bin(
            float(scores[inside].mean()),
            units.mean(np.where(inside, positive, np.nan)).interval().bounded(),
            int(inside.sum()),
        )
        for inside in np.unique(bin_of)[:, None] == bin_of
    ]


def calibration_slope(positive: np.ndarray, scores: np.ndarray, units: Units) -> Interval:
    """Cox's slope: that of a logistic regression of the truth on the scores' log-odds.

    It does not exist where the scores separate the classes. Its error is the one-step jackknife's.
    """
    odds = special.logit(scores.clip(_SUREST, 1 - _SUREST))
    yes, no = odds[positive], odds[~positive]
    if not (len(yes) and len(no) and yes.min() < no.max() and no.min() < yes.max()):
        return Interval(np.nan)
    design, line = np.stack([np.ones(len(odds)), odds]), np.zeros(2)
    for _ in range(_MOST_STEPS):
        fitted = special.expit(line @ design)
        pulls = units.sums(design * (positive - fitted)).T
        curvatures = units.sums(design[:, None] * design * fitted * (1 - fitted)).transpose(2, 0, 1)
        step = np.linalg.pinv(curvatures.sum(axis=0)) @ pulls.sum(axis=0)
        line += step
        if np.abs(step).max() < _SETTLED:
            break
    else:
        return Interval(np.nan)
    without = curvatures.sum(axis=0) - curvatures
    if not (np.linalg.cond(without) < _SINGULAR).all():
        return Interval(float(line[1]))
    left_out = line[1] - np.linalg.solve(without, pulls[..., None])[:, 1, 0]
    return units.from_totals(np.r_[line[1], left_out]).interval()
