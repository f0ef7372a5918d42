"""What is known of each case before anyone reads it: its truth, and the model's advice."""

from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from reader_study.answers import Part
from reader_study.study.design import assistance
from reader_study.study.design.panel import PANEL_COLUMN
from reader_study.study.design.protocol import Protocol
from reader_study.study.design.questions.columns import (
    about,
    cells_for,
    column_called,
    key_column,
    values_for,
)
from reader_study.study.design.questions.form import Form
from reader_study.study.design.questions.question import Column, Question, option_among
from reader_study.study.media.case_table import CaseTable
from reader_study.study.media.confinement import confine
from tiletrial_core.cases import has_slide_label
from tiletrial_core.errors import InputError
from tiletrial_core.names import NO_VALUE, name_key, plain_positive
from tiletrial_core.scores import ALIASES, KNOWN_COLUMNS
from tiletrial_core.tables.sheets import Sheet, read_sheet
from tiletrial_core.wording import few

_KNOWN = (*KNOWN_COLUMNS, "question", "answer", "advice", PANEL_COLUMN)


@dataclass
class Tables:
    """The tables that a protocol names, each read once. `source` names the protocol."""

    protocol: Protocol
    cases: CaseTable
    base: Path
    root: Path | None
    source: str
    _read: dict[str, Sheet] = field(default_factory=dict)

    def path(self, name: str) -> Path:
        confine(self.root, path := self.base / name.replace("\\", "/"))
        return path

    def sheet(self, name: str | None, question: Question | None = None) -> Sheet:
        """A file's rows about a question. Without a name, the case table."""
        if not name:
            return self.cases.sheet
        if name not in self._read:
            named = [x for q in self.protocol.questions for x in (q.truth, q.advice) if x]
            aliases = {name_key(x.column): x.column for x in named if x.file == name and x.column}
            self._read[name] = read_sheet(self.path(name), _KNOWN, ALIASES | aliases)
        return about(self._read[name], question.name) if question else self._read[name]

    def column(self, sheet: Sheet, stated: Column, question: Question, *usual: str) -> str:
        """The column that is stated, or else the one with the question's or a `usual` name."""
        names = [stated.column] if stated.column else [question.name, *usual]
        if (column := column_called(sheet, *names)) is None:
            raise InputError(
                f"{sheet.name} has no column {names[0]!r} for the question {question.name}. It "
                f"has: {few(sheet.rows.columns, 20) or 'no row of that question'}. Name one in the "
                "protocol."
            )
        if sheet is self.cases.sheet and self.cases.trays and column in ("caption", "stain"):
            raise InputError(f"{sheet.name}: all readers see {column!r}. Use another column.")
        return column


@dataclass
class AnswerKey:
    """Of the `cases` that can be used. `truths` and `advice` are by case name, then by question.

    `borrowed` marks the tiles whose truth is only their slide's, and `panels` has the cells that
    say who made the truth. `scores` is the advice of a protocol without questions.
    """

    protocol: Protocol
    cases: pd.DataFrame
    borrowed: pd.Series
    classes: list[str] = field(default_factory=list)
    positive: str | None = None
    scores: dict[str, list[float]] = field(default_factory=dict)
    truths: dict[str, dict[str, Part]] = field(default_factory=dict)
    advice: dict[str, dict[str, Part]] = field(default_factory=dict)
    panels: set[str] = field(default_factory=set)


def with_truths(tables: Tables) -> AnswerKey:
    """Each question gets the place of its truth. A trial leaves out cases without the primary's."""
    protocol, cases = tables.protocol, tables.cases.cases
    key = AnswerKey(protocol, cases, pd.Series(False, cases.index))
    key.truths = {name: {} for name in cases["case"]}
    labelled = _question_of_label(tables)
    questions = [_read_truth(key, tables, q, q is labelled) for q in protocol.questions]
    form = Form(questions)
    key.protocol = protocol.model_copy(update={"questions": questions})
    key.truths = {name: form.counted(own) for name, own in key.truths.items()}
    if (primary := key.protocol.primary) and primary.truth and not protocol.labelling:
        is_usable = [primary.name in x or form.rules_out(primary, x) for x in key.truths.values()]
        key.cases = cases[is_usable]
    return key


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
    if len(fitting) > 1:
        raise InputError(
            f"{tables.source}: the case table's 'label' could be the truth of {fitting[0].name} or "
            f'of {fitting[1].name}. Give one of them truth = "label".'
        )
    primary = [q for q in free if q is protocol.primary and not protocol.labelling]
    return next(iter(fitting or primary), None)


def _read_truth(key: AnswerKey, tables: Tables, question: Question, has_label: bool) -> Question:
    cases, protocol, stated = key.cases, key.protocol, question.truth
    if question.type == "text":
        return question
    if question.type == "confidence" and not question.options:
        question = question.changed(options=protocol.classes or [])
    if stated is None:
        column = "label" if has_label else column_called(tables.cases.sheet, question.name)
        stated = Column(column=column) if column else False
    if not stated:
        return question.changed(truth=False)
    sheet = tables.sheet(stated.file, question)
    column = tables.column(sheet, stated, question, "truth", "label")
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
    for name, value in zip(cases["case"], values, strict=True):
        if value is not None:
            key.truths[name][question.name] = value
    if not stated.file and column == "label":
        key.borrowed |= has_slide_label(cases)
    elif key_column(sheet, cases)[1] != "case" and "x" in cases:
        key.borrowed |= pd.Series(values, cases.index).notna()
    if PANEL_COLUMN in sheet.rows:
        key.panels |= set(cells_for(cases, sheet, PANEL_COLUMN)["cell"]) - set(NO_VALUE)
    return question.changed(truth=stated.model_copy(update={"column": column}))


def add_advice(key: AnswerKey, tables: Tables) -> list[assistance.Vouched]:
    """Each question gets the place of its advice. Returns what each table says of the model."""
    key.advice = {name: {} for name in key.cases["case"]}
    protocol, vouched, questions = key.protocol, [], []
    if protocol.assistance:
        sheet = tables.sheet(protocol.assistance)
        first = about(sheet, protocol.primary.name) if protocol.primary else sheet
        sheet = assistance.one_model(first if len(first.rows) else sheet, protocol.assistant)
        vouched.append(assistance.vouch_for(sheet, key.cases, protocol))
    for question in protocol.questions:
        if question.type != "text":
            question, sheet_read = _read_advice(key, tables, question)
            if sheet_read and question.advice and question.advice.file != protocol.assistance:
                vouched.append(assistance.vouch_for(sheet_read, key.cases, protocol, files=False))
            question = _with_classes(key, question, tables.source)
        questions.append(question)
    key.protocol = protocol.model_copy(update={"questions": questions})
    _refuse_gaps(key, Form(questions), tables.source)
    return vouched


def _read_advice(
    key: AnswerKey, tables: Tables, question: Question
) -> tuple[Question, Sheet | None]:
    protocol, stated = key.protocol, question.advice or Column()
    file = stated.file or protocol.assistance
    if question.advice is False or not (file or stated.column):
        return question.changed(advice=False), None
    sheet = tables.sheet(file, question)
    is_in_cases = stated.column and column_called(tables.cases.sheet, stated.column)
    if is_in_cases and not (stated.file or column_called(sheet, stated.column or "")):
        file, sheet = None, tables.cases.sheet
    if file and len(sheet.rows):
        sheet = assistance.one_model(sheet, protocol.assistant)
    column = _advice_column(tables, sheet, file, question)
    values: list[Part | None]
    if question.type == "confidence" and (column or assistance.has_scores(sheet, question.options)):
        labels = [key.truths[name].get(question.name, "") for name in key.cases["case"]]
        cases = key.cases.assign(label=labels)
        question, values = assistance.confidences(sheet, column, cases, question, protocol)
    elif column:
        values = [*values_for(key.cases, sheet, column, question, question.offered, stated.factor)]
    elif question.options and (top := assistance.top_options(sheet, key.cases, question)):
        values = [*top]
    elif question.advice:
        raise InputError(
            f"{sheet.name} has no advice on {question.name}. Name its column in the protocol, as "
            f'in advice = {{ file = "{file}", column = "NAME" }}.'
        )
    else:
        return question.changed(advice=False), None
    place = stated.model_copy(update={"file": file, "column": column})
    if question.truth and (question.truth.file, question.truth.column) == (file, column):
        raise InputError(
            f"{tables.source}: the advice on {question.name} is its truth, {column!r}, which no "
            "reader may see. Name the column of the model's answers."
        )
    for name, value in zip(key.cases["case"], values, strict=True):
        if value is not None:
            key.advice[name][question.name] = value
    return question.changed(advice=place), sheet


def _advice_column(
    tables: Tables, sheet: Sheet, file: str | None, question: Question
) -> str | None:
    if question.advice and question.advice.column:
        return tables.column(sheet, question.advice, question)
    if question.type == "confidence":
        return None
    # A column of this name in the case table, or in a copy of it, is the truth.
    own = [] if "image" in map(name_key, sheet.rows.columns) else [question.name]
    asked = [q for q in tables.protocol.questions if q.type not in ("confidence", "text")]
    is_own = len(asked) == 1 or question.advice or "question" in tables.sheet(file).rows
    usual = ["answer", "advice"] if is_own else []
    return column_called(sheet, f"advice_{question.name}", *usual, *own)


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
        options = assistance.checked_classes(options or sorted(truths), f"{source}: {name}")
    if len(options) != 2 or question.type == "grade":
        return question.changed(options=options)
    positive = question.positive or option_among(protocol.positive or "", options)
    positive = positive or plain_positive(options)
    if (
        not positive
        and (question.type == "confidence" or question.truth)
        and not protocol.labelling
    ):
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
        if question.advice and lacking and (not question.when or len(lacking) == len(key.advice)):
            raise InputError(
                f"{question.advice.file or 'The case table'} has no advice on {question.name} for "
                f"case {few(map(repr, lacking))}. Add it, or remove them from the case table."
            )
