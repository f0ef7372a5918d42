"""A safetensors file's tensors, mapped into memory rather than copied."""

import json
from pathlib import Path

import ml_dtypes
import numpy as np
from safetensors import safe_open

from classifiers.networks.graph import Weights

_TYPES = {
    "BF16": np.dtype(ml_dtypes.bfloat16),
    "BOOL": np.dtype(bool),
    **{f"F{bits}": np.dtype(f"<f{bits // 8}") for bits in (16, 32, 64)},
    **{f"{kind}{8 * n}": np.dtype(f"<{kind.lower()}{n}") for kind in "IU" for n in (1, 2, 4, 8)},
}


def mapped(path: Path) -> np.ndarray:
    """A file's bytes, which take memory only while there is some to spare. Writes stay private."""
    return np.asarray(np.memmap(path, np.uint8, "c"))


def mapped_safetensors(path: Path) -> Weights:
    """Raises `SafetensorError` or `ValueError` for a damaged file."""
    # The library checks the header, but would copy every tensor.
    with safe_open(path, "np") as file:
        names = file.keys()
    content = mapped(path)
    start = 8 + int.from_bytes(content[:8], "little")
    header, weights = json.loads(content[8:start].tobytes()), {}
    for name in names:
        kind, shape, (offset, _) = (header[name][key] for key in ("dtype", "shape", "data_offsets"))
        if kind not in _TYPES:
            raise ValueError(f"it holds numbers of the type {kind}")
        weights[name] = np.ndarray(shape, _TYPES[kind], content, start + offset)
    return weights
