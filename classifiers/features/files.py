"""A slide's features in a file of ours, Trident's, CLAM's or STAMP's."""

import hashlib
from dataclasses import dataclass, replace
from pathlib import Path

import h5py
import numpy as np
from pydantic import Field

from classifiers.features.coordinates import read_places, read_tiling
from classifiers.features.discovery import TORCH_SUFFIX
from classifiers.features.hdf5 import Attributes, matrix, reading, unusable
from classifiers.features.layouts import FEATURE_NAMES, Tiling
from classifiers.features.places import Places, SlideFacts
from classifiers.features.spaces import STATEMENT_FILE, FeatureSpace, encoder_key
from classifiers.networks.weights.torch_file import mapped_torch_file
from tiletrial_core.errors import InputError
from tiletrial_core.files import PathLike
from tiletrial_core.settings import Settings, read_toml, validated

_ALL = slice(None)
_ROWS_IN_A_DIGEST, _FOLDERS_ABOVE = 64, 2
# Reading a chunked dataset row by row costs about this many times as much for each row.
_COST_OF_PICKING = 8


class Statement(Settings):
    """What a user says, in `features.toml`, of files that do not say it themselves."""

    encoder: str = ""
    microns: float | None = Field(default=None, gt=0)


@dataclass(frozen=True)
class FeatureFile:
    """A checked file, which is opened anew for each read.

    `key` is that of a file of ours: it names the slide's content, the grid and the encoder.
    A `.pt` file has no `dataset`. `inked` counts the tiles that were left out for marker ink.
    `offset` is where the features start, if they are stored as one plain block of float32.
    """

    path: Path
    tiles: int
    space: FeatureSpace
    tiling: Tiling
    dataset: str = ""
    offset: int | None = None
    key: str = ""
    precision: str = ""
    inked: int = 0

    @property
    def slide(self) -> SlideFacts:
        return self.tiling.slide

    def read(self, rows: np.ndarray | slice = _ALL, out: np.ndarray | None = None) -> np.ndarray:
        """These tiles' features in float32, in the first rows of `out` if that is given."""
        wanted = np.arange(self.tiles)[rows]
        shape = len(wanted), self.space.width
        values = np.empty(shape, np.float32) if out is None else out[: len(wanted)]
        if not len(wanted):
            return values
        is_run = bool((np.diff(wanted) == 1).all())
        if not self.dataset:
            with np.errstate(all="ignore"):
                values[:] = _tensor(self.path)[wanted]
        elif self.offset is not None:
            self._read_plain(self.offset, wanted, is_run, values)
        else:
            self._read_by_library(wanted, is_run, values)
        # One fast pass finds NaN, infinity and values too large to compute with.
        with np.errstate(all="ignore"):
            bad = ~np.isfinite(np.einsum("ij,ij->i", values, values))
        if bad.any():
            raise unusable(
                self.path, f"the features of tile {wanted[bad][0] + 1:,} are NaN or infinite"
            )
        return values

    def places(self) -> Places | None:
        """Where the tiles lie, if the file says so."""
        return read_places(self.path, self.tiling) if self.dataset else None

    def digest(self) -> str:
        """The same for a renamed copy, from the shape and from rows all over the file."""
        rows = np.unique(np.linspace(0, self.tiles - 1, min(self.tiles, _ROWS_IN_A_DIGEST)) // 1)
        sample = self.read(rows.astype(int)).tobytes()
        return hashlib.sha256(b"%d %b" % (self.tiles, sample)).hexdigest()[:16]

    def _read_plain(self, offset: int, rows: np.ndarray, is_run: bool, out: np.ndarray) -> None:
        try:
            with self.path.open("rb") as file:
                for row, target in [(rows[0], out)] if is_run else zip(rows, out, strict=True):
                    file.seek(offset + int(row) * out[0].nbytes)
                    if file.readinto(target.data) != target.nbytes:
                        raise unusable(self.path, "it is cut short")
        except OSError as error:
            raise InputError(f"{self.path}: {error.strerror}. Check the path.") from error

    def _read_by_library(self, rows: np.ndarray, is_run: bool, out: np.ndarray) -> None:
        with reading(self.path) as file, np.errstate(all="ignore"):
            data = _features(file)[1]
            if data.ndim == 1:
                out[:] = data[()]
            elif is_run:
                out[:] = data[rows[0] : rows[-1] + 1]
            elif len(rows) * _COST_OF_PICKING < self.tiles:
                distinct, back = np.unique(rows, return_inverse=True)
                out[:] = data[distinct][back]
            else:
                out[:] = data[()][rows]


def open_features(path: PathLike) -> FeatureFile:
    """Check a file's header and say what it holds. Its features are checked as they are read."""
    path = Path(path)
    if path.suffix.lower() == TORCH_SUFFIX:
        tiles, width = _tensor(path).shape
        opened = FeatureFile(path, tiles, validated(FeatureSpace, {"width": width}, path), Tiling())
    else:
        with reading(path, attributes=True) as file:
            opened = _of_hdf5(path, file)
    if not opened.tiles:
        raise _empty(path)
    return replace(opened, space=_with_statement(opened.space, path))


def _empty(path: Path) -> InputError:
    return InputError(f"{path} has no tiles. Check that tissue was found on its slide.")


def _tensor(path: Path) -> np.ndarray:
    """What CLAM saved with `torch.save`, read in a way that runs no code."""
    try:
        tensors = mapped_torch_file(path)
    except (ValueError, OSError) as error:
        raise unusable(path, error) from error
    if "" not in tensors or tensors[""].ndim != 2:
        raise unusable(path, "it is not a single tensor of tiles by features")
    return tensors[""]


def _of_hdf5(path: Path, file: h5py.File) -> FeatureFile:
    name, data = _features(file)
    if not data.size and data.ndim < 2:
        raise _empty(path)
    # A slide encoder's single vector is a bag of one, and its coordinates are those of its input.
    tiles, width = data.shape if data.ndim == 2 else (1, data.size)
    own, tiling = Attributes(file), read_tiling(file)
    if data.ndim == 1:
        tiling = replace(tiling, extent=None, unit="um")
    elif (coords := matrix(file, "coords")) is not None and coords.shape[:1] != (tiles,):
        raise unusable(path, f"it has {tiles:,} rows of features, but 'coords' is {coords.shape}")
    stated = {
        "width": width,
        "encoder": Attributes(data).text("encoder") or own.text("encoder") or own.text("extractor"),
        "digest": own.text("encoder_digest"),
        "microns": tiling.microns,
        "views": own.number("views") or 1,
    }
    offset = data.id.get_offset() if data.dtype == np.float32 else None
    space = validated(FeatureSpace, stated, path)
    making = own.text("key"), own.text("precision"), round(own.number("inked_tiles") or 0)
    return FeatureFile(path, tiles, space, tiling, name, offset, *making)


def _features(file: h5py.File) -> tuple[str, h5py.Dataset]:
    path = Path(file.filename)
    for name in FEATURE_NAMES:
        if (data := matrix(file, name)) is not None:
            if data.ndim not in (1, 2):
                raise unusable(path, f"'{name}' has the shape {data.shape}, not (tiles, features)")
            return name, data
    if "coords" in file:
        raise InputError(
            f"{path} holds coordinates and no features. Give it to `tiletrial embed` as --grid."
        )
    raise InputError(f"{path} has no dataset 'features' or 'feats'. Check that it holds features.")


def _with_statement(space: FeatureSpace, path: Path) -> FeatureSpace:
    candidates = (folder / STATEMENT_FILE for folder in path.absolute().parents[:_FOLDERS_ABOVE])
    if not (file := next(filter(Path.is_file, candidates), None)):
        return space
    stated = validated(Statement, read_toml(file), file)
    if len({encoder_key(name) for name in (stated.encoder, space.encoder) if name}) > 1:
        raise InputError(
            f"{file} names the encoder {stated.encoder}, but {path} was made by {space.encoder}. "
            "Keep each encoder's files in a folder of their own."
        )
    return space.model_copy(update={key: getattr(space, key) or value for key, value in stated})
