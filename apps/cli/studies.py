"""`tiletrial study ...` and `tiletrial serve`."""

import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from apps.cli.declared import with_options
from apps.cli.options import EarlyLook, output_option
from apps.cli.process import starting_up
from reader_study.study.amendments.options import Changes, refuse_frozen
from tiletrial_core.errors import InputError
from tiletrial_core.progress import note

if TYPE_CHECKING:
    from reader_study.study import Study

app = typer.Typer()
study_app = typer.Typer(help="Create and run a reader study.", no_args_is_help=True)
app.add_typer(study_app, name="study")

Folder = Annotated[Path, typer.Argument(metavar="DIR", help="The study's folder.")]
OutputFile = Annotated[Path, output_option("FILE", "File to write.")]
Name = Annotated[str, typer.Argument(metavar="NAME", help="A name or a reader's study code.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace whatever file is there.")]
Yes = Annotated[bool, typer.Option("--yes", help="Do not ask first.")]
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
    rehearsal: Annotated[
        bool,
        typer.Option("--rehearsal", help="A trial run for today: stand-in readers, no washout."),
    ] = False,
) -> None:
    """Freeze a protocol and copy its images into a study that stands alone."""
    from reader_study.study import create_study
    from reader_study.study.design.review import review

    study = create_study(protocol, output, database_url=database, rehearsal=rehearsal)
    folder = shlex.quote(str(output))
    mark = " (simulated)" * study.setup.protocol.simulated
    print(f"Created {output}: {study.setup.protocol.title}{mark}.", *review(study.setup), sep="\n")
    for weakness in study.setup.weaknesses:
        note(f"Warning: {weakness}")
    print(f"Start the server:         tiletrial serve {folder}")
    print(f"Get the readers' links:   tiletrial study invite {folder}")
    if rehearsal:
        print(f"Simulate the readers:     tiletrial study simulate {folder}")
    print(f"Undo this:                tiletrial study delete {folder}")


@study_app.command()
def simulate(
    folder: Folder, seed: Annotated[int, typer.Option(min=0, help="For the readers' noise.")] = 0
) -> None:
    """Let simulated readers give every answer that is due in a rehearsal."""
    from reader_study.simulated_readers import simulate_readers

    study = _open(folder)
    before = study.answer_count
    simulate_readers(study, seed)
    print(f"Simulated {study.answer_count - before:,} answers. They show nothing about the model.")


@study_app.command()
def delete(folder: Folder, yes: Yes = False) -> None:
    """Remove a study that holds no answer, or a rehearsal."""
    study = _open(folder)
    if study.deletable and not yes:
        _confirm(f"Delete {study.setup.protocol.title!r}, and end all its links?")
    study.delete()
    print(f"Deleted the study in {folder}.")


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
@with_options(Changes)
def amend(
    folder: Folder,
    *,
    endpoint: Annotated[
        str | None,
        typer.Option(
            "--primary-endpoint",
            "--primary",
            "--primary-question",
            "--co-primary",
            "--margin",
            hidden=True,
        ),
    ] = None,
    **changes: Any,
) -> None:
    """Add or replace a reader, exclude a case, correct a reference or reword the instructions.

    Each is recorded with its reason, and printed in the report. The primary endpoint is frozen.
    """
    if endpoint is not None:
        refuse_frozen(["primary_endpoint"])
    study = _open(folder)
    known = set(study.setup.readers)
    made = study.amend(**changes)
    print(*(amendment.text for amendment in made), sep="\n")
    for code, reader in study.setup.readers.items():
        if code not in known:
            command = shlex.join(["tiletrial", "study", "invite", str(folder), reader.name])
            print(f"Get the link for {code}: {command}")
    if made[0].unblinded:
        note(f"Warning: the report will say that this was done {made[0].stage}.")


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
    amendments = [amendment.row() for amendment in study.amendments()]
    for rows in filter(None, (now.reader_rows(), now.flag_rows(), amendments)):
        table = Table(*rows[0], box=None, pad_edge=False)
        for row in rows:
            table.add_row(*row.values())
        console.print("", table)
    for sentence in study.clock_notes():
        note(f"Warning: {sentence}")
    print(f"\nEarly looks: {now.early_looks}. Fingerprint: {now.fingerprint}")


@study_app.command()
def close(folder: Folder, yes: Yes = False) -> None:
    """End all reading, for good, and release the results."""
    study = _open(folder)
    now = study.status()
    if not now.closed:
        if now.unfinished:
            print(f"Unfinished, so with missing reads: {', '.join(now.unfinished)}.")
            if not yes:
                _confirm("Close the study for good?")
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

    study = verify_study(folder, fingerprint)
    print(f"Intact: {study.trail.length:,} audit entries, the protocol and every image.")
    for sentence in study.clock_notes():
        print(f"Warning: {sentence}")
    print(f"Fingerprint: {study.trail.fingerprint}")


@study_app.command()
def export(
    folder: Folder,
    output: OutputFile,
    what: Annotated[
        Literal["results", "identified", "tracks", "texts", "key", "flags", "audit", "full-audit"],
        typer.Option(help="Only `results`, `tracks` and `audit` hold no real names or comments."),
    ] = "results",
    early_look: EarlyLook = False,
    overwrite: Overwrite = False,
) -> None:
    """Write the ratings, or a labelling study's case table (as a .zip, with its images)."""
    notes = _open(folder).export(output, what, early_look=early_look, overwrite=overwrite)
    print(*notes, f"Wrote {output}", sep="\n")


@study_app.command()
def backup(folder: Folder, output: OutputFile, overwrite: Overwrite = False) -> None:
    """Copy the study while readers work: whole as a .zip, or its database as a .sqlite."""
    print(f"Wrote {output}. Fingerprint: {_open(folder).backup(output, overwrite=overwrite)}")


@study_app.command()
def relocate(folder: Folder) -> None:
    """Say that a PostgreSQL study has moved here from another disk or machine."""
    from reader_study.study import relocate_study

    print(f"The study now lives in {relocate_study(folder).folder}.")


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
    data: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Tables and slides that coordinators may use in studies."),
    ] = None,
) -> None:
    """Open a study's pages, a photograph model's clinician's page, or oralcam's phone page."""
    with starting_up():
        from apps.web.server import serve

    serve(folder, host=host, port=port, public_url=public_url, store=store, data=data)


def _confirm(question: str) -> None:
    if not sys.stdin.isatty():
        raise InputError(
            f"{question} There is no terminal to ask in, so pass --yes if you mean it."
        )
    typer.confirm(question, abort=True)


def _open(folder: Path) -> "Study":
    with starting_up():
        from reader_study.study import open_study

        return open_study(folder)
