"""What each tool's attributes say of a file's features and tiles."""

from dataclasses import dataclass, field

import h5py

from classifiers.features.hdf5 import Attributes, matrix
from classifiers.features.places import SlideFacts, Unit
from tiletrial_core.errors import InputError

VERSION = 1
VERSION_NAME = "tiletrial_format"
MPP_AT_1X = 10.0
# Trident's and CLAM's name, and STAMP's two.
FEATURE_NAMES = ("features", "feats", "patch_embeddings")

# Before version 2, STAMP counted in pixels of its tiles, which were always this large.
_OLD_STAMP_MICRONS, _OLD_STAMP_PIXELS = 256.0, 224


@dataclass(frozen=True)
class Tiling:
    """How tiles were cut. Stored coordinates times `factor` are in `unit`, as is `extent`.

    `size` is a tile's side in its own pixels, and `microns` on the glass.
    """

    extent: float | None = None
    size: int | None = None
    microns: float | None = None
    unit: Unit = "px"
    factor: float = 1.0
    slide: SlideFacts = field(default_factory=SlideFacts)


def tiling_of(file: h5py.File) -> Tiling:
    """From a file of features or of coordinates, by any of the four tools."""
    own, coords = Attributes(file), Attributes(matrix(file, "coords"))
    if (version := own.number(VERSION_NAME) or 0) > VERSION:
        raise InputError(
            f"{file.filename} has features of format {version:g}, and this tiletrial reads up to "
            f"{VERSION}. Upgrade tiletrial to open it."
        )
    if version:
        return _ours(own, coords)
    if coords.number("patch_size_level0") or coords.number("target_magnification"):
        return _trident(coords)
    return _stamp(own) if own.text("unit") == "um" or "feats" in file else _clam(coords)


def _ours(own: Attributes, coords: Attributes) -> Tiling:
    facts = own.text("source"), own.text("slide_checksum"), own.number("slide_mpp"), _sides(coords)
    extent, unit = own.number("extent"), own.text("unit")
    return Tiling(
        extent,
        _whole(coords.number("patch_size")),
        own.number("microns"),
        "um" if unit == "um" else "px",
        slide=SlideFacts(*facts),
    )


def _trident(coords: Attributes) -> Tiling:
    size, target = coords.number("patch_size"), coords.number("target_magnification")
    extent, scanned = coords.number("patch_size_level0"), coords.number("level0_magnification")
    if not (size and target):
        return Tiling(extent, slide=SlideFacts(dimensions=_sides(coords)))
    return Tiling(
        extent or (scanned and size * scanned // target),
        _whole(size),
        size * MPP_AT_1X / target,
        slide=SlideFacts(dimensions=_sides(coords)),
    )


def _clam(coords: Attributes) -> Tiling:
    """Only its coordinate files have attributes. They describe the level that was read."""
    size, downsample = coords.number("patch_size"), coords.number("downsample")
    if coords.number("patch_level") and not downsample:
        return Tiling(size=_whole(size))
    sides = coords.numbers("level_dim")
    is_level_0 = (downsample or 1) == 1 and len(sides) == 2
    # Its steps are the size times the whole part of the downsample, but it reads the full size.
    return Tiling(
        size and round(size * (downsample or 1)),
        _whole(size),
        slide=SlideFacts(dimensions=(int(sides[0]), int(sides[1])) if is_level_0 else None),
    )


def _stamp(own: Attributes) -> Tiling:
    in_microns = own.text("unit") == "um"
    microns = own.number("tile_size_um") or (own.number("tile_size") if in_microns else None)
    if not microns and own.number("tile_size") == _OLD_STAMP_PIXELS:
        return OLD_STAMP
    return Tiling(microns, _whole(own.number("tile_size_px")), microns, "um")


OLD_STAMP = Tiling(
    _OLD_STAMP_MICRONS,
    _OLD_STAMP_PIXELS,
    _OLD_STAMP_MICRONS,
    "um",
    _OLD_STAMP_MICRONS / _OLD_STAMP_PIXELS,
)


def _sides(coords: Attributes) -> tuple[int, int] | None:
    width, height = coords.number("level0_width"), coords.number("level0_height")
    return (int(width), int(height)) if width and height else None


def _whole(number: float | None) -> int | None:
    return round(number) if number else None
