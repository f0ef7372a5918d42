"""Create a study that stands alone: frozen protocol, copied pictures, first audit entry."""

import shutil
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from reader_study.study import database
from reader_study.study.access import OPERATOR
from reader_study.study.materials import gather
from reader_study.study.pictures import copy_pictures, cut_surroundings
from reader_study.study.protocol import Protocol
from reader_study.study.setup import (
    FORMAT_VERSION,
    IMAGES,
    KIND,
    PROTOCOL_FILE,
    document_hashes,
    store_documents,
)
from reader_study.study.study import Study, open_study
from reader_study.study.trail import Clock, Trail
from tiletrial_core.errors import InputError
from tiletrial_core.files import PathLike, replacing
from tiletrial_core.folders import MARKER, claim_folder
from tiletrial_core.settings import read_toml, validated


def create_study(
    protocol: PathLike | Mapping[str, Any],
    output: PathLike,
    *,
    database_url: str | None = None,
    confined_to: Path | None = None,
    by: str = OPERATOR,
    clock: Clock = time.time,
) -> Study:
    """Create a study in a new or empty folder, and return it open.

    `protocol` is a STUDY.toml, whose paths are relative to it, or the same keys as a mapping.
    `database_url` names an empty PostgreSQL database to use in place of SQLite. With
    `confined_to`, paths start from that folder and may not leave it, as uploads must not.
    """
    if isinstance(protocol, Mapping):
        source, base, values = "The protocol", confined_to or Path.cwd(), protocol
    else:
        source, base, values = str(protocol), Path(protocol).parent, read_toml(protocol)
    plan = validated(Protocol, values, source)
    _confine(
        [base / name.replace("\\", "/") for name in (plan.cases, plan.assistance or "")],
        confined_to,
    )
    setup, originals = gather(plan, base, source)
    for case in setup.cases if confined_to else []:
        slide = case.private.get("source") if plan.surroundings else None
        _confine([*originals[case.name][:2], slide], confined_to)
    server = _empty_database(database_url) if database_url else None

    with _new_study_folder(Path(output)) as folder:
        (folder / IMAGES).mkdir(mode=0o700)
        copy_pictures(setup.cases, originals, folder / IMAGES)
        if plan.surroundings:
            cut_surroundings(setup.cases, folder / IMAGES)
        documents = setup.documents()
        (folder / PROTOCOL_FILE).write_bytes(documents["protocol"].encode())
        with replacing(folder / (database.URL_FILE if server else database.SQLITE_FILE)) as file:
            file.touch(mode=0o600)
            file.write_text(database_url or "")
            _freeze(documents, server or database.sqlite_engine(file), by, clock)
    return open_study(output, clock)


@contextmanager
def _new_study_folder(path: Path) -> Iterator[Path]:
    """The database appears last, so a folder without one is an attempt that was cut short."""
    folder = claim_folder(path, KIND, FORMAT_VERSION)
    if any((folder / name).exists() for name in (database.SQLITE_FILE, database.URL_FILE)):
        raise InputError(
            f"{folder} already holds a study, which is never overwritten. Choose a new folder."
        )
    shutil.rmtree(folder / IMAGES, ignore_errors=True)
    try:
        yield folder
    except BaseException:
        shutil.rmtree(folder / IMAGES, ignore_errors=True)
        for name in (PROTOCOL_FILE, MARKER):
            (folder / name).unlink(missing_ok=True)
        raise


def _freeze(documents: dict[str, str], engine: sa.Engine, by: str, clock: Clock) -> None:
    with database.transaction(engine) as connection:
        store_documents(connection, documents)
    with Trail(engine, lambda entry: None, clock).writing() as record:
        record(by, "created", setup=document_hashes(documents), tiletrial=version("tiletrial"))
    engine.dispose()


def _empty_database(url: str) -> sa.Engine:
    engine = database.postgres_engine(url)
    try:
        with database.transaction(engine) as connection:
            tables = sa.inspect(connection).get_table_names()
    except database.StorageError as error:
        raise InputError(f"{error}. Check --database.") from error
    if tables:
        raise InputError(f"{engine.url} already has tables. Give each study an empty database.")
    return engine


def _confine(paths: list[PathLike | None], root: Path | None) -> None:
    for path in filter(None, paths):
        if root and not Path(path).resolve().is_relative_to(root.resolve()):
            raise InputError(
                f"{path} lies outside the upload. Put every image in the ZIP file, and name it "
                "by a path relative to its table."
            )
