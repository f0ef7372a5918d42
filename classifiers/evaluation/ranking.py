"""The statistics of a comparison: each variant's figures, and paired tests between variants."""

from dataclasses import dataclass
from itertools import combinations
from math import nan

import numpy as np
import pandas as pd

from classifiers.data.dataset import Dataset
from classifiers.evaluation.metrics import HEADLINE, macro_auc
from classifiers.evaluation.outcomes import Outcome, pooled_tests
from classifiers.evaluation.performance import Performance
from classifiers.learners.calibration import log_loss
from tiletrial_core.stats.paired import hedges_g, holm, wilcoxon_p
from tiletrial_core.stats.uncertainty import Interval, Statistic

_PAIR_COLUMNS = ["metric", "variant", "against", "runs", "difference", "low", "high"]
_PAIR_COLUMNS += ["wilcoxon_p", "hedges_g"]


@dataclass(frozen=True)
class Ranking:
    """Three tables, with the variants in order of their validation results.

    `runs` has a row for each variant and `repeat`: a seed with its folds' test cases pooled or,
    with a single seed, a fold. `variants` has a row for each variant and metric, and `pairs` for
    each metric and pair of variants. `tested` has each variant's mean over its seeds.
    """

    repeat: str
    runs: pd.DataFrame
    variants: pd.DataFrame
    pairs: pd.DataFrame
    tested: dict[str, Performance]

    @property
    def winner(self) -> str:
        return self.variants["variant"].iloc[0]

    def finding(self) -> str:
        means = self.runs[self.runs["variant"] == self.winner].mean(numeric_only=True)
        return (
            f"Best on validation data: {self.winner} (AUC {means['validation_auc']:.3f}). "
            + self.tested[self.winner].finding()
        )


def rank(
    dataset: Dataset, outcomes: dict[str, dict[int, list[Outcome]]], by_tile: bool = False
) -> Ranking:
    """Rank variants, given their outcomes by seed and fold, on validation AUC and then loss.

    A split `by_tile` says nothing of new patients, so its intervals are named for new tiles.
    """
    by_seed = len({seed for seeds in outcomes.values() for seed in seeds}) > 1
    repeat = "seed" if by_seed else "fold"
    records, tested = [], {}
    for variant, seeds in outcomes.items():
        tests = {seed: _performance(dataset, folds) for seed, folds in seeds.items()}
        tested[variant] = Performance.mean([*tests.values()])
        repeats = seeds if by_seed else {n: [x] for n, x in enumerate(seeds[min(seeds)], start=1)}
        for number, folds in repeats.items():
            test = tests[number] if by_seed else _performance(dataset, folds)
            figures = {name: float(test.metrics[key].value) for name, key in HEADLINE.items()}
            records.append(
                {"variant": variant, repeat: number, **_validation(dataset, folds), **figures}
            )
    runs = pd.DataFrame(records)
    validation = runs.groupby("variant")[["validation_auc", "validation_loss"]].mean().round(12)
    order = list(validation.sort_values(list(validation), ascending=[False, True]).index)
    tables = {name: runs.pivot(index=repeat, columns="variant", values=name) for name in HEADLINE}
    new = "new_tiles" if by_tile else "new_patients"
    variants = [
        {"variant": variant, "metric": name}
        | _described(tables[name][variant].dropna(), tested[variant].metrics[key], new)
        for variant in order
        for name, key in HEADLINE.items()
    ]
    pairs = pd.concat([_paired(name, table[order]) for name, table in tables.items()])
    return Ranking(repeat, runs, pd.DataFrame(variants), pairs.reset_index(drop=True), tested)


def _performance(dataset: Dataset, folds: list[Outcome]) -> Performance:
    return Performance.on(dataset, *pooled_tests(folds))


def _validation(dataset: Dataset, folds: list[Outcome]) -> dict[str, float]:
    labels = dataset.labels[np.concatenate([fold.validation_rows for fold in folds])]
    probabilities = np.concatenate([fold.validation for fold in folds])
    return {
        "validation_auc": macro_auc(labels, probabilities),
        "validation_loss": log_loss(np.log(probabilities.clip(min=1e-300)), labels),
    }


def _mean(values: pd.Series) -> Interval:
    return Interval.around(values.mean(), values.sem() ** 2, len(values) - 1)


def _described(values: pd.Series, over_cases: Statistic, new: str) -> dict[str, float]:
    from scipy.stats import shapiro

    over_runs, patients = _mean(values), over_cases.interval().bounded()
    testable = len(values) > 2 and np.ptp(values) > 1e-12
    return {
        "runs": len(values),
        "mean": over_runs.estimate,
        "sd": values.std(),
        "low": np.clip(over_runs.low, 0, 1),
        "high": np.clip(over_runs.high, 0, 1),
        f"{new}_low": patients.low,
        f"{new}_high": patients.high,
        "shapiro_p": shapiro(values).pvalue if testable else nan,
    }


def _paired(metric: str, table: pd.DataFrame) -> pd.DataFrame:
    """Every pair of variants on one metric, which is the family for Holm's correction."""
    rows = []
    for one, other in combinations(table, 2):
        both = table[[one, other]].dropna()
        differences = both[one] - both[other]
        mean, p = _mean(differences), wilcoxon_p(differences) if len(both) > 1 else nan
        g = hedges_g(both[one], both[other]).estimate
        rows.append((metric, one, other, len(both), mean.estimate, mean.low, mean.high, p, g))
    pairs = pd.DataFrame(rows, columns=_PAIR_COLUMNS)
    pairs.insert(len(pairs.columns) - 1, "holm_p", holm(pairs["wilcoxon_p"]))
    return pairs
