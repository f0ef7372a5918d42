"""Reading an HDF5 file that anyone may have made: only its own numbers, and within limits."""

import io
import math
import struct
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from tiletrial_core.errors import InputError

MOST_TILES, MOST_NUMBERS = 5_000_000, 2**31

_MOST_CHUNK_BYTES = 2**30
# Zeros deflate about a thousand times, and real features hardly at all.
_MOST_COMPRESSION, _SMALL_BYTES = 200, 2**24
_LONGEST_TEXT, _TEXT_POINTER_BYTES = 4096, 16
_HEAP, _HEAP_ENTRY = b"GCOL\x01", struct.Struct("<H6xQ")
# Any other filter makes the library search for a plug-in and load it.
_FILTERS = {
    *(h5py.h5z.FILTER_DEFLATE, h5py.h5z.FILTER_SHUFFLE),
    *(h5py.h5z.FILTER_FLETCHER32, h5py.h5z.FILTER_LZF),
}


def unusable(path: Path, cause: object) -> InputError:
    return InputError(f"{path} cannot be used: {cause}. Copy or make the file again.")


class _CheckedBytes(io.FileIO):
    """Texts lie in heaps, and the library loops for ever in one whose sizes are damaged."""

    def readinto(self, buffer: Any) -> int | None:
        start, count = self.tell(), super().readinto(buffer)
        if bytes(memoryview(buffer)[: len(_HEAP)]) == _HEAP:
            self._check_heap(start)
        return count

    def _check_heap(self, start: int) -> None:
        _, length = self._entry(start)
        place, end = start + _HEAP_ENTRY.size, start + length
        while place + _HEAP_ENTRY.size <= end:
            number, size = self._entry(place)
            # Number 0 is the free space, whose size includes its header.
            place += _HEAP_ENTRY.size + size + -size % 8 if number else size
            if place > end or not (number or size):
                raise OSError("its texts are garbled")

    def _entry(self, place: int) -> tuple[int, int]:
        self.seek(place)  # The library seeks before each of its own reads.
        return _HEAP_ENTRY.unpack(self.read(_HEAP_ENTRY.size))


class _File(h5py.File):
    filename = ""  # The library has none for a file that it reads through Python.


@contextmanager
def reading(path: Path, attributes: bool = False) -> Iterator[h5py.File]:
    """An open file. Whatever goes wrong with it becomes an error that names it.

    To read `attributes` safely, it is opened in a way that is slower for its numbers.
    """
    try:
        source = _CheckedBytes(path) if attributes else nullcontext(path)
        # Our files are never changed in place, and network drives often refuse locks.
        with source as opened, _File(opened, "r", locking=False) as file:
            file.filename = str(path)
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
        self._stored: Any = {} if holder is None else holder.attrs

    def _value(self, name: str, *types: type) -> Any:
        """The library may crash on reading a damaged type, so the type is looked at first."""
        if name not in self._stored:
            return None
        attribute = self._stored.get_id(name)
        if not isinstance(kind := attribute.get_type(), types):
            return None
        # A text of any length is stored as its length and its place in a heap.
        if isinstance(kind, h5py.h5t.TypeStringID) and kind.is_variable_str():
            if attribute.shape != ():
                return None
            if attribute.get_storage_size() != _TEXT_POINTER_BYTES:
                raise OSError(f"the attribute '{name}' is garbled")
        return self._stored[name]

    def text(self, name: str) -> str:
        value = self._value(name, h5py.h5t.TypeStringID)
        text = value.decode(errors="replace") if isinstance(value, bytes) else value
        # Trident writes an encoder without a name as None.
        if not isinstance(text, str) or text == "None":
            return ""
        return "".join(filter(str.isprintable, text[:_LONGEST_TEXT]))

    def numbers(self, name: str) -> list[float]:
        """Its values, if all are numbers above zero."""
        values = np.ravel(self._value(name, h5py.h5t.TypeIntegerID, h5py.h5t.TypeFloatID))
        is_usable = values.dtype.kind in "fiu" and ((values > 0) & (values < 2**31)).all()
        return values.tolist() if is_usable else []

    def number(self, name: str) -> float | None:
        return next(iter(self.numbers(name)), None)
