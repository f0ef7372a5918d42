"""Verify a study, and back it up."""

import tempfile
import zipfile
from pathlib import Path

import sqlalchemy as sa

from reader_study.study import database
from reader_study.study.setup import IMAGES, KIND, PROTOCOL_FILE, store_documents, stored_documents
from reader_study.study.study import Study, open_study
from reader_study.study.trail import TamperedError, entries, sha256
from tiletrial_core.errors import InputError
from tiletrial_core.files import PathLike, replacing
from tiletrial_core.folders import MARKER, folder_kind
from tiletrial_core.progress import progress


def verify_study(folder: PathLike, fingerprint: str | None = None) -> Study:
    """Check the trail, the frozen set-up and every picture; raise at the first fault.

    Whoever can write to the database can also forge a whole new chain. A `fingerprint` that
    was noted elsewhere earlier shows that the trail still runs through that moment.
    """
    study = open_study(folder)
    trail = database.trail.c
    with study.trail.reading() as connection:
        newest = sa.select(database.head.c.number).scalar_subquery()
        if connection.scalar(sa.select(sa.func.count()).where(~trail.number.between(1, newest))):
            raise TamperedError("the audit trail has entries beyond its recorded end")
        noted = sa.select(trail.number).where(trail.hash == (fingerprint or "").strip().lower())
        if fingerprint and not connection.scalar(noted):
            raise TamperedError(f"no entry of the audit trail has the fingerprint {fingerprint}")
    files = _frozen_files(study)
    with progress("Checking images", len(files)) as advance:
        for name, expected in files.items():
            path = study.folder / name
            if not path.is_file() or sha256(path.read_bytes()) != expected:
                raise TamperedError(f"{name} was changed or deleted")
            advance(1)
    return study


def backup(study: Study, output: Path, by: str) -> str:
    check_destination(output)
    with study.trail.writing() as record:
        record(by, "backed up")
    with replacing(output) as temporary:
        temporary.touch(mode=0o600)
        if output.suffix.lower() in (".sqlite", ".sqlite3", ".db"):
            return _snapshot(study, temporary)
        files = _frozen_files(study)
        with (
            tempfile.TemporaryDirectory(dir=output.parent) as scratch,
            zipfile.ZipFile(temporary, "w", strict_timestamps=False) as archive,
            progress("Backing up", len(files)) as advance,
        ):
            copy = Path(scratch, database.SQLITE_FILE)
            fingerprint = _snapshot(study, copy)
            archive.write(copy, copy.name, zipfile.ZIP_DEFLATED)
            archive.write(study.folder / MARKER, MARKER)
            for name in files:
                archive.write(study.folder / name, name)
                advance(1)
        return fingerprint


def check_destination(output: Path) -> None:
    """Refuse to write over a part of this study, or of any other."""
    place = output.resolve()
    vital = place.name.startswith((database.SQLITE_FILE, database.URL_FILE, PROTOCOL_FILE, MARKER))
    in_images = place.parent.name == IMAGES and folder_kind(place.parent.parent) == KIND
    if in_images or (vital and folder_kind(place.parent) == KIND):
        raise InputError(f"{output} is part of the study itself. Choose another file.")
    if output.is_dir():
        raise InputError(f"{output} is a folder. Name a file to write.")
    output.parent.mkdir(parents=True, exist_ok=True)


def _snapshot(study: Study, path: Path) -> str:
    """Entries never change, so those up to any one of them are a consistent study."""
    with study.trail.reading():
        length, fingerprint = study.trail.length, study.trail.fingerprint
    copy = database.sqlite_engine(path)
    with database.transaction(study.trail.engine) as source, database.transaction(copy) as target:
        store_documents(target, stored_documents(source))
        rows = [entry._asdict() for entry in entries(source, 0, length)]
        target.execute(database.trail.insert(), rows)
        target.execute(database.head.update(), {"number": length, "hash": fingerprint})
    copy.dispose()
    return fingerprint


def _frozen_files(study: Study) -> dict[str, str]:
    """The SHA-256 that each file had at creation, by its path in the folder."""
    pictures = (picture for case in study.setup.cases for picture in case.pictures.values())
    files = {f"{IMAGES}/{name}": digest for name, digest in pictures}
    return {PROTOCOL_FILE: study.ledger.setup_hashes["protocol"], **files}
