"""The direct path: cut regions out of stored tiles, decoding each of them once."""

import math
import threading
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path

import numpy as np
import simplejpeg

from wsi.pixels import Pixels
from wsi.slide import (
    MOST_PIXELS_AT_ONCE,
    STORED_TILES_ACROSS_A_BLOCK,
    Level,
    StoredJpegs,
    UnreadableError,
)

# What codecs raise on bad data, and a table of tiles that ends too soon. All else is a bug.
DECODING_ERRORS = ValueError, RuntimeError, OSError, EOFError, SyntaxError, IndexError
# Tiles are cut in rows of up to 8,000 pixels, and each row shares stored tiles with the next.
_CACHED_WIDTH, _CACHED_HEIGHT = 7920, 720
_MOST_CACHED_PIXELS = 40_000_000
# A small level is kept whole, since the overview has just decoded what its tiles will need.
_SMALL_LEVEL_PIXELS = 10_000_000
# Adobe's marker, whose last byte tells the decoder that the samples are RGB and not YCbCr.
_RGB_MARKER = b"\xff\xee\x00\x0eAdobe\x00\x64\x00\x00\x00\x00\x00"


class SharedFile:
    """A file that several threads can read pieces of."""

    def __init__(self, path: Path) -> None:
        self._file = path.open("rb", buffering=0)
        self._size = path.stat().st_size
        self._lock = threading.Lock()
        self.close = self._file.close

    def read(self, offset: int, length: int) -> bytes:
        """Exactly these bytes."""
        if offset + length > self._size:
            raise EOFError("the file is cut short")
        with self._lock:
            self._file.seek(offset)
            return self._file.read(length)


def jpeg_header(tables: bytes | None, rgb: bool) -> bytes:
    """What takes the place of a stored tile's first two bytes to make it a complete JPEG."""
    return (tables[:-2] if tables else b"\xff\xd8") + (_RGB_MARKER if rgb else b"")


def jpeg_decoder(tables: bytes | None, rgb: bool, grey: bool = False) -> Callable[[bytes], Pixels]:
    """Decode JPEG tiles that may share their tables, refusing any that are corrupt.

    Most decoders fill the rest of a corrupt tile with grey and say nothing. simplejpeg raises.
    """
    header, colours = jpeg_header(tables, rgb), "GRAY" if grey else "RGB"
    return lambda data: simplejpeg.decode_jpeg(header + data[2:], colours, strict=True)


def stored_level(
    path: Path,
    size: tuple[int, int],
    stored_size: tuple[int, int],
    decode: Callable[[int], Pixels],
    jpegs: StoredJpegs | None = None,
) -> Level:
    """A level made of a grid of stored tiles, which `decode` is given by number, row by row."""
    stored_width, stored_height = stored_size
    if stored_width * stored_height > MOST_PIXELS_AT_ONCE:
        raise ValueError(
            f"it stores {stored_width:,} × {stored_height:,} pixels in one piece, over the limit "
            f"of {MOST_PIXELS_AT_ONCE:,}, and must be saved as a tiled TIFF"
        )
    columns = math.ceil(size[0] / stored_width)
    across = max(math.ceil(_CACHED_WIDTH / stored_width), STORED_TILES_ACROSS_A_BLOCK + 2)
    wanted = min(across, columns) * math.ceil(_CACHED_HEIGHT / stored_height)
    if size[0] * size[1] <= _SMALL_LEVEL_PIXELS:
        wanted = columns * math.ceil(size[1] / stored_height)
    affordable = _MOST_CACHED_PIXELS // (stored_width * stored_height)

    @lru_cache(maxsize=max(1, min(wanted, affordable)))
    def stored(column: int, row: int) -> Pixels:
        try:
            pixels = decode(row * columns + column)
            width = min(stored_width, size[0] - column * stored_width)
            height = min(stored_height, size[1] - row * stored_height)
            if not (width <= pixels.shape[1] <= stored_width and height <= pixels.shape[0]):
                raise ValueError("a stored tile has the wrong size")
        except DECODING_ERRORS as error:
            raise UnreadableError(f"{path}: damaged image data ({error})") from error
        return pixels

    def read(left: int, top: int, width: int, height: int) -> Pixels:
        pixels = np.empty((height, width, 3), np.uint8)
        pieces_across = _pieces(left, width, stored_width)
        for row, rows_here, rows_there in _pieces(top, height, stored_height):
            for column, columns_here, columns_there in pieces_across:
                pixels[rows_here, columns_here] = stored(column, row)[rows_there, columns_there]
        return pixels

    return Level(*size, read, stored_size, stored.__wrapped__, jpegs)


def _pieces(start: int, length: int, side: int) -> list[tuple[int, slice, slice]]:
    """Along one axis: each stored tile that is met, its part of the region, and that part of it."""
    pieces = []
    for index in range(start // side, (start + length - 1) // side + 1):
        corner = index * side
        low, high = max(start, corner), min(start + length, corner + side)
        pieces.append((index, slice(low - start, high - start), slice(low - corner, high - corner)))
    return pieces
