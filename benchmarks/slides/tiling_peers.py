"""The outside tools that tiling is timed against, each run as a whole command.

    python -m benchmarks.slides.tiling_peers TOOL CASES.csv OUTPUT WORKERS

OpenSlide and fastslide are handed tiletrial's tiles, and so neither find tissue nor check quality.
"""

import csv
import os
import sys
from functools import cache, partial
from multiprocessing import get_context
from pathlib import Path
from typing import Any

SIZE = 256
TILES_IN_A_TASK = 250


@cache
def _slide(path: str) -> Any:
    import openslide

    return openslide.OpenSlide(path)


def _read(case: dict[str, str]) -> Any:
    slide, extent = _slide(case["source"]), int(case["extent"])
    level = slide.get_best_level_for_downsample(extent / SIZE * 1.01)
    side = round(extent / slide.level_downsamples[level])
    return slide.read_region((int(case["x"]), int(case["y"])), level, (side, side))


def _with_opencv(output: Path, case: dict[str, str]) -> None:
    import cv2
    import numpy as np

    pixels = cv2.cvtColor(np.asarray(_read(case)), cv2.COLOR_RGBA2BGR)
    if len(pixels) != SIZE:
        pixels = cv2.resize(pixels, (SIZE, SIZE), interpolation=cv2.INTER_AREA)
    cv2.imwrite(str(output / f"{case['case']}.png"), pixels)


@cache
def _fast_slide(path: str) -> Any:
    import fastslide

    return fastslide.FastSlide.from_file_path(path)


def _with_fastslide(output: Path, case: dict[str, str]) -> None:
    import cv2

    region = _fast_slide(case["source"]).read_region(
        (int(case["x"]), int(case["y"])), 0, (SIZE, SIZE)
    )
    cv2.imwrite(
        str(output / f"{case['case']}.png"), cv2.cvtColor(region.numpy(), cv2.COLOR_RGB2BGR)
    )


def _with_pillow(output: Path, case: dict[str, str]) -> None:
    _read(case).convert("RGB").save(output / f"{case['case']}.png")


def _with_libvips(output: Path, source: str, workers: int) -> None:
    os.environ["VIPS_CONCURRENCY"] = str(workers)
    import pyvips

    pyvips.Image.tiffload(source).dzsave(
        str(output / "tiles"),
        layout="google",
        depth="one",
        tile_size=SIZE,
        overlap=0,
        suffix=".png[compression=1]",
        background=[244, 244, 244],
        skip_blanks=30,
    )


def main(tool: str, table: str, folder: str, workers: str) -> None:
    output = Path(folder)
    output.mkdir()
    with Path(table).open(newline="") as file:
        cases = list(csv.DictReader(file))
    if tool == "libvips":
        _with_libvips(output, cases[0]["source"], int(workers))
        return
    cases.sort(key=lambda case: (case["source"], int(case["y"]), int(case["x"])))
    writers = {"opencv": _with_opencv, "fastslide": _with_fastslide, "pillow": _with_pillow}
    write = partial(writers[tool], output)
    in_a_task = max(1, min(TILES_IN_A_TASK, len(cases) // (4 * int(workers))))
    with get_context("fork").Pool(int(workers)) as pool:
        pool.map(write, cases, in_a_task)


if __name__ == "__main__":
    main(*sys.argv[1:])
