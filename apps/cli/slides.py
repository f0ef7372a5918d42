"""The commands that read slides."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Annotated, Any

import typer

import wsi
from apps.cli.declared import with_options
from apps.cli.options import OutputFolder, Scheduler, Workers, option
from apps.cli.process import OWN_PROCESS, starting_up
from tiletrial_core.errors import TiletrialError
from wsi.options import TileOptions

app = typer.Typer()


Slides = Annotated[
    list[Path], typer.Argument(metavar="SLIDE_OR_FOLDER...", help="Slides, or folders of them.")
]


@app.command()
@with_options(
    TileOptions, "size", "overlap", "mpp", "magnification", "slide_mpp", "all_tiles", "min_tissue"
)
def info(
    context: typer.Context, slides: Slides, *, workers: Workers = None, **options: Any
) -> None:
    """Show slides' levels and scale, and how many tiles they would give."""
    with _quick_start(context):
        described = wsi.info(slides, workers=workers, **options)
    for slide in described:
        print(slide.path, *(f"  {name:<14}{text}" for name, text in slide.facts()), "", sep="\n")
    if len(described) > 1:
        tiles = sum(slide.tiles for slide in described)
        gigabytes = sum(slide.disk_bytes for slide in described) / 1e9
        print(f"In all: {len(described):,} slides, {tiles:,} tiles, about {gigabytes:,.2f} GB.")
    if failures := [slide.failure for slide in described if slide.failure]:
        raise TiletrialError("\n".join(failures))


@app.command()
@with_options(TileOptions)
def tile(
    context: typer.Context,
    slides: Slides,
    output: OutputFolder,
    *,
    mixed_scales: Annotated[
        bool, option("Size and scale", None, "Let tiles differ in scale.", "--mixed-scales")
    ] = False,
    masks: Annotated[
        Path | None,
        option(
            "Choosing", "PATH", "Your own tissue mask, or a folder of them.", "--masks", "--mask"
        ),
    ] = None,
    annotations: Annotated[
        Path | None,
        option("Labels", "PATH", "A viewer's annotation file or a label mask, or a folder."),
    ] = None,
    sheet: Annotated[
        Path | None,
        option("Labels", "FILE", "CSV or xlsx: slide, and any of patient, label, mpp, subgroups."),
    ] = None,
    overwrite: Annotated[
        bool, option("Running", None, "Remove tiles of other settings or slides.", "--overwrite")
    ] = False,
    workers: Workers = None,
    scheduler: Scheduler = None,
    **options: Any,
) -> None:
    """Cut slides into PNG tiles, with a case table and a quality report. Run again to resume."""
    with _quick_start(context):
        tiles = wsi.tile(
            slides,
            output,
            annotations=annotations,
            masks=masks,
            sheet=sheet,
            mixed_scales=mixed_scales,
            overwrite=overwrite,
            workers=workers,
            scheduler=scheduler,
            **options,
        )
    print(tiles.summary, f"Cases:  {tiles.cases}", f"Report: {tiles.report}", sep="\n")
    tiles.raise_for_failures()


@contextmanager
def _quick_start(context: typer.Context) -> Iterator[None]:
    """In a process of our own, load the libraries once and fork the workers from it."""
    if context.obj != OWN_PROCESS:
        yield
        return
    # BLAS would start a thread for each core as it loads, and forking needs there to be one.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    with starting_up():
        from tiletrial_core.executor import forking

        import_module("wsi.tileset")
    with forking():
        yield
