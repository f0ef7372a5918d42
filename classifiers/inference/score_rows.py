"""A model's probabilities as rows of the score table."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
import pandas as pd

from classifiers.data.identifiers import whole_number
from tiletrial_core.names import name_key
from tiletrial_core.scores import KEY, SCORE

ARM = "standalone"
# True, false or unknown: one mark for each case, or one for all.
Marks: TypeAlias = pd.arrays.BooleanArray | np.ndarray | Sequence[bool | None] | bool | None

_DECIMALS = 9
# A case table's own columns travel along, unless a score table would read them as its own.
_STAY_BEHIND = {*KEY, "image", "kind", "truth", "seen", "explanation", "position", "seconds"}
_STAY_BEHIND |= {"score", "modality", "treatment", "checksum", "unfamiliar", "overlay"}


def score_rows(
    cases: pd.DataFrame,
    probabilities: np.ndarray,
    classes: Sequence[str],
    reader: str,
    seen: Marks,
    explanations: Sequence[str] | None = None,
    unfamiliar: Marks = None,
) -> pd.DataFrame:
    """One row for each case. A label that is none of the classes is kept, but is no `truth`."""
    labels = cases.get("label", pd.Series("", cases.index))
    spelling = {name_key(spell(x)): x for spell in (whole_number, str) for x in classes}
    keys = {label: (name_key(label), name_key(whole_number(label))) for label in labels.unique()}
    truth = labels.map({x: spelling.get(a) or spelling.get(b, "") for x, (a, b) in keys.items()})
    rows = pd.DataFrame(
        {"reader": reader, "arm": ARM, "case": cases["case"], "kind": "model", "truth": truth}
    )
    rows[[SCORE + name for name in classes]] = probabilities.round(_DECIMALS)
    rows["seen"] = pd.Series(seen, rows.index, "boolean")
    rows["unfamiliar"] = pd.Series(unfamiliar, rows.index, "boolean")
    if explanations is not None:
        rows["explanation"] = explanations
    behind = _STAY_BEHIND | ({"label"} if ((truth == "") == (labels == "")).all() else set())
    along = [
        name
        for name in cases
        if name_key(name) not in behind and not name_key(name).startswith(SCORE)
    ]
    return pd.concat([rows, cases[along]], axis=1)
