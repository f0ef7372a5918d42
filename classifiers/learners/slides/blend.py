"""The default: many simple models, weighted by how each does in the inner folds."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from classifiers.learners.slides.bags import side_by_side
from classifiers.learners.slides.discriminants import (
    LESSONS,
    Discriminants,
    discriminants,
    moments_without,
)
from classifiers.learners.slides.held import Held, Tiles, whitening
from classifiers.learners.slides.learner import Pooled, SlideLearner
from classifiers.learners.slides.weighing import shares, weigh
from classifiers.models.slides.divisions import own_sides, sides
from classifiers.models.slides.pooling import POOLINGS, Blend, closeness, pooled, similarities

# Landmarks may coincide, and their similarities are rounded to float32.
_JITTER = 1e-3


class _Family(NamedTuple):
    """Each inner fold's classifiers, and their pooled scores of the slides that it held out."""

    members: list[Discriminants]
    scores: np.ndarray


class BlendLearner(SlideLearner):
    """Linear and kernel classifiers, for focal and for diffuse signals, each pooled six ways."""

    def pool(self, held: Held) -> Pooled:
        how, answers = self.recipe.blend, self.questions[:, self.dataset.labels[held.rows]]
        landmarks = _landmarks(held.sampled, how.landmarks, self.seed)
        kinds = [partial(_linear)]
        kinds += [partial(_kernel, landmarks=landmarks, gamma=gamma) for gamma in how.gammas]
        families = [*side_by_side(lambda kind: kind(held, sides(answers), how.ridges), kinds)]
        scores = np.concatenate([family.scores for family in families], axis=1)
        validation = np.empty(answers.T.shape)
        for out in (held.fold == fold for fold in held.folds):
            # The weights too must be chosen without the slides that validate them.
            weights, bias, _ = self._weights(scores[~out], answers[:, ~out])
            validation[out] = np.tensordot(scores[out], weights) + bias
        weights, bias, losses = self._weights(scores, answers)
        gammas, tile_weights = np.array(how.gammas, np.float32), self._tile_weights(losses)

        def blend(folds: Sequence[int]) -> Blend:
            columns, offsets = (
                [np.mean([each.members[fold][part] for fold in folds], 0) for each in families]
                for part in (0, 1)
            )
            kernel = np.array(columns[1:], np.float32)
            scoring = columns[0], landmarks, gammas, kernel, np.concatenate(offsets)
            return Blend(*scoring, weights, bias, tile_weights)

        members = [blend([fold]) for fold in held.folds]
        return Pooled(blend(held.folds), members, validation, [self._make_up(losses)])

    def _weights(
        self, scores: np.ndarray, answers: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The weights by column, pooling and question, the biases, and the candidates' losses."""
        count = len(answers)
        side = np.arange(scores.shape[1]) % (2 * count)
        signs = np.where(side < count, 1, -1)[:, None]
        weights, biases = np.zeros((*scores.shape[1:], count)), np.zeros(count)
        losses = np.full(weights.shape, np.inf)
        for question, truth in enumerate(answers):
            # What tells one grade from the next may well tell the others apart too.
            own = (side % count == question) | self.dataset.ordered
            found = weigh((scores * signs)[:, own].reshape(len(truth), -1), truth)
            weights[own, :, question] = found.weights.reshape(-1, len(POOLINGS)) * signs[own]
            losses[own, :, question] = found.losses.reshape(-1, len(POOLINGS))
            biases[question] = found.bias
        return weights, biases, losses

    def _tile_weights(self, losses: np.ndarray) -> np.ndarray:
        """An overlay needs classifiers whose highest tiles tell, so their means do not count."""
        columns, _, count = losses.shape
        side, weights = np.arange(columns) % (2 * count), []
        for own in own_sides(self.questions):
            fitting = np.where((side == own)[:, None], losses[:, :-1, own % count], np.inf)
            weights.append(shares(fitting).sum(axis=1))
        return np.array(weights, np.float32).T

    def _make_up(self, losses: np.ndarray) -> dict[str, float]:
        """The share of the weight by kind of classifier, by lesson and by pooling."""
        how, count = self.recipe.blend, losses.shape[2]
        kinds = ["Linear", *(f"Kernel, gamma {gamma:g}" for gamma in how.gammas)]
        weights = np.mean([shares(losses[..., question]) for question in range(count)], axis=0)
        weights = weights.reshape(len(kinds), len(how.ridges), len(LESSONS), -1, len(POOLINGS))
        names = [
            *kinds,
            *(f"Learned from {lesson}" for lesson in LESSONS),
            *(f"Pooled by the {pooling}" for pooling in POOLINGS),
        ]
        totals = np.concatenate([np.einsum(f"krlsp->{axis}", weights) for axis in "klp"])
        return dict(zip(names, totals.tolist(), strict=True))


def _landmarks(tiles: Tiles, count: int, seed: int) -> np.ndarray:
    """A quarter are the slides' oddest tiles, which chance would miss. The rest are at random."""
    order = np.random.default_rng(seed).permutation(np.flatnonzero(tiles.present))
    ranks = (-tiles.oddness).argsort(axis=1).argsort(axis=1).ravel()
    odd = order[ranks[order].argsort(kind="stable")[: count // 4]]
    chosen = np.r_[odd, order[~np.isin(order, odd)]][:count]
    return tiles.values.reshape(tiles.present.size, -1)[chosen]


def _linear(held: Held, sides: np.ndarray, ridges: Sequence[float]) -> _Family:
    family = _fit(held, held.sampled, iter(held.found), held.means, sides, ridges)
    for fold, member in enumerate(family.members):
        family.scores[held.fold == fold, :, -1] = member(held.means[held.fold == fold])
    return family


def _kernel(
    held: Held, sides: np.ndarray, ridges: Sequence[float], landmarks: np.ndarray, gamma: float
) -> _Family:
    """Nyström's approximation, in which a ridge means what it does for the exact kernel."""
    among = similarities(closeness(landmarks, landmarks), gamma)
    white = whitening(among, _JITTER * np.sqrt(among.sum(axis=1).max()))

    def inputs(tiles: Tiles) -> Tiles:
        values = np.zeros((*tiles.present.shape, len(white)), np.float32)
        for slide, present in enumerate(tiles.present):
            near = closeness(tiles.of(slide), landmarks)
            values[slide, present] = similarities(near, gamma) @ white
        return replace(tiles, values=values)

    sampled = inputs(held.sampled)
    means = (replace(sampled, present=held.typical).shares[:, None] @ sampled.values)[:, 0]
    members, scores = _fit(held, sampled, map(inputs, held.found), means, sides, ridges)
    return _Family([Discriminants(white @ x.coefficients, x.offsets) for x in members], scores)


def _fit(
    held: Held,
    sampled: Tiles,
    found: Iterator[Tiles],
    means: np.ndarray,
    sides: np.ndarray,
    ridges: Sequence[float],
) -> _Family:
    columns = len(ridges) * len(LESSONS) * len(sides)
    family = _Family([], np.empty((len(means), columns, len(POOLINGS)), np.float32))
    for fold, moments in enumerate(moments_without(sampled, held.fold)):
        tiles, out = sampled + next(found), held.fold == fold
        family.members.append(member := discriminants(tiles, means, moments, sides, ~out, ridges))
        family.scores[out] = pooled(
            member(tiles.values[out]), tiles.present[out], held.typical[out]
        )
    return family
