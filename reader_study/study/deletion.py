"""Remove a study's database and files."""

import shutil
from contextlib import suppress

from reader_study.study.records import Records
from reader_study.study.storage import events, sqlite
from reader_study.study.storage.database import SQLITE_FILE
from reader_study.study.storage.layout import ADDRESS_FILE, IMAGES, PROTOCOL_FILE
from reader_study.study.storage.store import URL_FILE
from tiletrial_core.errors import InputError
from tiletrial_core.folders import MARKER
from tiletrial_core.wording import counted


def delete(study: Records, by: str) -> None:
    with study.trail.writing() as record:
        if study.answer_count and not study.setup.rehearsal:
            raise InputError(
                f"The study holds {counted(study.answer_count, 'answer')}, so it cannot be "
                "deleted. Close it instead."
            )
        record(by, events.Closed())  # No answer can slip in while the files go.
    folder = study.folder
    if (folder / URL_FILE).exists():
        from reader_study.study.storage import postgres

        postgres.drop_tables(study.trail.engine)
    study.trail.engine.dispose()
    records = SQLITE_FILE, sqlite.LOG, sqlite.INDEX, sqlite.MACHINE
    for name in (*records, URL_FILE, ADDRESS_FILE, PROTOCOL_FILE):
        (folder / name).unlink(missing_ok=True)
    shutil.rmtree(folder / IMAGES)
    (folder / MARKER).unlink()
    with suppress(OSError):  # It holds files that are not ours.
        folder.rmdir()
