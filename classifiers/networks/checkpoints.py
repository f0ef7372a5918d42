"""The weights of the networks that are built in, at a random start."""

from itertools import pairwise

import numpy as np

from classifiers.networks.graph import Weights

TINY, CNN43 = "tiny", "cnn43"


def random_convolution(
    conv: str, norm: str, inputs: int, outputs: int, size: int, random: np.random.Generator
) -> Weights:
    """A convolution and its batch normalisation, at He's random start."""
    deviation = np.sqrt(2 / (inputs * size**2))
    weights = {f"{conv}.weight": random.normal(0, deviation, (outputs, inputs, size, size))}
    for part, value in {"weight": 1, "bias": 0, "running_mean": 0, "running_var": 1}.items():
        weights[f"{norm}.{part}"] = np.full(outputs, value)
    return {name: values.astype(np.float32) for name, values in weights.items()}


def tiny_weights(seed: int) -> Weights:
    """A ResNet of two blocks, at a random start."""
    random = np.random.default_rng(seed)
    weights: Weights = {}

    def add(conv: str, norm: str, inputs: int, outputs: int, size: int) -> None:
        weights.update(random_convolution(conv, norm, inputs, outputs, size, random))

    add("conv1", "bn1", 3, 16, 5)
    for stage, (inputs, outputs) in enumerate(pairwise((16, 16, 32)), start=1):
        block = f"layer{stage}.0"
        add(f"{block}.conv1", f"{block}.bn1", inputs, outputs, 3)
        add(f"{block}.conv2", f"{block}.bn2", outputs, outputs, 3)
        if stage > 1:
            add(f"{block}.downsample.0", f"{block}.downsample.1", inputs, outputs, 1)
    return weights


def cnn43_weights(size: int, seed: int) -> Weights:
    """Ten convolutions, half as wide as VGG16's, and 1024 and 512 neurons, at a random start."""
    random = np.random.default_rng(seed)
    weights: Weights = {}
    for index, (inputs, outputs) in enumerate(
        pairwise((3, *np.repeat((32, 64, 128, 256, 256), 2)))
    ):
        pair = f"block{index // 2}.{index % 2}"
        weights |= random_convolution(f"{pair}.0", f"{pair}.1", inputs, outputs, 3, random)
    for name, shape in (("dense0", (256, 1024, size // 32)), ("dense1", (1024, 512, 1))):
        layer = random_convolution(name, "", *shape, random)
        weights |= {f"{name}.weight": layer[f"{name}.weight"], f"{name}.bias": layer[".bias"]}
    return weights
