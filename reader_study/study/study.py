"""Open or verify a study, and do what its coordinator can do."""

import time
from pathlib import Path
from typing import TYPE_CHECKING, Any

from reader_study.study.access import OPERATOR, Access
from reader_study.study.amendments.history import Amendment, amendments_of
from reader_study.study.amendments.making import make
from reader_study.study.amendments.options import Changes, refuse_frozen
from reader_study.study.backup import backup
from reader_study.study.deletion import delete
from reader_study.study.media.medium import Medium, Picture
from reader_study.study.media.serving import CaseSlides
from reader_study.study.records import Records
from reader_study.study.results.notes import clock_notes
from reader_study.study.room import Room
from reader_study.study.status import Status, status_of
from reader_study.study.storage import events
from reader_study.study.storage.clock import Clock
from reader_study.study.storage.layout import FORMAT_VERSION, IMAGES, KIND
from reader_study.study.storage.store import open_store
from reader_study.study.verification import verify
from tiletrial_core.errors import InputError
from tiletrial_core.files import PathLike
from tiletrial_core.folders import MARKER, open_folder
from tiletrial_core.garbage import collection_paused
from tiletrial_core.report import Block, DataTable, Heading, Shown

if TYPE_CHECKING:
    from reader_study.study.results.labels import Labels
    from reader_study.study.results.ratings import StudyResults


def open_study(folder: PathLike, clock: Clock = time.time) -> "Study":
    """Open a study's folder. Its whole audit trail is checked before any answer is used.

    Any number of threads and processes may have it open at once. `clock` gives seconds since
    1970; a simulation passes its own to let a washout go by.

    >>> study = open_study("closed")
    >>> [reader.state for reader in study.status().readers]
    ['finished', 'finished', 'finished']
    """
    open_folder(Path(folder), KIND, FORMAT_VERSION)
    with collection_paused():
        return Study(Path(folder), clock)


def verify_study(folder: PathLike, fingerprint: str | None = None) -> "Study":
    """Check the trail, the frozen set-up and every picture; raise at the first fault.

    Whoever can write to the database can also forge a whole new chain. A `fingerprint` that
    was noted elsewhere earlier shows that the trail still runs through that moment. Jumps of
    the clock are no fault of the records: `clock_notes()` of the result has them.
    """
    study = open_study(folder)
    verify(study, fingerprint)
    return study


def relocate_study(folder: PathLike) -> "Study":
    """Make this folder the one that may use its PostgreSQL database, in place of the original."""
    open_folder(folder, KIND, FORMAT_VERSION)
    open_store(Path(folder).resolve(), moved=True).engine.dispose()
    return open_study(folder)


class Study(Records, Shown):
    """`by` names whoever acts, for the audit trail. Methods that need pandas import it late."""

    def __init__(self, folder: Path, clock: Clock) -> None:
        super().__init__(folder, clock)
        self.access = Access(self)

    def __repr__(self) -> str:
        return f"<Study {self.setup.protocol.title!r} in {self.folder}>"

    def room(self, reader: str) -> Room:
        """The reading room of the reader with this name or code."""
        return Room(self, self.access.find(reader, "reader").code)

    def status(self) -> Status:
        """Progress, washouts and flags: nothing that hints at the result."""
        return status_of(self)

    def tile(self, code: str) -> Path:
        """The picture of the case with this study code."""
        medium = self._medium(code)
        if not isinstance(medium, Picture):
            raise InputError(f"Case {code} is a whole slide, not a picture.")
        return self.folder / IMAGES / medium.pictures["tile"].name

    def slides(self, code: str) -> CaseSlides:
        """The slides of the case with this study code, without the model's overlays."""
        return CaseSlides(self.folder, self._medium(code).unaided())

    def withdraw(
        self, reader: str, reason: str = "", *, discard: bool = False, by: str = OPERATOR
    ) -> None:
        """Take a reader off the study. Their answers so far count, unless discarded.

        Answers that were kept can still be discarded; those discarded stay so.
        """
        person = self.access.find(reader, "reader")
        with self.trail.writing() as record:
            self._require_open()
            work = self.ledger.work[person.code]
            if work.discarded or (work.withdrawn and not discard):
                fate = "were discarded, for good" if work.discarded else "still count"
                raise InputError(f"{person.name} has already withdrawn. Their ratings {fate}.")
            record(by, events.Withdrew(person.code, reason, discard))

    def amend(
        self, reason: str = "", *, by: str = OPERATOR, seen: int | None = None, **changes: Any
    ) -> list[Amendment]:
        """Change readers, cases or instructions, all together or not at all; return what was done.

        `changes` are `add_reader`, `replace_reader` with `discard`, `exclude_case`,
        `correct_label` with `question`, and `instructions`. With `seen`, nothing is done unless
        the study still has just that many amendments.

        >>> from reader_study import create_study
        >>> study = create_study("STUDY.toml", "amended")
        >>> [made.text for made in study.amend("Out of focus", exclude_case="C001")]
        ['Case C001 was excluded, before anyone answered it.']
        """
        refuse_frozen(changes)
        places = make(self, Changes(reason, **changes), by, seen)
        return self.amendments()[places.start : places.stop]

    def amendments(self) -> list[Amendment]:
        """Every amendment so far, as the report prints it."""
        with self.trail.reading():
            return amendments_of(self)

    def close(self, *, by: str = OPERATOR) -> None:
        """End all reading, for good, and release the results."""
        self.check_trail()
        with self.trail.writing() as record:
            if not self.ledger.closing:
                record(by, events.Closed())

    @property
    def exists(self) -> bool:
        """False once the study has been deleted, by any process."""
        return (self.folder / MARKER).exists()

    @property
    def deletable(self) -> bool:
        """Whether it is a rehearsal, or holds no answer."""
        with self.trail.reading():
            return self.setup.rehearsal or not self.answer_count

    def delete(self, *, by: str = OPERATOR) -> None:
        """Remove a `deletable` study. Other files in its folder stay."""
        delete(self, by)

    def clock_notes(self) -> list[str]:
        """A sentence for each jump of the server's clock, and what that means for washouts."""
        with self.trail.reading():
            return clock_notes(self, self.trail.length)

    def download_name(self, what: str) -> str:
        """The file to export `what` to for someone who cannot reach the study's folder."""
        from reader_study.study.results.exports import download_name

        return download_name(self, what)

    def results(self, early_look: bool = False, *, by: str = OPERATOR) -> "StudyResults":
        """The coded ratings, and what their report must say."""
        from reader_study.study.results.ratings import results_of

        if self.setup.protocol.labelling:
            raise InputError(
                f"{self.folder} is a labelling study, which has no arms to compare. "
                "`tiletrial study export` gives its case table and agreement."
            )
        self.unblind(early_look, by)
        return results_of(self)

    def labels(self, early_look: bool = False, *, by: str = OPERATOR) -> "Labels":
        """The reference standard from a labelling study, with agreement figures."""
        from reader_study.study.results.labels import labels_of

        if not self.setup.protocol.labelling:
            raise InputError(f"{self.folder} is not a labelling study: ask for its results.")
        self.unblind(early_look, by)
        return labels_of(self)

    def export(
        self,
        output: PathLike,
        what: str = "results",
        *,
        early_look: bool = False,
        overwrite: bool = False,
        by: str = OPERATOR,
    ) -> list[str]:
        """Write `what`: results, identified, tracks, texts, key, flags, audit or full-audit.

        A labelling study's table can also go in a .zip, with its images. Only an unchanged
        earlier export is replaced without `overwrite`. Returns sentences to show with the table.
        """
        from reader_study.study.results.exports import export

        return export(self, Path(output), what, early_look, overwrite, by)

    def backup(self, output: PathLike, *, overwrite: bool = False, by: str = OPERATOR) -> str:
        """Write a consistent copy while readers work, and return the fingerprint of its trail.

        A .sqlite or .db file gets the database alone; any other, a ZIP of the whole study.
        Only an earlier backup that the new one contains is replaced without `overwrite`.
        """
        return backup(self, Path(output), overwrite, by)

    def _blocks(self) -> list[Block]:
        rows = [amendment.row() for amendment in self.amendments()]
        amended = [DataTable("Amendments", rows, name="amendments")] if rows else []
        return [Heading(self.setup.protocol.title), *self.status()._blocks(), *amended]

    def _medium(self, code: str) -> Medium:
        if code not in self.setup.cases_by_code:
            raise InputError(f"This study has no case {code!r}.")
        return self.setup.cases_by_code[code].medium

    def _require_open(self) -> None:
        if self.ledger.closing:
            raise InputError("The study has closed, so its readers and ratings are final.")
