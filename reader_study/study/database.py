"""The study's tables, in SQLite or PostgreSQL."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from tiletrial_core.errors import InputError, TiletrialError

SQLITE_FILE = "study.sqlite"
URL_FILE = "database-url.txt"
REVISION = "0001"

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
)
# One row, naming the newest entry. Writers lock it, and it betrays entries cut off the end.
head = sa.Table(
    "audit_head",
    metadata,
    sa.Column("number", sa.Integer, nullable=False),
    sa.Column("hash", sa.Text, nullable=False),
)


class StorageError(TiletrialError):
    """The database cannot be reached or written just now."""


def study_engine(folder: Path) -> sa.Engine:
    """The database of an existing study, brought up to this release's schema."""
    if (folder / URL_FILE).exists():
        engine = postgres_engine((folder / URL_FILE).read_text().strip())
    elif (folder / SQLITE_FILE).exists() and (folder / SQLITE_FILE).stat().st_size:
        engine = sqlite_engine(folder / SQLITE_FILE)
    else:
        raise InputError(f"{folder}: {SQLITE_FILE} is missing or empty. Restore it from a backup.")
    with transaction(engine) as connection:
        if connection.scalar(sa.text("SELECT version_num FROM alembic_version")) != REVISION:
            migrate(connection)
    return engine


def sqlite_engine(path: Path) -> sa.Engine:
    url = sa.URL.create("sqlite", database=str(path.resolve()))
    engine = sa.create_engine(url, connect_args={"timeout": 30})

    @sa.event.listens_for(engine, "connect")
    def commit_to_disk(connection: Any, _record: Any) -> None:
        connection.execute("PRAGMA journal_mode = WAL")
        connection.execute("PRAGMA synchronous = FULL")

    return engine


def postgres_engine(url: str) -> sa.Engine:
    scheme, _, rest = url.partition("://")
    if scheme not in ("postgres", "postgresql", "postgresql+psycopg"):
        raise InputError("--database must look like postgresql://user@host/database.")
    try:
        return sa.create_engine(f"postgresql+psycopg://{rest}", pool_pre_ping=True)
    except ImportError:
        raise InputError("PostgreSQL needs its driver: pip install 'psycopg[binary]'") from None
    except ValueError as error:
        raise InputError(f"--database is no valid address: {error}") from None


@contextmanager
def transaction(engine: sa.Engine) -> Iterator[sa.Connection]:
    try:
        with engine.begin() as connection:
            yield connection
    except sa.exc.DBAPIError as error:
        cause = str(error.orig).splitlines()[0]
        if getattr(error.orig, "sqlite_errorname", "") in ("SQLITE_CORRUPT", "SQLITE_NOTADB"):
            raise InputError(
                f"{engine.url.database} is damaged ({cause}). Restore it from a backup."
            ) from error
        raise StorageError(f"The database {engine.url} cannot be used: {cause}") from error


def migrate(connection: sa.Connection) -> None:
    from alembic import command, config, util

    settings = config.Config(attributes={"connection": connection})
    settings.set_main_option("script_location", f"{__package__}:migrations")
    try:
        command.upgrade(settings, "head")
    except util.CommandError:
        raise InputError(
            f"The database {connection.engine.url} was written by a newer release of tiletrial. "
            "Upgrade tiletrial to open it."
        ) from None
