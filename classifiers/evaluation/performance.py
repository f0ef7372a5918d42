"""A model's figures on test cases, and the finding with which its report and summary begin."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from classifiers.data.dataset import Dataset
from classifiers.evaluation.metrics import (
    HEADLINE,
    all_metrics,
    bounded,
    grade_metrics,
    with_interval,
)
from tiletrial_core.report import printed
from tiletrial_core.stats.decisions import decision_metrics
from tiletrial_core.stats.uncertainty import Interval, Statistic, Units, mean_of


@dataclass(frozen=True)
class Performance:
    """`all_metrics`, and as the `baseline` the accuracy of always answering the `commonest`.

    Only grades have `graded`, their `grade_metrics`.
    """

    classes: tuple[str, ...]
    cases: int
    metrics: dict[str, Statistic]
    commonest: str
    baseline: Statistic
    graded: dict[str, Interval] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        labels: np.ndarray,
        scores: np.ndarray,
        classes: Sequence[str],
        groups: np.ndarray,
        ordered: bool = False,
    ) -> "Performance":
        commonest, answers = int(np.bincount(labels).argmax()), np.zeros(scores.shape)
        answers[:, commonest] = 1
        units = Units.of(len(labels), groups)
        always = dict(decision_metrics(labels, answers, classes, units))
        metrics = all_metrics(labels, scores, classes, groups)
        found = cls(tuple(classes), len(labels), metrics, classes[commonest], always["accuracy"])
        return replace(
            found, graded=grade_metrics(labels, scores.argmax(axis=1), units) if ordered else {}
        )

    @classmethod
    def on(cls, dataset: Dataset, rows: np.ndarray, scores: np.ndarray) -> "Performance":
        """Of the scores of some of a dataset's rows."""
        labels, groups = dataset.labels[rows], dataset.groups[rows]
        return cls.of(labels, scores, dataset.classes, groups, dataset.ordered)

    @classmethod
    def mean(cls, runs: Sequence["Performance"]) -> "Performance":
        """Over models that were tested on the same cases."""
        means = {name: mean_of([run.metrics[name] for run in runs]) for name in runs[0].metrics}
        return replace(runs[0], metrics=means, graded=runs[0].graded if len(runs) == 1 else {})

    @property
    def recalls(self) -> dict[str, Statistic]:
        return {name: self.metrics[f"sensitivity_{name}"] for name in self.classes}

    @property
    def against_baseline(self) -> str:
        """How the accuracy compares, by the interval of the paired difference."""
        gain = (self.metrics["accuracy"] - self.baseline).interval()
        if gain.estimate < 1e-9:
            return "no better"
        return "not clearly better" if gain.low <= 0 else "better"

    def intervals(self) -> dict[str, Interval]:
        """The headline figures, `recall_<class>` for each class, and any figures of grades."""
        figures = {name: self.metrics[key] for name, key in HEADLINE.items()}
        figures |= {f"recall_{name}": recall for name, recall in self.recalls.items()}
        return {name: each.interval().bounded() for name, each in figures.items()} | self.graded

    def finding(self) -> str:
        """Recalls come first: accuracy alone can be high in a model that misses a rare class."""
        recalls = "; ".join(f"{name} {bounded(each)}" for name, each in self.recalls.items())
        auc, accuracy = (bounded(self.metrics[name]) for name in ("macro_auc", "accuracy"))
        kappa = self.graded.get("weighted_kappa")
        return (f"The quadratic weighted kappa is {with_interval(kappa)}. " if kappa else "") + (
            f"Recall on {self.cases:,} test cases: {recalls}. The AUC is {auc}. The accuracy is "
            f"{accuracy}, which is {self.against_baseline} than always answering the commonest "
            f"class, {self.commonest} ({printed(float(self.baseline.value))})."
        )
