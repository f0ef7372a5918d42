"""Calibration, and the check that admits a faster precision."""

import numpy as np
import pytest
from scipy.special import softmax

from classifiers.evaluation.precision import judge
from classifiers.learners.calibration import fit_calibration
from tiletrial_core.stats.decisions import calibration

EVEN = np.ones(3)


def simulated(count, seed):
    """True logits for three imbalanced classes, and labels drawn from them."""
    random = np.random.default_rng(seed)
    logits = random.normal([-1.5, -1, 1], 1.5, (count, 3))
    return logits, (logits + random.gumbel(size=logits.shape)).argmax(axis=1)


def test_overconfident_and_biased_logits_are_put_right_on_new_cases():
    def distorted(logits):
        return 4 * logits + [3, 2, 0]

    logits, labels = simulated(3000, seed=0)
    slope, offsets = fit_calibration(distorted(logits), labels, np.bincount(labels), EVEN)
    logits, labels = simulated(20_000, seed=1)
    hits = labels[:, None] == np.arange(3)
    assert slope == pytest.approx(0.25, rel=0.07)
    assert calibration(softmax(distorted(logits), axis=1), hits).error > 0.08
    assert calibration(softmax(slope * distorted(logits) + offsets, axis=1), hits).error < 0.015


def test_a_lopsided_validation_set_does_not_tilt_the_probabilities():
    logits, labels = simulated(6000, seed=0)
    kept = (labels != 2) | (np.arange(6000) % 10 == 0)
    _, offsets = fit_calibration(logits[kept], labels[kept], np.bincount(labels), EVEN)
    assert np.ptp(offsets) < 0.25


def test_a_few_flawless_cases_give_no_certainty():
    logits, labels = 50 * np.eye(3).repeat(4, axis=0), np.arange(3).repeat(4)
    slope, offsets = fit_calibration(logits, labels, EVEN, EVEN)
    assert softmax(slope * logits + offsets, axis=1).max() == pytest.approx(5 / 6, abs=0.01)


def test_a_class_that_validation_lacks_can_still_be_named():
    logits, labels = simulated(2000, seed=0)
    _, offsets = fit_calibration(logits[labels > 0], labels[labels > 0], np.bincount(labels), EVEN)
    assert np.ptp(offsets) < 0.1


@pytest.mark.parametrize(
    ("rows", "value", "passed"),
    [
        (slice(0, 0), 0, True),
        (slice(0, 49), 0.06, True),
        (slice(0, 51), 0.06, False),  # Too many probabilities move by more than 0.03.
        (slice(480, 485), 0.505, True),
        (slice(480, 486), 0.505, False),  # The accuracy falls by 0.006.
        (slice(500, 520), 0.505, True),  # As many other calls, but they are now right.
        (slice(0, 150), 0.125, True),
        (slice(0, 200), 0.125, False),  # The log loss rises by 0.0056.
        (slice(0, 2), 0.901, False),  # The AUC falls by 0.004.
        (slice(520, 521), np.nan, False),
    ],
)
def test_each_limit_on_a_faster_precision_binds_by_itself(rows, value, passed):
    labels = np.repeat([0, 1], 500)
    exact = np.repeat([0.1, 0.495, 0.499, 0.9], [480, 20, 20, 480])
    tried = exact.copy()
    tried[rows] = value
    trial = judge("bfloat16", labels, np.c_[1 - exact, exact], np.c_[1 - tried, tried])
    assert trial.passed is passed
