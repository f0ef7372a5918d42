"""Linear classifiers of tiles, learned from the labels of their slides.

Each is Fisher's discriminant: a contrast of means, divided by a covariance with a ridge. The
covariance holds no label, so one factorisation serves every class and every round.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy import linalg

from classifiers.learners.slides.held import Tiles

LESSONS = ("slides' means", "all tiles", "suspect tiles")

_ROUNDS = 3
# For each standard deviation of its score, a tile's blame grows by e to this power.
_SHARPNESS = 2
# Slides are fewer than tiles, so their covariance needs a higher ridge.
_SLIDE_RIDGE = 10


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
    of_tiles = of_suspects = [_solved(factor, pull) for factor in factors]
    for _ in range(_ROUNDS):
        pulls = _contrast_of_suspects(
            tiles, np.hstack(of_suspects), np.tile(contrasts, len(ridges))
        )
        of_suspects = [*map(_solved, factors, np.hsplit(pulls, len(ridges)))]
    columns = np.stack([of_means, of_tiles, of_suspects], axis=2).swapaxes(0, 1)
    columns = columns.reshape(len(columns), -1)
    columns /= np.sqrt((columns * (moments.covariance @ columns)).sum(axis=0).clip(min=1e-20))
    return Discriminants(columns, (-moments.centre @ columns).astype(np.float32))


def _contrast_of_suspects(tiles: Tiles, columns: np.ndarray, contrasts: np.ndarray) -> np.ndarray:
    """The mean of the tiles that most probably earned their slides' label, less that of others.

    The other slides count half by all their tiles, and half by those that look most suspect.
    """
    flat, shares = tiles.values.reshape(-1, len(columns)), tiles.shares[..., None]
    scores, contrasts = (flat @ columns).reshape(*tiles.present.shape, -1), contrasts[:, None]
    innocent = shares * (-contrasts).clip(min=0)
    scores -= (innocent * scores).sum(axis=(0, 1))
    scores *= _SHARPNESS / (np.sqrt((innocent * scores**2).sum(axis=(0, 1))) + 1e-12)
    scores[~tiles.present] = -np.inf
    blame = np.exp((scores - scores.max(axis=1, keepdims=True)).clip(min=-30))
    blame /= blame.sum(axis=1, keepdims=True)
    blame = np.where(contrasts > 0, blame, (blame + shares) / 2)
    return flat.T @ (blame * contrasts).reshape(len(flat), -1)


def _of_means(
    means: np.ndarray, contrasts: np.ndarray, ridges: Sequence[float]
) -> list[np.ndarray]:
    """The discriminants of the slides' means, by the smaller of two equivalent systems."""
    centred = (means - means.mean(axis=0, dtype=float)) / np.sqrt(len(means))
    few = len(means) < means.shape[1]
    square = centred @ centred.T if few else centred.T @ centred
    factors = (_factor(square, _SLIDE_RIDGE * ridge) for ridge in ridges)
    if few:
        return [(centred.T @ _solved(factor, contrasts)).astype(np.float32) for factor in factors]
    return [_solved(factor, centred.T @ contrasts) for factor in factors]


def _factor(covariance: np.ndarray, ridge: float) -> np.ndarray:
    lift = ridge * np.trace(covariance) + 1e-6
    return np.linalg.cholesky(covariance + lift * np.eye(len(covariance))).T


def _solved(factor: np.ndarray, columns: np.ndarray) -> np.ndarray:
    return linalg.cho_solve((factor, False), columns, check_finite=False).astype(np.float32)
