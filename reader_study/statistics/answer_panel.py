"""Names, grades or numbers as arrays by arm, reader and case, and their endpoints."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from reader_study.options import Scale
from reader_study.statistics.endpoints import Endpoint, answer_endpoints
from reader_study.statistics.panel import Panel
from reader_study.statistics.reader_agreement import agreement
from tiletrial_core.scores import Scores
from tiletrial_core.stats.decisions import weighted_kappa
from tiletrial_core.stats.uncertainty import Flags, Floats, Integers, Statistic

ANSWER = "answer"


@dataclass(frozen=True, kw_only=True)
class Answers(Scores):
    """A checked table whose `answer`, `truth` and `advice` are floats, and NaN where unknown.

    Names and grades are `classes`, which `values` stand for. Numbers have neither.
    """

    scale: Scale
    values: tuple[float, ...] = ()
    has_truth: bool = False

    @property
    def score_columns(self) -> list[str]:
        return [ANSWER]

    @property
    def levels(self) -> dict[str, float]:
        return dict(zip(self.classes, self.values, strict=True))


def spelt(levels: Mapping[str, float], value: float) -> str:
    """A grade by its name, or a number."""
    return next((name for name, own in levels.items() if own == value), f"{value:g}")


@dataclass(frozen=True)
class AnswerPanel(Panel):
    """`truth` runs over cases, and `advice` over readers and cases. NaN marks what is absent."""

    scale: Scale
    levels: dict[str, float]
    answers: Floats
    truth: Floats | None
    advice: Floats | None
    cutoff: float | None

    @property
    def read(self) -> Flags:
        return ~np.isnan(self.answers)

    @property
    def right(self) -> Flags | None:
        if self.truth is None:
            return None
        if self.cutoff is not None:
            return (self.answers >= self.cutoff) == (self.truth >= self.cutoff)
        return self.answers == self.truth if self.scale == "ordinal" else None

    @property
    def cutoff_name(self) -> str | None:
        return None if self.cutoff is None else spelt(self.levels, self.cutoff)

    @property
    def choices(self) -> dict[str, Endpoint]:
        has_truth = self.truth is not None
        found = answer_endpoints(self.scale, has_truth, self.advice is not None, self.cutoff_name)
        return found | self.conduct_endpoints

    @property
    def endpoints(self) -> dict[str, Endpoint]:
        found = self.choices
        if self.truth is not None and self.fewest_readers < 3:
            del found["agreement"]
        return found

    def only_reads(self, keep: Flags) -> Self:
        return replace(super().only_reads(keep), answers=np.where(keep, self.answers, np.nan))

    def only_cases(self, keep: Flags) -> Self:
        return replace(
            super().only_cases(keep),
            answers=self.answers[..., keep],
            truth=None if self.truth is None else self.truth[keep],
            advice=None if self.advice is None else self.advice[:, keep],
        )

    def only_readers(self, places: Integers) -> Self:
        advice = None if self.advice is None else self.advice[places]
        return replace(super().only_readers(places), answers=self.answers[:, places], advice=advice)

    def only_arm(self, place: int) -> Self:
        return replace(super().only_arm(place), answers=self.answers[[place]])

    def measure_all(self, names: Collection[str]) -> Iterator[tuple[str, Statistic]]:
        yield from super().measure_all(names)
        yield from ((name, self._measure(name)) for name in names if name not in self.conduct)

    def _measure(self, name: str) -> Statistic:
        answers, read, units = self.answers, self.read, self.units
        cutoff = np.nan if self.cutoff is None else self.cutoff
        if name == "agreement":
            return agreement(answers, units, self.scale)
        if name == "agreement_at_cutoff":
            return agreement(np.where(read, answers >= cutoff, np.nan), units, "nominal")
        if name == "distance_from_advice":
            assert self.advice is not None
            return replace(units.mean(np.abs(answers - self.advice)), proportion=False)
        assert self.truth is not None
        error = answers - self.truth
        if name == "weighted_kappa":
            given, true = np.where(read, answers, 0), read * self.truth
            return units.of_sums(
                weighted_kappa, read, given, true, given**2 + true**2, given * true
            )
        if name in ("absolute_error", "bias"):
            return replace(units.mean(error if name == "bias" else np.abs(error)), proportion=False)
        if name in ("sensitivity", "specificity"):
            read = read & ((self.truth >= cutoff) == (name == "sensitivity"))
        tests = {
            "exact_agreement": lambda: error == 0,
            "within_one": lambda: np.abs(error) <= 1,
            "overgrading": lambda: error > 0,
            "undergrading": lambda: error < 0,
        }
        counts = tests[name]() if name in tests else self.right
        assert counts is not None
        return units.ratio(units.sums(read & counts), units.sums(read))
