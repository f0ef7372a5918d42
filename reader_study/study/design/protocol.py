"""The protocol: what STUDY.toml may say, and which combinations make sense."""

import re
from collections import Counter
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, ConfigDict, Field, model_validator

from reader_study.study.design.questions.form import MAX_QUESTIONS, linked
from reader_study.study.design.questions.question import MAX_NAME as MAX_NAME
from reader_study.study.design.questions.question import MAX_OPTIONS, Name, Question, Rule
from reader_study.study.media.settings import MediaSettings
from tiletrial_core.errors import InputError
from tiletrial_core.names import name_key
from tiletrial_core.settings import Settings

NO_CELLS = "no cells"
MAX_CLASSES = MAX_OPTIONS
MAX_READERS = 400
MAX_CASES = 100_000

Design = Literal["crossover", "sequential", "unaided-first", "labelling"]
Attribute = bool | int | float | str
Count = Annotated[int, Field(ge=0, le=MAX_CASES)]

# Initials and degrees after a comma belong to the name before it.
_COMMA_BETWEEN_NAMES = re.compile(
    r",(?! *(?:(?:\w\.[ -]?)+|(?:MD|DDS|DMD|BDS|MBBS|PhD|MSc|FRCPath|Jr|Sr)\.? *)+(?:,|$))"
)
_FURTHER_KEY = re.compile(r"[;\t] *([^;\t=]+?) *= *([^;\t]*)")
_ONLY_FOR_TRIALS = (
    "assistance",
    "assistant",
    "co_primary",
    "margin",
    "panel_may_read",
    "primary_endpoint",
    "reference_panel",
    "repeats",
    "secondary_endpoints",
    "washout_days",
)


class Reader(Settings):
    """A reader. Keys beyond `name` and `email` are attributes; see `coding.reader_attributes`."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, Attribute] = Field(init=False)

    name: Name
    email: str | None = None
    board_certified: bool | None = None
    years: Annotated[int | float, Field(ge=0, le=80)] | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_bare_name(cls, value: Any) -> Any:
        if isinstance(value, dict):
            return {name_key(key): value[key] for key in value}
        return {"name": value}

    @property
    def attributes(self) -> dict[str, Attribute]:
        return self.model_dump(exclude={"name", "email"}, exclude_none=True)


class Protocol(MediaSettings):
    """A study's plan. docs/studies.md explains every key."""

    title: Name = "Reader study"
    instructions: Annotated[str, Field(max_length=20_000)] = ""
    simulated: bool = False

    cases: str
    classes: Annotated[list[Name], Field(min_length=2, max_length=MAX_CLASSES)] | None = None
    sample: Annotated[int, Field(ge=2)] | dict[str, Count] | None = None
    seed: int = 0
    subgroups: list[str] | None = None
    uniform_slides: bool = False

    questions: Annotated[
        list[Question], Field(max_length=MAX_QUESTIONS), AfterValidator(linked)
    ] = Field(default_factory=list)

    assistance: str | None = None
    assistant: Name | None = None
    assistance_scale: Literal["probability", "percent", "logit"] | None = None
    positive: Name | None = None
    model_never_met_these_patients: bool = False

    readers: Annotated[list[Reader], Field(min_length=1, max_length=MAX_READERS)]
    adjudicator: Reader | None = None
    reference: Rule | None = None
    reference_panel: Annotated[list[Name], Field(max_length=MAX_READERS)] = Field(
        default_factory=list
    )
    panel_may_read: bool = False
    reader_subgroups: list[Name] = Field(default_factory=list)

    design: Design = "crossover"
    washout_days: Annotated[float, Field(ge=0, le=730)] = 14
    practice: Count | list[Name] = 0
    repeats: Count = 0
    corrections: bool = True

    primary_question: Name | None = None
    primary_endpoint: str | None = None
    co_primary: dict[str, Annotated[float, Field(ge=0)]] = Field(default_factory=dict)
    secondary_endpoints: list[str] = Field(default_factory=list)
    margin: Annotated[float, Field(gt=0)] | None = None

    @model_validator(mode="before")
    @classmethod
    def _with_design_defaults(cls, values: Any) -> Any:
        design = name_key(str(values.get("design", "crossover"))).replace("_", "-")
        design = {"paper": "unaided-first", "labeling": "labelling"}.get(design, design)
        washout = {"washout_days": 0} if design in ("sequential", "labelling") else {}
        if isinstance(names := values.get("co_primary"), list | str):
            names = [names] if isinstance(names, str) else names
            values = {**values, "co_primary": dict.fromkeys(map(str, names), 0)}
        return {**washout, **values, "design": design}

    @model_validator(mode="after")
    def _is_coherent(self) -> Self:
        _refuse_doubles("readers", [reader.name for reader in self.everyone])
        _refuse_doubles("classes", [*(self.classes or []), NO_CELLS])
        keys = {key for reader in self.everyone for key in reader.attributes}
        if unknown := [key for key in self.reader_subgroups if name_key(key) not in keys]:
            raise ValueError(f"reader_subgroups: no reader has {unknown[0]!r}; check its spelling")
        if self.primary_question and not self.primary:
            names = ", ".join(each.name for each in self.questions if each.type != "text")
            raise ValueError(f"primary_question must be among the questions: {names or 'none yet'}")
        if self.labelling:
            self._check_labelling()
        else:
            self._check_trial()
        return self

    def _check_trial(self) -> None:
        if self.assistance is None and not any(question.advice for question in self.questions):
            either = ", or give a question its advice" * bool(self.questions)
            raise ValueError(f"assistance is missing: name the table of the model's scores{either}")
        if self.adjudicator:
            raise ValueError('an adjudicator belongs to design = "labelling": remove one of them')
        if self.reference or any(q.reference or q.tolerance for q in self.questions):
            raise ValueError('reference and tolerance belong to design = "labelling": remove them')
        if self.design == "sequential" and self.washout_days:
            raise ValueError("a sequential design has no washout: remove washout_days")
        if self.questions and not self.primary:
            first = next(each.name for each in self.questions if each.type != "text")
            raise ValueError(
                f'say which question the finding rests on, as in primary_question = "{first}"'
            )

    def _check_labelling(self) -> None:
        rules = {self.rule, *(question.reference for question in self.questions)}
        if len(self.readers) < 2 or ("adjudicator" in rules and not self.adjudicator):
            raise ValueError(
                "labelling needs two readers and an adjudicator, or a panel of readers with "
                'reference = "majority" or "median"'
            )
        if self.classes is None and not self.questions:
            raise ValueError('labelling needs the classes, as in classes = ["normal", "scc"]')
        if self.rule == "median" and not self.questions:
            raise ValueError('classes have no order: write reference = "majority", or ask a grade')
        stated = [key for key in _ONLY_FOR_TRIALS if getattr(self, key)]
        for key in stated + ["advice" for question in self.questions if question.advice]:
            raise ValueError(f"{key} has no meaning in a labelling study: remove it")

    @property
    def primary(self) -> Question | None:
        """The question that is named as primary, or the only one apart from free text."""
        found = [question for question in self.questions if question.type != "text"]
        if self.primary_question:
            found = [
                each for each in found if name_key(each.name) == name_key(self.primary_question)
            ]
        return found[0] if len(found) == 1 else None

    @property
    def rule(self) -> Rule:
        """How a labelling study gets from its readers' answers to the reference."""
        return self.reference or "adjudicator"

    @property
    def labelling(self) -> bool:
        return self.design == "labelling"

    @property
    def everyone(self) -> list[Reader]:
        """The readers, then the adjudicator if there is one."""
        return [*self.readers, self.adjudicator] if self.adjudicator else self.readers

    @property
    def washout_seconds(self) -> float:
        return self.washout_days * 86_400


def readers_from_lines(text: str) -> list[dict[str, str]]:
    """Readers typed one on a line, as `name; years; board-certified`, the last two optional.

    Further keys follow as `; site=Leeds`.
    """
    readers = []
    for line in text.splitlines():
        further = {key: value.strip() for key, value in _FURTHER_KEY.findall(line)}
        usual = _FURTHER_KEY.sub("", line) + ";" * bool(further)
        readers += [reader | further for reader in _readers_in(usual)]
    return readers


def _readers_in(line: str) -> list[dict[str, str]]:
    # A comma can be part of a name, so it separates only before the years and after them.
    typed, *more = re.split(r"[;\t]|,(?= *\d)", line, maxsplit=1)
    rest = [cell.strip() for part in more for cell in re.split(r"[;\t,]", part)]
    name = typed.strip()
    cells = [name, *rest]
    if any(rest[2:]):
        raise InputError(
            f"Readers: {line.strip()!r} holds more than a name, years and board certification. "
            "Put each reader on a line of their own."
        )
    if not rest and (names := several_names(name)):
        return [{"name": each} for each in names]
    if not re.search(r"[;\t]", line) and len(_comma_parts(name)) > 1:
        raise InputError(
            f"Readers: is {name!r} one person or several? Put each on a line of their own, "
            "or end the line with a semicolon if it is one name."
        )
    pairs = zip(("name", "years", "board_certified"), cells, strict=False)
    return [{key: cell for key, cell in pairs if cell}] if any(cells) else []


def several_names(text: str) -> list[str]:
    """The full names in "Ann Lee, Bob Ray"; none in "Lee, Ann" or "Ann Lee, MD"."""
    parts = _comma_parts(text)
    return parts if len(parts) > 1 and all(" " in part for part in parts) else []


def _comma_parts(text: str) -> list[str]:
    return [part.strip() for part in _COMMA_BETWEEN_NAMES.split(text.strip(", "))]


def _refuse_doubles(key: str, names: list[str]) -> None:
    name, count = Counter(name_key(name) for name in names).most_common(1)[0]
    if count > 1:
        raise ValueError(f"{key}: {name!r} is already taken; give each one its own name")
