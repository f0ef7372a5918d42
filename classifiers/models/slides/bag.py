"""A slide as a bag of tiles: the few that stand for it, and the components that describe them."""

from dataclasses import dataclass

import numpy as np

from classifiers.models.familiarity import standardisation

_SKETCH_WIDTH = 48
_TILES_FOR_A_SKETCH, _TILES_AT_ONCE = 512, 256
_POWER_ITERATIONS = 2


@dataclass(frozen=True)
class Sample:
    """Some `rows` of a bag of `size` tiles, their `features`, and the `mean` of the whole bag.

    The first `typical` rows are spread evenly over the bag. So that a small lesion is among the
    rest, those lie furthest outside the bag's main directions, and then furthest apart within
    them. None depends on a label or on the tiles' order.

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
        sketch, residuals = _sketch(tiles, mean)
        typical = _spread(sketch[:, 0], count // 2)
        residuals[typical] = -np.inf
        rows = np.r_[typical, (-residuals).argsort()[: count // 4]]
        rows = np.r_[rows, _furthest(sketch, rows, count - len(rows))]
        return cls(rows, tiles[rows], len(typical), size, mean)


@dataclass(frozen=True)
class Projection:
    """Principal components of standardised features, with a mean squared length of 1."""

    axes: np.ndarray
    offsets: np.ndarray

    @classmethod
    def learn(
        cls, tiles: np.ndarray, means: np.ndarray, odd: np.ndarray, count: int, seed: int
    ) -> "Projection":
        """A quarter of the components come from slides' `means`, and an eighth from `odd` tiles.

        What tells slides apart may be too faint or too rare to rank among those of the `tiles`.
        """
        centre, deviation = standardisation(tiles)
        tiles, means, odd = ((each - centre) / deviation for each in (tiles, means, odd))
        if tiles.shape[1] <= count:
            axes = np.eye(tiles.shape[1], dtype=np.float32)
        else:
            random = np.random.RandomState(seed % 2**32)
            further = [(x, min(count // part, len(x))) for x, part in ((means, 4), (odd, 8))]
            axes = _leading(tiles, count - sum(number for _, number in further), random)
            for rows, number in further:
                own = _leading(rows - rows @ axes @ axes.T, number, random)
                axes = np.linalg.qr(np.c_[axes, own])[0] if number else axes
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


def _spread(values: np.ndarray, count: int) -> np.ndarray:
    """The rows at evenly spaced ranks."""
    return values.argsort()[((np.arange(count) + 0.5) * len(values) / count).astype(int)]


def _sketch(tiles: np.ndarray, mean: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The tiles along the bag's main directions, each at unit spread, and what those leave out."""
    # The stream of NumPy's first generator is frozen, so a stored model keeps its samples.
    random, width = np.random.RandomState(0), min(_SKETCH_WIDTH, -(-len(mean) // 2))
    order = tiles @ random.standard_normal(len(mean)).astype(np.float32)
    some = tiles[_spread(order, min(len(tiles), _TILES_FOR_A_SKETCH))] - mean
    deviation = some.std(axis=0)
    deviation += 0.1 * np.median(deviation) + 1e-6
    axes = _leading(some / deviation, min(width, -(-len(some) // 4)), random)
    sketch, squares = np.empty((len(tiles), axes.shape[1]), np.float32), np.empty(len(tiles))
    for start in range(0, len(tiles), _TILES_AT_ONCE):
        rows, block = slice(start, start + _TILES_AT_ONCE), tiles[start:][:_TILES_AT_ONCE] - mean
        block /= deviation
        sketch[rows], squares[rows] = block @ axes, np.einsum("ij,ij->i", block, block)
    residuals = squares - np.einsum("ij,ij->i", sketch, sketch)
    return sketch / (sketch.std(axis=0) + 1e-6), residuals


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


def _leading(rows: np.ndarray, count: int, random: np.random.RandomState) -> np.ndarray:
    """Orthonormal columns that about span the main directions (Halko et al. 2011)."""
    basis = random.standard_normal((rows.shape[1], min(count, len(rows)))).astype(np.float32)
    for _ in range(_POWER_ITERATIONS):
        basis = np.linalg.qr(rows.T @ (rows @ basis))[0]
    return basis
