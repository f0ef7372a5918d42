"""SQLite: durable commits, read-only disks, and noticing that the file was replaced."""

import secrets
import shutil
import socket
import sqlite3
import tempfile
import weakref
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path

import sqlalchemy as sa

from reader_study.study.storage import database
from reader_study.study.storage.database import SQLITE_FILE
from tiletrial_core.errors import InputError

LOG, INDEX = f"{SQLITE_FILE}-wal", f"{SQLITE_FILE}-shm"
# Names the machine that opened the study last.
MACHINE = f"{SQLITE_FILE}-machine"


def engine(path: Path) -> sa.Engine:
    made = sa.create_engine(_url(path), connect_args={"timeout": database.PATIENCE_SECONDS})

    @sa.event.listens_for(made, "connect")
    def commit_to_disk(connection: sqlite3.Connection, _record: object) -> None:
        connection.execute("PRAGMA journal_mode = WAL")
        connection.execute("PRAGMA synchronous = FULL")

    return made


def new_engine(path: Path) -> sa.Engine:
    """For an empty file, which gets a random stamp that tells it from the study's other copies."""
    made = engine(path)
    with database.explaining(made), closing(sqlite3.connect(path)) as connection:
        connection.execute(f"PRAGMA user_version = {1 + secrets.randbelow(2**31 - 1)}")
    return made


def open_records(folder: Path) -> tuple[sa.Engine, Callable[[], bool]]:
    """The engine, and a test of whether its files are still the ones in the folder."""
    _take_over(folder)
    usual = engine(folder / SQLITE_FILE)
    try:
        with database.transaction(usual) as connection:
            database.newest(connection)
            # In here, since a log can hide from the line above that the file is damaged.
            return usual, _Watch(folder, usual).intact
    except database.UnwritableError:
        usual.dispose()
        before = _contents(folder)
        return _read_only_engine(folder), lambda: _contents(folder) == before


def _take_over(folder: Path) -> None:
    """Two machines on a network share would each keep an index of the log, and lose commits."""
    record, here = folder / MACHINE, socket.gethostname()
    last = record.read_text(errors="replace") if record.exists() else None
    if last == here:
        return
    if last is not None and _is_open_elsewhere(folder / SQLITE_FILE):
        raise InputError(
            f"{folder} is open on the machine {last!r}, and only one machine at a time can use it. "
            "Run this there, use the coordinator's pages, or stop its server first."
        )
    with suppress(OSError):  # Where nothing can be written, nothing can be lost.
        record.write_text(here)


def _is_open_elsewhere(path: Path) -> bool:
    """Every connection holds a lock on the file, which a share passes on and a crash releases."""
    try:
        with closing(sqlite3.connect(path, timeout=0)) as connection:
            connection.execute("PRAGMA locking_mode = EXCLUSIVE")
            connection.execute("BEGIN EXCLUSIVE")
    except sqlite3.DatabaseError as error:
        return error.sqlite_errorname.startswith("SQLITE_BUSY")
    return False


def read_unlocked(path: Path, query: str) -> object:
    """One value from the file alone, without its log and without taking or dropping any lock."""
    with closing(_connect(path, "immutable=1")) as connection:
        # Else a file that a checkpoint is just extending would count as damaged.
        connection.execute("PRAGMA writable_schema = ON")
        return connection.execute(query).fetchone()[0]


class _Watch:
    """SQLite goes on writing, without a word, to files that were deleted or overwritten."""

    def __init__(self, folder: Path, watched: sa.Engine) -> None:
        self._file, self._log = folder / SQLITE_FILE, folder / LOG
        self._seen = self._file.stat()
        self._stamp = read_unlocked(self._file, "PRAGMA user_version")
        self._log_inode: int | None = self._log.stat().st_ino
        # The log goes with the last connection, and the next one starts another.
        sa.event.listen(watched, "engine_disposed", self._forget_log)
        sa.event.listen(watched, "connect", self._note_log)

    def intact(self) -> bool:
        before, self._seen = self._seen, self._file.stat()
        if self._log_inode and self._log_inode != self._log.stat().st_ino:
            return False
        if self._seen.st_ino != before.st_ino or self._seen.st_size < before.st_size:
            return False
        untouched = self._seen.st_mtime_ns == before.st_mtime_ns
        return untouched or read_unlocked(self._file, "PRAGMA user_version") == self._stamp

    def _forget_log(self, _engine: sa.Engine) -> None:
        self._log_inode = None

    def _note_log(self, _connection: object, _record: object) -> None:
        self._log_inode = self._log_inode or self._log.stat().st_ino


def _read_only_engine(folder: Path) -> sa.Engine:
    """Reading the usual way writes an index beside the file. A log cannot be read without one."""
    path, how, scratch = folder / SQLITE_FILE, "immutable=1", None
    if _log_size(folder):
        scratch = Path(tempfile.mkdtemp())
        for name in (SQLITE_FILE, LOG):
            shutil.copyfile(folder / name, scratch / name)
        path, how = scratch / SQLITE_FILE, "mode=ro"
    made = sa.create_engine(_url(folder / SQLITE_FILE), creator=lambda: _connect(path, how))
    if scratch:
        weakref.finalize(made, shutil.rmtree, scratch)
    return made


def _contents(folder: Path) -> tuple[int, int]:
    return (folder / SQLITE_FILE).stat().st_mtime_ns, _log_size(folder)


def _log_size(folder: Path) -> int:
    return (folder / LOG).stat().st_size if (folder / LOG).exists() else 0


def _connect(path: Path, how: str) -> sqlite3.Connection:
    return sqlite3.connect(f"{path.resolve().as_uri()}?{how}", uri=True, check_same_thread=False)


def _url(path: Path) -> sa.URL:
    return sa.URL.create("sqlite", database=str(path.resolve()))
