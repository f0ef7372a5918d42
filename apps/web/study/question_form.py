"""The protocol's questions, as a part of the form that grows."""

import re
from functools import partial

import streamlit as st

from apps.web.parts import plain
from apps.web.study.form_fields import (
    LABELLING,
    TRIALS,
    Field,
    choice,
    filled,
    kept,
    line,
    lines,
    names,
    number,
    one_of,
    some_of,
)
from reader_study.study.design.questions.form import MAX_QUESTIONS
from reader_study.study.session_state import Typed
from tiletrial_core.errors import InputError

_TYPES = {
    "grade": "Grade: one of several, in order",
    "choice": "Choice: one of several",
    "number": "Number, with a unit and a range",
    "confidence": "Confidence, from 0 to 100",
    "text": "Free text",
}
# A question keeps its number while others are removed, and so keeps what was typed into it.
_NUMBERS, _LAST_NUMBER = "question numbers", "last question number"
_PRIMARY = "primary question number"
_SOURCE = re.compile(
    r"(?:(?P<file>.+\.(?:csv|tsv|txt|xlsx)) *(?::|$) *)?"
    r"(?P<column>.*?)(?: *[*×] *(?P<factor>[\d.]+))?",
    re.IGNORECASE,
)


def _column(text: str) -> object:
    """From `file.xlsx: column * 100`, any part of which may be left out."""
    if text.lower() == "none" or not (parts := _SOURCE.fullmatch(text)):
        return False
    return {key: value for key, value in parts.groupdict().items() if value}


_where = partial(
    st.text_input,
    placeholder="empty for the column of its name",
    help="A column; or `file.xlsx: column`; or `none`. Add `* 100` to turn a share into percent.",
)
_EVERY = {
    "name": Field("Name", line("such as grade")),
    "type": Field(
        "Type", choice(partial(st.selectbox, format_func=_TYPES.get), [*_TYPES]), "grade"
    ),
    "text": Field("What readers are asked", line("empty for its name")),
}
_JUDGED = {
    "truth": Field("Its truth", _where, "", _column),
    "advice": Field("The model's advice", _where, "", _column, TRIALS),
    "reference": Field(
        "What settles this question",
        one_of("as for the study", "adjudicator", "majority", "median"),
        designs=LABELLING,
    ),
}
_DEFER = Field("Options that defer", line("such as order IHC"), read=names)
_POSITIVE = Field("Positive option, if there are two", line("the one to detect"), designs=TRIALS)
FIELDS: dict[str, dict[str, Field]] = {
    "grade": {
        "options": Field("Grades, the lowest first", lines("one on each line"), read=names),
        "defer": _DEFER,
        "cutoff": Field("Positive from this grade up", line("optional"), designs=TRIALS),
        **_JUDGED,
    },
    "choice": {
        "options": Field("Options", lines("one on each line"), read=names),
        "defer": _DEFER,
        "positive": _POSITIVE,
        **_JUDGED,
    },
    "number": {
        "min": Field("Lowest", line("such as 0"), read=number),
        "max": Field("Highest", line("such as 100"), read=number),
        "unit": Field("Unit", line("such as % or mm")),
        "step": Field("Step", line("1 for a count; empty for any number"), read=number),
        "cutoff": Field("Positive from this number up", line("optional"), "", number, TRIALS),
        "tolerance": Field("Labellers agree within", line("such as 5"), "", number, LABELLING),
        **_JUDGED,
    },
    "confidence": {
        "options": Field(
            "Its classes", lines("one on each line; empty for those that a model scores"), "", names
        ),
        "positive": _POSITIVE,
        **_JUDGED,
    },
    "text": {"required": Field("Readers must write something", st.checkbox, False)},
}
_BY_NUMBER = {
    "at_least": Field("is at least", line("a number"), read=number),
    "below": Field("and is below", line("a number"), read=number),
}
_OTHERWISE = Field("Otherwise, count the answer as", line("empty for no answer"))


def show_questions(typed: dict[str, Typed], design: str) -> None:
    numbers = _numbers(typed)
    with st.container(border=True):
        st.subheader("Questions", anchor=False)
        usual = "choose one class" if design in LABELLING else "give their confidence in each class"
        st.caption(f"With none listed, readers {usual}.")
        for place, own in enumerate(numbers):
            with st.container(border=True, key=f"question-{own}"):
                _show_question(typed, design, own, numbers[:place])
        # The key changes with each question, so that a double click adds one.
        last = int(typed.get(_LAST_NUMBER) or 0)
        if len(numbers) < MAX_QUESTIONS and st.button("Add a question", key=f"add after {last}"):
            typed |= {_LAST_NUMBER: last + 1, _NUMBERS: " ".join([*numbers, str(last + 1)])}
            st.rerun()
        if len(coded := _coded(typed)) > 1:
            use = "a model would learn" if design in LABELLING else "the finding rests on"
            box = partial(st.selectbox, format_func=partial(_name, typed))
            kept(typed, _PRIMARY, Field(f"Primary question, which {use}", choice(box, coded)))


def question_settings(typed: dict[str, Typed], design: str) -> dict[str, object]:
    """The protocol's keys for its questions, if it has any."""
    listed, coded = _questions(typed, design), _coded(typed)
    if len(coded) > 1 and (primary := str(typed.get(_PRIMARY))) in coded:
        return {"questions": listed, "primary_question": _name(typed, primary)}
    if len(coded) > 1 and design not in LABELLING:
        raise InputError("Choose the primary question, below the list of questions.")
    return {"questions": listed} if listed else {}


def _questions(typed: dict[str, Typed], design: str) -> list[dict[str, object]]:
    """One in which nothing was typed is left out."""
    listed = []
    for place, own in enumerate(_numbers(typed), 1):
        prefix = _prefix(own)
        question = filled(typed, _EVERY | _fields(typed, design, own), prefix)
        if parent := _parent(typed, own):
            condition = filled(typed, _condition(typed, parent), prefix)
            question["when"] = {"question": _name(typed, parent), **condition}
            question |= filled(typed, _otherwise(typed, own), prefix)
        if "name" in question:
            listed.append(question)
        elif question.keys() - {"type", "required"}:
            raise InputError(f"Give question {place} a name.")
    return listed


def _show_question(typed: dict[str, Typed], design: str, own: str, earlier: list[str]) -> None:
    _show_rows(typed, own, _EVERY)
    _show_rows(typed, own, _fields(typed, design, own))
    parents = [each for each in _coded(typed) if each in earlier]
    if parent := _parent(typed, own):
        parents = sorted({*parents, parent}, key=int)
    if parents:
        box = partial(st.selectbox, format_func=lambda each: _name(typed, each) or "always ask")
        when = Field("Ask only if the answer to", choice(box, ["", *parents]))
        first, *rest = st.columns(4)
        with first:
            parent = str(kept(typed, f"{_prefix(own)}when", when) or "")
        more = _condition(typed, parent) | _otherwise(typed, own) if parent else {}
        for column, (name, field) in zip(rest, more.items(), strict=False):
            with column:
                kept(typed, _prefix(own) + name, field)
    if st.button(plain(f"Remove {_name(typed, own) or 'this question'}"), key=f"remove {own}"):
        typed[_NUMBERS] = " ".join(each for each in _numbers(typed) if each != own)
        st.rerun()


def _show_rows(typed: dict[str, Typed], own: str, fields: dict[str, Field]) -> None:
    for place, (name, field) in enumerate(fields.items()):
        if place % 3 == 0:
            columns = st.columns(3)
        with columns[place % 3]:
            kept(typed, _prefix(own) + name, field)


def _fields(typed: dict[str, Typed], design: str, own: str) -> dict[str, Field]:
    fields = FIELDS[_type(typed, own)]
    return {name: field for name, field in fields.items() if design in field.designs}


def _condition(typed: dict[str, Typed], parent: str) -> dict[str, Field]:
    if _type(typed, parent) not in ("choice", "grade"):
        return _BY_NUMBER
    texts = (str(typed.get(_prefix(parent) + key, "")).strip() for key in ("options", "defer"))
    offered = dict.fromkeys(option for text in texts for option in names(text))
    return {"answers": Field("is one of", some_of([*offered]), read=str.splitlines)}


def _otherwise(typed: dict[str, Typed], own: str) -> dict[str, Field]:
    if (kind := _type(typed, own)) in ("text", "confidence"):
        return {}
    return {"otherwise": _OTHERWISE._replace(read=number) if kind == "number" else _OTHERWISE}


def _numbers(typed: dict[str, Typed]) -> list[str]:
    return str(typed.get(_NUMBERS, "")).split()


def _coded(typed: dict[str, Typed]) -> list[str]:
    """The questions that have a name, and answers that can be counted."""
    return [own for own in _numbers(typed) if _name(typed, own) and _type(typed, own) != "text"]


def _parent(typed: dict[str, Typed], own: str) -> str:
    """The question on whose answer this one depends, unless it has been removed."""
    parent = str(typed.get(f"{_prefix(own)}when") or "")
    return parent if parent in _numbers(typed) else ""


def _name(typed: dict[str, Typed], own: str) -> str:
    return str(typed.get(f"{_prefix(own)}name", "")).strip()


def _type(typed: dict[str, Typed], own: str) -> str:
    return str(typed.get(f"{_prefix(own)}type") or _EVERY["type"].default)


def _prefix(own: str) -> str:
    return f"question {own} "
