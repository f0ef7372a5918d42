"""Check a cohort as a whole before any tile is written, while the user is still there to ask."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from tiletrial_core.errors import InputError, TiletrialError
from tiletrial_core.executor import Executor, Task
from tiletrial_core.files import PathLike
from tiletrial_core.names import name_key
from tiletrial_core.options import flag
from tiletrial_core.progress import note, progress
from tiletrial_core.wording import counted, few
from wsi.formats import open_slide
from wsi.grid import ASK_FOR_SCALE
from wsi.matching import MASK_SUFFIXES, match_files, refuse_strays
from wsi.options import LABEL_OPTIONS, UNCLASSED, TileOptions, UnclearLabelsError
from wsi.sheet import SheetRow, read_slide_sheet
from wsi.tileset.result import SlideResult
from wsi.tileset.steps import Header, read_header
from wsi.tileset.table import OWN_COLUMNS
from wsi.tiling.plan import Request

if TYPE_CHECKING:
    from tiletrial_core.tables.sheets import Table

# Scanners of one nominal magnification differ by a few per cent among themselves.
_SAME_SCALE = 1.05
_USUAL_MAGNIFICATIONS, _FEWEST_TILES_ACROSS = (10, 20, 40), 2


@dataclass(frozen=True)
class Member:
    """A slide that opens. `area` is what it weighs in the progress bar."""

    name: str
    request: Request
    area: int
    columns: dict[str, str]


@dataclass
class Cohort:
    """The slides to tile, those that do not open, and the columns of their case table."""

    members: list[Member] = field(default_factory=list)
    unopened: list[SlideResult] = field(default_factory=list)
    columns: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def check_labels(self, slides: list[SlideResult], options: TileOptions) -> None:
        """Once all classes are known: a renaming that met none, and regions that have none."""
        drawn = {name_key(name): name for slide in slides for name in slide.drawn}
        unmet = [
            f"--rename {old}" for old in options.rename if drawn and name_key(old) not in drawn
        ]
        self.warn(unmet, f"no region has this class. They have: {few(drawn.values(), 20)}.")
        # Beside real classes it may be a frame or a forgotten tumour, and is seldom a third class.
        unclassed = [x.name for x in slides if UNCLASSED in x.drawn and x.labels[UNCLASSED]]
        classes = [name for key, name in drawn.items() if key != UNCLASSED and name[-1] != "*"]
        if unclassed and classes and UNCLASSED not in map(name_key, options.rename):
            raise UnclearLabelsError(
                f"{few(unclassed)}: a region has no class, while others have ({few(classes)}). "
                f"Give it one with --rename {UNCLASSED}=CLASS, or leave its tiles unlabelled with "
                f"--rename {UNCLASSED}=. The tiles that are cut are kept."
            )

    def warn_of_missing_files(self, annotations: PathLike) -> None:
        """Say what becomes of the slides that have no annotation file."""
        undrawn = [member for member in self.members if not member.request.annotations]
        for has_label, result in (
            (False, "no tile is labelled"),
            (True, "all its tiles take its label"),
        ):
            names = [each.name for each in undrawn if bool(each.request.label) == has_label]
            self.warn(names, f"no file in {annotations} has this name, so {result}.")

    def warn(self, names: list[str], text: str) -> None:
        """Warn of these slides, if there are any."""
        if names:
            self.warnings.append(f"{few(names)}: {text}")
            note(f"Warning: {self.warnings[-1]}")


def assemble(
    executor: Executor,
    slides: Mapping[str, Path],
    options: TileOptions,
    annotations: PathLike | None,
    masks: PathLike | None,
    sheet: "Table | None",
    mixed_scales: bool,
) -> Cohort:
    """Open every slide, pair it with its files and its row, and settle its scale."""
    cohort = Cohort()
    drawn: dict[str, Path] = {}
    masked: dict[str, Path] = {}
    for name in LABEL_OPTIONS:
        if not annotations and name != "min_label" and getattr(options, name):
            raise InputError(f"{flag(name)} applies to regions. Add --annotations.")
    if masks:
        masked, spare = match_files(slides, masks, MASK_SUFFIXES, "masks")
    if options.stain_target:
        open_slide(options.stain_target).close()
    headers = _read_headers(executor, slides, cohort)
    if masks:
        refuse_strays(masks, [name for name in headers if name not in masked], spare)
    rows = {} if sheet is None else read_slide_sheet(sheet, slides, OWN_COLUMNS, headers)
    if annotations:
        from wsi.tileset.pairing import pair_annotations  # Shapely loads only if it is needed

        as_masks = any(row.options.get("mask_classes") for row in rows.values())
        drawn = pair_annotations(
            slides, headers, annotations, as_masks or bool(options.mask_classes)
        )

    scales, overruled = {}, []
    for name, header in headers.items():
        row = rows.get(name, SheetRow())
        mpp = row.mpp or given_scale(options, header.mpp, len(slides))
        if options.slide_mpp and not mpp:
            overruled.append(name)
        scales[name] = mpp or header.mpp
        own = replace(options, **row.options)
        request = Request(slides[name], own, mpp, drawn.get(name), masked.get(name), row.label)
        cells = {"slide_checksum": header.checksum, **row.columns}
        cohort.members.append(Member(name, request, header.area, cells))
    _check_scales(cohort, scales, headers, options, mixed_scales)

    cohort.warn(overruled, "the file states a scale, which is used in place of --slide-mpp.")
    if annotations:
        cohort.warn_of_missing_files(annotations)
    if masks:
        unmasked = [name for name in headers if name not in masked]
        cohort.warn(unmasked, f"no mask in {masks} has this name, so tissue is detected.")
    orphans = [name for name in headers if rows.get(name, SheetRow()).columns.get("patient") == ""]
    cohort.warn(orphans, "the sheet names no patient, so the slide counts as a patient of its own.")
    unused = {
        "label_fraction": not annotations,
        "label_source": not (annotations or any(row.label for row in rows.values())),
        "colour": not (options.icc or options.stain),
        "filters": not options.filters,
    }
    cohort.columns = [column for column in OWN_COLUMNS if not unused.get(column)]
    cohort.columns += next((row.columns for row in rows.values()), {})
    return cohort


def given_scale(options: TileOptions, stated: float | None, slides: int) -> float | None:
    """`--slide-mpp` corrects a single slide. In a cohort it only fills in what is not stated."""
    return options.slide_mpp if slides == 1 or not stated else None


def failure_of(task: Task, path: Path) -> str:
    """Why a task on a slide failed, if it did. A failure to write, or a question, stops the run."""
    error = task.outcome[1]
    if error is None:
        return ""
    if isinstance(error, OSError | UnclearLabelsError):
        raise error
    if isinstance(error, InputError):
        return str(error)
    return f"{path}: {error if isinstance(error, TiletrialError) else repr(error)}."


def _read_headers(
    executor: Executor, slides: Mapping[str, Path], cohort: Cohort
) -> dict[str, Header]:
    tasks = {}
    with progress("Opening slides", len(slides)) as advance:
        for task in executor.map(read_header, slides.values()):
            tasks[task.tag] = task
            advance(1)
    headers = {}
    for name, path in slides.items():
        if failure := failure_of(tasks[path], path):
            cohort.unopened.append(SlideResult(name, path, failure=failure))
        else:
            headers[name] = tasks[path].result()
    if not headers:
        raise InputError("\n".join(slide.failure for slide in cohort.unopened))
    return headers


def _check_scales(
    cohort: Cohort,
    scales: Mapping[str, float | None],
    headers: Mapping[str, Header],
    options: TileOptions,
    mixed_scales: bool,
) -> None:
    known = sorted((mpp, name) for name, mpp in scales.items() if mpp)
    unknown = [name for name, mpp in scales.items() if not mpp]
    if options.target_mpp:
        if unknown:
            first = headers[unknown[0]]
            others = (
                f" {counted(len(unknown), 'slide')} lack a scale in all." if unknown[1:] else ""
            )
            raise InputError(f"{first.path} {first.scale_problem}.{others} {ASK_FOR_SCALE}")
        _refuse_magnification_as_scale(options, known, headers)
        return
    if known and known[-1][0] > known[0][0] * _SAME_SCALE:
        (finest, fine), (coarsest, coarse) = known[0], known[-1]
        difference = f"the slides differ in scale, from {finest:.4g} to {coarsest:.4g} µm per pixel"
        if not mixed_scales:
            raise InputError(
                f"{headers[fine].path} and {headers[coarse].path}: {difference}. Give --mpp "
                f"{coarsest:.3g} to bring all to one scale, or mix them with --mixed-scales."
            )
        cohort.warn([fine, coarse], f"{difference}, and so do their tiles.")
    if known and unknown and not mixed_scales:
        first = headers[unknown[0]]
        raise InputError(
            f"{first.path} {first.scale_problem}, so its tiles may differ in scale from those of "
            f"{headers[known[0][1]].path}. {ASK_FOR_SCALE} Or mix them with --mixed-scales."
        )
    risk = ", and may differ in scale from the others" if len(scales) > 1 else ""
    for problem in dict.fromkeys(headers[name].scale_problem for name in unknown):
        alike = [name for name in unknown if headers[name].scale_problem == problem]
        cohort.warn(alike, f"the file {problem}. Its tiles have no mpp{risk}. {ASK_FOR_SCALE}")


def _refuse_magnification_as_scale(
    options: TileOptions, scales: list[tuple[float, str]], headers: Mapping[str, Header]
) -> None:
    """`--mpp 20`, meant as 20×, would replace a tile set with next to nothing."""
    if options.mpp in _USUAL_MAGNIFICATIONS:
        widest = max(mpp * headers[name].area ** 0.5 for mpp, name in scales)
        if (microns := options.mpp * options.size) > widest / _FEWEST_TILES_ACROSS:
            raise InputError(
                f"--mpp {options.mpp:g} makes each tile {microns / 1000:.1f} mm wide, which is "
                f"much of a slide. For {options.mpp:g}×, give --magnification {options.mpp:g}."
            )
