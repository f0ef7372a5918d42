"""The supported architectures, each a generator of its stages' outputs."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from itertools import count, takewhile

import numpy as np

from classifiers.images.samples import Resampling
from classifiers.networks.graph import Graph, Tensor, Weights
from classifiers.recipes.photographs import Framing
from classifiers.recipes.recipe import Pooling
from tiletrial_core.settings import Settings

# The family of an encoder without weights, whose features are a lesion's measurements.
MEASURED = "measurements"
# The family of an encoder that came as a whole graph, and that only OpenVINO runs.
ONNX = "onnx"
EFFICIENTNET = "efficientnet"


class Layout(Settings):
    """What an encoder's weights do not tell about it.

    It takes squares of `size`, and does not look at their `margin`.
    """

    family: str
    size: int
    mean: tuple[float, float, float] = (0.485, 0.456, 0.406)
    std: tuple[float, float, float] = (0.229, 0.224, 0.225)
    heads: int = 0
    epsilon: float = 1e-6
    stages: tuple[int, ...] = ()
    pooling: tuple[Pooling, ...] = ("mean",)
    framing: Framing | None = None
    margin: int = 0
    resampling: Resampling = "area"

    @property
    def outlines(self) -> bool:
        """Whether the model works from a segmented lesion."""
        return self.family == MEASURED or bool(self.framing and self.framing.frame == "lesion")

    def orientations(self, views: int) -> Sequence[int]:
        """The ways in which each image is shown. A photograph's second is its mirror image."""
        return (0, 6, 4, 2, 1, 3, 5, 7)[:views] if self.framing else range(views)

    def pixels(self, graph: Graph) -> Tensor:
        """A graph's input, cropped and normalised."""
        mean, std = np.array([self.mean, self.std], np.float32)
        return graph.pixels(self.size, self.margin, 1 / (255 * std), -mean / std)


@dataclass(frozen=True)
class Encoder:
    """Images to feature vectors: the listed stages, each pooled in every listed way."""

    layout: Layout
    weights: Weights

    def build(self, graph: Graph) -> tuple[Tensor, list[Tensor]]:
        """Add the encoder to a graph. Returns its features, and any maps that the graph wants."""
        layout = self.layout
        pixels = layout.pixels(graph)
        taps = []
        for output in FAMILIES[layout.family].stages(graph, pixels, layout):
            if graph.stage in layout.stages:
                taps.append(output())
            if graph.stage == max(layout.stages):
                break
            graph.stage += 1
        tokens = self.weights["tokens"].shape[1] if "tokens" in self.weights else 0
        vectors = [vector for tap in taps for vector in graph.pooled(tap, tokens, layout.pooling)]
        return graph.join(vectors), [graph.part(tap, tokens) for tap in taps if graph.with_maps]


# Called only for the stages that are pooled, so that the others add nothing to the graph.
Stage = Callable[[], Tensor]


@dataclass(frozen=True)
class Family:
    """An architecture. `signature` is a weight that all its checkpoints have."""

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
    for index in _numbered(graph.weights, "blocks.{}.norm1.weight"):
        block = f"blocks.{index}"
        y = norm(x, f"{block}.norm1")
        key, value = (graph.dense(y, f"{block}.attn.{part}") for part in "kv")
        if (
            graph.stage == max(layout.stages)
            and layout.pooling == ("token",)
            and not graph.with_maps
        ):
            # Nothing reads what the last block makes of the patches.
            x, y = graph.part(x, 0, 1), graph.part(y, 0, 1)
        y = graph.attend(graph.dense(y, f"{block}.attn.q"), key, value, layout.heads)
        x = residual(x, graph.dense(y, f"{block}.attn.proj"), f"{block}.ls1.gamma")
        y = norm(x, f"{block}.norm2")
        hidden = graph.dense(y, f"{block}.mlp.fc1")
        if graph.has(f"{block}.mlp.gate"):
            hidden = graph.gated(hidden, graph.dense(y, f"{block}.mlp.gate"))
        else:
            hidden = graph.gelu(hidden)
        x = residual(x, graph.dense(hidden, f"{block}.mlp.fc2"), f"{block}.ls2.gamma")
        yield partial(norm, x, "norm")


def _normed(graph: Graph, x: Tensor, pair: str, stride: int = 1) -> Tensor:
    return graph.batch_norm(graph.conv(x, f"{pair}.0", stride), f"{pair}.1")


def _residual_blocks(graph: Graph, x: Tensor, layer: str) -> Tensor:
    for block in _numbered(graph.weights, layer + ".{}.conv1.weight"):
        x = _residual_block(graph, x, f"{layer}.{block}", 1)
    return x


def _hrnet(graph: Graph, x: Tensor, layout: Layout) -> Iterator[Stage]:
    """Wang et al. 2020, up to its head's 1×1 convolution, which Lin et al. make the classifier.

    That convolution and the mean over its map commute, so it is our usual layer on the mean.
    """
    for number in (1, 2):
        x = graph.relu(graph.batch_norm(graph.conv(x, f"conv{number}", 2), f"bn{number}"))
    branches = [_residual_blocks(graph, x, "layer1")]
    for stage in (2, 3, 4):
        yield partial(graph.sequence, branches[-1])
        transition = f"transition{stage - 1}"
        coarser = graph.relu(_normed(graph, branches[-1], f"{transition}.{stage - 1}.0", 2))
        if stage == 2:
            branches = [graph.relu(_normed(graph, branches[0], f"{transition}.0"))]
        branches.append(coarser)
        for index in _numbered(graph.weights, f"stage{stage}.{{}}.branches.0.0.conv1.weight"):
            branches = _exchanged(graph, branches, f"stage{stage}.{index}")
    x = _residual_blocks(graph, branches[0], "incre_modules.0")
    for index, branch in enumerate(branches[1:]):
        x = graph.relu(_normed(graph, x, f"downsamp_modules.{index}", 2))
        x = graph.add(x, _residual_blocks(graph, branch, f"incre_modules.{index + 1}"))
    yield lambda: graph.scale(graph.sequence(x), "output_gain")


def _exchanged(graph: Graph, branches: list[Tensor], module: str) -> list[Tensor]:
    """Each resolution goes through its blocks, and then receives all the others."""
    branches = [
        _residual_blocks(graph, x, f"{module}.branches.{i}") for i, x in enumerate(branches)
    ]

    def carried(source: int, target: int) -> Tensor:
        x, path = branches[source], f"{module}.fuse_layers.{target}.{source}"
        if source > target:
            return graph.upsample(_normed(graph, x, path), 2 ** (source - target))
        for step in range(target - source):
            x = _normed(graph, graph.relu(x) if step else x, f"{path}.{step}", 2)
        return x

    each = range(len(branches))
    return [graph.relu(reduce(graph.add, [carried(j, i) for j in each])) for i in each]


def _densenet(graph: Graph, x: Tensor, layout: Layout) -> Iterator[Stage]:
    def active(x: Tensor, norm: str) -> Tensor:
        return graph.relu(graph.batch_norm(x, f"features.{norm}"))

    x = graph.max_pool(active(graph.conv(x, "features.conv0", 2), "norm0"), size=3, padding=1)
    for stage in (1, 2, 3, 4):
        pattern = f"features.denseblock{stage}.denselayer{{}}.conv1.weight"
        for index in _numbered(graph.weights, pattern, start=1):
            y, layer = x, f"denseblock{stage}.denselayer{index}"
            for part in (1, 2):
                y = graph.conv(active(y, f"{layer}.norm{part}"), f"features.{layer}.conv{part}")
            x = graph.stack([x, y])
        x = active(x, f"transition{stage}.norm" if stage < 4 else "norm5")
        yield partial(graph.sequence, x)
        x = graph.average_pool(graph.conv(x, f"features.transition{stage}.conv"))


def _efficientnet_blocks(weights: Weights) -> list[tuple[str, int]]:
    """Each block's name and stride."""
    return [
        (f"blocks.{group}.{index}", 1 if index else stride)
        for group, stride in enumerate((1, 2, 2, 2, 1, 2, 1))
        for index in _numbered(weights, f"blocks.{group}.{{}}.conv_dw.weight")
    ]


def _efficientnet(graph: Graph, x: Tensor, layout: Layout) -> Iterator[Stage]:
    """Tan and Le 2019. A stage is a block's wide inner map, and the last is the network's own.

    What a block hands on is linear and has a sixth of the channels, so its mean says less.
    """
    x = graph.silu(graph.batch_norm(graph.conv(x, "conv_stem", 2), "bn1"))
    for block, stride in _efficientnet_blocks(graph.weights):
        norms, widens = (f"{block}.bn{n}" for n in count(1)), graph.has(f"{block}.conv_pwl")
        wide = x
        if widens:
            wide = graph.silu(graph.batch_norm(graph.conv(x, f"{block}.conv_pw"), next(norms)))
        wide = graph.depthwise(wide, f"{block}.conv_dw", stride)
        wide = graph.silu(graph.batch_norm(wide, next(norms)))
        gate = graph.silu(graph.conv(graph.squeeze(wide), f"{block}.se.conv_reduce"))
        y = graph.excite(wide, graph.conv(gate, f"{block}.se.conv_expand"))
        y = graph.conv(y, f"{block}.conv_pwl" if widens else f"{block}.conv_pw")
        y = graph.batch_norm(y, next(norms))
        x = y if block.endswith(".0") else graph.add(x, y)
        yield partial(graph.sequence, wide)
    yield partial(graph.sequence, graph.silu(graph.batch_norm(graph.conv(x, "conv_head"), "bn2")))


def _cnn43(graph: Graph, x: Tensor, layout: Layout) -> Iterator[Stage]:
    """Nanditha et al. 2022. Its first two dense layers are convolutions over the whole map."""
    for block in range(5):
        for layer in range(2):
            x = graph.relu(_normed(graph, x, f"block{block}.{layer}"))
        x = graph.max_pool(x, size=2, padding=0)
        yield partial(graph.sequence, x)
    for layer in range(2):
        x = graph.relu(graph.conv(x, f"dense{layer}", padded=False))
    yield partial(graph.sequence, x)


FAMILIES = {
    "hrnet": Family("stage2.0.branches.0.0.conv1.weight", _hrnet, lambda weights: 4),
    "densenet": Family("features.norm5.weight", _densenet, lambda weights: 4),
    EFFICIENTNET: Family(
        "conv_stem.weight", _efficientnet, lambda weights: len(_efficientnet_blocks(weights)) + 1
    ),
    "cnn43": Family("dense1.weight", _cnn43, lambda weights: 6),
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
