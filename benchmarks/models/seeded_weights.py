"""Random weights and a tile that depend only on their names, so any environment can make them."""

import math
import zlib

import numpy as np


def seeded_tensor(name: str, shape: tuple[int, ...]) -> np.ndarray:
    """Large enough everywhere that a wrong layer shows in the output."""
    values = np.random.default_rng(zlib.crc32(name.encode())).uniform(-1, 1, shape)
    if name.endswith("weight") and len(shape) > 1:
        values *= math.sqrt(6 / math.prod(shape[1:]))
    elif len(shape) == 1 and not name.endswith("bias"):
        values = 1 + values / 2
    return values.astype(np.float32)


def seeded_tile(side: int) -> np.ndarray:
    """Waves under noise, which tells one resampling filter from another."""
    y, x = np.mgrid[:side, :side]
    waves = 127 + 80 * np.sin(np.dstack([x / 5 + y / 11, x * y / 900, y / 7]))
    return (waves + np.random.default_rng(0).uniform(-40, 40, waves.shape)).astype(np.uint8)
