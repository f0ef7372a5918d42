"""Cut one tile: its pixels, in the colours asked for, and its quality figures."""

import io
from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np

from tiletrial_core.errors import InputError
from wsi.grid import Grid
from wsi.options import TileOptions
from wsi.pixels import Pixels
from wsi.slide import Slide
from wsi.stain import DENSITY, STANDARD_STAINS, Normaliser
from wsi.verdict import Verdict

_HAEMATOXYLIN = np.linalg.pinv(STANDARD_STAINS)[:1].astype(np.float32)
_NUCLEAR_HAEMATOXYLIN = 1.0
_NUCLEAR_SAMPLE = (64, 64)


class Cut(NamedTuple):
    """A tile, and whether it passed the filters on sharpness and nuclei."""

    pixels: Pixels
    sharpness: float
    nuclei: float
    verdict: Verdict


def sharpness(pixels: Pixels) -> float:
    """The variance of the Laplacian of the grey image."""
    laplacian = cv2.Laplacian(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), cv2.CV_16S)
    return round(cv2.meanStdDev(laplacian)[1].item() ** 2, 1)


def nuclear_fraction(pixels: Pixels) -> float:
    """The share of pixels with as much haematoxylin as a nucleus, by colour deconvolution."""
    sample = cv2.resize(pixels, _NUCLEAR_SAMPLE, interpolation=cv2.INTER_NEAREST)
    haematoxylin = cv2.transform(cv2.LUT(sample, DENSITY), _HAEMATOXYLIN)
    return round(int(np.count_nonzero(haematoxylin > _NUCLEAR_HAEMATOXYLIN)) / haematoxylin.size, 4)


class Cutter:
    """Cuts the tiles of one slide. Quality is measured before stain normalisation."""

    def __init__(
        self, slide: Slide, grid: Grid, options: TileOptions, normaliser: Normaliser | None = None
    ) -> None:
        self._slide, self._grid, self._options, self._normaliser = slide, grid, options, normaliser
        self._to_srgb = _srgb_converter(slide) if options.icc and slide.icc_profile else None

    def cut(self, x: int, y: int) -> Cut:
        """The tile at this corner. Damaged data raise `UnreadableError`."""
        extent = self._grid.extent
        pixels = self._slide.read_region(x, y, extent, extent, self._grid.size)
        if self._to_srgb:
            pixels = self._to_srgb(pixels)
        figures = sharpness(pixels), nuclear_fraction(pixels)
        if figures[0] < self._options.min_sharpness:
            return Cut(pixels, *figures, Verdict.BLURRED)
        if figures[1] < self._options.min_nuclei:
            return Cut(pixels, *figures, Verdict.FEW_NUCLEI)
        return Cut(self._normaliser(pixels) if self._normaliser else pixels, *figures, Verdict.KEPT)


def _srgb_converter(slide: Slide) -> Callable[[Pixels], Pixels]:
    from PIL import Image, ImageCms

    try:
        profile = ImageCms.getOpenProfile(io.BytesIO(slide.icc_profile or b""))
        intent = ImageCms.Intent(ImageCms.getDefaultIntent(profile))
        srgb = ImageCms.createProfile("sRGB")
        transform = ImageCms.buildTransform(profile, srgb, "RGB", "RGB", intent)
    except ImageCms.PyCMSError as error:
        raise InputError(
            f"{slide.path}: its ICC profile cannot be used ({error}). Leave out --icc."
        ) from error
    return lambda pixels: np.array(transform.apply(Image.fromarray(pixels)))
