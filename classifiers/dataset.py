"""The cases that training may use: labelled, readable, unambiguous, and in groups."""

import hashlib
import io
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from classifiers.duplicates import DETAIL_SIZE, THUMBNAIL_SIZE, duplicate_pairs, thumbnail
from classifiers.images import decode_image
from classifiers.recipe import Splitting
from classifiers.streams import ahead
from tiletrial_core.cases import cluster_column, read_cases
from tiletrial_core.errors import InputError
from tiletrial_core.executor import cores
from tiletrial_core.files import MEGABYTE, read_bytes
from tiletrial_core.progress import progress
from tiletrial_core.sheets import Table

MAX_CLASSES = 100
MAX_IMAGE_BYTES = 500 * MEGABYTE
_NAMED_IN_A_MESSAGE = 20


@dataclass(frozen=True)
class Dataset:
    """Row by row: the case, its class's position, its file's hash, its size, and its group.

    A group is what a split never divides, and `unit` is the word for it. `duplicates` lists
    every case that has a copy, the `left_out` ones included.
    """

    name: str
    cases: pd.DataFrame
    classes: tuple[str, ...]
    labels: np.ndarray
    hashes: np.ndarray
    sides: np.ndarray
    groups: np.ndarray
    unit: str
    unlabelled: int
    duplicates: pd.DataFrame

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

    def digest(self) -> str:
        """A hash of the images, their labels and their grouping."""
        parts = (self.hashes, self.labels, self.groups, np.array(self.classes))
        return hashlib.sha256(b"".join(part.tobytes() for part in parts)).hexdigest()


def load_dataset(source: Table, splitting: Splitting, labelled: bool = True) -> Dataset:
    """Read a case table and every image in it, and find what belongs together.

    Cases that are not `labelled` have their truth elsewhere: all are kept, as one class.
    """
    name = "The case table" if isinstance(source, pd.DataFrame) else str(source)
    table = read_cases(source) if labelled else read_cases(source).assign(label="all")
    cases = table[table["label"] != ""].reset_index(drop=True)
    if labelled:
        _check_classes(
            name, cases["label"], "Add a 'label' column, or put images in class folders."
        )
    paths = cases["image"].tolist()
    hashes, sides, thumbnails = _inspect(name, paths)

    picture = components(len(cases), duplicate_pairs(paths, hashes, thumbnails))
    labels_of_picture = cases["label"].groupby(picture)
    conflicting = (labels_of_picture.transform("nunique") > 1).to_numpy()
    duplicates = cases[["case", "image", "label"]].assign(picture=picture, left_out=conflicting)
    duplicates = duplicates[labels_of_picture.transform("size") > 1].sort_values(
        ["picture", "case"]
    )

    column = cluster_column(cases) if splitting.by == "patient" else None
    groups = _groups(cases, picture) if column else picture
    kept = ~conflicting
    if conflicting.any():
        _check_classes(name, cases["label"][kept], "Copies with conflicting labels were left out.")
    labels, classes = pd.factorize(cases["label"][kept], sort=True)
    return Dataset(
        name=name,
        cases=cases[kept].reset_index(drop=True),
        classes=tuple(classes),
        labels=labels,
        hashes=hashes[kept],
        sides=sides[kept],
        groups=pd.factorize(groups[kept])[0],
        unit=column or "image",
        unlabelled=len(table) - len(cases),
        duplicates=duplicates,
    )


def microns_across(cases: pd.DataFrame, sides: np.ndarray) -> pd.Series:
    mpp = cases.get("mpp", pd.Series(np.nan, cases.index))
    return mpp.where(mpp > 0) * sides


def read_hashed(path: str, size: int) -> tuple[np.ndarray, int, str]:
    """A squared image, its stored shorter side, and the start of its file's SHA-256."""
    content = read_bytes(path, MAX_IMAGE_BYTES)
    return *decode_image(io.BytesIO(content), path, size), hashlib.sha256(content).hexdigest()[:16]


def unreadable(name: str, problems: list[str]) -> InputError:
    """One message for all the images of a table that could not be read."""
    unnamed = len(problems) - _NAMED_IN_A_MESSAGE
    lines = [*problems[:_NAMED_IN_A_MESSAGE], *([f"and {unnamed:,} more"] if unnamed > 0 else [])]
    return InputError(
        f"{name}: {len(problems):,} of its images cannot be read. Replace or remove them.\n  "
        + "\n  ".join(lines)
    )


def _check_classes(name: str, labels: pd.Series, advice: str) -> None:
    found = labels.unique()
    if len(found) < 2:
        what = f"only the class {found[0]!r}" if len(found) else "no labelled cases"
        raise InputError(f"{name} has {what}, and training needs two classes or more. {advice}")
    if len(found) > MAX_CLASSES:
        raise InputError(
            f"{name} has {len(found):,} different labels, and the limit is {MAX_CLASSES}. "
            "Check that 'label' holds classes."
        )


def _inspect(name: str, paths: list[str]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    hashes = np.empty(len(paths), "S16")
    sides = np.empty(len(paths), np.int32)
    thumbnails = np.empty((len(paths), THUMBNAIL_SIZE, THUMBNAIL_SIZE), np.uint8)

    def inspect(row: int) -> None:
        pixels, sides[row], hashes[row] = read_hashed(paths[row], DETAIL_SIZE)
        thumbnails[row] = thumbnail(pixels)

    visit_images(name, "Checking images", inspect, len(paths))
    return hashes, sides, thumbnails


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
    """Join the cases of a patient, of a picture, and of a slide on which a patient is missing."""
    names = cases.reindex(columns=["patient", "slide"], fill_value="")
    # Labs reuse slide names such as `A1` across patients, so a name alone joins no two of them.
    slides = names["slide"].where(names["slide"].isin(names["slide"][names["patient"] == ""]), "")
    rows = pd.Series(np.arange(len(cases)))
    pairs: list[tuple[int, int]] = []
    for key in (names["patient"], slides, pd.Series(picture).astype(str)):
        pairs += rows.groupby(key).transform("first")[key != ""].items()
    return components(len(cases), pairs)


def components(count: int, pairs: Iterable[tuple[int, int]]) -> np.ndarray:
    """A number for each of `count` things, which those that pairs connect have in common."""
    ends = np.fromiter(pairs, dtype=(np.int64, 2)).T
    links = coo_array((np.ones(ends.shape[1]), tuple(ends)), shape=(count, count))
    return connected_components(links, directed=False)[1]
