"""The order of grades: as stated, or where their names leave no doubt."""

import re
from collections.abc import Collection, Sequence
from itertools import pairwise

from tiletrial_core.errors import InputError
from tiletrial_core.names import name_key
from tiletrial_core.wording import few

_ABSENT = ("normal", "benign", "none", "no_dysplasia", "negative")
_LADDERS = (("mild", "moderate", "severe"), ("low", "intermediate", "high"))
_ROMAN = ("0", "i", "ii", "iii", "iv", "v")
_SCALES = {"grade", "isup", "gleason", "cin"}
_NUMBERED = re.compile(r"(grade|grade_group|gg|g|isup|gleason|cin|who_grade)_?(\d{1,2}|[iv]{1,3})")


def grade_order(
    labels: Collection[str], stated: Sequence[str], table: str, column: str = "label"
) -> tuple[str, ...]:
    """The labels from the lowest grade, or nothing if they are not known to have an order.

    Bare numbers are as often codes for subtypes, so they have one only in a `column` of grades,
    and without a gap: 9 after 3 is likelier to mean unknown.

    >>> grade_order(["Grade 2", "benign", "Grade 10"], (), "the sheet")
    ('benign', 'Grade 2', 'Grade 10')
    >>> grade_order(["2", "0", "1"], (), "the sheet")
    ()
    >>> grade_order(["2", "benign", "1"], (), "the sheet", "ISUP grade")
    ('benign', '1', '2')
    """
    if not stated:
        return _plain_order(labels) or _numbered(labels, column)
    spelling = {name_key(label): label for label in labels}
    keys = [name_key(grade) for grade in stated]
    if len(set(keys)) < len(keys):
        raise InputError("--grades names a grade twice. List each once, from the lowest.")
    if unplaced := [label for key, label in spelling.items() if key not in keys]:
        raise InputError(
            f"{table} has labels that --grades does not place: {few(unplaced, 10)}. List every "
            "grade, from the lowest."
        )
    if absent := [grade for grade in stated if name_key(grade) not in spelling]:
        raise InputError(
            f"No slide of {table} has the grade {absent[0]!r}, so it cannot be learned. Add such "
            "slides, or leave it out of --grades."
        )
    return tuple(spelling[key] for key in keys)


def _plain_order(labels: Collection[str]) -> tuple[str, ...]:
    absent = [label for label in labels if name_key(label) in _ABSENT]
    steps = {label: _step(name_key(label)) for label in labels if label not in absent}
    places = {place for place in steps.values() if place}
    one_scale = len(places) == len(steps) and len({scale for scale, _ in places}) == 1
    if len(labels) < 3 or len(absent) > 1 or not one_scale:
        return ()
    return (*absent, *sorted(steps, key=lambda label: steps[label] or ()))


def _numbered(labels: Collection[str], column: str) -> tuple[str, ...]:
    absent = [label for label in labels if name_key(label) in _ABSENT]
    steps = sorted((label for label in labels if label.isdecimal()), key=int)
    if len(labels) < 3 or len(absent) > 1 or len(absent) + len(steps) < len(labels):
        return ()
    gapless = all(int(upper) - int(lower) == 1 for lower, upper in pairwise(steps))
    return (*absent, *steps) if gapless and _SCALES & {*name_key(column).split("_")} else ()


def _step(key: str) -> tuple[str, int] | None:
    """The scale that a name is on, and its place there."""
    if (match := _NUMBERED.fullmatch(key)) and (match[2].isdigit() or match[2] in _ROMAN):
        return match[1], int(match[2]) if match[2].isdigit() else _ROMAN.index(match[2])
    word, _, noun = key.partition("_")
    places = ((f"{ladder[0]} {noun}", ladder.index(word)) for ladder in _LADDERS if word in ladder)
    return next(places, None)
