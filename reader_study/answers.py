"""The types of answer that a study can ask for.

Each type checks what a reader gave, and turns it into the value that is stored.
"""

import math
import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import ClassVar, TypeGuard

from tiletrial_core.errors import InputError

MAX_TEXT = 2_000

# One question's answer as it is stored, and what is stored for a case.
Part = list[float] | float | str
Value = list[float] | str | dict[str, Part]
# A case's answers as a page or a program gives them: by question, or bare if there is no list.
Given = Mapping[str, Mapping[str, float] | float | str | None] | str

_CONTROL_OR_HALF_CHARACTER = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


@dataclass(frozen=True)
class AnswerType(ABC):
    """`kind` tells the rating page which control to show, and `options` what to offer in it."""

    kind: ClassVar[str]
    options: Sequence[str] = ()

    @abstractmethod
    def checked(self, given: object) -> Part:
        """The value to store. Raises InputError if this is no such answer."""


class Confidence(AnswerType):
    """A number from 0 to 100 for each class, stored in the order of the classes.

    >>> Confidence(["normal", "scc"]).checked({"scc": 80, "normal": 15})
    [15.0, 80.0]
    """

    kind = "confidence"

    def checked(self, given: object) -> Part:
        if (
            not isinstance(given, Mapping)
            or set(given) != set(self.options)
            or not all(_is_between(score, 0, 100) for score in given.values())
        ):
            raise InputError(f"Give a number from 0 to 100 for each of: {', '.join(self.options)}.")
        return [float(given[name]) for name in self.options]


class Scale(AnswerType):
    """Confidence between two classes: 0 is surely the first, and 100 surely the second.

    >>> Scale(["normal", "scc"]).checked(80)
    80.0
    """

    kind = "scale"

    def checked(self, given: object) -> Part:
        if not _is_between(given, 0, 100):
            raise InputError("Give a number from 0 ({}) to 100 ({}).".format(*self.options))
        return float(given)


@dataclass(frozen=True)
class Choice(AnswerType):
    """One of the options, or of the further ones that `defer` the case."""

    kind = "choice"
    defer: Sequence[str] = ()

    def checked(self, given: object) -> Part:
        offered = [*self.options, *self.defer]
        if not isinstance(given, str) or given not in offered:
            raise InputError(f"Choose one of: {', '.join(offered)}.")
        return given


class Grade(Choice):
    """A choice among options that run from the lowest to the highest."""

    kind = "grade"


@dataclass(frozen=True)
class Number(AnswerType):
    """A count or measurement. With a `step`, it lies a whole number of them above `least`.

    >>> Number(least=0, most=1, step=0.1).checked(0.3)
    0.3
    """

    kind = "number"
    least: float = 0
    most: float = 100
    step: float | None = None
    unit: str = ""

    def checked(self, given: object) -> Part:
        if not _is_between(given, self.least, self.most) or not self._is_on_a_step(given):
            steps = f", in steps of {plain(self.step)}" if self.step else ""
            raise InputError(f"Give a number {self.span}{steps}.")
        return float(given)

    @property
    def span(self) -> str:
        return f"from {plain(self.least)} to {plain(self.most)} {self.unit}".rstrip()

    def _is_on_a_step(self, number: float) -> bool:
        steps = (number - self.least) / self.step if self.step else 0
        return math.isclose(steps, round(steps), rel_tol=1e-14, abs_tol=1e-6)


class Text(AnswerType):
    """A reader's own words, without control characters other than line breaks."""

    kind = "text"

    def checked(self, given: object) -> Part:
        if isinstance(given, str):
            text = _CONTROL_OR_HALF_CHARACTER.sub(" ", given.replace("\r\n", "\n")).strip()
            if len(text) <= MAX_TEXT:
                return text
        raise InputError(f"Write a text of at most {MAX_TEXT:,} characters.")


def plain(value: object) -> str:
    """A name as it is, and a number as people write it."""
    return f"{value:.12g}" if isinstance(value, float) else str(value)


def _is_between(given: object, least: float, most: float) -> TypeGuard[float]:
    if isinstance(given, bool) or not isinstance(given, Real):
        return False
    return not given < least and given <= most
