"""Synthetic tiles, slides and datasets, and recipes small enough for tests."""

import json

import cv2
import numpy as np
import pandas as pd
import tifffile
from PIL import Image
from safetensors.numpy import save_file

from classifiers import load_recipe
from classifiers.data.dataset import Dataset

SIZE = 32
TINTS = {"normal": (225, 150, 190), "other": (190, 170, 215), "scc": (130, 80, 160)}
QUICK = load_recipe("tiny").changed(network={"size": SIZE}, training={"epochs": 8, "batch_size": 8})
FROZEN = load_recipe("default").changed(network={"model": "tiny", "size": SIZE})


def texture(label, random, shape=(SIZE, SIZE), tint_noise=4):
    grain = cv2.GaussianBlur(random.normal(0, 40, shape), (0, 0), 0.7)[..., None]
    tint = TINTS[label] + random.normal(0, tint_noise, 3)
    return (tint + grain).clip(0, 255).astype(np.uint8)


def write_tiles(folder, slides=9, per_class=(4, 4, 4), tint_noise=4):
    random, rows = np.random.default_rng(0), []
    folder.mkdir(exist_ok=True)
    for slide in range(slides):
        for label, count in zip(TINTS, per_class, strict=True):
            for number in range(count):
                name = f"s{slide}-{label}-{number}"
                pixels = texture(label, random, tint_noise=tint_noise)
                Image.fromarray(pixels).save(folder / f"{name}.png")
                rows.append((name, f"{name}.png", label, f"s{slide}", f"{slide:03}", 1.0, "tongue"))
    columns = ["case", "image", "label", "slide", "patient", "mpp", "site"]
    pd.DataFrame(rows, columns=columns).to_csv(folder / "cases.csv", index=False)
    return folder / "cases.csv"


def write_slide(path, mpp=1.0, seed=1):
    """A slide of 512 by 384 µm: normal tissue left of x = 256 µm, and scc to the right."""
    random = np.random.default_rng(seed)
    pixels = np.full((384, 512, 3), 243, np.uint8)
    pixels[64:320, 64:256] = texture("normal", random, (256, 192), tint_noise=0)
    pixels[64:320, 256:384] = texture("scc", random, (256, 128), tint_noise=0)
    zoom = round(1 / (mpp or 1))
    scale = f"|MPP = {mpp}" if mpp else ""
    tifffile.imwrite(
        path,
        pixels.repeat(zoom, axis=0).repeat(zoom, axis=1),
        tile=(128, 128),
        compression="deflate",
        description=f"Aperio Image Library v12\nsynthetic{scale}",
        metadata=None,
    )
    return path


def write_efficientnet(folder, sight=1):
    """A random EfficientNet of three blocks, as timm saves one. `sight` scales its first layer."""
    random, weights = np.random.default_rng(0), {}

    def conv(name, outputs, inputs, size, norm=None):
        spread = (2 / (inputs * size**2)) ** 0.5
        weights[f"{name}.weight"] = random.normal(0, spread, (outputs, inputs, size, size))
        for part in ("weight", "bias", "running_mean", "running_var") if norm else ():
            weights[f"{norm}.{part}"] = random.uniform(0.5, 1, outputs)

    conv("conv_stem", 8, 3, 3, "bn1")
    for block, inputs, wide in (("blocks.0.0", 8, 8), ("blocks.1.0", 4, 24), ("blocks.1.1", 4, 24)):
        norms = (f"{block}.bn{number}" for number in (1, 2, 3))
        if wide > inputs:
            conv(f"{block}.conv_pw", wide, inputs, 1, next(norms))
        conv(f"{block}.conv_dw", wide, 1, 3, next(norms))
        conv(f"{block}.se.conv_reduce", 2, wide, 1)
        conv(f"{block}.se.conv_expand", wide, 2, 1)
        conv(f"{block}.conv_pwl" if wide > inputs else f"{block}.conv_pw", 4, wide, 1, next(norms))
    conv("conv_head", 16, 4, 1, "bn2")
    weights["conv_stem.weight"] *= sight
    folder.mkdir()
    save_file({name: np.float32(x) for name, x in weights.items()}, folder / "model.safetensors")
    config = {"architecture": "efficientnet_b0", "mean": 0.5, "std": 0.25}
    (folder / "config.json").write_text(json.dumps(config))
    return folder


def dataset_of(labels, groups):
    """A dataset with no images behind it."""
    labels = np.asarray(labels)
    classes = tuple(f"class {label}" for label in range(labels.max() + 1))
    nothing = np.zeros(len(labels))
    return Dataset(
        name="cases.csv",
        cases=pd.DataFrame(index=range(len(labels))),
        classes=classes,
        labels=labels,
        hashes=nothing,
        traits=pd.DataFrame(),
        groups=np.asarray(groups),
        unit="slide",
        unlabelled=0,
        duplicates=pd.DataFrame(),
    )


def read(path):
    return pd.read_csv(path, dtype={"patient": str, "case": str})


def probabilities(scores):
    return scores.filter(like="score_").to_numpy()
