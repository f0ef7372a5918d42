"""Whether an image is like those that a model learned from, which decides `unfamiliar`.

An image is unfamiliar if its features lie further from their nearest reference images than a
new patient's plausibly would (nearest-neighbour distance, as in Sun et al. 2022).
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np
from scipy import special

from tiletrial_core.stats.uncertainty import ALPHA

# On real images of new patients. The aim leaves room for the error of a learned limit.
FALSE_ALARMS, MOST_FALSE_ALARMS = 0.01, 0.03
# A slide is unfamiliar if more than this share of its tiles are.
MOSTLY = 0.5

_NEIGHBOURS, _MOST_FROM_A_PART = 5, 512
# In standard deviations. On a log scale, two equal images would be infinitely close.
_LEAST_DISTANCE = 0.01
_PREFIX = "familiarity/"


@dataclass(frozen=True)
class Familiarity:
    """Standardised features of reference images, and the `limit` of the distance to them.

    >>> features, patients = np.random.default_rng(0).normal(size=(60, 8)), np.arange(60) // 3
    >>> known = Familiarity.learn(features, patients, validation=patients < 5)
    >>> known.unfamiliar(np.array([[0.0] * 8, [9.0] * 8])).tolist()
    [False, True]
    """

    centre: np.ndarray
    deviation: np.ndarray
    references: np.ndarray
    limit: np.ndarray

    @classmethod
    def learn(
        cls, features: np.ndarray, groups: np.ndarray, validation: np.ndarray
    ) -> "Familiarity":
        """From images of two or more `groups`, such as patients.

        Each image's distance to the other groups stands for that of a new patient's image.
        `validation` marks the images that the network behind the features never trained on.
        """
        centre, deviation = standardisation(features.astype(np.float32))
        references = ((features - centre) / deviation).astype(np.float32)
        squares = _squared_distances(references, references)
        squares[groups[:, None] == groups] = np.inf
        distances = _log_distances(squares)
        if not validation.all():
            # A network draws its training images together, so move them out to where new ones lie.
            gap = distances[validation].mean() - distances[~validation].mean()
            distances[~validation] += max(gap, 0)
        limit = max(
            _prediction_limit(distances, groups),
            *(_highest_usual(each) for each in (distances, distances[validation])),
        )
        return cls(centre, deviation, references, np.array([limit]))

    def unfamiliar(self, features: np.ndarray) -> np.ndarray:
        """For one image or for each row. Inputs after the image's own, such as metadata, pass."""
        standard = (np.atleast_2d(features)[:, : len(self.centre)] - self.centre) / self.deviation
        squares = _squared_distances(standard.astype(np.float32), self.references)
        return ~(_log_distances(squares) <= self.limit).reshape(features.shape[:-1])

    def tensors(self) -> dict[str, np.ndarray]:
        return {_PREFIX + name: values for name, values in vars(self).items()}

    @classmethod
    def pop_from(cls, tensors: dict[str, np.ndarray]) -> "Familiarity | None":
        """Take what `tensors()` gave out of a model's tensors. Format 1 has none of them."""
        names = [_PREFIX + field.name for field in fields(cls)]
        return cls(*map(tensors.pop, names)) if names[0] in tensors else None


def standardisation(features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each feature's centre and deviation."""
    deviation = features.std(axis=0)
    # A channel that hardly varies in training must not swamp the rest when it does.
    return features.mean(axis=0), deviation + (0.01 * np.median(deviation) + 1e-6)


def reference_rows(
    train: np.ndarray, validation: np.ndarray, seed: int, weights: np.ndarray | None = None
) -> np.ndarray:
    """A bounded sample of both parts. `weights`, by row, keep a rare class from seeming strange."""
    random, chosen = np.random.default_rng(seed), []
    for rows in (train, validation):
        chances = None if weights is None else weights[rows] / weights[rows].sum()
        count = min(len(rows), _MOST_FROM_A_PART)
        chosen.append(random.choice(rows, count, replace=False, p=chances))
    return np.sort(np.concatenate(chosen))


def ensemble_unfamiliar(verdicts: Sequence[bool | None]) -> bool | None:
    """An ensemble's verdict: that of at least half the members that can tell.

    Unlike any one member's, it cannot raise more than twice the members' false alarms.
    """
    known = [verdict for verdict in verdicts if verdict is not None]
    return 2 * sum(map(bool, known)) >= len(known) if known else None


def unfamiliar_share(unfamiliar: int, images: int) -> str:
    """How many images were marked, and what it means if that is more than chance gives."""
    text = f"Unlike the training images, and marked unfamiliar: {unfamiliar:,} of {images:,}"
    advice = (
        f" Up to {MOST_FALSE_ALARMS:.0%} is usual; more is a sign of another stain, scanner, "
        "camera or subject, on which the scores may not hold."
    )
    return f"{text} ({unfamiliar / images:.1%})." + advice * beyond_chance(unfamiliar, images)


def beyond_chance(unfamiliar: int, images: int) -> bool:
    """Whether false alarms would seldom explain so many marks."""
    return bool(special.bdtrc(unfamiliar - 1, images, MOST_FALSE_ALARMS) < ALPHA)


def _squared_distances(rows: np.ndarray, references: np.ndarray) -> np.ndarray:
    """Mean squared differences, with a row for each of `rows`."""
    own, theirs = (np.einsum("ij,ij->i", each, each) for each in (rows, references))
    return (own[:, None] + theirs - 2 * rows @ references.T).clip(min=0) / rows.shape[1]


def _log_distances(squares: np.ndarray) -> np.ndarray:
    """The log of each row's mean distance to its nearest references, apart from infinite ones."""
    count = min(_NEIGHBOURS, squares.shape[1])
    nearest = np.sqrt(np.partition(squares, count - 1, axis=1)[:, :count], dtype=float)
    return np.log(nearest.mean(axis=1, where=~np.isinf(nearest)) + _LEAST_DISTANCE)


def _highest_usual(values: np.ndarray) -> float:
    """The order statistic that a new value passes with a chance of `FALSE_ALARMS`, or the last."""
    rank = math.ceil((len(values) + 1) * (1 - FALSE_ALARMS))
    return float(np.sort(values)[min(rank, len(values)) - 1])


def _prediction_limit(values: np.ndarray, groups: np.ndarray) -> float:
    """Student's limit for a value of a new group, which few images or slides cannot give by rank.

    The degrees of freedom are Satterthwaite's for the variances between and within groups.
    """
    _, group, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    means = np.bincount(group, values) / sizes
    between, within = means.var(ddof=1), np.mean((values - means[group]) ** 2)
    noise = between**2 / (len(sizes) - 1) + within**2 / max(len(values) - len(sizes), 1)
    freedom = (between + within) ** 2 / noise if noise else np.inf
    spread = math.sqrt(between * (1 + 1 / len(sizes)) + within)
    return float(means.mean() + special.stdtrit(freedom, 1 - FALSE_ALARMS) * spread)
