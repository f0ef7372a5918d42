"""Plain images, as slides of one level and no scale."""

import warnings
from pathlib import Path

import numpy as np
from PIL import Image

from wsi.formats.stored import stored_level
from wsi.pixels import Pixels, to_rgb
from wsi.slide import Slide


def open_image(path: Path) -> Slide:
    """Open anything that Pillow reads. It is decoded whole, when its pixels are first needed."""

    def decode(_: int) -> Pixels:
        with _opened(path) as image:
            plain = image.mode in ("L", "RGB", "I;16") and not image.has_transparency_data
            return to_rgb(np.asarray(image if plain else image.convert("RGBA")))

    with _opened(path) as image:
        level = stored_level(path, image.size, image.size, decode)
        name = str(image.format).lower()
        return Slide(path, name, [level], icc_profile=image.info.get("icc_profile"))


def _opened(path: Path) -> Image.Image:
    # Pillow warns of large images, and `stored_level` sets our own limit.
    with warnings.catch_warnings(action="ignore"):
        return Image.open(path)
