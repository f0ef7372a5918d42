"""Protocols as people type them, and as nobody should."""

import tomllib
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reader_study.study import Protocol
from reader_study.study.design.parsing import parsed
from reader_study.study.design.questions.form import Form
from reader_study.study.design.questions.question import Question
from tests.reader_study.study.helpers import QUESTIONS
from tiletrial_core.errors import InputError

USUAL = {"cases": "c.csv", "assistance": "s.csv", "readers": ["ann"]}
GRADE = 'name = "grade"\ntype = "Grade"\noptions = [1, 2, 3]\n'
TABLES = 'cases = "c.csv"\nassistance = "s.csv"\n'

scalars = st.one_of(
    st.booleans(),
    st.integers(),
    st.floats(),
    st.text(max_size=4),
    st.sampled_from(["none", "scc", "diagnosis", "ki67", "number", "text", "median", "a.csv"]),
)
keys = st.sampled_from(["question", "answers", "at_least", "below", "file", "column", "factor"])
anything = scalars | st.lists(scalars, max_size=3) | st.dictionaries(keys, scalars, max_size=3)
seeded = settings(max_examples=200, derandomize=True, deadline=None)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f'[[questions]]\n{GRADE}\nreaders = ["ann"]', r"'readers'.*above the first \[\[questions"),
        ('[[readers]]\nname = "ann"\n\nwashout_days = 28', r"above the first \[\[readers"),
        (f'readers = ["ann"]\n[questions]\n{GRADE}', "in double brackets"),
        (f'readers = ["ann"]\n[[questions]]\n{GRADE}cutof = 2', "Rename it to 'cutoff'"),
    ],
)
def test_a_slip_of_toml_is_named(text, message):
    with pytest.raises(InputError, match=message):
        parsed(tomllib.loads(TABLES + text), "STUDY.toml")


def test_a_reader_may_have_a_title_and_a_type_any_capitals():
    text = f'{TABLES}[[questions]]\n{GRADE}[[readers]]\nname = "ann"\ntitle = "Dr"'
    protocol = parsed(tomllib.loads(text), "STUDY.toml")
    assert (protocol.primary.type, protocol.readers[0].attributes) == ("grade", {"title": "Dr"})


@seeded
@given(st.integers(0, 4), st.sampled_from(list(Question.model_fields)), anything)
def test_any_value_of_any_key_is_refused_or_stored_unchanged(place, key, value):
    questions = [*QUESTIONS]
    questions[place] = questions[place] | {key: value}
    with suppress(InputError):
        protocol = parsed(USUAL | {"questions": questions, "primary_question": "grade"}, "")
        stored = protocol.model_dump_json()
        assert Protocol.model_validate_json(stored).model_dump_json() == stored


@seeded
@given(st.sampled_from(list(Protocol.model_fields)), anything)
def test_any_value_of_any_setting_is_refused_or_stored_unchanged(key, value):
    with suppress(InputError):
        protocol = parsed(USUAL | {"questions": QUESTIONS[:1], key: value}, "")
        assert Protocol.model_validate_json(protocol.model_dump_json()) == protocol


@settings(seeded, max_examples=60)
@given(st.data())
def test_exactly_the_questions_that_are_asked_take_an_answer(data):
    questions, answers = [], {}
    for name in "abcde":
        question = {"name": name, "type": "choice", "options": ["p", "q"], "defer": ["later"]}
        earlier = data.draw(st.sampled_from([None, *(each["name"] for each in questions)]))
        if earlier:
            question |= {"when": {"question": earlier, "answers": "p"}, "otherwise": "q"}
        if not earlier or answers.get(earlier) == "p":
            answers[name] = data.draw(st.sampled_from(["p", "q", "later"]))
        questions.append(question)
    form = Form(parsed(USUAL | {"questions": questions, "primary_question": "a"}, "").questions)

    assert form.checked(answers).value == answers
    for name, question in form.questions.items():
        with pytest.raises(InputError):
            form.checked(answers | {name: None if name in answers else "p"})
        # No read goes missing: it has an answer that counts, or is deferred.
        counts = form.counted(answers).get(name) in question.options
        assert counts != form.defers(question, answers)


@seeded
@given(st.integers(-1000, 1000), st.sampled_from([0.001, 0.1, 0.25, 5]), st.integers(0, 10**5))
def test_every_step_of_a_number_is_taken_and_nothing_between(least, step, count):
    keys = {"min": least / 10, "max": 10**6, "step": step}
    number = Question(name="n", type="number", **keys).answer_type
    typed = round(least / 10 + count * step, 3)
    assert number.checked(typed) == typed
    with pytest.raises(InputError):
        number.checked(typed + step / 10)
