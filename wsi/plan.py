"""Decide which tiles of a slide to cut, and what to call them."""

from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from tiletrial_core.errors import InputError
from wsi import stain, tissue
from wsi.cutter import Cutter
from wsi.formats import open_slide
from wsi.grid import Grid, Indices, lay_grid
from wsi.masks import read_mask
from wsi.options import Stain, TileOptions
from wsi.slide import Overview, Slide, UnreadableError
from wsi.verdict import Verdict

_MOSTLY_TISSUE, _SOME_TISSUE, _TRACE = 0.5, 0.1, 0.02
_STAIN_TILES, _STAIN_SAMPLE_SIDE = 64, 64
_NOTABLE_ENLARGEMENT = 1.1


@dataclass(frozen=True)
class Request:
    """One slide, with all that the user said about it. `mpp` overrides the file's scale."""

    path: Path
    options: TileOptions
    mpp: float | None = None
    annotations: Path | None = None
    mask: Path | None = None
    label: str = ""


@dataclass
class Plan:
    """Each array has one entry for each tile of the grid. `label` indexes `classes`.

    `drawn` has the classes as the annotation file names them.
    """

    grid: Grid
    verdict: NDArray[np.uint8]
    tissue: NDArray[np.float32]
    label: NDArray[np.int32]
    label_fraction: NDArray[np.float32]
    classes: list[str]
    normaliser: stain.Normaliser | None = None
    warnings: list[str] = field(default_factory=list)
    drawn: list[str] = field(default_factory=list)

    @property
    def kept(self) -> Indices:
        """The tiles to cut. The filters on sharpness and nuclei may yet drop some."""
        return np.flatnonzero(self.verdict == Verdict.KEPT)

    @property
    def damaged(self) -> list[list[int]]:
        """The corners of the tiles that are known to be unreadable."""
        return self.grid.corners(np.flatnonzero(self.verdict == Verdict.DAMAGED))


def plan_slide(slide: Slide, request: Request, threads: int = 1) -> tuple[Plan, Overview]:
    """Lay the grid, find tissue, label, sample and fit the stain."""
    options = request.options
    slide_mpp = request.mpp or slide.mpp
    grid = lay_grid(slide, slide_mpp, options)
    overview = tissue.detection_overview(slide, grid.extent, threads)
    if overview.unread.all():
        try:
            slide.read_region(*slide.bounds[:2], 1, 1)
        except UnreadableError as error:
            raise UnreadableError(f"{error} throughout. Copy or scan the slide again.") from error
    brightfield = tissue.is_brightfield(overview.pixels)
    if request.mask:
        masks = read_mask(request.mask, slide, overview)
    elif brightfield:
        masks = tissue.detect(overview, slide_mpp, find_ink=options.max_ink < 1)
    else:
        masks = tissue.Masks(*np.zeros((2, *overview.unread.shape), np.uint8))
    share, ink, unread = (
        grid.fractions(mask, overview.downsample) for mask in (*masks, overview.unread)
    )

    verdict = _judge(grid, share, ink, options)
    label, label_fraction = np.zeros(len(grid), np.int32), np.zeros(len(grid), np.float32)
    plan = Plan(grid, verdict, share, label, label_fraction, [request.label])
    plan.warnings += _warnings(slide, request, plan, brightfield)
    _mark_damage(slide, plan, np.flatnonzero(unread))
    if request.annotations:
        from wsi.annotations.labels import label_tiles

        label_tiles(slide, request, plan)
    cutter = Cutter(slide, grid, options)
    if options.stain and len(plan.kept):
        plan.normaliser = _fit_stain(cutter, request, plan, options.stain)
    if options.per_slide or options.per_class:
        _sample(cutter, plan, options)
    return plan, overview


def _judge(grid: Grid, share: np.ndarray, ink: np.ndarray, options: TileOptions) -> np.ndarray:
    if options.all_tiles or not len(grid):
        return np.full(len(grid), Verdict.KEPT, np.uint8)
    if options.min_tissue is None:
        enough = (share >= _MOSTLY_TISSUE) | (share >= _SOME_TISSUE) & _apart_from_bulk(grid, share)
    else:
        enough = share >= options.min_tissue
    reasons = (Verdict.INK, Verdict.KEPT, Verdict.LITTLE_TISSUE)
    conditions = (ink > options.max_ink, enough, share > _TRACE)
    return np.select(conditions, reasons, Verdict.BACKGROUND).astype(np.uint8)


def _apart_from_bulk(grid: Grid, share: np.ndarray) -> np.ndarray:
    """Tiles with no full neighbour: without them, thin strips and small fragments would be lost."""
    bulk = (share >= _MOSTLY_TISSUE).astype(np.uint8).reshape(grid.rows, grid.columns)
    side = 2 * round(grid.extent / grid.stride) + 1
    return cv2.dilate(bulk, np.ones((side, side), np.uint8)).ravel() == 0


def _mark_damage(slide: Slide, plan: Plan, suspects: Indices) -> None:
    """What the overview could not show may be tissue, so it is never passed over in silence."""
    extent = plan.grid.extent
    for tile, (x, y) in zip(suspects, plan.grid.corners(suspects), strict=True):
        try:
            slide.read_region(x, y, extent, extent, plan.grid.size)
        except UnreadableError:
            plan.verdict[tile] = Verdict.DAMAGED


def _warnings(slide: Slide, request: Request, plan: Plan, brightfield: bool) -> list[str]:
    grid, warnings = plan.grid, []
    if not brightfield:
        warnings.append(
            "It is not a brightfield image: it is mostly black, as fluorescence is, so tissue "
            "cannot be found by its stain. --masks or --all-tiles choose tiles without that."
        )
    if not len(grid):
        warnings.append(
            f"No tiles: at {slide.bounds.width} × {slide.bounds.height} pixels it is smaller than "
            f"one tile of {grid.extent}. Give a smaller --size."
        )
    elif brightfield and not len(plan.kept):
        warnings.append(
            "No tiles: none has enough stained tissue that is free of ink. Look at its overview, "
            "and try --min-tissue, --max-ink, --masks or --all-tiles."
        )
    if np.count_nonzero(plan.verdict == Verdict.INK) > len(plan.kept) > 0:
        warnings.append(
            "More tiles were rejected as ink than were kept. If its stain is blue or green, give "
            "--max-ink 1."
        )
    if grid.size > grid.extent * _NOTABLE_ENLARGEMENT:
        warnings.append(
            f"Its tiles are enlarged {grid.size / grid.extent:.1f} times: it was scanned at a "
            "coarser scale than was asked for, and lacks that detail."
        )
    if request.options.icc and not slide.icc_profile:
        warnings.append("It has no ICC profile, so its colours are taken to be sRGB already.")
    return warnings


def _sample(cutter: Cutter, plan: Plan, options: TileOptions) -> None:
    """Keep a random few. Filters come first, so that a sample is full whenever it can be."""
    order = np.random.default_rng(options.seed).permutation(plan.kept)
    plan.verdict[order] = Verdict.NOT_SAMPLED
    taken: Counter[int] = Counter()
    for tile, (x, y) in zip(order, plan.grid.corners(order), strict=True):
        if taken.total() == options.per_slide:
            break
        if taken[plan.label[tile]] == options.per_class:
            continue
        verdict = Verdict.KEPT
        if options.min_sharpness or options.min_nuclei:
            try:
                verdict = cutter.cut(x, y).verdict
            except UnreadableError:
                verdict = Verdict.DAMAGED
        plan.verdict[tile] = verdict
        taken[plan.label[tile]] += verdict == Verdict.KEPT


def _fit_stain(cutter: Cutter, request: Request, plan: Plan, method: Stain) -> stain.Normaliser:
    """Fit on tiles from all over the tissue, at full resolution, where stains are not yet mixed."""
    tiles = plan.kept
    tiles = tiles[plan.tissue[tiles] >= plan.tissue[tiles].max() / 2]
    tiles = np.sort(np.random.default_rng(0).permutation(tiles)[:_STAIN_TILES])
    step = max(1, plan.grid.size // _STAIN_SAMPLE_SIDE)
    samples = []
    for x, y in plan.grid.corners(tiles):
        with suppress(UnreadableError):  # reported when the tile is cut
            samples.append(cutter.cut(x, y).pixels[::step, ::step].copy())
    source = _described(request.path, method, np.array(samples, np.uint8))

    if not request.options.stain_target:
        return stain.Normaliser(method, source, stain.standard_target(method))
    with open_slide(request.options.stain_target) as image:
        target = _described(image.path, method, image.overview())
    return stain.Normaliser(method, source, target)


def _described(path: Path, method: Stain, pixels: np.ndarray) -> list[list[float]]:
    try:
        return stain.describe(method, pixels)
    except ValueError as error:
        raise InputError(
            f"{path}: its stain cannot be measured, because {error}. Leave out --stain."
        ) from error
