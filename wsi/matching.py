"""Pair annotation files, masks and rows of a slide sheet with slides, by name."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from itertools import takewhile
from pathlib import Path, PurePath
from typing import TypeVar

from tiletrial_core.errors import InputError
from tiletrial_core.files import PathLike
from tiletrial_core.folders import walk
from tiletrial_core.names import name_key
from tiletrial_core.wording import counted, few
from wsi.formats import scenes
from wsi.formats.discovery import stem
from wsi.scenes import slide_file, split_scene

Item = TypeVar("Item")

ANNOTATION_SUFFIXES = (".geojson", ".json", ".xml", ".annotations", ".ndpa")
ARCHIVE_SUFFIXES = (".gz", ".zip")
LOSSLESS_SUFFIXES = (".png", ".tif", ".tiff", ".bmp")
MASK_SUFFIXES = (*LOSSLESS_SUFFIXES, ".jpg", ".jpeg")
# What a file's name adds to its slide's.
_ROLE = re.compile(
    r"[\s._-]+(annotations?|((tissue|label)[\s._-]*)?mask|tissue|labels)$", re.IGNORECASE
)
# QuPath names even a file's only image `a.svs - Image0`, and its side pictures likewise.
_IMAGE_NAME = re.compile(
    r"(?:(?<=\.[a-z]{3})|(?<=\.[a-z]{4})) - (?!label|macro|overview|thumbnail).+", re.IGNORECASE
)


def match(slides: Mapping[str, Path], items: Mapping[Item, PurePath], kind: str) -> dict[str, Item]:
    """The item of each slide that has one. Items are paths that end in a slide's name.

    An exact name beats one that differs in case or spacing. Among namesakes the folders decide.
    """
    by_name = defaultdict(list)
    for name, path in slides.items():
        for key in _keys(name, path):
            by_name[key, "exact"].append(name)
            by_name[name_key(key), "loose"].append(name)
    matched: dict[str, Item] = {}
    for item, place in items.items():
        names = by_name[place.name, "exact"] or by_name[name_key(place.name), "loose"]
        closeness = {name: _closeness(place, name, slides[name]) for name in names}
        best = [name for name in closeness if closeness[name] == max(closeness.values())]
        if len(best) > 1:
            raise InputError(
                f"{item} could belong to {slides[best[0]]} or to {slides[best[1]]}. "
                f"Name it {best[0]} or {best[1]}."
            )
        if best and matched.setdefault(best[0], item) != item:
            raise InputError(
                f"{slides[best[0]]} has two {kind}: {matched[best[0]]} and {item}. Keep one."
            )
    return matched


def match_files(
    slides: Mapping[str, Path],
    source: PathLike,
    suffixes: Collection[str],
    kind: str,
    is_foreign: Callable[[Path], bool] = lambda _: False,
    advice: str = "",
) -> tuple[dict[str, Path], list[Path]]:
    """The file of each slide that has one, and the files left over.

    One file and one slide pair whatever their names, unless the file is another scene's.
    """
    path = Path(source).absolute()
    if not path.exists():
        raise InputError(f"{source}: no such file or folder. Check the path to the {kind}.")
    if path.is_file() and len(slides) == 1 and not _is_of_another_scene(path, *slides.values()):
        return dict.fromkeys(slides, path), []
    files = [path] if path.is_file() else [file for found in walk(path) for file in found]
    taken = {slide_file(slide).resolve() for slide in slides.values()}
    known = {name_key(key) for name, slide in slides.items() for key in _keys(name, slide)}
    names = {
        file: file.parent / _slide_name(file, known)
        for file in files
        if file.suffix.lower() in suffixes and file.resolve() not in taken and not is_foreign(file)
    }
    matched = match(slides, names, kind)
    if not matched:
        example = f"{stem(next(iter(slides.values())))}{next(iter(suffixes))}"
        raise InputError(
            f"{source} has no {kind} named after these slides, such as {example}.{advice}"
        )
    return matched, sorted(names.keys() - matched.values())


def refuse_strays(source: PathLike, lacking: list[str], spare: Iterable[Path]) -> None:
    """While slides lack their file, one that is left over may be theirs, misnamed."""
    if lacking and (strays := [file.name for file in spare]):
        raise InputError(
            f"{source} has no file for {counted(len(lacking), 'slide')} ({few(lacking, 5)}), "
            f"while these files match no slide: {few(strays, 5)}. Name each after its slide, "
            "or move it out of the folder."
        )


def _keys(name: str, slide: Path) -> set[str]:
    return {name, slide.name, stem(slide)}


def _bare_name(file: Path) -> str:
    """A file's stem, which is `a` for `a.geojson.gz` too."""
    inner = PurePath(file.stem)
    if file.suffix.lower() in ARCHIVE_SUFFIXES and inner.suffix.lower() in ANNOTATION_SUFFIXES:
        return re.sub(r"(?i)\.ome$", "", inner.stem)
    return stem(file)


def _slide_name(file: Path, known: Collection[str]) -> str:
    """The slide that a file is named after: the longest reading of its name that is `known`."""
    whole = _bare_name(file)
    readings = whole, _ROLE.sub("", whole), _IMAGE_NAME.sub("", whole)
    return next((name for name in readings if name_key(name) in known), whole)


def _is_of_another_scene(file: Path, slide: Path) -> bool:
    holder, scene = split_scene(slide)
    others = {split_scene(each)[1] for each in scenes(holder)} - {scene} if scene else set()
    return any(_ROLE.sub("", _bare_name(file)).endswith(f" - {other}") for other in others)


def _closeness(place: PurePath, name: str, slide: Path) -> tuple[bool, int]:
    folders = zip(reversed(place.parent.parts), reversed(slide.parent.parts), strict=False)
    return place.name == name, sum(takewhile(bool, (ours == theirs for ours, theirs in folders)))
