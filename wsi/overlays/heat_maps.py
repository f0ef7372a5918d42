"""From scores to all three parts of an overlay, on a scale that no slide's own scores change."""

from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import imagecodecs
import numpy as np

from tiletrial_core.errors import InputError
from wsi.overlays import fields, outlines
from wsi.overlays.options import OverlayOptions
from wsi.overlays.overlay import PARTS, Field, HeatMap, Legend, Outline, Overlay
from wsi.overlays.raster import Raster
from wsi.slide import Box

_PROBABILITIES = (0.0, 1.0)
_VIRIDIS = cv2.applyColorMap(np.arange(256, dtype=np.uint8)[:, None], cv2.COLORMAP_VIRIDIS)
# Low scores are faint, since their purple would pass for haematoxylin.
_RAMP = np.c_[_VIRIDIS[:, 0, ::-1], np.linspace(48, 255, 256).astype(np.uint8)]
_LEGEND_STEP = 15
# A field this low on the scale is not suspicious, and is shown only if it is the best.
_NEGLIGIBLE = 0.1
_ROUNDING = 1e-6


@dataclass(frozen=True)
class Scale:
    """The ends of the legend, and the score from which an area is outlined."""

    low: float
    high: float
    threshold: float


def scale_of(
    scores: np.ndarray,
    options: OverlayOptions,
    source: Path,
    usual: tuple[float, float] = _PROBABILITIES,
) -> Scale:
    """The stated scale, beyond which scores take its end colours; or the usual, if they fit it."""
    low, high = options.scale or usual
    beyond = (scores < low - _ROUNDING) | (scores > high + _ROUNDING)
    if not options.scale and beyond.any():
        raise InputError(
            f"{source} has scores from {np.nanmin(scores):g} to {np.nanmax(scores):g}, which are "
            "not probabilities. Give one scale for all slides, as in overlay_scale = [0, 100]."
        )
    threshold = (low + high) / 2 if options.threshold is None else options.threshold
    if not low < threshold <= high:
        raise InputError(
            f"overlay_threshold is {threshold:g}, but the scores in {source} are on a scale from "
            f"{low:g} to {high:g}. Give a score between them."
        )
    return Scale(low, high, threshold)


def of_scores(
    scores: Raster,
    label: str,
    scale: Scale,
    area: Box,
    mpp: float | None,
    exact: list[Outline] | None = None,
) -> Overlay:
    """What has no score is transparent. Outlines follow the cells, unless `exact` ones exist."""
    scores = scores.within(area).limited()
    if not scores.values.size:
        return Overlay(PARTS)
    shares = np.nan_to_num((scores.values - scale.low) / (scale.high - scale.low)).clip(0, 1)
    pixels = _RAMP[np.rint(255 * shares).astype(np.uint8)]
    pixels[np.isnan(scores.values)] = 0
    colours = [f"#{colour.tobytes().hex()}" for colour in _RAMP[::_LEGEND_STEP]]
    above = replace(scores, values=scores.values >= np.float32(scale.threshold))
    return Overlay(
        PARTS,
        *pictured(replace(scores, values=pixels), Legend(label, scale.low, scale.high, colours)),
        outlines.of_mask(above, label) if exact is None else exact,
        top_fields(scores, scale, fields.field_side(mpp), area),
    )


def top_fields(scores: Raster, scale: Scale, side: float, area: Box) -> list[Field]:
    """The best field, and those others that are worth a look."""
    peaks = fields.highest(scores, scale.low, side, area) if scores.values.size else []
    notable = min(scale.threshold, scale.low + _NEGLIGIBLE * (scale.high - scale.low))
    return peaks[:1] + [peak for peak in peaks[1:] if (peak.score or 0) >= notable]


def pictured(colours: Raster, legend: Legend | None) -> tuple[HeatMap, bytes]:
    """The place of RGBA cells, and a PNG of nothing but their pixels."""
    x, y, width, height = np.r_[colours.corner, colours.size * colours.cell].round(2).tolist()
    columns, rows = colours.size.tolist()
    heat_map = HeatMap(x, y, width, height, columns, rows, legend is None, legend)
    return heat_map, bytes(imagecodecs.png_encode(np.ascontiguousarray(colours.values)))
