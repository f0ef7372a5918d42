"""Grad-CAM (Selvaraju et al. 2017): where in an image a model found its top class.

Features are pooled maps, so the gradient at a map follows from the head's by the chain rule, and
needs no backward pass. For a network that averages its last map this is Grad-CAM exactly.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import tee
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from classifiers.images.framing import in_place, outline_of, window
from classifiers.images.samples import Sample, oriented
from classifiers.models.heads import Head, Similarity, beside_an_engine
from classifiers.networks.architectures import EFFICIENTNET, Layout
from classifiers.networks.engines import Engine
from classifiers.networks.graph import VARIANCE_FLOOR
from tiletrial_core.files import replacing

FOLDER = "explanations"
# A hue that neither haematoxylin nor eosin has.
_HIGHLIGHT, _OPACITY = np.array([0, 230, 118]), 0.6


def explained(
    engine: Engine, layout: Layout, head: Head, samples: Iterable[Sample]
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """What the head takes of each sample, and a picture of the evidence for its top class."""
    shown, fed = tee(samples)
    outputs = engine.outputs(sample.pixels for sample in fed)
    for (by_view, *maps), sample in zip(outputs, shown, strict=True):
        features = np.r_[by_view.mean(axis=0), sample.metadata]
        if layout.outlines:
            yield features, outline(sample, layout)
            continue
        with beside_an_engine():
            evidence = class_activation(layout, head, features, maps)
        if sample.photo and layout.framing:
            whole = sample.photo.pixels
            marked = _highlighted(whole[window(whole, layout.framing)], evidence)
            yield features, in_place(whole, layout.framing, marked)
        else:
            yield features, _highlighted(sample.pixels, evidence)


def outline(sample: Sample, layout: Layout) -> np.ndarray:
    """A model that works from a segmented lesion is explained by showing which it was."""
    assert sample.photo
    assert layout.framing
    return outline_of(sample.photo.pixels, layout.framing, layout.size)


def _highlighted(image: np.ndarray, evidence: np.ndarray) -> np.ndarray:
    evidence = cv2.resize(evidence, image.shape[1::-1])
    cover = _OPACITY * evidence[..., None] / max(evidence.max(), 1e-12)
    return (image * (1 - cover) + _HIGHLIGHT * cover).astype(np.uint8)


def class_activation(
    layout: Layout, head: Head, features: np.ndarray, maps: Sequence[np.ndarray]
) -> np.ndarray:
    """Each pixel's positive part in the top class's logit. Maps are (view, position, channel)."""
    gradient = head.gradient(features, int(head.logits(features).argmax()))
    # A kernel head judges how an image differs from the average one.
    baseline = head.basis.centre if isinstance(head.basis, Similarity) else np.zeros_like(features)
    total, start = np.zeros([layout.size - 2 * layout.margin] * 2, np.float32), 0
    for views in maps:
        parts = np.zeros(views.shape[:2])
        for way in layout.pooling:
            local = views
            if way == "spread":
                squares = (views - views.mean(axis=1, keepdims=True)) ** 2
                local = squares / np.sqrt(squares.mean(axis=1, keepdims=True) + VARIANCE_FLOOR)
            channels = slice(start, start := start + views.shape[2])
            parts += (local - baseline[channels]) @ gradient[channels]
        cells = _upright(parts, layout)
        if layout.family == EFFICIENTNET and len(cells) > 2:
            # Its outermost cells answer to the padding, and would outshine the tissue.
            cells = np.pad(cells[1:-1, 1:-1], 1, "edge")
        total += cv2.resize(cells, total.shape)
    if layout.framing or layout.family == EFFICIENTNET:
        # Single patches and the cells of early maps are noisy, and a lesion is larger than one.
        cv2.GaussianBlur(total, (0, 0), layout.size / 24, dst=total)
    return np.pad(total.clip(min=0), layout.margin)


def save_explanation(picture: np.ndarray, output: Path, key: str) -> str:
    """Write a picture under a name that tells a reader nothing; return its path in `output`."""
    path = output / explanation_path(key)
    path.parent.mkdir(exist_ok=True)
    with replacing(path) as temporary:
        Image.fromarray(picture).save(temporary, compress_level=1)
    return explanation_path(key)


def explanation_path(key: str) -> str:
    return f"{FOLDER}/{key}.png"


def _upright(by_view: np.ndarray, layout: Layout) -> np.ndarray:
    """Turn each view's values back to where they lie in the image, and average them."""
    side = math.isqrt(by_view.shape[1])
    places = np.arange(side**2).reshape(side, side)
    mean = np.zeros(side**2, np.float32)
    for way, values in zip(layout.orientations(len(by_view)), by_view, strict=True):
        mean[oriented(places, way).ravel()] += values / len(by_view)
    return mean.reshape(side, side)
