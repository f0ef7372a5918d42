"""Simulated features of slides, for the kinds of signal that diagnoses have.

A tile is one of a few tissues, with correlated noise. Each slide has its own mixture of tissues
and its own shift, as of a stain. Lesions are further tissues, each close to a normal one.
"""

from collections.abc import Iterator
from pathlib import Path

import h5py
import numpy as np
import pandas as pd

KINDS = {
    "rare": "1 to 3 tiles of a lesion",
    "varied": "2% of a lesion, which has three forms",
    "diffuse": "a faint change in every tile",
    "share": "more of a tissue that all slides have",
}
_TISSUES, _FACTORS = 10, 24


def simulated_bags(
    kind: str, slides: int, tiles: int, width: int, seed: int = 0
) -> Iterator[tuple[int, np.ndarray]]:
    """Each slide's label and features. Bags vary from half of `tiles` to one and a half times."""
    random = np.random.default_rng(seed)

    def directions(count: int, length: float) -> np.ndarray:
        return random.standard_normal((count, width), np.float32) * np.float32(length / width**0.5)

    tissues, factors, stains = directions(_TISSUES, 12), directions(_FACTORS, 3), directions(4, 3)
    lesions = tissues[:3] + directions(3, 12 if kind == "rare" else 9)
    change = directions(1, 0.6)[0]
    for number in range(slides):
        label, count = number % 2, int(tiles * random.uniform(0.5, 1.5))
        mixture = random.dirichlet(np.full(_TISSUES, 2))
        if kind == "share":
            mixture[0] = mixture[1:].sum() * random.lognormal(-2.2 + label, 0.35)
        bag = tissues[random.choice(_TISSUES, count, p=mixture / mixture.sum())]
        some = max(2, count // 50)
        if kind == "rare":
            bag[: label * random.integers(1, 4)] = lesions[0]
        elif kind == "varied":
            bag[: label * some] = lesions[random.integers(3)]
        elif kind == "diffuse":
            bag += label * change
        bag += random.standard_normal((count, _FACTORS), np.float32) @ factors
        bag += random.standard_normal(4, np.float32) @ stains + directions(1, 0.15 * width**0.5)
        bag += random.standard_normal(bag.shape, np.float32)
        yield label, random.permutation(bag)


def write_bags(bags: Iterator[tuple[int, np.ndarray]], folder: Path) -> pd.DataFrame:
    """A feature file for each bag, with its tiles in rows of 100. Returns their sheet."""
    folder.mkdir(parents=True, exist_ok=True)
    rows = []
    for number, (label, features) in enumerate(bags):
        name = f"bag-{number:04}"
        with h5py.File(folder / f"{name}.h5", "w") as file:
            file["features"] = features.astype(np.float32, copy=False)
            file["coords"] = 256 * np.c_[np.divmod(np.arange(len(features)), 100)[::-1]]
            file["coords"].attrs.update(patch_size=256, patch_level=0)
        rows.append((name, "carcinoma" if label else "benign", name))
    return pd.DataFrame(rows, columns=["slide", "label", "patient"])


def large_bags(slides: int, tiles: int, width: int) -> Iterator[tuple[int, np.ndarray]]:
    """Bags of one size that are quick to make. Every second one has 20 tiles of a lesion."""
    random = np.random.default_rng(0)
    noise = random.standard_normal((4 * tiles, width), np.float32)
    tissues = 0.4 * random.standard_normal((_TISSUES + 1, width), np.float32)
    for number in range(slides):
        kinds = random.integers(_TISSUES, size=tiles)
        kinds[random.choice(tiles, 20 * (number % 2), replace=False)] = _TISSUES
        bag = noise[random.integers(len(noise), size=tiles)]
        bag *= random.choice(np.float32([-1, 1]), width)
        bag += tissues[kinds]
        yield number % 2, bag
