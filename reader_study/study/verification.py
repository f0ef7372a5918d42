"""Check a study's audit trail and files against their hashes."""

import sqlalchemy as sa

from reader_study.study.media.checking import first_changed
from reader_study.study.records import Records
from reader_study.study.storage import database
from reader_study.study.storage.chain import TamperedError
from reader_study.study.storage.layout import (
    IMAGES,
    PROTOCOL_FILE,
)
from reader_study.study.tracks import table as tracks


def verify(study: Records, fingerprint: str | None) -> None:
    """The checks that opening a study leaves out."""
    study.check_trail()
    with study.trail.reading() as connection:
        newest = sa.select(database.head.c.number).scalar_subquery()
        beyond = ~database.trail.c.number.between(1, newest)
        if connection.scalar(sa.select(sa.func.count()).where(beyond)):
            raise TamperedError("the audit trail has entries beyond its recorded end")
        track_hashes = study.ledger.tracks
    with database.transaction(study.trail.engine) as connection:
        tracks.verify(connection, track_hashes)
    if fingerprint and not holds_fingerprint(study, fingerprint):
        raise TamperedError(f"no entry of the audit trail has the fingerprint {fingerprint}")
    media = (case.medium for case in study.setup.cases)
    if name := first_changed(study.folder, frozen_files(study), media):
        raise TamperedError(f"{name} was changed or deleted")


def holds_fingerprint(study: Records, fingerprint: str) -> bool:
    trail, wanted = database.trail.c, fingerprint.strip().lower()
    with study.trail.reading() as connection:
        query = sa.select(trail.number).where(trail.hash == wanted)
        return wanted.isalnum() and bool(connection.scalar(query))


def frozen_files(study: Records) -> dict[str, str]:
    """The SHA-256 that each file had at creation, by its path in the folder."""
    stored = (file for case in study.setup.cases for file in case.medium.files)
    files = {f"{IMAGES}/{name}": digest for name, digest in stored}
    return {PROTOCOL_FILE: study.ledger.setup_hashes["protocol"], **files}
