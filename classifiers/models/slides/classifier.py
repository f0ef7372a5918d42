"""From the features of a slide's tiles to its probabilities, and to each tile's evidence."""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from scipy import special

from classifiers.models.familiarity import Familiarity
from classifiers.models.heads import Head
from classifiers.models.slides.attention import GatedAttention
from classifiers.models.slides.bag import Projection, Sample, most_suspect
from classifiers.models.slides.pooling import Blend

Pooler = Blend | GatedAttention

_TILES_AT_ONCE, _TILES_FOR_FAMILIARITY = 2048, 256


@dataclass(frozen=True)
class Search:
    """Linear `screens`, each of which adds its top tiles to a slide's sample.

    `counts` are the tiles in a sample and those from each screen.
    """

    screens: np.ndarray
    counts: np.ndarray

    def sample(self, tiles: np.ndarray) -> Sample:
        return Sample.of(tiles, int(self.counts[0]))

    def shortlist(self, tiles: np.ndarray, sample: Sample) -> np.ndarray:
        suspects = most_suspect(tiles @ self.screens, sample.rows, int(self.counts[1]))
        return tiles[np.r_[sample.rows, suspects]]


@dataclass(frozen=True)
class Evidence:
    """One scale for all slides: each class's tile scores at which the evidence is 0.1 and 0.9."""

    low: np.ndarray
    high: np.ndarray

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        position = (2 * scores - self.low - self.high) / (self.high - self.low)
        return special.expit(np.log(9) * position)


@dataclass(frozen=True)
class SlideClassifier:
    """A calibrated classifier of slides. `head` turns the pooler's logits into the classes'."""

    projection: Projection
    search: Search
    pooler: Pooler
    head: Head
    scale: Evidence
    familiarity: Familiarity

    def probabilities(self, tiles: np.ndarray, sample: Sample | None = None) -> np.ndarray:
        """Of each class, from a row of features for each tile."""
        sample = sample or self.search.sample(tiles)
        shortlist = self.projection(self.search.shortlist(tiles, sample))
        logits = self.pooler.logits(shortlist, sample.typical, self.projection(sample.mean))
        return self.head.probabilities(logits)

    def evidence(self, tiles: np.ndarray, positive: np.ndarray) -> np.ndarray:
        """By tile and class, from 0 to 1. A class that is not `positive` gets what those leave."""
        blocks = np.array_split(tiles, -(-len(tiles) // _TILES_AT_ONCE))
        scores = np.concatenate([self.pooler.tile_scores(self.projection(x)) for x in blocks])
        evidence = self.scale(scores)
        return np.where(positive, evidence, 1 - evidence[:, positive].max(axis=1, keepdims=True))

    def unfamiliar_share(self, tiles: np.ndarray) -> float:
        """The share of the tissue that is unlike the training tiles, from evenly spaced tiles."""
        rows = np.linspace(0, len(tiles) - 1, min(len(tiles), _TILES_FOR_FAMILIARITY))
        return float(self.familiarity.unfamiliar(tiles[rows.round().astype(int)]).mean())

    def tensors(self) -> dict[str, np.ndarray]:
        return {
            f"{part}/{name}": values
            for part, own in vars(self).items()
            for name, values in vars(own).items()
            if values is not None
        }

    @classmethod
    def from_tensors(cls, tensors: dict[str, np.ndarray]) -> "SlideClassifier":
        parts: dict[str, dict[str, np.ndarray]] = {field.name: {} for field in fields(cls)}
        for key, values in tensors.items():
            part, name = key.split("/")
            parts[part][name] = values
        kinds: dict[str, Any] = {field.name: field.type for field in fields(cls)}
        kinds["pooler"] = Blend if "landmarks" in parts["pooler"] else GatedAttention
        return cls(**{part: kinds[part](**own) for part, own in parts.items()})
