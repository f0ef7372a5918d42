"""ROC curves and the areas under them, for models and for people alike.

The last axis of `scores` runs over cases (for several classes, the last two over cases and
classes). Any axes before it, such as arms and readers, are computed together. NaN marks a case
that was not scored.
"""

from collections.abc import Iterator, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tiletrial_core.uncertainty import Flags, Floats, Statistic, Units, divide, mean_of

Covariance = Literal["jackknife", "delong"]

# Scores ranked at once: enough to spread the cost of a call, few enough to stay in the cache.
_BLOCK = 50_000


class Curve(NamedTuple):
    """An empirical ROC curve; a case is called positive at or above the threshold."""

    false_positive_rate: Floats
    sensitivity: Floats
    thresholds: Floats


def roc_curve(positive: ArrayLike, scores: ArrayLike) -> Curve:
    """The curve of one list of scores, from (0, 0) to (1, 1)."""
    values, is_positive, is_negative = _classes(positive, scores)
    thresholds = np.r_[np.inf, np.unique(values[is_positive | is_negative])[::-1]]

    def rate(members: Flags) -> Floats:
        ordered = np.sort(values[members])
        return divide(len(ordered) - np.searchsorted(ordered, thresholds), len(ordered))

    return Curve(rate(is_negative), rate(is_positive), thresholds)


def mean_sensitivity(curves: Sequence[Curve], false_positive_rates: Floats) -> Floats:
    """Average curves vertically, so that the area under the mean is the mean of the areas."""
    return np.mean([np.interp(false_positive_rates, *curve[:2]) for curve in curves], axis=0)


def auc(positive: ArrayLike, scores: ArrayLike) -> float:
    """The chance that a positive case outscores a negative one, a tie counting half."""
    return float(delong_auc(positive, scores).value)


def delong_auc(positive: ArrayLike, scores: ArrayLike) -> Statistic:
    """The AUC with the covariance of DeLong, DeLong and Clarke-Pearson (1988).

    It holds for independent cases only. The difference of two results gives the paired test.
    """
    values, is_positive, is_negative = _classes(positive, scores)
    wins, _ = _placements(values, is_positive, is_negative)
    positives = is_positive.sum(axis=-1, keepdims=True)
    negatives = is_negative.sum(axis=-1, keepdims=True)
    area = divide(wins.sum(axis=-1, keepdims=True) / 2, positives * negatives)
    own = np.where(is_positive, positives, negatives)
    other = np.where(is_positive, negatives, positives)
    deviations = divide(divide(wins, other) - area, np.sqrt(own * (own - 1.0)))
    return Statistic(area[..., 0], deviations * (is_positive | is_negative))


def jackknife_auc(positive: ArrayLike, scores: ArrayLike, units: Units | None = None) -> Statistic:
    """The AUC with its jackknife covariance, in O(n log n) whatever the number of units.

    Leaving a unit out removes the pairs that its positives and its negatives take part in.
    Pairs within the unit are then removed twice, and so are added back.
    """
    values, is_positive, is_negative = _classes(positive, scores)
    units = units or Units.of(values.shape[-1])
    wins, ranks = _placements(values, is_positive, is_negative)
    positives, negatives = units.sums(is_positive), units.sums(is_negative)
    total = wins.sum(axis=-1, keepdims=True) / 2
    kept = total - units.sums(wins)
    if units.clustered:
        # Ranked by unit first, a positive beats all earlier units' negatives and some of its own.
        by_unit, _ = _placements(units.of_case * ranks.size + ranks, is_positive, is_negative)
        kept += units.sums(by_unit * is_positive) - positives * (negatives.cumsum(-1) - negatives)
    all_positives = positives.sum(axis=-1, keepdims=True)
    all_negatives = negatives.sum(axis=-1, keepdims=True)
    left_out = divide(kept, (all_positives - positives) * (all_negatives - negatives))
    return units.jackknife(divide(total, all_positives * all_negatives)[..., 0], left_out)


def class_aucs(
    truth: ArrayLike,
    scores: ArrayLike,
    classes: Sequence[str],
    units: Units | None = None,
    covariance: Covariance = "jackknife",
) -> Iterator[tuple[str, Statistic]]:
    """Yield `macro_auc`, `auc_<class>` (one against the rest) and `micro_auc`, in that order.

    `truth` holds positions in `classes`. The macro AUC averages the classes that occur. The
    micro AUC pools every case's scores for every class; those are not independent, so its
    covariance is always the jackknife's.
    """
    values = np.asarray(scores, dtype=float)
    is_class = np.asarray(truth)[:, None] == np.arange(len(classes))
    units = units or Units.of(len(is_class))
    each = [
        delong_auc(is_class[:, column], values[..., column])
        if covariance == "delong"
        else jackknife_auc(is_class[:, column], values[..., column], units)
        for column in range(len(classes))
    ]
    yield "macro_auc", mean_of([each[column] for column in np.flatnonzero(is_class.any(axis=0))])
    for name in classes:
        yield f"auc_{name}", each.pop(0)
    pooled_units = Units(units.of_case.repeat(len(classes)), units.count)
    pooled = jackknife_auc(is_class.ravel(), values.reshape(*values.shape[:-2], -1), pooled_units)
    df = pooled.df if units.clustered else np.inf
    yield "micro_auc", Statistic(pooled.value, pooled.deviations, df)


def _classes(positive: ArrayLike, scores: ArrayLike) -> tuple[Floats, Flags, Flags]:
    values = np.asarray(scores, dtype=float)
    scored, is_positive = ~np.isnan(values), np.asarray(positive, dtype=bool)
    # NumPy's vectorised sort gives up on NaN; these cases count for nothing wherever they rank.
    return np.where(scored, values, 0), scored & is_positive, scored & ~is_positive


def _placements(
    scores: NDArray[Any], positive: Flags, negative: Flags
) -> tuple[Floats, NDArray[np.int64]]:
    """For each case, the pairs it forms with the other class that are in the right order.

    Also returns ranks that keep ties and order within each list of scores.
    """
    shape, cases = scores.shape, scores.shape[-1]
    wins, ranks = np.empty(scores.size), np.empty(scores.size, dtype=np.int64)
    scores, positive, negative = scores.ravel(), positive.ravel(), negative.ravel()
    step = max(_BLOCK // cases, 1) * cases
    for start in range(0, scores.size, step):
        block = slice(start, start + step)
        order = scores[block].reshape(-1, cases).argsort(axis=1)
        row_starts = np.arange(0, order.size, cases)
        order = (order + row_starts[:, None]).ravel()
        ordered, high, low = scores[block][order], positive[block][order], negative[block][order]
        opens_tie = np.ones(len(order), dtype=bool)
        opens_tie[1:] = ordered[1:] != ordered[:-1]
        opens_tie[row_starts] = True
        tie = opens_tie.cumsum() - 1
        lows, highs = np.bincount(tie, low), np.bincount(tie, high)
        lows_below = (lows.cumsum() - lows / 2)[tie].reshape(-1, cases)
        highs_below = (highs.cumsum() - highs / 2)[tie].reshape(-1, cases)
        high, low = high.reshape(-1, cases), low.reshape(-1, cases)
        lows_below -= (low.sum(axis=1).cumsum() - low.sum(axis=1))[:, None]
        highs_above = high.sum(axis=1).cumsum()[:, None] - highs_below
        wins[block][order] = (lows_below * high + highs_above * low).ravel()
        ranks[block][order] = tie
    return wins.reshape(shape), ranks.reshape(shape)
