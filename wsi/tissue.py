"""Tell tissue from glass and ink on an overview.

Tissue is known by its colour and not by its darkness, so no threshold depends on how much of the
slide it covers, and what is grey (coverslip edges, shadows, dust) never counts.
"""

import math
from typing import NamedTuple

import cv2
import numpy as np

from wsi.pixels import Pixels
from wsi.slide import Overview, Slide

# Strength of stain, in 8-bit levels beyond the tint of the glass.
_CLEAR_STAIN, _FAINT_STAIN = 9, 3
_FAT_CELL_SQUARE_MICRONS = 12_000
# It sizes the gaps to fill on a slide of unknown scale, and is never reported as the scale.
_TYPICAL_MPP = 0.5
_LEAST_PIXELS, _MOST_PIXELS = 400_000, 12_000_000
_SAMPLES_ALONG_A_TILE = 8
# No one inks a whole slide: what covers more of it than this is some other stain.
_MOST_INK = 0.95


class Masks(NamedTuple):
    """Arrays of 0 and 1, each the size of the overview."""

    tissue: np.ndarray
    ink: np.ndarray


def detection_overview(slide: Slide, extent: int, threads: int = 1) -> Overview:
    """An overview fine enough for tiles of this extent, and small enough for any slide."""
    area = slide.bounds.width * slide.bounds.height
    wanted = min(extent / _SAMPLES_ALONG_A_TILE, math.sqrt(area / _LEAST_PIXELS))
    affordable = 2 ** math.ceil(math.log2(math.sqrt(area / _MOST_PIXELS)))
    return slide.shrunk(max(1, wanted, affordable), threads)


def is_brightfield(pixels: Pixels) -> bool:
    """False for an image that is mostly black with nothing pale in it, as fluorescence is."""
    darkest_channel = _sample(pixels).min(axis=2)
    return bool(np.median(darkest_channel) > 12 or (darkest_channel > 120).mean() > 0.01)


def detect(overview: Overview, mpp: float | None, find_ink: bool = True) -> Masks:
    """Find stained tissue, with the fat that it encloses, and marker ink."""
    stain, ink = _stain_and_ink(overview.pixels, find_ink)
    # Compression smears colour past the edge of tissue.
    stain[stain < _morph(stain, cv2.MORPH_DILATE, 3) // 4] = 0
    faint = _morph(stain >= _FAINT_STAIN, cv2.MORPH_CLOSE, 3)
    clear = _morph(stain >= _CLEAR_STAIN, cv2.MORPH_ERODE, 2)
    tissue = _parts_that_touch(faint, clear)

    microns = overview.downsample * (mpp or _TYPICAL_MPP)
    _fill_holes(tissue, _FAT_CELL_SQUARE_MICRONS / microns**2)
    tissue[ink > 0] = 0
    return Masks(tissue, ink)


def _stain_and_ink(pixels: Pixels, find_ink: bool) -> tuple[np.ndarray, np.ndarray]:
    red, green, blue = cv2.split(_on_neutral_glass(pixels))
    brightest = cv2.max(cv2.max(red, green), blue)
    chroma = cv2.subtract(brightest, cv2.min(cv2.min(red, green), blue))
    ink = _ink(red, green, blue, brightest, chroma)
    if not find_ink or cv2.mean(ink)[0] > _MOST_INK:
        ink[:] = 0

    # Both haematoxylin and eosin absorb green most. Other stains count at a third of their chroma.
    stain = cv2.max(cv2.subtract(cv2.addWeighted(red, 0.5, blue, 0.5, 0), green), chroma // 3)
    # A tint on something nearly black is sensor noise.
    stain[(ink > 0) | (chroma < 14) & (brightest < 140)] = 0
    return stain, ink


def _sample(pixels: Pixels) -> Pixels:
    step = max(1, int(math.sqrt(pixels.size / 3 / 20_000)))
    return np.ascontiguousarray(pixels[::step, ::step])


def _on_neutral_glass(pixels: Pixels) -> np.ndarray:
    """Remove the tint of the glass, which is whatever is pale, even and nearly grey."""
    sample = _sample(pixels)
    unevenness = cv2.morphologyEx(sample[..., 1], cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    red, green, blue = sample.astype(np.int16).transpose(2, 0, 1)
    darkest, brightest = sample.min(axis=2), sample.max(axis=2)
    glass = (unevenness <= 4) & (darkest > 120) & (brightest - darkest <= 36)
    # Pure white is a scanner's filling for what it skipped, and a clear pink is pale tissue.
    glass &= (darkest < 253) & (red + blue - 2 * green < 2 * _CLEAR_STAIN)
    if glass.mean() < 0.005:
        return pixels
    colour = np.median(sample[glass], axis=0)
    balanced = cv2.transform(pixels, np.diag(colour.max() / colour))
    filling = cv2.inRange(pixels, (253, 253, 253), (255, 255, 255))
    return cv2.copyTo(pixels, filling, balanced)


def _ink(
    red: np.ndarray, green: np.ndarray, blue: np.ndarray, brightest: np.ndarray, chroma: np.ndarray
) -> np.ndarray:
    """Broad strokes in a marker's colours, with their blurred edges."""
    red_absorbed = cv2.subtract(green, red)
    blueness = cv2.subtract(blue, green)
    coloured = (red_absorbed > 10) & (blueness < 4)  # green
    coloured |= (red_absorbed > 28) | (red_absorbed > 0) & (brightest < 110)  # blue and teal
    coloured |= (blueness > 70) & ((red_absorbed > 0) | (red < blue // 3))  # deep blue
    coloured |= (brightest < 64) & (chroma < 24)  # black
    coloured |= (cv2.subtract(red, blue) > 150) & (blueness < 25)  # red
    # Single nuclei, red cells and pigment take these colours too, but never broadly.
    strokes = _morph(coloured, cv2.MORPH_OPEN, 3)
    if not strokes.any():
        return strokes
    thinly_inked = (red_absorbed > 3) | (brightest < 130) & (cv2.subtract(red, green) < 12)
    del red_absorbed, blueness, coloured  # the next step is a worker's peak of memory
    strokes = _parts_that_touch(
        _morph(strokes, cv2.MORPH_DILATE, 61) & thinly_inked | strokes, strokes
    )
    return _morph(_morph(strokes, cv2.MORPH_CLOSE, 7), cv2.MORPH_DILATE, 3)


def _morph(mask: np.ndarray, operation: int, side: int) -> np.ndarray:
    return cv2.morphologyEx(mask.view(np.uint8), operation, np.ones((side, side), np.uint8))


def _parts_that_touch(mask: np.ndarray, seeds: np.ndarray) -> np.ndarray:
    count, labels = cv2.connectedComponents(mask)
    parts: np.ndarray = labels
    touched = np.zeros(count, np.uint8)
    touched[parts[seeds.view(bool)]] = 1
    touched[0] = 0
    return touched[parts]


def _fill_holes(mask: np.ndarray, largest_area: float) -> None:
    _, holes, statistics, _ = cv2.connectedComponentsWithStats(1 - mask, connectivity=4)
    small = statistics[:, cv2.CC_STAT_AREA] <= min(largest_area, mask.size / 50)
    mask |= small[holes]
