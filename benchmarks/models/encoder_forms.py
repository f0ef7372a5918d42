"""Each pathology encoder's embedding beside timm's or transformers', on random weights.

The peer needs torch, torchvision, timm and transformers. The forms have their real width and two
blocks. `forms:narrow --keep DIR` also leaves the forms.json that the tests hold us to.
"""

import sys
from pathlib import Path

import numpy as np

from benchmarks.harness import header, main, row
from benchmarks.models.peers import run_peer
from benchmarks.models.seeded_weights import seeded_tile
from classifiers.images.samples import squared
from classifiers.networks.backend import keras
from classifiers.networks.declared import DECLARED
from classifiers.networks.encoders import published_encoder
from classifiers.networks.engines import Engine
from classifiers.networks.keras_graph import KerasGraph

TOLERANCE = 1e-4


def forms(scratch: Path, width: str = "real") -> None:
    run_peer("encoder_forms_peer", scratch, width)
    header("Encoder", "Features", "Largest difference, OpenVINO", "Keras")
    tile, worst = seeded_tile(256), 0.0
    for name in (each.name for each in DECLARED if each.form):
        encoder = published_encoder(str(scratch / name)).encoder
        graph, layout = KerasGraph(encoder), encoder.layout
        pixels = squared(tile, layout.size, layout.resampling)[None]
        ours = (
            next(Engine(encoder, views=1).features([tile])),
            np.asarray(keras.Model(graph.input, graph.features)(pixels))[0],
        )
        errors = np.abs(np.array(ours) - np.load(scratch / name / "expected.npy")).max(axis=1)
        row(name, len(ours[0]), *(f"{error:.0e}" for error in errors))
        worst = max(worst, *errors)
    if not worst <= TOLERANCE:
        sys.exit(f"An embedding differs by more than {TOLERANCE:g}.")


if __name__ == "__main__":
    main(forms)
