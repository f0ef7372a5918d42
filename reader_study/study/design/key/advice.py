"""Each question's advice, from wherever the protocol or a column's name says."""

from collections.abc import Sequence

from reader_study.answers import Part
from reader_study.study.design.key.columns import about, cells_for, column_called, values_for
from reader_study.study.design.key.model import one_model, vouch_for
from reader_study.study.design.key.scores import (
    checked_classes,
    confidences,
    has_scores,
    score_columns,
    top_options,
)
from reader_study.study.design.key.tables import AnswerKey, Tables
from reader_study.study.design.questions.form import Form
from reader_study.study.design.questions.question import Column, Question, option_among, option_key
from tiletrial_core.errors import InputError
from tiletrial_core.names import name_key
from tiletrial_core.tables.sheets import Sheet
from tiletrial_core.wording import few


def add_advice(key: AnswerKey, tables: Tables) -> None:
    """Each question gets the place of its advice, or False."""
    key.advice = {name: {} for name in key.cases["case"].tolist()}
    protocol, questions = key.protocol, []
    if protocol.assistance:
        sheet = tables.sheet(protocol.assistance)
        first = about(sheet, protocol.primary.name) if protocol.primary else sheet
        sheet = one_model(first if len(first.rows) else sheet, protocol.assistant)
        key.vouched.append(vouch_for(sheet, key.cases, protocol))
    for question in protocol.questions:
        if question.type != "text":
            question = _with_classes(key, _with_advice(key, tables, question), tables.source)
        questions.append(question)
    key.protocol = protocol.model_copy(update={"questions": questions})
    _refuse_shared(questions, tables)
    _refuse_gaps(key, Form(questions), tables.source)


def _with_advice(key: AnswerKey, tables: Tables, question: Question) -> Question:
    protocol, stated = key.protocol, question.advice or Column()
    file = stated.file or protocol.assistance
    if question.advice is False or not (file or stated.column):
        return question.changed(advice=False)
    sheet = tables.sheet(file, question)
    is_elsewhere = stated.column and not (stated.file or column_called(sheet, stated.column))
    if is_elsewhere and column_called(tables.cases.sheet, stated.column or ""):
        file, sheet = None, tables.cases.sheet
    if file and len(sheet.rows):
        sheet = one_model(sheet, protocol.assistant)
    if stated.column:
        column: str | None = tables.column(sheet, stated, question)
    else:
        column = _usual_column(tables, file, question)
    question, values = _values(key, sheet, column, question)
    if not values and question.advice:
        raise InputError(
            f"{sheet.name} has no advice on {question.name}. Name its column in the protocol, as "
            f'in advice = {{ file = "{file}", column = "NAME" }}.'
        )
    if not values:
        return question.changed(advice=False)
    for name, value in zip(key.cases["case"].tolist(), values, strict=True):
        if value is not None:
            key.advice[name][question.name] = value
    place = stated.model_copy(update={"file": file, "column": column})
    _refuse_truth(key, tables, sheet, question, place)
    if file != protocol.assistance:
        key.vouched.append(vouch_for(sheet, key.cases, protocol, files=False))
    return question.changed(advice=place)


def _usual_column(tables: Tables, file: str | None, question: Question) -> str | None:
    sheet, names = tables.sheet(file, question), [f"advice_{question.name}"]
    if question.type != "confidence":
        asked = [q for q in tables.protocol.questions if q.type not in ("confidence", "text")]
        is_own = len(asked) == 1 or question.advice or "question" in tables.sheet(file).rows
        names += ["answer", "advice"] if is_own else []
        # Beside scores, the question's own name is likelier to be a copy of its truth.
        names += [] if score_columns(sheet, question.options) else [question.name]
    return column_called(sheet, *names)


def _values(
    key: AnswerKey, sheet: Sheet, column: str | None, question: Question
) -> tuple[Question, Sequence[Part | None]]:
    """Each case's advice, or none at all. A confidence learns its classes from the scores."""
    if question.type == "confidence":
        if not (column or has_scores(sheet, question.options)):
            return question, []
        labels = [key.truths[name].get(question.name, "") for name in key.cases["case"]]
        return confidences(sheet, column, key.cases.assign(label=labels), question, key.protocol)
    if not column:
        return question, top_options(sheet, key.cases, question)
    factor = question.advice.factor if question.advice else None
    return question, values_for(key.cases, sheet, column, question, question.offered, factor)


def _refuse_truth(
    key: AnswerKey, tables: Tables, sheet: Sheet, question: Question, place: Column
) -> None:
    """Aided readers must not be shown the truth by a slip."""
    name = question.name
    if not place.column:
        return
    if question.truth and tables.is_same(question.truth, place):
        raise InputError(
            f"{tables.source}: the advice on {name} is its truth, {place.column!r}, which no "
            "reader may see. Name the column of the model's answers."
        )
    is_stated = question.advice and question.advice.column
    both = [(own[name], key.truths[x].get(name)) for x, own in key.advice.items() if name in own]
    if is_stated or not both or name_key(place.column).startswith(("answer", "advice")):
        return
    original = ""
    if question.truth and all(truth in (advice, None) for advice, truth in both):
        original = f"the truth of {name}"
    elif twin := column_called(tables.cases.sheet, place.column):
        sheets = (sheet, place.column), (tables.cases.sheet, twin)
        one, other = (cells_for(key.cases, *each)["cell"].map(option_key) for each in sheets)
        original = "that column of the case table" * one.equals(other)
    if original:
        raise InputError(
            f"{place.file}: {place.column!r} equals {original} in every case. If it is the "
            f'model\'s answer all the same, give the question advice = "{place.column}". Else '
            "name the right column, or write advice = false."
        )


def _refuse_shared(questions: list[Question], tables: Tables) -> None:
    """A confidence and a choice can share scores. Two confidences cannot."""
    owners: dict[tuple[str, Column], str] = {}
    for question in questions:
        if (place := question.advice) and "question" not in tables.sheet(place.file).rows:
            owner = owners.setdefault((question.type, place), question.name)
            if owner != question.name:
                raise InputError(
                    f"{tables.source}: {owner} and {question.name} would show the same advice. "
                    "Give each its own column, or one of them advice = false."
                )


def _with_classes(key: AnswerKey, question: Question, source: str) -> Question:
    """A confidence gets its options, and two options get the positive one."""
    protocol, options, name = key.protocol, question.options, question.name
    if question.type == "confidence":
        if not (question.truth or protocol.labelling):
            raise InputError(
                f"{source}: a confidence is judged against a truth, and {name} has none. Name its "
                'column, as in truth = "label", or make it a number from 0 to 100.'
            )
        truths = {str(own[name]) for own in key.truths.values() if name in own}
        options = checked_classes(options or sorted(truths), f"{source}: {name}")
    if len(options) != 2 or question.type == "grade":
        return question.changed(options=options)
    positive = question.positive_among(options, protocol.positive)
    if question.positive and not option_among(question.positive, options):
        raise InputError(f"{source}: the positive of {name} must be {' or '.join(options)}.")
    if question.truth and not (positive or protocol.labelling):
        raise InputError(
            f"{source}: sensitivity and specificity depend on which option of {name} is the one "
            f'to detect. Give the question positive = "{options[0]}" or positive = "{options[1]}"'
        )
    is_scale = question.type == "confidence"
    return question.changed(
        options=options, positive=positive or (options[1] if is_scale else None)
    )


def _refuse_gaps(key: AnswerKey, form: Form, source: str) -> None:
    """An aided read without advice would count as aided all the same."""
    for question in form.coded:
        parent = question.when and form.questions[question.when.question]
        if parent and parent.answer_type.kind == "confidence":
            raise InputError(
                f"{source}: {question.name} cannot depend on {parent.name}, which has a scale for "
                "each class. Let it depend on a choice."
            )
        lacking = [name for name, own in key.advice.items() if question.name not in own]
        if (when := question.when) and len(lacking) < len(key.advice):
            lacking = [x for x in lacking if when.holds(key.advice[x].get(when.question))]
        if question.advice and lacking:
            raise InputError(
                f"{question.advice.file or 'The case table'} has no advice on {question.name} for "
                f"case {few(map(repr, lacking))}. Add it, or remove them from the case table."
            )
