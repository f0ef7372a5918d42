"""Tile classifiers, and the ways in which their scores are pooled over a slide."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

# The last two are over the typical tiles, and so stand for shares of the whole slide.
POOLINGS = ("top tile", "top 2 tiles", "top 4 tiles", "top 10 tiles", "top fifth", "mean")
_TOP_TILES, _TOP_SHARE = (1, 2, 4, 10), 0.2


def closeness(tiles: np.ndarray, landmarks: np.ndarray) -> np.ndarray:
    """Minus half the squared distance between each tile's components and each landmark's."""
    values = tiles @ landmarks.T
    values -= np.einsum("ij,ij->i", tiles, tiles)[:, None] / 2
    values -= np.einsum("ij,ij->i", landmarks, landmarks) / 2
    return values


def similarities(near: np.ndarray, gamma: float) -> np.ndarray:
    """A Gaussian kernel of `closeness`."""
    values = near * np.float32(gamma)
    # Subnormal numbers would slow every product that follows.
    return np.exp(values.clip(-30, 0, out=values), out=values)


def pooled(scores: np.ndarray, present: np.ndarray, typical: np.ndarray) -> np.ndarray:
    """From scores by slide, tile and column to their `POOLINGS`, by slide, column and pooling.

    `present` and `typical` mark each slide's tiles.

    >>> everything = np.ones((1, 5), bool)
    >>> pooled(np.array([[[9.0], [1], [0], [0], [0]]]), everything, everything).tolist()
    [[[9.0, 5.0, 2.5, 2.0, 9.0, 2.0]]]
    """
    counts, typicals = present.sum(axis=1), typical.sum(axis=1)
    tops = _highest(scores, present, np.minimum(counts[:, None], _TOP_TILES))
    shares = np.c_[np.ceil(_TOP_SHARE * typicals).astype(int), typicals]
    return np.concatenate([tops, _highest(scores[:, : typical.shape[1]], typical, shares)], axis=2)


def _highest(scores: np.ndarray, among: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """The mean of each slide's highest scores, for each of its `counts`."""
    ranked = np.where(among[:, None], -scores.swapaxes(1, 2), np.inf).copy()
    ranked.sort()
    sums = -ranked[..., : counts.max()].cumsum(axis=2)
    return np.take_along_axis(sums, counts[:, None] - 1, axis=2) / counts[:, None]


@dataclass(frozen=True)
class Blend:
    """Linear and kernel classifiers of tiles, whose pooled scores are weighted.

    `linear` and each gamma's `kernel` have a column for each classifier. `weights` are by
    classifier, pooling and question, and `tile_weights` by classifier and class.
    """

    linear: np.ndarray
    landmarks: np.ndarray
    gammas: np.ndarray
    kernel: np.ndarray
    offsets: np.ndarray
    weights: np.ndarray
    bias: np.ndarray
    tile_weights: np.ndarray

    def logits(self, tiles: np.ndarray, typical: int, mean: np.ndarray) -> np.ndarray:
        """Each question's logit, from a shortlist whose first tiles are `typical`."""
        scores = self._scores(tiles, self.linear, self.kernel) + self.offsets
        ranks = np.arange(len(tiles))[None]
        values = pooled(scores[None], ranks >= 0, ranks < typical)[0]
        exact = mean @ self.linear
        values[: len(exact), -1] = exact + self.offsets[: len(exact)]
        return np.tensordot(values, self.weights) + self.bias

    def tile_scores(self, tiles: np.ndarray) -> np.ndarray:
        """How much each tile speaks for each class."""
        own, *others = np.split(self.tile_weights, 1 + len(self.gammas))
        kernel = [columns @ each for columns, each in zip(self.kernel, others, strict=True)]
        scores = self._scores(tiles, self.linear @ own, kernel)
        return np.sum(np.hsplit(scores, 1 + len(kernel)), 0) + self.offsets @ self.tile_weights

    def _scores(
        self, tiles: np.ndarray, linear: np.ndarray, kernel: Iterable[np.ndarray]
    ) -> np.ndarray:
        near = closeness(tiles, self.landmarks)
        each = zip(self.gammas, kernel, strict=True)
        return np.hstack([tiles @ linear, *(similarities(near, x) @ own for x, own in each)])
