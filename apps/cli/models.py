"""`embed`, `train`, `compare` and `predict`."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

import classifiers
from apps.cli.declared import with_options
from apps.cli.options import OutputFolder, Scheduler, Workers
from classifiers.features.options import EmbedOptions
from classifiers.options import CompareOptions, PredictOptions, TrainOptions

app = typer.Typer()

Cases = Annotated[
    Path,
    typer.Argument(
        metavar="CASES",
        help="A case table or a folder of class folders. With --sheet: slides, or their features.",
    ),
]


@app.command()
@with_options(EmbedOptions)
def embed(
    slides: Annotated[
        list[Path], typer.Argument(metavar="SLIDES...", help="Slides, or folders of them.")
    ],
    output: OutputFolder,
    *,
    workers: Workers = None,
    scheduler: Scheduler = None,
    **options: Any,
) -> None:
    """Write each slide's tile features to an HDF5 file. Run it again to resume."""
    result = classifiers.embed(slides, output, workers=workers, scheduler=scheduler, **options)
    _finish(result.summary(), result.failures)


@app.command()
@with_options(TrainOptions)
def train(
    cases: Cases,
    output: OutputFolder,
    recipe: Annotated[
        str | None,
        typer.Option(
            metavar="NAME_OR_FILE",
            help="default, finetune, paper, tiny; for slides slides, attention; for photographs "
            "photo, smartphone-hrnet, "
            "photo-triage, photo-triage-resnet18, lesion-features, lesion-cnn; or a TOML file. "
            "Without it, --optimizer or --epochs selects finetune.",
        ),
    ] = None,
    *,
    workers: Workers = None,
    scheduler: Scheduler = None,
    **options: Any,
) -> None:
    """Train a classifier and test it on held-out patients. Run it again to resume."""
    result = classifiers.train(
        cases, output, recipe, workers=workers, scheduler=scheduler, **options
    )
    print(result.summary())


@app.command()
@with_options(CompareOptions)
def compare(
    cases: Cases,
    output: OutputFolder,
    recipe: Annotated[
        str | None,
        typer.Option(
            metavar="NAME_OR_FILE",
            help="The settings, and the grid to start from. Default: paper; with --sheet, slides.",
        ),
    ] = None,
    *,
    workers: Workers = None,
    scheduler: Scheduler = None,
    **options: Any,
) -> None:
    """Compare networks, optimisers and schedules over folds and seeds. Run it again to resume."""
    result = classifiers.compare(
        cases, output, recipe, workers=workers, scheduler=scheduler, **options
    )
    print(result.summary())
    raise typer.Exit(1 if result.failures else 0)


@app.command()
def ensemble(
    models: Annotated[
        list[Path], typer.Argument(metavar="MODEL_DIR...", help="Models with the same splits.")
    ],
    output: OutputFolder,
) -> None:
    """Average trained models, and test them against each other. `predict` takes the result."""
    print(classifiers.ensemble(models, output).summary())


@app.command()
@with_options(PredictOptions)
def predict(
    model: Annotated[
        Path, typer.Argument(metavar="MODEL_DIR", help="What `train` or `ensemble` wrote.")
    ],
    inputs: Annotated[
        list[Path],
        typer.Argument(
            metavar="INPUT...", help="A case table, images, slides or features, or their folder."
        ),
    ],
    output: OutputFolder,
    *,
    workers: Workers = None,
    scheduler: Scheduler = None,
    **options: Any,
) -> None:
    """Score cases or slides. Slides also get overlays and, given labels, a validation report."""
    result = classifiers.predict(
        model, inputs, output, workers=workers, scheduler=scheduler, **options
    )
    _finish(result.summary(), result.failures)


def _finish(summary: str, failures: list[str]) -> None:
    print(summary)
    for failure in failures:
        print(f"Failed: {failure}", file=sys.stderr)
    raise typer.Exit(1 if failures else 0)
