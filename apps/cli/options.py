"""Options that several commands share."""

from pathlib import Path
from typing import Annotated, Any

import typer


def option(panel: str, metavar: str | None, text: str, *names: str) -> Any:
    """An option that `--help` lists under a heading."""
    return typer.Option(*names, metavar=metavar, help=text, rich_help_panel=panel)


def output_option(metavar: str, text: str) -> Any:
    return typer.Option("--output", "-o", metavar=metavar, help=text)


OutputFolder = Annotated[
    Path, output_option("DIR", "A new or empty folder, or this command's own.")
]
Workers = Annotated[
    int | None, option("Running", "N", "Local worker processes. By default the cores decide.")
]
Scheduler = Annotated[
    str | None,
    option("Running", "ADDRESS", "Run on this Dask cluster. Its workers must see the same paths."),
]
EarlyLook = Annotated[
    bool, typer.Option("--early-look", help="Unblind a study that is still open, on the record.")
]
