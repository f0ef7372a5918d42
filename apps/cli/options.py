"""Options that several commands share."""

from typing import Annotated

import typer

Workers = Annotated[
    int | None,
    typer.Option(
        metavar="N",
        help="Local worker processes. By default the cores decide.",
        rich_help_panel="Running",
    ),
]
Scheduler = Annotated[
    str | None,
    typer.Option(
        metavar="ADDRESS",
        help="Run on this Dask cluster, whose workers must see the same paths.",
        rich_help_panel="Running",
    ),
]
