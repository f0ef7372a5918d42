"""Names in tables: how they are compared and kept as text. Light enough for any command."""

import re
import unicodedata

CASES_FILE = "cases.csv"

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
