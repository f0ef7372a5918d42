"""Operations on masks, which are arrays of 0 and 1 in bytes."""

import cv2
import numpy as np


def within(pixels: np.ndarray, least: float | np.ndarray, most: float | np.ndarray) -> np.ndarray:
    """Where each of three channels lies in a range."""
    return np.bitwise_and(cv2.inRange(pixels, np.zeros(3) + least, np.zeros(3) + most), 1)


def dilated(image: np.ndarray, side: int) -> np.ndarray:
    """The greatest value in a square about each pixel."""
    return _morph(image, cv2.MORPH_DILATE, side)


def eroded(mask: np.ndarray, side: int) -> np.ndarray:
    return _morph(mask, cv2.MORPH_ERODE, side)


def opened(mask: np.ndarray, side: int) -> np.ndarray:
    """Without whatever is narrower than this."""
    return _morph(mask, cv2.MORPH_OPEN, side)


def closed(mask: np.ndarray, side: int) -> np.ndarray:
    """With gaps narrower than this filled."""
    return _morph(mask, cv2.MORPH_CLOSE, side)


def parts_that_touch(mask: np.ndarray, seeds: np.ndarray) -> np.ndarray:
    """The connected parts of a mask that hold a seed."""
    count, labels = cv2.connectedComponents(mask)
    parts: np.ndarray = labels
    touched = np.zeros(count, np.uint8)
    touched[parts[seeds.view(bool)]] = 1
    touched[0] = 0
    return touched.take(parts)


def small_holes(mask: np.ndarray, largest_area: float) -> np.ndarray:
    holes: np.ndarray = cv2.connectedComponents(1 - mask, connectivity=4)[1]
    small = np.bincount(holes.ravel()) <= largest_area  # Sooner than OpenCV's statistics.
    return small.view(np.uint8).take(holes)


def _morph(image: np.ndarray, operation: int, side: int) -> np.ndarray:
    return cv2.morphologyEx(image.view(np.uint8), operation, np.ones((side, side), np.uint8))
