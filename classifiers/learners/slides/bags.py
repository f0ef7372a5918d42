"""A cohort's features on disk. Only a few slides' are in memory at a time."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import safetensors.numpy
from threadpoolctl import threadpool_limits

from classifiers.features.files import FeatureFile
from classifiers.models.slides.bag import Sample
from tiletrial_core.executor import cores
from tiletrial_core.files import write_bytes
from tiletrial_core.progress import progress
from tiletrial_core.streams import Item, Result, ahead

_SMALLEST_SAMPLE, _LARGEST_SAMPLE = 32, 512
_MOST_AT_ONCE = 4


def side_by_side(function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """`map` on a few cores. BLAS's own threads wait for each other, and crawl on a busy machine."""
    with threadpool_limits(1, "blas"):
        yield from ahead(function, items, min(cores(), _MOST_AT_ONCE))


@dataclass(frozen=True)
class Bags:
    """The `files` of a dataset's rows. Their samples share a `budget` of tiles.

    Samples depend on no label or split, so all fits share them, in `folder`, under their `keys`.
    """

    files: Sequence[FeatureFile]
    keys: Sequence[str]
    budget: int
    folder: Path

    @property
    def sample_size(self) -> int:
        return int(np.clip(self.budget // len(self.files), _SMALLEST_SAMPLE, _LARGEST_SAMPLE))

    def tiles(self, row: int) -> np.ndarray:
        return self.files[row].read()

    def sample(self, row: int) -> Sample:
        size, count = self.files[row].tiles, self.sample_size
        if size <= count:
            return Sample.of(self.tiles(row), count)
        if not (path := self._path(row)).exists():
            made = Sample.of(self.tiles(row), count)
            self.folder.mkdir(parents=True, exist_ok=True)
            arrays = {name: np.asarray(values) for name, values in vars(made).items()}
            write_bytes(path, safetensors.numpy.save(arrays))
        kept = safetensors.numpy.load_file(path)
        return Sample(kept["rows"], kept["features"], int(kept["typical"]), size, kept["mean"])

    def prepare(self) -> None:
        """Read every slide once, which also finds a damaged one before any fit."""
        rows = [row for row in range(len(self.files)) if not self._path(row).exists()]
        with progress("Reading features", len(rows)) as advance:
            for _ in side_by_side(self.sample, rows):
                advance(1)

    def _path(self, row: int) -> Path:
        return self.folder / f"{self.keys[row]}-{self.sample_size}.safetensors"
