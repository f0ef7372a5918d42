"""`tiletrial analyze`, `tiletrial power` and `tiletrial export`."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer

import reader_study
from apps.cli.declared import with_options
from apps.cli.options import EarlyLook, OutputFolder, output_option
from reader_study.options import Options, PlanOptions, TableOptions
from tiletrial_core.names import REPORT_FILE
from tiletrial_core.progress import note

app = typer.Typer()

Source = Annotated[
    Path,
    typer.Argument(
        metavar="SCORES_OR_STUDY",
        help="A score table, an iMRMC or RJafroc file, or a study's folder.",
    ),
]


@app.command()
@with_options(Options)
def analyze(
    source: Source, output: OutputFolder, *, early_look: EarlyLook = False, **options: Any
) -> None:
    """Analyse ratings, and write the report as HTML, PDF, xlsx, SVG and JSON."""
    with _offering_the_command():
        result = reader_study.analyze(source, early_look=early_look, **options)
    result.write(output)
    print(result.finding)
    for other in result.values.get("other_questions", {}).values():
        print(other["finding"])
    for fact in result.values["reading"]:
        note(fact["text"])
    for caution in [*result.values["notes"], *result.values["cautions"]]:
        note(f"Note: {caution}")
    print(f"Report: {output / REPORT_FILE}")


@app.command()
@with_options(PlanOptions)
def power(
    pilot: Annotated[
        Path | None, typer.Argument(metavar="[PILOT]", help="Ratings, as for analyze.")
    ] = None,
    output: Annotated[Path | None, output_option("DIR", "Folder for the plot and report.")] = None,
    **options: Any,
) -> None:
    """Size a study. Of readers and cases, or readers, slides and tiles, leave one out."""
    with _offering_the_command():
        plan = reader_study.power(pilot, **options)
    if output:
        plan.write(output)
    print(plan)
    print(f"Plot and report: {output / REPORT_FILE}" if output else "For a plot, add -o DIR.")


@app.command()
@with_options(TableOptions)
def export(
    source: Source,
    output: Annotated[Path, output_option("FILE", "A new .imrmc file, or .xlsx for RJafroc.")],
    *,
    early_look: EarlyLook = False,
    **options: Any,
) -> None:
    """Write ratings for iMRMC or RJafroc, to check an analysis with them."""
    with _offering_the_command():
        reader_study.export_ratings(source, output, early_look=early_look, **options)
    print(f"Wrote {output}")


@contextmanager
def _offering_the_command() -> Iterator[None]:
    """End a table's open questions with this very command, and the options that it lacks."""
    from reader_study.formats.reading import UnsettledError

    try:
        yield
    except UnsettledError as error:
        raise UnsettledError(error.name, error.questions, ["tiletrial", *sys.argv[1:]]) from error
