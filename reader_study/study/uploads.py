"""Create a study from a ZIP file of tables and images, for someone without a terminal."""

import tempfile
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import IO, Any

from reader_study.study.creation import create_study
from reader_study.study.study import Study
from tiletrial_core.errors import InputError
from tiletrial_core.files import PathLike

MAX_FILES = 250_000
MAX_UNPACKED_BYTES = 8 * 10**9
_TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx")


def tables_in_archive(archive: IO[bytes]) -> list[str]:
    """The files that could be the case table or the score table."""
    with _opened(archive) as opened:
        paths = map(PurePosixPath, opened.namelist())
    return [
        str(path)
        for path in paths
        if path.suffix.lower() in _TABLE_SUFFIXES and not path.name.startswith(".")
    ]


def create_study_from_archive(
    protocol: Mapping[str, Any], archive: IO[bytes], output: PathLike, *, by: str
) -> Study:
    """The protocol's paths are those within the archive, and nothing outside it is read."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch).resolve()
        with _opened(archive) as opened:
            opened.extractall(folder)
        try:
            return create_study(protocol, output, confined_to=folder, by=by)
        except InputError as error:
            raise InputError(str(error).replace(f"{folder}/", "")) from error


@contextmanager
def _opened(archive: IO[bytes]) -> Iterator[zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(archive) as opened:
            files = opened.infolist()
            if len(files) > MAX_FILES or sum(f.file_size for f in files) > MAX_UNPACKED_BYTES:
                raise InputError(
                    f"The ZIP file may hold {MAX_FILES:,} files and unpack to "
                    f"{MAX_UNPACKED_BYTES // 10**9} GB. Leave out what the study does not need."
                )
            yield opened
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise InputError(f"The upload cannot be unpacked ({error}). Zip it again.") from error
