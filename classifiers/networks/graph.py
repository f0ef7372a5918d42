"""The layers that architectures are written in.

An architecture is written once, against `Graph`. Keras builds it for training and for a GPU;
OpenVINO builds it for fast prediction on a CPU, without loading Keras. Every layer takes its
dimensions from the weights that carry its name.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np

Tensor = Any
# Named and laid out as in timm's checkpoints.
Weights = dict[str, np.ndarray]

BATCH_NORM_EPSILON = 1e-5
VARIANCE_FLOOR = 1e-6


class Graph(ABC):
    """A network under construction. Maps are images; sequences are (batch, position, channel)."""

    def __init__(self, weights: Weights, with_maps: bool) -> None:
        self.weights = weights
        self.with_maps = with_maps
        self.used: set[str] = set()
        self.stage = 1

    def has(self, layer: str) -> bool:
        return f"{layer}.weight" in self.weights

    def take(self, name: str) -> np.ndarray:
        self.used.add(name)
        return self.weights[name]

    def parameters(self, layer: str, *parts: str) -> dict[str, np.ndarray]:
        """The layer's weight, its bias if it has one, and any further named parts."""
        names = (f"{layer}.{part}" for part in ("weight", "bias", *parts))
        return {name: self.take(name) for name in names if name in self.weights}

    def pooled(self, x: Tensor, tokens: int, ways: Sequence[str]) -> list[Tensor]:
        """A vector for each way: the class token, or a figure of what follows the `tokens`."""
        pools = {"token": self.mean, "mean": self.mean, "spread": self.spread}
        spans = ((0, 1) if way == "token" else (tokens, None) for way in ways)
        return [pools[way](self.part(x, *span)) for way, span in zip(ways, spans, strict=True)]

    @abstractmethod
    def pixels(self, size: int, margin: int, gain: np.ndarray, offset: np.ndarray) -> Tensor:
        """The input, a batch of RGB bytes, less a margin, as a map of `gain * pixel + offset`."""

    @abstractmethod
    def conv(self, x: Tensor, layer: str, stride: int = 1, padded: bool = True) -> Tensor: ...

    @abstractmethod
    def depthwise(self, x: Tensor, layer: str, stride: int) -> Tensor:
        """A padded convolution of each channel by itself."""

    @abstractmethod
    def batch_norm(self, x: Tensor, layer: str) -> Tensor: ...

    @abstractmethod
    def relu(self, x: Tensor) -> Tensor: ...

    @abstractmethod
    def silu(self, x: Tensor) -> Tensor: ...

    @abstractmethod
    def squeeze(self, x: Tensor) -> Tensor:
        """Each channel's mean, as a map of one cell."""

    @abstractmethod
    def excite(self, x: Tensor, gate: Tensor) -> Tensor:
        """`x * sigmoid(gate)`, where the gate is a map of one cell (Hu et al. 2018)."""

    @abstractmethod
    def max_pool(self, x: Tensor, size: int, padding: int) -> Tensor:
        """Halve a map that has just been through `relu`."""

    @abstractmethod
    def average_pool(self, x: Tensor) -> Tensor:
        """Halve a map."""

    @abstractmethod
    def stack(self, maps: list[Tensor]) -> Tensor:
        """One map with the channels of all."""

    @abstractmethod
    def add(self, x: Tensor, y: Tensor) -> Tensor: ...

    @abstractmethod
    def sequence(self, x: Tensor) -> Tensor:
        """A map's positions, row by row."""

    @abstractmethod
    def grid(self, x: Tensor) -> Tensor:
        """A sequence as the square map that it came from."""

    @abstractmethod
    def upsample(self, x: Tensor, factor: int) -> Tensor:
        """Enlarge a map by repeating its cells."""

    @abstractmethod
    def embed(self, x: Tensor, positions: str, tokens: str) -> Tensor:
        """Add position embeddings to a sequence and put learned tokens in front of it."""

    @abstractmethod
    def part(self, x: Tensor, start: int, stop: int | None = None) -> Tensor:
        """Some of a sequence's positions."""

    @abstractmethod
    def dense(self, x: Tensor, layer: str) -> Tensor: ...

    @abstractmethod
    def layer_norm(self, x: Tensor, layer: str, epsilon: float) -> Tensor: ...

    @abstractmethod
    def gelu(self, x: Tensor) -> Tensor: ...

    @abstractmethod
    def gated(self, x: Tensor, gate: Tensor) -> Tensor:
        """SwiGLU (Shazeer 2020): `x * silu(gate)`."""

    @abstractmethod
    def scale(self, x: Tensor, gain: str) -> Tensor: ...

    @abstractmethod
    def attend(self, query: Tensor, key: Tensor, value: Tensor, heads: int) -> Tensor: ...

    @abstractmethod
    def mean(self, x: Tensor) -> Tensor:
        """Each channel's mean over a sequence."""

    @abstractmethod
    def spread(self, x: Tensor) -> Tensor:
        """Each channel's standard deviation over a sequence."""

    @abstractmethod
    def join(self, vectors: list[Tensor]) -> Tensor: ...
