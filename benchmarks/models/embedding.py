"""`tiletrial embed` beside OpenSlide, PyTorch and timm, on the same tiles, encoder and cores.

The peer needs torch, torchvision, timm, h5py and OpenSlide. Each side runs on one tile and on a
whole made slide; the difference gives its rate once it has started. A part's choices are encoders,
as in `avx2:small:large`.
"""

import os
import shutil
import sys
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple
from unittest.mock import patch

import h5py
import numpy as np

from benchmarks.harness import TILETRIAL, Run, header, made_slide, main, row, run
from benchmarks.models.peers import run_peer
from classifiers.networks.openvino_graph import cpu_has_bfloat16

# The forms of DINOv2-small, Phikon and UNI, each with the copies of tissue in its slide.
ENCODERS = {
    "small": ("vit_small_patch14_dinov2", (3, 3)),
    "base": ("vit_base_patch16_224", (2, 2)),
    "large": ("vit_large_patch16_224", (1, 1)),
}
# oneDNN serves both sides. Each also has kernels of its own, and PyTorch has MKL's.
AVX2 = {
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "OV_CPU_MAX_ISA": "AVX2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "ATEN_CPU_CAPABILITY": "avx2",
}
LEAST_COSINE = 0.999


class Timed(NamedTuple):
    """A side's run on one tile and on all, with the features of all."""

    start: Run
    whole: Run
    features: np.ndarray

    def rate(self, clock: str = "seconds") -> float:
        spent = getattr(self.whole, clock) - getattr(self.start, clock)
        return (len(self.features) - 1) / spent


class Contest:
    """One encoder and one slide. Our side goes first, since it finds the tiles."""

    def __init__(self, scratch: Path, architecture: str, copies: tuple[int, int]) -> None:
        self.slide, self.encoder = made_slide(scratch, *copies), scratch / architecture
        self.all_tiles, self.one_tile = scratch / "all-tiles.h5", scratch / "one-tile.h5"
        if not self.encoder.exists():
            run_peer("embedding_peer", "write_encoder", self.encoder, architecture)

    def ours(self, during: AbstractContextManager | None = None) -> Timed:
        """`during` surrounds the run on the whole slide."""
        command = TILETRIAL, "embed", self.slide, "--model", self.encoder
        with TemporaryDirectory() as folder:
            with during or nullcontext():
                whole = run(*command, "-o", Path(folder, "all"))
            shutil.copy(Path(folder, "all", f"{self.slide.stem}.h5"), self.all_tiles)
            with h5py.File(self.all_tiles) as file, h5py.File(self.one_tile, "w") as first:
                first.create_dataset("coords", data=file["coords"][:1])
                first["coords"].attrs.update(file["coords"].attrs)
            start = run(*command, "-o", Path(folder, "one"), "--grid", self.one_tile)
        return Timed(start, whole, _features(self.all_tiles))

    def peer(self, precision: str) -> Timed:
        output = self.all_tiles.with_name("peer.h5")
        start, whole = (
            run_peer("embedding_peer", "embed", self.encoder, self.slide, grid, output, precision)
            for grid in (self.one_tile, self.all_tiles)
        )
        return Timed(start, whole, _features(output))


def _features(path: Path) -> np.ndarray:
    with h5py.File(path) as file:
        return file["features"][:]


def least_cosine(features: np.ndarray, exact: np.ndarray) -> float:
    lengths = np.linalg.norm(features, axis=1) * np.linalg.norm(exact, axis=1)
    return float(np.min(np.vecdot(features, exact) / lengths))


def show(title: str, sides: dict[str, Timed], exact: np.ndarray) -> None:
    """A table, of which our side is the first row. It fails if our features are not `exact`."""
    rates = "Tiles a second", "We are", "By CPU time"
    header(f"{title}, {len(exact):,} tiles", *rates, "Whole run", "Peak memory", "Least cosine")
    ours = next(iter(sides.values()))
    for name, side in sides.items():
        ratios = (f"{ours.rate(x) / side.rate(x):.2f}×" for x in ("seconds", "cpu_seconds"))
        costs = f"{side.whole.seconds:.1f} s", f"{side.whole.megabytes:,.0f} MB"
        row(
            name, f"{side.rate():.1f}", *ratios, *costs, f"{least_cosine(side.features, exact):.5f}"
        )
    if not least_cosine(ours.features, exact) >= LEAST_COSINE:
        sys.exit("Our features are not those that PyTorch gives in float32.")


def _compare(scratch: Path, names: tuple[str, ...], precisions: list[str]) -> None:
    for name in names or ENCODERS:
        contest = Contest(scratch, *ENCODERS[name])
        sides = {"tiletrial embed": contest.ours()}
        sides |= {f"PyTorch, {precision}": contest.peer(precision) for precision in precisions}
        show(contest.encoder.name, sides, sides["PyTorch, float32"].features)


def bfloat16(scratch: Path, *names: str) -> None:
    """The target is twice the peer in float32, which is how PyTorch runs on a CPU unless told."""
    if not cpu_has_bfloat16():
        print("This CPU has no bfloat16.")
        return
    _compare(scratch, names, ["float32", "bfloat16"])


def avx2(scratch: Path, *names: str) -> None:
    """This flatters us where there is AVX-512: OpenVINO's MLAS kernels ignore every cap."""
    print("\nBoth sides capped at AVX2, so without bfloat16.")
    with patch.dict(os.environ, AVX2):
        _compare(scratch, names, ["float32"])


if __name__ == "__main__":
    os.environ |= {"CUDA_VISIBLE_DEVICES": "", "TILETRIAL_ENGINE": "openvino"}
    main(bfloat16, avx2)
