"""Many slides: who scores which, and the tables that join their results."""

import shutil
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

import wsi
from classifiers.evaluation.triage import positive_classes
from classifiers.inference.long_runs import quietly
from classifiers.inference.prediction_folder import PredictionJob
from classifiers.inference.scorer import Scorer
from classifiers.inference.slides.diagnoses import sheet_to_score
from classifiers.inference.slides.slide import SlideJob, described_anew, score_slide
from classifiers.inference.slides.summary import OWN_COLUMNS, SlideSummary
from classifiers.models.card import Card
from classifiers.options import PredictOptions
from tiletrial_core.errors import InputError
from tiletrial_core.executor import open_executor
from tiletrial_core.files import PathLike, replacing
from tiletrial_core.names import SCORES_FILE
from tiletrial_core.progress import note
from wsi.options import parse_filters
from wsi.sheet import SheetRow, read_slide_sheet
from wsi.tileset.cohort import failure_of


def plan_cohort(card: Card, sources: Sequence[PathLike], given: PredictOptions) -> list[SlideJob]:
    """A job for each slide, which reads it as the model's training tiles were read."""
    paths = wsi.find_slides(sources)
    slides = dict(zip(wsi.slide_names(paths), paths, strict=True))
    sheet = None if given.sheet is None else sheet_to_score(given.sheet, None, sources)
    rows = {} if sheet is None else read_slide_sheet(sheet, slides, OWN_COLUMNS, slides)
    scale = card.scale
    colour = set(filter(None, scale.colour.split("+")))
    if colour - {"srgb", scale.stain}:
        raise InputError(
            f"The model learned from tiles whose colours were changed ({scale.colour}) in a way "
            "that predict cannot repeat. Tile the slides with the same options, and give it those."
        )
    options = wsi.TileOptions(
        scale.tile_size,
        mpp=scale.mpp,
        slide_mpp=given.slide_mpp,
        icc="srgb" in colour,
        stain=scale.stain,
        # Margins are inked, and they are where a score matters most.
        max_ink=1 if given.max_ink is None else given.max_ink,
        annotation_origin=given.annotation_origin,
    )
    options = replace(options, **parse_filters(scale.filters))
    if not scale.mpp:
        note(
            "The model's training cases had no 'mpp' column, so each slide is read at its own "
            f"scale in tiles of {scale.tile_size} px. Check that the magnifications match."
        )
    # The slides' tables are joined line by line, so each needs every column.
    blank = SheetRow(columns={column: "" for row in rows.values() for column in row.columns})
    positives = positive_classes(card.classes, card.decisions)
    return [
        SlideJob(name, path, options, rows.get(name, blank), len(slides), positives)
        for name, path in slides.items()
    ]


def score_cohort(
    scorer: Scorer, card: Card, jobs: list[SlideJob], run: PredictionJob
) -> list[SlideSummary]:
    """Score every readable slide, and join their tables of tiles."""
    folder, scores = run.output.resolve(), run.output / SCORES_FILE
    finished = dict(_summaries(scorer, jobs, folder, run.workers, run.scheduler))
    summaries = [finished[job.name] for job in jobs]
    _mark_other_slides_of_seen_patients(card, jobs, summaries, folder)
    parts = [job.folder(folder) / scores.name for job in jobs if finished[job.name].tiles]
    if parts:
        with replacing(scores) as temporary, temporary.open("wb") as whole:
            for part in parts:
                with part.open("rb") as rows:
                    if whole.tell():
                        rows.readline()
                    shutil.copyfileobj(rows, whole)
    for job, summary in zip(jobs, summaries, strict=True):
        summary.overlay = (job.folder(Path()) / SCORES_FILE).as_posix() if summary.tiles else ""
    return summaries


def _mark_other_slides_of_seen_patients(
    card: Card, jobs: list[SlideJob], summaries: list[SlideSummary], folder: Path
) -> None:
    """Each slide was scored alone, but one in the training set marks all its patient's slides."""
    names = pd.DataFrame([each.identity for each in summaries], dtype=str)
    seen = card.trained_on.seen(names.fillna("")).fillna(False)
    for job, summary, is_seen in zip(jobs, summaries, seen, strict=True):
        if is_seen and summary.tiles and not summary.seen:
            summary.seen = described_anew(job.folder(folder), card, summary.identity, True).seen


def _summaries(
    scorer: Scorer, jobs: list[SlideJob], folder: Path, workers: int | None, scheduler: str | None
) -> Iterator[tuple[str, SlideSummary]]:
    if len(jobs) == 1 and workers is None and not scheduler:
        yield jobs[0].name, score_slide(scorer, jobs[0], folder)
        return
    # Even a single worker, which then uses every core, keeps one slide's crash from the others.
    workers = 1 if workers is None else workers
    with open_executor(workers, scheduler) as executor:
        for job in jobs:
            executor.submit(quietly, workers > 1, score_slide, scorer, job, folder, tag=job)
        for done, task in enumerate(executor.finished(), start=1):
            job = task.tag
            if len(jobs) > 1 and (failure := failure_of(task, job.path)):
                yield job.name, SlideSummary(job.identity, failure=failure)
            else:
                yield job.name, task.result()
            note(f"Finished {done:,} of {len(jobs):,}: {job.name}")
