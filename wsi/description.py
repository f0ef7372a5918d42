"""What a slide holds, and what tiling it would give."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import fpng
import numpy as np

from tiletrial_core.errors import InputError
from tiletrial_core.executor import open_executor
from tiletrial_core.progress import progress
from tiletrial_core.report import Block, Caution, DataTable, Shown
from wsi.formats import open_slide
from wsi.formats.discovery import Slides, find_slides
from wsi.grid import ASK_FOR_SCALE, scale_problem
from wsi.options import TileOptions
from wsi.slide import Box, UnreadableError
from wsi.tileset.cohort import failure_of, given_scale
from wsi.tiling.cutter import Cutter
from wsi.tiling.plan import Plan, Request
from wsi.tiling.planner import plan_slide
from wsi.tiling.stream import damage_message
from wsi.verdict import Verdict

_TILES_WEIGHED = 48


@dataclass
class SlideInfo(Shown):
    """`levels` are (width, height, downsample). `disk_bytes` is estimated from a sample."""

    path: Path
    format: str = ""
    direct: bool = False
    levels: list[tuple[int, int, float]] = field(default_factory=list)
    bounds: Box | None = None
    has_icc_profile: bool = False
    mpp: float | None = None
    mpp_source: str = ""
    tile_size: int = 0
    tile_mpp: float | None = None
    grid: tuple[int, int] = (0, 0)
    tiles: int = 0
    disk_bytes: int = 0
    warnings: list[str] = field(default_factory=list)
    failure: str = ""
    why_not_direct: str = ""
    checksum: str = ""

    def facts(self) -> list[tuple[str, str]]:
        """Each fact's name, and the fact in words."""
        if not self.levels:
            return [("Failed", self.failure)]
        levels = [
            (f"Level {number}", f"{width:,} × {height:,} pixels, downsample {downsample:g}")
            for number, (width, height, downsample) in enumerate(self.levels)
        ]
        scale = f"{self.mpp:.4g} µm per pixel, from {self.mpp_source}" if self.mpp else ""
        tile_scale = f" at {self.tile_mpp:.4g} µm per pixel" if self.tile_mpp else ""
        reader = "directly" if self.direct else "by OpenSlide"
        reason = f", since {self.why_not_direct}" if self.why_not_direct else ""
        facts = [
            ("Format", f"{self.format}, read {reader}{reason}"),
            ("Checksum", self.checksum),
            *levels,
            (
                "Scanned area",
                "x {:,}, y {:,}, {:,} × {:,}".format(*self.bounds) if self.bounds else "",
            ),
            ("Scale", scale or f"unknown: the file {self.mpp_source}. {ASK_FOR_SCALE}"),
            ("ICC profile", "yes" if self.has_icc_profile else "no"),
            (
                "Grid",
                "{} × {}".format(*self.grid) + f" tiles of {self.tile_size} pixels{tile_scale}",
            ),
            ("Expected", f"{self.tiles:,} tiles, about {self.disk_bytes / 1e6:,.1f} MB on disk"),
            *(("Warning", warning) for warning in self.warnings),
            ("Failed", self.failure),
        ]
        return [(name, text) for name, text in facts if text]

    def _blocks(self) -> list[Block]:
        rows = [{"Fact": name, "Value": text} for name, text in self.facts()]
        return [DataTable(self.path.name, rows, name="facts")]


class SlideInfos(list[SlideInfo], Shown):
    """A list of descriptions, which is also a table."""

    def _blocks(self) -> list[Block]:
        rows = [
            {
                "Slide": slide.path.name,
                "Format": slide.format,
                "Width": slide.levels[0][0],
                "Height": slide.levels[0][1],
                "µm per pixel": slide.mpp,
                "Tiles": slide.tiles,
                "MB": slide.disk_bytes / 1e6,
            }
            for slide in self
            if slide.levels
        ]
        table = DataTable("What tiling would give.", rows, name="slides", formats={"MB": ",.1f"})
        return [*(Caution(slide.failure) for slide in self if slide.failure), table]


def info(slides: Slides, *, workers: int | None = None, **options: Any) -> SlideInfos:
    """Describe slides, with the number and size of the tiles that these options would give.

    A slide that cannot be read has a `failure`. If none can, that is an `InputError`.
    """
    chosen = TileOptions(**options)
    described = {}
    with open_executor(workers) as executor:
        paths = find_slides(slides)
        for path in paths:
            executor.submit(_describe, path, chosen, len(paths), tag=path)
        with progress("Reading slides", len(paths)) as advance:
            for task in executor.finished():
                failure = failure_of(task, task.tag)
                described[task.tag] = (
                    SlideInfo(task.tag, failure=failure) if failure else task.result()
                )
                advance(1)
    if not any(slide.levels for slide in described.values()):
        raise InputError("\n".join(described[path].failure for path in paths))
    return SlideInfos(described[path] for path in paths)


def _describe(path: Path, options: TileOptions, slides: int) -> SlideInfo:
    with open_slide(path) as slide:
        given = given_scale(options, slide.mpp, slides)
        plan, _ = plan_slide(slide, Request(path, options, given))
        stated = f"the {slide.mpp_source}" if slide.mpp else scale_problem(slide)
        described = SlideInfo(
            path,
            slide.format,
            slide.direct,
            [(level.width, level.height, slide.downsample(level)) for level in slide.levels],
            slide.scanned,
            has_icc_profile=bool(slide.icc_profile),
            mpp=given or slide.mpp,
            mpp_source="--slide-mpp" if given else stated,
            tile_size=options.size,
            tile_mpp=plan.grid.mpp,
            grid=(plan.grid.columns, plan.grid.rows),
            warnings=plan.warnings,
            why_not_direct=slide.why_not_direct,
            checksum=slide.checksum,
        )
        cutter = Cutter(slide, plan.grid, options, plan.normaliser)
        described.tiles, described.disk_bytes = _extrapolate(cutter, plan)
    if damaged := plan.damaged:
        described.failure = damage_message(path, damaged)
    return described


def _extrapolate(cutter: Cutter, plan: Plan) -> tuple[int, int]:
    """Cut a sample, to tell how many tiles will pass the filters and how much they will weigh."""
    planned = plan.kept
    sample = np.sort(np.random.default_rng(0).permutation(planned)[:_TILES_WEIGHED])
    lengths = []
    for tile, (x, y) in zip(sample, plan.grid.corners(sample), strict=True):
        try:
            cut = cutter.cut(x, y)
        except UnreadableError:
            plan.verdict[tile] = Verdict.DAMAGED
            continue
        if cut.verdict == Verdict.KEPT:
            lengths.append(len(fpng.from_ndarray(cut.pixels)))
    scale = len(planned) / max(1, len(sample))
    return round(len(lengths) * scale), round(sum(lengths) * scale)
