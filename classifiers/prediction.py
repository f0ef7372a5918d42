"""`predict`: a model's scores for a case table, for images, or for whole slides."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import tee
from pathlib import Path

import numpy as np
import pandas as pd
import tifffile

import wsi
from classifiers.dataset import file_hash, microns_across, unreadable
from classifiers.decoding import decode
from classifiers.explanations import save_explanation
from classifiers.images import MAX_IMAGE_BYTES, Sample, sample_of
from classifiers.members import mean_scores, read_members
from classifiers.metadata import encode
from classifiers.model import SCALE_TOLERANCE, Card
from classifiers.networks.engines import Precision
from classifiers.outputs import sole_use, write_if_any
from classifiers.photos.intake import Photo
from classifiers.photos.oralcam import settings as oralcam
from classifiers.photos.quality import QUALITY_FILE, quality_row
from classifiers.score_table import score_rows
from classifiers.scoring import Scorer
from classifiers.streams import ahead
from classifiers.tasks import mapped
from classifiers.triage import patient_scores, referrals
from tiletrial_core.cases import CASES_FILE, IMAGE_SUFFIXES, read_cases
from tiletrial_core.errors import InputError
from tiletrial_core.executor import cores, open_executor
from tiletrial_core.files import read_bytes
from tiletrial_core.folders import PathLike, folder_kind
from tiletrial_core.progress import progress
from tiletrial_core.scores import write_scores
from tiletrial_core.sheets import Table

KIND, VERSION = "prediction", 1
SCORES_FILE = "scores.csv"

_TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".xls", ".xlsm", ".ods")
_LARGEST_TIFF_CASE = 4096
_CASES_PER_TASK = 128


@dataclass(frozen=True)
class Prediction:
    """Where the scores are, how many there are, and the slides that failed."""

    folder: Path
    cases: int
    seen: int
    precision: Precision
    failures: list[str] = field(default_factory=list)
    poor: int = 0

    @property
    def scores(self) -> Path:
        return self.folder / SCORES_FILE

    def summary(self) -> str:
        lines = [f"Scored {self.cases:,} cases in {self.precision}: {self.scores}"]
        if self.seen:
            lines.append(f"The model met the patient, slide or image of {self.seen:,} in training.")
        if self.poor:
            lines.append(f"Photographs to take again: {self.poor:,}; see {QUALITY_FILE}.")
        return "\n".join(lines)


def predict(
    model: PathLike,
    source: Table | Sequence[PathLike],
    output: PathLike,
    *,
    explain: bool = False,
    float32: bool = False,
    slide_mpp: float | None = None,
    sheet: Table | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
) -> Prediction:
    """Score a case table, image files or folders of them, or slides.

    Cases are always scored in float32, since studies use those scores. Slides are read at the
    model's scale, in its fastest validated precision unless `float32` is set, and also get heat
    maps, GeoJSON and a summary. `sheet` gives slides their patients and scales, as for `tile`.

    >>> predict("model", "slides/", "scores").scores
    """
    sources = [source] if isinstance(source, str | os.PathLike | pd.DataFrame) else list(source)
    if folder_kind(model) == oralcam.KIND:
        from classifiers.photos.oralcam.prediction import predict_findings

        if slide_mpp or scheduler or sheet is not None:
            raise InputError("--slide-mpp, --sheet and --scheduler do not apply to this model.")
        return predict_findings(model, sources[0], *_read_sources(sources), output, explain)
    members = read_members(model)
    card = members.first
    on_slides = any(map(_holds_slides, sources))
    scorer = Scorer(
        next(iter(members.cards)),
        card.hashes["weights"],
        card.fastest_precision() if on_slides and not float32 else "float32",
        # A cluster's worker gets a task for each of its threads.
        threads=1 if scheduler else max(1, cores() // (workers or 1)),
        explain=explain,
    )
    if on_slides and (len(members.cards) > 1 or not card.takes_slides):
        raise InputError(
            f"{model} takes images, not slides, since it is an ensemble or works from photographs "
            f"or metadata. Give a case table, or files that end in {', '.join(IMAGE_SUFFIXES)}."
        )
    if on_slides:
        from classifiers.slides.cohort import plan_cohort, score_cohort

        jobs = plan_cohort(card, sources, slide_mpp, sheet)
        with sole_use(output, KIND, VERSION) as folder:
            tiles, seen, failures = score_cohort(
                scorer, jobs, folder / SCORES_FILE, workers, scheduler
            )
        return Prediction(folder, tiles, seen, scorer.precision, failures)

    if slide_mpp or sheet is not None:
        raise InputError("--slide-mpp and --sheet apply to slides, and these are images of cases.")
    name, cases = _read_sources(sources)
    with sole_use(output, KIND, VERSION) as folder:
        tables, qualities = [], pd.DataFrame(columns=["problems"])
        for member, own in members.cards.items():
            explains = explain and own is card
            each = replace(
                scorer, folder=member, weights_hash=own.hashes["weights"], explain=explains
            )
            table, measured = score_cases(each, own, name, cases, folder, workers, scheduler)
            tables.append(table)
            qualities = measured if len(measured) else qualities
        scores = mean_scores(tables).assign(reader=members.name)
        patients = patient_scores(scores, list(members.thresholds))
        write_scores(scores, folder / SCORES_FILE)
        write_if_any(patients, folder / "patient_scores.csv")
        write_if_any(referrals(scores, patients, members.thresholds), folder / "referrals.csv")
        write_if_any(qualities, folder / QUALITY_FILE)
    seen, poor = int(scores["seen"].sum()), int((qualities["problems"] != "").sum())
    return Prediction(folder, len(scores), seen, scorer.precision, poor=poor)


def score_cases(
    scorer: Scorer,
    card: Card,
    name: str,
    cases: pd.DataFrame,
    folder: Path,
    workers: int | None = None,
    scheduler: str | None = None,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A case table's scores, and any photographs' quality. Grad-CAM pictures go into `folder`."""
    paths = cases["image"].tolist()
    if missing := [f"{path}: no such file" for path in paths if not Path(path).is_file()]:
        raise unreadable(name, missing)
    _check_scale(card, name, cases)
    files = list(zip(paths, encode(cases, card.metadata, name), strict=True))
    qualities: list[_Quality] = [{}] * len(paths)
    probabilities = np.empty((len(paths), len(card.classes)))
    hashes, pictures, problems = np.empty(len(paths), "S16"), [""] * len(paths), []
    with progress("Scoring", len(paths)) as advance:
        for row, scored in _spread(scorer, files, folder.resolve(), workers, scheduler):
            if isinstance(scored, str):
                problems.append(scored)
            else:
                probabilities[row], hashes[row], pictures[row], qualities[row] = scored
            advance(1)
    if problems:
        raise unreadable(name, problems)
    seen = card.trained_on.seen(cases, hashes)
    explained = pictures if scorer.explain else None
    cases = mapped(cases, card.recipe.get("task", {}))
    scores = score_rows(cases, probabilities, card.classes, card.name, seen, explained)
    return scores, cases[["case"]].join(pd.DataFrame(filter(None, qualities)), how="inner")


# A path with its encoded metadata.
_File = tuple[str, np.ndarray]
_Quality = dict[str, object]
# An image's probabilities, hash, Grad-CAM picture and quality, or else why it cannot be read.
_Scored = tuple[np.ndarray, str, str, _Quality] | str


def _spread(
    scorer: Scorer, files: list[_File], folder: Path, workers: int | None, scheduler: str | None
) -> Iterator[tuple[int, _Scored]]:
    if workers is None and not scheduler:
        yield from enumerate(_score_files(scorer, files, folder))
        return
    with open_executor(workers, scheduler) as executor:
        for start in range(0, len(files), _CASES_PER_TASK):
            part = files[start : start + _CASES_PER_TASK]
            executor.submit(_score_part, scorer, part, folder, tag=start)
        for task in executor.finished():
            yield from enumerate(task.result(), start=task.tag)


def _score_part(scorer: Scorer, files: list[_File], folder: Path) -> list[_Scored]:
    return list(_score_files(scorer, files, folder))


def _score_files(scorer: Scorer, files: Iterable[_File], folder: Path) -> Iterator[_Scored]:
    layout = scorer.card.preprocessing

    def read(file: _File) -> tuple[Sample, str, _Quality, str]:
        path, metadata = file
        try:
            content = read_bytes(path, MAX_IMAGE_BYTES)
            sample = replace(sample_of(content, path, layout), metadata=metadata)
        except InputError as error:
            blank = np.zeros((layout.size, layout.size, 3), np.uint8)
            return Sample(blank, Photo(blank, 0, 0, ""), metadata), "", {}, str(error)
        quality = quality_row(sample.photo, layout.framing) if sample.photo else {}
        return sample, file_hash(content), quality, ""

    kept, fed = tee(ahead(read, files, scorer.threads or 1))
    scored = scorer.score(sample for sample, *_ in fed)
    for (probabilities, picture), (_, digest, quality, problem) in zip(scored, kept, strict=True):
        explanation = (
            "" if picture is None or problem else save_explanation(picture, folder, digest)
        )
        yield problem or (probabilities, digest, explanation, quality)


def _check_scale(card: Card, name: str, cases: pd.DataFrame) -> None:
    """Refuse tiles of another magnification, whose scores would look right and be wrong."""
    scale = card.scale
    if not scale.mpp or "mpp" not in cases:
        return
    samples = cases[cases["mpp"] > 0].drop_duplicates(cases.columns.intersection(["mpp", "extent"]))
    files = (decode(read_bytes(path, MAX_IMAGE_BYTES), path, 32) for path in samples["image"])
    sides = np.array([min(file.width, file.height) for file in files])
    microns = microns_across(samples, sides)
    least, most = scale.microns or (0, np.inf)
    apart = microns[(microns < least / SCALE_TOLERANCE) | (microns > most * SCALE_TOLERANCE)]
    if len(apart):
        raise InputError(
            f"{name}: case {cases['case'][apart.index[0]]!r} is {apart.iloc[0]:.0f} µm wide, but "
            f"the model learned from tiles of {scale.mpp * scale.tile_size:.0f} µm. Give predict "
            f"the slides, or tile them with --size {scale.tile_size} --mpp {scale.mpp:.3g}."
        )


def _read_sources(sources: list[Table]) -> tuple[str, pd.DataFrame]:
    if len(sources) == 1 and isinstance(sources[0], pd.DataFrame):
        return "The case table", read_cases(sources[0])
    paths = [Path(source) for source in sources]
    if paths and all(path.suffix.lower() in IMAGE_SUFFIXES for path in paths):
        images = list(dict.fromkeys(path.as_posix() for path in paths))
        return "The input", read_cases(pd.DataFrame({"case": images, "image": images}))
    if len(paths) != 1:
        raise InputError("Give one case table or folder of images, or several images or slides.")
    return str(paths[0]), read_cases(paths[0])


def _holds_slides(source: Table) -> bool:
    if isinstance(source, pd.DataFrame):
        return False
    path = Path(source)
    if not path.exists():
        raise InputError(f"{path}: no such file or folder. Check the path.")
    if not path.is_dir():
        suffix = path.suffix.lower()
        return suffix not in _TABLE_SUFFIXES and not _is_case_image(path)
    if (path / CASES_FILE).exists():
        return False
    from wsi.discovery import walk

    files = [file for found in walk(path) for file in found]
    others = [file for file in files if not _is_case_image(file)]
    # With no image at all, it is the search for slides that can say what is amiss.
    return len(others) == len(files) or any(map(_opens_as_slide, others))


def _opens_as_slide(path: Path) -> bool:
    try:
        with wsi.open_slide(path):
            return True
    except InputError:
        return False


def _is_case_image(path: Path) -> bool:
    """TIFF is the one format of both cases and slides; a slide is stored in tiles, or is large."""
    if path.suffix.lower() not in (".tif", ".tiff"):
        return path.suffix.lower() in IMAGE_SUFFIXES
    try:
        with tifffile.TiffFile(path) as file:
            page = file.pages.first
            return not page.is_tiled and max(page.shape) <= _LARGEST_TIFF_CASE
    except (ValueError, OSError, IndexError):
        return True  # Reading it will say what is wrong with it.
