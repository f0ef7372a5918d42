"""Image files to the square of RGB bytes that a network takes."""

from dataclasses import dataclass, field
from typing import Literal

import cv2
import numpy as np
from PIL import Image

from classifiers.images.framing import framed, needed_side
from classifiers.images.photographs import Photo, read_photo
from classifiers.recipes.photographs import Framing
from tiletrial_core.decoding import MAX_IMAGE_BYTES, decode
from tiletrial_core.files import read_bytes

ORIENTATIONS = 8
# Our own filter, and Pillow's two, with which published encoders were evaluated.
Resampling = Literal["area", "bilinear", "bicubic"]


@dataclass(frozen=True)
class Sample:
    """What a model takes of a case, and the photograph that its square was cut from, if any."""

    pixels: np.ndarray
    photo: Photo | None = None
    metadata: np.ndarray = field(default_factory=lambda: np.empty(0, np.float32))


def read_image(path: str, size: int) -> np.ndarray:
    """An image file, upright and squared to `size`."""
    return squared(np.asarray(decode(read_bytes(path, MAX_IMAGE_BYTES), path, size).image), size)


def read_sample(path: str, size: int, framing: Framing | None) -> Sample:
    """An image file, prepared as a model's training images were."""
    return sample_of(read_bytes(path, MAX_IMAGE_BYTES), path, size, framing)


def sample_of(content: bytes, name: str, size: int, framing: Framing | None) -> Sample:
    if not framing:
        return Sample(squared(np.asarray(decode(content, name, size).image), size))
    photo = read_photo(content, needed_side(framing), name)
    return Sample(framed(photo.pixels, framing, size), photo)


def squared(pixels: np.ndarray, size: int, resampling: Resampling = "area") -> np.ndarray:
    """Resample to `size` by `size`. Files and slide tiles both pass here, so their scores agree."""
    if pixels.shape[:2] == (size, size):
        return pixels
    if resampling != "area":
        kernel = Image.Resampling[resampling.upper()]
        return np.asarray(Image.fromarray(pixels).resize((size, size), kernel))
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
