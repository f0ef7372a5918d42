"""A model's card: all that is known about it, apart from its tensors."""

from importlib.metadata import version
from typing import Any, Literal, get_args

import numpy as np
import pandas as pd
from pydantic import Field

from classifiers.data.dataset import Dataset
from classifiers.data.metadata import Column
from classifiers.models.training_set import TrainingSet
from classifiers.networks.architectures import Layout
from classifiers.networks.engines import Precision, precisions_here
from classifiers.recipes.recipe import Decisions, PatientRule
from tiletrial_core.settings import Settings, validated
from wsi.options import Stain, TileOptions, parse_filters

# Tiles whose widths differ by more than this factor are of different magnifications.
SCALE_TOLERANCE = 1.25


def stain_of(colour: str) -> Stain | None:
    """The normalisation that a cell of a case table's `colour` column names."""
    return next((method for method in get_args(Stain) if method in colour.split("+")), None)


class Scale(Settings):
    """How the training tiles were cut, as far as the case table tells.

    `microns` is the range of their widths, `colour` any conversion that `tile` applied, and
    `filters` the filters that it was given.
    """

    tile_size: int
    mpp: float | None = None
    microns: tuple[float, float] | None = None
    colour: str = ""
    filters: str = ""

    @property
    def stain(self) -> Stain | None:
        return stain_of(self.colour)

    @classmethod
    def of(cls, dataset: Dataset) -> "Scale":
        size, widths = int(np.median(dataset.sides)), dataset.microns.dropna()
        conversions = dataset.cases.get("colour", pd.Series(dtype=str))
        conversions = conversions[conversions.str.match("srgb|macenko|reinhard")]
        return cls(
            tile_size=size,
            mpp=widths.median() / size if len(widths) else None,
            microns=(widths.min(), widths.max()) if len(widths) else None,
            colour=max(conversions.unique(), key=len, default=""),
            filters=_loosest_filters(dataset.cases),
        )


def _loosest_filters(cases: pd.DataFrame) -> str:
    """The filters that all the tiles of a table passed. Only `tile` gives cases an `extent`."""
    if not {"extent", "filters"} <= {*cases}:
        return ""
    used = pd.DataFrame([parse_filters(cell) for cell in cases["filters"].unique()])
    return TileOptions(**used.dropna(axis="columns").min().to_dict()).filters


class Validated(Settings):
    """How right and how well calibrated a model is on validation cases. One class gives no AUC."""

    cases: int
    auc: float | None
    accuracy: float
    log_loss: float
    calibration_error: float


class PrecisionTrial(Settings):
    """A precision on validation cases: its agreement with float32, and the figures of both.

    Format 1 has only the agreement.
    """

    precision: Precision
    cases: int
    auc_change: float
    same_top_class: float
    close_probabilities: float
    passed: bool
    own: Validated | None = None
    float32: Validated | None = None


class EncoderTrial(Settings):
    """An encoder that training tried, on the same validation cases as the others."""

    name: str
    validated: Validated


class Threshold(Settings):
    """The probability from which an image, or a patient scored by `rule`, is called positive."""

    image: float
    patient: float | None = None
    # Format 1 names no rule, and its thresholds were all validated for the mean.
    rule: PatientRule = "mean"


def _versions() -> dict[str, str]:
    return {name: version(name) for name in ("tiletrial", "keras", "openvino", "numpy")}


class BaseCard(Settings):
    """What every kind of model records. `recipe` stays as the training release wrote it."""

    name: str
    recipe: dict[str, Any]
    seed: int
    hashes: dict[str, str]
    versions: dict[str, str] = Field(default_factory=_versions)
    trained_on: TrainingSet

    @property
    def decisions(self) -> Decisions:
        # A recipe of format 1 names no rule, and took the mean.
        stored = {"patient_score": "mean"} | self.recipe.get("decisions", {})
        return validated(Decisions, stored, f"The recipe of {self.name}")


class Card(BaseCard):
    """A classifier's card. `validated` is in float32, and missing from format 1."""

    preprocessing: Layout
    classes: tuple[str, ...]
    views: Literal[1, 2, 4, 8]
    scale: Scale
    precision: Precision
    precision_trials: tuple[PrecisionTrial, ...]
    validated: Validated | None = None
    encoder_trials: tuple[EncoderTrial, ...] = ()
    metadata: tuple[Column, ...] = ()
    thresholds: dict[str, Threshold] = Field(default_factory=dict)

    @property
    def takes_slides(self) -> bool:
        return not (self.preprocessing.framing or self.metadata)

    def fastest_precision(self) -> Precision:
        """The fastest precision that passed validation and that this machine computes in."""
        passed = {"float32", *(trial.precision for trial in self.precision_trials if trial.passed)}
        return [precision for precision in precisions_here() if precision in passed][-1]
