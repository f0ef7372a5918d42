"""Questions as the rating page gets them: with nothing of their truth or analysis."""

from typing import TypedDict

from reader_study.answers import MAX_TEXT, Part
from reader_study.study.design.questions.form import BareForm, Form
from reader_study.study.design.questions.question import Question


class Shown(TypedDict):
    """`type` is the kind of an `AnswerType`. Of free text, `max` is the most characters."""

    name: str
    text: str
    type: str
    options: list[str]
    defer: list[str]
    unit: str
    min: float | None
    max: float | None
    step: float | None
    required: bool
    when: dict[str, object] | None


class Beside(TypedDict):
    """What one case shows beside a question: the model's answer, and the reader's own.

    `locked` is their unaided one in a sequential design, and `answer` the one to correct.
    """

    advice: Part | None
    locked: Part | None
    answer: Part | None


def shown(form: Form, question: Question) -> Shown:
    kind, is_text = form.type_of(question), question.type == "text"
    return {
        "name": question.name,
        "text": question.text or ("" if isinstance(form, BareForm) else question.name),
        "type": kind.kind,
        "options": list(kind.options),
        "defer": list(question.defer),
        "unit": question.unit,
        "min": question.min,
        "max": MAX_TEXT if is_text else question.max,
        "step": question.step,
        "required": question.required or not is_text,
        "when": question.when.model_dump() if question.when else None,
    }
