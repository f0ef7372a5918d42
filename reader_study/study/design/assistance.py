"""Join a model's score table to the cases, refusing what would spoil the study."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from reader_study.answers import Part
from reader_study.study.design.protocol import MAX_CLASSES, Protocol
from reader_study.study.design.questions.columns import cells_for, column_called
from reader_study.study.design.questions.question import Question, option_among
from tiletrial_core.cases import absolute_paths, is_made_up
from tiletrial_core.errors import InputError
from tiletrial_core.names import NO, NO_VALUE, YES, name_key, plain_positive
from tiletrial_core.scores import SCORE, Scores, check_scores
from tiletrial_core.scores.reads import yes_or_no
from tiletrial_core.tables.sheets import Sheet
from tiletrial_core.wording import few

FILE_COLUMNS = ["explanation", "overlay", "slide_checksum"]
_OF_THE_MODEL = ("seen", "calibrated", "simulated", "synthetic")


class Vouched(NamedTuple):
    """What a table says of its model, which never met these cases.

    `files` has each case's `explanation`, `overlay` and `slide_checksum`, or empty cells.
    """

    files: pd.DataFrame
    notes: list[str]
    simulated: bool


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
    question = question.changed(
        options=options, positive=positive and option_among(positive, options)
    )
    if len(options) == 2:
        return question, table[positive].tolist()
    return question, table[classes].values.tolist()


def top_options(sheet: Sheet, cases: pd.DataFrame, question: Question) -> list[str | None]:
    """The option that scores highest for each case; none, unless every option has scores."""
    columns = [column_called(sheet, SCORE + name) for name in question.options]
    if not all(columns):
        return []
    scores = {}
    for name, column in zip(question.options, filter(None, columns), strict=True):
        numbers = pd.Series(sheet.numbers(column), sheet.rows.index)
        scores[name] = numbers.reindex(cells_for(cases, sheet, column)["row"]).to_numpy()
    table = pd.DataFrame(scores)
    tops = table.fillna(0).idxmax(axis="columns")
    gaps = table.isna().any(axis="columns")
    return [None if gap else str(top) for top, gap in zip(tops, gaps, strict=True)]


def vouch_for(sheet: Sheet, cases: pd.DataFrame, protocol: Protocol, files: bool = True) -> Vouched:
    """`vouched` for any table of advice."""
    if "seen" in sheet.rows:
        seen = yes_or_no(sheet, "seen").map({True: "true", False: "false"}).fillna("")
        sheet = replace(sheet, rows=sheet.rows.assign(seen=seen))
    wanted = (*_OF_THE_MODEL, *(("extent", *FILE_COLUMNS) if files else ()))
    columns = {name: column for name in wanted if (column := column_called(sheet, name))}
    cells = {name: cells_for(cases, sheet, column)["cell"] for name, column in columns.items()}
    rows = pd.DataFrame(cells, cases.index)
    if "seen" in rows:
        rows["seen"] = yes_or_no(replace(sheet, rows=rows), "seen")
    return vouched(rows, sheet, cases, protocol)


def vouched(rows: pd.DataFrame, sheet: Sheet, cases: pd.DataFrame, protocol: Protocol) -> Vouched:
    """Refuse cases that the model may have met. The `rows` of the `sheet` align with them."""
    notes = [_refuse_seen(cases, rows, sheet.name, protocol)]
    if "calibrated" in rows and rows["calibrated"].astype(str).str.lower().isin(NO).any():
        notes.append(
            "The model's scores are not calibrated: they rank cases, and are not probabilities."
        )
    _refuse_other_tiles(cases, rows, sheet.name)
    spelt = rows.rename(columns=name_key)
    files = spelt.loc[:, ~spelt.columns.duplicated()].reindex(columns=FILE_COLUMNS, fill_value="")
    files = files.mask(files.isin(NO_VALUE), "")
    for column in ("explanation", "overlay"):
        files[column] = absolute_paths(files[column].astype(str), sheet.folder)
    return Vouched(files, notes, is_made_up(rows))


def _named(cases: pd.DataFrame) -> str:
    return few(map(repr, cases["case"]))


def one_model(sheet: Sheet, assistant: str | None) -> Sheet:
    """The rows of the `assistant`, or of the only model or reader."""
    if "reader" not in (rows := sheet.rows):
        return sheet
    choices = ", ".join(rows["reader"].unique()[:10])
    if assistant:
        rows = rows[rows["reader"].map(name_key) == name_key(assistant)]
    elif "kind" in rows and (is_model := rows["kind"].str.lower() == "model").any():
        rows = rows[is_model]
    if len({*map(name_key, rows["reader"].unique())} - {""}) != 1:
        raise InputError(
            f"{sheet.name}: say in the protocol whose scores the readers see, as in "
            f'assistant = "NAME". The table has: {choices}.'
        )
    return replace(sheet, rows=rows.copy())


def _rows_for(cases: pd.DataFrame, rows: pd.DataFrame, scores: Scores) -> pd.DataFrame:
    keys, wanted = rows["case"], cases["case"]
    if not (keys.map(name_key).duplicated().any() or wanted.map(name_key).duplicated().any()):
        keys, wanted = keys.map(name_key), wanted.map(name_key)
    rows = rows.set_axis(keys).reindex(wanted).set_axis(cases.index)
    missing = rows[scores.score_columns].isna().any(axis="columns")
    if missing.any():
        raise InputError(
            f"{scores.name} has no scores for case {_named(cases[missing])}. "
            "Score them with `tiletrial predict`, or remove them from the case table."
        )
    return rows


def _refuse_seen(cases: pd.DataFrame, rows: pd.DataFrame, name: str, protocol: Protocol) -> str:
    seen = rows["seen"] if "seen" in rows else pd.Series(pd.NA, rows.index, "boolean")
    marked = seen.fillna(False)
    if "seen" in cases:
        marked |= cases["seen"].str.lower().isin(YES)
    if marked.any():
        raise InputError(
            f"{name}: case {_named(cases[marked])} is marked 'seen'. That patient or slide "
            "is in the model's training set, which would flatter it. Remove such cases, "
            "or use the model's test_cases.csv."
        )
    if not (unknown := seen.isna()).any():
        return ""
    if not protocol.model_never_met_these_patients:
        raise InputError(
            f"{name} has no 'seen' value for case {_named(cases[unknown])}, so it is unknown "
            "whether the model met these patients. If it never did, in training, validation or "
            "calibration, tick that box in the app, or add to the protocol: "
            "model_never_met_these_patients = true"
        )
    return "That the model never met these patients is the protocol's declaration, not a check."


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
            f"{name}: the truth of case {_named(cases[differing])} differs from its label in "
            "the case table. Check that the tables belong together, or remove the truth column."
        )


def _refuse_other_tiles(cases: pd.DataFrame, rows: pd.DataFrame, name: str) -> None:
    """Tiles are named by their corner, so those of another size have the same names."""
    if "extent" in cases and "extent" in rows:
        scored = pd.to_numeric(rows["extent"], errors="coerce")
        if (differing := ((scored - cases["extent"]).abs() > 0).fillna(False)).any():
            raise InputError(
                f"{name}: case {_named(cases[differing])} was scored on a tile of another size "
                "than the case table's. Score these tiles with `tiletrial predict`."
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
