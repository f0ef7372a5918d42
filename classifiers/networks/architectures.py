"""The supported architectures, each a generator of its stages' outputs."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import count, takewhile
from typing import Literal

import numpy as np

from classifiers.networks.graph import Graph, Tensor, Weights
from tiletrial_core.settings import Settings

Pooling = Literal["mean", "spread"]


class Layout(Settings):
    """What an encoder's weights do not tell about it."""

    family: str
    size: int
    mean: tuple[float, float, float] = (0.485, 0.456, 0.406)
    std: tuple[float, float, float] = (0.229, 0.224, 0.225)
    heads: int = 0
    epsilon: float = 1e-6
    stages: tuple[int, ...] = ()
    pooling: tuple[Pooling, ...] = ("mean",)


@dataclass(frozen=True)
class Encoder:
    """Images to feature vectors: the listed stages, each pooled in every listed way."""

    layout: Layout
    weights: Weights

    def build(self, graph: Graph) -> tuple[Tensor, list[Tensor]]:
        """Add the encoder to a graph. Returns its features and the sequences they pool."""
        layout = self.layout
        std = np.array(layout.std, np.float32)
        pixels = graph.pixels(layout.size, 1 / (255 * std), -np.float32(layout.mean) / std)
        taps = []
        for output in FAMILIES[layout.family].stages(graph, pixels, layout):
            if graph.stage in layout.stages:
                taps.append(output())
            if graph.stage == max(layout.stages):
                break
            graph.stage += 1
        pools = {"mean": graph.mean, "spread": graph.spread}
        return graph.join([pools[way](tap) for tap in taps for way in layout.pooling]), taps


# Called only for the stages that are pooled, so that the others add nothing to the graph.
Stage = Callable[[], Tensor]


@dataclass(frozen=True)
class Family:
    """An architecture. `signature` is a weight that only its checkpoints have."""

    signature: str
    stages: Callable[[Graph, Tensor, Layout], Iterator[Stage]]
    depth: Callable[[Weights], int]


def _numbered(weights: Weights, pattern: str, start: int = 0) -> list[int]:
    return list(takewhile(lambda index: pattern.format(index) in weights, count(start)))


def _vgg(graph: Graph, x: Tensor, layout: Layout) -> Iterator[Stage]:
    # torchvision numbers every convolution, normalisation, activation and pooling in one run.
    index = 0
    while graph.has(f"features.{index}"):
        x = graph.conv(x, f"features.{index}")
        if graph.has(f"features.{index + 1}"):
            index += 1
            x = graph.batch_norm(x, f"features.{index}")
        x = graph.relu(x)
        index += 2
        if not graph.has(f"features.{index}"):
            yield lambda x=x: graph.sequence(x)  # type: ignore[misc]
            x = graph.max_pool(x, size=2, padding=0)
            index += 1


def _resnet(graph: Graph, x: Tensor, layout: Layout) -> Iterator[Stage]:
    x = graph.relu(graph.batch_norm(graph.conv(x, "conv1", stride=2), "bn1"))
    x = graph.max_pool(x, size=3, padding=1)
    for stage in _numbered(graph.weights, "layer{}.0.conv1.weight", start=1):
        for block in _numbered(graph.weights, f"layer{stage}.{{}}.conv1.weight"):
            stride = 2 if stage > 1 and block == 0 else 1
            x = _residual_block(graph, x, f"layer{stage}.{block}", stride)
        yield lambda x=x: graph.sequence(x)  # type: ignore[misc]


def _residual_block(graph: Graph, x: Tensor, block: str, stride: int) -> Tensor:
    strides = (1, stride, 1) if graph.has(f"{block}.conv3") else (stride, 1)
    y = x
    for number, step in enumerate(strides, start=1):
        y = graph.conv(graph.relu(y) if number > 1 else y, f"{block}.conv{number}", step)
        y = graph.batch_norm(y, f"{block}.bn{number}")
    if graph.has(f"{block}.downsample.0"):
        x = graph.conv(x, f"{block}.downsample.0", stride)
        x = graph.batch_norm(x, f"{block}.downsample.1")
    return graph.relu(graph.add(x, y))


def _vit(graph: Graph, x: Tensor, layout: Layout) -> Iterator[Stage]:
    def norm(x: Tensor, layer: str) -> Tensor:
        return graph.layer_norm(x, layer, layout.epsilon)

    def residual(x: Tensor, branch: Tensor, gain: str) -> Tensor:
        return graph.add(x, graph.scale(branch, gain) if gain in graph.weights else branch)

    patch = graph.weights["patch_embed.proj.weight"].shape[-1]
    x = graph.sequence(graph.conv(x, "patch_embed.proj", stride=patch, padded=False))
    x = graph.embed(x, "positions", "tokens")
    tokens = graph.weights["tokens"].shape[1]
    for index in _numbered(graph.weights, "blocks.{}.norm1.weight"):
        block = f"blocks.{index}"
        y = norm(x, f"{block}.norm1")
        query, key, value = (graph.dense(y, f"{block}.attn.{part}") for part in "qkv")
        y = graph.dense(graph.attend(query, key, value, layout.heads), f"{block}.attn.proj")
        x = residual(x, y, f"{block}.ls1.gamma")
        y = graph.gelu(graph.dense(norm(x, f"{block}.norm2"), f"{block}.mlp.fc1"))
        x = residual(x, graph.dense(y, f"{block}.mlp.fc2"), f"{block}.ls2.gamma")
        yield lambda x=x: graph.skip(norm(x, "norm"), tokens)  # type: ignore[misc]


FAMILIES = {
    "vgg": Family("features.0.weight", _vgg, lambda weights: 5),
    "resnet": Family(
        "layer1.0.conv1.weight",
        _resnet,
        lambda weights: len(_numbered(weights, "layer{}.0.conv1.weight", start=1)),
    ),
    "vit": Family(
        "patch_embed.proj.weight",
        _vit,
        lambda weights: len(_numbered(weights, "blocks.{}.norm1.weight")),
    ),
}
