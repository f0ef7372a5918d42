"""Feature files as other tools write them."""

import h5py
import numpy as np

FEATURES = np.random.default_rng(0).normal(size=(12, 8)).astype(np.float32)
CORNERS = np.array([(x, y) for x in (512, 1024, 1536) for y in (0, 512, 1024, 1536)])


def write(path, datasets, attributes=None, **options):
    """`attributes` are by dataset, and under "/" for the file."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with h5py.File(path, "w") as file:
        for name, values in datasets.items():
            rows = {"chunks": (1, *values.shape[1:]), "maxshape": (None, *values.shape[1:])}
            file.create_dataset(name, data=values, **(options or rows))
        for name, values in (attributes or {}).items():
            file[name].attrs.update(values)
    return path


def trident_attributes(size=256, scanned=40, target=20, sides=(4000, 3000)):
    return {
        "patch_size": size,
        "patch_size_level0": size * scanned // target,
        "level0_magnification": scanned,
        "target_magnification": target,
        "overlap": 0,
        "level0_width": sides[0],
        "level0_height": sides[1],
    }


def trident(path, encoder="uni_v1", features=FEATURES, **tiling):
    attributes = {"features": {"encoder": encoder}, "coords": trident_attributes(**tiling)}
    return write(path, {"features": features, "coords": CORNERS}, attributes)


def clam(path, features=FEATURES):
    return write(path, {"features": features, "coords": CORNERS.astype(np.int32)})


def stamp(path, **attributes):
    usual = {"extractor": "uni", "unit": "um", "tile_size_um": 256.0, "tile_size_px": 224}
    datasets = {"feats": FEATURES.astype(np.float16), "coords": (CORNERS / 2).astype(np.float32)}
    return write(path, datasets, {"/": attributes or usual}, chunks=None)
