"""Write a slide's features in the layout that Trident and CLAM read."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import h5py
import numpy as np

from classifiers.features.layouts import MPP_AT_1X, VERSION, VERSION_NAME
from classifiers.features.places import Places, SlideFacts
from classifiers.features.spaces import FeatureSpace
from tiletrial_core.files import replacing


@contextmanager
def new_file(
    path: Path,
    tiles: int,
    space: FeatureSpace,
    places: Places | None,
    slide: SlideFacts,
    size: int | None = None,
) -> Iterator[h5py.File]:
    """A file to `fill`, which appears whole or not at all. `size` is a tile's own pixels."""
    with replacing(path) as temporary, h5py.File(temporary, "w", locking=False) as file:
        # One plain block, so that training reads it at the speed of the disk.
        features = file.create_dataset("features", (tiles, space.width), "<f4")
        features.attrs["encoder"] = space.encoder
        own = {
            VERSION_NAME: VERSION,
            "encoder_digest": space.digest,
            "microns": space.microns,
            "views": space.views,
            "slide_checksum": slide.checksum,
            "slide_mpp": slide.mpp,
        }
        if places:
            own |= {"extent": places.extent, "unit": places.unit}
            coords = file.create_dataset("coords", data=places.corners)
            if places.unit == "px":
                coords.attrs.update(_for_other_tools(round(places.extent), size, slide))
        file.attrs.update({name: value for name, value in own.items() if value is not None})
        name_slide(file, path.stem, slide.path)
        yield file


def fill(file: h5py.File, blocks: Iterable[np.ndarray]) -> None:
    features, start = file["features"], 0
    for block in blocks:
        features[start : start + len(block)] = block
        start += len(block)


def name_slide(file: h5py.File, name: str, source: str) -> None:
    """Set all that changes when a slide is renamed or moved."""
    file.attrs["source"] = source.encode(errors="replace").decode()
    for dataset in file.values():
        dataset.attrs["name"] = name


def _for_other_tools(extent: int, size: int | None, slide: SlideFacts) -> dict[str, float]:
    size = size or extent
    stated: dict[str, float] = {"patch_size": size, "patch_size_level0": extent, "overlap": 0}
    if slide.dimensions:
        stated |= dict(zip(("level0_width", "level0_height"), slide.dimensions, strict=True))
    if slide.mpp:
        # Trident cuts by the ratio of the two, which must therefore be exact.
        scanned = max(1, round(MPP_AT_1X / slide.mpp))
        target = scanned * size / extent
        stated["level0_magnification"] = scanned
        stated["target_magnification"] = int(target) if target.is_integer() else target
    if extent == size:  # Otherwise CLAM, which reads a level as it is, would cut other tiles.
        stated["patch_level"] = 0
    return stated
