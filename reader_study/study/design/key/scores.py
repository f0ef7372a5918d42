"""A model's score table joined to the cases, as percentages or as its top option."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from reader_study.answers import Part
from reader_study.study.design.key.columns import cells_for
from reader_study.study.design.key.model import named, one_model
from reader_study.study.design.protocol import MAX_CLASSES, Protocol
from reader_study.study.design.questions.question import Question, option_among
from tiletrial_core.errors import InputError
from tiletrial_core.names import name_key, plain_positive
from tiletrial_core.scores import SCORE, Scores, check_scores
from tiletrial_core.tables.sheets import Sheet
from tiletrial_core.wording import few


class Percentages(NamedTuple):
    """`table` has a column for each class. It and the score table's `rows` align with the cases."""

    table: pd.DataFrame
    positive: str | None
    rows: pd.DataFrame


def read_percentages(
    sheet: Sheet, cases: pd.DataFrame, protocol: Protocol, positive: str | None
) -> Percentages:
    scores = check_scores(sheet, positive)
    rows = one_model(replace(sheet, rows=scores.rows), protocol.assistant).rows
    if (doubled := rows["case"].duplicated()).any():
        raise InputError(
            f"{scores.name}, row {doubled.idxmax()}: case {rows['case'][doubled.idxmax()]!r} is "
            "scored twice. Keep one row for each case."
        )
    rows = _rows_for(cases, rows, scores)
    classes = _class_names(scores, cases)
    _refuse_other_truth(cases, rows, scores.name)
    table = pd.DataFrame(_percentages(rows, scores, protocol), cases.index, classes)
    positive = classes[scores.classes.index(scores.positive)] if scores.positive else None
    if len(classes) == 2 and positive is None:
        one, other = classes
        raise InputError(
            f"{scores.name}: sensitivity and specificity depend on which class is the positive "
            f'one, the one to detect. Say so in the protocol: positive = "{one}" or '
            f'positive = "{other}"'
        )
    return Percentages(table, positive, rows)


def in_order(scored: Sequence[str], wanted: Sequence[str] | None, setting: str) -> list[str]:
    """The model's classes, in the order of those that a protocol's `setting` lists."""
    names = {name_key(name): name for name in checked_classes(scored, setting)}
    keys = [name_key(name) for name in wanted or names]
    if set(keys) != set(names):
        raise InputError(
            f"{setting} must list those that the model scores, in any order: {', '.join(scored)}."
        )
    return [names[key] for key in keys]


def checked_classes(classes: Sequence[str], setting: str) -> list[str]:
    if not 2 <= len(classes) <= MAX_CLASSES:
        fix = "merge some" if len(classes) > 2 else "list them"
        raise InputError(f"{setting}: a study has two and at most {MAX_CLASSES} classes; {fix}.")
    return list(classes)


def has_scores(sheet: Sheet, options: Sequence[str]) -> bool:
    """Whether the table has scores that can be for these classes."""
    names = [name_key(column) for column in sheet.rows]
    scored = [name.removeprefix(SCORE) for name in names if name.startswith(SCORE)]
    if "score" in names or (scored and not options):
        return len(options) <= 2 or bool(scored)
    return any(option_among(name, options) for name in scored or names)


def confidences(
    sheet: Sheet, column: str | None, cases: pd.DataFrame, question: Question, protocol: Protocol
) -> tuple[Question, list[Part | None]]:
    """The question with its classes, and the advice. `column` scores the positive one of two."""
    positive = question.positive or option_among(protocol.positive or "", question.options)
    if column:
        positive = positive or protocol.positive or plain_positive({*cases["label"]} - {""})
        found = cells_for(cases, sheet, column).assign(case=cases["case"])
        rows = found.rename(columns={"cell": "score"}).set_index("row")
        sheet = replace(
            sheet, rows=rows.set_axis(rows.index if rows.index.is_unique else cases.index)
        )
    elif not question.options:
        positive = positive or protocol.positive
    own = protocol.model_copy(update={"assistant": None})
    table, positive, _ = read_percentages(sheet, cases, own, positive)
    classes = in_order(list(table.columns), question.options, f"The options of {question.name}")
    options = question.options or classes
    if len(options) > 2:
        return question.changed(options=options), table[classes].values.tolist()
    question = question.changed(options=options, positive=option_among(positive, options))
    return question, table[positive].tolist()


def score_columns(sheet: Sheet, options: Sequence[str]) -> dict[str, str]:
    """By option, if each of them has one."""
    scored = (column for column in sheet.rows.columns if name_key(column).startswith(SCORE))
    found = {option_among(column[len(SCORE) :], options): column for column in scored}
    return {name: found[name] for name in options} if found.keys() >= set(options) else {}


def top_options(sheet: Sheet, cases: pd.DataFrame, question: Question) -> list[str | None]:
    """The option that scores highest for each case; none, unless every option has scores."""
    if not (columns := score_columns(sheet, question.options)):
        return []
    scores = {}
    for name, column in columns.items():
        numbers = pd.Series(sheet.numbers(column), sheet.rows.index)
        scores[name] = numbers.reindex(cells_for(cases, sheet, column)["row"]).to_numpy()
    table = pd.DataFrame(scores)
    tops = table.fillna(0).idxmax(axis="columns")
    gaps = table.isna().any(axis="columns")
    return [None if gap else str(top) for top, gap in zip(tops, gaps, strict=True)]


def _rows_for(cases: pd.DataFrame, rows: pd.DataFrame, scores: Scores) -> pd.DataFrame:
    keys, wanted = rows["case"], cases["case"]
    if not (keys.map(name_key).duplicated().any() or wanted.map(name_key).duplicated().any()):
        keys, wanted = keys.map(name_key), wanted.map(name_key)
    rows = rows.set_axis(keys).reindex(wanted).set_axis(cases.index)
    missing = rows[scores.score_columns].isna().any(axis="columns")
    if missing.any():
        raise InputError(
            f"{scores.name} has no scores for case {named(cases[missing])}. "
            "Score them with `tiletrial predict`, or remove them from the case table."
        )
    return rows


def _class_names(scores: Scores, cases: pd.DataFrame) -> list[str]:
    """The score table's classes, spelt as the case table spells them."""
    labels = {name_key(label): label for label in cases["label"].unique() if label}
    classes = [labels.pop(name_key(name), name) for name in scores.classes]
    if scores.bare and len(labels) == 1 and classes[1] in set(cases["label"]):
        classes[0] = labels.popitem()[1]
    if labels:
        fix = 'Say in the protocol which class a high score means, as in positive = "NAME".'
        raise InputError(
            f"{scores.name} has no scores for class {few(map(repr, labels.values()))}. "
            + (fix if scores.bare else "Give it a score_<class> column for every label.")
        )
    return classes


def _refuse_other_truth(cases: pd.DataFrame, rows: pd.DataFrame, name: str) -> None:
    truth, labels = rows["truth"].map(name_key), cases["label"].map(name_key)
    differing = truth.isin(set(labels) - {""}) & (truth != labels) & (labels != "")
    if differing.any():
        raise InputError(
            f"{name}: the truth of case {named(cases[differing])} differs from its label in "
            "the case table. Check that the tables belong together, or remove the truth column."
        )


def _percentages(rows: pd.DataFrame, scores: Scores, protocol: Protocol) -> np.ndarray:
    values = rows[scores.score_columns].to_numpy(float)
    if scores.bare:
        values = values[:, 1:]
    scale = protocol.assistance_scale
    if scale is None:
        in_hundreds = not scores.bare and np.allclose(values.sum(axis=1), 100, atol=2)
        scale = "percent" if in_hundreds else "probability"
    if scale == "logit":
        from scipy.special import expit, softmax

        values = expit(values) if scores.bare else softmax(values, axis=1)
    values = values if scale == "percent" else 100 * values
    if values.min() < -1e-3 or values.max() > 100 + 1e-3:
        raise InputError(
            f"{scores.name}: readers are shown probabilities, and these scores are not on the "
            f'{scale} scale. Set assistance_scale to "probability", "percent" or "logit".'
        )
    values = values.clip(0, 100)
    return (np.hstack([100 - values, values]) if scores.bare else values).round(7)
