"""The study's tables, in SQLite or PostgreSQL."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import sqlalchemy as sa

from reader_study.study.storage.chain import Entry
from tiletrial_core.errors import InputError, TiletrialError

SQLITE_FILE = "study.sqlite"
REVISION = "0002"
# How long a save waits for a database before the reader is told.
PATIENCE_SECONDS = 10

metadata = sa.MetaData()

setup = sa.Table(
    "setup",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("content", sa.Text, nullable=False),
)
trail = sa.Table(
    "audit_trail",
    metadata,
    sa.Column("number", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("time", sa.Text, nullable=False),
    sa.Column("actor", sa.Text, nullable=False),
    sa.Column("action", sa.Text, nullable=False),
    sa.Column("detail", sa.Text, nullable=False),
    sa.Column("hash", sa.Text, nullable=False),
    sa.Index("audit_trail_by_action", "action", "actor", "number"),
)
# One row, naming the newest entry. Writers lock it, and it shows entries cut off the end.
head = sa.Table(
    "audit_head",
    metadata,
    sa.Column("number", sa.Integer, nullable=False),
    sa.Column("hash", sa.Text, nullable=False),
)
# Free text that entries refer to.
remarks = sa.Table(
    "remarks",
    metadata,
    sa.Column("hash", sa.Text, primary_key=True),
    sa.Column("content", sa.Text, nullable=False),
)
# Where a reader looked during one read of a slide. Entries refer to these too.
tracks = sa.Table(
    "tracks",
    metadata,
    sa.Column("hash", sa.Text, primary_key=True),
    sa.Column("content", sa.LargeBinary, nullable=False),
)
# In PostgreSQL, one row: the only folder that may use this database.
home = sa.Table(
    "home",
    metadata,
    sa.Column("path", sa.Text, nullable=False),
    sa.Column("identity", sa.Text, nullable=False),
)

# Every rating runs these, and building them in SQLAlchemy takes longer than running them.
_READ_HEAD = "SELECT number, hash FROM audit_head"
_APPEND = "INSERT INTO audit_trail (number, time, actor, action, detail, hash) VALUES (?,?,?,?,?,?)"
_MOVE_HEAD = "UPDATE audit_head SET number = ?, hash = ?"
_IN_ONE_QUERY = 900
_DAMAGED = ("SQLITE_CORRUPT", "SQLITE_NOTADB")
# The numbers are PostgreSQL's for a read-only server, a missing right and a full disk.
_UNWRITABLE = ("SQLITE_READONLY", "SQLITE_CANTOPEN", "SQLITE_FULL", "SQLITE_IOERR")
_UNWRITABLE_STATES = ("25006", "42501", "53100")


class Head(NamedTuple):
    number: int
    hash: str


class StorageError(TiletrialError):
    """The database cannot be reached or written just now."""


class UnwritableError(StorageError):
    """The database is read-only, or its disk is full."""


@contextmanager
def transaction(engine: sa.Engine) -> Iterator[sa.Connection]:
    with explaining(engine), engine.begin() as connection:
        yield connection


@contextmanager
def explaining(engine: sa.Engine) -> Iterator[None]:
    """Turn the driver's errors into ours, which say what to do."""
    try:
        yield
    except (sa.exc.DBAPIError, sqlite3.DatabaseError) as error:
        original = getattr(error, "orig", error)
        cause = str(original).splitlines()[0]
        name = getattr(original, "sqlite_errorname", "")
        if name in _DAMAGED:
            raise InputError(
                f"{engine.url.database} is damaged ({cause}). Restore it from a backup."
            ) from error
        if name.startswith(_UNWRITABLE) or getattr(original, "sqlstate", "") in _UNWRITABLE_STATES:
            raise UnwritableError(
                f"The database {engine.url} cannot be used: {cause}. Check that you may write to "
                "it and that its disk has room, then start again"
            ) from error
        raise StorageError(f"The database {engine.url} cannot be used: {cause}") from error


def newest(connection: sa.Connection, *, lock: bool = False) -> Head | None:
    """The head. With `lock`, other writers are shut out until the transaction ends."""
    if isinstance(driver := connection.connection.driver_connection, sqlite3.Connection):
        if lock:
            driver.execute("BEGIN IMMEDIATE")
        rows = driver.execute(_READ_HEAD).fetchall()
    else:
        rows = [*connection.exec_driver_sql(_READ_HEAD + " FOR UPDATE" * lock)]
    return Head(*rows[0]) if rows else None


def append(connection: sa.Connection, entries: list[Entry]) -> None:
    blank = "%s" if connection.dialect.name == "postgresql" else "?"
    last = entries[-1]
    connection.exec_driver_sql(_APPEND.replace("?", blank), entries)
    connection.exec_driver_sql(_MOVE_HEAD.replace("?", blank), (last.number, last.hash))


def rows_among(
    connection: sa.Connection, key: sa.Column[Any], values: Sequence[object]
) -> Iterator[sa.Row[Any]]:
    """The rows of `key`'s table that have any of these values in it."""
    for start in range(0, len(values), _IN_ONE_QUERY):
        some = key.in_(values[start : start + _IN_ONE_QUERY])
        yield from connection.execute(sa.select(key.table).where(some)).all()


def migrate(connection: sa.Connection) -> None:
    from alembic import command, config

    settings = config.Config(attributes={"connection": connection})
    settings.set_main_option("script_location", f"{__package__}:migrations")
    command.upgrade(settings, "head")


def stored_documents(connection: sa.Connection) -> dict[str, str]:
    return {row.name: row.content for row in connection.execute(sa.select(setup))}


def store_documents(connection: sa.Connection, documents: dict[str, str]) -> None:
    """Make the tables in an empty database and put the set-up in, with no trail yet."""
    migrate(connection)
    add_documents(connection, documents)
    connection.execute(head.insert(), {"number": 0, "hash": ""})


def add_documents(connection: sa.Connection, documents: dict[str, str]) -> None:
    rows = [{"name": name, "content": content} for name, content in documents.items()]
    connection.execute(setup.insert(), rows)
