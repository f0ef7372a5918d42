"""`train`, `compare` and `predict`."""

from pathlib import Path
from typing import Annotated

import typer

import classifiers

app = typer.Typer()

Cases = Annotated[
    Path, typer.Argument(metavar="CASES", help="A case table, or a folder of class folders.")
]
Output = Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="Where to write.")]
Epochs = Annotated[int | None, typer.Option(metavar="N", help="Passes over the training cases.")]
Seed = Annotated[int, typer.Option(metavar="N", help="Decides the splits and all other chance.")]
Folds = Annotated[
    int | None,
    typer.Option(metavar="K", help="Test every case once, in K folds. 1 makes a single split."),
]
SplitBy = Annotated[
    str | None,
    typer.Option(
        metavar="patient|tile",
        help="By default a patient, or else a slide, stays on one side. 'tile' lets them leak.",
    ),
]
Explain = Annotated[
    bool, typer.Option("--explain", help="Add Grad-CAM pictures, named in the score table.")
]


@app.command()
def train(
    cases: Cases,
    output: Output,
    recipe: Annotated[
        str | None,
        typer.Option(
            metavar="NAME_OR_FILE",
            help="default, finetune, paper, tiny or a TOML file. "
            "Without it, --optimizer or --epochs selects finetune.",
        ),
    ] = None,
    model: Annotated[
        str | None,
        typer.Option(
            metavar="M",
            help="vgg16, resnet18, resnet50, dinov2-small, dinov2-base, a name on huggingface.co, "
            "or a folder of weights.",
        ),
    ] = None,
    optimizer: Annotated[
        str | None, typer.Option(metavar="sam|sgdm", help="How to fine-tune.")
    ] = None,
    epochs: Epochs = None,
    seed: Seed = 0,
    folds: Folds = None,
    split_by: SplitBy = None,
    explain: Explain = False,
) -> None:
    """Train a classifier and test it on patients it has not met. Run it again to resume."""
    result = classifiers.train(
        cases,
        output,
        recipe,
        model=model,
        optimizer=optimizer,
        epochs=epochs,
        seed=seed,
        folds=folds,
        split_by=split_by,
        explain=explain,
    )
    print(result.summary())
