"""Study codes, and the choice of which columns may leave the study beside them."""

import re
from collections import Counter
from collections.abc import Iterable

import pandas as pd

from reader_study.study.design.protocol import Protocol
from reader_study.study.design.shuffling import shuffled
from tiletrial_core.cases import cluster_column
from tiletrial_core.errors import InputError
from tiletrial_core.names import name_key
from tiletrial_core.scores.search import Search

PRIVATE_COLUMNS = ("image", "source", "slide", "patient", "x", "y", "extent", "slide_checksum")
_OURS = ("case", "label", "mpp", "seen", "label_basis", "_practice", "_half", *PRIVATE_COLUMNS)
# These mean something else in a score table, or are figures of quality.
_RESERVED = r"reader(_.*)?|score(_.*)?|advice_.*|arm|modality|treatment|truth|kind|repeat|position|"
_RESERVED += "seconds|explanation|simulated|synthetic|checksum|tissue|sharpness|nuclei|"
_RESERVED += "label_fraction|label_source|slide_label|filters|rehearsal|unfamiliar|"
_RESERVED += "question|answer|advice|deferred|reference_panel|"
_RESERVED += "|".join(Search._fields)
_MAX_LEVELS = 12
_LIKE_A_RECORD_NUMBER = r"\d{3}|[/\\@]"


def codes(prefix: str, names: Iterable[str], salt: str) -> dict[str, str]:
    """Number names in an order that only someone who knows the salt can retrace."""
    order = shuffled(sorted(set(names) - {""}), salt, prefix)
    width = max(2, len(str(len(order))))
    return {"": ""} | {name: f"{prefix}{place:0{width}}" for place, name in enumerate(order, 1)}


def reader_codes(names: list[str], salt: str) -> list[str]:
    """Three random digits, since an R2 would be taken for the protocol's second reader."""
    taken = {name.upper() for name in names}
    drawn = shuffled((f"R{number}" for number in range(100, 1000)), salt, "readers")
    return [code for code in drawn if code not in taken][: len(names)]


def subgroups(cases: pd.DataFrame, protocol: Protocol, source: str) -> list[str]:
    """The user's columns that are exported with the results."""
    theirs = cases.columns.difference(list(_OURS), sort=False)
    theirs = theirs[~theirs.map(name_key).astype(str).str.fullmatch(_RESERVED)]
    if (named := protocol.subgroups) is None:
        places = [x for each in protocol.questions for x in (each.truth, each.advice) if x]
        used = {name_key(place.column or "") for place in places if not place.file}
        used |= {name_key(question.name) for question in protocol.questions}
        if protocol.labelling:
            # An earlier panel's reference would pass for this one's.
            used |= {name_key(x.removesuffix("_basis")) for x in theirs if x.endswith("_basis")}
        used |= {f"{name}_basis" for name in used}
        return [x for x in theirs if name_key(x) not in used and _identifies_nobody(cases, x)]
    columns = {name_key(column): column for column in theirs}
    for name in named:
        if name_key(name) not in columns:
            raise InputError(
                f"{source}: the case table has no column {name!r} to use as a subgroup. "
                f"It has: {', '.join(theirs) or 'none'}."
            )
    return [columns[name_key(name)] for name in named]


def reader_attributes(protocol: Protocol) -> set[str]:
    """The readers' keys that coded results include: ours, those named, and shared ones."""
    values = Counter(pair for reader in protocol.everyone for pair in reader.attributes.items())
    identifying = {
        key
        for (key, value), sharing in values.items()
        if not isinstance(value, bool)
        and (sharing < 2 or re.search(_LIKE_A_RECORD_NUMBER, str(value)))
    }
    wanted = {"board_certified", "years", *map(name_key, protocol.reader_subgroups)}
    return {key for key, _ in values if key in wanted or key not in identifying}


def _identifies_nobody(cases: pd.DataFrame, column: str) -> bool:
    """Few values, each shared by several patients, and none that looks like a record number."""
    filled = cases[cases[column] != ""]
    sharing = filled.groupby(column)[cluster_column(cases) or "case"].nunique()
    return bool(
        2 <= len(sharing) <= _MAX_LEVELS
        and sharing.min() >= 2
        and not sharing.index.str.contains(_LIKE_A_RECORD_NUMBER).any()
    )
