"""The tiles that one fit holds in memory: each slide's sample, and those that a search found."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import lapack

from classifiers.learners.slides.bags import Bags, side_by_side
from classifiers.models.slides.bag import Projection, most_suspect
from classifiers.models.slides.classifier import Search
from tiletrial_core.progress import progress

_TILES_FOR_COMPONENTS, _SLIDES_FOR_COMPONENTS = 6000, 1000
_FEWEST_SUSPECTS, _MOST_SUSPECTS = 2, 64
_ODD_TILES, _RIDGE_FOR_ODDNESS = 3, 1e-4


def whitening(covariance: np.ndarray, lift: float) -> np.ndarray:
    """The matrix that takes this covariance, with a `lift` on its diagonal, to the identity."""
    factor = np.linalg.cholesky(covariance + (lift + 1e-9) * np.eye(len(covariance)))
    return lapack.dtrtri(factor.T)[0].astype(np.float32)


@dataclass(frozen=True)
class Tiles:
    """Components by slide and tile. Slides with fewer tiles are filled up, and not `present`.

    `oddness` says how far a tile lies from its slide's mean, by Mahalanobis's distance squared.
    """

    values: np.ndarray
    present: np.ndarray
    oddness: np.ndarray

    @classmethod
    def room(cls, slides: int, tiles: int, width: int) -> "Tiles":
        values, present = np.zeros((slides, tiles, width), "f4"), np.zeros((slides, tiles), bool)
        return cls(values, present, np.zeros((slides, tiles), np.float32))

    def put(self, slide: int, values: np.ndarray) -> None:
        self.values[slide, : len(values)], self.present[slide, : len(values)] = values, True

    def of(self, slide: int) -> np.ndarray:
        return self.values[slide, self.present[slide]]

    def measure(self, means: np.ndarray, whitening: np.ndarray) -> None:
        """Fill in the `oddness`."""
        for slide, present in enumerate(self.present):
            whitened = (self.of(slide) - means[slide]) @ whitening
            self.oddness[slide, present] = np.einsum("ij,ij->i", whitened, whitened)

    @property
    def shares(self) -> np.ndarray:
        """Each tile's share of its slide."""
        return (self.present / self.present.sum(axis=1, keepdims=True)).astype(np.float32)

    def __add__(self, other: "Tiles") -> "Tiles":
        values = np.concatenate([self.values, other.values], axis=1)
        return Tiles(values, np.c_[self.present, other.present], np.c_[self.oddness, other.oddness])


@dataclass(frozen=True)
class Held:
    """The slides in `rows`, of which inner fold k holds out those whose `fold` is k.

    Each inner fold has the suspects that its own screens `found`, so that no held-out slide's
    label decides a tile that the fold learns from. `search` has the mean of those screens.
    """

    bags: Bags
    rows: np.ndarray
    fold: np.ndarray
    projection: Projection
    sampled: Tiles
    typical: np.ndarray
    means: np.ndarray
    whitening: np.ndarray
    found: Sequence[Tiles]
    search: Search

    @classmethod
    def of(
        cls, bags: Bags, rows: np.ndarray, fold: np.ndarray, components: int, seed: int
    ) -> "Held":
        projection = _projection(bags, rows, components, seed)
        features, width = projection.axes.shape
        longest = min(max(bags.files[row].tiles for row in rows), bags.sample_size)
        sampled, means = Tiles.room(len(rows), longest, width), np.empty((len(rows), width), "f4")
        typical = np.zeros_like(sampled.present)
        for slide, sample in enumerate(map(bags.sample, rows)):
            sampled.put(slide, projection(sample.features))
            typical[slide, : sample.typical], means[slide] = True, projection(sample.mean)
        centred = (sampled.of(slide) - mean for slide, mean in enumerate(means))
        within = sum(own.T @ own for own in centred) / sampled.present.sum()
        sampled.measure(means, white := whitening(within, _RIDGE_FOR_ODDNESS * np.trace(within)))
        nothing = [Tiles.room(len(rows), 0, width)] * (fold.max() + 1)
        search = Search(np.zeros((features, 0), np.float32), np.array([bags.sample_size, 0]))
        return cls(bags, rows, fold, projection, sampled, typical, means, white, nothing, search)

    @property
    def folds(self) -> range:
        return range(len(self.found))

    def shortlist(self, slide: int) -> np.ndarray:
        """A slide's tiles for the inner fold that holds it out."""
        return np.r_[self.sampled.of(slide), self.found[self.fold[slide]].of(slide)]

    def searched(self, screens: np.ndarray) -> "Held":
        """Read every tile of the larger slides. `screens` are by fold, component and screen."""
        bags, (folds, width, columns) = self.bags, screens.shape
        share = 2 * bags.sample_size // (folds * columns)
        count = int(np.clip(share, _FEWEST_SUSPECTS, _MOST_SUSPECTS))
        large = [n for n, row in enumerate(self.rows) if bags.files[row].tiles > bags.sample_size]
        room = len(self.rows), count * columns * bool(large), width
        found, screens = [Tiles.room(*room) for _ in self.folds], self.projection.axes @ screens
        all_screens = np.hstack(list(screens))

        def search_in(slide: int) -> None:
            tiles, taken = bags.tiles(self.rows[slide]), bags.sample(self.rows[slide]).rows
            for own, scores in zip(found, np.hsplit(tiles @ all_screens, folds), strict=True):
                own.put(slide, self.projection(tiles[most_suspect(scores, taken, count)]))

        with progress("Searching the slides", len(large)) as advance:
            for _ in side_by_side(search_in, large):
                advance(1)
        for own in found:
            own.measure(self.means, self.whitening)
        search = Search(screens.mean(axis=0), np.array([bags.sample_size, count]))
        return replace(self, found=found, search=search)


def _projection(bags: Bags, rows: np.ndarray, components: int, seed: int) -> Projection:
    random = np.random.default_rng(seed)
    slides = random.permutation(rows)[:_SLIDES_FOR_COMPONENTS]
    tiles, means, odd, each = [], [], [], _TILES_FOR_COMPONENTS // len(slides)
    for sample in map(bags.sample, slides):
        tiles.append(sample.features[random.permutation(len(sample.rows))[:each]])
        means.append(sample.mean)
        odd.append(sample.features[sample.typical :][:_ODD_TILES].copy())
    return Projection.learn(
        np.concatenate(tiles), np.array(means), np.concatenate(odd), components, seed
    )
