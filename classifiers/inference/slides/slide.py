"""One slide: its tiles streamed into the network, and everything that is written about it."""

import json
import shutil
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

import wsi
from classifiers.features.places import Places, SlideFacts
from classifiers.images.samples import Sample, squared
from classifiers.inference.explanations import save_explanation
from classifiers.inference.long_runs import fingerprint
from classifiers.inference.score_rows import score_rows
from classifiers.inference.scorer import Scorer
from classifiers.inference.slides.evidence import SLIDES_FOLDER, write_overlays
from classifiers.inference.slides.geojson import write_geojson
from classifiers.inference.slides.heat_maps import write_heat_maps
from classifiers.inference.slides.summary import SlideSummary
from classifiers.models.card import Card
from tiletrial_core.files import write_json
from tiletrial_core.names import SCORES_FILE
from tiletrial_core.progress import note, progress
from tiletrial_core.scores import SCORE, write_scores
from tiletrial_core.tables.sheets import read_sheet
from wsi.annotations.origins import corner_of, qupath_origin
from wsi.sheet import SheetRow
from wsi.tileset.cohort import given_scale

_SUMMARY_FILE = "summary.json"


@dataclass(frozen=True)
class SlideJob:
    """A slide, how to cut it, what the slide sheet says of it, and the classes to find in it."""

    name: str
    path: Path
    options: wsi.TileOptions
    row: SheetRow
    cohort_size: int
    positives: list[str]

    @property
    def identity(self) -> dict[str, str]:
        return {"slide": self.name, **self.row.columns, "source": str(self.path)}

    def folder(self, output: Path) -> Path:
        return output / SLIDES_FOLDER / self.name


class _ScoredTiles(NamedTuple):
    """A row for each tile, and what damage left out, if any."""

    corners: np.ndarray
    probabilities: np.ndarray
    unfamiliar: list[bool | None]
    pictures: list[str]
    damage: str


def score_slide(scorer: Scorer, job: SlideJob, output: Path) -> SlideSummary:
    """Write a slide's folder, unless it is up to date, and return its summary."""
    folder, file = job.folder(output), wsi.slide_file(job.path).stat()
    with wsi.open_slide(job.path) as slide:
        slide_mpp = job.row.mpp or given_scale(job.options, slide.mpp, job.cohort_size)
        options = replace(replace(job.options, **job.row.options), slide_mpp=slide_mpp)
        model = scorer.weights_hash, scorer.precision, scorer.explain
        content = slide.checksum, file.st_size, file.st_mtime_ns
        key = fingerprint(model, job.path, content, options, job.positives)
        card, identity = scorer.card, job.identity | {"slide_checksum": slide.checksum}
        seen = card.trained_on.seen(pd.DataFrame([identity])).to_numpy(object, na_value=None)[0]
        if (stored := _stored(folder)) and stored[0] == key and not stored[1].failure:
            return described_anew(folder, card, identity, seen)

        tiles = wsi.stream_tiles(job.path, **asdict(options))
        warnings = [warning.split(". ")[0].rstrip(".") + "." for warning in tiles.warnings]
        for warning in warnings:  # Without their advice, which names the options of `tile`.
            note(f"{job.name}: {warning}")
        scored = _score_tiles(scorer, job, tiles, output)
        corners, probabilities = scored.corners, scored.probabilities

        extent = tiles.grid.extent
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        title = f"{job.name}, scored by {card.name}"
        write_heat_maps(folder, title, slide, corners, extent, probabilities, card.classes)
        stated = options.annotation_origin
        origin = corner_of(stated, slide) if stated else qupath_origin(slide)
        write_geojson(folder, corners - origin, extent, probabilities, card.classes)
        facts = SlideFacts(mpp=slide_mpp or slide.mpp, dimensions=slide.dimensions)
        places = Places(corners, extent)
        write_overlays(folder, card.classes, probabilities, places, facts, job.positives)

    cases = pd.DataFrame(
        {"case": [f"{job.name}_x{x}_y{y}" for x, y in corners.tolist()], **identity}
        | {"x": corners[:, 0], "y": corners[:, 1], "extent": extent, "mpp": tiles.grid.mpp}
    )
    pictures = scored.pictures if scorer.explain else None
    scores = score_rows(
        cases, probabilities, card.classes, card.name, seen, pictures, scored.unfamiliar
    )
    write_scores(scores, folder / SCORES_FILE)
    tile_area = tiles.grid.mpp and (tiles.grid.mpp * tiles.grid.size / 1000) ** 2
    marks = scores["unfamiliar"].dropna()
    summary = SlideSummary(
        identity,
        tiles=len(cases),
        inked_tiles=tiles.inked,
        area_mm2=tile_area and round(tile_area * len(cases), 3),
        seen=seen,
        unfamiliar_tiles=int(marks.sum()) if len(marks) else None,
        unfamiliar_share=round(float(marks.mean()), 4) if len(marks) else None,
        annotation_origin="scanned-area" if any(origin) else "level-0",
        precision=scorer.precision,
        warnings=" ".join(warnings),
        failure=scored.damage or ("" if len(cases) else _no_score(job, tiles.inked, warnings)),
    )
    if len(cases):
        summary.describe(probabilities, card, job.positives)
    _store(folder, key, summary)
    return summary


def described_anew(
    folder: Path, card: Card, identity: dict[str, str], seen: bool | None
) -> SlideSummary:
    """Give a scored slide what a sheet now says of it, so that new labels cost no second pass."""
    stored = _stored(folder)
    assert stored
    key, summary = stored
    # The columns' order counts too, since the slides' tables are joined line by line.
    if ([*summary.identity.items()], summary.seen) == ([*identity.items()], seen):
        return summary
    _store(folder, key, replace(summary, identity={}))  # After a kill, the table could be either.
    old = read_sheet(folder / SCORES_FILE).rows
    cases = old[["case"]].assign(**identity).join(old[["x", "y", "extent", "mpp"]])
    probabilities = old[[SCORE + name for name in card.classes]].to_numpy(float)
    marks, pictures = old["unfamiliar"].map({"True": True, "False": False}), old.get("explanation")
    scores = score_rows(cases, probabilities, card.classes, card.name, seen, pictures, marks)
    write_scores(scores, folder / SCORES_FILE)
    _store(folder, key, summary := replace(summary, identity=identity, seen=seen))
    return summary


def _stored(folder: Path) -> tuple[str, SlideSummary] | None:
    """The key and the summary of an earlier run, unless its files are missing or damaged."""
    with suppress(FileNotFoundError, ValueError, KeyError, TypeError):
        stored = json.loads((folder / _SUMMARY_FILE).read_bytes())
        if (folder / SCORES_FILE).exists():
            return stored.pop("key"), SlideSummary(**stored)
    return None


def _store(folder: Path, key: str, summary: SlideSummary) -> None:
    write_json(folder / _SUMMARY_FILE, {**vars(summary), "key": key})


def _score_tiles(
    scorer: Scorer, job: SlideJob, tiles: wsi.TileStream, output: Path
) -> _ScoredTiles:
    card = scorer.card
    corners = np.empty((len(tiles), 2), np.int64)
    probabilities = np.empty((len(tiles), len(card.classes)))
    marks, pictures, damage, count = [], [], "", 0

    def images() -> Iterator[Sample]:
        nonlocal damage
        try:
            for row, tile in enumerate(tiles):
                corners[row] = tile.x, tile.y
                yield Sample(squared(tile.pixels, card.preprocessing.size))
        except wsi.UnreadableError as error:
            damage = str(error)

    with progress(f"Scoring {job.name}", len(tiles)) as advance:
        for scores, unfamiliar, picture in scorer.score(images()):
            marks.append(unfamiliar)
            probabilities[count] = scores
            if picture is not None:
                name = fingerprint(scorer.weights_hash, job.path, corners[count].tolist())
                pictures.append(save_explanation(picture, output, name))
            count += 1
            advance(1)
    return _ScoredTiles(corners[:count], probabilities[:count], marks, pictures, damage)


def _no_score(job: SlideJob, inked: int, warnings: list[str]) -> str:
    causes = [*warnings]
    if inked and job.options.max_ink < 1:
        causes.append(f"Tiles with more ink than --max-ink allows: {inked:,}.")
    if job.options.filters:
        causes.append(f"The model's training tiles were filtered by {job.options.filters}.")
    return " ".join([f"{job.path}: no tile was scored.", *causes, "Check the slide."])
