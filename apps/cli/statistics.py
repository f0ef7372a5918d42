"""`tiletrial analyze`, `tiletrial power` and `tiletrial export`."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

app = typer.Typer()


def _option(metavar: str | None, text: str, panel: str) -> Any:
    return typer.Option(metavar=metavar, help=text, rich_help_panel=panel)


_TABLE, _METHOD, _SIZE, _ASSUMED = "Reading the table", "Method", "Size", "Without a pilot"

Source = Annotated[
    Path,
    typer.Argument(
        metavar="SCORES_OR_STUDY",
        help="A score table, an iMRMC or RJafroc file, or a study's folder.",
    ),
]
ClusterBy = Annotated[
    str | None,
    _option("COLUMN|none", "What groups cases. By default patient, else slide.", _METHOD),
]
Fixed = Annotated[
    Literal["none", "readers", "cases"],
    _option(None, "Conclude about just these readers, or just these cases.", _METHOD),
]
Primary = Annotated[
    str | None, _option("ENDPOINT", "The primary endpoint, if not the (macro) AUC.", _METHOD)
]
Reference = Annotated[
    str | None, _option("ARM", "The arm to compare with: unaided, else the first.", _TABLE)
]
Positive = Annotated[str | None, _option("CLASS", "The class that a high score means.", _TABLE)]
Threshold = Annotated[
    float | None, _option("SCORE", "The score from which a case is called positive.", _TABLE)
]
Standalone = Annotated[
    list[str] | None, _option("READER", "A reader that is a model. May be repeated.", _TABLE)
]
EarlyLook = Annotated[
    bool, typer.Option("--early-look", help="Use a study that is still open. This is recorded.")
]


@app.command()
def analyze(
    source: Source,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="DIR", help="Folder for the report.")
    ],
    cluster_by: ClusterBy = None,
    covariance: Annotated[
        Literal["jackknife", "delong"],
        _option(None, "DeLong's needs independent cases and a fully crossed design.", _METHOD),
    ] = "jackknife",
    normalize: Annotated[
        Literal["none", "sum", "softmax"],
        _option(None, "Rescale each read's class scores before ranking.", _METHOD),
    ] = "none",
    fixed: Fixed = "none",
    primary: Primary = None,
    margin: Annotated[
        float | None, _option("LOSS", "Also test non-inferiority at this margin.", _METHOD)
    ] = None,
    reference: Reference = None,
    positive: Positive = None,
    threshold: Threshold = None,
    standalone: Standalone = None,
    markers: Annotated[
        str, _option("A,B", "In a table with a row for each case, the columns to compare.", _TABLE)
    ] = "",
    early_look: EarlyLook = False,
) -> None:
    """Analyse ratings, and write the report as HTML, PDF, xlsx, SVG and JSON."""
    import reader_study
    from tiletrial_core.progress import note

    result = reader_study.analyze(
        source,
        cluster_by=cluster_by,
        covariance=covariance,
        normalize=normalize,
        fixed=fixed,
        reference=reference,
        positive=positive,
        threshold=threshold,
        standalone=standalone or (),
        markers=markers.split(",") if markers else (),
        primary=primary,
        margin=margin,
        early_look=early_look,
    )
    result.write(output)
    print(result.finding)
    for caution in [*result.values["notes"], *result.values["cautions"]]:
        note(f"Note: {caution}")
    print(f"Report: {output / 'report.html'}")


@app.command()
def power(
    pilot: Annotated[
        Path | None, typer.Argument(metavar="[PILOT]", help="Ratings, as for analyze.")
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="DIR", help="Folder for the plot and report."),
    ] = None,
    readers: Annotated[int | None, _option("N", "Readers.", _SIZE)] = None,
    cases: Annotated[int | None, _option("N", "Independent cases.", _SIZE)] = None,
    slides: Annotated[int | None, _option("N", "Slides, or other clusters.", _SIZE)] = None,
    tiles: Annotated[int | None, _option("N", "Tiles from each slide.", _SIZE)] = None,
    effect: Annotated[
        float | None, _option("D", "The true difference. By default the pilot's.", _SIZE)
    ] = None,
    target: Annotated[float, _option("POWER", "The power to reach.", _SIZE)] = 0.8,
    auc: Annotated[float | None, _option("A", "The unaided AUC (0.85).", _ASSUMED)] = None,
    prevalence: Annotated[
        float | None, _option("P", "The share of positive cases (0.5).", _ASSUMED)
    ] = None,
    correlations: Annotated[
        tuple[float, float, float] | None,
        _option("R1 R2 R3", "Of errors across arms, readers and both (0.5 0.3 0.2).", _ASSUMED),
    ] = None,
    reader_sd: Annotated[
        float | None, _option("SD", "Of readers' true differences (0.02).", _ASSUMED)
    ] = None,
    slide_correlation: Annotated[
        float | None, _option("R", "Of tiles within a slide (0.1).", _ASSUMED)
    ] = None,
    fixed: Fixed = "none",
    cluster_by: ClusterBy = None,
    primary: Primary = None,
    reference: Reference = None,
    positive: Positive = None,
    threshold: Threshold = None,
) -> None:
    """Size a study. Of readers and cases, or readers, slides and tiles, leave one out."""
    import reader_study

    plan = reader_study.power(
        pilot,
        readers=readers,
        cases=cases,
        slides=slides,
        tiles=tiles,
        effect=effect,
        target=target,
        fixed=fixed,
        auc=auc,
        prevalence=prevalence,
        correlations=correlations,
        reader_sd=reader_sd,
        slide_correlation=slide_correlation,
        cluster_by=cluster_by,
        reference=reference,
        positive=positive,
        primary=primary,
        threshold=threshold,
    )
    if output:
        plan.write(output)
    print(plan)
    print(f"Plot and report: {output / 'report.html'}" if output else "For a plot, add -o DIR.")


@app.command()
def export(
    source: Source,
    output: Annotated[
        Path,
        typer.Option(
            "--output", "-o", metavar="FILE", help="A new .imrmc file, or .xlsx for RJafroc."
        ),
    ],
    positive: Positive = None,
    standalone: Standalone = None,
    early_look: EarlyLook = False,
) -> None:
    """Write ratings for iMRMC or RJafroc, to check an analysis with them."""
    import reader_study

    reader_study.export_ratings(
        source, output, positive=positive, standalone=standalone or (), early_look=early_look
    )
    print(f"Wrote {output}")
