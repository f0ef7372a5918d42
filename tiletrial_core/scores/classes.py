"""Which classes a table's columns score, and which of two is positive."""

import contextlib
import shlex
from difflib import get_close_matches

import pandas as pd

from tiletrial_core.errors import InputError
from tiletrial_core.names import NO, YES, choose, fold, sounds_negative, without_unit
from tiletrial_core.scores.table import ADVICE, KNOWN_COLUMNS, SCORE, Scores
from tiletrial_core.sheets import NO_VALUE, Sheet
from tiletrial_core.wording import few

_UNSETTLED = ("?", "-", "–", "pending", "tbd", "unknown", "missing")


def true_labels(sheet: Sheet) -> dict[str, str]:
    """The truth labels as they are spelt, by their folded form."""
    typed = sheet.rows["truth"].unique() if "truth" in sheet.rows else []
    return {fold(label): label for label in typed if label not in NO_VALUE}


def class_columns(sheet: Sheet) -> dict[str, str]:
    """The class that each score column speaks for, as its header spells it."""
    header, labels = sheet.rows.columns, true_labels(sheet)
    prefixed = {
        column: _class_name(column[len(SCORE) :].strip(" _"), labels)
        for column in header
        if fold(column).startswith(SCORE)
    }
    if "score" in header:
        matching = {column: name for column, name in prefixed.items() if fold(name) in labels}
        return matching if len(matching) > 1 else {}
    named = [column for column in header if fold(_class_name(column, labels)) in labels]
    columns = prefixed or {
        column: _class_name(column, labels) for column in _with_absent_classes(sheet, named)
    }
    if not columns:
        # Without the truth, columns that are named after classes cannot be told from others.
        also = "" if "truth" in header else "no 'truth' column, "
        raise InputError(
            f"{sheet.name} has {also}no 'score' column and no 'score_<class>' columns; "
            f"its header is: {', '.join(header[:20])}. Add or rename those columns."
        )
    return columns


def _class_name(header: str, labels: dict[str, str]) -> str:
    return without_unit(header) if fold(without_unit(header)) in labels else header


def _with_absent_classes(sheet: Sheet, named: list[str]) -> list[str]:
    """Columns named after true classes, and those of classes that no case happens to have.

    Nothing names the latter, but they show by taking their part of each read's total.
    """
    columns = list(named)
    others = sheet.rows.columns.drop([*named, *KNOWN_COLUMNS], errors="ignore") if named else []
    for column in others:
        if fold(column).startswith((ADVICE, "reader_")):
            continue
        with contextlib.suppress(InputError):
            total = pd.Series(sum(map(sheet.numbers, columns)))
            if (total + sheet.numbers(column)).var() < 0.75 * total.var():
                columns.append(column)
    return [column for column in sheet.rows if column in columns]


def with_class_scores(sheet: Sheet, columns: dict[str, str], positive: str | None) -> Scores:
    rows, labels = sheet.rows, true_labels(sheet)
    # Where header and truth disagree on a spelling, neither wins, so both give one result.
    classes = {
        fold(name): name if labels.get(fold(name), name) == name else fold(name)
        for name in columns.values()
    }
    for key, label in labels.items():
        if key not in classes:
            raise sheet.error(
                (rows["truth"] == label).idxmax(),
                f"truth {label!r} has no score column; the classes are "
                f"{', '.join(classes.values())}. Correct it, or add '{SCORE}{label}'.",
            )
    renamed = {column: SCORE + classes[fold(name)] for column, name in columns.items()}
    advice = {ADVICE + key: ADVICE + name for key, name in classes.items()}
    renamed |= {column: advice[fold(column)] for column in rows if fold(str(column)) in advice}
    for column in renamed:
        rows[column] = sheet.numbers(column)
    respelt = {label: classes[key] for key, label in labels.items() if label != classes[key]}
    rows["truth"] = rows["truth"].replace(respelt)

    if positive is not None:
        positive = choose(positive, list(classes.values()), "class", sheet.name)
    elif len(classes) == 2:
        positive = classes[
            sorted(classes, key=lambda key: (not sounds_negative(key, classes), key))[1]
        ]
    return Scores(rows.rename(columns=renamed), tuple(classes.values()), sheet.name, positive)


def with_one_score(sheet: Sheet, columns: dict[str, str], positive: str | None) -> Scores:
    rows, column = sheet.rows, next(iter(columns), "score")
    positive = columns.get(column, positive)
    labels = true_labels(sheet)
    # Or cases that await their diagnosis would count as negative.
    if len(labels) > 2 and (unsettled := [labels.pop(key) for key in _UNSETTLED if key in labels]):
        rows["truth"] = rows["truth"].mask(rows["truth"].isin(unsettled), "")
    pooled: dict[str, int] = {}
    if positive is not None:
        if labels:
            positive = choose(positive, list(labels.values()), "class", sheet.name)
        others = [label for label in labels.values() if label != positive]
        negative = others[0] if len(others) == 1 else f"not {positive}"
        truth = dict.fromkeys(others, negative)
        if len(others) > 1:
            _refuse_misspelling(sheet, positive, others)
            cases = rows.groupby("truth")["case"].nunique()
            pooled = {label: int(cases[label]) for label in others}
    elif set(labels) <= {*YES, *NO}:
        negative, positive = "0", "1"
        truth = {label: positive if key in YES else negative for key, label in labels.items()}
    else:
        likely = max(labels.values(), key=lambda label: not sounds_negative(label, labels))
        raise InputError(
            f"{sheet.name}: 'truth' holds {few(labels.values(), 10)}, not 0 and 1. Say which one "
            f"a high score means with --positive, as in --positive {shlex.quote(likely)}."
        )
    values = sheet.numbers(column)
    rows = rows.drop(columns=column).assign(**{SCORE + negative: -values, SCORE + positive: values})
    rows["truth"] = rows["truth"].replace({a: b for a, b in truth.items() if a != b})
    return Scores(rows, (negative, positive), sheet.name, positive, bare=True, pooled=pooled)


def _refuse_misspelling(sheet: Sheet, positive: str, others: list[str]) -> None:
    """`malignent` is no negative. `grade II` beside `grade III` may be, so short words count."""

    def spelt_alike(ours: str, theirs: str) -> bool:
        near = ours.isalpha() and len(ours) > 4 and get_close_matches(ours, [theirs], cutoff=0.88)
        return bool(ours == theirs or near)

    words = fold(positive).split("_")
    for label in others:
        own = fold(label).split("_")
        if len(own) == len(words) and all(map(spelt_alike, words, own)):
            raise sheet.error(
                (sheet.rows["truth"] == label).idxmax(),
                f"truth {label!r} is nearly {positive!r}, and would count as negative. Correct "
                "it, or give it a name that is less alike.",
            )
