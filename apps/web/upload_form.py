"""The options of `analyze`, and the questions that a file leaves open, as forms."""

from collections.abc import Sequence
from typing import Any

import streamlit as st

import reader_study
from apps.web.parts import plain
from reader_study.formats.reading import Question, Setting, UnsettledError
from reader_study.options import Options
from reader_study.uploads import Upload
from tiletrial_core.options import declared, from_typed

# The truth is a file, with an uploader of its own.
_FIELDS = {name: field for name, field in declared(Options).items() if name != "truth"}


def analysed(ratings: Upload, truth: Upload | None, key: str) -> "reader_study.Analysis | None":
    """Show the options, then each round of questions. The result, once none is left open.

    Answers live in their fields alone, so those to a question that is no longer asked fall away.
    """
    typed, asked = _options(key), set[str]()
    while True:
        keywords = from_typed(Options, typed) | {"truth": truth}
        try:
            with st.spinner("Analysing"):
                return reader_study.analyze_upload(ratings.name, ratings.content, **keywords)
        except UnsettledError as error:
            questions = [each for each in error.questions if each.text not in asked]
            if not questions:
                raise
        settings = _answers(questions, key, len(asked))
        if settings is None:
            return None
        asked |= {question.text for question in questions}
        for option, value in settings:
            name = "columns" if option == "column" else option.replace("-", "_")
            typed[name] = [*typed[name], value] if _FIELDS[name].option.from_words else value


def _answers(questions: Sequence[Question], key: str, number: int) -> list[Setting] | None:
    """A form with nothing preset. None until each of its questions has an answer."""
    chosen: list[list[str]] = []
    with st.form(f"{key} questions {number}"):
        for question in questions:
            label, answers = plain(question.text), list(question.answers)
            own = f"{key} {question.text}"
            if not answers:
                st.text(question.text)
                chosen.append([])
            elif question.several:
                chosen.append(st.multiselect(label, answers, key=own))
            else:
                answer = st.selectbox(label, answers, index=None, key=own)
                chosen.append([] if answer is None else [answer])
        answerable = any(question.answers for question in questions)
        pressed = st.form_submit_button("Continue", type="primary", disabled=not answerable)
        if pressed and not all(chosen):
            st.error("Answer each question first.")
    if not all(chosen):
        return None
    return [
        setting
        for question, answers in zip(questions, chosen, strict=True)
        for answer in answers
        for setting in question.answers[answer]
    ]


def _options(key: str) -> dict[str, Any]:
    typed: dict[str, Any] = {}
    with st.expander("Options"), st.form(f"{key} options", border=False):
        left, right = st.columns(2)
        for name, field in _FIELDS.items():
            label, own = f"{field.option.help.rstrip('.')} ({field.flag})", f"{key} {name}"
            if field.option.from_words:
                text = left.text_input(label, placeholder="with commas between", key=own)
                typed[name] = [part.strip() for part in text.split(",") if part.strip()]
            elif bool in field.kinds:
                typed[name] = right.checkbox(label, key=own)
            elif field.choices:
                choices = dict.fromkeys([field.default, *field.choices])
                typed[name] = right.selectbox(label, list(choices), key=own)
            elif float in field.kinds:
                typed[name] = right.number_input(label, value=None, format="%g", key=own)
            else:
                typed[name] = right.text_input(label, key=own).strip() or None
        st.form_submit_button("Apply")
    return typed
