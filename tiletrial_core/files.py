"""Reading a user's file, with a size limit and errors that name it."""

from pathlib import Path

from tiletrial_core.errors import InputError
from tiletrial_core.folders import PathLike

MEGABYTE = 1_000_000


def read_bytes(path: PathLike, limit: int) -> bytes:
    """The contents of a file of at most `limit` bytes."""
    file = Path(path)
    try:
        if file.stat().st_size > limit:
            raise InputError(
                f"{file} is larger than the limit of {limit // MEGABYTE:,} MB for this kind of "
                "file. Check the path, or split the file."
            )
        with file.open("rb") as stream:
            return stream.read(-1 if file.is_file() else limit)  # A pipe has no size to check.
    except OSError as error:
        raise InputError(f"{file}: {error.strerror}. Check the path.") from error


def read_text(path: PathLike, limit: int) -> str:
    """The text of a UTF-8 file of at most `limit` bytes."""
    content = read_bytes(path, limit)
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"{path}, line {line}: this is not UTF-8 text. Save the file as UTF-8 "
            "(in Excel: CSV UTF-8, or xlsx)."
        ) from error
