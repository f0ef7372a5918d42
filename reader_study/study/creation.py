"""Create a study that stands alone: frozen protocol, copied images, first audit entry."""

import shutil
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from reader_study.study.access import OPERATOR
from reader_study.study.design.inputs import Inputs, read_inputs
from reader_study.study.design.parsing import parsed
from reader_study.study.design.setup import Setup
from reader_study.study.media.copies import Copies
from reader_study.study.media.job import Job
from reader_study.study.media.medium import Medium
from reader_study.study.media.pictures import store_pictures
from reader_study.study.records import start_records
from reader_study.study.storage import sqlite
from reader_study.study.storage.clock import Clock
from reader_study.study.storage.database import SQLITE_FILE
from reader_study.study.storage.layout import FORMAT_VERSION, IMAGES, KIND, PROTOCOL_FILE
from reader_study.study.storage.store import URL_FILE
from reader_study.study.study import Study, open_study
from tiletrial_core.errors import InputError
from tiletrial_core.files import PathLike, replacing
from tiletrial_core.folders import LOCK, MARKER, mark_folder, sole_use
from tiletrial_core.garbage import collection_paused
from tiletrial_core.progress import note
from tiletrial_core.settings import read_toml

_COPIES = ".copies"


def create_study(
    protocol: PathLike | Mapping[str, Any],
    output: PathLike,
    *,
    database_url: str | None = None,
    confined_to: Path | None = None,
    rehearsal: bool = False,
    by: str = OPERATOR,
    clock: Clock = time.time,
) -> Study:
    """Create a study in a new or empty folder, and return it open.

    `protocol` is a STUDY.toml, whose paths are relative to it, or the same keys as a mapping.
    `database_url` names an empty PostgreSQL database to use in place of SQLite. With
    `confined_to`, paths start from that folder and may not leave it, as uploads must not.
    A `rehearsal` has the same cases, stand-in readers and no washout, and says so everywhere.
    If it is cut short, the same call goes on from the slides that were finished.
    """
    if rehearsal and database_url:
        raise InputError(
            "A rehearsal keeps out of the real study's database. Leave out --database."
        )
    inputs = checked_inputs(protocol, confined_to)

    def fill_images(images: Path) -> Setup:
        setup = with_media(inputs, Job(images, Copies(images.with_name(_COPIES)), confined_to))
        return setup.as_rehearsal() if rehearsal else setup

    return freeze(fill_images, Path(output), database_url, by, clock)


def checked_inputs(
    protocol: PathLike | Mapping[str, Any], confined_to: Path | None, base: Path | None = None
) -> Inputs:
    """The paths of a mapping start from `base`, or else from `confined_to`."""
    if isinstance(protocol, Mapping):
        source, base, values = "The protocol", base or confined_to or Path.cwd(), protocol
    else:
        source, base, values = str(protocol), Path(protocol).parent, read_toml(protocol)
    with collection_paused():
        return read_inputs(parsed(values, source), base, source, confined_to)


def with_media(inputs: Inputs, job: Job) -> Setup:
    """Check and store each case's picture or slides, and return the whole set-up."""
    setup = inputs.setup
    media: Mapping[str, Medium]
    if inputs.slides:
        from reader_study.study.media.slides import StudyTerms, store_slides
        from reader_study.study.tracks.slide_maps import slide_map

        terms = StudyTerms(setup.protocol, setup.classes, setup.positive, slide_map)
        media, notes = store_slides(inputs.slides, terms, job)
    else:
        media, notes = store_pictures(inputs.pictures, setup.protocol, job), []
    cases = [replace(case, medium=media[case.code]) for case in setup.cases]
    return replace(setup, cases=cases, notes=[*setup.notes, *notes])


def freeze(
    fill_images: Callable[[Path], Setup],
    output: Path,
    database_url: str | None,
    by: str,
    clock: Clock,
) -> Study:
    """`fill_images` is given the new study's folder of images, and returns its set-up."""
    server = None
    if database_url:
        from reader_study.study.storage import postgres

        server = postgres.empty_database(database_url)
    with _new_study_folder(output) as folder:
        (folder / IMAGES).mkdir(mode=0o700)
        setup = fill_images(folder / IMAGES)
        with replacing(folder / PROTOCOL_FILE, private=True) as file:
            file.write_bytes(setup.protocol_document.encode())
        with replacing(folder / (URL_FILE if server else SQLITE_FILE), private=True) as file:
            file.write_text(database_url or "")
            start_records(setup, server or sqlite.new_engine(file), by, clock)
    return open_study(output, clock)


@contextmanager
def _new_study_folder(path: Path) -> Iterator[Path]:
    """The database appears last, so a folder without one is an attempt that was cut short."""
    _refuse_study(path)
    with sole_use(path, KIND, FORMAT_VERSION) as folder:
        _refuse_study(folder)
        mark_folder(folder, KIND, FORMAT_VERSION)
        shutil.rmtree(folder / IMAGES, ignore_errors=True)
        try:
            yield folder
        except BaseException:
            shutil.rmtree(folder / IMAGES, ignore_errors=True)
            (folder / PROTOCOL_FILE).unlink(missing_ok=True)
            if any((folder / _COPIES).glob("*")):
                note(f"The work so far is kept in {folder}. The same command goes on from there.")
            else:
                Copies(folder / _COPIES).remove()
                (folder / MARKER).unlink()
            raise
        else:
            Copies(folder / _COPIES).remove()
        finally:
            with suppress(OSError):
                (folder / LOCK).unlink()


def _refuse_study(folder: Path) -> None:
    if any((folder / name).exists() for name in (SQLITE_FILE, URL_FILE)):
        raise InputError(
            f"{folder} already holds a study, which is never overwritten. Choose a new folder."
        )
