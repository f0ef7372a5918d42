"""A frozen model on labelled slides that it never met: which slides count, and how it does."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from classifiers.data.identifiers import identifiers
from classifiers.data.metadata import find_column, site_columns
from classifiers.evaluation.metrics import GRADE_TITLES, grade_metrics
from classifiers.evaluation.reliability import calibration_figures
from classifiers.evaluation.triage import Calls
from classifiers.models.card import Threshold
from classifiers.recipes.recipe import PatientRule
from classifiers.recipes.tasks import Task
from tiletrial_core.names import name_key
from tiletrial_core.scores import SCORE
from tiletrial_core.stats.uncertainty import Interval, Units

UNLABELLED, SEEN = "No label", "The slide or its patient is in the training set"
OTHER_LABEL, FAILED = "A label that is none of the model's classes", "Could not be scored"
COPY = "A copy of a counted slide, or one of copies with different labels"

_AT_A_THRESHOLD = ("Sensitivity", "Specificity", "PPV", "NPV")


@dataclass(frozen=True)
class SlideRule:
    """What training fixed about a model's slide scores.

    `ordered` classes are grades, lowest first, and a grade's threshold is for that grade or higher.
    A model that is not `calibrated` for slides has thresholds that were chosen for tiles.
    """

    name: str
    classes: Sequence[str]
    positives: Sequence[str]
    thresholds: Mapping[str, Threshold]
    calibrated: bool
    ordered: bool = False
    task: Task = field(default_factory=dict)
    subgroups: Sequence[str] = ()

    @property
    def targets(self) -> list["Target"]:
        if not self.ordered:
            return [Target(name, [name], self.thresholds.get(name)) for name in self.positives]
        return [
            Target(name + " or higher" * (len(higher) > 1), higher, self.thresholds.get(name))
            for rank, name in enumerate(self.classes)
            if rank and (higher := self.classes[rank:])
        ]


@dataclass(frozen=True)
class Target:
    """One question of yes or no: is the slide of one of these classes?"""

    title: str
    classes: Sequence[str]
    threshold: Threshold | None


@dataclass(frozen=True)
class Validation:
    """A slide score table with `tiles`, `unfamiliar_tiles`, `group` and each reason in `left_out`.

    A `group` is a patient or, if none is named, a slide with its copies.
    """

    everything: pd.DataFrame
    rule: SlideRule

    @classmethod
    def of(cls, scores: pd.DataFrame, rule: SlideRule) -> "Validation":
        text = scores.reindex(columns=["label", "patient", "slide_checksum"], fill_value="")
        reasons = {
            SEEN: scores["seen"].fillna(False).to_numpy(bool),
            UNLABELLED: (scores["truth"] == "") & (text["label"] == ""),
            OTHER_LABEL: scores["truth"] == "",
            FAILED: scores[SCORE + rule.classes[0]].isna(),
        }
        slides = "\n" + text["slide_checksum"].mask(text["slide_checksum"] == "", scores["case"])
        usable = slides[~np.any([*reasons.values()], axis=0)]
        conflicting = scores["truth"][usable.index].groupby(usable).transform("nunique") > 1
        reasons[COPY] = scores.index.isin(usable.index[usable.duplicated() | conflicting])
        left_out = np.select([*reasons.values()], [*reasons], "")
        patients = identifiers(text["patient"])
        groups = patients.mask(patients == "", slides)
        return cls(scores.assign(**text, left_out=left_out, group=groups), rule)

    @property
    def rows(self) -> pd.DataFrame:
        """The slides that count."""
        return self.everything[self.everything["left_out"] == ""]

    @property
    def units(self) -> Units:
        return Units.of(len(self.rows), self.rows["group"])

    @property
    def truth(self) -> np.ndarray:
        return pd.Index(self.rule.classes).get_indexer(self.rows["truth"])

    @property
    def scores(self) -> np.ndarray:
        return self.rows[[SCORE + name for name in self.rule.classes]].to_numpy(float)

    @property
    def subgroups(self) -> list[str]:
        """The columns of sites, and those that the recipe names."""
        named = (find_column(self.everything, name) for name in self.rule.subgroups)
        return [*dict.fromkeys([*site_columns(self.everything), *filter(None, named)])]

    def by(self, column: str) -> dict[str, "Validation"]:
        """Each subgroup's slides, under the first of its spellings."""
        rows = self.rows
        return {
            own[column].iloc[0] or "(unknown)": Validation(own, self.rule)
            for _, own in rows.groupby(rows[column].map(name_key))
        }

    def slides(self, target: Target) -> Calls:
        rows = self.rows
        scores = rows[[SCORE + name for name in target.classes]].sum(axis=1).clip(0, 1)
        table = rows[["case", "group"]].assign(
            positive=rows["truth"].isin(target.classes), score=scores
        )
        return _called(table, target.threshold.image if target.threshold else None)

    def patients(self, target: Target) -> Calls:
        """A patient is positive if any slide is. One with a slide that failed is left out."""
        (rule, limit), slides = self.patient_rule(target), self.slides(target).rows
        failed = self.everything["group"][self.everything["left_out"] == FAILED]
        each = slides[~slides["group"].isin(failed)].groupby("group", as_index=False)
        table = each.agg(positive=("positive", "any"), score=("score", rule))
        return _called(table, limit)

    def patient_rule(self, target: Target) -> tuple[PatientRule, float | None]:
        """How slides make a patient's score, and its threshold: by default, any positive slide."""
        limit = target.threshold
        if limit and limit.patient is not None and self.rule.calibrated:
            return limit.rule, limit.patient
        return "max", limit.image if limit else None

    def unfamiliar(self) -> Interval:
        """The share of all tiles that are unlike the training tiles, where the model can tell."""
        marked = self.rows["unfamiliar_tiles"].to_numpy(float, na_value=np.nan)
        tiles = self.rows["tiles"].to_numpy(float) * ~np.isnan(marked)
        units = self.units
        share = units.ratio(units.sums(np.nan_to_num(marked)), units.sums(tiles))
        return share.interval().bounded()

    def agreement(self) -> dict[str, Interval]:
        """Of the likeliest class with the label."""
        true, given, units = self.truth, self.scores.argmax(axis=1), self.units
        figures = {"Accuracy": units.mean(1.0 * (true == given)).interval().bounded()}
        if self.rule.ordered:
            graded = grade_metrics(true, given, units)
            figures |= {GRADE_TITLES[name]: figure for name, figure in graded.items()}
        return figures


def figures_of(calls: Calls) -> dict[str, Interval]:
    """Discrimination, the calls if there is a threshold, and calibration."""
    rows = calls.rows
    found = calls.figures()
    wanted = ("AUC", *_AT_A_THRESHOLD * bool(rows["called"].notna().any()))
    stated = calibration_figures(rows["positive"].to_numpy(), rows["score"].to_numpy(), calls.units)
    return {title: found[title] for title in wanted} | stated


def _called(table: pd.DataFrame, limit: float | None) -> Calls:
    return Calls(table.assign(called=np.nan if limit is None else 1.0 * (table["score"] >= limit)))
