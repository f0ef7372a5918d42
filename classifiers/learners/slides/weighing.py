"""Weights for many candidate scores, by how well each did on slides that it never met."""

from typing import NamedTuple

import numpy as np
from scipy import special

# With 1, weights would be in proportion to the likelihood, and a few dozen slides would hand
# nearly all to one lucky candidate.
_TEMPERING = 0.6
_NEWTON_STEPS, _PRIOR = 12, 0.02


class Weighed(NamedTuple):
    """`scores @ weights + bias` is the blend's logit. `losses` are the candidates' own."""

    weights: np.ndarray
    bias: float
    losses: np.ndarray


def weigh(scores: np.ndarray, truth: np.ndarray) -> Weighed:
    """Average the candidates' calibrated logits, with more weight for a lower log loss.

    >>> truth = np.arange(40) % 2 == 1
    >>> scores = np.random.default_rng(0).normal(size=(40, 2)) + np.outer(truth, [4, 0])
    >>> shares(weigh(scores, truth).losses).round(1).tolist()
    [1.0, 0.0]
    """
    slopes, offsets, losses = _calibrated(scores.astype(float), truth)
    weights = shares(losses)
    return Weighed(weights * slopes, float(weights @ offsets), losses)


def shares(losses: np.ndarray) -> np.ndarray:
    return special.softmax(-_TEMPERING * losses)


def _calibrated(scores: np.ndarray, truth: np.ndarray) -> tuple[np.ndarray, ...]:
    """Platt's (1999) slope and offset for every column at once, and their total log losses."""
    yes, no = truth.sum(), (~truth).sum()
    targets = np.where(truth, (yes + 1) / (yes + 2), 1 / (no + 2))[:, None]
    centre, spread = scores.mean(axis=0), scores.std(axis=0) + 1e-6
    x, prior = (scores - centre) / spread, special.logit(targets.mean())
    slopes, offsets = np.zeros(len(centre)), np.zeros(len(centre))
    for _ in range(_NEWTON_STEPS):
        p = special.expit(slopes * x + offsets)
        errors, curvature = p - targets, p * (1 - p)
        along, across = (errors * x).sum(axis=0) + _PRIOR * slopes, errors.sum(axis=0)
        a, b, c = ((curvature * x**power).sum(axis=0) for power in (2, 1, 0))
        a, c = a + _PRIOR, c + _PRIOR
        slopes = slopes - (c * along - b * across) / (a * c - b**2)
        offsets = offsets - (a * across - b * along) / (a * c - b**2)
    # A score that points the wrong way does so by chance.
    slopes, offsets = slopes.clip(min=0), np.where(slopes > 0, offsets, prior)
    logits = slopes * x + offsets
    losses = (np.logaddexp(0, logits) - targets * logits).sum(axis=0)
    return slopes / spread, offsets - slopes * centre / spread, losses
