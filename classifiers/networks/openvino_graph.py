"""Architectures as OpenVINO models."""

import math
import os
import re

import numpy as np

from classifiers.networks.architectures import ONNX, Encoder
from classifiers.networks.environment import temporarily
from classifiers.networks.graph import BATCH_NORM_EPSILON, VARIANCE_FLOOR, Graph, Tensor, Weights
from tiletrial_core.errors import InputError

# OpenVINO reports that it was imported. Nothing else that we use of it reports anything.
with temporarily(OPENVINO_TELEMETRY_OPTOUT="1"):
    import openvino as ov
    import openvino.opset14 as op

# The bindings build their tables of NumPy types on first use, under a lock that deadlocks with
# Python's own if two threads get there together. So the first use is here.
op.constant(ov.Tensor(ov.Type.u8, [1]).data)


def cpu_has_bfloat16() -> bool:
    # OpenVINO claims it even when oneDNN is kept from using it, and then fails to compile.
    cap = os.environ.get("ONEDNN_MAX_CPU_ISA") or os.environ.get("DNNL_MAX_CPU_ISA", "")
    if re.fullmatch(r"SSE41|AVX|AVX2.*|AVX512_CORE(_VNNI)?", cap.upper()):
        return False
    return "BF16" in ov.Core().get_property("CPU", "OPTIMIZATION_CAPABILITIES")


def openvino_models(
    encoder: Encoder, batch: int, with_maps: bool, first_stage_apart: bool
) -> list[ov.Model]:
    """The encoder for batches of one size. Its outputs: the features, then any pooled maps.

    OpenVINO computes a whole model in one precision, so a convolutional first stage can be a
    model of its own. The second model then takes the pixels and the first one's output.
    """
    if encoder.layout.family == ONNX:
        return [_stored_model(encoder.weights, with_maps)]
    graph = OpenVinoGraph(encoder.weights, batch, with_maps)
    features, maps = encoder.build(graph)
    outputs = [features, *maps]
    if not first_stage_apart or graph.first_stage is None:
        return [ov.Model(outputs, [graph.input])]
    consumers = graph.first_stage.output(0).get_target_inputs()
    front = ov.Model([graph.first_stage], [graph.input]).clone()
    handed = op.parameter(graph.first_stage.shape, np.float32)
    for consumer in consumers:
        consumer.replace_source_output(handed.output(0))
    return [front, ov.Model(outputs, [graph.input, handed])]


def last_line(error: Exception) -> str:
    """OpenVINO's messages begin with the places in its own source."""
    return str(error).strip().rpartition("\n")[2][:300]


def _stored_model(weights: Weights, with_maps: bool) -> ov.Model:
    """An ONNX file's encoder, for one image."""
    if with_maps:
        raise InputError("An encoder from an ONNX file has no maps to show. Leave out --explain.")
    try:
        graph = weights["graph"].tobytes().decode()
        # OpenVINO tells formats by their content, and its other readers may open further files.
        if not graph.startswith("<?xml"):
            raise ValueError("it is not OpenVINO's XML")
        constants = ov.Tensor(
            np.require(weights["constants"], np.uint8, ["C", "W"]), shared_memory=True
        )
        return ov.Core().read_model(graph, constants)
    except (KeyError, RuntimeError, ValueError) as error:
        raise InputError(f"The model's encoder is damaged ({last_line(error)}).") from error


class OpenVinoGraph(Graph):
    def __init__(self, weights: Weights, batch: int, with_maps: bool = True) -> None:
        super().__init__(weights, with_maps)
        self.batch = batch
        self.first_stage: Tensor = None
        # By a node's name. Reading a large map again for its means would add a fifth to the time.
        self._squeezed: dict[str, Tensor] = {}

    def pixels(self, size: int, margin: int, gain: np.ndarray, offset: np.ndarray) -> Tensor:
        self.input = op.parameter([self.batch, size, size, 3], np.uint8)
        x = self.input
        if margin:
            x = op.slice(x, [margin] * 2, [size - margin] * 2, [1, 1], [1, 2])
        x = op.transpose(op.convert(x, np.float32), [0, 3, 1, 2])
        return op.add(op.multiply(x, _per_channel(gain)), _per_channel(offset))

    def conv(self, x: Tensor, layer: str, stride: int = 1, padded: bool = True) -> Tensor:
        if self.stage == 2 and self.first_stage is None:
            self.first_stage = x
        kernel, *bias = self.parameters(layer).values()
        pads = [kernel.shape[-1] // 2 if padded else 0] * 2
        x = op.convolution(x, _shared(kernel), [stride, stride], pads, pads, [1, 1])
        return op.add(x, _per_channel(bias[0])) if bias else x

    def depthwise(self, x: Tensor, layer: str, stride: int) -> Tensor:
        kernel = self.take(f"{layer}.weight")[:, None]
        pads = [kernel.shape[-1] // 2] * 2
        return op.group_convolution(x, _shared(kernel), [stride, stride], pads, pads, [1, 1])

    def batch_norm(self, x: Tensor, layer: str) -> Tensor:
        parts = self.parameters(layer, "running_mean", "running_var").values()
        return op.batch_norm_inference(x, *parts, BATCH_NORM_EPSILON)

    def relu(self, x: Tensor) -> Tensor:
        return op.relu(x)

    def silu(self, x: Tensor) -> Tensor:
        return op.swish(x)

    def squeeze(self, x: Tensor) -> Tensor:
        return self._squeezed.setdefault(x.name, op.reduce_mean(x, [2, 3], True))

    def excite(self, x: Tensor, gate: Tensor) -> Tensor:
        return op.multiply(x, op.sigmoid(gate))

    def max_pool(self, x: Tensor, size: int, padding: int) -> Tensor:
        pads = [padding, padding]
        return ov.opset1.max_pool(x, [2, 2], pads, pads, [size, size])

    def average_pool(self, x: Tensor) -> Tensor:
        return op.avg_pool(x, [2, 2], [0, 0], [0, 0], [2, 2], True)

    def stack(self, maps: list[Tensor]) -> Tensor:
        return op.concat(maps, 1)

    def add(self, x: Tensor, y: Tensor) -> Tensor:
        return op.add(x, y)

    def sequence(self, x: Tensor) -> Tensor:
        sequence = op.reshape(op.transpose(x, [0, 2, 3, 1]), [0, -1, x.shape[1]], True)
        if x.name in self._squeezed:
            self._squeezed[sequence.name] = self._squeezed[x.name]
        return sequence

    def grid(self, x: Tensor) -> Tensor:
        side = math.isqrt(x.shape[1])
        return op.transpose(op.reshape(x, [0, side, side, x.shape[2]], True), [0, 3, 1, 2])

    def upsample(self, x: Tensor, factor: int) -> Tensor:
        sizes = np.array([x.shape[2], x.shape[3]]) * factor
        return op.interpolate(x, sizes, "nearest", "sizes", axes=np.array([2, 3]))

    def embed(self, x: Tensor, positions: str, tokens: str) -> Tensor:
        front = op.constant(self.take(tokens).repeat(self.batch, axis=0))
        return op.concat([front, op.add(x, self.take(positions))], 1)

    def part(self, x: Tensor, start: int, stop: int | None = None) -> Tensor:
        return op.slice(x, [start], [stop or x.shape[1]], [1], [1]) if start or stop else x

    def dense(self, x: Tensor, layer: str) -> Tensor:
        kernel, *bias = self.parameters(layer).values()
        x = op.matmul(x, _shared(kernel), False, True)
        return op.add(x, bias[0][None, None]) if bias else x

    def layer_norm(self, x: Tensor, layer: str, epsilon: float) -> Tensor:
        gain, offset = self.parameters(layer).values()
        x = op.mvn(x, op.constant(np.array([2])), True, epsilon, "inside_sqrt")
        return op.add(op.multiply(x, gain[None, None]), offset[None, None])

    def gelu(self, x: Tensor) -> Tensor:
        return op.gelu(x, "erf")

    def gated(self, x: Tensor, gate: Tensor) -> Tensor:
        return op.multiply(x, op.swish(gate))

    def scale(self, x: Tensor, gain: str) -> Tensor:
        return op.multiply(x, self.take(gain)[None, None])

    def attend(self, query: Tensor, key: Tensor, value: Tensor, heads: int) -> Tensor:
        def by_head(x: Tensor) -> Tensor:
            return op.transpose(op.reshape(x, [0, 0, heads, -1], True), [0, 2, 1, 3])

        x = op.scaled_dot_product_attention(by_head(query), by_head(key), by_head(value))
        return op.reshape(op.transpose(x, [0, 2, 1, 3]), [0, 0, -1], True)

    def mean(self, x: Tensor) -> Tensor:
        if x.name in self._squeezed:
            return op.reshape(self._squeezed[x.name], [0, -1], True)
        return op.reduce_mean(x, [1])

    def spread(self, x: Tensor) -> Tensor:
        centred = op.subtract(x, op.reduce_mean(x, [1], True))
        variance = self.mean(op.multiply(centred, centred))
        return op.sqrt(op.add(variance, np.float32(VARIANCE_FLOOR)))

    def join(self, vectors: list[Tensor]) -> Tensor:
        return op.concat(vectors, 1)


def _shared(kernel: np.ndarray) -> Tensor:
    """A constant without a copy. A bare array would become one by way of a Python list."""
    return op.constant(np.require(kernel, requirements=["C", "W"]), shared_memory=True)


def _per_channel(values: np.ndarray) -> np.ndarray:
    return values.reshape(1, -1, 1, 1)
