"""What people call the columns of a table of ratings."""

from collections.abc import Collection, Mapping

import pandas as pd

from reader_study.statistics.arms import assistance_of
from tiletrial_core.errors import InputError
from tiletrial_core.names import fold, id_aliases, without_unit
from tiletrial_core.scores import ALIASES, KNOWN_COLUMNS, SCORE, true_labels
from tiletrial_core.sheets import NO_VALUE, Sheet
from tiletrial_core.wording import few

_READERS = ("pathologist", "rater", "observer", "radiologist", "clinician", "dentist", "doctor")
_TRUTHS = (
    *("ground_truth", "groundtruth", "gold_standard", "reference_standard", "true_class"),
    *("true_label", "true_diagnosis", "reference_diagnosis"),
)
_SYNONYMS = {
    **id_aliases("reader", *_READERS),
    **dict.fromkeys(_TRUTHS, "truth"),
    **dict.fromkeys(("reading_mode", "reading_condition"), "arm"),
}
# These mean other things in other tables, so they count only where the cells bear them out.
_PERHAPS_CASE = id_aliases("case", "tile", "image")
_PERHAPS_ARM = ("condition", "mode", "assistance", "ai")
PERHAPS_TRUTH = ("diagnosis", "final_diagnosis", "reference", "label", "class")
_PERHAPS_SCORE = ("rating", "probability", "likelihood", "confidence")
PERHAPS = (*_PERHAPS_CASE, *_PERHAPS_ARM, *PERHAPS_TRUTH, *_PERHAPS_SCORE)


def aliases(columns: Mapping[str, str]) -> dict[str, str]:
    """The column that each header stands for. `columns` has the user's word on it, which wins."""
    for role in columns:
        if fold(role) not in KNOWN_COLUMNS and not fold(role).startswith(SCORE):
            raise InputError(
                f"--column names {role!r}. Write ROLE=HEADER, where the role is score_<class> or "
                f"one of: {', '.join(KNOWN_COLUMNS)}."
            )
    chosen = {fold(header): fold(role) for role, header in columns.items()}
    # First for its place, since the earliest alias wins, and last for its value.
    return chosen | ALIASES | _SYNONYMS | chosen


def check_chosen(sheet: Sheet, columns: Mapping[str, str]) -> None:
    for role, header in columns.items():
        found = sheet.aliased.get(fold(role), role if fold(role) in sheet.rows else "")
        if fold(found) != fold(header):
            raise InputError(
                f"{sheet.name}: --column cannot make {header!r} the {role}. It must be in the "
                f"header, and no column may be called {role!r}: {few(sheet.rows.columns, 20)}."
            )


def adopt_likely_columns(sheet: Sheet) -> None:
    """Give `Condition`, `Diagnosis` and the like their roles, where they can have no other."""

    def likely(role: str, words: tuple[str, ...] | dict[str, str]) -> str | None:
        found = [name for name in sheet.rows if without_unit(fold(name)) in words]
        return found[0] if len(found) == 1 and role not in sheet.rows else None

    if header := likely("case", _PERHAPS_CASE):
        adopt(sheet, header, "case")
    if "case" not in sheet.rows:
        return
    if (header := likely("arm", _PERHAPS_ARM)) and varies_within_a_case(sheet, header):
        adopt(sheet, header, "arm")
    if header := likely("truth", PERHAPS_TRUTH):
        # With one read of each case, a diagnosis may as well be the reader's own.
        reread = sheet.rows["case"].duplicated().any()
        if (reread or _has_rater_columns(sheet)) and not varies_within_a_case(sheet, header):
            adopt(sheet, header, "truth")
    # Beside a call, a confidence is likely to be in that call, and not in the positive class.
    header = likely("score", _PERHAPS_SCORE)
    if header and not (is_scored(sheet) or call_columns(sheet)):
        adopt(sheet, header, "score")


def adopt(sheet: Sheet, header: str, role: str) -> None:
    sheet.rows = sheet.rows.rename(columns={header: role})
    sheet.aliased[role] = header


def readings(sheet: Sheet) -> list[str]:
    """A note on the headers whose meaning was not plain."""
    unplain = [
        f"“{header}” as the {role}"
        for role, header in sheet.aliased.items()
        if not fold(header).startswith((role, "modality", "treatment"))
    ]
    return [f"Columns were read thus: {', '.join(unplain)}."] if unplain else []


def other_columns(sheet: Sheet) -> list[str]:
    return [column for column in sheet.rows if column not in KNOWN_COLUMNS]


def is_scored(sheet: Sheet) -> bool:
    """Whether the table has a `score`, or columns for classes."""
    labels = true_labels(sheet)
    return any(
        key.removeprefix(SCORE) in labels
        or (key.partition("_")[0] == "score" and assistance_of(key) is None)
        for key in map(without_unit, map(fold, sheet.rows))
    )


def call_columns(sheet: Sheet) -> list[str]:
    """The columns that mostly name one of the true classes, and do not merely repeat the truth."""
    labels = true_labels(sheet)
    return [
        column
        for column in sheet.rows.columns.intersection(["score", *other_columns(sheet)])
        if labels
        and _share_among(sheet.rows[column], labels) > 0.8
        and not (sheet.rows[column].str.lower() == sheet.rows["truth"].str.lower()).all()
    ]


def _share_among(cells: pd.Series, labels: Collection[str]) -> float:
    counts = cells[~cells.isin(NO_VALUE)].value_counts()
    commonest = counts.head(1000).items()  # Classes have few spellings, and scores very many.
    return sum(n for cell, n in commonest if fold(str(cell)) in labels) / max(counts.sum(), 1)


def varies_within_a_case(sheet: Sheet, column: str) -> bool:
    cells = sheet.names(column)
    return bool(cells.groupby(sheet.rows["case"]).nunique().max() > 1)


def _has_rater_columns(sheet: Sheet) -> bool:
    names = set(map(fold, sheet.rows))
    return (
        len(other_columns(sheet)) > 2 and not is_scored(sheet) and not names & {"reader", "image"}
    )
