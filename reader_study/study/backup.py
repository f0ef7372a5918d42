"""A consistent copy of a study, taken while readers work."""

import sqlite3
import tempfile
import zipfile
from contextlib import suppress
from pathlib import Path

from reader_study.study.destinations import (
    add_to_zip,
    check_destination,
    refuse_to_overwrite,
    zip_entry,
)
from reader_study.study.records import Records
from reader_study.study.storage import database, events, remarks, sqlite
from reader_study.study.storage.database import SQLITE_FILE, store_documents, stored_documents
from reader_study.study.storage.trail import entries
from reader_study.study.tracks import table as tracks
from reader_study.study.verification import frozen_files, holds_fingerprint
from tiletrial_core.files import replacing
from tiletrial_core.folders import MARKER
from tiletrial_core.progress import note, progress


def backup(study: Records, output: Path, overwrite: bool, by: str) -> str:
    check_destination(output)
    study.check_trail()
    if output.exists() and not (overwrite or holds_fingerprint(study, _fingerprint_of(output))):
        refuse_to_overwrite(output, "an earlier backup of this study")
    try:
        with study.trail.writing() as record:
            record(by, events.BackedUp())
    except database.UnwritableError:
        note("The study cannot be written to, so its audit trail will not show this backup.")
    with replacing(output, private=True) as temporary:
        if output.suffix.lower() in (".sqlite", ".sqlite3", ".db"):
            return _snapshot(study, temporary)
        return _archive(study, temporary)


def _archive(study: Records, path: Path) -> str:
    files = frozen_files(study)
    with (
        tempfile.TemporaryDirectory(dir=path.parent) as scratch,
        zipfile.ZipFile(path, "w") as archive,
        progress("Backing up", len(files)) as advance,
    ):
        copy = Path(scratch, SQLITE_FILE)
        fingerprint = _snapshot(study, copy)
        archive.comment = fingerprint.encode()
        archive.writestr(zip_entry(MARKER), (study.folder / MARKER).read_bytes())
        copy.chmod(0o600)
        archive.write(copy, copy.name, zipfile.ZIP_DEFLATED)
        # Unzipped over a study, this empties the log that SQLite would replay into the backup.
        archive.writestr(zip_entry(sqlite.LOG), b"")
        for name in files:
            add_to_zip(archive, name, study.folder / name)
            advance(1)
    return fingerprint


def _snapshot(study: Records, path: Path) -> str:
    """Entries never change, so those up to any one of them are a consistent study."""
    with study.trail.reading():
        length, fingerprint = study.trail.length, study.trail.fingerprint
        track_hashes = study.ledger.tracks
    copy = sqlite.new_engine(path)
    with database.transaction(study.trail.engine) as source, database.transaction(copy) as target:
        store_documents(target, stored_documents(source))
        rows = list(entries(source, 0, length))
        database.append(target, rows)
        for remark in filter(None, remarks.of_entries(source, rows)):
            remarks.store(target, remark)
        tracks.copy(source, target, track_hashes)
    copy.dispose()
    return fingerprint


def _fingerprint_of(file: Path) -> str:
    """How far the trail in a backup goes, or "" for any other file."""
    with suppress(zipfile.BadZipFile), zipfile.ZipFile(file) as archive:
        return archive.comment.decode("ascii", "replace")
    with suppress(sqlite3.Error, TypeError):
        return str(sqlite.read_unlocked(file, "SELECT hash FROM audit_head"))
    return ""
