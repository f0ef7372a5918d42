"""Leica SCN: each scanned region has its own pages, and an XML header places it on the slide."""

from typing import NamedTuple
from xml.etree.ElementTree import Element

from defusedxml.ElementTree import fromstring
from tifffile import TiffFile

from wsi.formats.direct.candidates import Candidate, Region, composed, of_page, shared_file
from wsi.formats.stored import SharedFile
from wsi.slide import Level, Slide


class _Page(NamedTuple):
    """One level of one region. Lengths are in nanometres."""

    pixel: float
    number: int
    offset: tuple[int, int]


def of_regions(slide: Slide) -> list[Candidate | None]:
    file = shared_file(slide)
    with TiffFile(slide.path) as tiff:
        collection = fromstring(tiff.pages.first.description).find("{*}collection")
        regions = [_pages(image) for image in collection if _is_region(image, collection)]
        return [
            _level(slide, file, tiff, pages, shown)
            for *pages, shown in zip(*regions, slide.levels, strict=True)
        ]


def _is_region(image: Element, collection: Element) -> bool:
    """An image of the whole slide is the macro photograph."""
    view = image.find("{*}view")
    if view is None or image.findtext(".//{*}illuminationSource") != "brightfield":
        return False
    return any(
        int(view.attrib["offset" + axis]) != 0
        or int(view.attrib["size" + axis]) != int(collection.attrib["size" + axis])
        for axis in "XY"
    )


def _pages(image: Element) -> list[_Page]:
    """A region's levels in its first focal plane, from the finest."""
    view = image.findall("{*}view")[0].attrib
    offset = int(view["offsetX"]), int(view["offsetY"])
    return sorted(
        _Page(int(view["sizeX"]) / int(level.attrib["sizeX"]), int(level.attrib["ifd"]), offset)
        for level in image.iterfind("{*}pixels/{*}dimension")
        if level.get("z", "0") == "0"
    )


def _level(
    slide: Slide, file: SharedFile, tiff: TiffFile, pages: list[_Page], shown: Level
) -> Candidate | None:
    pixel = min(page.pixel for page in pages)
    found = [of_page(slide, file, tiff.pages[page.number].aspage()) for page in pages]
    stored = [each for each in found if each]
    if len(stored) < len(pages) or len({each.encoding for each in stored}) > 1:
        return None
    regions = [
        Region(each.level, *(int(side / pixel) for side in page.offset))
        for each, page in zip(stored, pages, strict=True)
    ]
    # The last region is probed, since a mistake about any other would move it too.
    (_, probe, encoding), last = stored[-1], regions[-1]
    if probe:
        probe = last.left + probe[0], last.top + probe[1], *probe[2:]
    return Candidate(composed(shown, regions, slide.background), probe, encoding)
