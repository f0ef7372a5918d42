"""The tiles' places in a file of features or of coordinates, by any tool."""

from pathlib import Path

import h5py
import numpy as np

from classifiers.features.hdf5 import matrix, reading, unusable
from classifiers.features.layouts import OLD_STAMP, Tiling, tiling_of
from classifiers.features.places import Places, grid_step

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


def _corners(file: h5py.File) -> np.ndarray | None:
    if (data := matrix(file, "coords")) is None:
        return None
    if data.size and data.shape[1:] != (2,):
        raise unusable(Path(file.filename), f"'coords' has the shape {data.shape}, not (tiles, 2)")
    corners = data.astype(float)[()].reshape(-1, 2) if data.size else np.empty((0, 2))
    if not (np.abs(corners) < _FURTHEST).all():
        raise unusable(Path(file.filename), "'coords' holds a value that is no place on a slide")
    return corners
