"""Vectors that are appended as they are computed, so that a kill loses almost none."""

import struct
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

KEY_BYTES = 16

# An entry of the index: a vector's key, its number of values, and a CRC of both key and vector.
_ENTRY = struct.Struct(f"<{KEY_BYTES}sII")


@dataclass(frozen=True)
class Journal:
    """Vectors of one width in one file, and their keys in another. One process may append."""

    path: Path

    @property
    def _index(self) -> Path:
        return self.path.with_suffix(".index")

    def keys(self) -> list[bytes]:
        """Each row's key, unchecked."""
        return [key for key, _, _ in self._entries()]

    @property
    def width(self) -> int:
        with self._index.open("rb") as index:
            return int(_ENTRY.unpack(index.read(_ENTRY.size))[1])

    def sound_rows(self, rows: Iterable[int]) -> Iterator[int]:
        """Those of these rows that still hold what was written."""
        entries = self._entries()
        if not (entries and self.path.exists()):
            return
        length = min(4 * entries[0][1], self.path.stat().st_size)
        with self.path.open("rb") as file:
            for row in rows:
                key, width, check = entries[row]
                file.seek(row * length)
                if 4 * width == length and zlib.crc32(file.read(length), zlib.crc32(key)) == check:
                    yield row

    def repair(self) -> list[bytes]:
        """Drop everything from the first row that is not sound, and return the others' keys."""
        keys, count = self.keys(), 0
        for row in self.sound_rows(range(len(keys))):
            if row != count:
                break
            count += 1
        lengths = {self.path: count and 4 * count * self.width, self._index: count * _ENTRY.size}
        for path, length in lengths.items():
            with path.open("ab") as file:
                file.truncate(length)
        return keys[:count]

    def append(self, rows: Iterable[tuple[bytes, np.ndarray]]) -> None:
        """Add keys with their vectors. Call `repair` first."""
        with self.path.open("ab") as file, self._index.open("ab") as index:
            for key, vector in rows:
                content = vector.astype("<f4").tobytes()
                file.write(content)
                file.flush()
                index.write(_ENTRY.pack(key, len(vector), zlib.crc32(content, zlib.crc32(key))))
                index.flush()

    def read_into(self, rows: Iterable[int], vectors: Iterable[np.ndarray]) -> None:
        with self.path.open("rb", buffering=0) as file:
            for row, vector in zip(rows, vectors, strict=True):
                file.seek(int(row) * vector.nbytes)
                if file.readinto(vector.data) != vector.nbytes:
                    raise OSError(f"{self.path} was cut short while it was in use. Run again.")

    def remove(self) -> None:
        for path in (self._index, self.path):
            path.unlink(missing_ok=True)

    def _entries(self) -> list[tuple[bytes, int, int]]:
        content = self._index.read_bytes() if self._index.exists() else b""
        return list(_ENTRY.iter_unpack(content[: len(content) - len(content) % _ENTRY.size]))
