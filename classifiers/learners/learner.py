"""What every method of fitting has in common."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from pkgutil import resolve_name

import numpy as np

from classifiers.dataset import Dataset
from classifiers.heads import Head
from classifiers.images import read_image
from classifiers.networks.architectures import Encoder
from classifiers.recipe import Recipe
from classifiers.splits import Split
from classifiers.streams import ahead
from tiletrial_core.executor import cores

ROWS_AT_ONCE = 512

# Named, not imported, so that a method that needs no Keras never loads it.
_LEARNERS = {
    "fine-tune": "classifiers.learners.fine_tuning:FineTuner",
    "frozen": "classifiers.learners.frozen:FrozenLearner",
}


@dataclass(frozen=True)
class Fit:
    """A fitted model, not yet calibrated.

    `held_out` pairs validation cases with a head that was fitted without them. `curve` has one
    record for each candidate, such as an epoch; its first key names the candidate.
    """

    encoder: Encoder
    head: Head
    held_out: list[tuple[np.ndarray, Head]]
    curve: list[dict[str, float]] = field(default_factory=list)


@dataclass
class Learner(ABC):
    """Fits splits of one dataset. It keeps in `work` whatever lets it go on after a kill."""

    dataset: Dataset
    recipe: Recipe
    encoder: Encoder
    seed: int
    work: Path

    @abstractmethod
    def fit(self, split: Split) -> Fit:
        """Fit a model. The split's test cases have no say in it."""

    @abstractmethod
    def features(self, encoder: Encoder, rows: np.ndarray) -> Iterator[np.ndarray]:
        """A fitted encoder's float32 features, in blocks of rows."""

    @abstractmethod
    def seconds(self, split: Split) -> tuple[float, float]:
        """From a short trial: the time that all fits share, and the time for each."""

    def checkpoint(self, split: Split) -> Path:
        """Where a fit keeps its state until its outcome is saved."""
        return self.work / f"{split.name}.safetensors"

    def images(self, rows: np.ndarray) -> Iterator[np.ndarray]:
        read = partial(read_image, size=self.recipe.network.size)
        return ahead(read, self.dataset.paths(rows), cores())

    def class_weights(self, split: Split) -> np.ndarray:
        return self.dataset.class_weights(split.train, self.recipe.balance_classes)


def make_learner(
    dataset: Dataset, recipe: Recipe, encoder: Encoder, seed: int, work: Path
) -> Learner:
    work.mkdir(parents=True, exist_ok=True)
    return resolve_name(_LEARNERS[recipe.method])(dataset, recipe, encoder, seed, work)
