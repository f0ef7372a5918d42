"""All the questions of a study: which of them are asked, and what is stored of the answers."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from reader_study.answers import AnswerType, Confidence, Given, Part, Value, plain
from reader_study.study.design.questions.question import Condition, Question, option_among
from tiletrial_core.errors import InputError
from tiletrial_core.names import name_key

MAX_QUESTIONS = 20


class Filled(NamedTuple):
    """Free text can name anyone, so it is kept apart from the `value`."""

    value: Value
    texts: dict[str, str]


class Form:
    """Answers come and go by the name of their question."""

    def __init__(self, questions: Sequence[Question]) -> None:
        self.questions = {question.name: question for question in questions}
        self.coded = [question for question in questions if question.type != "text"]

    def type_of(self, question: Question) -> AnswerType:
        return question.answer_type

    def is_bare(self, given: Given) -> bool:
        """Whether this is an answer without its question's name."""
        return False

    def checked(self, given: Given) -> Filled:
        """Refuses an answer that is missing, and one to a question that is not asked."""
        if not isinstance(given, Mapping) or not set(given) <= set(self.questions):
            raise InputError(f"Give each answer by its question: {', '.join(self.questions)}.")
        parts: dict[str, Part] = {}
        for name, question in self.questions.items():
            answer = given.get(name)
            is_empty = answer is None or (isinstance(answer, str) and not answer.strip())
            if question.when and not question.when.holds(parts.get(question.when.question)):
                if not is_empty:
                    raise InputError(f"{name} is asked only if {question.when}. Leave it out.")
            elif not is_empty:
                parts[name] = self._checked(question, answer)
            elif question.type != "text" or question.required:
                raise InputError(f"Please answer: {question.text or name}")
        texts = {x: str(parts.pop(x)) for x in list(parts) if self.questions[x].type == "text"}
        return Filled(parts, texts)

    def parts(self, value: Value) -> Mapping[str, Part]:
        """What was stored, by question."""
        return value if isinstance(value, dict) else {self.coded[0].name: value}

    def counted(self, parts: Mapping[str, Part]) -> dict[str, Part]:
        """The answers, and `otherwise` for each question that an earlier answer ruled out."""
        found = dict(parts)
        for question in self.coded:
            if question.otherwise is not None and self.rules_out(question, parts):
                found.setdefault(question.name, question.otherwise)
        return found

    def rules_out(self, question: Question, parts: Mapping[str, Part]) -> bool:
        """Whether an answer says that the question does not apply. One that defers says nothing."""
        if not question.when:
            return False
        parent = self.questions[question.when.question]
        if (answer := parts.get(parent.name)) is None:
            return self.rules_out(parent, parts)
        if parent.type == "confidence" and isinstance(answer, str):
            if not parent.positive:
                return False
            answer = 100.0 * (answer == parent.positive)  # A true class is an end of the scale.
        return answer not in parent.defer and not question.when.holds(answer)

    def may_be_ruled_out(self, question: Question) -> bool:
        """Whether there is any such answer."""
        if not (when := question.when):
            return False
        parent = self.questions[when.question]
        follows_all = when.answers is not None and set(parent.options) <= set(when.answers)
        return not follows_all or self.may_be_ruled_out(parent)

    def counts_every_read(self, question: Question) -> bool:
        return question.otherwise is not None or not self.may_be_ruled_out(question)

    def contradiction(self, truths: Mapping[str, Part]) -> str:
        """How a case's truths would make wrong a reader who rightly is not asked; else empty."""
        for question in self.coded:
            truth, otherwise = truths.get(question.name), question.otherwise
            if otherwise is None or truth in (None, otherwise):
                continue
            if self.rules_out(question, truths):
                return (
                    f"the reference of {question.name} is {plain(truth)}, but counts as "
                    f"{plain(otherwise)} unless {question.when}, and that is not so of this case"
                )
        return ""

    def may_defer(self, question: Question) -> bool:
        """Whether it, or a question that it depends on, offers to defer."""
        when = question.when
        return bool(question.defer or (when and self.may_defer(self.questions[when.question])))

    def defers(self, question: Question, parts: Mapping[str, Part]) -> bool:
        """Whether its answer defers the case, or it was not asked because an earlier one did."""
        if question.name in parts or not question.when:
            return parts.get(question.name) in question.defer
        return self.defers(self.questions[question.when.question], parts)

    def _checked(self, question: Question, answer: object) -> Part:
        try:
            return self.type_of(question).checked(answer)
        except InputError as error:
            raise InputError(f"{question.name}: {error}") from error


class BareForm(Form):
    """The one question of a protocol without a list, whose answer is stored without its name."""

    NAME = "diagnosis"

    def __init__(self, options: list[str], labelling: bool, positive: str | None) -> None:
        kind = "choice" if labelling else "confidence"
        values: dict[str, Any] = {"options": options, "positive": positive}
        super().__init__([Question.model_construct(name=self.NAME, type=kind, **values)])

    def type_of(self, question: Question) -> AnswerType:
        is_confidence = question.type == "confidence"
        return Confidence(question.options) if is_confidence else question.answer_type

    def is_bare(self, given: Given) -> bool:
        return not (isinstance(given, Mapping) and set(given) == {self.NAME})

    def checked(self, given: Given) -> Filled:
        answer = given if isinstance(given, str) or self.is_bare(given) else given[self.NAME]
        part = self.type_of(self.coded[0]).checked(answer)
        return Filled(part if isinstance(part, list) else str(part), {})


def linked(questions: list[Question]) -> list[Question]:
    """The questions, with each name and option that they refer to checked and spelt as listed."""
    earlier: dict[str, Question] = {}
    for question in questions:
        if name_key(question.name) in earlier:
            raise ValueError(f"two questions are called {question.name!r}; rename one")
        spelt: dict[str, object] = {
            key: option_among(getattr(question, key), question.options)
            for key in ("positive", "cutoff", "otherwise")
            if question.options and getattr(question, key) is not None
        }
        if question.when:
            spelt["when"] = _linked_condition(question.name, question.when, earlier)
        earlier[name_key(question.name)] = question.changed(**spelt)
    if questions and all(question.type == "text" for question in questions):
        raise ValueError("free text is not analysed, so add a question of another type")
    return list(earlier.values())


def _linked_condition(name: str, when: Condition, earlier: dict[str, Question]) -> Condition:
    parent = earlier.get(name_key(when.question))
    if parent is None or parent.type == "text":
        raise ValueError(f"{name}: 'when' must name an earlier question that is not free text")
    has_limit = (when.at_least, when.below) != (None, None)
    if parent.type in ("choice", "grade"):
        chosen = [option_among(answer, parent.offered) for answer in when.answers or ()]
        if has_limit or not chosen or None in chosen:
            raise ValueError(
                f"{name}: 'when' needs answers = [...], from among: {', '.join(parent.offered)}"
            )
        return when.model_copy(update={"question": parent.name, "answers": chosen})
    least, most = (0, 100) if parent.min is None or parent.max is None else (parent.min, parent.max)
    low = least if when.at_least is None else max(least, when.at_least)
    is_never_met = low > most or (when.below is not None and when.below <= low)
    if when.answers is not None or not has_limit or is_never_met:
        raise ValueError(f"{name}: 'when' needs at_least or below, from {least:g} to {most:g}")
    return when.model_copy(update={"question": parent.name})
