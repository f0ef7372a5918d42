"""Reading an HDF5 file that anyone may have made: only its own numbers, and within limits."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import h5py
import numpy as np

from tiletrial_core.errors import InputError

MOST_TILES, MOST_NUMBERS = 5_000_000, 2**31

_MOST_CHUNK_BYTES = 2**30
# Zeros deflate about a thousand times, and real features hardly at all.
_MOST_COMPRESSION, _SMALL_BYTES = 200, 2**24
_LONGEST_TEXT = 4096
# Any other filter makes the library search for a plug-in and load it.
_FILTERS = {
    *(h5py.h5z.FILTER_DEFLATE, h5py.h5z.FILTER_SHUFFLE),
    *(h5py.h5z.FILTER_FLETCHER32, h5py.h5z.FILTER_LZF),
}


def unusable(path: Path, cause: object) -> InputError:
    return InputError(f"{path} cannot be used: {cause}. Copy or make the file again.")


@contextmanager
def reading(path: Path) -> Iterator[h5py.File]:
    """An open file. Whatever goes wrong with it becomes an error that names it."""
    try:
        # Our files are never changed in place, and network drives often refuse locks.
        with h5py.File(path, "r", locking=False) as file:
            yield file
    except InputError:
        raise
    except (FileNotFoundError, PermissionError) as error:
        raise InputError(f"{path} is missing or may not be read. Check the path.") from error
    except Exception as error:  # the library reports damage under many types
        raise unusable(path, f"it is damaged, or is not HDF5 ({error})") from error


def matrix(file: h5py.File, name: str) -> h5py.Dataset | None:
    """The dataset of this name, if there is one. It is checked to hold its own numbers."""
    link = file.get(name, getlink=True)
    if link is None:
        return None
    data = file[name] if isinstance(link, h5py.HardLink) else None
    if problem := _problem(data) if isinstance(data, h5py.Dataset) else "is a link or a group":
        raise unusable(Path(file.filename), f"'{name}' {problem}")
    return data


def _problem(data: h5py.Dataset) -> str:
    if data.is_virtual or data.external:
        return "points into other files, which are never followed"
    if data.dtype.kind not in "fiu" or data.dtype.itemsize > 8 or data.shape is None:
        return "does not hold plain numbers"
    size, properties = math.prod(data.shape), data.id.get_create_plist()
    if size > MOST_NUMBERS or max(data.shape, default=0) > MOST_TILES:
        return (
            f"has the shape {data.shape}, over the limit of {MOST_TILES:,} tiles and "
            f"{MOST_NUMBERS:,} numbers for one slide"
        )
    filters = {properties.get_filter(index)[0] for index in range(properties.get_nfilters())}
    if filters - _FILTERS:
        return "is compressed by a plug-in, not by gzip or lzf"
    if math.prod(data.chunks or ()) * data.dtype.itemsize > _MOST_CHUNK_BYTES:
        return "is stored in chunks of over 1 GB"
    stored, claimed = data.id.get_storage_size(), size * data.dtype.itemsize
    if filters:
        is_short = claimed > max(_MOST_COMPRESSION * stored, _SMALL_BYTES * bool(stored))
    else:
        is_short = claimed > stored
    if is_short or stored > data.file.id.get_filesize():
        return f"claims the shape {data.shape}, but the file does not hold so many numbers"
    return ""


class Attributes:
    """The attributes of a file or a dataset. One of another type than is asked for is absent."""

    def __init__(self, holder: h5py.HLObject | None) -> None:
        self._stored = {} if holder is None else holder.attrs

    def text(self, name: str) -> str:
        value = self._stored.get(name)
        text = value.decode(errors="replace") if isinstance(value, bytes) else value
        # Trident writes an encoder without a name as None.
        if not isinstance(text, str) or text == "None":
            return ""
        return "".join(filter(str.isprintable, text[:_LONGEST_TEXT]))

    def numbers(self, name: str) -> list[float]:
        """Its values, if all are numbers above zero."""
        values = np.ravel(self._stored.get(name, []))
        is_usable = values.dtype.kind in "fiu" and ((values > 0) & (values < 2**31)).all()
        return values.tolist() if is_usable else []

    def number(self, name: str) -> float | None:
        return next(iter(self.numbers(name)), None)
