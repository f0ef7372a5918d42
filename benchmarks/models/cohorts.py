"""What `embed` and `predict --sheet` cost apart from the encoder, for which `tiny` stands in.

Slides are synthetic, and tiles are 32 px, so that each tile's own work weighs as little as it can.
"""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd

import classifiers
from benchmarks.harness import TILETRIAL, header, made_slide, main, row, run
from tests.classifiers.samples import FROZEN, write_slide, write_tiles


def _model(scratch: Path) -> Path:
    if not (scratch / "model").exists():
        classifiers.train(write_tiles(scratch / "tiles"), scratch / "model", FROZEN, folds=1)
    return scratch / "model"


def _time(scratch: Path, title: str, slides: list[Path]) -> None:
    """Each command twice. The second `predict` has other labels."""
    model, folder, sheet = _model(scratch), slides[0].parent, scratch / "sheet.csv"
    source, out, cells = slides[0] if len(slides) == 1 else folder, scratch / "out", []
    names, random = [slide.stem for slide in slides], np.random.default_rng(0)
    for command in (
        ("embed", source, "--model", model),
        ("predict", model, source, "--sheet", sheet),
    ):
        shutil.rmtree(out, ignore_errors=True)
        for _ in range(2):
            labels = random.choice(["normal", "scc"], len(names))
            rows = pd.DataFrame({"slide": names, "patient": names, "label": labels})
            rows.assign(site=random.integers(1000, size=5).repeat(len(names))[::5]).to_csv(
                sheet, index=False
            )
            done = run(TILETRIAL, *command, "-o", out)
            cells.append(f"{done.cpu_seconds:.1f} s, {done.megabytes:.0f} MB")
    row(title, done.words[1], *cells)


def _header() -> None:
    header("CPU time", "Tiles", "embed", "again", "predict --sheet", "again, with new labels")


def many_slides(scratch: Path, *counts: str) -> None:
    _header()
    for count in map(int, counts or (50, 500)):
        (folder := scratch / f"{count}-slides").mkdir(exist_ok=True)
        slides = [write_slide(folder / f"new{seed}.svs", seed=seed) for seed in range(count)]
        _time(scratch, f"{count:,} slides", slides)


def many_tiles(scratch: Path, *copies: str) -> None:
    _header()
    for count in map(int, copies or (2, 20)):
        _time(scratch, "One slide", [made_slide(scratch, count, 8)])


if __name__ == "__main__":
    main(many_slides, many_tiles)
