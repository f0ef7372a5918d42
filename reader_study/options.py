"""The options of `analyze`, `power` and `export`, for Python, the command line and the app."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from math import isfinite
from typing import Annotated, Any, Literal, Self

from tiletrial_core import options
from tiletrial_core.errors import InputError
from tiletrial_core.names import Covariance, choose, name_key
from tiletrial_core.options import Option, pairs

Normalize = Literal["none", "sum", "softmax"]
Fixed = Literal["none", "readers", "cases"]
Scale = Literal["nominal", "ordinal", "continuous"]

_table, _method, _size, _assumed = (
    partial(Option, heading)
    for heading in ("Reading the table", "Method", "Size", "Assumed, where no pilot tells")
)
_repeated = partial(_table, from_words=list)

# With several questions, these speak of the primary one.
OF_A_QUESTION = (
    "scale",
    "grades",
    "positive",
    "threshold",
    "cutoff",
    "defer",
    "rescale",
    "primary",
)
_OF_THE_PRIMARY = ("margin", "co_primary", "secondary", "icc", "odds_ratio")
_PER_QUESTION = (*OF_A_QUESTION, "columns", "missing", "ignore", "raters", "markers", "truth")


def _with_commas(words: Sequence[str]) -> list[str]:
    return [part for word in words for part in word.split(",") if part.strip()]


def _factors(words: Sequence[str]) -> dict[str, float]:
    factors = {}
    for who, factor in pairs(words, last=True).items():
        try:
            factors[who] = float(factor)
        except ValueError as error:
            raise ValueError(f"{who}={factor}") from error
    return factors


def _margins(words: Sequence[str]) -> dict[str, float]:
    """Without a margin, an endpoint must be better: no worse than by 0."""
    return _factors([word if "=" in word else f"{word}=0" for word in words])


def _by_question(words: Sequence[str]) -> dict[str, dict[str, Any]]:
    """From `ki67:scale=continuous`. A form splits at commas, so a bare word goes on the last."""
    typed: dict[str, dict[str, list[str]]] = {}
    values: list[str] = []
    for word in words:
        if found := re.fullmatch(r"(.+?):\s*(?:--)?([a-z]+)\s*=(.*)", word):
            question, option, value = found.groups()
            option = "columns" if option == "column" else option
            (values := typed.setdefault(question.strip(), {}).setdefault(option, [])).append(value)
        elif values:
            values[-1] += f",{word}"
        else:
            raise ValueError(word)
    return {
        question: {option: _value(option, values) for option, values in own.items()}
        for question, own in typed.items()
    }


def _value(option: str, words: list[str]) -> object:
    known = options.declared(Options).get(option)
    if known and known.option.from_words:
        return known.option.from_words(words)
    return _factors([f"{option}={words[-1]}"])[option] if option == "threshold" else words[-1]


@dataclass(frozen=True)
class TableOptions(options.Options):
    """How a table of ratings is to be read."""

    positive: Annotated[
        str | None, _table("CLASS", "The positive class, which a high score means.")
    ] = None
    standalone: Annotated[Sequence[str], _repeated("READER", "A reader that is a model.")] = ()
    markers: Annotated[
        Sequence[str],
        _table(
            "A,B",
            "Columns to compare as arms, reference first.",
            from_words=_with_commas,
        ),
    ] = ()
    raters: Annotated[
        Sequence[str],
        _table(
            "A,B",
            "The columns that are readers; of grades or numbers, the readers to keep.",
            from_words=_with_commas,
        ),
    ] = ()
    columns: Annotated[
        Mapping[str, str],
        _table(
            "ROLE=HEADER", "A column's role, as reader=Who.", flags=("--column",), from_words=pairs
        ),
    ] = field(default_factory=dict)
    ignore: Annotated[Sequence[str], _repeated("HEADER", "A column to leave out.")] = ()
    sheets: Annotated[
        Sequence[str], _repeated("NAME", "A worksheet of ratings.", flags=("--sheet",))
    ] = ()
    no_header: Annotated[
        bool, _table(None, "There is no header: each column is a reader, and each row a case.")
    ] = False
    headers: Annotated[
        str | None,
        _table("PATTERN", "What the headers of a wide table name, as {reader}_{arm} or {case}."),
    ] = None
    # A path or a DataFrame, whose library is not to load for `--help`.
    truth: Annotated[
        Any, _table("FILE", "A table with each case's truth, if that is kept apart.")
    ] = None
    missing: Annotated[
        Sequence[str], _repeated("CODE|none", "A code for no answer, such as 99.")
    ] = ()
    rescale: Annotated[
        Mapping[str, float],
        _table("WHO=FACTOR", "Multiply a reader's or an arm's scores.", from_words=_factors),
    ] = field(default_factory=dict)
    scale: Annotated[
        Scale | None, _table(None, "Whether answers are names, grades, or counts and measurements.")
    ] = None
    grades: Annotated[
        Sequence[str], _table("A,B", "The grades, from the lowest.", from_words=_with_commas)
    ] = ()
    defer: Annotated[
        Sequence[str], _repeated("ANSWER", "An answer that defers, as 'order IHC'.")
    ] = ()
    question: Annotated[str | None, _table("NAME", "Of several questions, the primary one.")] = None
    per_question: Annotated[
        Mapping[str, Mapping[str, Any]],
        _table(
            "QUESTION:OPTION=VALUE",
            "An option for one question, as ki67:scale=continuous.",
            from_words=_by_question,
        ),
    ] = field(default_factory=dict)

    def __post_init__(self) -> None:
        super().__post_init__()
        for question, own in self.per_question.items():
            if not isinstance(own, Mapping) or not set(own) <= set(_PER_QUESTION):
                raise InputError(
                    f"--per-question gives {question!r} the options {own}. Those that one question "
                    f"can have are: {', '.join(_PER_QUESTION)}."
                )
        for name, factor in self.rescale.items():
            if not (isfinite(factor) and factor > 0):
                raise InputError(f"--rescale multiplies {name} by {factor}. Give a number above 0.")
        if self.grades:
            if self.scale not in (None, "ordinal"):
                raise InputError(f"--grades have an order. Leave out --scale {self.scale}.")
            self._settle("scale", "ordinal")


@dataclass(frozen=True)
class ComparisonOptions(TableOptions):
    """What is compared with what, in an analysis or in a pilot."""

    reference: Annotated[
        str | None, _table("ARM", "The arm that differences are taken against.")
    ] = None
    threshold: Annotated[
        float | None, _table("SCORE", "The score or number from which a case is positive.")
    ] = None
    cutoff: Annotated[str | None, _table("GRADE", "The grade from which a case is positive.")] = (
        None
    )
    cluster_by: Annotated[
        str | None, _method("COLUMN|none", "What groups cases. By default patient, else slide.")
    ] = None
    fixed: Annotated[
        Fixed, _method(None, "Conclude about just these readers, or just these cases.")
    ] = "none"
    primary: Annotated[
        str | None, _method("ENDPOINT", "The primary endpoint, if not the usual one.")
    ] = None
    margin: Annotated[
        float | None,
        _method("LOSS", "Test non-inferiority at this margin, in the endpoint's unit."),
    ] = None
    co_primary: Annotated[
        Mapping[str, float],
        _method(
            "ENDPOINT[=LOSS]",
            "An endpoint that must be better too, or no worse than a margin.",
            from_words=_margins,
        ),
    ] = field(default_factory=dict)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.cluster_by and self.cluster_by.lower() == "none":
            self._settle("cluster_by", "none")
        if isinstance(self.co_primary, str):
            self._settle("co_primary", {self.co_primary: 0})
        margins = {f"The margin of {name}": loss for name, loss in self.co_primary.items() if loss}
        for name, margin in (margins | {"--margin": self.margin}).items():
            if margin is not None and not (isfinite(margin) and margin > 0):
                raise InputError(
                    f"{name} is {margin}. Give the largest acceptable loss as a positive "
                    "fraction, such as 0.05, or in the unit of an error or a time."
                )


@dataclass(frozen=True)
class Options(ComparisonOptions):
    """The options of `analyze`."""

    covariance: Annotated[
        Covariance, _method(None, "DeLong's needs independent cases and a fully crossed design.")
    ] = "jackknife"
    normalize: Annotated[
        Normalize, _method(None, "Rescale each read's class scores before ranking.")
    ] = "none"
    secondary: Annotated[
        Sequence[str],
        _method("ENDPOINT", "An endpoint that Holm's correction covers.", from_words=list),
    ] = ()
    icc: Annotated[bool, _method(None, "Add the table of the six forms of ICC.")] = False
    odds_ratio: Annotated[bool, _method(None, "Add the odds ratio of a right answer.")] = False

    def led_by(self, questions: Sequence[str], table: str, usual: str | None = None) -> Self:
        """With the primary question spelt out, if it is named or plain."""
        named, _, endpoint = (self.primary or "").rpartition(":")
        if name_key(named) in map(name_key, questions) and self.question is None:
            return replace(self, question=named, primary=endpoint).led_by(questions, table)
        name = self.question or usual or (questions[0] if len(questions) == 1 else None)
        return replace(self, question=name and choose(name, questions, "question", table))

    def names_an_endpoint_of(self, question: str) -> bool:
        named = (name.rpartition(":")[0] for name in (*self.co_primary, *self.secondary))
        return name_key(question) in map(name_key, named)

    @property
    def named_questions(self) -> list[str]:
        """The primary one first. Without these options, `a:b` may be a class's name."""
        if not (self.question or self.per_question):
            return []
        endpoints = (self.primary or "", *self.co_primary, *self.secondary)
        first, *others = (name.rpartition(":")[0] for name in endpoints)
        return list(filter(None, [self.question, first, *self.per_question, *others]))

    def for_another_question(self, name: str, truth: object = None) -> Self:
        """Without what was said of the primary question."""
        own = (*OF_A_QUESTION, *_OF_THE_PRIMARY, "normalize", "covariance")
        plain = {option: getattr(Options(), option) for option in own}
        return replace(self, question=name, truth=truth, **plain)


@dataclass(frozen=True)
class PlanOptions(ComparisonOptions):
    """The options of `power`."""

    readers: Annotated[int | None, _size("N", "Readers.")] = None
    cases: Annotated[int | None, _size("N", "Independent cases.")] = None
    slides: Annotated[int | None, _size("N", "Slides, or other clusters.")] = None
    tiles: Annotated[int | None, _size("N", "Tiles from each slide.")] = None
    effect: Annotated[
        float | None, _size("D", "The true difference. By default the pilot's, or 0 with --margin.")
    ] = None
    target: Annotated[float, _size("POWER", "The power to reach.")] = 0.8
    auc: Annotated[float | None, _assumed("A", "The unaided AUC (0.85).")] = None
    prevalence: Annotated[float | None, _assumed("P", "The share of positive cases (0.5).")] = None
    correlations: Annotated[
        tuple[float, float, float] | None,
        _assumed(
            "R1 R2 R3",
            "Of errors across arms, readers and both (0.5 0.3 0.2). Also for a pilot whose "
            "readers share too few cases.",
        ),
    ] = None
    reader_sd: Annotated[float | None, _assumed("SD", "Of readers' true differences (0.02).")] = (
        None
    )
    slide_correlation: Annotated[float | None, _assumed("R", "Of tiles in a slide (0.1).")] = None

    @property
    def for_pilot(self) -> Options:
        return Options(
            **{name: getattr(self, name) for name in options.declared(ComparisonOptions)}
        )
