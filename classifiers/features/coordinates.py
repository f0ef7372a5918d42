"""The tiles' places in a file of features or of coordinates, by any tool."""

from pathlib import Path
from typing import NamedTuple

import h5py
import numpy as np

from classifiers.features.hdf5 import matrix, reading, unusable
from classifiers.features.layouts import OLD_STAMP, Tiling, tiling_of
from classifiers.features.places import Places, grid_step
from tiletrial_core.errors import InputError

_FURTHEST = 2**31


def read_tiling(file: h5py.File) -> Tiling:
    """What the attributes say. STAMP's oldest files have none, and show by their steps."""
    tiling = tiling_of(file)
    if tiling.unit == "um" and not tiling.extent and (corners := _corners(file)) is not None:
        return OLD_STAMP if grid_step(corners) == OLD_STAMP.size else tiling
    return tiling


def read_places(path: Path, tiling: Tiling) -> Places | None:
    """None if the file has no coordinates, or if nothing shows their unit or the tiles' size."""
    with reading(path) as file:
        corners = _corners(file)
    if corners is None or (tiling.unit == "um" and not tiling.extent):
        return None
    if not (extent := tiling.extent or grid_step(corners)):
        return None
    if tiling.unit == "um":
        return Places(corners * tiling.factor, extent, "um")
    return Places(np.rint(corners).astype(np.int64), max(1, round(extent)))


class GivenGrid(NamedTuple):
    """The tiles that another tool chose."""

    places: Places
    tiling: Tiling


def read_grid(path: Path) -> GivenGrid:
    """From a file of coordinates, or of features with coordinates."""
    with reading(path, attributes=True) as file:
        tiling = read_tiling(file)
    places = read_places(path, tiling)
    if places is None or not len(places.corners):
        raise InputError(
            f"{path} has no tiles in 'coords', or does not show how large they are. Give the "
            "coordinate file that Trident or CLAM wrote, which is in their folder 'patches'."
        )
    return GivenGrid(places, tiling)


def _corners(file: h5py.File) -> np.ndarray | None:
    if (data := matrix(file, "coords")) is None:
        return None
    if data.size and data.shape[1:] != (2,):
        raise unusable(Path(file.filename), f"'coords' has the shape {data.shape}, not (tiles, 2)")
    corners = data.astype(float)[()].reshape(-1, 2) if data.size else np.empty((0, 2))
    if not (np.abs(corners) < _FURTHEST).all():
        raise unusable(Path(file.filename), "'coords' holds a value that is no place on a slide")
    return corners
