"""Limits of agreement, with intervals that take readers and cases as random."""

from dataclasses import replace
from math import hypot, isnan

import numpy as np
import pandas as pd

from reader_study.options import Fixed
from reader_study.statistics import hillis
from reader_study.statistics.answer_panel import ANSWER, AnswerPanel
from reader_study.statistics.endpoints import POSITIVE, UNBOUNDED, Bounds
from reader_study.statistics.reader_agreement import pair_sums, pseudo_values, reader_totals
from reader_study.statistics.reads import Reads
from reader_study.statistics.results import Limits, LimitsOfAgreement
from tiletrial_core.stats.uncertainty import Floats, Interval, Statistic, Units, divide

_NORMAL_95 = 1.96
# Cornish and Fisher's first term for a studentised mean of squared normal values.
_SKEW_TERM = 8**0.5 * (2 * _NORMAL_95**2 + 1) / 6


def limits_of_agreement(reads: Reads[AnswerPanel], fixed: Fixed) -> list[LimitsOfAgreement]:
    panel, found = reads.panel, []
    for place, (arm, answers) in enumerate(zip(panel.arms, panel.answers, strict=True)):
        gaps = {"repeats": _repeat_gaps(reads, arm)}
        if panel.truth is not None:
            gaps["truth"] = (answers - panel.truth)[None]
        if place:
            gaps["arms"] = (answers - panel.answers[0])[None]
        found += [of_gaps(name, arm, each, panel.units, fixed) for name, each in gaps.items()]
        found.append(between_readers(arm, answers, panel.units, fixed))
    return [each for each in found if each]


def of_gaps(
    between: str, arm: str, gaps: Floats, units: Units, fixed: Fixed
) -> LimitsOfAgreement | None:
    """From differences by repeat, reader and case."""
    made = ~np.isnan(gaps)
    if (pairs := int(made.sum())) < 2:
        return None
    centre, readers = gaps[made].mean(), made.any(axis=(0, 2))
    own = np.where(made, gaps - centre, 0)
    count, total, squares = (
        units.totals(reader_totals(each.sum(axis=0)[readers])) for each in (made, own, own**2)
    )
    shift = divide(total, count)
    mean = _interval(units.from_totals(centre + shift), fixed, UNBOUNDED)
    variance = divide(squares - total * shift, count - 1)
    return _limits(between, arm, pairs, mean, _interval(units.from_totals(variance), fixed))


def between_readers(
    arm: str, answers: Floats, units: Units, fixed: Fixed
) -> LimitsOfAgreement | None:
    """Two readers come in either order, so their differences centre on zero."""
    made = ~np.isnan(answers)
    if made.sum(axis=0).max() < 2:
        return None
    values, readers = np.where(made, answers - answers[made].mean(), 0), made.any(axis=1)
    pairs, squares = pair_sums(*(reader_totals(x[readers]) for x in (made, values, values**2)))
    variance = _interval(units.of_sums(divide, squares, pairs), fixed)
    return _limits("readers", arm, round(pairs[0].sum()), None, variance)


def _repeat_gaps(reads: Reads[AnswerPanel], arm: str) -> Floats:
    first, again = (rows[ANSWER] for rows in reads.repeated())
    rows = (again - first.to_numpy()).reset_index().loc[lambda rows: rows["arm"] == arm]
    turn = rows.groupby(["reader", "case"]).cumcount().to_numpy()
    gaps = np.full((turn.max(initial=-1) + 1, *reads.panel.answers.shape[1:]), np.nan)
    reader = pd.Index(reads.panel.readers).get_indexer(rows["reader"])
    gaps[turn, reader, reads.cases.index.get_indexer(rows["case"])] = rows[ANSWER]
    return gaps


def _interval(found: Statistic, fixed: Fixed, bounds: Bounds = POSITIVE) -> Interval:
    """From a figure of all readers, followed by that without each of them."""
    each = pseudo_values(found)
    fixed = fixed if (readers := len(each.value)) > 2 else "readers"
    interval = hillis.reader_means(each, fixed, bounds)[1]
    if bounds != POSITIVE or fixed == "readers" or not interval.high > interval.estimate > 0:
        return interval
    # Readers' squared offsets are skewed, so a panel that is alike by chance also looks precise.
    share = each.value.var(ddof=1) / readers / interval.se**2
    further = _SKEW_TERM * share**1.5 / readers**0.5 * interval.se
    return replace(interval, high=interval.high + further)


def _limits(
    between: str, arm: str, pairs: int, mean: Interval | None, variance: Interval
) -> LimitsOfAgreement:
    """A limit's interval squares and adds the mean's and the SD's reach on each side."""
    centre = mean or Interval(0, low=0, high=0)
    least, sd, most = np.sqrt(np.maximum([variance.low, variance.estimate, variance.high], 0))
    inward, outward = _NORMAL_95 * (sd - least), _NORMAL_95 * (most - sd)
    below, above = centre.estimate - centre.low, centre.high - centre.estimate
    lower, upper = centre.estimate - _NORMAL_95 * sd, centre.estimate + _NORMAL_95 * sd
    return LimitsOfAgreement(
        between=between,
        arm=arm,
        pairs=pairs,
        mean=centre.estimate,
        sd=sd,
        limits=[lower, upper],
        mean_ci=_span(mean.low, mean.high) if mean else None,
        limit_cis=[
            _span(lower - hypot(below, outward), lower + hypot(above, inward)),
            _span(upper - hypot(below, inward), upper + hypot(above, outward)),
        ],
    )


def _span(low: float, high: float) -> Limits:
    return None if isnan(low + high) else [low, high]
