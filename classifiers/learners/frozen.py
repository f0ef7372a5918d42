"""A frozen encoder's features, kept on disk, and kernel ridge regression on them."""

import time
from collections.abc import Iterator
from functools import cached_property, reduce
from operator import add

import numpy as np

from classifiers.data.splits import Split, divide
from classifiers.features.kept import KeptFeatures, keep_features
from classifiers.learners.calibration import fit_calibration, log_loss
from classifiers.learners.kernel import Regression
from classifiers.learners.learner import ROWS_AT_ONCE, Fit, Learner
from classifiers.models.familiarity import standardisation
from classifiers.models.heads import Similarity
from classifiers.networks.architectures import Encoder
from classifiers.networks.devices import announce_device, keras_predicts
from classifiers.networks.encoders import stage_widths, weights_digest
from classifiers.networks.engines import Engine

_INNER_FOLDS = 5
_TRIAL_IMAGES = 16


class FrozenLearner(Learner):
    """Fitting is cheap, so validation rotates through all development cases, group by group."""

    def fit(self, split: Split) -> Fit:
        rows, labels = split.development, self.dataset.labels
        random = np.random.default_rng(self.seed)
        weights = self.class_weights(split)
        similarity = self._similarity(rows, random)
        regression, ridges = Regression(similarity), self.recipe.kernel.ridges
        parts = self.inner_folds(rows, random)
        sums = [regression.sums(self._labelled(part), weights) for part in parts]
        total = reduce(add, sums)
        heads = [regression.solve(total - each, ridges) for each in sums]
        scores = np.concatenate(
            [
                similarity(block) @ np.hstack([head.coefficients for head in candidates])
                for part, candidates in zip(parts, heads, strict=True)
                for block in self.features(self.encoder, part)
            ]
        )
        truth = labels[np.concatenate(parts)]
        losses = []
        for logits in np.hsplit(scores, len(ridges)):
            slope, offsets = fit_calibration(logits, truth, np.bincount(truth), weights)
            losses.append(log_loss(slope * logits + offsets, truth))
        best = int(np.argmin(losses))
        return Fit(
            self.encoder,
            regression.solve(total, [ridges[best]])[0],
            [(part, candidates[best]) for part, candidates in zip(parts, heads, strict=True)],
            [
                {"ridge": ridge, "validation loss": loss}
                for ridge, loss in zip(ridges, losses, strict=True)
            ],
            logits=np.hsplit(scores, len(ridges))[best].astype(float),
        )

    def inner_folds(self, rows: np.ndarray, random: np.random.Generator) -> list[np.ndarray]:
        shares = [1 / _INNER_FOLDS] * _INNER_FOLDS
        return [part for part in divide(self.dataset, rows, shares, random) if len(part)]

    def features(self, encoder: Encoder, rows: np.ndarray) -> Iterator[np.ndarray]:
        for start in range(0, len(rows), ROWS_AT_ONCE):
            yield self._kept.read(rows[start : start + ROWS_AT_ONCE])

    def seconds(self, split: Split) -> tuple[float, float]:
        engine = Engine(self.encoder, self.recipe.network.views)
        sample, count = split.train[:_TRIAL_IMAGES], len(split.development)
        start = time.perf_counter()
        features = np.array(list(engine.features(self.images(sample))))
        encoding = (time.perf_counter() - start) / len(sample) * len(self.dataset.labels)
        # A fit is mostly matrix products: three with the landmarks, and two among them.
        landmarks, width = min(count, self.recipe.kernel.landmarks), features.shape[1]
        square = np.ones((1024, 1024), np.float32)
        start = time.perf_counter()
        square @ square.copy()
        per_product = (time.perf_counter() - start) / 1024**3
        return encoding, per_product * landmarks * (
            count * (3 * width + 2 * landmarks) + 30 * landmarks**2
        )

    @cached_property
    def _kept(self) -> KeptFeatures:
        """Every case's features. An image that any earlier run encoded is not encoded again."""
        views = self.recipe.network.views
        # The two engines round differently, and a run must not depend on which came before it.
        key = f"{weights_digest(self.encoder)} {views} {keras_predicts()}"
        announce_device()
        return keep_features(
            key,
            self.dataset.hashes,
            lambda rows: Engine(self.encoder, views).features(self.images(rows)),
        )

    def _similarity(self, rows: np.ndarray, random: np.random.Generator) -> Similarity:
        # Rare classes get more than their share of landmarks.
        chances = self.dataset.class_weights(rows, balanced=True)[self.dataset.labels[rows]]
        count = min(len(rows), self.recipe.kernel.landmarks)
        chosen = np.sort(random.choice(rows, count, replace=False, p=chances / chances.sum()))
        sample = np.concatenate(list(self.features(self.encoder, chosen)))
        gamma = np.array([self.recipe.kernel.gamma], np.float32)
        centre, deviation = standardisation(sample)
        similarity = Similarity(centre, deviation * self._crowding, sample, gamma)
        sample[:] = similarity.directions(sample)[0]
        return similarity

    @cached_property
    def _crowding(self) -> np.ndarray:
        """What to divide each feature by, so that a narrow stage counts as much as a wide one."""
        widths = np.array(stage_widths(self.encoder) or [self._kept.width])
        return np.sqrt(widths / widths.mean(), dtype=np.float32).repeat(widths)

    def _labelled(self, rows: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for number, block in enumerate(self.features(self.encoder, rows)):
            yield block, self.dataset.labels[rows[number * ROWS_AT_ONCE :][: len(block)]]
