"""A finished training run, and its headline figures."""

import math
from dataclasses import dataclass
from functools import cached_property

from classifiers.photos.oralcam.evaluation import Outcome, Readings
from classifiers.photos.oralcam.examples import Examples
from classifiers.photos.oralcam.model import Card
from classifiers.recipe import Recipe
from classifiers.reports.training import with_interval
from classifiers.splits import Split
from tiletrial_core.report import printed
from tiletrial_core.uncertainty import Interval, Statistic, mean_of


@dataclass(frozen=True)
class Run:
    """`alone` and `told` hold the test photographs of all splits, without and with priors."""

    recipe: Recipe
    splits: list[Split]
    split_words: str
    outcomes: list[Outcome]
    alone: Readings
    told: Readings

    @property
    def examples(self) -> Examples:
        return self.told.examples

    @property
    def card(self) -> Card:
        return self.outcomes[-1].examiner.card

    @cached_property
    def paired(self) -> tuple[Readings, Readings] | None:
        """The test photographs whose priors were used, read without them and with them."""
        used = [each.used_priors for each in self.told.findings]
        return (self.alone.where(used), self.told.where(used)) if any(used) else None

    @cached_property
    def gains(self) -> dict[str, Statistic]:
        """The rise in AUC from priors, for each condition that has an AUC."""
        if not self.paired:
            return {}
        pairs = zip(self.card.conditions, *(each.aucs for each in self.paired), strict=True)
        return {name: told - alone for name, alone, told in pairs if not math.isnan(told.value)}

    def metrics(self) -> dict[str, Interval]:
        figures = {}
        for suffix, readings in (("", self.told), ("_alone", self.alone)):
            for name, auc in zip(self.card.conditions, readings.aucs, strict=True):
                figures[f"auc_{name}{suffix}"] = auc.interval().bounded()
            for name, value in zip(("map50", "map50_95"), readings.mean_precisions, strict=True):
                figures[name + suffix] = Interval(value)
        gains = list(self.gains.values())
        return figures | {"auc_gain": mean_of(gains).interval() if gains else Interval(0.0)}

    def finding(self) -> str:
        figures, card = self.metrics(), self.card
        aucs = ", ".join(
            f"{name} {printed(figures[f'auc_{name}'].estimate)}" for name in card.conditions
        )
        kind = "test photographs with synthetic marks" if card.synthetic else "test photographs"
        sentences = [f"AUC on {len(self.told.rows):,} {kind}: {aucs}."]
        if card.boxed:
            sentences.append(f"Boxes: mAP50 {printed(figures['map50'].estimate)}.")
        if self.gains:
            sentences.append(f"Priors change the mean AUC by {with_interval(figures['auc_gain'])}.")
        return " ".join(sentences)
