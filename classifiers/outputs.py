"""Output folders that one run at a time writes, and can come back to."""

import hashlib
import io
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, redirect_stderr
from pathlib import Path
from typing import Any

import pandas as pd
from filelock import FileLock, Timeout

from tiletrial_core.errors import InputError
from tiletrial_core.folders import PathLike, claim_folder, replacing
from tiletrial_core.report import Document, to_html
from tiletrial_core.sheets import write_csv

REPORT_FILE = "report.html"


@contextmanager
def sole_use(output: PathLike, kind: str, format_version: int) -> Iterator[Path]:
    """Claim an output folder, and keep a second run out of it meanwhile."""
    folder = claim_folder(output, kind, format_version)
    try:
        held = FileLock(folder / ".lock").acquire(blocking=False)
    except Timeout as error:
        raise InputError(f"Another run is writing to {folder}. Wait, or choose another.") from error
    with held:
        yield folder


def fingerprint(*facts: object) -> str:
    """A name for saved work, which changes whenever that work would."""
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:16]


def quietly(quiet: bool, function: Callable[..., Any], *arguments: Any) -> Any:
    """Call a function in a worker. Several workers' progress bars would overwrite each other."""
    with redirect_stderr(io.StringIO()) if quiet else nullcontext():
        return function(*arguments)


def write_report(document: Document, folder: Path) -> None:
    with replacing(folder / REPORT_FILE) as temporary:
        temporary.write_text(to_html(document), encoding="utf-8")


def write_if_any(rows: pd.DataFrame | None, path: Path) -> None:
    """Write a table that not every run has, and leave no earlier run's in its place."""
    if rows is None or rows.empty:
        path.unlink(missing_ok=True)
    else:
        write_csv(rows, path)
