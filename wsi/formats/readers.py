"""Choose a slide's reader by the file's content."""

import math
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Literal

from openslide import OpenSlide, OpenSlideError

from tiletrial_core.errors import InputError
from tiletrial_core.wording import few
from wsi.checksum import Stretches
from wsi.formats import czi, image, scanner, tiff
from wsi.formats.direct import with_direct_levels
from wsi.formats.samples import NotBrightfieldError
from wsi.scenes import slide_file, split_scene
from wsi.slide import Level, Slide

Container = Literal["tiff", "dicom", "czi", "image"]

# We can open these without OpenSlide. Other TIFF dialects overlap or offset their tiles.
_OWN_READERS = ("aperio", "generic-tiff", "dicom", "zeiss")


def open_file(file: Path, direct: bool = True) -> Slide:
    """Without `direct`, opening is quicker and reading slower."""
    try:
        check_scene(file)
        slide = _open(file, direct)
    except InputError:
        raise
    except NotBrightfieldError as error:
        raise InputError(
            f"{file} is not a brightfield image: {error}. Leave it out, or export it as RGB."
        ) from error
    except Exception as error:  # parsers raise whatever a damaged header leads them into
        cause = getattr(error, "strerror", None) or str(error) or type(error).__name__
        raise InputError(
            f"{file} cannot be opened as a slide: {cause}. Check the path, or copy or export the "
            "file again."
        ) from error
    slide.stored_in = slide.stored_in or partial(_stored_in, slide_file(file), slide.format)
    # Some converters store the label or the macro photograph as if it were a level.
    slide.levels = [level for level in slide.levels if _same_shape(level, slide.levels[0])]
    return slide


def scenes(file: Path) -> list[Path]:
    """The path of each slide in a file, which is the file's own unless it holds several."""
    with suppress(Exception):  # a damaged file is reported when it is opened
        if (kind := container(file)) in ("tiff", "czi"):
            return (tiff if kind == "tiff" else czi).scenes(file) or [file]
    return [file]


def check_scene(path: Path) -> None:
    """Refuse a path that names a scene which its file lacks."""
    file, scene = split_scene(path)
    if scene and path not in (known := scenes(file)):
        raise InputError(
            f"{file} has no scene {scene!r}. Name one of: {few(each.name for each in known)}."
        )


def container(path: Path) -> Container | None:
    """What the first bytes of a file say that it is."""
    with path.open("rb") as file:
        head = file.read(132)
    if head[128:] == b"DICM":
        return "dicom"
    if head.startswith((b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")):
        return "tiff"
    if head.startswith(b"ZISRAWFILE"):
        return "czi"
    if head.startswith((b"\x89PNG", b"\xff\xd8\xff", b"BM", b"\0\0\0\x0cjP")):
        return "image"
    return "image" if head[8:12] == b"WEBP" else None


def _same_shape(level: Level, base: Level) -> bool:
    rounding = 2 / min(level.width, level.height)
    return math.isclose(
        level.width / level.height, base.width / base.height, rel_tol=0.05 + rounding
    )


def _stored_in(file: Path, vendor: str) -> list[Stretches]:
    kind = container(file)
    if kind == "dicom":
        from wsi.formats.dicom import largest_level

        return largest_level(file)
    return tiff.largest_page(file) if kind == "tiff" else scanner.data_files(file, vendor)


def _open(path: Path, direct: bool) -> Slide:
    kind, vendor = container(slide_file(path)), OpenSlide.detect_format(path)
    if vendor and _suits_openslide(path, vendor):
        try:
            slide = scanner.open_with_openslide(path)
        except OpenSlideError:
            if vendor not in _OWN_READERS:
                raise
        else:
            return with_direct_levels(slide) if direct else slide
    if kind == "tiff":
        return tiff.open_tiff(path)
    if kind == "czi":
        return czi.open_czi(path)
    if kind == "dicom":
        from wsi.formats.dicom import open_dicom

        return open_dicom(path)
    if kind == "image" and not vendor:
        return image.open_image(path)
    raise ValueError("its content is in no slide or image format")


def _suits_openslide(path: Path, vendor: str) -> bool:
    if vendor == "generic-tiff":
        return tiff.is_plain_pyramid(path)
    return vendor != "zeiss" or czi.suits_openslide(path)
