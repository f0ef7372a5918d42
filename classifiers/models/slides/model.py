"""A slide model's folder: a card in JSON and tensors in safetensors. Neither can hold code."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from pydantic import Field

from classifiers.features.spaces import FeatureSpace
from classifiers.models.card import BaseCard, Threshold, Validated
from classifiers.models.model import read_card_as, read_tensors, write_model
from classifiers.models.slides.classifier import SlideClassifier
from classifiers.recipes.recipe import Network
from tiletrial_core.errors import InputError
from tiletrial_core.files import PathLike
from tiletrial_core.names import SLIDE_MODEL
from tiletrial_core.report import Block, DataTable, Finding, Shown
from tiletrial_core.settings import Settings

KIND, VERSION = SLIDE_MODEL, 1


class Cutting(Settings):
    """How to make a model's features from a slide. The encoder is named, and not copied."""

    network: Network
    size: int
    mpp: float | None


class SlideCard(BaseCard):
    """If `ordered`, classes are grades from the lowest, and a threshold is for one or higher."""

    classes: tuple[str, ...]
    ordered: bool
    positives: tuple[str, ...] = Field(min_length=1)
    features: FeatureSpace
    cutting: Cutting | None
    validated: Validated
    thresholds: dict[str, Threshold]

    @property
    def is_positive(self) -> np.ndarray:
        return np.isin(self.classes, self.positives)


@dataclass(frozen=True, repr=False)
class SlideModel(Shown):
    """A trained, calibrated classifier of whole slides."""

    card: SlideCard
    classifier: SlideClassifier

    def score(self, features: np.ndarray) -> pd.Series:
        """Each class's probability for one slide, from a row of features for each of its tiles."""
        probabilities = self.classifier.probabilities(self._checked(features))
        return pd.Series(probabilities, self.card.classes)

    def evidence(self, features: np.ndarray) -> pd.DataFrame:
        """Each tile's evidence for each class, from 0 to 1, as the overlays show it."""
        values = self.classifier.evidence(self._checked(features), self.card.is_positive)
        return pd.DataFrame(values, columns=self.card.classes)

    def save(self, folder: Path) -> None:
        write_model(folder, KIND, VERSION, self.card, self.classifier.tensors())

    def _checked(self, features: np.ndarray) -> np.ndarray:
        tiles, space = np.asarray(features, np.float32), self.card.features
        if tiles.shape[1:] != (space.width,) or not len(tiles) or not np.isfinite(tiles).all():
            raise InputError(
                f"The features have the shape {tiles.shape}. Give a row of finite numbers for each "
                f"tile, from {space.describe()}."
            )
        return tiles

    def _blocks(self) -> Sequence[Block]:
        card = self.card
        facts = {
            "Recipe": card.recipe["name"],
            "Takes": card.features.describe(),
            "Slides trained on": f"{card.validated.cases:,}",
            "Validation accuracy": f"{card.validated.accuracy:.3f}",
            **{f"Threshold for {name}": f"{at.image:.3f}" for name, at in card.thresholds.items()},
        }
        rows = [{"Fact": fact, "Value": value} for fact, value in facts.items()]
        classes = (" < " if card.ordered else ", ").join(card.classes)
        return [
            Finding(f"A model of slides: {classes}."),
            DataTable("The model", rows, name="model"),
        ]

    def __repr__(self) -> str:
        return f"SlideModel({self.card.name!r}, classes={self.card.classes})"


def read_slide_card(folder: PathLike) -> SlideCard:
    return read_card_as(SlideCard, folder, KIND, VERSION)


def load_slide_model(folder: PathLike) -> SlideModel:
    """Open a slide model's folder. Its tensors are checked against the card, and no code is run.

    >>> model = load_slide_model("slide-model")
    >>> model.score(np.zeros((1000, model.card.features.width))).idxmax()
    'benign'
    """
    card = read_slide_card(folder)
    return SlideModel(card, SlideClassifier.from_tensors(read_tensors(folder, card.hashes)))
