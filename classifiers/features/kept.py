"""The features of image files, kept by their content for every later run."""

import hashlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from filelock import FileLock

from classifiers.features.journal import KEY_BYTES, Journal
from classifiers.features.store import TILES, key_of, make_room, store_folder
from tiletrial_core.progress import progress


@dataclass(frozen=True)
class KeptFeatures:
    """For each image, `places` has the number of its journal and its row there."""

    journals: list[Journal]
    places: np.ndarray
    width: int

    def read(self, rows: np.ndarray) -> np.ndarray:
        block = np.empty((len(rows), self.width), np.float32)
        numbers, stored = self.places[rows].T
        for number in np.unique(numbers):
            own = np.flatnonzero(numbers == number)
            self.journals[number].read_into(stored[own], (block[row] for row in own))
        return block


def keep_features(
    key: str,
    hashes: np.ndarray,
    encode: Callable[[np.ndarray], Iterable[np.ndarray]],
    folder: Path | None = None,
) -> KeptFeatures:
    """The features of the images with these `hashes`. `encode` gets the rows that are new.

    `key` is all that decides a vector apart from the image, such as the encoder's digest.

    >>> hashes = np.array([b"one", b"two", b"one"])
    >>> kept = keep_features("example", hashes, lambda rows: np.eye(3)[rows], Path("store"))
    >>> kept.read(np.array([2, 1])).tolist()
    [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0]]
    """
    store = folder or store_folder()
    folder = store / TILES / key_of(key)
    folder.mkdir(parents=True, exist_ok=True)
    keys = [hashlib.sha256(each).digest()[:KEY_BYTES] for each in hashes.astype(bytes).tolist()]
    # Runs on the same images wait for each other, and other runs write other journals.
    own = Journal(folder / f"{key_of(hashlib.sha256(b''.join(keys)).digest())}.vectors")
    with FileLock(own.path.with_suffix(".lock")):
        kept = own.repair()
        journals = [own, *(Journal(x) for x in sorted(folder.glob("*.vectors")) if x != own.path)]
        found = {each: (0, row) for row, each in enumerate(kept)}
        for number, journal in enumerate(journals[1:], start=1):
            if not (wanted := set(keys) - found.keys()):
                break
            theirs = journal.keys()
            rows = journal.sound_rows(row for row, each in enumerate(theirs) if each in wanted)
            found |= {theirs[row]: (number, row) for row in rows}
        make_room(store, {own.path} | {journals[number].path for number, _ in found.values()})
        first_rows = {each: row for row, each in reversed([*enumerate(keys)]) if each not in found}
        if missing := sorted(first_rows.values()):
            vectors = _with_progress(encode(np.array(missing)), len(missing))
            own.append(zip((keys[row] for row in missing), vectors, strict=True))
            found |= {keys[row]: (0, place) for place, row in enumerate(missing, len(kept))}
    places = np.array([found[each] for each in keys])
    return KeptFeatures(journals, places, journals[places[0, 0]].width)


def _with_progress(vectors: Iterable[np.ndarray], count: int) -> Iterator[np.ndarray]:
    with progress("Encoding images", count) as advance:
        for vector in vectors:
            yield vector
            advance(1)
