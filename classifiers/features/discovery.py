"""Find feature files among files and folders, and name their slides."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

import wsi
from tiletrial_core.errors import InputError
from tiletrial_core.files import PathLike
from tiletrial_core.folders import walk
from tiletrial_core.wording import few
from wsi.formats import container
from wsi.matching import match

KIND = "features"
HDF5_SUFFIXES, TORCH_SUFFIX = (".h5", ".hdf5"), ".pt"
# Where Trident and CLAM put coordinates, in the folder that also gets their features.
COORDINATES_FOLDER = "patches"


def holds_features(source: PathLike) -> bool:
    """Whether this is a feature file, or a folder with some and with no slides of its own."""
    path = Path(source)
    if not path.is_dir():
        return _is_feature_file(path)
    files = [file for found in walk(path) for file in found]
    return bool(_features_among(files)) and not any(map(_is_scan, files))


def find_features(sources: PathLike | Iterable[PathLike]) -> dict[str, Path]:
    """Each slide's file, by the slide's name. A `.pt` file counts only if it has no `.h5`."""
    paths = [sources] if isinstance(sources, str | os.PathLike) else sources
    files: list[Path] = []
    for path in map(Path, paths):
        if not path.exists():
            raise InputError(f"{path}: no such file or folder. Check the path.")
        inside = [file for found in walk(path) for file in found]
        if not (found := _features_among(inside) if path.is_dir() else [path]):
            raise InputError(f"{path} holds no feature files. Check the path.")
        _refuse_several_encoders(path, found)
        files += found
    files = sorted({file.parent.resolve() / file.name for file in files})
    return dict(zip(wsi.slide_names(files), files, strict=True))


def find_grids(slides: Mapping[str, Path], source: Path) -> dict[str, Path]:
    """The coordinate file of each slide that has one. One file and one slide pair by any name."""
    if not source.exists():
        raise InputError(f"{source}: no such file or folder. Check the path to the coordinates.")
    if source.is_file() and len(slides) == 1:
        return dict.fromkeys(slides, source)
    files = [source] if source.is_file() else [file for found in walk(source) for file in found]
    files = [file for file in files if file.suffix.lower() in HDF5_SUFFIXES]
    files = [file for file in files if file.parent.name == COORDINATES_FOLDER] or files
    names = {file: file.parent / file.stem.removesuffix("_patches") for file in files}
    if not (matched := match(slides, names, "coordinate files")):
        raise InputError(
            f"{source} has no coordinate file named after these slides, such as {min(slides)}.h5."
        )
    return matched


def _refuse_several_encoders(source: Path, files: list[Path]) -> None:
    """Trident keeps each encoder's and scale's features of the same slides under one folder."""
    folders = sorted({file.parent for file in files if "features_" in file.parent.name})
    stems = [file.stem for file in files if file.parent in folders]
    kinds = {folder.parts[-2:] for folder in folders}
    if len(kinds) > 1 and len(set(stems)) < len(stems):
        raise InputError(
            f"{source} holds several sets of features of the same slides. Give one of their "
            f"folders: {few(map(str, folders), 10)}."
        )


def _features_among(files: list[Path]) -> list[Path]:
    found = [x for x in files if _is_feature_file(x) and x.parent.name != COORDINATES_FOLDER]
    in_hdf5 = {file.stem for file in found if file.suffix.lower() != TORCH_SUFFIX}
    return [x for x in found if x.suffix.lower() != TORCH_SUFFIX or x.stem not in in_hdf5]


def _is_feature_file(path: Path) -> bool:
    return path.suffix.lower() in (*HDF5_SUFFIXES, TORCH_SUFFIX)


def _is_scan(path: Path) -> bool:
    """Plain pictures do not count: Trident and CLAM leave thumbnails beside their features."""
    return path.suffix.lower() == ".mrxs" or container(path) in ("tiff", "dicom", "czi")
