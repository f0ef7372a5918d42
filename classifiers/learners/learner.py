"""What every method of fitting has in common."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path

import numpy as np

from classifiers.data.dataset import Dataset
from classifiers.data.metadata import Column, describe, encode
from classifiers.data.splits import Split
from classifiers.images.framing import with_detail
from classifiers.images.samples import Sample, read_sample
from classifiers.models.familiarity import Familiarity
from classifiers.models.heads import Head
from classifiers.networks.architectures import Encoder
from classifiers.recipes.recipe import Recipe
from tiletrial_core.executor import cores
from tiletrial_core.streams import ahead

ROWS_AT_ONCE = 512
# A record for each candidate, such as an epoch, whose first key names the candidate.
Curve = list[dict[str, float]]


@dataclass(frozen=True)
class Fit:
    """A fitted model, not yet calibrated.

    `held_out` pairs validation cases with a head that was fitted without them. Only a fit
    whose scores are published learns its `familiarity`. `logits` are those heads' own of their
    cases, if fitting has them already.
    """

    encoder: Encoder
    head: Head
    held_out: list[tuple[np.ndarray, Head]]
    curve: Curve = field(default_factory=list)
    familiarity: Familiarity | None = None
    logits: np.ndarray | None = None


@dataclass
class Learner(ABC):
    """Fits splits of one dataset. It keeps in `work` whatever lets it go on after a kill."""

    dataset: Dataset
    recipe: Recipe
    encoder: Encoder
    seed: int
    work: Path

    def __post_init__(self) -> None:
        self.work.mkdir(parents=True, exist_ok=True)
        if photo := self.recipe.photo:
            framing = with_detail(photo, self.recipe.network.size, self.dataset.sides)
            layout = self.encoder.layout.model_copy(update={"framing": framing})
            self.encoder = replace(self.encoder, layout=layout)

    @abstractmethod
    def fit(self, split: Split) -> Fit:
        """Fit a model, without the split's test cases."""

    @abstractmethod
    def features(self, encoder: Encoder, rows: np.ndarray) -> Iterator[np.ndarray]:
        """A fitted encoder's float32 features, in blocks of rows."""

    @abstractmethod
    def seconds(self, split: Split) -> tuple[float, float]:
        """From a short trial: the time that all fits share, and the time for each."""

    def checkpoint(self, split: Split) -> Path:
        """Where a fit keeps its state until its outcome is saved."""
        return self.work / f"{split.name}.safetensors"

    @cached_property
    def columns(self) -> tuple[Column, ...]:
        """The metadata that the head takes after an image's features."""
        return describe(self.dataset.cases, self.recipe.metadata, self.dataset.name)

    @cached_property
    def metadata(self) -> np.ndarray:
        return encode(self.dataset.cases, self.columns, self.dataset.name)

    def samples(self, rows: np.ndarray) -> Iterator[Sample]:
        layout = self.encoder.layout
        read = partial(read_sample, size=layout.size, framing=layout.framing)
        for row, sample in zip(rows, ahead(read, self.dataset.paths(rows), cores()), strict=True):
            yield replace(sample, metadata=self.metadata[row])

    def images(self, rows: np.ndarray) -> Iterator[np.ndarray]:
        return (sample.pixels for sample in self.samples(rows))

    def class_weights(self, split: Split) -> np.ndarray:
        """How much more than its share each class counts, whether by weights or by sampling."""
        balanced = self.recipe.balance_classes or self.recipe.training.sampling != "once"
        return self.dataset.class_weights(split.train, balanced)
