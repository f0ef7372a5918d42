"""The case table: one row for each image."""

import hashlib
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Literal

import pandas as pd

from tiletrial_core.errors import InputError
from tiletrial_core.files import PathLike
from tiletrial_core.folders import folder_kind, walk
from tiletrial_core.names import CASES_FILE, TILE_SET, YES, id_aliases, name_key
from tiletrial_core.tables.sheets import Sheet, Table, read_sheet, write_csv

IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".webp", ".heic", ".heif")

CHECKSUM_DIGITS = 16
# How a column's name ends if it holds the paths of drawings, such as where it hurts.
DRAWING = "_map"

_PATHS = ("image", "source")
_GROUPS = ("label", "slide", "patient")
_LEVELS_UP = 2
_POSITIONS = ("x", "y", "extent")
_KNOWN = ("case", *_PATHS, *_GROUPS, *_POSITIONS, "mpp")
# A `Patient ID` column that was passed over would let one patient onto both sides of a split.
ID_ALIASES = {
    **id_aliases("case"),
    **id_aliases("slide", "wsi"),
    **id_aliases("patient", "subject", "mrn"),
}


def read_cases(source: Table) -> pd.DataFrame:
    """Read a case table, a folder that holds `cases.csv`, or a folder of images or class folders.

    `image` and `source` come back absolute. `label` is always there, empty for an unlabelled
    case. `x`, `y`, `extent` and `mpp` are numbers, and all other columns are text.
    """
    sheet = read_case_rows(source)
    refuse_doubled_cases(sheet)
    return sheet.rows.reset_index(drop=True)


def read_case_rows(
    source: Table, known: Collection[str] = (), pixels: Collection[str] = ()
) -> Sheet:
    """`read_cases` where a case may have several rows.

    `known` columns get that spelling. Those in `pixels` must leave no doubt about 1.100.
    """
    if not isinstance(source, pd.DataFrame) and Path(source).is_dir():
        folder = Path(source)
        source = folder / CASES_FILE if (folder / CASES_FILE).exists() else _list_images(folder)
    sheet = read_sheet(source, (*_KNOWN, *known), ID_ALIASES)
    sheet.require_values("case", "image")
    for column in sheet.rows.columns.intersection(list(pixels)):
        _refuse_thousands_points(sheet, column)

    cases = sheet.rows.copy()
    if "label" not in cases:
        cases.insert(2, "label", "")
    for column in sheet.rows.columns.intersection(list(_GROUPS)):
        cases[column] = sheet.names(column).fillna("")
    for column in cases.columns.intersection(list(_PATHS)):
        cases[column] = absolute_paths(cases[column], sheet.folder)
    for column in cases.columns.intersection(list(_POSITIONS)):
        cases[column] = pd.array(sheet.numbers(column).round(), dtype="Int64")
    if "mpp" in cases:
        cases["mpp"] = sheet.numbers("mpp")
    return replace(sheet, rows=cases)


def write_cases(cases: pd.DataFrame, path: PathLike) -> None:
    """Write a case table. Files in or near its folder get relative paths, so a project can move."""
    folder = Path(path).resolve().parent
    near = [each for each in (folder, *folder.parents[:_LEVELS_UP]) if each != each.parent]
    files = (name for name in cases if name in _PATHS or name_key(name).endswith(DRAWING))
    paths = {column: cases[column].astype(str) for column in files}
    for column in paths:
        for level, each in enumerate(near):
            inside = paths[column].str.startswith(prefix := each.as_posix() + "/")
            relative = "../" * level + paths[column].str.removeprefix(prefix)
            paths[column] = paths[column].mask(inside, relative)
    write_csv(cases.assign(**paths), path)


def cluster_column(rows: pd.DataFrame) -> Literal["patient", "slide"] | None:
    """The column whose cases are not independent of each other: patient, else slide."""
    for column in ("patient", "slide"):
        if column in rows and (rows[column].fillna("") != "").any():
            return column
    return None


def is_made_up(rows: pd.DataFrame, words: Collection[str] = ("synthetic", "simulated")) -> bool:
    """Whether any row of a case or score table is marked `synthetic` or `simulated`."""
    marks = (name for name in rows if name_key(str(name)) in words)
    return any(str(cell).lower() in YES for name in marks for cell in rows[name].unique())


def has_patient_label(cases: pd.DataFrame) -> pd.Series:
    """For each case, whether it is one of several slides that share their patient's diagnosis."""
    return cases.get("label_source", pd.Series("", cases.index)) == "patient"


def has_slide_label(cases: pd.DataFrame) -> pd.Series:
    """For each case, whether it is a tile whose label is only its slide's diagnosis."""
    if "label_source" in cases:
        return cases["label_source"] == "slide"
    if not {"slide", "slide_label"} <= {*cases}:
        return pd.Series(False, cases.index)
    # Tile sets of version 1 keep the diagnosis, and copied it wherever no region was drawn.
    covered = pd.to_numeric(cases.get("label_fraction", pd.Series(0, cases.index)), "coerce") > 0
    is_drawn_on = covered.groupby(cases["slide"]).transform("any")
    labels, diagnoses = (cases[name].fillna("").map(name_key) for name in ("label", "slide_label"))
    return (labels != "") & (labels == diagnoses) & ~is_drawn_on


def checksum(content: bytes) -> str:
    """What an image file is known by, in a case table's `checksum` column and in a model."""
    return hashlib.sha256(content).hexdigest()[:CHECKSUM_DIGITS]


def refuse_doubled_cases(sheet: Sheet) -> None:
    names = sheet.rows["case"]
    doubled = names.duplicated()
    if doubled.any():
        row = doubled.idxmax()
        first = (names == names[row]).idxmax()
        raise sheet.error(
            row, f"case {names[row]!r} is already in row {first}. Give each case its own name."
        )


def _refuse_thousands_points(sheet: Sheet, column: str) -> None:
    pointed = (cells := sheet.rows[column])[cells.str.contains(".", regex=False)]
    if len(pointed) and pointed.str.fullmatch(r"[1-9]\d{0,2}\.\d{3}").all():
        raise sheet.error(
            pointed.index[0],
            f"{column!r} is {pointed.iloc[0]!r}, and the point could mark decimals or thousands. "
            "Write whole pixels, with no separator.",
        )


def absolute_paths(paths: pd.Series, folder: Path) -> pd.Series:
    """A table's paths, of which the relative ones start from `folder`."""
    # Strings, not Paths: a cohort has a million rows. Backslashes come from Windows.
    paths = paths.str.replace("\\", "/", regex=False)
    for level, above in reversed([*enumerate([folder, *folder.parents[:_LEVELS_UP]])]):
        steps = "../" * level
        below = (paths != "") & paths.str.startswith(steps) & ~paths.str.match(r"/|[A-Za-z]:/")
        if below.any():
            base = above.as_posix().rstrip("/") + "/"
            paths = paths.mask(below, base + paths.str.removeprefix(steps))
    return paths


def _list_images(folder: Path) -> pd.DataFrame:
    """One case for each image, named by its path and labelled by its top folder."""
    if kind := folder_kind(folder):
        raise InputError(
            f"{folder} holds tiletrial output ({kind}) but no {CASES_FILE}. "
            "Finish the command that writes it, or name a case table."
        )
    root = folder.resolve()
    if (root.parent / CASES_FILE).exists() and folder_kind(root.parent) == TILE_SET:
        raise InputError(f"{folder} has a folder for each slide. Give {root.parent / CASES_FILE}.")
    files = (file for found in walk(root) for file in found)
    images = sorted(x.relative_to(root) for x in files if x.suffix.lower() in IMAGE_SUFFIXES)
    if not images:
        raise InputError(
            f"{folder} holds no {CASES_FILE} and no images ({', '.join(IMAGE_SUFFIXES)}). "
            "Check the path."
        )
    return pd.DataFrame(
        {
            "case": [image.as_posix() for image in images],
            "image": [(root / image).as_posix() for image in images],
            "label": [image.parts[0] if len(image.parts) > 1 else "" for image in images],
        }
    )
