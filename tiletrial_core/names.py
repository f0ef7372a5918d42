"""The names that stages agree on, and how names are compared. Light enough for any command."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Sequence
from typing import Literal

from tiletrial_core.errors import InputError
from tiletrial_core.wording import few

CASES_FILE, SCORES_FILE, REPORT_FILE = "cases.csv", "scores.csv", "report.html"
UNAIDED, AIDED = "unaided", "aided"
YES, NO = ("1", "1.0", "true", "yes", "y"), ("0", "0.0", "false", "no", "n")
# How R, pandas and spreadsheets write a missing value.
NO_VALUE = ("", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null")
# The kinds of folder that are told apart before any is loaded.
TILE_SET = "tile set"
MODEL, ENSEMBLE, SELF_EXAM_MODEL = "model", "ensemble", "self-examination model"
SLIDE_MODEL, SLIDE_ENSEMBLE = "slide model", "ensemble of slide models"
# In a slide model's table of tiles, the highest evidence for any of several positive classes.
ANY_FINDING = "any finding"
Covariance = Literal["jackknife", "delong"]

NUMBER = r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?"
# How a cell starts that a spreadsheet would run, or that `escape_formula` has already made text.
FORMULA = r"'*[=+\-@\t\r]"

_GAPS = re.compile(r"\.?\s[\s_]*|_[\s_]*|(?<=\w)-(?=\w)")
_HARMLESS = (
    *(*NO, "negative", "neg", "absent", "normal", "healthy", "benign", "control"),
    *("other", "stroma", "background"),
)
# Not every `non-` denies a disease: non-small-cell carcinoma is one.
_DENIAL = re.compile(r"(no|not)_.+|non_?(tumo|cancer|malignan|neoplas|lesion|dysplas|disease).*")
_ID_ENDINGS = (
    "",
    "_id",
    "id",
    "_code",
    "_number",
    "_no",
    "_no.",
    "_nr",
    "_nr.",
    "_#",
    "#",
    "_name",
)


def name_key(text: str) -> str:
    """The key under which `Low risk`, `low-risk` and `LOW_RISK` are one name, but not `HER2-`."""
    if text.isascii() and text.isalnum():  # Most identifiers, of which there are very many.
        return text.lower()
    return _GAPS.sub("_", unicodedata.normalize("NFC", text).strip().casefold())


def escape_formula(text: str) -> str:
    """A CSV cell that no spreadsheet will run. Our table reader takes the apostrophe off again."""
    return "'" + text if re.match(FORMULA, text) and not re.fullmatch(NUMBER, text) else text


def without_unit(header: str) -> str:
    """`Score (0-100)` and `SCC [%]` without their endings. `Score (scc)` stays."""
    return re.sub(r"[\s_]*(?:[(\[][\d\W_]+[)\]]|%)$", "", header)


def id_aliases(column: str, *synonyms: str) -> dict[str, str]:
    """Headers such as `Patient ID` and `Patient No.` for a column, the likeliest first."""
    return {word + ending: column for word in (column, *synonyms) for ending in _ID_ENDINGS}


def sounds_negative(label: str, classes: Iterable[str]) -> bool:
    """Whether one of some classes is named as an absence is: `benign`, `non-tumour`, `0`."""
    key = name_key(label)
    denies_another = key.startswith("non") and key[3:].lstrip("_") in map(name_key, classes)
    return key in _HARMLESS or bool(_DENIAL.fullmatch(key)) or denies_another


def plain_positive(classes: Collection[str]) -> str | None:
    """Of two classes, the one that is positive beyond doubt: the other is named as an absence."""
    present = [label for label in classes if not sounds_negative(label, classes)]
    if len(classes) != 2 or len(present) != 1:
        return None
    key, (absent,) = name_key(present[0]), {*map(name_key, classes)} - {name_key(present[0])}
    if absent in NO:
        return present[0] if key in YES else None
    # `other` beside `normal mucosa` is no absence.
    denied = absent.endswith(key)
    return present[0] if denied or not set(key.split("_")) & set(_HARMLESS) else None


def choose(wanted: str, names: Sequence[str], what: str, table: str) -> str:
    """The one of `names` that a user means, whatever its case and spacing."""
    for name in names:
        if name_key(name) == name_key(wanted):
            return name
    raise InputError(f"{table} has no {what} {wanted!r}. Choose one of: {few(names, 40)}.")
