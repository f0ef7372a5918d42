"""Write a cohort's tiles to a folder, in steps that can each be repeated."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from tiletrial_core.errors import InputError, TiletrialError
from tiletrial_core.executor import open_executor
from tiletrial_core.files import PathLike
from tiletrial_core.progress import note
from tiletrial_core.report import write_report
from wsi.formats.discovery import Slides, find_slides, slide_names
from wsi.options import TileOptions
from wsi.tileset.cohort import assemble
from wsi.tileset.folder import earlier_columns, earlier_names, opened
from wsi.tileset.report import tiling_report
from wsi.tileset.result import TileSet
from wsi.tileset.run import run_cohort
from wsi.tileset.table import write_tables

if TYPE_CHECKING:
    from tiletrial_core.tables.sheets import Table


def tile(
    slides: Slides,
    output: PathLike,
    *,
    annotations: PathLike | None = None,
    masks: PathLike | None = None,
    sheet: "Table | None" = None,
    mixed_scales: bool = False,
    overwrite: bool = False,
    workers: int | None = None,
    scheduler: str | None = None,
    **options: Any,
) -> TileSet:
    """Cut slides into PNG tiles, and write `cases.csv`, overviews and a quality report.

    Calling it again resumes. A damaged slide does not stop the others: it is listed in the
    result's `failures`. If no slide can be read, that is an `InputError`. `options` are the
    fields of `TileOptions`.

    >>> tile("slides", "new-tiles", mpp=0.5, annotations="qupath").slides[0].labels["Tumor"]
    3
    """
    chosen = TileOptions(**options)
    folder = Path(output).resolve()
    # First of all, since workers may be forked, and reading a sheet starts threads.
    with open_executor(workers, scheduler) as executor:
        paths = find_slides(slides)
        named = dict(zip(slide_names(paths, earlier_names(folder)), paths, strict=True))
        cohort = assemble(executor, named, chosen, annotations, masks, sheet, mixed_scales)
        try:
            if not overwrite and "patient" in earlier_columns(folder) - {*cohort.columns}:
                raise InputError(
                    f"The tiles in {output} have patients, which keep a split honest. Give the "
                    "--sheet again, or add --overwrite to drop them."
                )
            with opened(folder, named, chosen, overwrite):
                result = TileSet(folder, run_cohort(executor, cohort, folder), cohort.warnings)
                if not result.tiles and all(slide.failure for slide in result.slides):
                    raise InputError("\n".join(result.failures))
                cohort.check_labels(result.slides, chosen)
                write_tables(result, cohort.columns)
                write_report(tiling_report(result, chosen), folder)
        except OSError as error:
            raise TiletrialError(
                f"{output} cannot be written: {error.strerror or error}. Put that right and run "
                "the same command again; it goes on from here."
            ) from error
        except KeyboardInterrupt:
            note("Stopped. The same command goes on from here.")
            raise
    return result
