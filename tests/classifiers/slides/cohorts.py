"""Synthetic cohorts: feature files as Trident writes them, and tiny slides, each with a sheet."""

import numpy as np
import pandas as pd

from classifiers import load_recipe
from tests.classifiers.features import foreign
from tests.classifiers.samples import texture
from tests.wsi.slides import write_slide

WIDTH, EXTENT, ACROSS = 12, 256, 8
SMALL = load_recipe("slides").changed(
    blend={"landmarks": 32, "gammas": [1], "ridges": [0.01]},
    bags={"inner_folds": 3},
    split={"folds": 2},
)


def bag(random, tiles=24, lesion=0, kind=0):
    """Its first tiles are the `lesion`, and differ from the rest in the feature `kind`."""
    features = random.normal(size=(tiles, WIDTH)).astype(np.float32)
    features[:lesion, kind] += 8
    return features


def write_bag(path, features):
    corners = np.c_[np.divmod(np.arange(len(features)), ACROSS)[::-1]] * EXTENT
    sides = (corners.max(axis=0) + EXTENT).tolist()
    attributes = {
        "features": {"encoder": "uni_v1"},
        "coords": foreign.trident_attributes(EXTENT, 20, 20, sides),
    }
    datasets = {"features": features, "coords": corners}
    return foreign.write(path, datasets, attributes, chunks=None)


def write_cohort(folder, lesions=None, count=24, tiles=24, seed=0, prefix="s"):
    """`lesions` gives each label's `lesion` and `kind`. Each patient has two slides of a label."""
    lesions = lesions or {"benign": (0, 0), "carcinoma": (3, 0)}
    random, rows = np.random.default_rng(seed), []
    for number in range(count):
        patient = number // 2
        label, name = [*lesions][patient % len(lesions)], f"{prefix}{patient:02}-{number % 2}"
        write_bag(folder / f"{name}.h5", bag(random, tiles, *lesions[label]))
        rows.append((name, label, name[:-2], "ABC"[patient // len(lesions) % 3]))
    return pd.DataFrame(rows, columns=["slide", "label", "patient", "site"])


def write_biopsies(folder, count=12, seed=0, prefix="b"):
    """Slides of 3 by 2 fields of 224 px. In every second one, the last field is carcinoma."""
    random, rows = np.random.default_rng(seed), []
    folder.mkdir()
    for number in range(count):
        pixels, name = texture("normal", random, (448, 672)), f"{prefix}{number:02}"
        if number % 2:
            pixels[224:, 448:] = texture("scc", random, (224, 224))
        write_slide(folder / f"{name}.svs", pixels)
        rows.append((name, "carcinoma" if number % 2 else "benign", f"patient-{name}"))
    return pd.DataFrame(rows, columns=["slide", "label", "patient"])
