"""Each pathology encoder's embedding beside timm's or transformers', on random weights.

The peer needs torch, torchvision, timm and transformers. The forms have their real width and two
blocks. `forms:narrow --keep DIR` also leaves the forms.json that the tests hold us to.
"""

import sys
from pathlib import Path

import numpy as np

from benchmarks.harness import data, header, main, row
from benchmarks.models.embedding import least_cosine
from benchmarks.models.peers import run_peer
from benchmarks.models.seeded_weights import seeded_tile
from classifiers.images.samples import read_image, squared
from classifiers.networks.backend import keras
from classifiers.networks.declared import DECLARED
from classifiers.networks.encoders import published_encoder
from classifiers.networks.engines import Engine, precisions_here
from classifiers.networks.keras_graph import KerasGraph

TOLERANCE = 1e-4
TRAINED = "facebook/dinov2-small", "google/vit-base-patch16-224", "timm/resnet50.a1_in1k"


def forms(scratch: Path, width: str = "real") -> None:
    run_peer("encoder_forms_peer", "write_forms", scratch, width)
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


def trained(scratch: Path) -> None:
    """Real weights on real tiles, in each precision that this machine has."""
    paths = sorted(data("tiles/lung").glob("*/*"))
    tiles = np.array([read_image(str(path), 224) for path in paths[:: len(paths) // 12]])
    np.save(given := scratch / "tiles.npy", tiles)
    header("Encoder", "Precision", "Largest difference", "Least cosine")
    for name in TRAINED:
        run_peer("encoder_forms_peer", "write_trained", name, given, scratch / "expected.npy")
        encoder, expected = published_encoder(name).encoder, np.load(scratch / "expected.npy")
        for precision in precisions_here():
            ours = np.array([*Engine(encoder, 1, precision).features(tiles)])
            error = np.abs(ours - expected).max()
            row(name, precision, f"{error:.0e}", f"{least_cosine(ours, expected):.5f}")
            if precision == "float32" and not error <= TOLERANCE:
                sys.exit(f"An embedding differs by more than {TOLERANCE:g}.")


if __name__ == "__main__":
    main(forms, trained)
