"""The `tiletrial` command. Command modules import the stages late, so `--help` is quick."""

import sys

import typer

from apps.cli import demo, models, slides, statistics, studies
from tiletrial_core.errors import InputError, TiletrialError

app = typer.Typer(
    help="From scanned slides to the answer: does this model make pathologists better?",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for group in (demo, slides, models, studies, statistics):
    app.add_typer(group.app)


def main() -> None:
    """Run the command line, turning failures with a known cause into one message."""
    try:
        app(prog_name="tiletrial")
    except (TiletrialError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
