"""Architectures as Keras models."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from classifiers.networks.architectures import ONNX, Encoder
from classifiers.networks.backend import keras, on_gpu
from classifiers.networks.batch_norm import BatchNorm
from classifiers.networks.graph import BATCH_NORM_EPSILON, VARIANCE_FLOOR, Graph, Tensor, Weights
from tiletrial_core.errors import InputError

ops = keras.ops
layers = keras.layers

# Keras's 0.99 leaves the statistics of ImageNet in place for hundreds of steps; this is PyTorch's.
_BATCH_NORM_MOMENTUM = 0.9


class KerasGraph(Graph):
    """An encoder in Keras, from `input` to `features` and the `maps` that those pool."""

    def __init__(
        self,
        encoder: Encoder,
        policy: str = "float32",
        frozen_stages: int = 0,
        with_maps: bool = True,
    ) -> None:
        if encoder.layout.family == ONNX:
            raise InputError(
                "An encoder from an ONNX file cannot be fine-tuned or built in Keras. "
                "Use a frozen recipe, such as the default."
            )
        super().__init__(encoder.weights, with_maps)
        self.policy = policy
        self.frozen_stages = frozen_stages
        self._variables: dict[str, tuple[keras.Variable, tuple[int, ...]]] = {}
        self.features, self.maps = encoder.build(self)

    def current_weights(self) -> Weights:
        """The weights as training has left them, in the layout that they came in."""
        return {
            name: np.ascontiguousarray(variable.numpy().transpose(np.argsort(axes)))
            for name, (variable, axes) in self._variables.items()
        }

    def _weighted(self, kind: type, x: Tensor, parts: Weights, **options: Any) -> Tensor:
        # PyTorch puts a kernel's output axis first, and Keras last, except in a depthwise one.
        channels = (0, 1) if kind is layers.DepthwiseConv2D else (1, 0)
        layer = kind(dtype=self.policy, trainable=self.stage > self.frozen_stages, **options)
        output = layer(x)
        for (name, values), variable in zip(parts.items(), layer.weights, strict=True):
            is_kernel = values.ndim in (2, 4)
            axes = (*range(2, values.ndim), *channels) if is_kernel else tuple(range(values.ndim))
            variable.assign(values.transpose(axes))
            self._variables[name] = variable, axes
        return output

    def _learned(self, x: Tensor, name: str, combine: Callable[[Tensor, Tensor], Tensor]) -> Tensor:
        values = self.take(name)
        return self._weighted(Learned, x, {name: values}, shape=values.shape, combine=combine)

    def pixels(self, size: int, margin: int, gain: np.ndarray, offset: np.ndarray) -> Tensor:
        self.input = keras.Input((size, size, 3), dtype="uint8")
        x = self.input[:, margin:-margin, margin:-margin] if margin else self.input
        return layers.Rescaling(gain.tolist(), offset.tolist(), dtype="float32")(x)

    def conv(self, x: Tensor, layer: str, stride: int = 1, padded: bool = True) -> Tensor:
        filters = len(self.weights[f"{layer}.weight"])
        options = {"filters": filters, "kernel_initializer": "zeros"}
        return self._convolved(layers.Conv2D, x, layer, stride, padded, **options)

    def depthwise(self, x: Tensor, layer: str, stride: int) -> Tensor:
        kind = layers.DepthwiseConv2D
        return self._convolved(kind, x, layer, stride, True, depthwise_initializer="zeros")

    def _convolved(
        self, kind: type, x: Tensor, layer: str, stride: int, padded: bool, **options: Any
    ) -> Tensor:
        parts = self.parameters(layer)
        size = parts[f"{layer}.weight"].shape[-1]
        if padded and stride > 1 and size > 1:
            # With a stride, Keras's "same" pads only the far edges; these weights expect all four.
            x = layers.ZeroPadding2D(size // 2, dtype=self.policy)(x)
        return self._weighted(
            kind,
            x,
            parts,
            kernel_size=size,
            strides=stride,
            padding="same" if padded and stride == 1 else "valid",
            use_bias=len(parts) > 1,
            **options,
        )

    def batch_norm(self, x: Tensor, layer: str) -> Tensor:
        return self._weighted(
            BatchNorm,
            x,
            self.parameters(layer, "running_mean", "running_var"),
            epsilon=BATCH_NORM_EPSILON,
            momentum=_BATCH_NORM_MOMENTUM,
        )

    def relu(self, x: Tensor) -> Tensor:
        return layers.ReLU(dtype=self.policy)(x)

    def silu(self, x: Tensor) -> Tensor:
        return ops.silu(x)

    def squeeze(self, x: Tensor) -> Tensor:
        return layers.GlobalAveragePooling2D(keepdims=True, dtype=self.policy)(x)

    def excite(self, x: Tensor, gate: Tensor) -> Tensor:
        return x * ops.sigmoid(gate)

    def max_pool(self, x: Tensor, size: int, padding: int) -> Tensor:
        if padding:
            x = layers.ZeroPadding2D(padding, dtype=self.policy)(x)
        return layers.MaxPooling2D(size, strides=2, dtype=self.policy)(x)

    def average_pool(self, x: Tensor) -> Tensor:
        return layers.AveragePooling2D(2, dtype=self.policy)(x)

    def stack(self, maps: list[Tensor]) -> Tensor:
        return layers.Concatenate(dtype=self.policy)(maps)

    def add(self, x: Tensor, y: Tensor) -> Tensor:
        return layers.Add(dtype=self.policy)([x, y])

    def sequence(self, x: Tensor) -> Tensor:
        return layers.Reshape((x.shape[1] * x.shape[2], x.shape[3]), dtype=self.policy)(x)

    def grid(self, x: Tensor) -> Tensor:
        side = math.isqrt(x.shape[1])
        return layers.Reshape((side, side, x.shape[2]), dtype=self.policy)(x)

    def upsample(self, x: Tensor, factor: int) -> Tensor:
        return layers.UpSampling2D(factor, dtype=self.policy)(x)

    def embed(self, x: Tensor, positions: str, tokens: str) -> Tensor:
        def prepend(x: Tensor, front: Tensor) -> Tensor:
            return ops.concatenate([front + ops.zeros_like(x[:, :1]), x], axis=1)

        return self._learned(self._learned(x, positions, ops.add), tokens, prepend)

    def part(self, x: Tensor, start: int, stop: int | None = None) -> Tensor:
        return x[:, start:stop] if start or stop else x

    def dense(self, x: Tensor, layer: str) -> Tensor:
        parts = self.parameters(layer)
        units = len(parts[f"{layer}.weight"])
        return self._weighted(
            layers.Dense, x, parts, units=units, use_bias=len(parts) > 1, kernel_initializer="zeros"
        )

    def layer_norm(self, x: Tensor, layer: str, epsilon: float) -> Tensor:
        return self._weighted(layers.LayerNormalization, x, self.parameters(layer), epsilon=epsilon)

    def gelu(self, x: Tensor) -> Tensor:
        return ops.gelu(x, approximate=False)

    def gated(self, x: Tensor, gate: Tensor) -> Tensor:
        return x * ops.silu(gate)

    def scale(self, x: Tensor, gain: str) -> Tensor:
        return self._learned(x, gain, ops.multiply)

    def attend(self, query: Tensor, key: Tensor, value: Tensor, heads: int) -> Tensor:
        _, length, width = query.shape
        if self.policy == "mixed_float16" and not on_gpu():  # JAX has no such kernel for a CPU.
            query, key, value = (ops.cast(x, "float32") for x in (query, key, value))
        parts = (
            ops.reshape(x, (-1, x.shape[1], heads, width // heads)) for x in (query, key, value)
        )
        return ops.reshape(ops.dot_product_attention(*parts), (-1, length, width))

    def mean(self, x: Tensor) -> Tensor:
        return ops.mean(ops.cast(x, "float32"), axis=1)

    def spread(self, x: Tensor) -> Tensor:
        return ops.sqrt(ops.var(ops.cast(x, "float32"), axis=1) + VARIANCE_FLOOR)

    def join(self, vectors: list[Tensor]) -> Tensor:
        return ops.concatenate(vectors, axis=1)


class Learned(keras.Layer):
    """Combines its input with one learned tensor."""

    def __init__(self, shape: tuple[int, ...], combine: Callable[..., Tensor], **options: Any):
        super().__init__(**options)
        self.values = self.add_weight(shape=shape, initializer="zeros")
        self.combine = combine

    def call(self, x: Tensor) -> Tensor:
        return self.combine(x, ops.cast(self.values, x.dtype))
