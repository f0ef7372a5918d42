"""One model or a mean ensemble of several, read in the same way."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from operator import or_
from pathlib import Path

import numpy as np
import pandas as pd
from pydantic import Field

from classifiers.models.card import Card, Threshold
from classifiers.models.familiarity import ensemble_unfamiliar
from classifiers.models.model import read_card
from classifiers.models.slides.model import SlideModel, load_slide_model
from tiletrial_core.errors import InputError
from tiletrial_core.files import MEGABYTE, PathLike
from tiletrial_core.folders import folder_kind, open_folder
from tiletrial_core.names import ENSEMBLE, SLIDE_ENSEMBLE
from tiletrial_core.scores import SCORE
from tiletrial_core.settings import Settings, read_settings

KIND, VERSION = ENSEMBLE, 2
SLIDE_VERSION = 1
NAME = "ensemble"
CARD_FILE, MEMBERS_FOLDER = "ensemble.json", "members"
MAX_MEMBERS = 20


class EnsembleCard(Settings):
    """The members are copies, in folders numbered from 1."""

    members: int = Field(ge=2, le=MAX_MEMBERS)
    thresholds: dict[str, Threshold]


@dataclass(frozen=True)
class Members:
    """The models whose probabilities are averaged, and the thresholds for that mean."""

    name: str
    cards: dict[Path, Card]
    thresholds: dict[str, Threshold]

    @property
    def first(self) -> Card:
        """The member that explains. All have its classes."""
        return next(iter(self.cards.values()))


def read_members(folder: PathLike) -> Members:
    """What a folder from `train` or from `ensemble` holds."""
    if folder_kind(folder) != KIND:
        card = read_card(folder)
        return Members(card.name, {Path(folder).resolve(): card}, card.thresholds)
    folders, thresholds = _members_of(folder, KIND, VERSION)
    return Members(NAME, {member: read_card(member) for member in folders}, thresholds)


def read_slide_members(folder: PathLike) -> tuple[str, list[SlideModel], dict[str, Threshold]]:
    """The name, the models and the thresholds of a slide model, or of an ensemble of them."""
    if folder_kind(folder) != SLIDE_ENSEMBLE:
        model = load_slide_model(folder)
        return model.card.name, [model], model.card.thresholds
    folders, thresholds = _members_of(folder, SLIDE_ENSEMBLE, SLIDE_VERSION)
    return NAME, [*map(load_slide_model, folders)], thresholds


def _members_of(
    folder: PathLike, kind: str, version: int
) -> tuple[list[Path], dict[str, Threshold]]:
    open_folder(folder, kind, version)
    path = Path(folder, CARD_FILE)
    if not path.exists():
        raise InputError(f"{folder} is unfinished. Run the same `tiletrial ensemble` again.")
    own = read_settings(EnsembleCard, path, MEGABYTE, "Run `tiletrial ensemble` again.")
    folders = [Path(folder, MEMBERS_FOLDER, str(n + 1)).resolve() for n in range(own.members)]
    return folders, own.thresholds


def mean_scores(tables: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """The first table, with the mean of the scores that all give its rows, and joint marks."""
    mean, columns = tables[0].copy(), [name for name in tables[0] if name.startswith(SCORE)]
    mean[columns] = np.mean([table[columns] for table in tables], axis=0).round(9)
    if "calibrated" in mean and "answer" in mean:
        mean["answer"] = mean[columns].idxmax(axis=1).str.removeprefix(SCORE)
    if "unfamiliar_share" in mean:
        shares = [table["unfamiliar_share"].astype(float) for table in tables]
        mean["unfamiliar_share"] = np.mean(shares, axis=0).round(4)
    if "seen" in mean:
        mean["seen"] = reduce(or_, (table["seen"].astype("boolean").array for table in tables))
        marks = [
            x["unfamiliar"].to_numpy(object, na_value=None) for x in tables if "unfamiliar" in x
        ]
        joint = [*map(ensemble_unfamiliar, zip(*marks, strict=True))] or [None] * len(mean)
        mean["unfamiliar"] = pd.array(joint, "boolean")
    return mean
