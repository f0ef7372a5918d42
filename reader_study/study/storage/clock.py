"""Study time: the server's clock, kept from running backwards, with its jumps on record."""

import time
from collections.abc import Callable
from datetime import UTC, datetime
from typing import NamedTuple

from reader_study.study.storage import events
from reader_study.study.storage.chain import Entry

# Seconds since 1970.
Clock = Callable[[], float]

ACTOR = "clock"
FELL_BEHIND, CAUGHT_UP = events.ClockFellBehind.action, events.ClockCaughtUp.action
JUMPED = events.ClockJumped.action
# Time servers make smaller corrections every day.
TOLERANCE_SECONDS = 300
_DAY = 86_400


class Jump(NamedTuple):
    """`number` and `time` are those of its entry in the trail. `seconds` is negative if back."""

    number: int
    time: str
    action: str
    seconds: float

    def __str__(self) -> str:
        size = abs(self.seconds)
        span = f"{size / _DAY:,.1f} days" if size >= _DAY else f"{size / 60:,.0f} minutes"
        happened = {
            FELL_BEHIND: f"was {span} behind the entry before it",
            CAUGHT_UP: "was no longer behind",
            JUMPED: f"jumped {span} {'ahead' if self.seconds > 0 else 'back'}",
        }[self.action]
        return f"At audit entry {self.number:,} ({self.time[:10]}), the server's clock {happened}."


class Moment(NamedTuple):
    """A time for new entries, and any jump to record before them."""

    time: str
    jump: events.ClockJumped | None


def steady_seconds() -> float:
    """A count that nobody can set, and that goes on while the machine sleeps."""
    for name in ("CLOCK_BOOTTIME", "CLOCK_MONOTONIC"):  # Linux, then macOS.
        if hasattr(time, name):
            return time.clock_gettime(getattr(time, name))
    return time.monotonic()


class Timeline:
    """While the clock is behind the trail, study time goes on from the last entry at its pace."""

    def __init__(self, clock: Clock) -> None:
        self.jumps: list[Jump] = []
        # A jump after the last answer, as on a machine that only analyses, harms no washout.
        self.answered_after_jump = False
        self._clock = clock
        self._newest = _text(0)
        self._behind = 0.0
        self._slow_since: float | None = None
        self._slow_spells: list[tuple[float, float, float]] = []  # start, end, time lost at most
        self._booted = self._boot_time()

    @property
    def was_slow(self) -> bool:
        """Whether `at_latest` moves any time."""
        return bool(self._slow_spells)

    def now(self) -> float:
        return self._read()[0]

    def moment(self) -> Moment:
        now, behind = self._read()
        jump: events.ClockJumped | None = None
        if behind and behind != self._behind:
            jump = events.ClockFellBehind(-behind)
        elif behind != self._behind:
            jump = events.ClockCaughtUp(now - _seconds(self._newest))
        elif abs(moved := self._boot_time() - self._booted) > TOLERANCE_SECONDS:
            jump = events.ClockJumped(moved)
        return Moment(_text(now), jump)

    def at_latest(self, time: float) -> float:
        """When something stamped `time` may really have happened, had the clock been right."""
        for start, end, lost in self._slow_spells:
            if start <= time <= end:
                return time + lost
        return time

    def apply(self, entry: Entry, event: events.Event) -> None:
        if isinstance(event, events.ClockJumped):
            self._note(Jump(entry.number, entry.time, entry.action, event.seconds))
        elif entry.time < self._newest:  # Only in entries of format 1.
            step = _seconds(entry.time) - _seconds(self._newest)
            if step < -TOLERANCE_SECONDS:
                self.jumps.append(Jump(entry.number, entry.time, FELL_BEHIND, step))
        if self.jumps and isinstance(event, events.Answered):
            self.answered_after_jump = True
        self._newest = entry.time

    def _note(self, jump: Jump) -> None:
        self.jumps.append(jump)
        self._booted = self._boot_time()
        if jump.action == FELL_BEHIND:
            self._behind = -jump.seconds
            # An error of hours is a wrong time zone, and no reason to start a washout again.
            if self._behind > _DAY and self._slow_since is None:
                self._slow_since = _seconds(jump.time)
        elif jump.action == CAUGHT_UP:
            if self._slow_since is not None:
                self._slow_spells.append((self._slow_since, _seconds(self._newest), jump.seconds))
            self._behind, self._slow_since = 0.0, None

    def _read(self) -> tuple[float, float]:
        """Study time, and how far the clock is behind it."""
        shown, newest = self._clock(), _seconds(self._newest)
        for behind in (0.0, self._behind):
            if shown + behind > newest - TOLERANCE_SECONDS:
                return max(shown + behind, newest), behind
        now = newest + 0.001  # Apart from the last entry, whose time was good.
        return now, now - shown

    def _boot_time(self) -> float:
        """It moves only when the clock is set. A simulation's clock is free to leap."""
        return time.time() - steady_seconds() if self._clock is time.time else 0


def _text(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="microseconds")


def _seconds(text: str) -> float:
    return datetime.fromisoformat(text).timestamp()
