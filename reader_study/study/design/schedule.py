"""Which steps of the plan a reader may answer now, and when the others open."""

import math
from collections import defaultdict
from collections.abc import Container
from functools import cache
from itertools import chain
from typing import NamedTuple

from reader_study.answers import Value
from reader_study.study.design.plan import Plan
from reader_study.study.design.setup import Case, Setup
from reader_study.study.storage.clock import Timeline
from reader_study.study.storage.ledger import Ledger
from reader_study.study.storage.work import StepKey

# Short, since looking at a case again must not eat into its washout.
CORRECTION_SECONDS = 15 * 60
MAX_CORRECTIONS = 10


class Step(NamedTuple):
    """One answer that a reader owes."""

    case: Case
    arm: str
    repeat: int
    after_washout: bool
    settles: tuple[str, ...]

    @property
    def key(self) -> StepKey:
        return self.case.code, self.arm, self.repeat


class Schedule:
    """A place is an index into `plan(reader)`. Tickets carry places; the records hold none.

    The steps of an excluded case keep their places, and are passed over. Progress and washouts
    follow from counts, so that telling them needs no answer to be read.
    """

    def __init__(self, setup: Setup, plan: Plan, ledger: Ledger, timeline: Timeline) -> None:
        self._setup = setup
        self._protocol = setup.protocol
        self._plan = plan
        self._ledger = ledger
        self._timeline = timeline
        self._answered_upto: dict[str, int] = defaultdict(int)
        self._step = cache(Step)  # Readers share steps, which keeps large studies small.
        self.plan = cache(self._steps)
        self._owed = cache(self._count_steps)
        self._members = cache(lambda name: frozenset(plan.case_lists[name]))

    def due(self, reader: str, time: float) -> list[int]:
        """The places of the reader's first two open steps that are ready at `time`."""
        steps, answers, due = self.plan(reader), self._ledger.work[reader].answers, []
        for place in range(self._first_open(reader), len(steps)):
            if not self._is_open(step := steps[place], answers):
                continue
            if self._ready_at(reader, step) <= time:
                due.append(place)
            elif not step.settles:
                break
            if len(due) == 2:
                break
        return due

    def place_of(self, reader: str, key: StepKey) -> int:
        """The search starts where the last answer usually is."""
        steps, start = self.plan(reader), max(self._first_open(reader) - 1, 0)
        places = chain(range(start, len(steps)), range(start))
        return next(place for place in places if steps[place].key == key)

    def washout_end(self, reader: str) -> float:
        """When the whole second pass opens; infinite until the first pass is complete.

        Cases that opened one by one would come in the order of the first pass, between breaks.
        """
        work = self._ledger.work[reader]
        if work.latest is None or work.done < self._owed(reader, False):
            return math.inf
        if not self._is_after_washout(reader, work.latest):
            last_change = work.changed_at
        elif self._timeline.was_slow or work.latest_in_format_1:
            # A mended clock can start a washout again, and format 1 opened cases one by one.
            steps, end = (
                self.plan(reader),
                sum(b.steps for b in self._plan.blocks[reader] if not b.after_washout),
            )
            given = (work.answers.get(steps[place].key) for place in reversed(range(end)))
            last_change = next(filter(None, given)).changed_at
        else:
            return 0
        return self._timeline.at_latest(last_change) + self._protocol.washout_seconds

    def waits(self, reader: str, time: float) -> bool:
        """Whether a reader who has not finished has nothing to answer at `time`."""
        if self.awaited(reader):
            return not self.due(reader, time)
        return time < self.washout_end(reader) < math.inf

    def corrections_end(self, reader: str) -> float:
        """Until when the reader's last answer can change; 0 if it cannot."""
        work = self._ledger.work[reader]
        if self._ledger.closing or work.withdrawn or not work.latest:
            return 0
        if (last := work.answers.get(work.latest)) is None:  # Its case was excluded.
            return 0
        if not self._protocol.corrections or last.practice or last.corrections >= MAX_CORRECTIONS:
            return 0
        return last.given_at + CORRECTION_SECONDS

    def awaited(self, reader: str) -> list[str]:
        """The readers whose disagreements this one settles: none, except for an adjudicator."""
        return [code for block in self._plan.blocks[reader] for code in block.settles]

    def remaining(self, reader: str) -> int:
        """For an adjudicator, this counts only the disagreements so far."""
        work = self._ledger.work[reader]
        if not self.awaited(reader):
            return self._owed(reader, False) + self._owed(reader, True) - work.done
        answers = work.answers
        unanswered = (step for step in self.plan(reader) if self._is_open(step, answers))
        return sum(self._ready_at(reader, step) < math.inf for step in unanswered)

    def finished(self, reader: str) -> bool:
        codes = (reader, *self.awaited(reader))
        return not any(self.remaining(c) for c in codes if not self._ledger.work[c].withdrawn)

    def _ready_at(self, reader: str, step: Step) -> float:
        """Infinite while the time is not yet known."""
        if step.after_washout:
            return self.washout_end(reader)
        if not step.settles:
            return 0
        values, times = list[Value | None](), []
        for work in (self._ledger.work[code] for code in step.settles):
            answer = None if work.discarded else work.answers.get(step.key)
            values.append(answer.value if answer else None)
            times.append(answer.changed_at if answer else work.left_at)
        return max(times) if max(times) < math.inf and self._setup.is_disputed(values) else math.inf

    def _is_open(self, step: Step, answered: Container[StepKey]) -> bool:
        return step.key not in answered and step.case.code not in self._ledger.excluded

    def _count_steps(self, reader: str, after_washout: bool) -> int:
        blocks = [b for b in self._plan.blocks[reader] if b.after_washout == after_washout]
        excluded = self._ledger.excluded
        return sum(block.steps for block in blocks) - sum(
            len(block.arms) * sum(code in excluded for code, _ in self._plan.order(block))
            for block in blocks
            if not self._members(block.cases).isdisjoint(excluded)
        )

    def _is_after_washout(self, reader: str, key: StepKey) -> bool:
        return any(
            block.after_washout and key[1] in block.arms and key[0] in self._members(block.cases)
            for block in self._plan.blocks[reader]
        )

    def _first_open(self, reader: str) -> int:
        steps, answers = self.plan(reader), self._ledger.work[reader].answers
        place = self._answered_upto[reader]
        while place < len(steps) and not self._is_open(steps[place], answers):
            place += 1
        self._answered_upto[reader] = place
        return place

    def _steps(self, reader: str) -> list[Step]:
        cases = self._setup.cases_by_code
        return [
            self._step(cases[code], arm, repeat, block.after_washout, block.settles)
            for block in self._plan.blocks[reader]
            for code, repeat in self._plan.order(block)
            for arm in block.arms
        ]
