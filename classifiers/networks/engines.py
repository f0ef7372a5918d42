"""Running an encoder over a stream of images: OpenVINO on a CPU, Keras on a GPU."""

import threading
from collections.abc import Callable, Iterable, Iterator
from typing import Literal

import numpy as np

from classifiers.images.samples import oriented, squared
from classifiers.networks.architectures import MEASURED, ONNX, Encoder
from classifiers.networks.devices import announce_onnx, keras_predicts
from classifiers.networks.openvino_graph import cpu_has_bfloat16, openvino_models, ov
from tiletrial_core.executor import cores
from tiletrial_core.streams import ahead, batched

# `part-bfloat16` keeps the first stage in float32. ResNet50 carries small signals on large
# constants there, and most of its error in bfloat16 comes from rounding them.
Precision = Literal["float32", "part-bfloat16", "bfloat16", "float16"]
_Forward = Callable[[np.ndarray], list[np.ndarray]]

_KERAS_BATCH = 32


class Engine:
    """An encoder, compiled. Each image is resized for it, and shown in `views` orientations.

    For someone who waits for one image, `singly` gives each all the threads in turn.
    """

    def __init__(
        self,
        encoder: Encoder,
        views: int,
        precision: Precision = "float32",
        threads: int | None = None,
        with_maps: bool = False,
        singly: bool = False,
    ) -> None:
        self._layout, self._ways = encoder.layout, encoder.layout.orientations(views)
        if encoder.layout.family == MEASURED:
            from classifiers.networks.measurements import measure

            self._images_at_once, self._threads = 1, threads or cores()
            self._forward: _Forward = lambda images: [np.array([*map(measure, images)])]
        elif encoder.layout.family != ONNX and keras_predicts():
            # The other threads prepare batches while the GPU works on one.
            self._images_at_once, self._threads = _KERAS_BATCH // views, min(cores(), 4)
            self._forward = _keras(encoder, self._images_at_once * views, precision, with_maps)
        else:
            threads = threads or cores()
            streams = 1 if singly else threads
            # Two images for each stream, so that none waits for Python to hand it the next.
            self._images_at_once, self._threads = 1, 2 * streams
            self._forward = _openvino(encoder, views, precision, threads, streams, with_maps)

    def features(self, images: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
        """Each image's features, averaged over its views."""
        return (outputs[0].mean(axis=0) for outputs in self.outputs(images))

    def outputs(self, images: Iterable[np.ndarray]) -> Iterator[tuple[np.ndarray, ...]]:
        """Each image's features and then any maps, all with a first axis over its views."""
        for outputs in ahead(self._run, batched(images, self._images_at_once), self._threads):
            yield from outputs

    def _run(self, images: list[np.ndarray]) -> list[tuple[np.ndarray, ...]]:
        images = [squared(image, self._layout.size, self._layout.resampling) for image in images]
        # A short last batch is filled up, since both engines compile for one shape.
        filled = images + images[:1] * (self._images_at_once - len(images))
        batch = np.stack([oriented(image, way) for image in filled for way in self._ways])
        by_image = (np.split(output, len(filled)) for output in self._forward(batch))
        return list(zip(*by_image, strict=True))[: len(images)]


def precisions_here() -> list[Precision]:
    """The precisions that this machine computes in, from the slowest to the fastest."""
    if keras_predicts():
        return ["float32", "float16"]
    return ["float32", "part-bfloat16", "bfloat16"] if cpu_has_bfloat16() else ["float32"]


def _keras(encoder: Encoder, batch: int, precision: Precision, with_maps: bool) -> _Forward:
    from classifiers.networks.backend import keras, predictor
    from classifiers.networks.keras_graph import KerasGraph

    policy = "float32" if precision == "float32" else f"mixed_{precision}"
    graph = KerasGraph(encoder, policy, with_maps=with_maps)
    return predictor(keras.Model(graph.input, [graph.features, *graph.maps]), batch)


def _openvino(
    encoder: Encoder, batch: int, precision: Precision, threads: int, streams: int, with_maps: bool
) -> _Forward:
    settings = {
        # One image for each core beats all cores on one image, and gives the same sums every time.
        "NUM_STREAMS": streams,
        "INFERENCE_NUM_THREADS": threads,
        "ENABLE_CPU_PINNING": False,
    }
    models = openvino_models(encoder, batch, with_maps, precision == "part-bfloat16")
    # Left to itself, OpenVINO would pick bfloat16 wherever it can.
    hints = ["f32", "bf16" if "bfloat16" in precision else "f32"][-len(models) :]
    compiled = [
        ov.Core().compile_model(model, "CPU", settings | {"INFERENCE_PRECISION_HINT": hint})
        for model, hint in zip(models, hints, strict=True)
    ]
    own = threading.local()

    def forward(images: np.ndarray) -> list[np.ndarray]:
        if not hasattr(own, "requests"):
            own.requests = [model.create_infer_request() for model in compiled]
        outputs: list[ov.Tensor] = []
        for request in own.requests:
            request.start_async([images, *outputs])
            request.wait()
            outputs = request.output_tensors
        return [tensor.data.copy() for tensor in outputs]

    if encoder.layout.family == ONNX:
        announce_onnx()
        return lambda images: [np.vstack([forward(image[None])[0] for image in images])]
    return forward
