"""Each question's truth, from wherever the protocol or a column's name says."""

import re

import pandas as pd

from reader_study.study.design.key.columns import cells_for, column_called, values_for
from reader_study.study.design.key.tables import AnswerKey, Tables
from reader_study.study.design.panel import PANEL_COLUMN
from reader_study.study.design.questions.form import Form
from reader_study.study.design.questions.question import Column, Question, option_among
from reader_study.study.storage.layout import IMAGES
from tiletrial_core.cases import has_slide_label
from tiletrial_core.errors import InputError
from tiletrial_core.names import NO, NO_VALUE, YES, name_key
from tiletrial_core.tables.sheets import Sheet
from tiletrial_core.wording import few

_WITHOUT_TRUTH = ("agreement", "agreement_at_cutoff", "seconds", "deferred")


def with_truths(tables: Tables) -> AnswerKey:
    """Each question gets the place of its truth. A trial leaves out cases without the primary's."""
    protocol, cases = tables.protocol, tables.cases.cases
    key = AnswerKey(protocol, cases, pd.Series(False, cases.index))
    key.truths = {name: {} for name in cases["case"].tolist()}
    labelled = _question_of_label(tables)
    questions = [_read_truth(key, tables, q, q is labelled) for q in protocol.questions]
    form = Form([_for_truths(question, key) for question in questions])
    key.protocol = protocol.model_copy(update={"questions": questions})
    if any(question.otherwise is not None for question in form.coded):
        key.truths = {name: form.counted(own) for name, own in key.truths.items()}
        for name, own in key.truths.items():
            if problem := form.contradiction(own):
                raise InputError(f"{tables.source}: in case {name!r}, {problem}. Correct either.")
    if (primary := key.protocol.primary) and primary.truth and not protocol.labelling:
        key.cases = cases[[primary.name in own for own in key.truths.values()]]
    return key


def _for_truths(question: Question, key: AnswerKey) -> Question:
    """`otherwise` gives no truth to a question that has none.

    A confidence's classes are final only with its advice, but its truth rules out others.
    """
    if question.type != "confidence":
        return question if question.truth else question.changed(otherwise=None)
    truths = {str(own[question.name]) for own in key.truths.values() if question.name in own}
    options = question.options or sorted(truths)
    return question.changed(positive=question.positive_among(options, key.protocol.positive))


def _question_of_label(tables: Tables) -> Question | None:
    """Whose truth the case table's `label` is, if the protocol does not say."""
    protocol, sheet = tables.protocol, tables.cases.sheet
    labels = set(tables.cases.cases["label"]) - {""}
    named = (q.truth.column or "" for q in protocol.questions if q.truth and not q.truth.file)
    if not labels or "label" in map(name_key, [*named, *(q.name for q in protocol.questions)]):
        return None
    free = [
        question
        for question in protocol.questions
        if question.type != "text"
        and question.truth is None
        and not column_called(sheet, question.name)
    ]
    fitting = [
        question
        for question in free
        if (question.type == "confidence" and not question.options)
        or all(option_among(label, question.options) for label in labels)
    ]
    # Labels such as 0 and 1, or yes and no, fit many a question that they say nothing about.
    if all(label.isdecimal() or name_key(label) in (*YES, *NO) for label in labels):
        fitting = [q for q in fitting if q is protocol.primary or not q.options]
    if len(fitting) > 1:
        raise InputError(
            f"{tables.source}: the case table's 'label' could be the truth of {fitting[0].name} or "
            f'of {fitting[1].name}. Give one of them truth = "label".'
        )
    is_needed = not (protocol.labelling or column_called(sheet, "truth"))
    primary = [q for q in free if q is protocol.primary and is_needed]
    return next(iter(fitting or primary), None)


def _usual_place(tables: Tables, question: Question, has_label: bool) -> Column | None:
    protocol = tables.protocol
    is_judged = (
        question.name == (protocol.primary and protocol.primary.name) and not protocol.labelling
    )
    names = ["label"] if has_label else [question.name, *["truth"] * is_judged]
    if column := column_called(tables.cases.sheet, *names):
        return Column(column=column)
    if is_judged and name_key(protocol.primary_endpoint or "") not in _WITHOUT_TRUTH:
        raise InputError(
            f"{tables.source}: say where the truth of {question.name} is, as in truth = "
            f'"COLUMN". The case table has: {few(tables.cases.sheet.rows.columns, 20)}. To measure '
            "agreement between readers without one, write truth = false."
        )
    return None


def _of_whole_slides(cases: pd.DataFrame, truths: pd.Series) -> pd.Series:
    """The tiles that have a truth, if no slide's tiles differ in it: it is then the slide's."""
    if not {"x", "slide"} <= set(cases):
        return pd.Series(False, cases.index)
    is_tile = truths.notna() & cases["x"].notna() & (cases["slide"] != "")
    slides = truths[is_tile].groupby(cases["slide"])
    return is_tile & bool((slides.size() > 1).any() and (slides.nunique() == 1).all())


def _refuse_codes(sheet: Sheet, cases: pd.DataFrame) -> None:
    """A labelling study's codes could pass for the names of other cases."""
    if not {PANEL_COLUMN, "case", "image"} <= set(sheet.rows):
        return
    codes, images = sheet.rows["case"], sheet.rows["image"]
    is_coded = all(
        re.search(rf"\b{IMAGES}/{re.escape(code)}\b", image) or not image
        for code, image in zip(codes, images, strict=True)
    )
    if is_coded and codes.str.fullmatch(r"C\d+").all() and PANEL_COLUMN not in cases:
        raise InputError(
            f"{sheet.name} names cases by the codes of its labelling study. Export it again with "
            "--what identified, which has their own names."
        )


def _read_truth(key: AnswerKey, tables: Tables, question: Question, has_label: bool) -> Question:
    cases, protocol, stated = key.cases, key.protocol, question.truth
    if question.type == "text":
        return question
    if question.type == "confidence" and not question.options:
        question = question.changed(options=protocol.classes or [])
    if stated is None:
        stated = _usual_place(tables, question, has_label)
    if not stated:
        return question.changed(truth=False)
    sheet, is_long = (
        tables.sheet(stated.file, question),
        "question" in tables.sheet(stated.file).rows,
    )
    column = tables.column(sheet, stated, question, "truth", "label", *["answer"] * is_long)
    if stated.file:
        _refuse_codes(sheet, cases)
    try:
        values = values_for(cases, sheet, column, question, question.options, stated.factor)
    except InputError as error:
        hint = (
            f" If 'label' is not the truth of {question.name}, name its column, or truth = false."
        )
        raise InputError(f"{error}{hint * has_label}") from error
    if all(value is None for value in values):
        if not protocol.labelling:
            raise InputError(
                f"{sheet.name}: {column!r} is empty for every case. Fill it in, or give the "
                f"question {question.name} truth = false to measure agreement between readers."
            )
        return question.changed(truth=False)
    for name, value in zip(cases["case"].tolist(), values, strict=True):
        if value is not None:
            key.truths[name][question.name] = value
    if not stated.file and column == "label":
        key.borrowed |= has_slide_label(cases)
    elif not column_called(sheet, f"{column}_basis"):
        key.borrowed |= _of_whole_slides(cases, pd.Series(values, cases.index))
    if PANEL_COLUMN in sheet.rows:
        key.panels |= set(cells_for(cases, sheet, PANEL_COLUMN)["cell"]) - set(NO_VALUE)
    return question.changed(truth=stated.model_copy(update={"column": column}))
