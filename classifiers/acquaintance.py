"""Whom a model has met, which decides the `seen` column."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd

from tiletrial_core.names import fold
from tiletrial_core.settings import Settings

_ALL = slice(None)


class Acquaintance(Settings):
    """Who and what a model met in training, validation or calibration.

    `slides` also has the names of their files, which is all that `predict` knows of a slide.
    `reused_slides` are names, such as `A1`, that a lab gave to the slides of several patients.
    """

    patients: tuple[str, ...]
    slides: tuple[str, ...]
    reused_slides: tuple[str, ...] = ()
    image_hashes: tuple[str, ...]

    @classmethod
    def of(
        cls, cases: pd.DataFrame, hashes: np.ndarray, rows: np.ndarray | slice = _ALL
    ) -> "Acquaintance":
        """What a model meets in these rows of a case table."""
        names = cases.reindex(columns=["patient", "slide", "source"], fill_value="")
        names["source"] = names["source"].map({x: Path(x).stem for x in names["source"].unique()})
        owners = names[names["patient"] != ""].drop_duplicates().melt("patient")
        patients_of_slide = owners.groupby("value")["patient"].nunique()
        met = names.iloc[rows].drop_duplicates()
        return cls(
            patients=_distinct(met["patient"]),
            slides=_distinct([*met["slide"], *met["source"]]),
            reused_slides=_distinct(patients_of_slide.index[patients_of_slide > 1]),
            image_hashes=_distinct(hashes[rows].astype(str).tolist()),
        )

    def __or__(self, other: "Acquaintance") -> "Acquaintance":
        return Acquaintance(**{name: _distinct(own + getattr(other, name)) for name, own in self})

    def seen(self, cases: pd.DataFrame, hashes: np.ndarray | None = None) -> np.ndarray:
        """For each case, whether its patient, its slide or its very file is among these."""
        names = cases.reindex(columns=["patient", "slide"], fill_value="")
        namesake = (names["patient"] != "") & _among(names["slide"], self.reused_slides)
        seen = _among(names["patient"], self.patients)
        seen |= _among(names["slide"], self.slides) & ~namesake
        if hashes is not None:
            same_file = pd.Index(hashes.astype(str)).isin(self.image_hashes)
            # A file that was met gives its patient away, whatever names the model knew them by.
            owners = names["patient"].mask(names["patient"] == "", "\n" + names["slide"])
            seen |= same_file | owners.isin(owners[same_file & (owners != "\n")])
        return seen.to_numpy()


def _distinct(names: Iterable[str]) -> tuple[str, ...]:
    return tuple(sorted(set(names) - {""}))


def _among(names: pd.Series, known: Iterable[str]) -> pd.Series:
    keys = set(map(fold, known))
    return names.isin([name for name in names.unique() if fold(name) in keys])
