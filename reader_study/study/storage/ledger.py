"""The present state of a study, worked out from its audit trail."""

from collections import defaultdict
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple, assert_never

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
class Work:
    """One reader's answers so far."""

    answers: dict[StepKey, Answer] = field(default_factory=dict)
    in_order: list[Answer] = field(default_factory=list)
    flags: list[Flag] = field(default_factory=list)
    moved_at: float = 0
    withdrawn: bool = False
    discarded: bool = False

    def add(self, event: events.Answered, time: float) -> None:
        # A washout starts at the last answer, and in format 1 time can run back.
        changed_at = max(time, self.in_order[-1].changed_at) if self.in_order else time
        key, tracks = (event.case, event.arm, event.repeat), (event.track,) if event.track else ()
        answer = Answer(
            *key, event.practice, event.value, event.seconds, time, changed_at, tracks, event.texts
        )
        self.answers[key] = answer
        self.in_order.append(answer)
        self.moved_at = time

    def correct(self, event: events.Corrected, time: float) -> None:
        # Format 1 names no repeat, but could correct only the last answer.
        repeat = self.in_order[-1].repeat if event.repeat is None else event.repeat
        answer = self.answers[event.case, event.arm, repeat]
        answer.value, answer.texts, answer.changed_at = event.value, event.texts, time
        answer.seconds += event.seconds
        answer.tracks += (event.track,) if event.track else ()
        answer.corrections += 1


class Ledger:
    def __init__(self) -> None:
        self.work: dict[str, Work] = defaultdict(Work)
        self.staff: dict[str, str] = {}  # name -> role
        self.invitations: dict[str, str] = {}  # hash of the secret -> person
        self.sessions: dict[str, str] = {}
        self.revoked: set[str] = set()  # and not invited again since
        self.sign_ins: dict[str, list[float]] = defaultdict(list)
        self.early_looks: list[tuple[Entry, events.LookedEarly]] = []
        self.setup_hashes: dict[str, str] = {}
        self.closing: Entry | None = None

    @property
    def tracks(self) -> list[str]:
        """The hash of every track."""
        return [track for work in self.work.values() for a in work.in_order for track in a.tracks]

    def apply(self, entry: Entry, event: events.Event) -> None:
        actor, time = entry.actor, datetime.fromisoformat(entry.time).timestamp()
        match event:
            case events.Answered():
                self.work[actor].add(event, time)
            case events.Corrected():
                self.work[actor].correct(event, time)
            case events.Resumed():
                self.work[actor].moved_at = time
            case events.Flagged(case, arm, comment):
                self.work[actor].flags.append(Flag(time, actor, case, arm, comment))
            case events.Invited(person, role, invitation):
                self.invitations[invitation] = person
                self.revoked.discard(person)
                if role != "reader":
                    self.staff[person] = role
            case events.SignedIn(session):
                self.sessions[session] = actor
                self.sign_ins[actor].append(time)
            case events.SignedOut(session):
                del self.sessions[session]
            case events.Revoked(person):
                self.revoked.add(person)
                self._revoke(person)
            case events.Withdrew(person, discard=discard):
                self._revoke(person)
                self.work[person].withdrawn = True
                self.work[person].discarded |= discard
            case events.LookedEarly():
                self.early_looks.append((entry, event))
            case events.Closed():
                self.closing = entry
            case events.Created(setup):
                self.setup_hashes |= setup
            case events.Exported() | events.BackedUp() | events.ClockJumped():
                pass
            case _:
                assert_never(event)

    def _revoke(self, person: str) -> None:
        self.invitations = {key: who for key, who in self.invitations.items() if who != person}
        self.sessions = {key: who for key, who in self.sessions.items() if who != person}
