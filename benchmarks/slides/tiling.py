"""Time the `tile` command beside OpenSlide, fastslide and libvips.

All slides but one are made by repeating real tissue.
"""

import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import tifffile

import wsi
from benchmarks.harness import (
    TILETRIAL,
    Run,
    data,
    header,
    made_slide,
    main,
    row,
    run,
)
from benchmarks.made_slides import write_jpeg2000_slide
from tests.wsi import jpeg_scanners
from tests.wsi.jpeg_scanners import Repeated
from wsi.pixels import average_down

WORKERS = 2
GIGAPIXEL = 14, 12
WARMED_BYTES = 3 << 30
PEER_COMMAND = (sys.executable, "-m", "benchmarks.slides.tiling_peers")
PEERS = {
    "opencv": "OpenSlide + cv2.imwrite",
    "fastslide": "fastslide + cv2.imwrite",
    "libvips": "libvips dzsave",
    "pillow": "OpenSlide + Pillow",
}
READERS = ["opencv", "fastslide"]


class Tiling(NamedTuple):
    cost: Run
    tiles: int
    kilobytes_a_tile: float


def timed(command: Sequence[object], output: Path) -> Tiling:
    """Run a command that fills a new folder with PNGs, on a disk with nothing left to write."""
    os.sync()
    # A virtual machine may have handed its free memory back to the host. The page cache would
    # then wait for each new page, for a time that depends on the run before.
    subprocess.run([sys.executable, "-c", f"b'1' * {WARMED_BYTES}"], check=True)
    cost = run(*command)
    sizes = [file.stat().st_size for file in output.rglob("*.png")]
    return Tiling(cost, len(sizes), statistics.mean(sizes) / 1e3)


def compare(
    title: str, slides: Path, peers: Sequence[str], *options: object, rounds: int = 1
) -> None:
    """Print each tool's median. The tools take turns, so that all meet the same machine."""
    runs: dict[str, list[Tiling]] = {name: [] for name in ("tiletrial", *peers)}
    # Nothing is deleted between runs: ext4 is slow to make files where it has just removed some.
    with tempfile.TemporaryDirectory(dir=slides.parent) as outputs:
        for round_number in range(rounds):
            ours = Path(outputs, f"tiletrial-{round_number}")
            command = [TILETRIAL, "tile", slides, "-o", ours, "--workers", WORKERS, *options]
            runs["tiletrial"].append(timed(command, ours))
            for peer in peers:
                if peer != "pillow" or round_number == 0:  # too slow to repeat
                    theirs = Path(outputs, f"{peer}-{round_number}")
                    command = [*PEER_COMMAND, peer, ours / "cases.csv", theirs, WORKERS]
                    runs[peer].append(timed(command, theirs))
    show(title, runs)


def show(title: str, runs: dict[str, list[Tiling]]) -> None:
    own_seconds = statistics.median(each.cost.seconds for each in runs["tiletrial"])
    for name, repeats in runs.items():
        times, last = [each.cost.seconds for each in repeats], repeats[-1]
        median = statistics.median(times)
        spread = f" ({min(times):.2f} to {max(times):.2f})" if times[1:] else ""
        row(
            *(title, PEERS.get(name, name), f"{last.tiles:,}", f"{median:.2f}{spread}"),
            *(f"{median / own_seconds:.1f}×", f"{last.cost.cpu_seconds:.1f}"),
            *(f"{last.kilobytes_a_tile:.0f}", f"{last.cost.megabytes:.0f}"),
        )


def gigapixel(scratch: Path) -> None:
    compare("1.04 gigapixels, JPEG", made_slide(scratch, *GIGAPIXEL), list(PEERS), rounds=3)


def from_python(scratch: Path) -> None:
    """Workers start afresh, where the command forks them."""
    call = f"import numpy, sys, wsi; wsi.tile(*sys.argv[1:], workers={WORKERS})"
    output = scratch / "from-python"
    own = timed([sys.executable, "-c", call, made_slide(scratch, *GIGAPIXEL), output], output)
    show("The same through `wsi.tile`", {"tiletrial": [own]})


def halved(scratch: Path) -> None:
    compare("The same at half scale", made_slide(scratch, *GIGAPIXEL), ["opencv"], "--mpp", 1)


def polygons(scratch: Path) -> None:
    """Ragged outlines of 64 vertices in three classes, many of them overlapping."""
    random = np.random.default_rng(0)
    angles = np.linspace(0, 2 * np.pi, 64, endpoint=False)
    features = []
    for number in range(10_000):
        radii = random.uniform(40, 200) * random.uniform(0.8, 1.2, (64, 1))
        ring = random.uniform(0, (30240, 34560)) + radii * np.c_[np.cos(angles), np.sin(angles)]
        geometry = {
            "type": "Polygon",
            "coordinates": [[*ring.round(2).tolist(), ring[0].round(2).tolist()]],
        }
        properties = {"classification": {"name": "abc"[number % 3]}}
        features.append({"type": "Feature", "geometry": geometry, "properties": properties})
    regions = scratch / "regions.geojson"
    regions.write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    title = "The same with 10,000 polygons"
    compare(title, made_slide(scratch, *GIGAPIXEL), ["opencv"], "--annotations", regions)


def jpeg2000(scratch: Path) -> None:
    """A real slide's own stored tiles, repeated 3 by 3 on both of its levels."""
    path = scratch / "jpeg2000.svs"
    write_jpeg2000_slide(data("slides/TCGA-CR-7395-01A-01-TS1.svs"), path)
    compare("113 megapixels, JPEG 2000", path, ["opencv"])


def scanners(scratch: Path, *names: str) -> None:
    """Real tissue, repeated and encoded again in each scanner's format, with three levels."""
    with wsi.open_slide(data("slides/CMU-1-Small-Region.svs")) as slide:
        pixels = slide.read_region(0, 0, 2048, 2816)
    levels = [
        Repeated(average_down(pixels, (2048 // step, 2816 // step)), 32768 // step, 30976 // step)
        for step in (1, 4, 16)
    ]
    gaps = [level._replace(gaps=frozenset({(0, 0)})) for level in levels]
    writers = {
        "NDPI": partial(jpeg_scanners.hamamatsu, levels=levels, strips_across=8),
        "Philips": partial(jpeg_scanners.philips, levels=gaps),
        "Leica": partial(jpeg_scanners.leica, levels=levels),
        "DICOM": partial(jpeg_scanners.dicom, levels=levels),
        "sparse-DICOM": partial(jpeg_scanners.dicom, levels=gaps),
        "sparse-TIFF": partial(jpeg_scanners.sparse, levels=gaps),
    }
    for name in names or writers:
        with tempfile.TemporaryDirectory(dir=scratch) as folder:
            peers = ["opencv"] if name == "Leica" else READERS  # fastslide cannot read it.
            compare(f"1.02 gigapixels, {name}", writers[name](Path(folder)), peers)


def single_level(scratch: Path) -> None:
    """The chain of pages is cut after the first, so finding tissue has to read every pixel."""
    path = Path(shutil.copy(made_slide(scratch, *GIGAPIXEL), scratch / "flat.svs"))
    with tifffile.TiffFile(path) as tiff:
        link = tiff.pages[0].offset + 8 + 20 * len(tiff.pages[0].tags)
    with path.open("r+b") as file:
        file.seek(link)
        file.write(bytes(8))
    compare("1.04 gigapixels, no pyramid", path, [])


def small_slides(scratch: Path, count: str = "200") -> None:
    folder = scratch / "small"
    folder.mkdir()
    for number in range(int(count)):
        shutil.copy(data("slides/CMU-1-Small-Region.svs"), folder / f"slide-{number}.svs")
    compare(f"{count} slides of 6.6 megapixels", folder, READERS)


def ten_gigapixels(scratch: Path) -> None:
    compare("10.4 gigapixels, JPEG", made_slide(scratch, 44, 38), [])


def normalised(scratch: Path) -> None:
    for method in ("macenko", "reinhard"):
        compare(
            f"1.04 gigapixels, {method}", made_slide(scratch, *GIGAPIXEL), [], "--stain", method
        )


if __name__ == "__main__":
    header("Input", "Tool", "Tiles", "Seconds", "Ratio", "CPU s", "kB a tile", "Peak MB")
    main(
        *(gigapixel, from_python, halved, polygons, normalised),
        *(jpeg2000, scanners, single_level, small_slides, ten_gigapixels),
    )
