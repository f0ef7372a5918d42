"""One reader's side of a study. Nothing reaches them but what these methods give."""

import re
import statistics
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from reader_study.answers import Given, Part
from reader_study.study.design.questions.form import Filled
from reader_study.study.design.questions.shown import Beside, shown
from reader_study.study.design.schedule import Step
from reader_study.study.design.setup import Setup
from reader_study.study.design.view import Briefing, Item, Standing, View
from reader_study.study.media.medium import Medium, Picture
from reader_study.study.media.serving import CaseSlides, item_keys
from reader_study.study.records import Records
from reader_study.study.storage import events
from reader_study.study.storage.layout import IMAGES
from reader_study.study.storage.ledger import Answer
from reader_study.study.tracks import table as tracks
from tiletrial_core.errors import InputError
from tiletrial_core.names import AIDED, UNAIDED

if TYPE_CHECKING:
    from reader_study.study.tracks.views import Rows

MAX_COMMENT = 2_000
MAX_FLAGS_AN_HOUR = 600
MAX_SECONDS = 86_400


class NotDueError(InputError):
    """The reader asked for something that is not theirs to see or answer now."""


class Room:
    """A ticket names one step of this reader's plan, and says nothing about its case."""

    def __init__(self, study: Records, reader: str) -> None:
        self.reader = reader
        self._study = study
        self._work = study.ledger.work[reader]
        self._prefix = f"{study.setup.study_id}-{reader}-"

    @property
    def _setup(self) -> Setup:
        return self._study.setup

    @property
    def _plan(self) -> list[Step]:
        return self._study.schedule.plan(self.reader)

    def due(self) -> tuple[str, Step] | None:
        """The ticket and step to answer now. The step holds the truth: it is for simulations."""
        with self._resumed() as due:
            return (self._ticket(due[0]), self._plan[due[0]]) if due else None

    def view(self) -> View:
        """All that the reader's page shows."""
        with self._resumed() as due:
            previous = self._correctable(due)
            remaining = self._study.schedule.remaining(self.reader)
            pace = [answer.seconds for answer in self._work.in_order[-40:]]
            return {
                **self._standing(due),
                "done": len(self._work.in_order),
                "total": len(self._work.in_order) + remaining,
                "seconds_left": statistics.median(pace) * remaining if len(pace) >= 3 else None,
                "item": self._item(due[0]) if due else None,
                "upcoming": self._ticket(due[1]) if len(due) > 1 else None,
                "previous": None if previous is None else self._item(previous),
                "rewordings": self._study.ledger.rewordings,
            }

    def briefing(self) -> Briefing:
        """What stays the same throughout."""
        protocol, form = self._setup.protocol, self._setup.form
        return {
            "seat": self._prefix,
            "name": self._setup.readers[self.reader].name,
            "title": protocol.title,
            "instructions": protocol.instructions,
            "simulated": protocol.simulated,
            "labelling": protocol.labelling,
            "slides": bool(self._setup.cases[0].medium.slides),
            "sequential": protocol.design == "sequential",
            "questions": [shown(form, question) for question in form.questions.values()],
        }

    def answer(
        self, ticket: str, answer: Given, seconds: float = 0, track: "Rows" = ()
    ) -> Part | dict[str, Part] | None:
        """Store the answers to a case, by question. Sending them twice stores them once.

        `track` is where the reader looked on the case's slides. Returns None, or of a practice
        case the truths by question. For a bare answer, that is the true class alone.
        """
        index, (value, texts) = self._index(ticket), self._filled(answer, seconds)
        step, seconds = self._plan[index], round(seconds, 3)
        packed = _packed(track, step)
        with self._study.trail.writing() as record:
            if stored := self._work.answers.get(step.key):
                if (stored.value, stored.texts) != (value, texts):
                    raise NotDueError("That case was already answered, perhaps in another tab.")
            elif self._due()[:1] != [index]:
                raise NotDueError(self._refusal("That case is not due now.", step))
            else:
                digest = tracks.store(record.connection, packed)
                event = events.Answered(
                    *step.key, step.case.practice, value, seconds, digest, texts
                )
                record(self.reader, event)
        if not step.case.practice:
            return None
        is_bare = self._setup.form.is_bare(answer)
        return step.case.label if is_bare else dict(self._setup.truths_of(step.case))

    def correct(self, ticket: str, answer: Given, seconds: float = 0, track: "Rows" = ()) -> None:
        """Replace the previous answer. The trail keeps both."""
        index, (value, texts) = self._index(ticket), self._filled(answer, seconds)
        step, seconds = self._plan[index], round(seconds, 3)
        packed = _packed(track, step)
        with self._study.trail.writing() as record:
            stored = self._work.answers.get(step.key)
            if stored and (stored.value, stored.texts) == (value, texts):
                return
            if index != self._correctable(self._due()):
                raise NotDueError(self._refusal("That answer can no longer be changed.", step))
            code, arm, repeat = step.key
            digest = tracks.store(record.connection, packed)
            record(self.reader, events.Corrected(code, arm, value, seconds, repeat, digest, texts))

    def flag(self, ticket: str, comment: str) -> None:
        """Tell the coordinator about the case on screen, or one that another tab has answered."""
        # One line without control characters, since `study status` prints it in a terminal.
        comment = " ".join(re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", comment).split())
        index = self._index(ticket)
        if len(comment) > MAX_COMMENT:
            raise InputError(f"Please keep the comment under {MAX_COMMENT:,} characters.")
        step = self._plan[index]
        with self._study.trail.writing() as record:
            if self._study.ledger.closing or self._work.withdrawn:
                raise NotDueError(self._refusal("You are no longer in the study."))
            if step.key not in self._work.answers and self._due()[:1] != [index]:
                raise NotDueError(self._refusal("That case is not due now.", step))
            hour_ago = self._study.trail.clock() - 3600
            recent = [flag for flag in self._work.flags if flag.time > hour_ago]
            if len(recent) >= MAX_FLAGS_AN_HOUR:
                raise InputError("That is too many flags for one hour. Please try again later.")
            if not recent or recent[-1][2:] != (step.case.code, step.arm, comment):
                record(self.reader, events.Flagged(step.case.code, step.arm, comment))

    def picture(self, ticket: str, kind: str) -> Path:
        """A picture of the case on screen, or one of the next case without the model's help."""
        medium = self._visible(ticket)
        if not isinstance(medium, Picture) or kind not in medium.pictures:
            raise NotDueError(self._refusal("That picture is not due now."))
        return self._study.folder / IMAGES / medium.pictures[kind].name

    def slides(self, ticket: str) -> CaseSlides:
        """The slides of the case on screen, or those of the next case without overlays."""
        return CaseSlides(self._study.folder, self._visible(ticket))

    def _visible(self, ticket: str) -> Medium:
        """The access check for every picture, slide and overlay."""
        index = self._index(ticket)
        step = self._plan[index]
        with self._study.trail.reading():
            due = self._due()
            on_screen = index in due[:1] or index == self._correctable(due)
        if not (on_screen or index in due):
            raise NotDueError(self._refusal("That picture is not due now.", step))
        return step.case.medium if on_screen and step.arm == AIDED else step.case.medium.unaided()

    def _due(self, time: float | None = None) -> list[int]:
        # Readiness is judged as of the reader's last move. Otherwise labellers could disagree
        # on another case while the adjudicator looks, and a refresh would swap the case.
        if self._study.ledger.closing or self._work.withdrawn:
            return []
        return self._study.schedule.due(self.reader, time or self._work.moved_at)

    @contextmanager
    def _resumed(self) -> Iterator[list[int]]:
        """Hold the state still and yield what is due, first noting if a wait has changed."""
        trail = self._study.trail
        with trail.reading():
            if (due := self._due()) or not self._wait_has_changed():
                yield due
                return
        with trail.writing() as record:
            if not self._due():
                record(self.reader, events.Resumed())
        with trail.reading():
            yield self._due()

    def _wait_has_changed(self) -> bool:
        trail = self._study.trail
        # The sooner a mended clock is on record, the less doubt it adds to a washout.
        is_mended = trail.timeline.moment().jump and not self._study.ledger.closing
        return bool(is_mended or self._due(trail.clock()))

    def _standing(self, due: list[int]) -> Standing:
        schedule = self._study.schedule
        if due or self._study.ledger.closing or self._work.withdrawn:
            return Standing(state="reading" if due else "closed", opens_at=None, final_at=None)
        awaited = schedule.awaited(self.reader)
        if not schedule.finished(self.reader):
            opens_at = None if awaited else schedule.washout_end(self.reader)
            return Standing(state="waiting", opens_at=opens_at, final_at=None)
        final_at = max(map(schedule.corrections_end, awaited), default=0)
        if self._study.trail.clock() <= final_at:
            return Standing(state="waiting", opens_at=None, final_at=final_at)
        return Standing(state="finished", opens_at=None, final_at=None)

    def _correctable(self, due: list[int]) -> int | None:
        """The place of the last answer, while it can be changed."""
        if self._study.trail.clock() > self._study.schedule.corrections_end(self.reader):
            return None
        last, coming = self._work.in_order[-1], self._plan[due[0]] if due else None
        if coming and (coming.case.code, coming.arm, last.arm) == (last.case, AIDED, UNAIDED):
            return None  # The model's view of this very case is now on screen.
        return self._study.schedule.place_of(self.reader, last.key)

    def _item(self, index: int) -> Item:
        step, answers = self._plan[index], self._work.answers
        aided, own = step.arm == AIDED, answers.get(step.key)
        follows_own = aided and self._setup.protocol.design == "sequential"
        locked = answers.get((step.case.code, UNAIDED, step.repeat)) if follows_own else None
        is_advised = aided and "scores" in self._setup.protocol.aids
        advice = self._setup.advice_on(step.case) if is_advised else {}
        before, given = self._parts(locked), self._parts(own)
        return {
            "ticket": self._ticket(index),
            "arm": step.arm,
            "practice": step.case.practice,
            **item_keys(step.case.medium if aided else step.case.medium.unaided()),
            "questions": {
                name: Beside(
                    advice=advice.get(name), locked=before.get(name), answer=given.get(name)
                )
                for name in self._setup.form.questions
            },
        }

    def _parts(self, answer: Answer | None) -> dict[str, Part]:
        return {**self._setup.form.parts(answer.value), **answer.texts} if answer else {}

    def _ticket(self, index: int) -> str:
        return f"{self._prefix}{index}"

    def _index(self, ticket: str) -> int:
        number = ticket.removeprefix(self._prefix)
        well_formed = number != ticket and number.isdecimal() and len(number) < 10
        if not well_formed or int(number) >= len(self._plan):
            raise NotDueError("That case is not yours. Has someone else signed in here?")
        return int(number)

    def _refusal(self, reason: str, step: Step | None = None) -> str:
        if self._study.ledger.closing:
            return "The study has closed."
        if step and step.case.code in self._study.ledger.excluded:
            return "The coordinator has taken that case out of the study, so it needs no answer."
        return reason

    def _filled(self, answer: Given, seconds: float) -> Filled:
        if not 0 <= seconds <= MAX_SECONDS:
            raise InputError(f"The reading time must be from 0 to {MAX_SECONDS} seconds.")
        return self._setup.form.checked(answer)


def _packed(track: "Rows", step: Step) -> bytes:
    if not (len(track) and step.case.medium.slides):
        return b""
    # It needs NumPy, which commands start without.
    from reader_study.study.tracks.views import pack

    return pack(track)
