"""The cases that training may use: labelled, readable, unambiguous, and in groups."""

import hashlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from classifiers.data import repeats
from classifiers.data.duplicates import DETAIL_SIZE, THUMBNAIL_SIZE, duplicate_pairs, thumbnail
from classifiers.data.identifiers import identifiers
from classifiers.data.metadata import describe, encode, site_columns
from classifiers.images import quality
from classifiers.images.photographs import photo_of
from classifiers.images.samples import squared
from classifiers.recipes.recipe import Splitting
from classifiers.recipes.tasks import Task, with_task_labels
from tiletrial_core.cases import checksum, cluster_column, is_made_up, read_cases
from tiletrial_core.decoding import MAX_IMAGE_BYTES, decode
from tiletrial_core.errors import InputError
from tiletrial_core.executor import cores
from tiletrial_core.files import read_bytes
from tiletrial_core.names import NO_VALUE, name_key
from tiletrial_core.progress import progress
from tiletrial_core.streams import ahead
from tiletrial_core.tables.sheets import Table
from tiletrial_core.wording import few, first_few
from wsi.scenes import split_scene

MAX_CLASSES = 100
_NAMED_IN_A_MESSAGE = 20
_TRAITS = [("width", int), ("height", int), ("format", "U4"), ("bytes", int)]


@dataclass(frozen=True)
class Dataset:
    """Row by row: the case, its class's position, its file's hash and traits, and its group.

    A group is what a split never divides, and `unit` is the word for it. `duplicates` lists
    every case that has a copy, the `left_out` ones included. `ordered` classes are grades, from
    the lowest. For a split by site, `sites` numbers those that share no group.
    """

    name: str
    cases: pd.DataFrame
    classes: tuple[str, ...]
    labels: np.ndarray
    hashes: np.ndarray
    traits: pd.DataFrame
    groups: np.ndarray
    unit: str
    unlabelled: int
    duplicates: pd.DataFrame
    ordered: bool = False
    sites: np.ndarray | None = None

    @property
    def noun(self) -> Literal["image", "slide"]:
        """What a case is."""
        return "slide" if "tiles" in self.traits else "image"

    @property
    def sides(self) -> np.ndarray:
        """Each image's shorter side, as stored."""
        return self.traits[["width", "height"]].to_numpy().min(axis=1)

    @property
    def microns(self) -> pd.Series:
        """The width of tissue in each image; NaN where the scale is unknown."""
        return microns_across(self.cases, self.sides)

    def paths(self, rows: np.ndarray) -> list[str]:
        return self.cases["image"].iloc[rows].tolist()

    def class_weights(self, rows: np.ndarray, balanced: bool) -> np.ndarray:
        """A weight for each class, with a mean of 1 over the rows."""
        counts = np.bincount(self.labels[rows], minlength=len(self.classes)).clip(min=1)
        return len(rows) / (len(counts) * counts) if balanced else np.ones(len(counts))

    @property
    def synthetic(self) -> bool:
        return is_made_up(self.cases, ["synthetic"])

    def digest(self, metadata: Sequence[str] = ()) -> str:
        """A hash of the images, their labels, their grouping and any `metadata` columns."""
        parts: tuple[np.ndarray, ...] = (
            self.hashes,
            self.labels,
            self.groups,
            np.array(self.classes),
        )
        if self.sites is not None:
            parts += (self.sites,)
        if metadata:
            parts += (encode(self.cases, describe(self.cases, metadata, self.name), self.name),)
        return hashlib.sha256(b"".join(part.tobytes() for part in parts)).hexdigest()


def load_dataset(
    source: Table,
    splitting: Splitting,
    labelled: bool = True,
    task: Task | None = None,
    photographs: bool = False,
) -> Dataset:
    """Read a case table and every image in it, and find what belongs together.

    Cases that are not `labelled` have their truth elsewhere: all are kept, as one class.
    Repeat shots are sought among `photographs` and any oblong images that name no patient.
    """
    name = "The case table" if isinstance(source, pd.DataFrame) else str(source)
    table = read_cases(source) if labelled else read_cases(source).assign(label="all")
    cases = with_task_labels(table[table["label"] != ""].reset_index(drop=True), task or {}, name)
    if labelled:
        check_classes(name, cases["label"], "Add a 'label' column, or put images in class folders.")
    paths = cases["image"].tolist()
    unnamed = (cases.filter(["patient", "slide"]) == "").all(axis=1) | (splitting.by == "tile")
    hashes, traits, thumbnails, shots = _inspect(name, paths, photographs, unnamed.to_numpy())

    picture = components(len(cases), duplicate_pairs(paths, hashes, thumbnails))
    copies = pd.Series(np.arange(len(cases))).groupby(picture).transform("first").items()
    scene = components(len(cases), [*copies, *repeats.repeat_pairs(shots)])
    return dataset_of(
        name, cases, hashes, traits, picture, scene, splitting, len(table) - len(cases)
    )


def dataset_of(
    name: str,
    cases: pd.DataFrame,
    hashes: np.ndarray,
    traits: pd.DataFrame,
    picture: np.ndarray,
    scene: np.ndarray,
    splitting: Splitting,
    unlabelled: int,
    grades: Sequence[str] = (),
    once: bool = False,
) -> Dataset:
    """Copies share a number in `picture`, and all that shows the same tissue one in `scene`.

    With `once`, only the first of some copies is kept. Their patients are one group all the same.
    """
    labels_of_picture = cases["label"].groupby(picture)
    conflicting = (labels_of_picture.transform("nunique") > 1).to_numpy()
    kept = ~conflicting & ~(once & pd.Index(picture).duplicated())
    duplicates = cases[["case", "image", "label"]].assign(picture=picture, left_out=~kept)
    duplicates = duplicates[labels_of_picture.transform("size") > 1].sort_values(
        ["picture", "case"]
    )
    column = cluster_column(cases) if splitting.by != "tile" else None
    groups = pd.factorize((_groups(cases, scene) if column else scene)[kept])[0]
    if conflicting.any():
        check_classes(name, cases["label"][kept], "Copies with conflicting labels were left out.")
    cases = cases[kept].reset_index(drop=True)
    classes = tuple(grades or sorted(cases["label"].unique()))
    return Dataset(
        name=name,
        cases=cases,
        classes=classes,
        labels=pd.Index(classes).get_indexer(cases["label"]),
        hashes=hashes[kept],
        traits=traits[kept].reset_index(drop=True),
        groups=groups,
        unit=column or "image",
        unlabelled=unlabelled,
        duplicates=duplicates,
        ordered=bool(grades),
        sites=_sites(name, cases, groups) if splitting.by == "site" else None,
    )


def microns_across(cases: pd.DataFrame, sides: np.ndarray) -> pd.Series:
    mpp = cases.get("mpp", pd.Series(np.nan, cases.index))
    return mpp.where(mpp > 0) * sides


def unreadable(name: str, problems: list[str]) -> InputError:
    """One message for all the images of a table that could not be read."""
    return InputError(
        f"{name}: {len(problems):,} of its images cannot be read. Replace or remove them."
        + first_few(problems, _NAMED_IN_A_MESSAGE)
    )


def check_classes(name: str, labels: pd.Series, advice: str, most: int = MAX_CLASSES) -> None:
    found = labels.unique()
    if len(found) < 2:
        what = f"only the class {found[0]!r}" if len(found) else "no labelled cases"
        raise InputError(f"{name} has {what}, and training needs two classes or more. {advice}")
    if len(found) > most:
        raise InputError(
            f"{name} has {len(found):,} different labels, and the limit is {most}. "
            "Check that 'label' holds classes."
        )


def _inspect(
    name: str, paths: list[str], photographs: bool, unnamed: np.ndarray
) -> tuple[np.ndarray, pd.DataFrame, np.ndarray, dict[int, repeats.Landmarks]]:
    hashes = np.empty(len(paths), "S16")
    traits = np.empty(len(paths), _TRAITS)
    thumbnails = np.empty((len(paths), THUMBNAIL_SIZE, THUMBNAIL_SIZE), np.uint8)
    qualities, shots, seek = {}, {}, unnamed.any()

    def inspect(row: int) -> None:
        content = read_bytes(paths[row], MAX_IMAGE_BYTES)
        file = decode(content, paths[row], repeats.SHORT_SIDE)
        hashes[row] = checksum(content)
        traits[row] = file.width, file.height, file.format, len(content)
        thumbnails[row] = thumbnail(squared(np.asarray(file.image), DETAIL_SIZE))
        if photographs or (unnamed[row] and file.width != file.height):
            photo = photo_of(file, repeats.SHORT_SIDE)
            qualities[row] = quality.quality_row(photo)
            if seek:
                shots[row] = repeats.find_landmarks(photo.pixels)

    visit_images(name, "Checking images", inspect, len(paths))
    measured = pd.DataFrame(qualities.values(), [*qualities], quality.COLUMNS[2:])
    return hashes, pd.DataFrame(traits).join(measured), thumbnails, shots


def visit_images(name: str, title: str, visit: Callable[[int], None], count: int) -> None:
    """Call `visit` for each row of a table, on all cores, and then name every unreadable image."""

    def problem_of(row: int) -> str | None:
        try:
            visit(row)
        except InputError as error:
            return str(error)
        return None

    problems = []
    with progress(title, count) as advance:
        for problem in ahead(problem_of, range(count), cores()):
            problems += [problem] if problem else []
            advance(1)
    if problems:
        raise unreadable(name, problems)


def _groups(cases: pd.DataFrame, picture: np.ndarray) -> np.ndarray:
    """Join the cases of a patient, of a picture and of a slide, however they are spelt."""
    names = cases.reindex(columns=["patient", "slide", "slide_checksum", "source"], fill_value="")
    patients, slides = identifiers(names["patient"]), identifiers(names["slide"])
    # Labs reuse slide names such as `A1` across patients, so a name alone joins no two of them.
    slides = slides.where(slides.isin(slides[patients == ""]), "")
    # The scenes of one file are mostly sections of one block.
    unnamed = names["source"][patients == ""].unique()
    files = {path: str(file) for path in unnamed for file, scene in [split_scene(path)] if scene}
    scenes = names["source"].map(lambda path: files.get(path, ""))
    rows = pd.Series(np.arange(len(cases)))
    pairs: list[tuple[int, int]] = []
    for key in (patients, slides, scenes, names["slide_checksum"], pd.Series(picture).astype(str)):
        pairs += rows.groupby(key).transform("first")[key != ""].items()
    return components(len(cases), pairs)


def _sites(name: str, cases: pd.DataFrame, groups: np.ndarray) -> np.ndarray:
    """Two sites that share a patient, or a copy, count as one."""
    if not (column := next(iter(site_columns(cases)), None)):
        raise InputError(f"{name} has no column 'site' to split by. Add it, or split by patient.")
    if (unknown := cases["case"][cases[column].isin(NO_VALUE)]).size:
        raise InputError(f"{name} gives no site for {few(unknown, 5)}. Fill it in.")
    rows = pd.Series(np.arange(len(cases)))
    keys = cases[column].map(name_key), groups
    return components(
        len(cases), (x for key in keys for x in rows.groupby(key).transform("first").items())
    )


def components(count: int, pairs: Iterable[tuple[int, int]]) -> np.ndarray:
    """A number for each of `count` things, which those that pairs connect have in common."""
    ends = np.fromiter(pairs, dtype=(np.int64, 2))
    links = coo_array((np.ones(len(ends)), tuple(ends.T)), shape=(count, count))
    return connected_components(links, directed=False)[1]
