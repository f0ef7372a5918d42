"""One figure of merit, by arm and reader, turned into the estimates and tests of results.json."""

from collections.abc import Sequence
from itertools import combinations
from math import inf, isnan, nan

import numpy as np
from numpy.typing import ArrayLike

from reader_study.options import Fixed
from reader_study.statistics import hillis
from reader_study.statistics.endpoints import SHARE, Bounds, Endpoint
from reader_study.statistics.intervals import Intervals
from reader_study.statistics.panel import Panel, ScorePanel
from reader_study.statistics.results import (
    Arm,
    Comparison,
    Difference,
    Estimate,
    FTest,
    Inference,
    Limits,
    Paired,
    Reason,
    Tested,
)
from tiletrial_core.stats.differences import level_is_uncertain
from tiletrial_core.stats.paired import effect_label, hedges_g, holm, wilcoxon_p
from tiletrial_core.stats.uncertainty import Flags, Floats, Interval, Statistic

_NO_VARIATION = (
    "The data show no variation from which to estimate an error, as happens with perfect or "
    "constant scores."
)
_TOO_FEW_ANSWERS = (
    "This needs answers that vary, on more cases or clusters; agreement also needs two readers of "
    "the same cases in every arm."
)


def infer(
    statistic: Statistic,
    panel: Panel,
    fixed: Fixed,
    levels: Sequence[str] | None = None,
    bounds: Bounds = SHARE,
    margin: float | None = None,
    endpoint: Endpoint | None = None,
) -> Inference:
    """Estimates for each arm, the test that they are equal, and every difference between two.

    `levels` renames the first axis where it is something other than the panel's arms. Values lie
    within `bounds`, or those of the `endpoint` that they are of. With a `margin`, each arm is
    tested for non-inferiority to the first. Whatever cannot be computed has a `reason` beside it.
    """
    levels = levels or panel.arms
    counted = counted_readers(statistic, fixed)
    bounds, joint = (endpoint.bounds, endpoint.joint) if endpoint else (bounds, False)
    if joint:
        # Pseudo-values have the coefficient as their mean only all together.
        counted = ~np.isnan(statistic.value)
        fixed = fixed if panel.fewest_readers > 2 else "readers"
    skewed = bounds == SHARE or endpoint is not None
    intervals = Intervals(bounds, fixed, level_is_uncertain(statistic), skewed)
    by_arm = [statistic[arm][own] for arm, own in enumerate(counted)]
    means = [intervals.mean(each) for each in by_arm]
    own = [
        {} if joint else intervals.of_each_reader(statistic[arm], panel.readers)
        for arm in range(len(levels))
    ]
    arms: dict[str, Arm] = {
        level: {
            **as_estimate(symmetric),
            "ci": _limits(mean),
            "symmetric_ci": _limits(symmetric.cut(*bounds)),
            **_reason(mean, [by_arm[arm]], panel, fixed, isnan(mean.low)),
            "readers": {reader: found.estimate for reader, found in own[arm].items()},
            "reader_cis": {reader: _limits(found) for reader, found in own[arm].items()},
            "counted_readers": _named(panel, counted[arm]),
        }
        for arm, (level, (symmetric, mean)) in enumerate(zip(levels, means, strict=True))
    }
    live = np.flatnonzero(counted.any(axis=1))
    overall = _compare(statistic, counted, live, fixed, joint)
    comparisons = []
    for against, arm in combinations(live.tolist(), 2):
        pair = np.array([against, arm])
        fit, among = (
            (overall, live) if overall else (_compare(statistic, counted, pair, fixed, joint), pair)
        )
        assert fit is not None
        both = counted[arm] & counted[against] & (not joint)
        # Arms that share some of their readers are compared on those alone.
        first, second = (
            intervals.mean(statistic[each][both])[1]
            if both.any() and (both != counted[each]).any()
            else means[each][1]
            for each in (arm, against)
        )
        symmetric = fit.difference(*np.searchsorted(among, [arm, against]))
        difference = intervals.difference(symmetric, first, second, fixed != "cases")
        gaps = statistic[arm][both] - statistic[against][both]
        by_reader = {
            name: intervals.difference(gaps[j].interval(), own[arm][name], own[against][name])
            for j, name in enumerate(_named(panel, both))
        }
        comparison: Comparison = {
            "arm": levels[arm],
            "against": levels[against],
            "means": {levels[arm]: first.estimate, levels[against]: second.estimate},
            **as_difference(difference),
            **_reason(difference, [by_arm[arm], by_arm[against]], panel, fixed),
            **_paired(by_reader, statistic.value[arm][both], statistic.value[against][both]),
        }
        if margin is not None and against == 0:
            p = difference.p_above(-margin)
            if endpoint and endpoint.sign < 0:
                p = 1 - difference.p_above(margin)
            comparison["non_inferiority"] = {"margin": margin, "p": p}
        comparisons.append(comparison)
    result: Inference = {
        "arms": arms,
        "test": _test(overall, comparisons),
        "comparisons": comparisons,
    }
    everywhere = counted[live].all(axis=0)
    is_whole = not joint or (counted[live] == everywhere).all()
    if len(live) > 1 and everywhere.sum() > 1 and overall and is_whole:
        result["variance_components"] = hillis.variance_components(
            statistic[np.ix_(live, everywhere)]
        )
    left_out = ~counted.any(axis=0) & panel.made.any(axis=(0, 2))
    result["readers_left_out"] = _named(panel, left_out) if len(live) else []
    return result


def counted_readers(statistic: Statistic, fixed: Fixed) -> Flags:
    """By arm and reader, whose values go into the means.

    A reader with too few reads for an error gives way to those with enough, and a reader with
    one arm only to those who can be compared with themselves.
    """
    counted = ~np.isnan(statistic.value)
    if fixed != "cases":
        counted = _preferably(counted, ~np.isnan(statistic.variance))
    return _preferably(counted, counted.sum(axis=0) > 1)


def as_estimate(found: Interval) -> Estimate:
    return {"estimate": found.estimate, "ci": _limits(found), "se": found.se, "df": found.df}


def as_difference(gap: Interval) -> Difference:
    return {"difference": gap.estimate, "ci": _limits(gap), "se": gap.se, "df": gap.df, "p": gap.p}


def add_holm(tests: Sequence[Tested]) -> None:
    """Give each test of one family its `p_holm`."""
    for test, adjusted in zip(tests, holm(np.array([t["p"] for t in tests], float)), strict=True):
        test["p_holm"] = adjusted


def _limits(interval: Interval) -> Limits:
    return None if isnan(interval.low) else [interval.low, interval.high]


def _preferably(counted: Flags, better: Flags) -> Flags:
    return np.where((counted & better).any(axis=1, keepdims=True), counted & better, counted)


def _named(panel: Panel, chosen: ArrayLike) -> list[str]:
    return [panel.readers[reader] for reader in np.flatnonzero(chosen)]


def _compare(
    statistic: Statistic, counted: Flags, arms: np.ndarray, fixed: Fixed, joint: bool
) -> hillis.Comparison | None:
    """One model for these arms, if their readers are all shared or all separate."""
    if len(arms) < 2:
        return None
    arms_read = counted[arms].sum(axis=0)
    if arms_read.max() == 1 or (joint and (arms_read % len(arms)).any()):
        return hillis.compare_nested([statistic[arm][counted[arm]] for arm in arms], fixed)
    shared = arms_read == len(arms)
    if len(arms) == 2 or (shared | (arms_read == 0)).all():
        return hillis.compare_crossed(statistic[np.ix_(arms, shared)], fixed)
    return None


def _paired(each: dict[str, Interval], after: Floats, before: Floats) -> Paired:
    """Each reader's own difference, and the tests that take those as the only data."""
    g = hedges_g(after, before)
    result: Paired = {
        "readers": {reader: as_difference(own) for reader, own in each.items()},
        "wilcoxon_p": wilcoxon_p(after - before) if len(each) > 1 else nan,
        "hedges_g": g.estimate,
        "hedges_g_ci": _limits(g),
        "effect_size": effect_label(g.estimate),
    }
    if len(each) < 2:
        result["paired_reason"] = "Wilcoxon's test and Hedges' g need two readers in both arms."
    elif isnan(g.estimate):
        result["paired_reason"] = "Hedges' g needs readers whose figures differ."
    return result


def _test(fit: hillis.Comparison | None, comparisons: list[Comparison]) -> FTest:
    if fit is not None and not isnan(fit.f):
        test: FTest = {"f": fit.f, "df1": fit.df1, "df2": fit.df2, "p": fit.p}
        return {**test, "chi_square": fit.f * fit.df1} if fit.df2 == inf else test
    if not comparisons:
        reason = "There are no two arms with this figure to compare."
    elif fit is None:
        reason = "Different readers read different sets of arms, so arms are compared in pairs."
    else:
        reason = comparisons[0].get("reason", "There are too few clusters or too little variation.")
    return {"f": nan, "df1": nan, "df2": nan, "p": nan, "reason": reason}


def _reason(
    interval: Interval, arms: list[Statistic], panel: Panel, fixed: Fixed, needed: bool = True
) -> Reason:
    if not (needed and isnan(interval.se)):
        return {}
    lacks_error = any(np.isnan(each.variance).any() for each in arms)
    if not isinstance(panel, ScorePanel):
        is_constant = not (lacks_error or isnan(interval.estimate))
        return {"reason": _NO_VARIATION if is_constant and fixed != "cases" else _TOO_FEW_ANSWERS}
    if isnan(interval.estimate):
        return {"reason": "No reader has the cases that this figure needs: a class is absent."}
    if fixed == "cases":
        lone = "With cases fixed, an interval needs at least two readers whose figures differ."
        return {"reason": lone}
    if lacks_error:
        return {
            "reason": f"All cases of a class that this figure needs come from one {panel.unit}, "
            f"so nothing shows how it varies from one {panel.unit} to another."
        }
    return {"reason": _NO_VARIATION}
