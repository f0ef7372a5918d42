"""Random changes to training images: one warp, and one change of stain."""

import cv2
import numpy as np

from classifiers.recipe import Augmentation

# Optical densities of haematoxylin, eosin and DAB (Ruifrok and Johnston 2001), one per column.
_STAINS = np.array([[0.65, 0.07, 0.27], [0.70, 0.99, 0.57], [0.29, 0.11, 0.78]])
_DENSITY = -np.log((np.arange(256, dtype=np.float32) + 1) / 256)


def augmented(pixels: np.ndarray, how: Augmentation, random: np.random.Generator) -> np.ndarray:
    """A square image, flipped, turned and shifted in one resampling, then restained."""
    size = len(pixels)
    angle = np.radians(random.uniform(-how.rotation, how.rotation))
    turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    linear = turn * random.choice([-1, 1], 2) if how.flips else turn
    centre = np.full(2, (size - 1) / 2)
    shift = random.uniform(-how.shift, how.shift, 2) * size
    matrix = np.column_stack([linear, centre + shift - linear @ centre])
    warped = cv2.warpAffine(pixels, matrix, (size, size), borderMode=cv2.BORDER_REFLECT)
    return _restained(warped, how.stain, random) if how.stain else warped


def _restained(pixels: np.ndarray, strength: float, random: np.random.Generator) -> np.ndarray:
    gains = np.diag(random.uniform(1 - strength, 1 + strength, 3))
    mixing = _STAINS @ gains @ np.linalg.inv(_STAINS)
    light = cv2.exp(cv2.transform(cv2.LUT(pixels, _DENSITY), -mixing))
    return cv2.convertScaleAbs(light, alpha=256, beta=-1)
