"""A study's amendments in words that name no reader, case or patient."""

import re
from dataclasses import dataclass
from typing import Literal, assert_never

from reader_study.study.design.amendments import AmendedSetup
from reader_study.study.records import Records
from reader_study.study.storage import events
from reader_study.study.storage.chain import Entry
from tiletrial_core.wording import counted

Stage = Literal["before any results were seen", "after an early look", "after the close"]

_WORD = re.compile(r"[^\W_]+")
_LONGEST_NAME = 12  # in words
# Parts of readers' names that point to nobody.
_COMMON = "dr prof mr mrs ms md phd de van der in the reader pathologist stand"


@dataclass(frozen=True)
class Amendment:
    """`entry` and `time` are those of the audit trail, and `answers` had been given by then.

    Why a reader was replaced is their own affair, so that `reason` is empty.
    """

    entry: int
    time: str
    by: str
    kind: str
    text: str
    reason: str
    answers: int
    stage: Stage

    @property
    def unblinded(self) -> bool:
        """Whether its maker may have known the results."""
        return self.stage != "before any results were seen"

    @property
    def when(self) -> str:
        return f"{self.time[:10]} {self.time[11:16]} UTC"

    def row(self) -> dict[str, str]:
        return {
            "When": self.when,
            "By": self.by,
            "Change": self.text,
            "Reason": self.reason or "In the coordinator's audit trail",
            "Answers by then": f"{self.answers:,}",
            "Made": self.stage,
        }

    def __str__(self) -> str:
        reason = f" Reason: {self.reason}" if self.reason else ""
        return f"Amended by {self.by} on {self.when}, {self.stage}: {self.text}{reason}"


def amendments_of(study: Records) -> list[Amendment]:
    """Oldest first. Hold the trail for it."""
    made = study.ledger.amendments
    names = _private_names(study.setup) if made else set()
    return [
        Amendment(
            entry=entry.number,
            time=entry.time,
            by=entry.actor,
            kind=entry.action,
            text=_text(event),
            reason="" if isinstance(event, events.ReaderReplaced) else _masked(event.reason, names),
            answers=event.answers,
            stage=_stage(study, entry),
        )
        for entry, event in made
    ]


def _text(event: events.Amendment) -> str:
    match event:
        case events.ReaderReplaced():
            fate = "left out" if event.discard else "kept"
            return f"Reader {event.code} replaced {event.replaces}, whose answers were {fate}."
        case events.ReaderAdded():
            return f"Reader {event.code} was added."
        case events.CaseExcluded():
            lost = sum(event.lost.values())
            fate = f"with its {counted(lost, 'answer')}" if lost else "before anyone answered it"
            return f"Case {event.case} was excluded, {fate}."
        case events.ReferenceCorrected():
            question = f" for {event.question}" if event.question else ""
            return (
                f"The reference of case {event.case}{question} was corrected from "
                f"{event.was or 'no reference'} to {event.now or 'no reference'}."
            )
        case events.InstructionsReworded():
            return "The readers' instructions were reworded."
        case _:
            assert_never(event)


def _stage(study: Records, entry: Entry) -> Stage:
    ledger = study.ledger
    if ledger.closing and ledger.closing.number < entry.number:
        return "after the close"
    looked = any(look.number < entry.number for look, _ in ledger.early_looks)
    return "after an early look" if looked else "before any results were seen"


def _private_names(setup: AmendedSetup) -> set[tuple[str, ...]]:
    """Each as its words, so that letter case and punctuation do not matter."""
    people = [reader.name for reader in setup.readers.values()]
    parts = {word for name in people for word in _words(name) if word.isalpha() and len(word) > 1}
    whole = {*people, *(reader.email or "" for reader in setup.readers.values())}
    for case in setup.cases:
        whole |= {case.name, case.private.get("slide", ""), case.private.get("patient", "")}
    # A name as short as "12" cannot be told from a count.
    return {_words(name) for name in whole if len(name) > 2} | {
        (word,) for word in parts - set(_COMMON.split())
    }


def _masked(reason: str, names: set[tuple[str, ...]]) -> str:
    found, words = list(_WORD.finditer(reason)), _words(reason)
    kept, copied_upto, first = "", 0, 0
    while first < len(words):
        sizes = range(min(_LONGEST_NAME, len(words) - first), 0, -1)
        if size := next((n for n in sizes if words[first : first + n] in names), 0):
            kept += reason[copied_upto : found[first].start()] + "[name]"
            copied_upto = found[first + size - 1].end()
        first += size or 1
    return kept + reason[copied_upto:]


def _words(text: str) -> tuple[str, ...]:
    return tuple(word.casefold() for word in _WORD.findall(text))
