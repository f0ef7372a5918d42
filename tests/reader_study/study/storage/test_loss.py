"""What operators do to a study's files and database, and what must survive it."""

import os
import shutil
import signal
import socket
import sqlite3
import zipfile
from pathlib import Path

import pytest
import sqlalchemy as sa

from reader_study.study import open_study, relocate_study, verify_study
from reader_study.study.storage.database import StorageError
from reader_study.study.storage.sqlite import new_engine
from tests.reader_study.study.helpers import make_study, read, read_only_copy, scores
from tiletrial_core.errors import InputError


def done(folder):
    return verify_study(folder).status().readers[0].done


def unzip(backup, folder):
    """As the command does: each file is deleted, then made anew."""
    for name in zipfile.ZipFile(backup).namelist():
        (folder / name).unlink(missing_ok=True)
    shutil.unpack_archive(backup, folder)


def test_a_second_machine_is_refused_until_the_first_has_let_go(tmp_path, monkeypatch):
    monkeypatch.setattr(socket, "gethostname", lambda: "server")
    study = make_study(tmp_path)
    read(study.room("ann"), 2)

    monkeypatch.setattr(socket, "gethostname", lambda: "laptop")
    with pytest.raises(InputError, match="open on the machine 'server'"):
        open_study(study.folder)
    read(study.room("ann"), 1)
    shutil.copytree(study.folder, tmp_path / "as a crash leaves it")
    study.trail.engine.dispose()

    assert done(study.folder) == done(tmp_path / "as a crash leaves it") == 3


def test_a_database_that_cannot_be_started_gets_a_message(tmp_path):
    with pytest.raises(StorageError, match="its disk has room"):
        new_engine(tmp_path / "gone" / "study.sqlite")


@pytest.mark.parametrize("restore", [unzip, shutil.unpack_archive])
def test_no_rating_is_acknowledged_after_a_backup_is_unzipped_over_the_study(tmp_path, restore):
    study = make_study(tmp_path)
    room = study.room("ann")
    read(room, 2)
    study.backup(tmp_path / "backup.zip")
    read(room, 3)
    ticket, _ = room.due()
    restore(tmp_path / "backup.zip", study.folder)
    for _ in range(2):
        with pytest.raises(StorageError, match="replaced"):
            room.answer(ticket, scores())

    study.trail.engine.dispose()
    assert done(study.folder) == 2
    read(open_study(study.folder).room("ann"), 4)
    assert done(study.folder) == 6


@pytest.mark.parametrize(
    "mishap",
    [
        lambda backup, file: shutil.copyfile(backup, file),
        lambda backup, file: file.write_text("x" * 10**6),
        lambda backup, file: backup.replace(file),
        lambda backup, file: file.unlink(),
        lambda backup, file: file.with_name("study.sqlite-wal").unlink(),
        lambda backup, file: file.parent.rename(backup.with_name("moved")),
    ],
    ids=["overwritten", "garbled", "replaced", "deleted", "log deleted", "moved"],
)
def test_no_rating_is_acknowledged_once_the_database_file_is_another(tmp_path, mishap):
    study = make_study(tmp_path, 3)
    study.backup(tmp_path / "backup.sqlite")
    room = study.room("ann")
    ticket, _ = room.due()
    mishap(tmp_path / "backup.sqlite", study.folder / "study.sqlite")
    with pytest.raises(StorageError, match="replaced, moved or deleted"):
        room.answer(ticket, scores())


def test_checkpoints_by_another_connection_are_no_replacement(tmp_path):
    study = make_study(tmp_path)
    for _ in range(3):
        read(study.room("ann"), 2)
        with open_study(study.folder).trail.engine.connect() as connection:
            connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")
    assert study.status().readers[0].done == 6


def test_a_copied_postgresql_study_cannot_touch_the_real_one(postgres, tmp_path):
    study = make_study(tmp_path, 3, options={"database_url": postgres()})
    read(study.room("ann"), 1)
    copy = shutil.copytree(study.folder, tmp_path / "copy")
    for use in (open_study, relocate_study):
        with pytest.raises(InputError, match="is a copy of the study at"):
            use(copy)
    renamed = study.folder.rename(tmp_path / "renamed")
    assert done(renamed) == 1

    shutil.rmtree(renamed)
    with pytest.raises(InputError, match="tiletrial study relocate"):
        open_study(copy)
    assert len(read(relocate_study(copy).room("ann"))) == 2


def test_a_backup_unzipped_over_a_postgresql_study_is_not_passed_over(postgres, tmp_path):
    study = make_study(tmp_path, 3, options={"database_url": postgres()})
    study.backup(tmp_path / "backup.zip")
    unzip(tmp_path / "backup.zip", study.folder)
    with pytest.raises(StorageError, match="replaced"):
        study.close()
    with pytest.raises(InputError, match="holds both"):
        open_study(study.folder)


def test_only_our_own_earlier_output_is_replaced_unasked(tmp_path):
    study = make_study(tmp_path, 3)
    study.close()
    theirs = tmp_path / "cases.csv"
    before = theirs.read_bytes()
    for write in (study.export, study.backup):
        with pytest.raises(InputError, match="--overwrite"):
            write(theirs)
    assert theirs.read_bytes() == before

    other = make_study(tmp_path / "other", 3)
    for name in ("backup.zip", "backup.sqlite"):
        assert study.backup(tmp_path / name) != study.backup(tmp_path / name)
        with pytest.raises(InputError, match="not an earlier backup of this study"):
            other.backup(tmp_path / name)

    ours = tmp_path / "out.csv"
    study.export(ours)
    study.export(ours)
    with pytest.raises(InputError, match="--overwrite"):
        study.export(ours, "key")
    ours.write_text(ours.read_text() + "my notes\n")
    with pytest.raises(InputError, match="--overwrite"):
        study.export(ours)
    study.export(ours, overwrite=True)
    assert "my notes" not in ours.read_text()


def test_a_backup_that_is_ahead_of_a_restored_study_is_kept(tmp_path):
    study = make_study(tmp_path, 3)
    study.backup(tmp_path / "monday.zip")
    read(study.room("ann"), 2)
    study.backup(tmp_path / "tuesday.zip")
    shutil.unpack_archive(tmp_path / "monday.zip", tmp_path / "restored")
    with pytest.raises(InputError, match="--overwrite"):
        open_study(tmp_path / "restored").backup(tmp_path / "tuesday.zip")


@pytest.mark.parametrize("stopped_cleanly", [True, False])
def test_a_closed_study_on_a_read_only_disk_gives_up_everything(tmp_path, stopped_cleanly):
    study = make_study(tmp_path, 3, washout_days=0)
    read(study.room("ann"))
    study.close()
    study.export(tmp_path / "expected.csv")
    study.backup(tmp_path / "backup.zip")
    expected = (tmp_path / "expected.csv").read_bytes()
    if stopped_cleanly:
        study.trail.engine.dispose()

    with read_only_copy(study.folder, "*-shm") as (copy, scratch):
        archived = verify_study(copy, study.trail.fingerprint)
        assert "does not show this export" in archived.export(scratch / "out.csv")[-1]
        assert (scratch / "out.csv").read_bytes() == expected
        assert archived.backup(scratch / "backup.zip") == study.trail.fingerprint
        with pytest.raises(StorageError, match="readonly"):
            archived.access.invite("ann")


def test_a_read_only_study_of_format_1_opens_without_migrating(tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("study-format-1.zip"), tmp_path / "old")
    expected = done(shutil.copytree(tmp_path / "old", tmp_path / "writable"))
    with read_only_copy(tmp_path / "old") as (copy, _):
        assert done(copy) == expected > 0


def test_a_study_on_a_full_disk_can_be_backed_up(tmp_path):
    study = make_study(tmp_path, 3)
    with study.trail.engine.connect() as connection:
        connection.exec_driver_sql("PRAGMA max_page_count = 1")
    with pytest.raises(StorageError, match="full"):  # noqa: PT012
        for _ in range(100):
            study.access.revoke("bob")
    length = study.trail.length
    fingerprint = study.backup(tmp_path / "backup.zip", by="a long name " * 999)
    shutil.unpack_archive(tmp_path / "backup.zip", tmp_path / "restored")
    assert verify_study(tmp_path / "restored", fingerprint).trail.length == length


def test_no_statement_needs_sqlite_3_35(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite3.dbapi2, "sqlite_version_info", (3, 26, 0))
    statements = []

    def listen(connection, cursor, statement, *rest):
        statements.append(statement)

    sa.event.listen(sa.Engine, "before_cursor_execute", listen)
    try:
        read(make_study(tmp_path, 3).room("ann"), 1)
    finally:
        sa.event.remove(sa.Engine, "before_cursor_execute", listen)
    assert any("INSERT INTO audit_trail" in statement for statement in statements)
    assert not any("RETURNING" in statement for statement in statements)


def database_in(encoding, postgres):
    import psycopg

    server, name = postgres().partition("?")[0], encoding.lower()
    with psycopg.connect(server, autocommit=True) as connection:
        connection.execute(
            f"CREATE DATABASE {name} ENCODING {encoding} LOCALE 'C' TEMPLATE template0"
        )
    return {"database_url": f"{server.removesuffix('postgres')}{name}"}


def test_postgresql_keeps_every_name_or_says_that_it_cannot(postgres, tmp_path):
    study = make_study(
        tmp_path, 3, readers=["Müller 李"], options=database_in("SQL_ASCII", postgres)
    )
    study.access.invite("Łukasz", "coordinator", by="李")
    people = verify_study(study.folder).access.people()
    assert [person.name for person in people] == ["Müller 李", "Łukasz"]
    with pytest.raises(InputError, match=r"LATIN1.*--encoding UTF8"):
        make_study(tmp_path / "other", 3, options=database_in("LATIN1", postgres))


@pytest.mark.parametrize("table", ["setup", "audit_trail", "audit_head", "remarks", "tracks"])
def test_postgresql_refuses_to_truncate(postgres, tmp_path, table):
    engine = make_study(tmp_path, 3, options={"database_url": postgres()}).trail.engine
    with pytest.raises(sa.exc.DBAPIError, match="append-only"), engine.begin() as connection:
        connection.exec_driver_sql(f"TRUNCATE {table}")


def ask_while_frozen(connection):
    backend = connection.exec_driver_sql("SELECT pg_backend_pid()").scalar()
    os.kill(backend, signal.SIGSTOP)
    try:
        connection.exec_driver_sql("SELECT 1")
    finally:
        os.kill(backend, signal.SIGCONT)


def test_a_frozen_or_locked_database_fails_a_save_and_then_recovers(
    postgres, tmp_path, monkeypatch
):
    study = make_study(tmp_path, 3, options={"database_url": postgres()})
    room = study.room("ann")
    ticket, _ = room.due()
    with monkeypatch.context() as hurried:
        hurried.setattr("reader_study.study.storage.postgres.SILENCE_SECONDS", 1)
        with pytest.raises(StorageError, match="no answer"), study.trail.reading() as connection:
            ask_while_frozen(connection)
    with open_study(study.folder).trail.writing(), pytest.raises(StorageError):
        room.answer(ticket, scores())
    room.answer(ticket, scores())
    assert done(study.folder) == 1


def test_a_damaged_database_is_named_though_its_log_is_whole(tmp_path):
    study = make_study(tmp_path)
    study.close()
    copy = shutil.copytree(study.folder, tmp_path / "copy")
    (copy / "study.sqlite").write_bytes(b"SQLite form")

    with pytest.raises(InputError, match=r"study\.sqlite is damaged"):
        open_study(copy)
