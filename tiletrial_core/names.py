"""The names that stages agree on, and how names are compared. Light enough for any command."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

from tiletrial_core.errors import InputError
from tiletrial_core.wording import few

CASES_FILE, SCORES_FILE, REPORT_FILE = "cases.csv", "scores.csv", "report.html"
UNAIDED, AIDED = "unaided", "aided"
YES, NO = ("1", "1.0", "true", "yes", "y"), ("0", "0.0", "false", "no", "n")
# The kinds of folder that `serve` and `predict` tell apart before they load anything.
MODEL, ENSEMBLE, SELF_EXAM_MODEL = "model", "ensemble", "self-examination model"

NUMBER = r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?"
# How a cell starts that a spreadsheet would run, or that `inert` has already made text.
FORMULA = r"'*[=+\-@\t\r]"

_GAPS = re.compile(r"[\s_]+|(?<=\w)-(?=\w)")


def fold(text: str) -> str:
    """The key under which `Low risk`, `low-risk` and `LOW_RISK` are one name, but not `HER2-`."""
    return _GAPS.sub("_", unicodedata.normalize("NFC", text).strip().casefold())


def inert(text: str) -> str:
    """A CSV cell that no spreadsheet will run. Our table reader takes the apostrophe off again."""
    return "'" + text if re.match(FORMULA, text) and not re.fullmatch(NUMBER, text) else text


def any_yes(cells: Iterable[str]) -> bool:
    """Whether a column such as `synthetic` marks its table."""
    return any(cell.lower() in YES for cell in set(cells))


def choose(wanted: str, names: Sequence[str], what: str, table: str) -> str:
    """The one of `names` that a user means, whatever its case and spacing."""
    for name in names:
        if fold(name) == fold(wanted):
            return name
    raise InputError(f"{table} has no {what} {wanted!r}. Choose one of: {few(names, 40)}.")
