"""`cases.csv` and `slides.csv`.

Workers write each slide's rows and the run joins them, so a table of any length takes no memory.
"""

import csv
import hashlib
import shutil
from collections.abc import Iterable, Mapping
from itertools import count, repeat
from pathlib import Path
from typing import Any

import numpy as np

from tiletrial_core.folders import replacing
from tiletrial_core.names import inert
from tiletrial_core.progress import note
from wsi.plan import Plan
from wsi.tileset import store
from wsi.tileset.result import TileSet
from wsi.verdict import Verdict

OWN_COLUMNS = (
    *("case", "image", "label", "slide", "source", "x", "y", "extent", "mpp"),
    *("tissue", "sharpness", "nuclei", "label_fraction", "colour"),
)
_CHECKSUM = f"{store.STATE}/cases.sha256"


def write_rows(
    slide: store.SlideStore,
    columns: list[str],
    cells: Mapping[str, str],
    plan: Plan,
    records: np.ndarray,
) -> None:
    """Write the rows of a slide's kept tiles. `cells` are the same in all of them."""
    tiles, corners = plan.kept, records[["x", "y"]].tolist()
    cases = [slide.case(x, y) for x, y in corners]
    classes = [inert(name) for name in plan.classes]
    varying: dict[str, Iterable[Any]] = {
        "case": cases if inert(slide.name) == slide.name else map(inert, cases),
        "image": [f"{store.TILES}/{slide.name}/{case}.png" for case in cases],
        "label": [classes[label] for label in plan.label[tiles].tolist()],
        "tissue": plan.tissue[tiles].astype(float).round(3).tolist(),
        "label_fraction": plan.label_fraction[tiles].astype(float).round(3).tolist(),
        **{name: records[name].tolist() for name in ("x", "y", "sharpness", "nuclei")},
    }
    same = {
        "slide": slide.name,
        "extent": str(plan.grid.extent),
        "mpp": _scale(plan.grid.mpp),
        **cells,
    }
    values = [varying.get(name, repeat(inert(same.get(name, "")))) for name in columns]
    with replacing(slide.rows) as temporary:
        _write(temporary, zip(*values, strict=False))


def write_tables(tiles: TileSet, columns: list[str]) -> None:
    """Join the slides' rows into the case table, and write one row about each slide."""
    parts = [
        store.SlideStore(tiles.folder, slide.name).rows for slide in tiles.slides if slide.tiles
    ]
    with replacing(tiles.cases) as temporary:
        _write(temporary, [map(inert, columns)])
        with temporary.open("ab") as whole:
            for part in parts:
                with part.open("rb") as rows:
                    shutil.copyfileobj(rows, whole)
        tiles.cases.unlink(missing_ok=True)  # or the new checksum would make it look edited
        (tiles.folder / _CHECKSUM).write_text(_checksum(temporary))
    for part in tiles.folder.glob(f"{store.STATE}/slides/*/rows.csv"):
        part.unlink()

    reasons = [verdict.words for verdict in Verdict]
    header = ["slide", "source", "mpp", "colour", *reasons, "warnings", "failure"]
    lines = [
        [
            *(slide.name, str(slide.source), _scale(slide.mpp), slide.colour),
            *(str(slide.verdicts[reason]) for reason in reasons),
            *(" ".join(slide.warnings), slide.failure),
        ]
        for slide in tiles.slides
    ]
    with replacing(tiles.folder / store.SLIDES) as temporary:
        _write(temporary, (map(inert, line) for line in (header, *lines)))


def keep_edited_cases(folder: Path) -> None:
    """Set aside a case table that someone has changed, so that a rerun does not undo their work."""
    cases, checksum = folder / store.CASES, folder / _CHECKSUM
    if cases.exists() and not (checksum.exists() and checksum.read_text() == _checksum(cases)):
        names = (folder / f"cases-edited-{number}.csv" for number in count(1))
        kept = cases.rename(next(name for name in names if not name.exists()))
        note(f"{cases} was edited, and is kept as {kept.name}.")


def _scale(mpp: float | None) -> str:
    return f"{mpp:.6g}" if mpp else ""


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _write(path: Path, rows: Iterable[Iterable[Any]]) -> None:
    with path.open("w", encoding="utf-8", errors="replace", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows(rows)
