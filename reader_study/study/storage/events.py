"""Every kind of entry in the audit trail: its `action`, and the fields of its `detail`.

Stored entries never change, so a field added later needs a default.
"""

import json
from dataclasses import dataclass, field
from functools import cache
from typing import ClassVar, get_args

from pydantic import ConfigDict, TypeAdapter, ValidationError

from reader_study.answers import Value
from reader_study.study.storage.block import Block
from reader_study.study.storage.chain import Entry
from tiletrial_core.errors import InputError

Attribute = bool | int | float | str


class _Event:
    __pydantic_config__ = ConfigDict(extra="forbid")
    action: ClassVar[str]


@dataclass
class Created(_Event):
    """`setup` has the SHA-256 of each frozen document, and `tiletrial` is the release."""

    action = "created"
    setup: dict[str, str]
    tiletrial: str


class Migrated(Created):
    """A study of format 1 got the documents that it lacked."""

    action = "migrated"


@dataclass
class Answered(_Event):
    """`track` is the hash of where the reader looked, and `texts` their free text by question.

    `step` is in format 1 only, and unused.
    """

    action = "answered"
    case: str
    arm: str
    repeat: int
    practice: bool
    value: Value
    seconds: float
    track: str = ""
    texts: dict[str, str] = field(default_factory=dict)
    step: int | None = None


@dataclass
class Corrected(_Event):
    """Format 1 has `step` in place of `repeat`."""

    action = "corrected"
    case: str
    arm: str
    value: Value
    seconds: float
    repeat: int | None = None
    track: str = ""
    texts: dict[str, str] = field(default_factory=dict)
    step: int | None = None


@dataclass
class Flagged(_Event):
    action = "flagged"
    case: str
    arm: str
    comment: str


@dataclass
class Resumed(_Event):
    """A reader came back after a wait."""

    action = "resumed"


@dataclass
class Invited(_Event):
    action = "invited"
    person: str
    role: str
    invitation: str


@dataclass
class SignedIn(_Event):
    action = "signed in"
    session: str


@dataclass
class SignedOut(_Event):
    action = "signed out"
    session: str


@dataclass
class Revoked(_Event):
    action = "revoked"
    person: str


@dataclass
class Withdrew(_Event):
    action = "withdrew"
    person: str
    reason: str
    discard: bool


@dataclass
class Amended(_Event):
    """What every amendment has. `answers` had been given by then."""

    reason: str
    answers: int


@dataclass
class ReaderAdded(Amended):
    """`reader` has their keys as in a protocol, and `seat` is their counterbalanced sequence."""

    action = "added a reader"
    code: str
    seat: int
    reader: dict[str, Attribute]
    blocks: list[Block]


@dataclass
class ReaderReplaced(ReaderAdded):
    action = "replaced a reader"
    replaces: str
    discard: bool


@dataclass
class CaseExcluded(Amended):
    """`lost` is how many answers each reader had given on it."""

    action = "excluded a case"
    case: str
    lost: dict[str, int]


@dataclass
class ReferenceCorrected(Amended):
    """`question` is empty in a study that lists none, and `was` or `now` for no reference."""

    action = "corrected a reference"
    case: str
    question: str
    was: str
    now: str


@dataclass
class InstructionsReworded(Amended):
    action = "reworded the instructions"
    instructions: str


@dataclass
class LookedEarly(_Event):
    action = "looked early"
    answers: int


@dataclass
class Exported(_Event):
    action = "exported"
    what: str
    file: str = ""


@dataclass
class BackedUp(_Event):
    action = "backed up"


@dataclass
class Closed(_Event):
    action = "closed"


@dataclass
class ClockJumped(_Event):
    """`seconds` is negative for a jump back."""

    action = "clock jumped"
    seconds: float


class ClockFellBehind(ClockJumped):
    action = "clock fell behind"


class ClockCaughtUp(ClockJumped):
    action = "clock caught up"


Amendment = ReaderAdded | ReaderReplaced | CaseExcluded | ReferenceCorrected | InstructionsReworded
Event = (
    (Created | Migrated | Closed | LookedEarly | Exported | BackedUp)
    | (Answered | Corrected | Flagged | Resumed)
    | (Invited | SignedIn | SignedOut | Revoked | Withdrew)
    | (ClockJumped | ClockFellBehind | ClockCaughtUp)
    | Amendment
)
_TYPES = {kind.action: kind for kind in get_args(Event)}


def detail_of(event: Event) -> dict[str, object]:
    """Its fields, without those left at their default."""
    defaults = {"texts": {}, **vars(type(event))}
    detail = {key: value for key, value in vars(event).items() if value != defaults.get(key, ...)}
    if isinstance(event, ReaderAdded):
        detail["blocks"] = [block.model_dump(exclude_defaults=True) for block in event.blocks]
    return detail


def event_of(entry: Entry) -> Event:
    """Refuses an unknown action or field, since skipping it could change the study's results."""
    try:
        adapter = _adapter(entry.action)
        if "\\ud" in entry.detail:  # Free text can hold half a surrogate pair.
            return adapter.validate_python(json.loads(entry.detail))
        return adapter.validate_json(entry.detail)
    except (KeyError, ValidationError, json.JSONDecodeError) as error:
        raise InputError(
            f"Entry {entry.number} of the audit trail, {entry.action!r}, is not an event that this "
            "tiletrial knows. If a newer release wrote it, upgrade tiletrial to open the study."
        ) from error


@cache
def _adapter(action: str) -> TypeAdapter[Event]:
    return TypeAdapter(_TYPES[action])
