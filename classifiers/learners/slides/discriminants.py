"""Linear classifiers of tiles, learned from the labels of their slides.

Each is Fisher's discriminant: a contrast of means, divided by a covariance with a ridge. The
covariance holds no label, so one factorisation serves every class and every round.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy import linalg

from classifiers.learners.slides.held import Tiles

LESSONS = ("slides' means", "all tiles", "suspect tiles", "odd tiles")

_ROUNDS = 3
# For each standard deviation of its score, a tile's blame grows by e to this power.
_SHARPNESS = 2
# The ridge of the slides' means is the square of this many times the tiles', and so spans more:
# they are few, yet a diffuse change is faint beside their differences in tissue.
_SLIDE_RIDGE = 30


class Moments(NamedTuple):
    """Of tiles, with each slide counted equally."""

    centre: np.ndarray
    covariance: np.ndarray


class Discriminants(NamedTuple):
    """Columns by ridge, lesson and side. Their scores are standardised over the training tiles."""

    coefficients: np.ndarray
    offsets: np.ndarray

    def __call__(self, inputs: np.ndarray) -> np.ndarray:
        return inputs @ self.coefficients + self.offsets


def moments_without(tiles: Tiles, fold: np.ndarray) -> Iterator[Moments]:
    """For each fold, the moments of the other folds' tiles."""
    roots, sums, squares = np.sqrt(tiles.shares), [], []
    for held in (fold == each for each in range(fold.max() + 1)):
        present = tiles.present & held[:, None]
        weighted = tiles.values[present] * roots[present, None]
        sums.append((roots[present] @ weighted).astype(float))
        squares.append((weighted.T @ weighted).astype(float))
    for own, square, count in zip(sums, squares, len(fold) - np.bincount(fold), strict=True):
        centre = (sum(sums) - own) / count
        yield Moments(centre, (sum(squares) - square) / count - np.outer(centre, centre))


def discriminants(
    tiles: Tiles,
    means: np.ndarray,
    moments: Moments,
    sides: np.ndarray,
    used: np.ndarray,
    ridges: Sequence[float],
) -> Discriminants:
    """Tell each of the `sides`, by side and slide, from the rest of the slides that are `used`."""
    own, others = (x / x.sum(axis=1, keepdims=True).clip(min=1) for x in (sides, ~sides) & used)
    contrasts = (own - others).T.astype(np.float32)
    of_means = _of_means(means[used], contrasts[used], ridges)
    factors = [_factor(moments.covariance, ridge) for ridge in ridges]
    pull = (tiles.shares[:, None] @ tiles.values)[:, 0].T @ contrasts
    odd = tiles.values.reshape(-1, len(pull)).T @ _odd_ones(tiles, contrasts)
    of_tiles = [_solved(factor, pull) for factor in factors]
    focal = [
        np.c_[own, _solved(factor, odd)] for own, factor in zip(of_tiles, factors, strict=True)
    ]
    within = np.tile(np.repeat([False, True], len(sides)), len(ridges))
    repeated = np.tile(contrasts, 2 * len(ridges))
    for _ in range(_ROUNDS):
        pulls = _contrast_of_suspects(tiles, np.hstack(focal), repeated, within)
        focal = [*map(_solved, factors, np.hsplit(pulls, len(ridges)))]
    columns = np.concatenate([of_means, of_tiles, focal], axis=2).swapaxes(0, 1)
    columns = columns.reshape(len(columns), -1)
    columns /= np.sqrt((columns * (moments.covariance @ columns)).sum(axis=0).clip(min=1e-20))
    return Discriminants(columns, (-moments.centre @ columns).astype(np.float32))


def _odd_ones(tiles: Tiles, contrasts: np.ndarray) -> np.ndarray:
    """Weights by tile and side, for a contrast of what stands out on each slide.

    A lesion of a few tiles hardly moves its slide's mean, and so needs a start of its own.
    """
    shares = tiles.shares
    scores = tiles.oddness - (shares * tiles.oddness).sum(axis=1, keepdims=True)
    scores /= np.sqrt((shares * scores**2).sum(axis=1, keepdims=True)) + 1e-6
    excess = _blame(_SHARPNESS * scores, tiles.present) - shares
    return (excess[..., None] * contrasts[:, None]).reshape(excess.size, -1)


def _contrast_of_suspects(
    tiles: Tiles, columns: np.ndarray, contrasts: np.ndarray, within: np.ndarray
) -> np.ndarray:
    """The mean of the tiles that most probably earned their slides' label, less that of others.

    The other slides count half by all their tiles, and half by those that look most suspect.
    For the columns marked `within`, each slide is taken less its own mean, and so less its stain.
    """
    flat, shares = tiles.values.reshape(-1, len(columns)), tiles.shares[:, None]
    scores = (columns.T @ flat.T).reshape(-1, *tiles.present.shape).swapaxes(0, 1)
    within, contrasts = within[:, None], contrasts[..., None]
    scores -= within * (shares * scores).sum(axis=2, keepdims=True)
    innocent = shares * (-contrasts).clip(min=0)
    scores -= (innocent * scores).sum(axis=(0, 2), keepdims=True)
    scores *= _SHARPNESS / (np.sqrt((innocent * scores**2).sum(axis=(0, 2), keepdims=True)) + 1e-12)
    blame = _blame(scores, tiles.present[:, None])
    weights = (np.where(contrasts > 0, blame, (blame + shares) / 2) - within * shares) * contrasts
    return (weights.swapaxes(0, 1).reshape(-1, len(flat)) @ flat).T


def _blame(scores: np.ndarray, present: np.ndarray) -> np.ndarray:
    """A softmax over each slide's tiles, which are on the last axis."""
    scores = np.where(present, scores, -np.inf)
    blame = np.exp((scores - scores.max(axis=-1, keepdims=True)).clip(min=-30))
    return blame / blame.sum(axis=-1, keepdims=True)


def _of_means(
    means: np.ndarray, contrasts: np.ndarray, ridges: Sequence[float]
) -> list[np.ndarray]:
    """The discriminants of the slides' means, by the smaller of two equivalent systems."""
    centred = (means - means.mean(axis=0, dtype=float)) / np.sqrt(len(means))
    few = len(means) < means.shape[1]
    square = centred @ centred.T if few else centred.T @ centred
    factors = (_factor(square, (_SLIDE_RIDGE * ridge) ** 2) for ridge in ridges)
    if few:
        return [(centred.T @ _solved(factor, contrasts)).astype(np.float32) for factor in factors]
    return [_solved(factor, centred.T @ contrasts) for factor in factors]


def _factor(covariance: np.ndarray, ridge: float) -> np.ndarray:
    lift = ridge * np.trace(covariance) + 1e-6
    return np.linalg.cholesky(covariance + lift * np.eye(len(covariance))).T


def _solved(factor: np.ndarray, columns: np.ndarray) -> np.ndarray:
    return linalg.cho_solve((factor, False), columns, check_finite=False).astype(np.float32)
