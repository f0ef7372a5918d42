"""Reads as arrays by arm, reader and case, and the endpoints that are measured on them."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from reader_study.statistics.endpoints import ENDPOINTS, Endpoint, class_endpoints, is_area
from reader_study.statistics.reader_agreement import agreeing_readers
from tiletrial_core.names import Covariance
from tiletrial_core.scores import Scores
from tiletrial_core.stats import roc
from tiletrial_core.stats.decisions import decision_metrics
from tiletrial_core.stats.uncertainty import Flags, Floats, Integers, Statistic, Units


@dataclass(frozen=True)
class Panel(ABC):
    """Who read what. `unit` names what `units` counts.

    `conduct` has what is known of each read beside its answer, by arm, reader and case: `seconds`,
    and 1 or 0 for whether it was `deferred`.
    """

    arms: list[str]
    readers: list[str]
    units: Units
    unit: str
    conduct: dict[str, Floats]

    @property
    @abstractmethod
    def read(self) -> Flags:
        """By arm, reader and case, where there is an answer."""

    @property
    @abstractmethod
    def right(self) -> Flags | None:
        """Which answers were right, if they can be right or wrong."""

    @property
    def strata(self) -> Integers:
        """Each case's class, or 0 for all."""
        return np.zeros(self.cases, dtype=np.intp)

    @property
    @abstractmethod
    def endpoints(self) -> dict[str, Endpoint]:
        """The endpoints that are reported, the usual primary one first."""

    @property
    def choices(self) -> dict[str, Endpoint]:
        """The endpoints that can be asked for."""
        return self.endpoints | self.conduct_endpoints

    @property
    def conduct_endpoints(self) -> dict[str, Endpoint]:
        return {name: ENDPOINTS[name] for name in self.conduct}

    @property
    def cases(self) -> int:
        return len(self.units.of_case)

    @property
    def made(self) -> Flags:
        """The reads that were answered or deferred."""
        read = self.read
        return read | (self.conduct["deferred"] == 1) if "deferred" in self.conduct else read

    @property
    def fewest_readers(self) -> int:
        """Behind the agreement of any arm that has one."""
        counts = agreeing_readers(self.read).sum(axis=1)
        return int(counts[counts >= min(counts.max(), 2)].min())

    def only_reads(self, keep: Flags) -> Self:
        """The panel as if the other reads had not been made."""
        kept = {name: np.where(keep, each, np.nan) for name, each in self.conduct.items()}
        return replace(self, conduct=kept)

    def only_cases(self, keep: Flags) -> Self:
        kept = {name: each[..., keep] for name, each in self.conduct.items()}
        return replace(
            self, units=Units.of(int(keep.sum()), self.units.of_case[keep]), conduct=kept
        )

    def only_readers(self, places: Integers) -> Self:
        kept = {name: each[:, places] for name, each in self.conduct.items()}
        return replace(self, readers=[self.readers[place] for place in places], conduct=kept)

    def only_arm(self, place: int) -> Self:
        kept = {name: each[[place]] for name, each in self.conduct.items()}
        return replace(self, arms=[self.arms[place]], conduct=kept)

    def measure(self, endpoint: Endpoint) -> Statistic:
        """One endpoint for every arm and reader."""
        found = self.measure_all([endpoint.name])
        return next(statistic for name, statistic in found if name == endpoint.name)

    def measure_all(self, names: Collection[str]) -> Iterator[tuple[str, Statistic]]:
        """Yield these endpoints by name, and any other figures that come with them."""
        for name, values in self.conduct.items():
            if name in names:
                yield name, replace(self.units.mean(values), proportion=name == "deferred")


class Conduct(Scores):
    """A checked table that has times or deferrals, and no answers."""

    @property
    def score_columns(self) -> list[str]:
        """What a row must have to count as a read."""
        known = (name for name in ("deferred", "seconds") if name in self.rows)
        return [name for name in known if self.rows[name].dtype == float][:1]


class ConductPanel(Panel):
    """Reads of which only the time is known, or whether they were deferred."""

    @property
    def read(self) -> Flags:
        return np.logical_or.reduce([~np.isnan(each) for each in self.conduct.values()])

    @property
    def right(self) -> None:
        return None

    @property
    def endpoints(self) -> dict[str, Endpoint]:
        return dict(sorted(self.conduct_endpoints.items(), reverse=True))


@dataclass(frozen=True)
class ScorePanel(Panel):
    """`scores` and `votes` run over arms, readers, cases and classes.

    NaN marks a case that was not read. `votes` is None where the scores imply no decision.
    `truth` and `positive` are positions in `classes`.
    """

    classes: tuple[str, ...]
    positive: int | None
    truth: Integers
    scores: Floats
    votes: Floats | None
    covariance: Covariance

    @property
    def read(self) -> Flags:
        return ~np.isnan(self.scores[..., 0])

    @property
    def right(self) -> Flags | None:
        """A decision is right only if the true class alone has the highest score."""
        return None if self.votes is None else self.votes[:, :, range(self.cases), self.truth] == 1

    @property
    def strata(self) -> Integers:
        return self.truth

    @property
    def endpoints(self) -> dict[str, Endpoint]:
        # Reading time has a section of its own, and is an endpoint only if it is named.
        deferred = {"deferred": ENDPOINTS["deferred"]} if "deferred" in self.conduct else {}
        return class_endpoints(self.classes, self.positive is not None) | deferred

    @property
    def choices(self) -> dict[str, Endpoint]:
        return class_endpoints(self.classes, False) | super().choices

    def only_reads(self, keep: Flags) -> Self:
        blank = np.where(keep, 0, np.nan)[..., None]
        votes = None if self.votes is None else self.votes + blank
        return replace(super().only_reads(keep), scores=self.scores + blank, votes=votes)

    def only_cases(self, keep: Flags) -> Self:
        votes = None if self.votes is None else self.votes[:, :, keep]
        part = super().only_cases(keep)
        return replace(part, truth=self.truth[keep], scores=self.scores[:, :, keep], votes=votes)

    def only_readers(self, places: Integers) -> Self:
        votes = None if self.votes is None else self.votes[:, places]
        return replace(super().only_readers(places), scores=self.scores[:, places], votes=votes)

    def only_arm(self, place: int) -> Self:
        votes = None if self.votes is None else self.votes[[place]]
        return replace(super().only_arm(place), scores=self.scores[[place]], votes=votes)

    def measure_all(self, names: Collection[str]) -> Iterator[tuple[str, Statistic]]:
        yield from super().measure_all(names)
        if any(map(is_area, names)):
            yield from self.areas(names)
        yield from self.decision_metrics()

    def areas(self, endpoints: Collection[str]) -> Iterator[tuple[str, Statistic]]:
        """Yield the AUCs; with two classes, no more than `endpoints` asks for."""
        if self.positive is not None:
            positive, scores = self.truth == self.positive, self.scores[..., self.positive]
            if self.covariance == "delong":
                yield "auc", roc.delong_auc(positive, scores)
            else:
                yield "auc", roc.jackknife_auc(positive, scores, self.units)
        if any(is_area(name) and name != "auc" for name in endpoints):
            yield from roc.class_aucs(
                self.truth, self.scores, self.classes, self.units, self.covariance
            )

    def decision_metrics(self) -> Iterator[tuple[str, Statistic]]:
        """Yield the metrics of the votes, the positive class's or the macro mean by a bare name."""
        if self.votes is None:
            return
        headline = "macro_{}" if self.positive is None else "{}_" + self.classes[self.positive]
        bare_names = {headline.replace("{}", m, 1): m for m in ("sensitivity", "specificity")}
        for name, statistic in decision_metrics(self.truth, self.votes, self.classes, self.units):
            yield name, statistic
            if name in bare_names:
                yield bare_names[name], statistic
