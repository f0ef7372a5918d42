"""Any other encoder, as an ONNX file beside a TOML file that says how to use it.

It is kept in OpenVINO's own form, as arrays of bytes. Unlike ONNX, that form cannot refer to
other files, so a model that holds one opens nothing else.
"""

import hashlib
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from classifiers.networks.architectures import ONNX, Encoder, Layout
from classifiers.networks.declared import Facts, Stated, merged, read_stated
from classifiers.networks.graph import Tensor
from classifiers.networks.openvino_graph import OpenVinoGraph, last_line, op, ov
from tiletrial_core.errors import InputError

_NEEDED = ("mean", "std", "size", "mpp")


def read_onnx(path: Path) -> tuple[Encoder, Facts]:
    """The encoder, with the normalisation and pooling built in, and what was stated of it."""
    if not path.is_file():
        raise InputError(f"{path} does not exist. Check the path of the ONNX file.")
    stated, like = read_stated(settings := path.with_suffix(".toml"))
    facts = merged(like, stated)
    if missing := [key for key in _NEEDED if getattr(facts, key) is None]:
        raise InputError(
            f"{path} does not say how its images are prepared. State {', '.join(missing)} in "
            f"{settings}: mean and std for red, green and blue from 0 to 1, as in "
            "mean = [0.5, 0.5, 0.5]; size in pixels; and mpp in microns per pixel."
        )
    given = facts.model_dump(include={"mean", "std", "margin", "resampling"}, exclude_none=True)
    layout = Layout(family=ONNX, size=(facts.size or 0) + 2 * facts.margin, **given)
    try:
        frontend = ov.frontend.FrontEndManager().load_by_framework("onnx")
        model = frontend.convert(frontend.load(str(path.resolve())))
        whole = _with_pixels_and_pooling(model, layout, facts, stated, settings)
        with TemporaryDirectory() as folder:
            parts = {"graph": Path(folder, "model.xml"), "constants": Path(folder, "model.bin")}
            ov.serialize(whole, *parts.values())
            weights = {name: np.fromfile(file, np.uint8) for name, file in parts.items()}
    except InputError:
        raise
    # OpenVINO's converters raise types that have no other base.
    except Exception as error:
        raise InputError(
            f"{path}: cannot use this ONNX file on images of {facts.size} px ({last_line(error)}). "
            f"Check 'size' in {settings.name}, or export it again with any data file beside it."
        ) from error
    with path.open("rb") as file:
        source = hashlib.file_digest(file, "sha256")
    source.update(repr((facts.pooling, stated.output, stated.tokens)).encode())
    weights["source"] = np.frombuffer(source.digest(), np.uint8)
    return Encoder(layout, weights), facts


def _with_pixels_and_pooling(
    model: ov.Model, layout: Layout, facts: Facts, stated: Stated, settings: Path
) -> ov.Model:
    """From one image's bytes to its vector. Exporters often fix the batch at one."""
    shape = model.inputs[0].get_partial_shape()
    if len(model.inputs) != 1 or not shape.rank.compatible(ov.Dimension(4)):
        raise ValueError("it must take one input, a batch of images")
    channels_last = shape.rank.is_static and shape[3] == 3
    side = layout.size - 2 * layout.margin
    wanted = [1, side, side, 3] if channels_last else [1, 3, side, side]
    if not shape.compatible(ov.PartialShape(wanted)):
        raise ValueError(f"it takes the shape {shape}, not {wanted}")
    if not model.input().element_type.is_real():
        raise ValueError("it must take normalised floating-point numbers")
    model.reshape(wanted)
    graph = OpenVinoGraph({}, batch=1)
    pixels = layout.pixels(graph)
    pixels = op.transpose(pixels, [0, 2, 3, 1]) if channels_last else pixels
    pixels = op.convert(pixels, model.input().element_type)
    output = _chosen_output(model, stated, settings)
    for consumer in model.get_parameters()[0].output(0).get_target_inputs():
        consumer.replace_source_output(pixels.output(0))
    x = op.convert(output.get_node().input_value(0), np.float32)
    return ov.Model([_pooled(graph, x, facts, stated, settings)], [graph.input])


def _chosen_output(model: ov.Model, stated: Stated, settings: Path) -> ov.Output:
    named = {name: output for output in model.outputs for name in sorted(output.names)}
    if stated.output in named:
        return named[stated.output]
    if len(model.outputs) == 1 and stated.output is None:
        return model.output()
    raise InputError(f"{settings}: state which 'output' is the embedding: {', '.join(named)}.")


def _pooled(
    graph: OpenVinoGraph, x: Tensor, facts: Facts, stated: Stated, settings: Path
) -> Tensor:
    shape = list(x.shape)
    if len(shape) > 1 and np.prod(shape) == shape[1]:
        if stated.pooling:
            raise InputError(f"{settings}: the output is one vector already; remove 'pooling'.")
        return op.reshape(x, [1, -1], False)
    if len(shape) != 3 or shape[0] != 1:
        raise ValueError(f"its output has the shape {shape}, and is neither a vector nor tokens")
    if not facts.pooling or (facts.pooling != ("token",) and stated.tokens is None):
        raise InputError(
            f"{settings}: the output is {shape[1]} tokens. State their 'pooling', as in "
            'pooling = ["token", "mean"], and for a mean how many \'tokens\' precede the patches.'
        )
    if (stated.tokens or 0) >= shape[1]:
        raise InputError(f"{settings}: 'tokens' leaves no patch of the {shape[1]}; lower it.")
    return graph.join(graph.pooled(x, stated.tokens or 0, facts.pooling))
