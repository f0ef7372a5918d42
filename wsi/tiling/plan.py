"""What is asked of one slide, and what was decided about each of its tiles."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from wsi.grid import Grid, Indices
from wsi.options import TileOptions
from wsi.tiling import stain
from wsi.verdict import Verdict


@dataclass(frozen=True)
class Request:
    """One slide, with all that the user said about it. `mpp` overrides the file's scale."""

    path: Path
    options: TileOptions
    mpp: float | None = None
    annotations: Path | None = None
    mask: Path | None = None
    label: str = ""


@dataclass
class Plan:
    """Each array has one entry for each tile of the grid. `label` indexes `classes`.

    `drawn` has the classes as the annotation file names them, and `origin` is the corner that its
    coordinates were measured from.
    """

    grid: Grid
    verdict: NDArray[np.uint8]
    tissue: NDArray[np.float32]
    label: NDArray[np.int32]
    label_fraction: NDArray[np.float32]
    classes: list[str]
    normaliser: stain.Normaliser | None = None
    warnings: list[str] = field(default_factory=list)
    drawn: list[str] = field(default_factory=list)
    origin: str = ""

    @property
    def kept(self) -> Indices:
        """The tiles to cut. The filters on sharpness and nuclei may yet drop some."""
        return np.flatnonzero(self.verdict == Verdict.KEPT)

    @property
    def inked(self) -> int:
        """How many tiles are left out for marker ink."""
        return int(np.count_nonzero(self.verdict == Verdict.INK))

    @property
    def damaged(self) -> list[list[int]]:
        """The corners of the tiles that are known to be unreadable."""
        return self.grid.corners(np.flatnonzero(self.verdict == Verdict.DAMAGED))
