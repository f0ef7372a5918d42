"""The audit trail: an append-only hash chain that is also the study's only record of events.

Results are worked out from it, so they cannot differ from what an auditor verifies.
"""

import json
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial

import sqlalchemy as sa

from reader_study.study.storage import database, remarks
from reader_study.study.storage.chain import Entry, TamperedError, chained
from reader_study.study.storage.clock import ACTOR, Clock, Timeline
from reader_study.study.storage.events import Answered, Event, detail_of, event_of
from reader_study.study.storage.ledger import Ledger
from reader_study.study.storage.skim import ANSWERS, Skim, skim
from reader_study.study.storage.store import Store
from tiletrial_core.progress import Advance, progress

# Opening reads this many of the newest entries in full, and only skims those before them.
READ_AT_ONCE = 1_000
_IN_ONE_PIECE = 5_000
_LONG = 200_000


def entries(connection: sa.Connection, after: int, upto: int) -> Iterator[Entry]:
    number = database.trail.c.number
    query = sa.select(database.trail).where(number > after, number <= upto).order_by(number)
    return map(Entry._make, connection.execute(query).all())


def _checked(
    connection: sa.Connection, length: int, fingerprint: str, upto: int
) -> Iterator[tuple[Entry, Event]]:
    """The entries that follow the one with this number and hash, as far as `upto`."""
    while length < upto:
        end, piece = min(length + _IN_ONE_PIECE, upto), []
        for entry in entries(connection, length, end):
            if entry.number != length + 1:
                break
            if entry.hash != chained(fingerprint, *entry[:-1]):
                raise TamperedError(f"entry {entry.number} of the audit trail was edited")
            length, fingerprint = entry.number, entry.hash
            piece.append(entry)
        if length < end:
            raise TamperedError(f"entry {length + 1} of the audit trail was deleted")
        yield from _with_events(connection, piece)


def _progress(length: int) -> AbstractContextManager[Advance]:
    """Shown only to someone who waits some seconds for it, and so not by a server."""
    if length < _LONG or threading.current_thread() is not threading.main_thread():
        return nullcontext(lambda steps: None)
    return progress("Checking the audit trail", length)


def _with_events(connection: sa.Connection, some: list[Entry]) -> Iterator[tuple[Entry, Event]]:
    for entry, remark in zip(some, remarks.of_entries(connection, some), strict=True):
        given = entry._replace(detail=remarks.restored(entry.detail, remark)) if remark else entry
        yield entry, event_of(given)


class Recorder:
    """Takes the events of one transaction. What they refer to is stored through `connection`."""

    def __init__(self, connection: sa.Connection) -> None:
        self.connection = connection
        self.acts: list[tuple[str, Event]] = []

    def __call__(self, actor: str, event: Event) -> None:
        self.acts.append((actor, event))


class Trail:
    """Feeds every verified entry and its event to `apply` once, whichever process wrote it."""

    def __init__(self, store: Store, apply: Callable[[Entry, Event], None], clock: Clock) -> None:
        self.engine = store.engine
        self.timeline = Timeline(clock)
        self.length = 0
        self.fingerprint = ""
        self._store = store
        self._apply = apply
        self._lock = threading.RLock()
        self._half_applied = False

    def clock(self) -> float:
        """Study time, in seconds since 1970: never before the newest entry."""
        return self.timeline.now()

    def skip_ahead(self, ledger: Ledger) -> None:
        """Begin near the end of a long trail. `ledger` reads the earlier answers on first use."""
        with self._store.transaction() as connection:
            head = database.newest(connection)
            if head is None or head.number <= READ_AT_ONCE:
                return
            if (skimmed := skim(connection, head.number - READ_AT_ONCE)) is None:
                return
            for entry, event in _with_events(connection, skimmed.entries):
                self.timeline.apply(entry, event)
                ledger.note(entry, event)
                self.length, self.fingerprint = entry.number, entry.hash
        ledger.defer(skimmed.given, partial(self._replay, skimmed))

    @contextmanager
    def reading(self) -> Iterator[sa.Connection]:
        """Catch up with the database, and hold that state still."""
        with self._turn(), self._store.transaction() as connection:
            self._catch_up(connection, database.newest(connection))
            yield connection

    @contextmanager
    def writing(self) -> Iterator[Recorder]:
        """Shut out all other writers and yield `record(actor, event)`.

        What is recorded is on disk when the block ends, and takes effect only then.
        """
        with self._turn():
            with self._store.transaction() as connection:
                self._catch_up(connection, database.newest(connection, lock=True))
                yield (record := Recorder(connection))
                written = self._append(connection, record.acts) if record.acts else []
            self._store.require_intact()
            for entry, event in written:
                self._accept(entry, event)

    @contextmanager
    def _turn(self) -> Iterator[None]:
        """Without a limit, each request would also wait for all those queued before it."""
        if not self._lock.acquire(timeout=database.PATIENCE_SECONDS):
            raise database.StorageError(f"The database {self.engine.url} is not answering.")
        try:
            yield
        finally:
            self._lock.release()

    def _append(
        self, connection: sa.Connection, acts: list[tuple[str, Event]]
    ) -> list[tuple[Entry, Event]]:
        time, jump = self.timeline.moment()
        if jump:
            acts = [(ACTOR, jump), *acts]
        rows, written, previous = [], [], self.fingerprint
        for number, (actor, event) in enumerate(acts, self.length + 1):
            detail = detail_of(event)
            public = json.dumps(remarks.set_apart(connection, detail))
            previous = chained(previous, number, time, actor, event.action, public)
            rows.append(entry := Entry(number, time, actor, event.action, public, previous))
            # Read back before the commit, so that no entry is stored that opening would refuse.
            written.append((entry, event_of(entry._replace(detail=json.dumps(detail)))))
        database.append(connection, rows)
        return written

    def _catch_up(self, connection: sa.Connection, head: database.Head | None) -> None:
        if self._half_applied:
            raise database.StorageError(
                "The study was interrupted while it took in an entry of its audit trail. Nothing "
                "was lost: open it again."
            )
        if head is None:
            raise TamperedError("the record of the newest entry was deleted")
        for entry, event in _checked(connection, self.length, self.fingerprint, head.number):
            self._accept(entry, event)
        if (head.number, head.hash) != (self.length, self.fingerprint):
            raise TamperedError("the end of the audit trail was replaced")

    def _replay(self, skimmed: Skim) -> Iterator[tuple[Entry, Event]]:
        """The whole chain up to the end of a skim, which must prove to have been true to it."""
        unmet, given = {entry.hash for entry in skimmed.entries}, Counter[str]()
        length = skimmed.entries[-1].number
        with self._store.transaction() as connection, _progress(length) as advance:
            for entry, event in _checked(connection, 0, "", length):
                if entry.number % _IN_ONE_PIECE == 0:
                    advance(_IN_ONE_PIECE)
                if entry.action not in ANSWERS and entry.hash not in unmet:
                    raise TamperedError(f"entry {entry.number} of the audit trail was replaced")
                unmet.discard(entry.hash)
                given[entry.actor] += isinstance(event, Answered)
                yield entry, event
        if unmet or +given != skimmed.given:
            raise TamperedError("the audit trail was replaced while the study was open")

    def _accept(self, entry: Entry, event: Event) -> None:
        self._half_applied = True  # And so it stays if Ctrl+C lands here, as in a notebook.
        self.timeline.apply(entry, event)
        self._apply(entry, event)
        self.length, self.fingerprint = entry.number, entry.hash
        self._half_applied = False
