"""Slides or feature files as one cohort of features, with what the sheet says of each slide."""

import os
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import wsi
from classifiers.features.discovery import find_features, holds_features
from classifiers.features.files import FeatureFile, open_features
from classifiers.features.options import CuttingOptions
from classifiers.features.slides.cohort import Embedded, embed_slides
from classifiers.features.slides.destinations import InStore
from classifiers.features.slides.embedder import Embedder, published_embedder
from classifiers.features.spaces import FeatureSpace, common_space
from classifiers.features.store import store_folder
from classifiers.inference.slides.summary import OWN_COLUMNS
from classifiers.learners.pretrained import parent_card
from classifiers.models.model import load_model
from classifiers.models.slides.model import SlideCard
from classifiers.networks.architectures import Encoder
from classifiers.networks.declared import declared
from classifiers.networks.encoders import pooled_encoder, published_encoder
from classifiers.recipes.recipe import Network
from tiletrial_core.errors import InputError
from tiletrial_core.files import PathLike
from tiletrial_core.progress import note, progress
from tiletrial_core.wording import few, first_few
from wsi.sheet import SheetRow, read_slide_sheet

# Ends the name of an encoder that is a tile model, and so has met patients.
TRAINED = " (trained)"

_TCGA_PATIENT = re.compile(r"TCGA-\w\w-\w{4}(?=-)")


@dataclass(frozen=True)
class EmbeddedSlide:
    """`source` is the slide or the feature file that was given. One that failed has no `file`."""

    name: str
    source: Path
    row: SheetRow
    file: FeatureFile | None
    failure: str = ""

    @property
    def identity(self) -> dict[str, str]:
        known = self.file.slide if self.file else None
        return {
            "slide": self.name,
            **self.row.columns,
            "source": (known and known.path) or str(self.source),
            "slide_checksum": known.checksum if known else "",
        }


@dataclass(frozen=True)
class FeatureCohort:
    """If slides were `embedded`, and not given as features, they were cut at `size` and `mpp`."""

    slides: list[EmbeddedSlide]
    space: FeatureSpace
    cautions: list[str]
    embedded: bool = False
    size: int | None = None
    mpp: float | None = None


def embedder_of(network: Network, seed: int = 0, model: PathLike | None = None) -> Embedder:
    """A recipe's encoder or, as published, the `model` that a user names in its place.

    A tile model's folder gives its encoder at its own scale. No weights are loaded or downloaded
    until a slide needs them.
    """
    network = network.model_copy(update={"model": str(model or network.model)})
    if card := parent_card(network):
        load = partial(_trained, Path(network.model).resolve())
        return Embedder(card.name + TRAINED, load, card.views, card.scale.tile_size, card.scale.mpp)
    stages = "published" if model else network.stages
    if stages == "published" or (stages == "auto" and _states_a_scale(network.model)):
        return published_embedder(network.model)
    # Other stages are another encoder, and must not pass for the published one by name.
    name = f"{Path(network.model).name} ({' and '.join(network.pooling)} of its stages)"
    return Embedder(name, partial(pooled_encoder, network, seed), network.views)


def embedder_of_model(folder: PathLike, card: SlideCard) -> Embedder:
    """What makes the features that a slide model learned from."""
    if not (cutting := card.cutting):
        raise InputError(
            f"{folder} learned from feature files ({card.features.describe()}) that it cannot "
            "make itself. Embed the slides as its training slides were, and give those files."
        )
    network = cutting.network
    embedder = replace(embedder_of(network), size=cutting.size, mpp=cutting.mpp).identified()
    if embedder.digest != card.features.digest:
        raise InputError(
            f"{network.model} does not give the features that {folder} learned from. Embed the "
            "slides as its training slides were, and give those files."
        )
    return embedder


def _states_a_scale(model: str) -> bool:
    if known := declared(model):
        return bool(known.mpp)
    with suppress(InputError):  # Its stages need no published pooling.
        return Path(model).exists() and bool(published_encoder(model).mpp)
    return False


def _trained(folder: Path) -> Encoder:
    return load_model(folder).encoder


def gather_features(
    sources: PathLike | Sequence[PathLike],
    embedder: Embedder | None,
    options: CuttingOptions,
    workers: int | None = None,
    scheduler: str | None = None,
    only_labelled: bool = False,
) -> FeatureCohort:
    """Use feature files where they are, or embed those slides that the store lacks.

    With `only_labelled`, the others are listed, but not read.
    """

    def wanted(slides: dict[str, Path], rows: dict[str, SheetRow]) -> dict[str, Path]:
        return {name: x for name, x in slides.items() if not only_labelled or rows[name].label}

    paths = [sources] if isinstance(sources, str | os.PathLike) else list(sources)
    are_features = {holds_features(path) for path in paths}
    if len(are_features) > 1:
        raise InputError("Give slides or feature files, not both.")
    if are_features == {True}:
        if options.mpp or options.size or options.slide_mpp or options.max_ink is not None:
            raise InputError(
                "These are features, whose tiles are already cut. Leave out --mpp, --slide-mpp and "
                "--max-ink, or give the slides."
            )
        files = find_features(paths)
        rows = _rows(options, files, True)
        return _cohort(files, rows, _opened(wanted(files, rows)))
    found = wsi.find_slides(paths)
    if embedder is None:
        raise InputError(
            "This model learned from feature files, and does not hold their encoder. Embed the "
            "slides as its training slides were embedded, and give those files."
        )
    slides = dict(zip(wsi.slide_names(found), found, strict=True))
    rows, embedder, store = _rows(options, slides, False), embedder.identified(), store_folder()
    done = embed_slides(
        wanted(slides, rows), rows, embedder, options, InStore(store), workers, scheduler
    )
    for name, file in done.files.items():  # The store knows a slide by its first name.
        tiling = replace(file.tiling, slide=file.slide._replace(path=str(slides[name])))
        done.files[name] = replace(file, tiling=tiling)
    size, mpp = options.size or embedder.size, options.mpp or embedder.mpp
    return replace(_cohort(slides, rows, done), embedded=True, size=size, mpp=mpp)


def _rows(options: CuttingOptions, slides: Mapping[str, Path], made: bool) -> dict[str, SheetRow]:
    if options.sheet is None:
        return {}
    rows = read_slide_sheet(options.sheet, slides, OWN_COLUMNS, slides, any_ending=made)
    columns = {column for row in rows.values() for column in row.columns}
    if "slide_case" in columns and "patient" not in columns:
        note("The sheet names no patients, so each of its cases stands for one, as in CLAM.")
        for row in rows.values():
            row.columns["patient"] = row.columns["slide_case"]
    elif "patient" not in columns and rows and all(map(_TCGA_PATIENT.match, rows)):
        note("The sheet names no patients, so they are taken from the slides' TCGA barcodes.")
        for name, row in rows.items():
            row.columns["patient"] = _TCGA_PATIENT.findall(name)[0]
    return rows


def _opened(files: Mapping[str, Path]) -> Embedded:
    result = Embedded()
    with progress("Opening feature files", len(files)) as advance:
        for name, path in files.items():
            try:
                result.files[name] = open_features(path)
            except InputError as error:
                result.failures[name] = str(error)
            advance(1)
    return result


def _cohort(
    sources: Mapping[str, Path], rows: Mapping[str, SheetRow], done: Embedded
) -> FeatureCohort:
    if not done.files and not done.failures:
        raise InputError("The sheet gives none of these slides a label. Fill in their labels.")
    if not done.files:
        raise InputError(f"No slide could be used:{first_few([*done.failures.values()], 5)}")
    space, cautions = common_space({name: file.space for name, file in done.files.items()})
    extents = {file.tiling.extent for file in done.files.values()} - {None}
    if not space.microns and len(extents) > 1:
        sides = few(f"{extent:g}" for extent in sorted(filter(None, extents)))
        cautions.append(
            f"Tiles are {sides} level-0 pixels wide on different slides. That is one scale only if "
            "the slides were scanned at magnifications that differ likewise."
        )
    blank = SheetRow(columns={column: "" for row in rows.values() for column in row.columns})
    slides = [
        EmbeddedSlide(
            name, path, rows.get(name, blank), done.files.get(name), done.failures.get(name, "")
        )
        for name, path in sources.items()
    ]
    return FeatureCohort(slides, space, cautions)
