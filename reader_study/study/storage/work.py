"""What each reader has done: their answers, and the few facts that progress is told from."""

import math
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from reader_study.answers import Value
from reader_study.study.storage import events
from reader_study.study.storage.chain import Entry

# The case's code, the arm and the repeat, which name one of a reader's steps.
StepKey = tuple[str, str, int]


@dataclass(slots=True)
class Answer:
    """`tracks` has the hash of the answer's track, and then of each correction's."""

    case: str
    arm: str
    repeat: int
    practice: bool
    value: Value
    seconds: float
    given_at: float
    changed_at: float
    tracks: tuple[str, ...] = ()
    texts: dict[str, str] = field(default_factory=dict)
    corrections: int = 0

    @property
    def key(self) -> StepKey:
        return self.case, self.arm, self.repeat


class Flag(NamedTuple):
    time: float
    reader: str
    case: str
    arm: str
    comment: str


@dataclass
class ReaderAnswers:
    """Answers on cases that were then excluded are in `set_aside` alone."""

    by_key: dict[StepKey, Answer] = field(default_factory=dict)
    in_order: list[Answer] = field(default_factory=list)
    set_aside: list[Answer] = field(default_factory=list)
    # The few arms and repeats that occur, so that finding a case's answers takes no search.
    _kinds: set[tuple[str, int]] = field(default_factory=set)

    def add(self, event: events.Answered, time: float) -> None:
        # A washout starts at the last answer, and in format 1 time can run back.
        changed_at = max(time, self.in_order[-1].changed_at) if self.in_order else time
        key, tracks = (event.case, event.arm, event.repeat), (event.track,) if event.track else ()
        answer = Answer(
            *key, event.practice, event.value, event.seconds, time, changed_at, tracks, event.texts
        )
        self.by_key[key] = answer
        self._kinds.add(key[1:])
        self.in_order.append(answer)

    def correct(self, event: events.Corrected, time: float) -> None:
        # Format 1 names no repeat, but could correct only the last answer.
        repeat = self.in_order[-1].repeat if event.repeat is None else event.repeat
        answer = self.by_key[event.case, event.arm, repeat]
        answer.value, answer.texts, answer.changed_at = event.value, event.texts, time
        answer.seconds += event.seconds
        answer.tracks += (event.track,) if event.track else ()
        answer.corrections += 1

    def on(self, case: str) -> list[StepKey]:
        keys = ((case, *kind) for kind in self._kinds)
        return [key for key in keys if key in self.by_key]

    def exclude(self, case: str) -> None:
        self.set_aside += map(self.by_key.pop, self.on(case))
        self.in_order[:] = self.by_key.values()


class AllAnswers(defaultdict[str, ReaderAnswers]):
    """By reader's code."""

    def __init__(self) -> None:
        super().__init__(ReaderAnswers)

    def apply(self, entry: Entry, event: events.Event) -> None:
        match event:
            case events.Answered():
                self[entry.actor].add(event, seconds_of(entry))
            case events.Corrected():
                self[entry.actor].correct(event, seconds_of(entry))
            case events.CaseExcluded():
                for reader in event.lost:
                    self[reader].exclude(event.case)


@dataclass
class Work:
    """One reader's part so far. Only `answers` and `in_order` need the whole trail to be read.

    `latest` is the step answered last, at `answered_at`, even if its case was then excluded.
    """

    _all: Callable[[], ReaderAnswers]
    given: int = 0
    lost: int = 0  # with excluded cases
    latest: StepKey | None = None
    latest_in_format_1: bool = False
    answered_at: float | None = None
    changed_at: float = 0
    moved_at: float = 0
    flags: list[Flag] = field(default_factory=list)
    left_at: float = math.inf
    discarded: bool = False
    discarded_unblinded: bool = False  # after an early look
    replaced_by: str = ""

    @property
    def withdrawn(self) -> bool:
        return self.left_at < math.inf

    @property
    def done(self) -> int:
        return self.given - self.lost

    @property
    def answers(self) -> dict[StepKey, Answer]:
        return self._all().by_key

    @property
    def in_order(self) -> list[Answer]:
        return self._all().in_order

    @property
    def first_reads(self) -> int:
        """Its answers without practice and repeats, as a report counts them."""
        return sum(not (answer.practice or answer.repeat) for answer in self.in_order)

    def note(self, event: events.Answered, time: float) -> None:
        self.given += 1
        self.latest = event.case, event.arm, event.repeat
        self.latest_in_format_1 = event.step is not None
        self.answered_at = self.moved_at = time
        self.changed_at = max(time, self.changed_at)


def seconds_of(entry: Entry) -> float:
    return datetime.fromisoformat(entry.time).timestamp()
