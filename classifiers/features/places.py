"""Where a file's tiles lie, and on which slide."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

Unit = Literal["px", "um"]

# On a grid most tiles have a neighbour one step away. Scattered ones share a step by chance only.
_LEAST_SHARE_ON_A_GRID = 0.25


class SlideFacts(NamedTuple):
    """What is known of the slide behind some features. `dimensions` are level 0's."""

    path: str = ""
    checksum: str = ""
    mpp: float | None = None
    dimensions: tuple[int, int] | None = None


@dataclass(frozen=True)
class Places:
    """Tiles' top left `corners` and their side, in level-0 pixels or in micrometres."""

    corners: np.ndarray
    extent: float
    unit: Unit = "px"

    def in_pixels(self, mpp: float | None) -> "Places":
        """In level-0 pixels, if they are so or the scale is known."""
        if self.unit == "px" or not mpp:
            return self
        return Places(np.rint(self.corners / mpp).astype(np.int64), round(self.extent / mpp))


def grid_step(corners: np.ndarray) -> float | None:
    """The usual distance between neighbours in a row or a column, if the tiles lie on a grid.

    >>> grid_step(np.array([[0, 0], [512, 0], [2048, 0], [0, 512]]))
    512.0
    """
    steps = []
    for line, along in (corners.T, corners.T[::-1]):
        order = np.lexsort((along, line))
        gaps = np.diff(along[order])[np.diff(line[order]) == 0]
        steps.append(gaps[gaps > 0].round(2))
    values, counts = np.unique(np.concatenate(steps), return_counts=True)
    if counts.max(initial=0) < max(1, _LEAST_SHARE_ON_A_GRID * len(corners)):
        return None
    return float(values[counts.argmax()])
