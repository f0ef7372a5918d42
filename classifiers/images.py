"""Image files to the square of RGB bytes that a network takes."""

import warnings
from typing import BinaryIO

import cv2
import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from tiletrial_core.errors import InputError

MAX_PIXELS = 80_000_000
ORIENTATIONS = 8


def read_image(path: str, size: int) -> np.ndarray:
    """An image file, upright and squared to `size`."""
    return decode_image(path, path, size)[0]


def decode_image(source: str | BinaryIO, name: str, size: int) -> tuple[np.ndarray, int]:
    """The squared image, and the length in pixels of its shorter side as stored."""
    try:
        with (
            warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning),
            Image.open(source) as image,
        ):
            if image.width * image.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            side = min(image.size)
            image.draft("RGB", (size, size))
            ImageOps.exif_transpose(image, in_place=True)
            if image.mode.startswith("I;16"):
                return squared(np.dstack([np.asarray(image) >> 8] * 3).astype(np.uint8), size), side
            return squared(np.asarray(image.convert("RGB")), size), side
    except Image.DecompressionBombError as error:
        raise InputError(
            f"{name}: more than {MAX_PIXELS // 10**6} megapixels; tile it first"
        ) from error
    except UnidentifiedImageError as error:
        raise InputError(f"{name}: not an image in a known format") from error
    except (OSError, SyntaxError, ValueError) as error:
        raise InputError(f"{name}: {getattr(error, 'strerror', None) or error}") from error


def squared(pixels: np.ndarray, size: int) -> np.ndarray:
    """Resample to `size` by `size`. Files and slide tiles both pass here, so their scores agree."""
    if pixels.shape[:2] == (size, size):
        return pixels
    shrinks = min(pixels.shape[:2]) >= size
    return cv2.resize(
        pixels, (size, size), interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_CUBIC
    )


def oriented(pixels: np.ndarray, orientation: int) -> np.ndarray:
    """One of a square's eight flips and turns; 0 leaves it alone.

    The first two differ in the direction of fibres, and the first four are as unlike as four
    can be.
    """
    transposed, turns = (0, 1, 0, 1, 1, 0, 1, 0)[orientation], (0, 0, 2, 2, 1, 1, 3, 3)[orientation]
    return np.rot90(pixels.swapaxes(0, 1) if transposed else pixels, turns)
