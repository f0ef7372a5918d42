"""One of a protocol's `[[questions]]`: what it may say, and which combinations make sense."""

import re
from collections.abc import Iterable
from functools import cached_property
from typing import Annotated, Any, Literal, Self
from unicodedata import category, normalize

from pydantic import BeforeValidator, Field, StringConstraints, model_validator

from reader_study import answers
from reader_study.answers import Part, plain
from tiletrial_core.errors import InputError
from tiletrial_core.names import NO, NO_VALUE, NUMBER, YES, name_key, plain_positive
from tiletrial_core.settings import Settings

MAX_OPTIONS = 20
MAX_NAME = 200
_LARGEST = 1_000_000

Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_NAME)]
Names = Annotated[
    list[Name],
    BeforeValidator(lambda given: [given] if isinstance(given, str | int) else given),
    Field(max_length=MAX_OPTIONS),
]
Rule = Literal["adjudicator", "majority", "median"]
# A true class, grade or number.
Truth = str | float

_NAME = re.compile(r"\w[\w -]{0,39}")
# A question's name is a column of a case table, where these mean something else.
_TAKEN = re.compile(
    "case|image|source|slide|patient|x|y|extent|width|height|mpp|seen|caption|stain|region|overlay|"
    "tissue|sharpness|nuclei|colour|filters|checksum|simulated|synthetic|rehearsal|question|"
    "reference_(panel|regions)|label_(fraction|source)|slide_(label|mpp|checksum)|.+_basis"
)
_ANY_TYPE = {"name", "type", "text", "when", "required"}
_ANALYSED = ("otherwise", "truth", "advice", "reference")
_KEYS = {
    "confidence": ("options", "positive", "truth", "advice", "reference"),
    "choice": ("options", "defer", "positive", *_ANALYSED),
    "grade": ("options", "defer", "cutoff", *_ANALYSED),
    "number": ("unit", "min", "max", "step", "cutoff", "tolerance", *_ANALYSED),
    "text": (),
}


class Condition(Settings):
    """An earlier question, and the answers to it after which another is asked."""

    question: Name
    answers: Names | None = None
    at_least: float | None = None
    below: float | None = None

    def holds(self, answer: Part | None) -> bool:
        if self.answers is not None:
            return answer in self.answers
        return (
            isinstance(answer, float)
            and (self.at_least is None or answer >= self.at_least)
            and (self.below is None or answer < self.below)
        )

    def __str__(self) -> str:
        limits = {"at least": self.at_least, "below": self.below}
        bounds = [f"{word} {plain(limit)}" for word, limit in limits.items() if limit is not None]
        return f"{self.question} is {' or '.join(self.answers or ()) or ' and '.join(bounds)}"


class Column(Settings):
    """Where a question's truth or advice is. `factor` multiplies numbers."""

    file: str | None = None
    column: Name | None = None
    factor: Annotated[float, Field(gt=0)] | None = None


def _as_column(given: object) -> object:
    if given is True:
        raise ValueError('name a column, as in "grade", or write false for none')
    if not isinstance(given, str):
        return given
    is_file = given.lower().endswith((".csv", ".tsv", ".txt", ".xlsx"))
    return {"file" if is_file else "column": given}


Source = Annotated[Column | Literal[False] | None, BeforeValidator(_as_column)]


class Question(Settings):
    """docs/questions.md explains every key. Creation fills in what the protocol leaves open."""

    name: Name
    type: Annotated[
        Literal["confidence", "choice", "grade", "number", "text"],
        BeforeValidator(lambda given: name_key(str(given))),
    ]
    text: Annotated[str, Field(max_length=1_000)] = ""
    when: Condition | None = None

    options: Names = Field(default_factory=list)
    defer: Names = Field(default_factory=list)
    positive: Name | None = None
    unit: Annotated[str, Field(max_length=40)] = ""
    min: float | None = None
    max: float | None = None
    step: Annotated[float, Field(gt=0)] | None = None
    cutoff: float | str | None = None
    otherwise: float | str | None = None
    required: bool | None = None

    truth: Source = None
    advice: Source = None
    reference: Rule | None = None
    tolerance: Annotated[float, Field(ge=0)] | None = None

    @model_validator(mode="after")
    def _is_coherent(self) -> Self:
        if not _NAME.fullmatch("".join(x for x in self.name if category(x)[0] != "M")):
            raise ValueError(
                f"{self.name!r} cannot be a question's name. Give it a short one of letters and "
                "digits, and put the wording in 'text'"
            )
        if _TAKEN.fullmatch(name_key(self.name)):
            raise ValueError(
                f"{self.name!r} cannot be a question's name, since a case table's column of that "
                "name means something else. Choose another, and put the wording in 'text'"
            )
        stated = self.model_dump(exclude_defaults=True).keys() - _ANY_TYPE
        if foreign := sorted(k for k in stated - set(_KEYS[self.type]) if getattr(self, k) != []):
            raise ValueError(f"{foreign[0]} has no meaning in a {self.type} question: remove it")
        if self.required is False and self.type != "text":
            raise ValueError(
                "only free text can be left out: ask this with 'when', or offer a way to defer"
            )
        if self.type != "number" and any(x and x.factor for x in (self.truth, self.advice)):
            raise ValueError("factor is for numbers; for scores, set assistance_scale")
        if self.type == "number":
            self._check_range()
        elif self.type != "text":
            self._check_options()
        if self.otherwise is not None and not self.when:
            raise ValueError("otherwise is for a question that is not always asked: add 'when'")
        return self

    def _check_range(self) -> None:
        if self.min is None or self.max is None or self.min >= self.max:
            raise ValueError("a number needs its range, as in min = 0 and max = 100")
        if max(-self.min, self.max) > _LARGEST or (self.step or 1) < 1 / _LARGEST:
            raise ValueError(f"keep min and max within ±{_LARGEST:,} and step above its inverse")
        if self.step and self.step > self.max - self.min:
            raise ValueError("step is wider than the range from min to max")
        for key in ("cutoff", "otherwise"):
            value = getattr(self, key)
            if value is not None and (isinstance(value, str) or not self.min <= value <= self.max):
                raise ValueError(f"{key} must be a number from {self.min:g} to {self.max:g}")
        if self.reference == "majority":
            raise ValueError('numbers have no majority: write reference = "median"')

    def _check_options(self) -> None:
        if len(self.options) < 2 and (self.options or self.type != "confidence"):
            raise ValueError(f'a {self.type} needs two options or more, as options = ["a", "b"]')
        for name in (name for name in self.offered if name in NO_VALUE):
            raise ValueError(
                f"tables take {name!r} for a missing answer. Spell it out, as in 'not assessable'"
            )
        keys = [*map(option_key, self.offered)]
        if doubled := [name for name in self.offered if keys.count(option_key(name)) > 1]:
            raise ValueError(f"{doubled[0]!r} is offered twice, among options and defer")
        for key in ("positive", "cutoff", "otherwise"):
            value = getattr(self, key)
            if value is not None and self.options and not option_among(value, self.options):
                raise ValueError(f"{key} must be one of the options: {', '.join(self.options)}")
        if self.positive and len(self.options) > 2:
            raise ValueError("positive names one of two options, and there are more: remove it")
        if self.cutoff is not None and option_among(self.cutoff, self.options[:1]):
            raise ValueError("cutoff is the lowest grade that is positive, so not the first")
        if self.reference == "median" and self.type != "grade":
            raise ValueError('these options have no order: write reference = "majority"')

    @property
    def offered(self) -> list[str]:
        return [*self.options, *self.defer]

    @property
    def condition(self) -> str:
        """When it is asked, and what counts if it is not. Empty if it always is."""
        if not self.when:
            return ""
        if self.otherwise is None:
            return str(self.when)
        return f"{self.when}, and else counts as {plain(self.otherwise)}"

    @cached_property
    def answer_type(self) -> answers.AnswerType:
        match self.type:
            case "confidence" if len(self.options) == 2:
                return answers.Scale(sorted(self.options, key=lambda name: name == self.positive))
            case "confidence":
                return answers.Confidence(self.options)
            case "choice":
                return answers.Choice(self.options, self.defer)
            case "grade":
                return answers.Grade(self.options, self.defer)
            case "number":
                return answers.Number((), self.min or 0, self.max or 0, self.step, self.unit)
            case "text":
                return answers.Text()

    def positive_among(self, options: list[str], usual: str | None) -> str | None:
        """The option that is stated here or `usual` for the study, or else plainly positive."""
        return option_among(self.positive or usual or "", options) or plain_positive(options)

    def scores(self, answer: Part) -> list[float]:
        """A confidence as a number for each option."""
        if isinstance(answer, list):
            return answer
        return [float(answer) if x == self.positive else 100 - float(answer) for x in self.options]

    def truth_from(self, text: str) -> Truth:
        """The option or number that someone typed."""
        if isinstance(number := self.answer_type, answers.Number):
            typed = str(text).strip().removesuffix(self.unit).strip()
            typed = re.sub(r",(?=\d{1,2}$)", ".", typed)
            if re.fullmatch(NUMBER, typed) and number.least <= float(typed) <= number.most:
                return float(typed)
            raise InputError(f"The truth of {self.name} is a number {number.span}, not {text!r}.")
        if option := option_among(text, self.options):
            return option
        raise InputError(f"{text!r} is not a label here. Choose one of: {', '.join(self.options)}.")

    def changed(self, **values: Any) -> "Question":
        """A copy that is not checked again, and remembers no `answer_type`."""
        fields = {key: getattr(self, key) for key in Question.model_fields}
        return Question.model_construct(**fields | values)


def option_key(name: object) -> str:
    """The key under which `3+4` and `3 + 4` are one option, as `2` and `2.0` are."""
    text = re.sub(r"(?<=\d)[.,]0$", "", name_key(normalize("NFKC", str(name))))
    return re.sub(r"_?([+/])_?", r"\1", text)


def option_among(given: object, options: Iterable[str]) -> str | None:
    """The option that a cell means. Of yes and no, 1 and TRUE mean the first."""
    spelt, key = {option_key(name): name for name in options}, option_key(given)
    if key not in spelt and len(spelt) == 2 and all(spelt.keys() & set(x) for x in (YES, NO)):
        alike = YES if key in YES else NO if key in NO else ()
        key = next((own for own in spelt if own in alike), key)
    return spelt.get(key)
