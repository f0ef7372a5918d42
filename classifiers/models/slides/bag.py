"""A slide as a bag of tiles: the few that stand for it, and the components that describe them."""

from dataclasses import dataclass

import numpy as np

from classifiers.models.familiarity import standardisation

_SKETCH_WIDTH = 48
_POWER_ITERATIONS = 2


@dataclass(frozen=True)
class Sample:
    """Some `rows` of a bag of `size` tiles, their `features`, and the `mean` of the whole bag.

    The first `typical` rows are spread evenly over the bag. The rest are the least like any
    other, so that a small lesion is among them. Neither depends on a label or on the tiles' order.

    >>> tiles = np.random.default_rng(0).normal(size=(5000, 16)).astype(np.float32)
    >>> tiles[1234] += 4
    >>> 1234 in Sample.of(tiles, 32).rows
    True
    """

    rows: np.ndarray
    features: np.ndarray
    typical: int
    size: int
    mean: np.ndarray

    @classmethod
    def of(cls, tiles: np.ndarray, count: int) -> "Sample":
        size = len(tiles)
        mean = np.full(size, 1 / size, np.float32) @ tiles
        if size <= count:
            return cls(np.arange(size), tiles, size, size, mean)
        sketch = _sketch(tiles, mean)
        middles = (np.arange(count // 2) + 0.5) * size / (count // 2)
        typical = sketch[:, 0].argsort()[middles.astype(int)]
        rows = np.r_[typical, _furthest(sketch, typical, count - len(typical))]
        return cls(rows, tiles[rows], len(typical), size, mean)


@dataclass(frozen=True)
class Projection:
    """Principal components of standardised features, with a mean squared length of 1."""

    axes: np.ndarray
    offsets: np.ndarray

    @classmethod
    def learn(cls, tiles: np.ndarray, means: np.ndarray, count: int, seed: int) -> "Projection":
        """A quarter of the components come from the slides' `means`.

        What tells slides apart may be too rare or too faint to rank among those of the `tiles`.
        """
        centre, deviation = standardisation(tiles)
        tiles, means = (tiles - centre) / deviation, (means - centre) / deviation
        if tiles.shape[1] <= count:
            axes = np.eye(tiles.shape[1], dtype=np.float32)
        else:
            random = np.random.default_rng(seed)
            main = _leading(tiles, count - min(count // 4, len(means)), random)
            between = _leading(means - means @ main @ main.T, count // 4, random)
            axes = np.linalg.qr(np.c_[main, between])[0]
        length = np.sqrt(np.square(tiles @ axes).sum(axis=1).mean()) or 1
        axes = (axes / deviation[:, None] / length).astype(np.float32)
        return cls(axes, -centre @ axes)

    def __call__(self, features: np.ndarray) -> np.ndarray:
        return features @ self.axes + self.offsets


def most_suspect(scores: np.ndarray, taken: np.ndarray, count: int) -> np.ndarray:
    """The rows with the `count` highest scores of each column, apart from those `taken`."""
    if len(scores) <= len(taken):
        return np.empty(0, int)
    lowest_first = -scores.T.copy()
    lowest_first[:, taken] = np.inf
    count = min(count, len(scores) - len(taken))
    return np.unique(lowest_first.argpartition(count - 1)[:, :count])


def _sketch(tiles: np.ndarray, mean: np.ndarray) -> np.ndarray:
    """A few random mixtures of the bag's standardised features, which keep distances roughly."""
    variance = (np.einsum("ij,ij->j", tiles, tiles) / len(tiles) - mean**2).clip(min=0)
    deviation = np.sqrt(variance) + 0.1 * np.sqrt(np.median(variance)) + 1e-6
    # The stream of NumPy's first generator is frozen, so a stored model keeps its samples.
    mixtures = np.random.RandomState(0).standard_normal((len(mean), _SKETCH_WIDTH))
    mixtures = (mixtures / deviation[:, None]).astype(np.float32)
    return tiles @ mixtures - mean @ mixtures


def _furthest(sketch: np.ndarray, chosen: np.ndarray, count: int) -> np.ndarray:
    """Rows that are each the furthest from all chosen before (Gonzalez 1985)."""
    halves = np.einsum("ij,ij->i", sketch, sketch) / 2
    gaps = halves + (halves[chosen, None] - sketch[chosen] @ sketch.T).min(axis=0)
    gaps[chosen], rows = -np.inf, np.empty(count, int)
    for step in range(count):
        rows[step] = row = gaps.argmax()
        np.minimum(gaps, halves + halves[row] - sketch @ sketch[row], out=gaps)
        gaps[row] = -np.inf
    return rows


def _leading(rows: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
    """Orthonormal columns that about span the main directions (Halko et al. 2011)."""
    basis = random.standard_normal((rows.shape[1], min(count, len(rows))), np.float32)
    for _ in range(_POWER_ITERATIONS):
        basis = np.linalg.qr(rows.T @ (rows @ basis))[0]
    return basis
