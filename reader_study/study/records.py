"""A study's stored records, opened and verified: its set-up, audit trail and present state."""

from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

import sqlalchemy as sa

from reader_study.study.design.amendments import AmendedSetup, amended
from reader_study.study.design.plan import Plan, draw_plan
from reader_study.study.design.schedule import Schedule
from reader_study.study.design.setup import Setup
from reader_study.study.storage import database, events
from reader_study.study.storage.chain import Entry, TamperedError, sha256
from reader_study.study.storage.clock import Clock
from reader_study.study.storage.ledger import Ledger
from reader_study.study.storage.store import Store, open_store
from reader_study.study.storage.trail import Trail
from tiletrial_core.errors import InputError

# The actor behind commands and Python calls, and the person who started the server.
OPERATOR = "operator"
_PLAN = "plan"


def start_records(setup: Setup, engine: sa.Engine, by: str, clock: Clock) -> None:
    """Write a new study's set-up, plan and first audit entry to an empty database."""
    documents = setup.documents() | _plan_document(draw_plan(setup))
    with database.transaction(engine) as connection:
        database.store_documents(connection, documents)
    with Trail(Store(engine), lambda entry, event: None, clock).writing() as record:
        record(by, events.Created(_hashes(documents), version("tiletrial")))
    engine.dispose()


class Records:
    """The part of a `Study` that its rooms, exports and backups work on.

    `setup`, `plan` and `schedule` have every amendment in them, and are replaced at each new one.
    """

    def __init__(self, folder: Path, clock: Clock) -> None:
        self.folder = folder.resolve()
        self.ledger = Ledger()
        self._is_open = False
        self.trail = Trail(open_store(self.folder), self._apply, clock)
        self.trail.skip_ahead(self.ledger)
        with self.trail.reading() as connection:
            stored = database.stored_documents(connection)
        documents = {name: stored.get(name, "") for name in self.ledger.setup_hashes}
        if not documents or _hashes(documents) != self.ledger.setup_hashes:
            raise TamperedError("the frozen protocol, plan or list of cases was changed")
        self.setup = AmendedSetup.from_documents(documents)
        if _PLAN in documents:
            self.plan = Plan.model_validate_json(documents[_PLAN])
        else:
            self.plan = draw_plan(self.setup)
            self._migrate(self.plan)
        self._amend([event for _, event in self.ledger.amendments])
        self._is_open = True

    @property
    def answer_count(self) -> int:
        return sum(work.given for work in [*self.ledger.work.values()])

    def check_trail(self) -> None:
        """Read whatever opening only skimmed. Any use of an answer does this first, unasked."""
        self.ledger.all_answers()

    def unblind(self, early_look: bool, by: str) -> None:
        """Refuse to show answers while the study is open, unless as a recorded early look."""
        self.check_trail()
        with self.trail.reading():
            if self.ledger.closing:
                return
        if not early_look:
            raise InputError(
                f"{self.folder}: the study is still open, so its results are hidden. Close it "
                "with `tiletrial study close`, or pass --early-look, which the audit trail "
                "records and the report prints."
            )
        with self.trail.writing() as record:
            record(by, events.LookedEarly(self.answer_count))

    def _apply(self, entry: Entry, event: events.Event) -> None:
        self.ledger.apply(entry, event)
        if self._is_open and isinstance(event, events.Amended):
            self._amend([event])

    def _amend(self, amendments: list[events.Amendment]) -> None:
        self.setup, self.plan = amended(self.setup, self.plan, amendments)
        self.schedule = Schedule(self.setup, self.plan, self.ledger, self.trail.timeline)

    def _migrate(self, plan: Plan) -> None:
        """Store the plan of a format 1 study, after its entries, which stay as they are.

        A closed or read-only study needs none. Nor may just opening one record a wrong clock.
        """
        if self.ledger.closing or self.trail.timeline.moment().jump:
            return
        with suppress(database.UnwritableError), self.trail.writing() as record:
            if _PLAN not in self.ledger.setup_hashes:  # Another process may have been first.
                database.add_documents(record.connection, documents := _plan_document(plan))
                record("tiletrial", events.Migrated(_hashes(documents), version("tiletrial")))


def _plan_document(plan: Plan) -> dict[str, str]:
    return {_PLAN: plan.model_dump_json(exclude_defaults=True)}


def _hashes(documents: dict[str, str]) -> dict[str, str]:
    return {name: sha256(content) for name, content in documents.items()}
