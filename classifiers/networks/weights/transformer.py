"""The many ways in which a vision transformer is saved, as the one that our graph takes."""

import math

import cv2
import numpy as np
from PIL import Image

from classifiers.networks.graph import Weights
from classifiers.networks.weights.configuration import Configuration, how_to_state, unsupported
from tiletrial_core.errors import InputError


def transformer_heads(model: str, weights: Weights, config: Configuration) -> int:
    width = len(weights["patch_embed.proj.weight"])
    if heads := config.facts.heads or config.heads.get(width):
        return heads
    raise InputError(
        f"{model} is not as wide as its name says, and states no num_heads. "
        f"{how_to_state(model)} its 'heads'."
    )


def transformer_weights(model: str, weights: Weights, size: int, config: Configuration) -> Weights:
    """Part the layers that were saved as one, and fit the position embeddings to the input size."""
    if not {"pos_embed", "cls_token"} <= weights.keys():
        raise unsupported(model, "it lacks a class token or position embeddings")
    parted: Weights = {}
    for name, values in weights.items():
        block, _, layer = name.rpartition(".")[0].rpartition(".")
        parts: tuple[str, ...] = (layer,)
        if layer == "qkv":
            parts = ("q", "k", "v")
        elif layer == "fc1" and len(values) == 2 * weights[f"{block}.fc2.weight"].shape[1]:
            parts = ("gate", "fc1")
        pieces = zip(parts, np.split(values, len(parts)), strict=True)
        parted |= {name.replace(f".{layer}.", f".{part}."): piece for part, piece in pieces}
    positions, token = parted.pop("pos_embed"), parted.pop("cls_token")
    tokens = np.concatenate([token, parted.pop("reg_token", token[:, :0])], axis=1)

    # Before the patches' positions come those of no token, of the class token, or of all tokens.
    count, patch = positions.shape[1], weights["patch_embed.proj.weight"].shape[-1]
    sides = {n: math.isqrt(count - n) for n in (0, 1, tokens.shape[1]) if n < count}
    fitting = [n for n, side in sides.items() if side**2 == count - n]
    if not fitting:
        raise unsupported(model, "its position embeddings are not those of a square image")
    leading = min(fitting, key=lambda n: abs(sides[n] - (config.trained_size or size) // patch))
    tokens[:, :leading] += positions[:, :leading]
    grid = positions[0, leading:].T.reshape(-1, sides[leading], sides[leading])
    planes = [_resized(plane, size // patch, config.antialias) for plane in grid]
    positions = np.stack(planes, axis=-1).reshape(1, -1, len(planes))
    return parted | {"positions": positions, "tokens": tokens}


def _resized(plane: np.ndarray, side: int, antialias: bool) -> np.ndarray:
    """PyTorch's bicubic kernel is Pillow's with antialiasing, and OpenCV's without."""
    if antialias:
        return np.asarray(Image.fromarray(plane).resize((side, side), Image.Resampling.BICUBIC))
    return cv2.resize(plane, (side, side), interpolation=cv2.INTER_CUBIC)
