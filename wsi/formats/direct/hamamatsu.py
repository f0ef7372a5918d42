"""Hamamatsu NDPI: a level is one JPEG, with restart markers between strips that decode alone."""

import math
import struct

import simplejpeg
from tifffile import TiffFile, TiffPage

from wsi.formats.direct.candidates import Candidate, NotDirectError, most_detailed, shared_file
from wsi.formats.stored import SharedFile, stored_level
from wsi.pixels import Pixels
from wsi.slide import Level, Slide

_FOCAL_PLANE_TAG = 65424
# OpenSlide adds levels between the stored ones, by decoding those at a smaller size.
_REDUCTIONS = 1, 2, 4, 8
# Strips are decoded and kept for a whole row of tiles.
_STRIP_HEIGHT, _BAND_HEIGHT = 8, 256
_FRAME_HEADER, _END, _MARKER_BYTES = b"\xff\xc0\x00\x11\x08", b"\xff\xd9", 2
_RESTARTS = [bytes([0xFF, 0xD0 + number]) for number in range(8)]


def of_strips(slide: Slide) -> list[Candidate | None]:
    if slide.path.suffix.lower() in (".vms", ".vmu"):
        raise NotDirectError("it is not an NDPI file")
    file = shared_file(slide)
    with TiffFile(slide.path, is_ndpi=True) as tiff:
        # As in OpenSlide, a level comes from the smallest page that gives its size.
        sources = {
            (page.imagewidth // reduction, page.imagelength // reduction): (page, reduction)
            for page in tiff.pages
            if isinstance(page, TiffPage) and page.tags.valueof(_FOCAL_PLANE_TAG) == 0
            for reduction in _REDUCTIONS
        }
    found = [(sources.get((shown.width, shown.height)), shown) for shown in slide.levels]
    return [_candidate(slide, file, *source, shown) if source else None for source, shown in found]


def _candidate(
    slide: Slide, file: SharedFile, page: TiffPage, reduction: int, shown: Level
) -> Candidate | None:
    if not page.jpegheader or page.tilelength != _STRIP_HEIGHT:  # It has no table of such strips.
        return None
    strip = page.tilewidth // reduction, page.tilelength // reduction
    columns, in_a_band = math.ceil(page.imagewidth / page.tilewidth), _BAND_HEIGHT // strip[1]

    def decode_band(band: int) -> Pixels:
        row, column = divmod(band, columns)
        numbers = range(row * in_a_band * columns + column, len(page.dataoffsets), columns)
        return _decode(file, page, numbers[:in_a_band], reduction)

    size = shown.width, shown.height
    level = stored_level(slide.path, size, (strip[0], _BAND_HEIGHT), decode_band)
    probe = most_detailed(page.databytecounts, level, strip)
    return Candidate(level, probe, page.subsampling)


def _decode(file: SharedFile, page: TiffPage, strips: range, reduction: int) -> Pixels:
    """Strips that lie one above the other, joined into a JPEG of their own."""
    width, height = page.tilewidth, page.tilelength * len(strips)
    one, joined = (_FRAME_HEADER + struct.pack(">H", rows) for rows in (page.tilelength, height))
    pieces = [(page.jpegheader or b"").replace(one, joined, 1)]
    for number, strip in enumerate(strips):
        length = page.databytecounts[strip] - _MARKER_BYTES
        pieces += file.read(page.dataoffsets[strip], length), _RESTARTS[number % 8]
    pieces[-1] = _END
    least = {"min_width": width // reduction, "min_height": height // reduction}
    return simplejpeg.decode_jpeg(b"".join(pieces), strict=True, **least)
