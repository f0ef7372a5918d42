"""Correct one case's references, and keep those of dependent questions true to them."""

from collections.abc import Mapping
from typing import NamedTuple

from reader_study.study.design.amendments import with_truth
from reader_study.study.design.questions.question import Question, Truth
from reader_study.study.design.setup import Case, Setup
from tiletrial_core.errors import InputError


class Correction(NamedTuple):
    """As the trail stores it. `was` or `now` is empty where there is no reference."""

    question: str
    was: str
    now: str


def corrections(setup: Setup, case: Case, labels: Mapping[str, str]) -> list[Correction]:
    """`labels` is by question, and at least one of them must be new."""
    made, after = [], case
    for question in setup.form.coded:  # Each comes after the one that it depends on.
        name = question.name
        if name in labels:
            now = _given(setup, name, case, labels[name])
        else:
            now = _following(setup, question, case, after)
        if now != (was := setup.truth_of(case, name)):
            listed = name if setup.protocol.questions else ""
            made.append(Correction(listed, _spelt(was), _spelt(now)))
            after = with_truth(setup, after, made[-1].now, name)
    if problem := setup.form.contradiction(after.truths):
        raise InputError(f"In case {case.code}, {problem}. Correct both in one amendment.")
    if not made:
        truths = " and ".join(_spelt(setup.truth_of(case, name)) for name in labels)
        raise InputError(f"The reference of case {case.code} is already {truths}.")
    return made


def _given(setup: Setup, question: str, case: Case, label: str) -> Truth | None:
    try:
        return setup.truth_of(setup.corrected_case(case, label, question), question)
    except InputError as error:
        if len(setup.form.coded) == 1:
            raise
        raise InputError(f"{case.code}:{question}: {error}") from error


def _following(setup: Setup, question: Question, before: Case, after: Case) -> Truth | None:
    """The reference of a question that the amendment does not name."""
    truth = setup.truth_of(before, question.name)
    was_out, is_out = (setup.form.rules_out(question, case.truths) for case in (before, after))
    if question.truth is False or was_out == is_out:
        return truth
    if is_out:
        return question.otherwise
    if truth in (None, question.otherwise):
        raise InputError(
            f"{question.name} would now apply to case {before.code}, as {question.when}. Give its "
            f"reference too, in the same amendment ({before.code}:{question.name}=LABEL)."
        )
    return truth


def _spelt(truth: Truth | None) -> str:
    return str(truth).removesuffix(".0") if isinstance(truth, float) else truth or ""
