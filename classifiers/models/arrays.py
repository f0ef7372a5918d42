"""A caller's arrays of any size, as the squares that a model takes."""

from collections.abc import Iterable, Iterator
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from classifiers.images.framing import framed, needed_side
from classifiers.images.photographs import photo_of
from classifiers.images.samples import squared
from classifiers.models.card import SCALE_TOLERANCE, Card
from tiletrial_core.decoding import Decoded
from tiletrial_core.errors import InputError

Images = ArrayLike | Image.Image | Iterable[ArrayLike | Image.Image]

# A camera's field of 4:3 or 16:9 is one tile, as its file is in training.
_LONGEST_TILE = 2


class Place(NamedTuple):
    """Which image a square shows, and which of that image's pixels."""

    image: int
    x: int
    y: int
    width: int
    height: int


def squares(
    images: Images, card: Card, mpp: float | None, whole: bool
) -> Iterator[tuple[Place, np.ndarray]]:
    """Each image as one square or, if it is a region, as the tiles that cover it."""
    size, framing = card.preprocessing.size, card.preprocessing.framing
    extent = _extent(card, mpp, whole)
    for number, image in enumerate(_each(images)):
        pixels = _rgb(image, f"Image {number}")
        height, width = pixels.shape[:2]
        everything = Place(number, 0, 0, width, height)
        if framing:
            decoded = Decoded(Image.fromarray(pixels), width, height, "", None)
            yield everything, framed(photo_of(decoded, needed_side(framing)).pixels, framing, size)
        elif whole or _is_one_tile(width, height, extent, scale_is_known=mpp is not None):
            yield everything, squared(pixels, size)
        else:
            for y, x in product(_starts(height, extent), _starts(width, extent)):
                tile = pixels[y : y + extent, x : x + extent]
                place = Place(number, x, y, tile.shape[1], tile.shape[0])
                # Stretching a narrow strip would change its magnification.
                missing = (0, extent - place.height), (0, extent - place.width), (0, 0)
                yield place, squared(np.pad(tile, missing, "symmetric"), size)


def _extent(card: Card, mpp: float | None, whole: bool) -> int:
    """The side of a tile in the images' own pixels."""
    if mpp is None:
        return card.scale.tile_size
    if whole:
        raise InputError("whole=True ignores the scale. Give it or mpp, not both.")
    if not card.scale.mpp:
        raise InputError(f"The training images of {card.name} stated no scale. Leave out mpp.")
    microns = card.scale.tile_size * card.scale.mpp
    if not microns / 2**14 <= mpp <= microns / 8:
        raise InputError(
            f"mpp is {mpp:g}, but the model learned at {card.scale.mpp:.3g}. Give the width of a "
            "pixel in micrometres."
        )
    return round(microns / mpp)


def _is_one_tile(width: int, height: int, extent: int, scale_is_known: bool) -> bool:
    short, long = sorted((width, height))
    if scale_is_known:
        return extent / SCALE_TOLERANCE <= short and long <= extent * SCALE_TOLERANCE
    return short <= extent * SCALE_TOLERANCE and long <= extent * _LONGEST_TILE


def _starts(length: int, extent: int) -> list[int]:
    """A grid from the corner, whose last tile moves back to end at the edge."""
    last = max(length - extent, 0)
    return [*range(0, last, extent), last]


def _each(images: Images) -> Iterable[object]:
    if hasattr(images, "__array__"):
        array = np.asarray(images)
        return array if array.ndim == 4 or array.dtype == object else [array]
    return images if isinstance(images, Iterable) and not isinstance(images, str) else [images]


def _rgb(image: object, name: str) -> np.ndarray:
    """An image's RGB bytes. What is transparent, as beyond a slide's scanned area, is white."""
    if isinstance(image, Image.Image) and image.mode in ("P", "CMYK", "YCbCr"):
        image = image.convert("RGBA")
    if not isinstance(image, Image.Image) and not hasattr(image, "__array__"):
        raise InputError(
            f"{name} is a {type(image).__name__}. Give arrays or Pillow images; "
            "`classifiers.predict` takes files."
        )
    pixels = np.asarray(image)
    if pixels.ndim != 3 or pixels.shape[2] not in (3, 4) or not pixels.size:
        channels_first = pixels.ndim == 3 and len(pixels) in (3, 4) and pixels.size
        raise InputError(
            f"{name} has the shape {pixels.shape}, and the model takes (height, width, 3) in RGB."
            + " Move the channels last, with np.moveaxis(images, -3, -1)." * bool(channels_first)
        )
    if pixels.dtype != np.uint8:
        raise InputError(
            f"{name} holds {pixels.dtype} from {pixels.min():g} to {pixels.max():g}, and the model "
            "takes uint8. Scale it to run from 0 to 255, without normalising, and use "
            ".astype('uint8')."
        )
    if pixels.shape[2] == 3:
        return pixels
    backdrop, own = Image.new("RGB", pixels.shape[1::-1], "white"), Image.fromarray(pixels)
    backdrop.paste(own, mask=own)
    return np.asarray(backdrop)
