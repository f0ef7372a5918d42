"""What spreadsheets hold beside scores: summary rows, calls in words, and codes for no answer."""

from dataclasses import replace

import numpy as np

from reader_study.formats.headers import call_columns, is_scored, varies_within_a_case
from tiletrial_core.errors import InputError
from tiletrial_core.names import NUMBER, fold
from tiletrial_core.roc import auc
from tiletrial_core.scores import SCORE, Scores, true_labels
from tiletrial_core.sheets import Sheet

CALLS_NOTE = (
    "Readers gave calls and no scores, so each AUC is that of a single operating point: the mean "
    "of sensitivity and specificity."
)
_SUMMARIES = ("mean", "average", "median", "sd", "sum", "total", "min", "max")
_MOST_SUMMARY_ROWS = 10
_MOST_PARTLY_SCORED = 0.5
_LEAST_ACCORD = 0.7
_CODES_FOR_NO_ANSWER = (999, 9999, -99, -999, -9999)


def without_footer(sheet: Sheet) -> Sheet:
    """The table without the means and remarks below it."""
    key, rows = sheet.rows.columns.intersection(["reader", "arm", "case"]), sheet.rows
    for _ in range(min(_MOST_SUMMARY_ROWS, len(rows) - 1)):
        last = rows.iloc[-1]
        filled = set(last) - {""}
        is_summary = any(fold(cell).rstrip(":") in _SUMMARIES for cell in filled)
        if not (is_summary or len(filled) == 1):
            break
        if (last[key] != "").all() and fold(last.get("case", "")).rstrip(":") not in _SUMMARIES:
            break
        rows = rows.iloc[:-1]
    return replace(sheet, rows=rows)


def calls_as_scores(sheet: Sheet) -> Sheet | None:
    """For a table of calls, one in which the class that was called scores 1 and the others 0."""
    if "score" in sheet.rows:
        first = sheet.rows["score"][:100]
        if first.str.fullmatch(NUMBER).any() or "score" not in call_columns(sheet):
            return None
        column = "score"
    elif is_scored(sheet) or len(found := call_columns(sheet)) != 1:
        return None
    else:
        (column,) = found
    calls = sheet.names(column)
    keys = calls.map({call: fold(call) for call in calls.dropna().unique()})
    scores = {
        SCORE + name: (keys == name).astype(int).astype(str).mask(calls.isna(), "")
        for name in sorted({*true_labels(sheet), *keys.dropna()})
    }
    return replace(sheet, rows=sheet.rows.drop(columns=column).assign(**scores))


def refuse_other_meanings(sheet: Sheet, scores: Scores) -> None:
    """Refuse cells that would be analysed as something that their author did not mean."""
    _refuse_codes(sheet, scores)
    _refuse_blanks_for_zero(sheet, scores)
    if scores.bare:
        _refuse_confidence_in_a_call(sheet, scores)


def _refuse_codes(sheet: Sheet, scores: Scores) -> None:
    """Among ratings up to 100, a 999 stands for no answer, and would outrank them all."""
    columns = scores.score_columns[1:] if scores.bare else scores.score_columns
    values = scores.rows[columns].to_numpy()
    beyond = (values < 0) | (values > 100)
    if beyond.any() and np.isin(values[beyond], _CODES_FOR_NO_ANSWER).all():
        row, column = np.argwhere(beyond)[0]
        raise sheet.error(
            scores.rows.index[row],
            f"the score is {values[row, column]:g}, and all real ones are from 0 to 100. If it "
            "means no answer, empty those cells.",
        )


def _refuse_blanks_for_zero(sheet: Sheet, scores: Scores) -> None:
    blank = scores.rows[scores.score_columns].isna()
    partly = blank.any(axis="columns") & ~blank.all(axis="columns")
    if partly.mean() > _MOST_PARTLY_SCORED:
        raise sheet.error(
            partly.idxmax(),
            f"some classes have no score, as in {partly.sum():,} rows. If an empty cell means 0, "
            "write 0. If the read is missing, empty all its scores.",
        )


def _refuse_confidence_in_a_call(sheet: Sheet, scores: Scores) -> None:
    for column in call_columns(sheet):
        if column == "score" or not varies_within_a_case(sheet, column):
            continue
        called = sheet.rows[column].str.lower() == str(scores.positive).lower()
        if auc(called, scores.rows[scores.score_columns[1]]) < _LEAST_ACCORD:
            raise InputError(
                f"{sheet.name}: a high score does not go with calling a case {scores.positive} in "
                f"{column!r}, so it seems to be the confidence in that call. Negate the scores of "
                "the other calls, or remove one of the two columns."
            )
