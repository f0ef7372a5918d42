"""When two spellings name one patient or slide, as far as leakage is concerned."""

import re
import unicodedata

import pandas as pd

_EMPTY_DECIMALS = re.compile(r"(?<=\d)[.,]0+$")
_PARTS = re.compile(r"\d+|[^\d\s_.,/#\-‐–]+")


def identifier(name: str) -> str:
    """The key of `0001`, `1` and `1.0`, or of `P-07` and `p7`. `1-11` and `11-1` stay apart.

    It errs towards joining: two patients taken for one cost a case, and the reverse is a leak.
    """
    plain = unicodedata.normalize("NFKC", name).strip().casefold()
    parts = _PARTS.findall(_EMPTY_DECIMALS.sub("", plain))
    return " ".join(part.lstrip("0") or "0" for part in parts) or plain


def whole_number(label: str) -> str:
    """A label without the `.0` that pandas and R give the numbers of a column with gaps.

    >>> whole_number("2.0"), whole_number("2.5"), whole_number("WHO 2.0")
    ('2', '2.5', 'WHO 2.0')
    """
    return match[1] if (match := re.fullmatch(r"(\d+)[.,]0", label)) else label


def identifiers(names: pd.Series) -> pd.Series:
    return names.map({name: identifier(name) for name in names.unique()}).astype(str)
