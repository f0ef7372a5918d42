"""From a name to an encoder: the embedding that its makers publish, or a recipe's own stages."""

import hashlib
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from classifiers.networks.architectures import EFFICIENTNET, FAMILIES, Encoder, Layout
from classifiers.networks.checkpoints import CNN43, TINY, cnn43_weights, tiny_weights
from classifiers.networks.declared import DECLARED, Declared, Facts, declared
from classifiers.networks.graph import Weights
from classifiers.networks.openvino_graph import OpenVinoGraph
from classifiers.networks.weights.configuration import (
    Configuration,
    how_to_state,
    read_configuration,
    unsupported,
)
from classifiers.networks.weights.folder import read_weights, weight_files
from classifiers.networks.weights.hub import downloaded
from classifiers.networks.weights.onnx_file import read_onnx
from classifiers.networks.weights.transformer import transformer_heads, transformer_weights
from classifiers.recipes.recipe import Network
from tiletrial_core.errors import InputError

_USUAL_SIZE = 224
# HRNet's last map is this many times fainter than a ResNet's, since the head that we drop
# normalises it. Without the gain, a new head hardly learns at the usual rates.
_HRNET_GAIN = 32


@dataclass(frozen=True)
class Published:
    """An encoder as its makers use it: on tiles of `tile_size`, at `mpp` if they name a scale."""

    name: str
    encoder: Encoder
    tile_size: int
    mpp: float | None


def published_encoder(model: str) -> Published:
    """The encoder that a short name, a hub name, a folder or an ONNX file stands for.

    >>> published_encoder("tiny").encoder.layout.pooling
    ('mean',)
    """
    if _is_onnx(model):
        name, (encoder, facts) = Path(model).stem, read_onnx(Path(model))
    else:
        source = _Source(model, seed=0)
        known, facts = source.config.known, source.config.facts
        name = known.name if known else Path(model).resolve().name if source.local else model
        encoder = source.published(facts.size or _USUAL_SIZE)
    return Published(name, encoder, facts.tile_size or encoder.layout.size, facts.mpp)


def pooled_encoder(network: Network, seed: int = 0) -> Encoder:
    """The encoder of a recipe's `[network]`, with the weights of the stages in use."""
    if _is_onnx(network.model):
        if network.stages not in ("auto", "published"):
            raise InputError(
                f"{network.model} is an ONNX file, which gives only its output. Use a frozen "
                'recipe such as the default, with stages = "published".'
            )
        return published_encoder(network.model).encoder
    source = _Source(network.model, seed)
    for_slides = source.config.facts.mpp is not None
    if network.stages == "published" or (network.stages == "auto" and for_slides):
        return source.published(network.size)
    whole, depth = source.whole(network.size)
    early = _early_stages(whole.layout.family, depth)
    named = {"last": (depth,), "early": early, "auto": early}
    stages = named[network.stages] if isinstance(network.stages, str) else network.stages
    if not stages or max(stages) > depth:
        raise InputError(f"{network.model} has stages 1 to {depth}; correct 'network.stages'.")
    return _changed(network.model, whole, stages=stages, pooling=network.pooling)


def stage_widths(encoder: Encoder) -> list[int]:
    """How many features each stage gives, in their order. An ONNX file names no stages."""
    if encoder.layout.family not in FAMILIES:
        return []
    _, maps = encoder.build(OpenVinoGraph(encoder.weights, batch=1))
    return [each.shape[2] * len(encoder.layout.pooling) for each in maps]


def weights_digest(encoder: Encoder) -> str:
    """A hash of everything that decides an encoder's output."""
    digest = hashlib.sha256(encoder.layout.model_dump_json(exclude_defaults=True).encode())
    # An ONNX graph's text names its nodes anew each time; its `source` stands for it.
    for name in sorted(encoder.weights.keys() - {"graph"}):
        digest.update(np.ascontiguousarray(encoder.weights[name]).data)
    return digest.hexdigest()


class _Source:
    """A checkpoint that has been found, or a built-in network at a random start."""

    def __init__(self, model: str, seed: int) -> None:
        self.model, self.seed, self.local = model, seed, False
        self.folder: Path | None = None
        if family := {TINY: "resnet", CNN43: CNN43}.get(model.lower()):
            self.config = Configuration(family, Facts(pooling=("mean",)), {})
            return
        self.folder, known = self._find()
        self.weights = read_weights(self.folder)
        self.config = read_configuration(model, self.folder, known)

    def published(self, size: int) -> Encoder:
        facts = self.config.facts
        if not facts.pooling:
            raise InputError(
                f"{self.model} does not say which of its tokens make the embedding. "
                f'{how_to_state(self.model)} pooling = ["token"] or ["token", "mean"].'
            )
        whole, _ = self.whole(size)
        given = facts.model_dump(include={"pooling", "margin", "resampling"}, exclude_none=True)
        return _changed(self.model, whole, size=size + 2 * facts.margin, **given)

    def whole(self, size: int) -> tuple[Encoder, int]:
        """The encoder up to its last stage, and that stage. Every weight must have its place."""
        model, family = self.model, self.config.family
        try:
            weights = self._weights(size)
            depth = FAMILIES[family].depth(weights)
            layout = Layout(
                family=family,
                size=size,
                stages=(depth,),
                heads=transformer_heads(model, weights, self.config) if family == "vit" else 0,
                epsilon=self.config.epsilon,
                **self.config.facts.model_dump(include={"mean", "std"}, exclude_none=True),
            )
            encoder = _changed(model, Encoder(layout, weights))
        except InputError:
            raise
        except (ArithmeticError, LookupError, RuntimeError, ValueError) as error:
            raise unsupported(model, "its layers do not fit together") from error
        if unplaced := weights.keys() - encoder.weights.keys():
            raise unsupported(model, f"it has a layer {min(unplaced)!r}")
        return encoder, depth

    def _find(self) -> tuple[Path, Declared | None]:
        path, known = Path(self.model), declared(self.model)
        # An output folder may well be named after its encoder.
        if path.is_dir() and (not known or weight_files(path)):
            self.local = True
            return path, None
        name = known.hub if known else self.model
        if not re.fullmatch(r"\w[\w.-]*/[\w.-]+", name):
            names = ", ".join([*(each.name for each in DECLARED), CNN43, TINY])
            raise InputError(
                f"Unknown model '{self.model}'. Give one of {names}, a name on huggingface.co such "
                "as owkin/phikon, a folder of weights, or an ONNX file."
            )
        return downloaded(name), known

    def _weights(self, size: int) -> Weights:
        model, family = self.model, self.config.family
        if not self.folder:
            return cnn43_weights(size, self.seed) if family == CNN43 else tiny_weights(self.seed)
        if FAMILIES[family].signature not in self.weights:
            raise unsupported(model, "its layers are not those that config.json names")
        if family == "vit":
            return transformer_weights(model, self.weights, size, self.config)
        if family != "hrnet":
            return self.weights
        if size % 32:
            raise InputError(
                f"{model} needs a 'network.size' that is a multiple of 32, not {size}."
            )
        width = len(self.weights["downsamp_modules.2.0.weight"])
        return self.weights | {"output_gain": np.full(width, _HRNET_GAIN, np.float32)}


def _is_onnx(model: str) -> bool:
    return model.lower().endswith(".onnx") and not Path(model).is_dir()


def _early_stages(family: str, depth: int) -> tuple[int, ...]:
    """Up to four stages, evenly spaced over the first two thirds: 2, 4, 6 and 8 of 12.

    EfficientNet's early blocks have few channels, so it gives them all.
    """
    if family == EFFICIENTNET:
        return tuple(range(1, 2 * depth // 3 + 1))
    last = -(-2 * depth // 3)
    return tuple(sorted({-(-last * quarter // 4) for quarter in (1, 2, 3, 4)}))


def _changed(model: str, encoder: Encoder, **changes: object) -> Encoder:
    """An encoder with another layout, and only the weights that it then uses."""
    layout = encoder.layout.model_copy(update=changes)
    if "token" in layout.pooling and layout.family != "vit":
        raise InputError(f"{model} has no class token; remove 'token' from the pooling.")
    graph = OpenVinoGraph(encoder.weights, batch=1)
    Encoder(layout, encoder.weights).build(graph)
    return Encoder(layout, {name: encoder.weights[name] for name in graph.used})
