"""The slides that a researcher asks to see, each with its files. None is opened until it is."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import wsi
from apps.web.slides.options import ViewOptions
from tiletrial_core.errors import InputError
from tiletrial_core.files import PathLike
from tiletrial_core.folders import folder_kind
from tiletrial_core.names import SLIDE_ENSEMBLE, SLIDE_MODEL
from tiletrial_core.progress import note
from tiletrial_core.tables.parsing import WORKBOOK_SUFFIXES
from tiletrial_core.tables.sheets import read_sheet
from tiletrial_core.wording import counted, few
from wsi.matching import ANNOTATION_SUFFIXES, ARCHIVE_SUFFIXES, MASK_SUFFIXES, match_files
from wsi.tileset.pairing import pair_annotations

_SLIDE_TABLE = "slides.csv"
_TABLE_SUFFIXES = (".csv", ".tsv", ".txt", *WORKBOOK_SUFFIXES)
_OVERLAY_SUFFIXES = (*ANNOTATION_SUFFIXES, *ARCHIVE_SUFFIXES, *MASK_SUFFIXES, *_TABLE_SUFFIXES)


@dataclass(frozen=True)
class Entry:
    """`figures` are those of a prediction, by which the list can be sorted."""

    name: str
    path: Path
    overlay: Path | None = None
    annotations: Path | None = None
    mask: Path | None = None
    figures: dict[str, float] = field(default_factory=dict)


def collect(sources: Sequence[PathLike], options: ViewOptions) -> list[Entry]:
    """The slides of predictions' folders, and those in other files and folders."""
    predictions = [Path(source) for source in sources if _is_prediction(Path(source))]
    if not predictions:
        paths = wsi.find_slides(sources)
        entries = [*map(Entry, wsi.slide_names(paths), paths)]
    elif len(sources) > 1 or options.overlays:
        raise InputError(
            f"{predictions[0]} is a prediction, which brings its own slides and overlays. Give it "
            f"alone, or give slides with --overlays {predictions[0]}."
        )
    else:
        entries = _scored_in(predictions[0])

    slides = {entry.name: entry.path for entry in entries}
    overlays = _overlays(slides, Path(options.overlays)) if options.overlays else {}
    drawn = pair_annotations(slides, (), options.annotations, False) if options.annotations else {}
    masks = match_files(slides, options.masks, MASK_SUFFIXES, "masks")[0] if options.masks else {}
    return [
        replace(
            entry,
            overlay=overlays.get(entry.name, entry.overlay),
            annotations=drawn.get(entry.name),
            mask=masks.get(entry.name),
        )
        for entry in entries
    ]


def _is_prediction(path: Path) -> bool:
    return folder_kind(path) in ("prediction", SLIDE_MODEL, SLIDE_ENSEMBLE)


def _scored_in(prediction: Path) -> list[Entry]:
    if not (prediction / _SLIDE_TABLE).exists():
        raise InputError(
            f"{prediction} holds scores of tiles or photographs, and not of slides. "
            "Give `tiletrial predict` the slides themselves."
        )
    sheet = read_sheet(prediction / _SLIDE_TABLE, ("slide", "source"))
    sheet.require_values("slide", "source")
    rows = sheet.rows
    columns = [column for column in rows if column.startswith(("share_", "max_", "score_"))]
    figures = {column: sheet.numbers(column) for column in columns}
    entries = [
        Entry(
            name,
            Path(source),
            prediction,
            figures={key: float(all_[row]) for key, all_ in figures.items() if all_[row] >= 0},
        )
        for row, (name, source) in enumerate(zip(rows["slide"], rows["source"], strict=True))
    ]
    if gone := [str(entry.path) for entry in entries if not wsi.slide_file(entry.path).exists()]:
        message = (
            f"{prediction} scored {counted(len(gone), 'slide')} that cannot be found: "
            f"{few(gone, 3)}. After a move, use `tiletrial view SLIDES --overlays {prediction}`."
        )
        if len(gone) == len(entries):
            raise InputError(message)
        note(message)
    return entries


def _overlays(slides: dict[str, Path], source: Path) -> dict[str, Path]:
    """A prediction or a table can hold every slide's scores, and says which rows are whose."""
    if _is_prediction(source) or (source.is_file() and _names_slides(source)):
        return dict.fromkeys(slides, source)
    return match_files(slides, source, _OVERLAY_SUFFIXES, "overlays")[0]


def _names_slides(file: Path) -> bool:
    names = ("slide", "slide_checksum", "slide_id", "slide_name")
    return file.suffix.lower() in _TABLE_SUFFIXES and any(
        name in names for name in read_sheet(file, names).rows
    )
