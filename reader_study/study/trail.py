"""The audit trail: an append-only hash chain that is also the study's only record of events.

Nothing is stored beside it, so the results cannot differ from what an auditor verifies.
"""

import hashlib
import json
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Any, NamedTuple

import sqlalchemy as sa

from reader_study.study import database
from tiletrial_core.errors import TiletrialError

Clock = Callable[[], float]

_READ_HEAD = sa.select(database.head)
# A write that changes nothing takes the lock in SQLite and PostgreSQL alike.
_LOCK_HEAD = database.head.update().values(number=database.head.c.number).returning(database.head)
_MOVE_HEAD = database.head.update()
_APPEND = database.trail.insert()


class Entry(NamedTuple):
    number: int
    time: str
    actor: str
    action: str
    detail: str
    hash: str


class TamperedError(TiletrialError):
    """The stored study is not what was written."""

    def __init__(self, finding: str) -> None:
        super().__init__(f"The study fails verification: {finding}. Restore it from a backup.")


def sha256(content: str | bytes) -> str:
    return hashlib.sha256(content.encode() if isinstance(content, str) else content).hexdigest()


def chained(previous_hash: str, *fields: object) -> str:
    """An entry's hash: over the previous hash, number, time, actor, action and detail."""
    return sha256("\n".join(map(str, (previous_hash, *fields))))


def entries(connection: sa.Connection, after: int, upto: int) -> Iterator[Entry]:
    number = database.trail.c.number
    query = sa.select(database.trail).where(number > after, number <= upto).order_by(number)
    return map(Entry._make, connection.execute(query))


class Trail:
    """Feeds every verified entry to `apply` exactly once, whichever process wrote it."""

    def __init__(self, engine: sa.Engine, apply: Callable[[Entry], None], clock: Clock) -> None:
        self.engine = engine
        self.clock = clock
        self.length = 0
        self.fingerprint = ""
        self._apply = apply
        self._lock = threading.RLock()

    @contextmanager
    def reading(self) -> Iterator[sa.Connection]:
        """Catch up with the database, and hold that state still."""
        with self._lock, database.transaction(self.engine) as connection:
            self._catch_up(connection, _READ_HEAD)
            yield connection

    @contextmanager
    def writing(self) -> Iterator[Callable[..., None]]:
        """Shut out all other writers and yield `record(actor, action, **detail)`.

        What is recorded is on disk when the block ends, and takes effect only then.
        """
        written: list[Entry] = []

        def record(actor: str, action: str, **detail: Any) -> None:
            time = datetime.fromtimestamp(self.clock(), UTC).isoformat(timespec="microseconds")
            fields = (self.length + len(written) + 1, time, actor, action, json.dumps(detail))
            previous = written[-1].hash if written else self.fingerprint
            written.append(Entry(*fields, chained(previous, *fields)))

        with self._lock:
            with database.transaction(self.engine) as connection:
                self._catch_up(connection, _LOCK_HEAD)
                yield record
                if written:
                    last = written[-1]
                    connection.execute(_APPEND, [entry._asdict() for entry in written])
                    connection.execute(_MOVE_HEAD, {"number": last.number, "hash": last.hash})
            for entry in written:
                self._accept(entry)

    def _catch_up(self, connection: sa.Connection, head_query: sa.Executable) -> None:
        head = connection.execute(head_query).first()
        if head is None:
            raise TamperedError("the record of the newest entry was deleted")
        if head.number > self.length:
            for entry in entries(connection, self.length, head.number):
                if entry.number != self.length + 1:
                    break
                if entry.hash != chained(self.fingerprint, *entry[:-1]):
                    raise TamperedError(f"entry {entry.number} of the audit trail was edited")
                self._accept(entry)
        if head.number > self.length:
            raise TamperedError(f"entry {self.length + 1} of the audit trail was deleted")
        if (head.number, head.hash) != (self.length, self.fingerprint):
            raise TamperedError("the end of the audit trail was replaced")

    def _accept(self, entry: Entry) -> None:
        self._apply(entry)
        self.length, self.fingerprint = entry.number, entry.hash
