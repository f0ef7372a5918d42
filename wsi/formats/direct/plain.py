"""Formats in which a level is one grid of stored tiles: Aperio, plain TIFF, Philips and DICOM."""

from collections.abc import Iterator

from tifffile import TiffFile, TiffPage

from wsi.formats.direct.candidates import (
    Candidate,
    NotDirectError,
    Region,
    composed,
    most_detailed,
    of_page,
    shared_file,
)
from wsi.slide import Slide


def of_pages(slide: Slide) -> list[Candidate | None]:
    """Each level is the first tiled page of its size."""
    file = shared_file(slide)
    with TiffFile(slide.path) as tiff:
        tiff.pages.cache = True
        pages = [
            next((page for page in _tiled(tiff) if page.shape[:2] == shape), None)
            for shape in ((level.height, level.width) for level in slide.levels)
        ]
        if slide.format == "aperio":  # OpenSlide fills a coarse level's gaps from the finer one.
            pages[1:] = [page if page and all(page.databytecounts) else None for page in pages[1:]]
        return [of_page(slide, file, page) if page else None for page in pages]


def of_padded_pages(slide: Slide) -> list[Candidate | None]:
    """Philips has a tiled page for each level in turn, padded out to whole tiles."""
    file, candidates = shared_file(slide), []
    with TiffFile(slide.path, is_philips=False) as tiff:  # or it would correct the pages' sizes
        for page, shown in zip(_tiled(tiff), slide.levels, strict=True):
            if found := of_page(slide, file, page):
                level = composed(shown, [Region(found.level)], slide.background)
                found = found._replace(level=level)
            candidates.append(found)
    return candidates


def of_frames(slide: Slide) -> list[Candidate | None]:
    """Each level of a DICOM series is a file. Other frames than JPEG gain nothing from us."""
    from wsi.formats.dicom import open_dicom

    own = slide.resources.enter_context(open_dicom(slide.path))
    by_size = {
        (level.width, level.height): Candidate(
            level, most_detailed(jpegs.tiles.lengths, level, jpegs.size), jpegs.rgb
        )
        for level in own.levels
        if (jpegs := level.jpegs)
    }
    if slide.dimensions not in by_size:
        raise NotDirectError("its frames are not JPEG")
    return [by_size.get((level.width, level.height)) for level in slide.levels]


def _tiled(tiff: TiffFile) -> Iterator[TiffPage]:
    return (page for page in tiff.pages if isinstance(page, TiffPage) and page.is_tiled)
