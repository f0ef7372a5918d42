"""All that a reader's page is told. The room fills it in."""

from typing import Literal, TypedDict

from reader_study.study.design.questions.shown import Beside, Shown
from reader_study.study.media.serving import ItemKeys


class Briefing(TypedDict):
    """What stays the same from case to case."""

    seat: str
    name: str
    title: str
    instructions: str
    simulated: bool
    labelling: bool
    slides: bool
    sequential: bool
    questions: list[Shown]


class Item(ItemKeys):
    """One case in one arm."""

    ticket: str
    arm: str
    practice: bool
    questions: dict[str, Beside]


class Standing(TypedDict):
    """A washout ends at `opens_at`; until `final_at`, a correction can add a case to settle."""

    state: Literal["reading", "waiting", "finished", "closed"]
    opens_at: float | None
    final_at: float | None


class View(Standing):
    """`upcoming` is the next item's ticket, and `previous` the item that can still be corrected.

    When `rewordings` changes, so have the briefing's instructions.
    """

    done: int
    total: int
    seconds_left: float | None
    item: Item | None
    upcoming: str | None
    previous: Item | None
    rewordings: int
