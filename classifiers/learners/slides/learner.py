"""One split of slides from start to end: search, fit, calibrate, then score the test slides."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from classifiers.data.dataset import Dataset
from classifiers.data.splits import Split, divide
from classifiers.learners.calibration import fit_calibration
from classifiers.learners.learner import Curve
from classifiers.learners.slides.bags import Bags
from classifiers.learners.slides.discriminants import LESSONS, discriminants, moments_without
from classifiers.learners.slides.held import Held
from classifiers.models.familiarity import Familiarity
from classifiers.models.heads import Head
from classifiers.models.slides.classifier import Evidence, Pooler, SlideClassifier
from classifiers.models.slides.divisions import divisions, own_sides, sides
from classifiers.recipes.recipe import Recipe

_SCREEN_RIDGE = 0.03
_REFERENCE_TILES = 1024
# The shares of slides whose top tile is to be faint without the class, and bright with it.
_FAINT, _BRIGHT = 0.9, 0.7


class Pooled(NamedTuple):
    """A pooler, and the inner folds' `members` of which it is the mean.

    `validation` has each question's logit for each slide, from the member that never met it.
    """

    pooler: Pooler
    members: Sequence[Pooler]
    validation: np.ndarray
    curve: Curve


class SlideFit(NamedTuple):
    """A classifier, and the probabilities that validation gave its development slides."""

    classifier: SlideClassifier
    validation: np.ndarray
    curve: Curve


@dataclass
class SlideLearner(ABC):
    """Fits splits of one dataset. Validation rotates through all their development slides."""

    dataset: Dataset
    bags: Bags
    recipe: Recipe
    seed: int

    @abstractmethod
    def pool(self, held: Held) -> Pooled:
        """Fit a pooler to the tiles that are held."""

    @cached_property
    def questions(self) -> np.ndarray:
        return divisions(len(self.dataset.classes), self.dataset.ordered)

    def fit(self, split: Split) -> SlideFit:
        """Fit and calibrate a classifier, without reading a test slide."""
        with threadpool_limits(1, "blas"):  # See `side_by_side`.
            return self._fit(split)

    def _fit(self, split: Split) -> SlideFit:
        rows, how = split.development, self.recipe.bags
        labels, classes = self.dataset.labels[rows], len(self.dataset.classes)
        held = Held.of(self.bags, rows, self._inner_folds(rows), how.components, self.seed)
        for _ in range(how.searches):
            held = held.searched(self._screens(held))
        pooled = self.pool(held)
        head = Head(self.questions.astype(float), np.zeros(classes))
        logits, counts = head.logits(pooled.validation), np.bincount(labels, minlength=classes)
        head = head.rescaled(*fit_calibration(logits, labels, counts, np.ones(classes)))
        scale, known = self._scale(held, pooled.members), self._familiarity(rows)
        classifier = SlideClassifier(
            held.projection, held.search, pooled.pooler, head, scale, known
        )
        return SlideFit(classifier, head.probabilities(pooled.validation), pooled.curve)

    def _inner_folds(self, rows: np.ndarray) -> np.ndarray:
        count, fold = self.recipe.bags.inner_folds, np.empty(len(rows), int)
        parts = divide(self.dataset, rows, [1 / count] * count, np.random.default_rng(self.seed))
        for number, part in enumerate(filter(len, parts)):
            fold[np.searchsorted(rows, part)] = number
        return fold

    def _sides(self, held: Held) -> np.ndarray:
        """By class and slide, whether the slide is on that class's side."""
        return sides(self.questions)[own_sides(self.questions)][:, self.dataset.labels[held.rows]]

    def _screens(self, held: Held) -> np.ndarray:
        """For each inner fold, linear classifiers from the slides' means and their lesions."""
        own, screens = self._sides(held), []
        for fold, moments in enumerate(moments_without(held.sampled, held.fold)):
            tiles, used = held.sampled + held.found[fold], held.fold != fold
            found = discriminants(tiles, held.means, moments, own, used, [_SCREEN_RIDGE])
            of_means, _, *focal = np.hsplit(found.coefficients, len(LESSONS))
            screens.append(np.hstack([of_means, *focal]))
        return np.array(screens)

    def _scale(self, held: Held, members: Sequence[Pooler]) -> Evidence:
        """Anchored on held-out slides, so even the top tile is faint on most that lack a class.

        Where the top tiles hardly tell the slides apart, the scale is wide and nothing is bright.
        """
        tops, spreads = np.empty((2, len(held.rows), len(self.dataset.classes)))
        for slide, fold in enumerate(held.fold):
            scores = members[fold].tile_scores(held.shortlist(slide))
            tops[slide], spreads[slide] = scores.max(axis=0), scores.var(axis=0)
        ends = []
        for top, within, own in zip(tops.T, spreads.T, self._sides(held), strict=True):
            low, noise = np.quantile(top[~own], _FAINT), np.sqrt(within[~own].mean() + top.var())
            ends.append((low, max(np.quantile(top[own], 1 - _BRIGHT), low + noise + 1e-6)))
        return Evidence(*np.array(ends).T)

    def _familiarity(self, rows: np.ndarray) -> Familiarity:
        random = np.random.default_rng(self.seed)
        slides, tiles = random.permutation(rows)[:_REFERENCE_TILES], []
        for sample in map(self.bags.sample, slides):
            chosen = random.permutation(sample.typical)[: _REFERENCE_TILES // len(slides)]
            tiles.append(sample.features[chosen])
        groups = np.repeat(self.dataset.groups[slides], [*map(len, tiles)])
        return Familiarity.learn(np.concatenate(tiles), groups, np.ones(len(groups), bool))
