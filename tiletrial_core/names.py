"""Names that people type, compared the way people read them."""

import re
import unicodedata

_GAPS = re.compile(r"[\s_]+|(?<=\w)-(?=\w)")


def fold(text: str) -> str:
    """The key under which `Low risk`, `low-risk` and `LOW_RISK` are one name, but not `HER2-`."""
    return _GAPS.sub("_", unicodedata.normalize("NFC", text).strip().casefold())
