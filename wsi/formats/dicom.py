"""DICOM slides: which files make one series, and a reader of their frames."""

import math
import mmap
import re
import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any, BinaryIO

import imagecodecs
import numpy as np
import pydicom
from pydicom import uid
from pydicom.encaps import parse_basic_offsets, parse_fragments
from pydicom.filereader import read_partial

from wsi.checksum import Stretches, rest_of
from wsi.formats.focus import sharpest_plane
from wsi.formats.samples import NotBrightfieldError
from wsi.formats.stored import SharedFile, jpeg_decoder, stored_level
from wsi.pixels import Pixels, to_rgb
from wsi.slide import Level, Slide, StoredJpegs

_ELEMENT_HEADER_BYTES, _ITEM_HEADER_BYTES = 12, 8
_PER_FRAME_TAG, _PIXEL_DATA = 0x5200_9230, rb"\xe0\x7f\x10\x00"
# A frame's column and row in the total pixel matrix, counted from 1.
_POSITION = re.compile(rb"\x48\0\x1e\x02SL\x04\0(.{4})\x48\0\x1f\x02SL\x04\0(.{4})", re.DOTALL)
_MOST_FRAMES = 20_000_000


def series_of(path: Path) -> tuple[str, int]:
    """A file's series, and its width if it is a level of tissue, or 0 for a label or thumbnail."""
    with warnings.catch_warnings(action="ignore"), path.open("rb") as stream:
        header = _header(stream)
        is_level = "VOLUME" in header.get("ImageType", ())
        width = header.get("TotalPixelMatrixColumns", 0) if is_level else 0
        return str(header.get("SeriesInstanceUID", path)), width


def levels_in_series(path: Path) -> list[Path]:
    """The files beside this one that are levels of its series, largest first."""
    series, _ = series_of(path)
    by_width: dict[int, Path] = {}
    for sibling in sorted(path.parent.iterdir()):
        with suppress(Exception):  # not DICOM, or reported when it is opened itself
            its_series, width = series_of(sibling)
            if its_series == series and width:
                by_width.setdefault(width, sibling)
    return [by_width[width] for width in sorted(by_width, reverse=True)]


def largest_level(path: Path) -> list[Stretches]:
    """Where the series that this file belongs to stores its finest pixels."""
    file = levels_in_series(path)[0]
    with warnings.catch_warnings(action="ignore"), file.open("rb") as stream:
        _skip_to_pixels(stream, _header(stream))
        return [rest_of(file, stream.tell())]


def open_dicom(path: Path) -> Slide:
    """Open the series that this file belongs to."""
    files = levels_in_series(path)
    if not files:
        raise ValueError("its DICOM series has no whole-slide image of tissue")
    slide = Slide(path, "dicom", [])
    with warnings.catch_warnings(action="ignore"):
        stacks = [_planes(slide, file) for file in files]
        whole = [stack for stack in stacks if len(stack) == len(stacks[0])]
        slide.levels, slide.notes = sharpest_plane(
            lambda plane: [stack[plane]() for stack in whole], len(stacks[0])
        )
        with files[0].open("rb") as stream:
            header = _header(stream)
        with suppress(AttributeError, IndexError):
            measures = header.SharedFunctionalGroupsSequence[0].PixelMeasuresSequence[0]
            down, across = (1000 * float(millimetres) for millimetres in measures.PixelSpacing)
            slide.stated_mpp, slide.mpp_source = (across, down), "DICOM pixel spacing"
        with suppress(AttributeError, IndexError):
            slide.icc_profile = header.OpticalPathSequence[0].ICCProfile
    return slide


def _header(stream: BinaryIO) -> pydicom.Dataset:
    """All but the facts of each frame, which pydicom would take seconds to parse."""
    return read_partial(stream, stop_when=lambda tag, *_: tag >= _PER_FRAME_TAG)


def _skip_to_pixels(stream: BinaryIO, header: pydicom.Dataset) -> bytes:
    """Move on from the header to the pixel data, and return what lies between them."""
    is_implicit, _ = header.original_encoding
    pattern = re.compile(_PIXEL_DATA + (b"" if is_implicit else b"O[BW]"))
    with mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as content:
        found = pattern.search(content, stream.tell())
    if not found:
        raise ValueError("it is cut short before its pixels")
    return stream.read(found.start() - stream.tell())


def _planes(slide: Slide, path: Path) -> list[Callable[[], Level]]:
    """For each focal plane in a file, a function that opens it."""
    with path.open("rb") as stream:
        header = _header(stream)
        if (channels := int(header.get("NumberOfOpticalPaths") or 1)) > 1:
            raise NotBrightfieldError(f"it holds {channels} separate channels")
        decode_frame = _frame_decoder(header)
        per_frame = _skip_to_pixels(stream, header)
        offsets, lengths = _frames(stream)
    size, count = (header.TotalPixelMatrixColumns, header.TotalPixelMatrixRows), len(offsets)
    stored_size, columns = (header.Columns, header.Rows), math.ceil(size[0] / header.Columns)
    grid = columns * math.ceil(size[1] / header.Rows)
    planes = int(header.get("TotalPixelMatrixFocalPlanes") or 1)
    if count != int(header.NumberOfFrames):
        raise ValueError("it is cut short, or its DICOM frames are in fragments")
    if header.get("DimensionOrganizationType") != "TILED_FULL" and count * grid > 1:
        places = _places(header, per_frame, columns, grid)
        spread = np.zeros((2, grid), np.int64)
        spread[:, places] = offsets, lengths
        offsets, lengths = spread.tolist()
    if len(offsets) < grid * planes:
        raise ValueError("its DICOM frames are not one complete grid")
    bits, file = max(8, int(header.BitsStored)), SharedFile(path)
    slide.resources.callback(file.close)

    def decode(plane: int, tile: int) -> Pixels:
        index = plane * grid + tile
        if not lengths[index]:
            return np.full((*stored_size[::-1], 3), 255, np.uint8)
        return to_rgb(decode_frame(file.read(offsets[index], lengths[index])), bits=bits)

    def level(plane: int) -> Level:
        jpegs, frames = None, slice(plane * grid, (plane + 1) * grid)
        if header.file_meta.TransferSyntaxUID == uid.JPEGBaseline8Bit:
            tiles = Stretches(path, offsets[frames], lengths[frames])
            rgb = header.PhotometricInterpretation == "RGB"
            jpegs = StoredJpegs(tiles, stored_size, columns, None, rgb)
        return stored_level(path, size, stored_size, partial(decode, plane), jpegs)

    return [partial(level, plane) for plane in range(planes)]


def _places(header: pydicom.Dataset, per_frame: bytes, columns: int, grid: int) -> np.ndarray:
    """The number of each frame in a grid that has gaps where nothing was scanned."""
    stated = np.frombuffer(b"".join(map(b"".join, _POSITION.findall(per_frame))), "<i4")
    cells, misfits = np.divmod(stated.reshape(-1, 2) - 1, (header.Columns, header.Rows))
    places = cells[:, 1] * columns + cells[:, 0]
    inside = (cells >= 0).all() and (cells[:, 0] < columns).all() and (places < grid).all()
    is_whole = "ConcatenationUID" not in header and len(set(places)) == int(header.NumberOfFrames)
    if misfits.any() or not inside or not is_whole or grid > _MOST_FRAMES:
        raise ValueError("its DICOM frames do not lie on one grid")
    return places


def _frames(stream: BinaryIO) -> tuple[list[int], list[int]]:
    """The offset and length of each frame, from a stream that stands at the pixel data."""
    stream.seek(_ELEMENT_HEADER_BYTES, 1)
    parse_basic_offsets(stream)
    _, items = parse_fragments(stream)
    if not items:
        return [], []
    stream.seek(items[-1] + 4)
    last = int.from_bytes(stream.read(4), "little")
    lengths = [after - item - _ITEM_HEADER_BYTES for item, after in pairwise(items)]
    return [item + _ITEM_HEADER_BYTES for item in items], [*lengths, last]


def _frame_decoder(header: pydicom.Dataset) -> Callable[[bytes], Any]:
    syntax = header.file_meta.TransferSyntaxUID
    colours = header.PhotometricInterpretation
    if syntax == uid.JPEGBaseline8Bit:
        return jpeg_decoder(None, rgb=colours == "RGB")
    if syntax in uid.JPEG2000TransferSyntaxes and not colours.startswith("YBR_FULL"):
        return imagecodecs.jpeg2k_decode
    if syntax in uid.JPEGLSTransferSyntaxes and colours == "RGB":
        return imagecodecs.jpegls_decode
    raise ValueError(f"its DICOM encoding ({syntax.name}, {colours}) is not supported")
