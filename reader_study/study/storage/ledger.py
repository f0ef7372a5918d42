"""The present state of a study, worked out from its audit trail."""

import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple, assert_never

from reader_study.study.storage import events
from reader_study.study.storage.chain import Entry
from reader_study.study.storage.work import AllAnswers, ReaderAnswers, Work, seconds_of
from reader_study.study.storage.work import Answer as Answer
from reader_study.study.storage.work import Flag as Flag
from tiletrial_core.garbage import collection_paused

Replay = Callable[[], Iterable[tuple[Entry, events.Event]]]


class _Deferred(NamedTuple):
    earlier: Replay
    later: list[tuple[Entry, events.Event]]


class _Works(dict[str, Work]):
    def __init__(self, answers_of: Callable[[str], ReaderAnswers]) -> None:
        self._answers_of = answers_of

    def __missing__(self, reader: str) -> Work:
        return self.setdefault(reader, Work(lambda: self._answers_of(reader)))


class Ledger:
    def __init__(self) -> None:
        self.work: dict[str, Work] = _Works(lambda reader: self.all_answers()[reader])
        self.staff: dict[str, str] = {}  # name -> role
        self.invitations: dict[str, str] = {}  # hash of the secret -> person
        self.sessions: dict[str, str] = {}
        self.revoked: set[str] = set()  # and not invited again since
        self.sign_ins: dict[str, list[float]] = defaultdict(list)
        self.early_looks: list[tuple[Entry, events.LookedEarly]] = []
        self.amendments: list[tuple[Entry, events.Amendment]] = []
        self.excluded: set[str] = set()
        self.rewordings = 0
        self.setup_hashes: dict[str, str] = {}
        self.closing: Entry | None = None
        self.sealed: Entry | None = None  # the closing, or the last amendment after it
        self._answers = AllAnswers()
        self._deferred: _Deferred | None = None
        # Two locks, so that entries can arrive while the earlier ones are being read.
        self._reading_earlier, self._joining = threading.Lock(), threading.Lock()

    @property
    def tracks(self) -> list[str]:
        """The hash of every track."""
        given = [a for own in [*self.all_answers().values()] for a in own.in_order + own.set_aside]
        return [track for answer in given for track in answer.tracks]

    def defer(self, given: Mapping[str, int], earlier: Replay) -> None:
        """Take each reader's number of answers so far, and leave reading them until needed."""
        for reader, count in given.items():
            self.work[reader].given = count
        self._deferred = _Deferred(earlier, [])

    def all_answers(self) -> AllAnswers:
        """No answer is ever taken from anywhere but the whole chain, checked."""
        if self._deferred:
            with self._reading_earlier, collection_paused():
                if deferred := self._deferred:
                    self._read(deferred)
        return self._answers

    def apply(self, entry: Entry, event: events.Event) -> None:
        self.note(entry, event)
        with self._joining:
            if self._deferred:
                self._deferred.later.append((entry, event))
            else:
                self._answers.apply(entry, event)

    def note(self, entry: Entry, event: events.Event) -> None:
        """All that an entry changes, apart from the answers themselves."""
        actor, time = entry.actor, seconds_of(entry)
        match event:
            case events.Answered():
                self.work[actor].note(event, time)
            case events.Corrected():
                self.work[actor].changed_at = time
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
                self._withdraw(person, discard, time)
            case events.Amended():
                self._amend(entry, event)
            case events.LookedEarly():
                self.early_looks.append((entry, event))
            case events.Closed():
                self.closing = self.sealed = entry
            case events.Created(setup):
                self.setup_hashes |= setup
            case events.Exported() | events.BackedUp() | events.ClockJumped():
                pass
            case _:
                assert_never(event)

    def _read(self, deferred: _Deferred) -> None:
        answers = AllAnswers()
        for entry, event in deferred.earlier():
            answers.apply(entry, event)
        with self._joining:
            for entry, event in deferred.later:
                answers.apply(entry, event)
            self._answers, self._deferred = answers, None

    def _amend(self, entry: Entry, event: events.Amendment) -> None:
        self.amendments.append((entry, event))
        self.sealed = self.closing and entry
        match event:
            case events.ReaderReplaced():
                self._withdraw(event.replaces, event.discard, seconds_of(entry))
                self.work[event.replaces].replaced_by = event.code
            case events.CaseExcluded():
                self.excluded.add(event.case)
                for reader, count in event.lost.items():
                    self.work[reader].lost += count
            case events.InstructionsReworded():
                self.rewordings += 1

    def _withdraw(self, person: str, discard: bool, time: float) -> None:
        self._revoke(person)
        work = self.work[person]
        work.left_at = min(time, work.left_at)
        if discard and not work.discarded:
            work.discarded, work.discarded_unblinded = True, bool(self.early_looks)

    def _revoke(self, person: str) -> None:
        self.invitations = {key: who for key, who in self.invitations.items() if who != person}
        self.sessions = {key: who for key, who in self.sessions.items() if who != person}
