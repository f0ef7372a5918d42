"""`embed`: from slides to a file of tile features for each."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import wsi
from classifiers.features.discovery import KIND
from classifiers.features.files import FeatureFile
from classifiers.features.layouts import VERSION
from classifiers.features.options import EmbedOptions
from classifiers.features.slides.cohort import embed_slides
from classifiers.features.slides.destinations import InFolder
from classifiers.features.slides.embedder import Embedder
from classifiers.features.spaces import common_space
from classifiers.features.store import store_folder
from classifiers.inference.slides.embedded import embedder_of, embedder_of_model
from classifiers.models.slides.model import read_slide_card
from classifiers.recipes.recipe import load_recipe
from tiletrial_core.errors import InputError
from tiletrial_core.files import PathLike
from tiletrial_core.folders import folder_kind, sole_use
from tiletrial_core.names import SLIDE_MODEL
from tiletrial_core.report import Block, Caution, DataTable, Finding, Shown
from tiletrial_core.wording import counted
from wsi.formats.discovery import Slides
from wsi.sheet import read_slide_sheet


@dataclass(frozen=True)
class Embedding(Shown):
    """Each slide's file by its name, and why any slide has none.

    `files[name].read()` gives the features, `.places()` the tiles' places, and `tables["slides"]`
    a DataFrame of all slides. `encoded` counts the slides that needed a pass in this run.
    """

    folder: Path
    files: dict[str, FeatureFile] = field(repr=False)
    failed: dict[str, str]
    encoded: int

    @property
    def failures(self) -> list[str]:
        return list(self.failed.values())

    @property
    def tiles(self) -> int:
        return sum(file.tiles for file in self.files.values())

    def summary(self) -> str:
        if not self.files:
            return "Nothing was embedded."
        lines = [
            f"{counted(self.tiles, 'tile')} of {counted(len(self.files), 'slide')}: {self.folder}"
        ]
        try:
            space, _ = common_space({name: file.space for name, file in self.files.items()})
            lines.append(f"Encoder: {space.describe()}.")
        except InputError as error:  # Another tool's grids may be of several scales.
            lines.append(f"These files cannot be used together. {error}")
        if reused := len(self.files) - self.encoded:
            lines.append(f"Already embedded, under this name or another: {reused:,}.")
        if inked := sum(file.inked for file in self.files.values()):
            lines.append(f"Tiles left out for marker ink (--max-ink): {inked:,}.")
        return "\n".join(lines)

    def _blocks(self) -> Sequence[Block]:
        rows: list[dict[str, object]] = [
            {"slide": name, "tiles": file.tiles, "features": file.space.width}
            | {"microns": file.space.microns, "inked_tiles": file.inked}
            | {"precision": file.precision, "file": file.path.name, "failure": ""}
            for name, file in self.files.items()
        ]
        rows += [{"slide": name, "failure": failure} for name, failure in self.failed.items()]
        finding, *more = self.summary().splitlines()
        failed = [Caution(f"Failed: {counted(len(self.failed), 'slide')}.")] * bool(self.failed)
        table = DataTable("Slides", rows, " ".join(more), "slides", {"microns": ".1f"})
        return [Finding(finding), *failed, table]


def embed(
    slides: Slides,
    output: PathLike,
    *,
    workers: int | None = None,
    scheduler: str | None = None,
    **options: Any,
) -> Embedding:
    """Write each slide's tile features to `output/NAME.h5`, which Trident and CLAM can read.

    `options` are the command's (`EmbedOptions`). A slide whose content was embedded before, with
    this grid and encoder, costs no second pass. After an interruption, the same call resumes.

    >>> embed("slides", "features", model="model").files["a"].read().shape
    (80, 96)
    """
    given, paths = EmbedOptions(**options), wsi.find_slides(slides)
    named = dict(zip(wsi.slide_names(paths), paths, strict=True))
    rows = {} if given.sheet is None else read_slide_sheet(given.sheet, named, (), ())
    embedder = _embedder(given.model)
    with sole_use(output, KIND, VERSION) as folder:
        destination = InFolder(store_folder(), folder.resolve())
        done = embed_slides(named, rows, embedder, given, destination, workers, scheduler)
    files = {name: done.files[name] for name in named if name in done.files}
    failed = {name: done.failures[name] for name in named if name in done.failures}
    if len(named) == 1 and failed:
        raise InputError(*failed.values())
    return Embedding(folder, files, failed, len(done.encoded))


def _embedder(model: str | None) -> Embedder:
    if model and folder_kind(model) == SLIDE_MODEL:
        return embedder_of_model(model, read_slide_card(model))
    return embedder_of(load_recipe("slides").network, model=model).identified()
