"""A trained self-examination model, and what it finds on a photograph."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import special

from classifiers.models.card import BaseCard
from classifiers.models.familiarity import Familiarity
from classifiers.models.heads import Head
from classifiers.models.model import read_card_as, read_tensors, write_model
from classifiers.networks.architectures import Layout
from classifiers.networks.engines import Engine
from classifiers.photos.oralcam.annotations.boxes import Boxes
from classifiers.photos.oralcam.data.priors import PriorCoding, Priors
from classifiers.photos.oralcam.model.grid import SHAPE, found_boxes
from classifiers.photos.oralcam.model.levels import OperatingPoints
from classifiers.photos.oralcam.model.network import Backbone
from tiletrial_core.files import PathLike
from tiletrial_core.names import SELF_EXAM_MODEL

# Its scores are not one class among several, so whatever expects a classifier refuses this kind.
KIND, VERSION = SELF_EXAM_MODEL, 2

_LEAST_BOX_SCORE = 0.01


class Card(BaseCard):
    """A self-examination model's card.

    The `boxed` conditions come before the `labelled` ones wherever conditions are listed.
    `aspect` is the usual width over height of the training photographs.
    """

    preprocessing: Layout
    boxed: tuple[str, ...]
    labelled: tuple[str, ...]
    aspect: float
    coding: PriorCoding
    points: tuple[OperatingPoints, ...]
    points_with_priors: tuple[OperatingPoints, ...]
    synthetic: bool

    @property
    def conditions(self) -> tuple[str, ...]:
        return self.boxed + self.labelled


class Features(NamedTuple):
    """A photograph as the encoder's `pooled` stages, and as the shared map of (cell, channel)."""

    pooled: np.ndarray
    cells: np.ndarray


@dataclass(frozen=True)
class Findings:
    """One photograph's score for each condition, its boxes, and its Grad-CAM maps.

    A boxed condition scores as its best box. `evidence` has a map for each labelled condition.
    `unfamiliar` is None where the model has not learned what its photographs look like.
    """

    scores: np.ndarray
    boxes: Boxes
    evidence: np.ndarray
    points: tuple[OperatingPoints, ...]
    used_priors: bool
    unfamiliar: bool | None = None

    @property
    def levels(self) -> np.ndarray:
        return np.array([at.level(x) for at, x in zip(self.points, self.scores, strict=True)])

    def boxes_from(self, level: int) -> Boxes:
        """The boxes that reach a level."""
        pairs = zip(self.boxes.conditions, self.boxes.scores, strict=True)
        return self.boxes[np.array([self.points[at].level(x) >= level for at, x in pairs], bool)]


@dataclass(frozen=True)
class Examiner:
    """The backbone, its heads for a photograph alone, and any that also read priors."""

    card: Card
    backbone: Backbone
    heads: Head
    fused_heads: Head | None
    familiarity: Familiarity | None = None

    def examine(self, picture: np.ndarray, priors: Priors) -> Findings:
        """The findings on one squared photograph."""
        return self.read(next(self.features([picture])), priors)

    def warm_up(self) -> None:
        """Compile the backbone now, and once, before threads or people wait for it."""
        size = self.card.preprocessing.size
        self.examine(np.zeros((size, size, 3), np.uint8), Priors())

    def features(self, pictures: Iterable[np.ndarray]) -> Iterator[Features]:
        """Each squared photograph's features."""
        return (Features(pooled[0], cells[0]) for pooled, cells in self._engine.outputs(pictures))

    def read(self, features: Features, priors: Priors) -> Findings:
        pooled, cells = features
        card, side = self.card, math.isqrt(len(cells))
        heads, inputs, points = self.heads, cells, card.points
        if self.fused_heads and card.coding.known(priors):
            heads, points = self.fused_heads, card.points_with_priors
            inputs = np.hstack([cells, card.coding.cells(priors, side)])
        outputs, labels = heads.logits(inputs), slice(len(card.boxed), -SHAPE)

        boxes = found_boxes(outputs[:, : len(card.boxed)], outputs[:, -SHAPE:])
        best = np.array([boxes.of(each).scores[0] for each in range(len(card.boxed))])
        scores = np.r_[best, special.expit(outputs[:, labels].mean(axis=0))]
        boxes = boxes[boxes.scores >= np.minimum(best, _LEAST_BOX_SCORE)[boxes.conditions]]
        # A label's logit is linear in the mean of the cells, so its gradient is the head's weights.
        weighted = cells @ heads.coefficients[: cells.shape[1], labels]
        evidence = weighted.clip(min=0).T.reshape(-1, side, side)
        unfamiliar = bool(self.familiarity.unfamiliar(pooled)) if self.familiarity else None
        return Findings(scores, boxes, evidence, points, heads is self.fused_heads, unfamiliar)

    def save(self, folder: Path) -> None:
        tensors = self.backbone.weights | (self.familiarity.tensors() if self.familiarity else {})
        for name, heads in (("heads", self.heads), ("fused_heads", self.fused_heads)):
            if heads:
                tensors |= {f"{name}.coefficients": heads.coefficients, f"{name}.bias": heads.bias}
        write_model(folder, KIND, VERSION, self.card, tensors)

    @cached_property
    def _engine(self) -> Engine:
        return Engine(self.backbone, 1, with_maps=True)


def load_examiner(folder: PathLike) -> Examiner:
    """Open a folder that the `oralcam` recipe wrote. No code in it is run."""
    card = read_card_as(Card, folder, KIND, VERSION)
    tensors = read_tensors(folder, card.hashes)

    def heads(name: str) -> Head:
        return Head(tensors.pop(f"{name}.coefficients"), tensors.pop(f"{name}.bias"))

    alone, fused = heads("heads"), heads("fused_heads") if "fused_heads.bias" in tensors else None
    familiarity = Familiarity.pop_from(tensors)
    return Examiner(card, Backbone(card.preprocessing, tensors), alone, fused, familiarity)
