"""Many slides: which of them need a pass, and who makes it."""

import io
from collections.abc import Mapping
from contextlib import nullcontext, redirect_stderr
from dataclasses import dataclass, field
from pathlib import Path

import wsi
from classifiers.features.discovery import find_grids
from classifiers.features.files import FeatureFile, open_features
from classifiers.features.options import CuttingOptions
from classifiers.features.slides.destinations import InStore
from classifiers.features.slides.embedder import Embedder
from classifiers.features.slides.encoding import Encoding, encode_slide
from classifiers.features.slides.planning import KeyedSlide, SlideOrder, key_slide
from classifiers.networks.devices import announce_device
from tiletrial_core.errors import InputError
from tiletrial_core.executor import Executor, cores, open_executor
from tiletrial_core.progress import note, progress
from wsi.sheet import SheetRow
from wsi.tileset.cohort import failure_of


@dataclass
class Embedded:
    """By the slide's name: its file or its failure. `encoded` are those that needed a pass."""

    files: dict[str, FeatureFile] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)
    encoded: list[str] = field(default_factory=list)


def embed_slides(
    slides: Mapping[str, Path],
    rows: Mapping[str, SheetRow],
    embedder: Embedder,
    options: CuttingOptions,
    destination: InStore,
    workers: int | None = None,
    scheduler: str | None = None,
) -> Embedded:
    """Give each slide a feature file, with an `identified` embedder."""
    result = Embedded()
    orders = _orders(slides, rows, embedder, options, result)
    # Even a single worker, which then uses every core, keeps one slide's crash from the others.
    workers = 1 if workers is None else workers
    with open_executor(workers, scheduler) as executor:
        how = Encoding(embedder, options.float32, None if scheduler else max(1, cores() // workers))
        keyed = _keyed(executor, orders, embedder, result)
        found = destination.find(keyed, how)
        result.files = destination.place(keyed, found)
        # Copies of one slide need one pass between them.
        wanted: dict[str, dict[str, KeyedSlide]] = {}
        for name in (name for name in keyed if name not in result.files):
            wanted.setdefault(keyed[name].key, {})[name] = keyed[name]
        if wanted:
            destination.announce(len(wanted))
            if not scheduler:
                announce_device()
        for key, (name, *_) in wanted.items():
            target = destination.target(name, key)
            executor.submit(_encode, workers > 1, how, keyed[name], name, target, tag=name)
        for done, task in enumerate(executor.finished(), start=1):
            name, key = task.tag, keyed[task.tag].key
            if failure := failure_of(task, slides[name]):
                result.failures |= dict.fromkeys(wanted[key], failure)
            else:
                written = open_features(destination.target(name, key))
                result.files |= destination.place(wanted[key], {key: written})
                result.encoded.append(name)
                for warning in task.result():
                    note(f"{name}: {warning}")
            note(f"{'Failed' if failure else 'Embedded'} {done:,} of {len(wanted):,}: {name}")
    destination.tidy({name: keyed[name] for name in result.files})
    return result


def _orders(
    slides: Mapping[str, Path],
    rows: Mapping[str, SheetRow],
    embedder: Embedder,
    given: CuttingOptions,
    result: Embedded,
) -> dict[str, SlideOrder]:
    options = wsi.TileOptions(
        given.size or embedder.size or wsi.TileOptions.size,
        mpp=given.mpp or embedder.mpp,
        slide_mpp=given.slide_mpp,
        max_ink=wsi.TileOptions.max_ink if given.max_ink is None else given.max_ink,
    )
    grids, orders = _grids(slides, given), {}
    for name, path in slides.items():
        if given.grid and name not in grids:
            result.failures[name] = f"{path}: {given.grid} has no coordinates of it. Add its file."
        else:
            mpp = rows.get(name, SheetRow()).mpp
            orders[name] = SlideOrder(path, options, mpp, len(slides), grids.get(name))
    return orders


def _grids(slides: Mapping[str, Path], given: CuttingOptions) -> dict[str, Path]:
    if not given.grid:
        return {}
    if given.mpp or given.size or given.max_ink is not None:
        raise InputError("--grid decides the tiles. Leave out --mpp, --size and --max-ink.")
    return find_grids(slides, Path(given.grid).absolute())


def _keyed(
    executor: Executor, orders: Mapping[str, SlideOrder], embedder: Embedder, result: Embedded
) -> dict[str, KeyedSlide]:
    for name, order in orders.items():
        executor.submit(key_slide, order, embedder, tag=name)
    keyed = {}
    with progress("Opening slides", len(orders)) as advance:
        for task in executor.finished():
            if failure := failure_of(task, orders[task.tag].path):
                result.failures[task.tag] = failure
            else:
                keyed[task.tag] = task.result()
            advance(1)
    return {name: keyed[name] for name in orders if name in keyed}


def _encode(quiet: bool, how: Encoding, slide: KeyedSlide, name: str, to: Path) -> tuple[str, ...]:
    # Several workers' progress bars would overwrite each other.
    with redirect_stderr(io.StringIO()) if quiet else nullcontext():
        return encode_slide(how, slide, name, to)
