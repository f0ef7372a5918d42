"""Tiles as arrays, with no files written."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from tiletrial_core.files import PathLike
from wsi.formats import open_slide
from wsi.formats.discovery import only_slide
from wsi.options import TileOptions
from wsi.pixels import Pixels
from wsi.slide import UnreadableError
from wsi.tiling.cutter import Cutter
from wsi.tiling.plan import Plan, Request
from wsi.tiling.planner import plan_slide
from wsi.verdict import Verdict

_DAMAGED_TILES_NAMED = 5


@dataclass(frozen=True)
class Tile:
    """An RGB array with the fields of its row in `cases.csv`."""

    pixels: Pixels = field(repr=False)
    x: int
    y: int
    extent: int
    mpp: float | None
    label: str
    tissue: float
    sharpness: float
    nuclei: float


class TileStream:
    """A slide's tiles, cut as they are asked for. Damaged ones raise after all the others.

    `len` is exact unless there is damage or a filter on sharpness or nuclei. `inked` counts the
    tiles that are left out for marker ink.
    """

    def __init__(self, request: Request, plan: Plan) -> None:
        self._request, self._plan = request, plan
        self.grid, self.warnings = plan.grid, plan.warnings
        self.inked = plan.inked

    def split(self, parts: int) -> list["TileStream"]:
        """At most this many streams that share out the tiles. Each can be sent to a worker."""
        wanted = np.flatnonzero(np.isin(self._plan.verdict, (Verdict.KEPT, Verdict.DAMAGED)))
        streams = []
        for tiles in np.array_split(wanted, max(1, min(parts, len(wanted)))):
            verdict = np.full_like(self._plan.verdict, Verdict.NOT_SAMPLED)
            verdict[tiles] = self._plan.verdict[tiles]
            streams.append(TileStream(self._request, replace(self._plan, verdict=verdict)))
        return streams

    def __len__(self) -> int:
        return len(self._plan.kept)

    def __iter__(self) -> Iterator[Tile]:
        plan, grid = self._plan, self.grid
        damaged = plan.damaged
        with open_slide(self._request.path) as slide:
            cutter = Cutter(slide, grid, self._request.options, plan.normaliser)
            for block in grid.blocks(plan.kept):
                for tile, (x, y) in zip(block, grid.corners(block), strict=True):
                    try:
                        pixels, sharpness, nuclei, verdict = cutter.cut(x, y)
                    except UnreadableError:
                        damaged.append([x, y])
                        continue
                    if verdict == Verdict.KEPT:
                        label, tissue = plan.classes[plan.label[tile]], float(plan.tissue[tile])
                        yield Tile(
                            pixels, x, y, grid.extent, grid.mpp, label, tissue, sharpness, nuclei
                        )
        if damaged:
            raise UnreadableError(damage_message(self._request.path, damaged))


def stream_tiles(
    slide: PathLike,
    *,
    annotations: PathLike | None = None,
    mask: PathLike | None = None,
    **options: Any,
) -> TileStream:
    """The tiles that `tile` would write for one slide, as arrays.

    >>> {tile.pixels.shape for tile in stream_tiles("slides/a.svs", mpp=0.5)}
    {(256, 256, 3)}
    """
    chosen = TileOptions(**options)
    annotation_file, mask_file = (Path(path) if path else None for path in (annotations, mask))
    with open_slide(only_slide(Path(slide))) as opened:
        request = Request(opened.path, chosen, chosen.slide_mpp, annotation_file, mask_file)
        return TileStream(request, plan_slide(opened, request)[0])


def damage_message(path: Path, corners: list[list[int]]) -> str:
    """Name a slide and the places where its tiles could not be read."""
    places = "; ".join(f"x {x}, y {y}" for x, y in corners[:_DAMAGED_TILES_NAMED])
    more = " and elsewhere" if len(corners) > _DAMAGED_TILES_NAMED else ""
    return (
        f"{path}: damaged image data at {places}{more}. Tiles left out: {len(corners):,}. "
        "Copy or scan the slide again."
    )
