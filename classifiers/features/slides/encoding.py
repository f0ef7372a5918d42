"""One slide's tiles, streamed through an encoder into its feature file."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
from filelock import FileLock

import wsi
from classifiers.features.files import FeatureFile, open_features
from classifiers.features.journal import Journal
from classifiers.features.places import Places
from classifiers.features.slides.embedder import Embedder
from classifiers.features.slides.planning import KeyedSlide, choose_tiles
from classifiers.features.spaces import FeatureSpace
from classifiers.features.writing import fill, new_file
from tiletrial_core.errors import InputError
from tiletrial_core.progress import progress

UNFINISHED_FOLDER = ".unfinished"

_ROWS_AT_ONCE = 512


class Encoding(NamedTuple):
    """How a run encodes. Without `threads`, a task shares all those of its Dask worker."""

    embedder: Embedder
    float32: bool
    threads: int | None

    def usable(self, path: Path, key: str) -> FeatureFile | None:
        """The file at this path, if it is whole and holds these very features."""
        with suppress(InputError):
            file = open_features(path)
            if file.key == key and self.accepts(file):
                return file
        return None

    def accepts(self, file: FeatureFile) -> bool:
        return file.precision == "float32" or not self.float32


def encode_slide(how: Encoding, keyed: KeyedSlide, name: str, target: Path) -> tuple[str, ...]:
    """Write a slide's file, going on from any earlier attempt. Returns warnings on the slide."""
    work = target.parent / UNFINISHED_FOLDER
    work.mkdir(parents=True, exist_ok=True)
    # Another run may be at the same slide, and Dask may start a task twice.
    with FileLock(work / f"{keyed.key}.lock"), wsi.open_slide(keyed.order.path) as slide:
        if how.usable(target, keyed.key):
            return ()
        if slide.checksum != keyed.facts.checksum:
            raise InputError(f"{slide.path} changed during this run. Run again.")
        threads = how.threads or _threads_of_worker()
        tiles = choose_tiles(keyed, slide, threads)
        engine, precision = how.embedder.engine(how.float32, threads)
        journal = Journal(work / f"{keyed.key}-{precision}.vectors")
        keys, done = [corner.tobytes() for corner in tiles.corners], set(journal.repair())
        todo = [tile for tile in tiles.visits if keys[tile] not in done]
        read = slide.reader(keyed.extent, keyed.extent, (keyed.size, keyed.size))
        vectors = engine.features(read(*tiles.corners[tile].tolist()) for tile in todo)
        checked = _checked(vectors, name, len(todo))
        journal.append(zip((keys[tile] for tile in todo), checked, strict=True))

        space = FeatureSpace(
            width=journal.width,
            encoder=how.embedder.name,
            digest=how.embedder.digest,
            microns=keyed.microns,
            views=how.embedder.views,
        )
        places = Places(tiles.corners, keyed.extent)
        with new_file(target, len(keys), space, places, keyed.facts, keyed.size) as file:
            file.attrs.update(key=keyed.key, precision=precision, inked_tiles=tiles.inked)
            fill(file, _blocks(journal, keys))
        journal.remove()
    return tiles.warnings


def _threads_of_worker() -> int:
    from distributed import get_worker

    return int(get_worker().state.nthreads)


def _checked(vectors: Iterator[np.ndarray], name: str, count: int) -> Iterator[np.ndarray]:
    with progress(f"Embedding {name}", count) as advance:
        for vector in vectors:
            if not np.isfinite(vector).all():
                raise InputError(
                    f"{name}: the encoder gave NaN or infinity. Check it, or try --float32."
                )
            yield vector
            advance(1)


def _blocks(journal: Journal, keys: list[bytes]) -> Iterator[np.ndarray]:
    row_of = {key: row for row, key in enumerate(journal.keys())}
    for start in range(0, len(keys), _ROWS_AT_ONCE):
        rows = [row_of[key] for key in keys[start : start + _ROWS_AT_ONCE]]
        block = np.empty((len(rows), journal.width), np.float32)
        journal.read_into(rows, block)
        yield block
