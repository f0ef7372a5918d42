"""The power of a crossed two-arm study (Hillis, Obuchowski and Berbaum 2011), with clusters."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import exp, inf, isnan, prod
from typing import NamedTuple

import numpy as np
from scipy import special

from reader_study.options import Fixed
from reader_study.statistics import hillis
from tiletrial_core.stats.uncertainty import ALPHA, Floats

Correlations = tuple[float, float, float]

_NORMAL_DF = 1e7
LARGEST = {"readers": 1_000, "slides": 100_000, "tiles": 100_000, "cases": 1_000_000}


class Size(NamedTuple):
    """`slides` is None for independent cases, of which `tiles` is then the whole number."""

    readers: int
    slides: float | None
    tiles: float


@dataclass(frozen=True)
class Part:
    """A variance: that of one slide, and that of one tile within it."""

    slide: float
    tile: float

    def of(self, size: Size) -> float:
        if size.slides is None:
            return (self.slide + self.tile) / size.tiles
        return (self.slide + self.tile / size.tiles) / size.slides


@dataclass(frozen=True)
class Variances:
    """Half the variance of a reader's difference between arms, in three parts.

    `arm_by_reader` is the reader's true response to the arm. Of the cases' part, `shared` is
    common to all readers (Cov2 - Cov3) and `own` is the rest (Var - Cov1 - Cov2 + Cov3).
    Agreement also has what is peculiar to a pair of readers, truly (`arm_by_pair`) and on the
    cases (`pair`).
    """

    arm_by_reader: float
    own: Part
    shared: Part
    arm_by_pair: float = 0
    pair: Part = Part(0, 0)

    def error(self, size: Size, fixed: Fixed = "none") -> tuple[float, float]:
        """The standard error that the test of two arms will use, and its degrees of freedom."""
        in_own, in_shared = pair_weights(size.readers)
        df = inf if size.slides is None else size.slides - 1
        between = self.own.of(size) + in_own * self.pair.of(size)
        shared = size.readers * (self.shared.of(size) + in_shared * self.pair.of(size))
        if fixed != "readers":
            between += self.arm_by_reader + in_own * self.arm_by_pair
            shared = 0 if fixed == "cases" else max(shared, 0)
            df = hillis.satterthwaite(between, size.readers - 1, shared, df)
        return (2 * (between + shared) / size.readers) ** 0.5, df

    def spread(self, size: Size, fixed: Fixed) -> tuple[float, float]:
        """The true variance of the mean difference: from readers, and from cases."""
        partners = max(size.readers - 1, 1)
        readers = (self.arm_by_reader + self.arm_by_pair / partners) * (fixed != "readers")
        cases = self.own.of(size) + self.pair.of(size) / partners
        cases += size.readers * self.shared.of(size) * (fixed != "cases")
        return 2 * readers / size.readers, 2 * cases / size.readers


def pair_weights(readers: int) -> tuple[float, float]:
    """How much of a pair's variance is in a pseudo-value's own, and in the shared one.

    The jackknife counts it twice, which makes the test of agreement cautious with few readers.
    """
    own = 2 / max(readers - 2, 1)
    return own, 1 / (readers * max(readers - 1, 1)) - own / readers


class Assumptions(NamedTuple):
    """What describes a study in place of a pilot. See docs/analysis.md."""

    auc: float = 0.85
    prevalence: float = 0.5
    correlations: Correlations = (0.5, 0.3, 0.2)
    reader_sd: float = 0.02
    slide_correlation: float = 0.1

    @property
    def case_variance(self) -> float:
        """The variance of an AUC times its number of cases, by Obuchowski's binormal formula."""
        squared = 2 * special.ndtri(self.auc) ** 2
        per_class = (5 * squared + 8) / self.prevalence + (squared + 8) / (1 - self.prevalence)
        return 0.0099 * exp(-squared / 2) * float(per_class)

    def variances(self, case_variance: float | None = None) -> Variances:
        """Split one case's variance, by default that of the AUC, by the correlations."""
        one_case, within = case_variance or self.case_variance, self.slide_correlation
        r1, r2, r3 = self.correlations
        own, shared = (
            Part(variance * within, variance * (1 - within))
            for variance in (one_case * (1 - r1 - r2 + r3), one_case * (r2 - r3))
        )
        return Variances(self.reader_sd**2 / 2, own, shared)


class Aim(NamedTuple):
    """An endpoint's `variances`, its true `gain`, and the margin of its test, if it has one."""

    variances: Variances
    gain: float
    margin: float | None = None

    def power(self, size: Size, fixed: Fixed) -> float:
        """That of the two-sided test at 5%, or with a margin of the one-sided test at 2.5%."""
        se, df = self.variances.error(size, fixed)
        sd, df = sum(self.variances.spread(size, fixed)) ** 0.5, min(df, _NORMAL_DF)
        shift = (self.gain + (self.margin or 0)) / sd
        critical = special.stdtrit(df, 1 - ALPHA / 2) * se / sd
        if self.margin:
            miss = special.nctdtr(df, shift, critical)
        elif df < _NORMAL_DF:
            miss = special.ncfdtr(1, df, shift**2, critical**2)
        else:
            miss = special.chndtr(critical**2, 1, shift**2)
        # SciPy gives up only where the chance of a miss is vanishingly small.
        return 1.0 if isnan(miss) else float(1 - miss)


class Aims(NamedTuple):
    """Co-primary endpoints, with how their gains correlate over readers and over cases."""

    each: Sequence[Aim]
    correlations: Floats | None = None

    def power(self, size: Size, fixed: Fixed) -> float:
        """The chance of showing all of them."""
        powers = [aim.power(size, fixed) for aim in self.each]
        if self.correlations is None or min(powers) <= 0:
            return prod(powers)
        from scipy.stats import multivariate_normal

        spreads = np.array([aim.variances.spread(size, fixed) for aim in self.each]).T
        loads = np.sqrt(spreads / spreads.sum(axis=0))
        matrix = np.einsum("si,sij,sj->ij", loads, self.correlations, loads)
        together = multivariate_normal(cov=matrix, allow_singular=True, seed=0, abseps=1e-4)
        return float(together.cdf(special.ndtri(powers).clip(-8, 8)))


def smallest(power_at: Callable[[int], float], target: float, least: int, most: int) -> int | None:
    """The smallest count that reaches the target power, if any up to `most` does."""
    # With few slides, more readers shift weight to the slides' few degrees of freedom, so power
    # can fall again: double from below, and only then bisect.
    low = high = least
    while power_at(high) < target:
        if high == most:
            return None
        low, high = high, min(2 * high, most)
    return bisect_left(range(high), True, low, key=lambda count: power_at(count) >= target)
