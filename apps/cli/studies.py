"""`tiletrial study ...` and `tiletrial serve`."""

import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from apps.cli.options import EarlyLook, output_option
from tiletrial_core.progress import note

if TYPE_CHECKING:
    from reader_study.study import Study

app = typer.Typer()
study_app = typer.Typer(help="Create and run a reader study.", no_args_is_help=True)
app.add_typer(study_app, name="study")

Folder = Annotated[Path, typer.Argument(metavar="DIR", help="The study's folder.")]
OutputFile = Annotated[Path, output_option("FILE", "File to write.")]
Name = Annotated[str, typer.Argument(metavar="NAME", help="A name or a reader's study code.")]
PublicUrl = Annotated[
    str | None, typer.Option(metavar="URL", help="The address at which readers reach the server.")
]


@study_app.command()
def create(
    protocol: Annotated[Path, typer.Argument(metavar="STUDY.toml", help="The protocol.")],
    output: Annotated[Path, output_option("DIR", "A new folder.")],
    database: Annotated[
        str | None, typer.Option(metavar="URL", help="An empty PostgreSQL database, not SQLite.")
    ] = None,
) -> None:
    """Freeze a protocol and copy its images into a study that stands alone."""
    from reader_study.study import create_study

    study = create_study(protocol, output, database_url=database)
    folder = shlex.quote(str(output))
    print(f"Created {output}. {study.status().summary}.", *study.setup.notes, sep="\n")
    for weakness in study.setup.weaknesses:
        note(f"Warning: {weakness}")
    print(f"Start the server:         tiletrial serve {folder}")
    print(f"Get the readers' links:   tiletrial study invite {folder}")


@study_app.command()
def invite(
    folder: Folder,
    names: Annotated[
        list[str] | None, typer.Argument(metavar="[NAME]...", help="By default, every reader.")
    ] = None,
    role: Annotated[
        Literal["reader", "coordinator", "statistician"] | None,
        typer.Option(help="The role of a new member of staff."),
    ] = None,
    public_url: PublicUrl = None,
) -> None:
    """Print new personal links. Earlier ones keep working until revoked."""
    from reader_study.study.access import is_local

    links = _open(folder).access.links(names or [], role, public_url)
    for name, link in links.items():
        print(f"{name}\t{link}")
    if any(map(is_local, links.values())):
        note("These links work on this machine only. For others, serve with --public-url first.")


@study_app.command()
def revoke(folder: Folder, name: Name) -> None:
    """End a person's links and sign out their devices. Their ratings stay."""
    _open(folder).access.revoke(name)
    print(f"No link of {name}'s works now. `tiletrial study invite` makes a new one.")


@study_app.command()
def withdraw(
    folder: Folder,
    name: Name,
    reason: Annotated[str, typer.Option(help="For the audit trail.")] = "",
    discard: Annotated[
        bool, typer.Option("--discard", help="Leave their ratings out of the results.")
    ] = False,
) -> None:
    """Take a reader off the study, for good."""
    _open(folder).withdraw(name, reason, discard=discard)
    print(f"{name} has withdrawn. Their ratings {'are left out' if discard else 'still count'}.")


@study_app.command()
def status(folder: Folder) -> None:
    """Show each reader's progress, washouts and flags."""
    from rich.console import Console
    from rich.table import Table

    study = _open(folder)
    now = study.status()
    console = Console(markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = 200
    print(f"{study.setup.protocol.title}: {'closed' if now.closed else 'open'}. {now.summary}.")
    for rows in filter(None, (now.reader_rows(), now.flag_rows())):
        table = Table(*rows[0], box=None, pad_edge=False)
        for row in rows:
            table.add_row(*row.values())
        console.print("", table)
    print(f"\nEarly looks: {now.early_looks}. Fingerprint: {now.fingerprint}")


@study_app.command()
def close(folder: Folder) -> None:
    """End all reading, for good, and release the results."""
    study = _open(folder)
    if unfinished := study.status().unfinished:
        print(f"Unfinished, so with missing reads: {', '.join(unfinished)}.")
        if sys.stdin.isatty():
            typer.confirm("Close the study for good?", abort=True)
    study.close()
    print(f"Closed. Keep this fingerprint apart from the study: {study.trail.fingerprint}")


@study_app.command()
def verify(
    folder: Folder,
    fingerprint: Annotated[
        str | None, typer.Option(help="A fingerprint noted earlier, which the trail must hold.")
    ] = None,
) -> None:
    """Check that no audit entry, protocol setting or image was edited or deleted."""
    from reader_study.study import verify_study

    trail = verify_study(folder, fingerprint).trail
    print(f"Intact: {trail.length:,} audit entries, the protocol and every image.")
    print(f"Fingerprint: {trail.fingerprint}")


@study_app.command()
def export(
    folder: Folder,
    output: OutputFile,
    what: Annotated[
        Literal["results", "identified", "key", "audit", "flags"],
        typer.Option(help="Only `identified` and `key` hold real names."),
    ] = "results",
    early_look: EarlyLook = False,
) -> None:
    """Write the ratings, or a labelling study's case table, as CSV."""
    print(*_open(folder).export(output, what, early_look=early_look), f"Wrote {output}", sep="\n")


@study_app.command()
def backup(folder: Folder, output: OutputFile) -> None:
    """Copy the study while readers work: whole as a .zip, or its database as a .sqlite."""
    print(f"Wrote {output}. Fingerprint: {_open(folder).backup(output)}")


@app.command()
def serve(
    folder: Annotated[
        Path | None,
        typer.Argument(
            metavar="[DIR]", help="A study or a model. Without one: uploads and new studies."
        ),
    ] = None,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")] = 8501,
    public_url: PublicUrl = None,
    store: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Phone page: keep the examinations of people who agree."),
    ] = None,
) -> None:
    """Open a study's pages, a photograph model's clinician's page, or oralcam's phone page."""
    from apps.web.server import serve

    serve(folder, host=host, port=port, public_url=public_url, store=store)


def _open(folder: Path) -> "Study":
    from reader_study.study import open_study

    return open_study(folder)
