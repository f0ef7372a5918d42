"""Intervals near the bounds, and the precision that is promised before a study."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from reader_study import analyze, power
from reader_study.statistics import hillis
from reader_study.statistics.sizing.precision import expected_precision
from tests.reader_study.simulated import Simulation
from tiletrial_core.stats.differences import bounded_difference
from tiletrial_core.stats.roc import delong_auc, jackknife_auc
from tiletrial_core.stats.uncertainty import Interval, Units


def calls(hits, positives=20):
    """A study in which each reader finds so many of the positive cases in each arm."""
    return pd.DataFrame(
        (f"R{reader}", arm, case, int(case < positives), 0.9 if case < found else 0.1)
        for reader, by_arm in enumerate(hits)
        for arm, found in zip(("unaided", "aided"), by_arm, strict=True)
        for case in range(2 * positives)
    ).set_axis(["reader", "arm", "case", "truth", "score"], axis="columns")


@pytest.mark.parametrize("readers", [1, 3])
def test_20_of_20_and_0_of_20_get_the_exact_interval(readers):
    found = analyze(calls([(0, 20)] * readers)).to_dict()["endpoints"]["sensitivity"]
    for arm, hits in (("unaided", 0), ("aided", 20)):
        exact = list(stats.binomtest(hits, 20).proportion_ci())
        assert found["arms"][arm]["ci"] == pytest.approx(exact)
        assert found["arms"][arm]["reader_cis"]["R0"] == pytest.approx(exact)


def test_a_perfect_figure_rests_on_its_clusters_and_its_smaller_class():
    truth, slides = np.arange(40) < 12, np.arange(40) // 4
    for statistic, trials in (
        (jackknife_auc(truth, truth), 12),
        (delong_auc(truth, truth), 12),
        (jackknife_auc(truth, truth, Units.of(40, slides)), 3),
        (Units.of(40, slides).mean(np.ones(40)), 10),
    ):
        assert statistic.interval().bounded().low == pytest.approx(0.025 ** (1 / trials))


def test_two_perfect_arms_differ_by_no_more_than_one_could_fall_short():
    (found,) = analyze(calls([(20, 20)] * 2)).to_dict()["endpoints"]["sensitivity"]["comparisons"]
    reach = 1 - stats.binomtest(20, 20).proportion_ci().low
    assert (found["ci"], found["p"]) == (pytest.approx([-reach, reach]), None)


@pytest.mark.parametrize("positives", [20, 40])
def test_a_difference_of_proportions_stays_within_its_bounds(positives):
    result = analyze(calls([(19, 12), (13, 18)], positives)).to_dict()
    (found,) = result["endpoints"]["sensitivity"]["comparisons"]
    assert found["se"] * stats.t.ppf(0.975, found["df"]) > 1
    assert found["ci"] == [-1, 1]


shares = st.floats(0.01, 0.99)


@given(shares, shares, st.floats(0.001, 0.3), st.floats(0, 0.999), st.floats(1, 50))
def test_the_interval_of_a_difference_agrees_with_its_tests(after, before, own, correlation, df):
    first, second = (Interval.around(each, own**2, df) for each in (after, before))
    symmetric = Interval.around(after - before, 2 * own**2 * (1 - correlation), df)
    found = bounded_difference(symmetric, first, second, uncertain_level=True)
    assert -1 <= found.low <= max(symmetric.low, -1) + 1e-12
    assert min(symmetric.high, 1) - 1e-12 <= found.high <= 1
    assert (found.low > 0 or found.high < 0) == (symmetric.p < 0.05)
    if -1 < found.low < -1e-3:
        assert found.p_above(found.low) == pytest.approx(0.025, abs=2e-4)


def test_a_high_sensitivity_is_covered_where_the_symmetric_interval_fails():
    """A short form of benchmarks/statistics_simulation.py."""
    study = Simulation(slides=100, tiles=1, one_class_slides=1).with_sensitivities([0.95])
    random, covered = np.random.default_rng(0), []
    for _ in range(1000):
        truth, _, scores = study.draw(random)
        found = Units.of(50).mean(1.0 * (scores[0, :, :, 0][:, truth == 1] > 0))
        covered.append([each.low <= 0.95 <= each.high for each in hillis.reader_means(found)])
    symmetric, reported = np.mean(covered, axis=0)
    assert symmetric < 0.92 < 0.935 < reported


@pytest.mark.parametrize("size", [{"cases": 200}, {"slides": 20, "tiles": 10}])
def test_the_expected_precision_is_that_of_power(size):
    slides = [f"S{n // 10}" for n in range(200)] if "slides" in size else None
    expected = expected_precision(6, ["normal", "scc"] * 100, slides)
    plan = power(readers=6, effect=expected.detectable, **size).to_dict()
    assert plan["designs"][0]["power"] == pytest.approx(0.8, abs=0.01)
    assert f"±{expected.half_width:.3f}" in str(expected)


def test_the_expected_precision_follows_the_cases_that_the_endpoint_uses():
    truths = ["scc"] * 20 + ["normal"] * 180
    sensitivity, specificity = (
        expected_precision(6, truths, endpoint=name, positive="scc").half_width
        for name in ("sensitivity", "specificity")
    )
    assert sensitivity > 2 * specificity
    assert "under 80% power for any possible gain" in str(expected_precision(2, truths[10:30]))
    assert "no interval" in str(expected_precision(6, truths, ["A"] * 20 + ["B", "C"] * 90))


def test_one_reader_is_less_precise_than_six():
    one, six = (expected_precision(n, ["normal", "scc"] * 20).half_width for n in (1, 6))
    assert one > six > 0
