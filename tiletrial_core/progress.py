"""Progress of long work, on standard error."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

Advance = Callable[[int], None]

_SECONDS_BETWEEN_LOG_LINES = 15


@contextmanager
def progress(description: str, total: int) -> Iterator[Advance]:
    """Yield a function to call with the number of newly finished steps.

    A terminal gets a live bar; a log file gets a plain line now and then.
    """
    if not sys.stderr.isatty():
        yield _log_lines(description, total)
        return

    from rich.console import Console
    from rich.markup import escape
    from rich.progress import MofNCompleteColumn, Progress

    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(escape(description), total=total)
        yield lambda steps: bar.advance(task, steps)


def note(message: str) -> None:
    """Tell the user something in passing, apart from the result on standard output."""
    print(message, file=sys.stderr)


def _log_lines(description: str, total: int) -> Advance:
    done = 0
    last_line = time.monotonic()

    def advance(steps: int) -> None:
        nonlocal done, last_line
        done += steps
        if time.monotonic() - last_line >= _SECONDS_BETWEEN_LOG_LINES:
            last_line = time.monotonic()
            note(f"{description}: {done:,} of {total:,}")

    return advance
