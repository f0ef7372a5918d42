"""What workers do. Every step can be repeated, and then leaves the same bytes."""

import io
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import lru_cache
from hashlib import sha256
from pathlib import Path

import cv2
import fpng
import numpy as np

from tiletrial_core.errors import InputError
from tiletrial_core.files import PathLike
from wsi.formats import open_slide
from wsi.formats.readers import open_file
from wsi.grid import Grid, Indices, scale_problem
from wsi.options import TileOptions
from wsi.scenes import slide_file
from wsi.slide import Slide, UnreadableError
from wsi.tileset import overview, table
from wsi.tileset.folder import VERSION, pixel_settings
from wsi.tileset.result import SlideResult
from wsi.tileset.store import RECORD, SavedPlan, SlideStore
from wsi.tiling.cutter import Cutter
from wsi.tiling.plan import Plan, Request
from wsi.tiling.planner import plan_slide
from wsi.tiling.stain import Normaliser
from wsi.tiling.stream import damage_message
from wsi.verdict import Verdict

# Fewer are cut by the worker that planned them, sooner than another could open the slide.
_PIXELS_WORTH_SHARING = 4_000_000


@dataclass(frozen=True)
class Header:
    """What the checks on a cohort need to know of a slide."""

    path: Path
    area: int
    mpp: float | None
    scale_problem: str
    checksum: str


@dataclass(frozen=True)
class Block:
    """Neighbouring tiles. `key` changes with anything that would change their files."""

    key: str
    tiles: Indices
    grid: Grid
    normaliser: Normaliser | None


def read_header(path: Path) -> Header:
    """Open a slide to see its size, scale and checksum."""
    with open_file(path, direct=False) as slide:
        area = slide.bounds.width * slide.bounds.height
        return Header(path, area, slide.mpp, scale_problem(slide), slide.checksum)


def prepare(request: Request, store: SlideStore, threads: int = 1) -> list[Block]:
    """Plan a slide, unless that was done for the same inputs. Return the blocks still to cut."""
    inputs = (request.path, request.annotations, request.mask, request.options.stain_target)
    key = _digest(request.options, request.mpp, request.label, *map(_version, inputs))
    saved = store.load_plan()
    if saved is None or saved.key != key or saved.plan.damaged:
        slide = _slide(request.path)
        plan, picture = plan_slide(slide, request, threads)
        saved = SavedPlan(key, plan, *overview.backdrop(picture), _colour(slide, request.options))
        store.save_plan(saved, [block.key for block in _blocks(request, plan)])
    blocks = [block for block in _blocks(request, saved.plan) if not store.is_complete(block.key)]
    if (
        sum(len(block.tiles) for block in blocks) * saved.plan.grid.extent**2
        > _PIXELS_WORTH_SHARING
    ):
        return blocks
    for block in blocks:
        cut_block(request, store, block)
    return []


def cut_block(request: Request, store: SlideStore, block: Block) -> None:
    """Write a block's tiles, and then the record that says they are there."""
    cutter = Cutter(_slide(request.path), block.grid, request.options, block.normaliser)
    store.tiles.mkdir(parents=True, exist_ok=True)
    records = []
    for x, y in block.grid.corners(block.tiles):
        path, length = store.tile_path(x, y), 0
        try:
            pixels, sharpness, nuclei, verdict = cutter.cut(x, y)
        except UnreadableError:
            sharpness, nuclei, verdict = 0, 0, Verdict.DAMAGED
            Path(path).unlink(missing_ok=True)
        if verdict == Verdict.KEPT:
            length = _write(path, fpng.from_ndarray(pixels))
        records.append((x, y, verdict, length, sharpness, nuclei))
    store.save_records(block.key, np.array(records, RECORD))


def finish(
    request: Request,
    store: SlideStore,
    columns: list[str],
    slide_cells: dict[str, str],
    thumbnail_side: int,
) -> SlideResult:
    """Write a slide's rows of the case table and its overview."""
    saved = store.load_plan()
    if saved is None:
        raise InputError(f"{store.state} changed during the run. Run the same command again.")
    plan = saved.plan
    records = np.zeros(len(plan.grid), RECORD)
    for block in _blocks(request, plan):
        records[block.tiles] = store.load_records(block.key)
        plan.verdict[block.tiles] = records["verdict"][block.tiles]
    records = records[plan.kept]

    cells = {
        "source": str(request.path),
        "label_source": "annotation" if request.annotations else "slide",
        "colour": saved.colour,
        "filters": request.options.filters,
        **slide_cells,
    }
    result = SlideResult(store.name, request.path, plan.grid.mpp, saved.colour)
    with ThreadPoolExecutor(1) as pool:  # after the last block, the other cores are idle
        thumbnail = pool.submit(overview.write, store.overview, saved, thumbnail_side)
        table.write_rows(store, columns, cells, plan, records)
    result.thumbnail = thumbnail.result()
    result.labels = Counter(plan.classes[label] for label in plan.label[plan.kept].tolist())
    counts = np.bincount(plan.verdict, minlength=len(Verdict)).tolist()
    result.verdicts = +Counter({verdict.words: counts[verdict] for verdict in Verdict})
    result.warnings, result.drawn = plan.warnings, plan.drawn
    result.annotations, result.annotation_origin = request.annotations, plan.origin
    if len(records):
        result.median_sharpness = float(np.median(records["sharpness"]))
        result.median_nuclei = float(np.median(records["nuclei"]))
    elif counts[Verdict.BLURRED] or counts[Verdict.FEW_NUCLEI]:
        result.warnings.append("No tiles: none passes --min-sharpness and --min-nuclei.")
    if damaged := plan.damaged:
        result.failure = damage_message(request.path, damaged)
    return result


def _write(path: str, content: bytes) -> int:
    """`Path.write_bytes` without its buffer, which would cost 2% of a whole run."""
    with io.FileIO(path, "w") as file:
        written = 0
        while written < len(content):  # a disk that fills up takes a part, and raises next time
            written += file.write(content[written:])
    return written


def _colour(slide: Slide, options: TileOptions) -> str:
    """What is done to a slide's colours, as `cases.csv` records it."""
    changes = (
        "srgb" if options.icc and slide.icc_profile else None,
        options.stain,
        "own target" if options.stain_target else None,
    )
    return "+".join(filter(None, changes)) or "as scanned"


def _blocks(request: Request, plan: Plan) -> list[Block]:
    # Labels are no part of the key, so new annotations do not cut the same tiles again.
    grid = replace(plan.grid, mpp=None)
    pixels = _digest(_version(request.path), pixel_settings(request.options), grid, plan.normaliser)
    return [
        Block(_digest(pixels, tiles.tolist()), tiles, plan.grid, plan.normaliser)
        for tiles in plan.grid.blocks(plan.kept)
    ]


def _digest(*parts: object) -> str:
    # With the version, so that nothing which an earlier one planned or cut is taken as done.
    return sha256(repr((VERSION, *parts)).encode()).hexdigest()[:24]


def _version(path: PathLike | None) -> tuple[int, int] | None:
    if path is None:
        return None
    try:
        status = slide_file(path).stat()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Check the path.") from error
    return status.st_size, status.st_mtime_ns


def _slide(path: Path) -> Slide:
    return _open_version(path, _version(path))


@lru_cache(maxsize=1)
def _open_version(path: Path, _: object) -> Slide:
    """A worker keeps its latest slide open, and the garbage collector closes the one before."""
    cv2.setNumThreads(0)  # the other cores have workers of their own
    return open_slide(path)
