"""Thresholds from validation cases, and how well they refer test images and patients."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from classifiers.evaluation.referrals import LEFT_OUT, patient_scores
from classifiers.models.card import Threshold
from classifiers.recipes.recipe import Decisions
from tiletrial_core.errors import InputError
from tiletrial_core.names import name_key, sounds_negative
from tiletrial_core.scores import SCORE
from tiletrial_core.stats.decisions import decision_metrics
from tiletrial_core.stats.roc import delong_auc, jackknife_auc, roc_curve
from tiletrial_core.stats.uncertainty import Interval, Statistic, Units

Level = Literal["image", "patient"]

# Marks a column of the user's, whatever it is called.
SUBGROUP = "by_"


def positive_classes(classes: Sequence[str], how: Decisions, ordered: bool = False) -> list[str]:
    """The classes that must not be missed: those named, or all that do not sound harmless.

    Of `ordered` grades, these are all but the lowest.
    """
    spelling = {name_key(name): name for name in classes}
    if wrong := [name for name in how.positive if name_key(name) not in spelling]:
        raise InputError(
            f"[decisions] positive names {wrong[0]!r}, but the classes are {', '.join(classes)}."
        )
    positive = [key for key in spelling if not sounds_negative(key, classes)]
    positive = [*spelling][1:] if ordered else positive
    return [spelling[key] for key in [*map(name_key, how.positive)] or positive or spelling]


def threshold_for(sensitivity: float, positive: np.ndarray, scores: np.ndarray) -> float:
    """The highest threshold that catches this share of the positives; NaN if there are none."""
    if not np.any(positive):
        return np.nan
    curve = roc_curve(positive, scores)
    return float(curve.thresholds[np.argmax(curve.sensitivity >= sensitivity - 1e-9)])


def relaxed(limit: float, positive: np.ndarray, scores: np.ndarray) -> float:
    """A threshold lowered as far as calls no further negative: to the middle of the gap above it.

    >>> relaxed(0.9, np.array([False, True, True]), np.array([0.25, 0.75, 0.9]))
    0.5
    """
    if not len(below := scores[~positive & (scores < limit)]):
        return limit
    return float(below.max() + scores[scores > below.max()].min()) / 2


@dataclass(frozen=True)
class Calls:
    """Test images or patients: whether each is `positive`, its `score`, and what it was `called`.

    `called` is 0 or 1, and NaN where a fold's validation cases gave no threshold.
    """

    rows: pd.DataFrame

    @property
    def units(self) -> Units:
        return Units.of(len(self.rows), self.rows["group"])

    @property
    def right(self) -> np.ndarray:
        return (self.rows["called"] == self.rows["positive"]).to_numpy()

    def auc(self) -> Statistic:
        """With DeLong's variance or, where rows depend on each other, the jackknife's."""
        columns, units = (self.rows["positive"], self.rows["score"]), self.units
        return jackknife_auc(*columns, units) if units.clustered else delong_auc(*columns)

    def figures(self) -> dict[str, Interval]:
        """The AUC, and the quality of the calls, with 95% intervals."""
        positive, called = self.rows["positive"].to_numpy(), self.rows["called"].to_numpy()
        votes = np.column_stack([1 - called, called])
        metrics = dict(decision_metrics(positive.astype(int), votes, ("no", "yes"), self.units))
        keys = {
            "Sensitivity": "sensitivity_yes",
            "Specificity": "specificity_yes",
            "PPV": "precision_yes",
            "NPV": "npv_yes",
            "F1": "f1_yes",
            "Balanced accuracy": "macro_sensitivity",
        }
        statistics = {"AUC": self.auc()} | {title: metrics[key] for title, key in keys.items()}
        return {title: each.interval().bounded() for title, each in statistics.items()}


@dataclass(frozen=True)
class Triage:
    """Every split's validation and test scores, and how to decide on them.

    `folds` has `split`, `part`, `case`, `group`, `truth`, the scores, any `subgroups`, and
    `patient` where splits kept patients or slides whole. Images with a reason in `left_out` are
    excluded from a patient's score. The last split is the saved model's. Of `ordered` classes,
    each is called together with those above it. `noun` is what the level "image" stands for.
    """

    folds: pd.DataFrame
    classes: tuple[str, ...]
    how: Decisions
    ordered: bool = False
    noun: Literal["image", "slide"] = "image"

    @property
    def subgroups(self) -> list[str]:
        return [column for column in self.folds if column.startswith(SUBGROUP)]

    @property
    def positives(self) -> list[str]:
        return positive_classes(self.classes, self.how, self.ordered)

    @property
    def levels(self) -> list[Level]:
        return ["image", "patient"] if "patient" in self.folds else ["image"]

    @property
    def _left_out(self) -> pd.Series:
        return self.folds.get(LEFT_OUT, pd.Series("", self.folds.index))

    def called_with(self, name: str) -> tuple[str, ...]:
        """The classes that a call of this one is right for."""
        return self.classes[self.classes.index(name) :] if self.ordered else (name,)

    def reporting_level(self, name: str) -> Level:
        """Patients, unless all of them have the class somewhere, as annotated slides tend to."""
        differ = self._rows(name, "patient", "test")["positive"].nunique() > 1
        return self.levels[-1] if differ else "image"

    def calls(self, name: str, level: Level, by: str | None = None) -> Calls:
        """Each fold's test cases, called with that fold's threshold. `by` becomes `subgroup`."""
        tests = self._rows(name, level, "test", by)
        limits = tests["split"].map(self._limits(name, level)).astype(float)
        called = (tests["score"] >= limits).astype(float).mask(limits.isna())
        return Calls(tests.assign(called=called))

    def test_patients(self, scores: pd.DataFrame) -> pd.DataFrame | None:
        """The patients of the test cases' score table, scored as their thresholds assume."""
        reasons = self._left_out[self.folds["part"] == "test"]
        by_case = reasons.set_axis(self.folds["case"][reasons.index])
        images = scores.assign(**{LEFT_OUT: scores["case"].map(by_case)})
        grades = self.classes if self.ordered else ()
        return patient_scores(images, self.positives, self.how.patient_score, grades)

    def thresholds(self) -> dict[str, Threshold]:
        """The saved model's thresholds, for the classes that its validation cases hold."""
        last, found = self.folds["split"].iloc[-1], {}
        for name in self.positives:
            limits = {level: self._limits(name, level).get(last, np.nan) for level in self.levels}
            finite = {level: limit for level, limit in limits.items() if np.isfinite(limit)}
            if "image" in finite:
                found[name] = Threshold(**finite, rule=self.how.patient_score)
        return found

    def _limits(self, name: str, level: Level) -> dict[str, float]:
        limits = {}
        for split, rows in self._rows(name, level, "validation").groupby("split"):
            columns = rows["positive"].to_numpy(bool), rows["score"].to_numpy()
            limit = threshold_for(self.how.sensitivity, *columns)
            # Slides often separate fully, and then the highest would miss cancers for no gain.
            limits[str(split)] = relaxed(limit, *columns) if self.noun == "slide" else limit
        return limits

    def _rows(self, name: str, level: Level, part: str, by: str | None = None) -> pd.DataFrame:
        folds = self.folds[self.folds["part"] == part]
        rows = folds[["split", "group"]].assign(
            positive=folds["truth"].isin(self.called_with(name)),
            score=folds[[SCORE + x for x in self.called_with(name)]].sum(axis=1, skipna=False),
            subgroup=folds[by] if by else "",
        )
        if level == "image":
            return rows
        # Where no patient is named, repeat shots or a lone image stand for one.
        usable = rows["score"].where(self._left_out == "")
        each = rows.assign(patient=folds.get("patient", ""), score=usable).groupby(
            ["split", "group", "patient", "subgroup"]
        )
        patients = each.agg(positive=("positive", "any"), score=("score", self.how.patient_score))
        return patients.dropna().reset_index()
