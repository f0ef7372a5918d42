"""Pictures of a slide's scores: one heat map for each class, and a map of the top class."""

import re
from collections.abc import Sequence
from pathlib import Path

import cv2
import fpng
import numpy as np
from matplotlib import get_data_path
from PIL import Image, ImageColor, ImageDraw, ImageFont

import wsi
from tiletrial_core.report.charts import INK, PALETTE

_LONGEST_SIDE, _MOST_SIDE, _PIXELS_PER_TILE = 1200, 4096, 4
_OPACITY = 0.7
_MARGIN, _LINE, _LEAST_WIDTH = 12, 24, 480
_RAMP = cv2.applyColorMap(np.arange(256, dtype=np.uint8)[:, None], cv2.COLORMAP_VIRIDIS)[:, 0, ::-1]


def class_colours(count: int) -> np.ndarray:
    return np.resize([ImageColor.getrgb(colour) for colour in PALETTE], (count, 3)).astype(np.uint8)


def write_heat_maps(
    folder: Path,
    title: str,
    slide: wsi.Slide,
    corners: np.ndarray,
    extent: int,
    probabilities: np.ndarray,
    classes: Sequence[str],
) -> None:
    """Colour the scored tiles on a grey overview; what was not scored stays grey."""
    bounds = slide.bounds
    wanted = np.clip(_PIXELS_PER_TILE * max(bounds[2:]) // extent, _LONGEST_SIDE, _MOST_SIDE)
    grey = cv2.cvtColor(slide.overview(int(wanted)), cv2.COLOR_RGB2GRAY)
    backdrop = cv2.cvtColor(grey, cv2.COLOR_GRAY2RGB)
    # The grid's row and column under the middle of each overview pixel, and each tile's.
    rows, columns = (
        ((np.arange(pixels) + 0.5) * length / pixels // extent).astype(int)
        for pixels, length in zip(grey.shape, (bounds.height, bounds.width), strict=True)
    )
    tile_columns, tile_rows = ((corners - bounds[:2]) // extent).T
    # A last entry stands for the cells without a tile.
    cells = np.full((bounds.height // extent + 1, bounds.width // extent + 1), len(corners))
    cells[tile_rows, tile_columns] = np.arange(len(corners))
    tile_of_pixel = cells.take(rows, axis=0).take(columns, axis=1)
    scored = (tile_of_pixel < len(corners)).view(np.uint8)

    def overlaid(colours: np.ndarray) -> np.ndarray:
        spread = np.pad(colours, ((0, 1), (0, 0))).take(tile_of_pixel, axis=0)
        blend = cv2.addWeighted(spread, _OPACITY, backdrop, 1 - _OPACITY, 0)
        return cv2.copyTo(blend, scored, backdrop.copy())

    def keyed(colours: np.ndarray) -> np.ndarray:
        """Colours as they look over tissue of middling darkness."""
        return (_OPACITY * colours + (1 - _OPACITY) * 160).astype(np.uint8)

    for name, file_name, values in zip(classes, file_names(classes), probabilities.T, strict=True):
        key = [(keyed(_RAMP), f"Probability of {name}, from 0 to 1")]
        picture = overlaid(_RAMP[np.rint(values * 255).astype(int)])
        _save(picture, title, key, folder / f"heatmap_{file_name}.png")
    colours = class_colours(len(classes))
    key = [(keyed(colour[None]), name) for colour, name in zip(colours, classes, strict=True)]
    _save(overlaid(colours[probabilities.argmax(axis=1)]), title, key, folder / "top_class.png")


def file_names(classes: Sequence[str]) -> list[str]:
    names = [re.sub(r"[^\w+-]", "_", name)[:50] for name in classes]
    clash = len({name.casefold() for name in names}) < len(names)
    return [f"{number}_{name}" for number, name in enumerate(names, 1)] if clash else names


def _save(picture: np.ndarray, title: str, key: list[tuple[np.ndarray, str]], path: Path) -> None:
    """Add a title and a key of colour bars below the picture."""
    width = picture.shape[1]
    size = max(width, _LEAST_WIDTH), 2 * _MARGIN + _LINE * (len(key) + 1)
    page = Image.new("RGB", size, "white")
    font = ImageFont.truetype(Path(get_data_path(), "fonts/ttf/DejaVuSans.ttf"), 15)
    draw = ImageDraw.Draw(page)
    draw.text((_MARGIN, _MARGIN), title, INK, font)
    for line, (colours, text) in enumerate(key, start=1):
        top, length = _MARGIN + line * _LINE, max(len(colours) * 3 // 4, 18)
        page.paste(Image.fromarray(colours[None]).resize((length, 18)), (_MARGIN, top))
        draw.text((_MARGIN + length + 8, top), text, INK, font)
    widened = np.pad(picture, ((0, 0), (0, size[0] - width), (0, 0)), constant_values=255)
    path.write_bytes(fpng.from_ndarray(np.vstack([widened, np.asarray(page)])))
