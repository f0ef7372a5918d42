"""Each reader's progress, washout and flags."""

import math
from dataclasses import dataclass, field
from datetime import UTC, datetime

from reader_study.study.records import Records
from reader_study.study.storage.work import Flag
from tiletrial_core.report import Block, DataTable, Paragraph, Shown


def withdrawal_words(discarded: bool, replaced_by: str) -> str:
    gone = f"replaced by {replaced_by}" if replaced_by else "withdrawn"
    return f"{gone}, answers {'discarded' if discarded else 'kept'}"


@dataclass(frozen=True)
class ReaderStatus:
    """Times are seconds since 1970. `washout_end` is given while the washout runs."""

    code: str
    name: str
    state: str
    done: int
    total: int
    last_answer: float | None
    washout_end: float | None
    revoked: bool
    discarded: bool
    replaced_by: str = ""

    @property
    def full_state(self) -> str:
        if self.state == "withdrawn":
            return withdrawal_words(self.discarded, self.replaced_by)
        return f"{self.state}, revoked" if self.revoked and self.state != "revoked" else self.state


@dataclass(frozen=True)
class Status(Shown):
    """In a notebook it shows itself, and `tables` has "readers" and any "flags" as DataFrames."""

    summary: str
    closed: bool
    readers: list[ReaderStatus]
    flags: list[Flag] = field(repr=False)
    early_looks: int
    fingerprint: str

    @property
    def unfinished(self) -> list[str]:
        return [row.name for row in self.readers if row.state not in ("finished", "withdrawn")]

    def reader_rows(self) -> list[dict[str, str]]:
        """For people to read, with real names."""
        return [
            {
                "Reader": row.name,
                "Code": row.code,
                "State": row.full_state,
                "Answers": f"{row.done:,} of {row.total:,}",
                "Last answer": when(row.last_answer),
                "Washout ends": when(row.washout_end),
            }
            for row in self.readers
        ]

    def flag_rows(self) -> list[dict[str, str]]:
        names = {row.code: row.name for row in self.readers}
        return [
            {
                "Flagged": when(flag.time),
                "Reader": names[flag.reader],
                "Case": flag.case,
                "Arm": flag.arm,
                "Comment": flag.comment,
            }
            for flag in self.flags
        ]

    def _blocks(self) -> list[Block]:
        readers = [
            {
                "Reader": row.name,
                "Code": row.code,
                "State": row.full_state,
                "Answered": row.done,
                "Of": row.total,
                "Last answer": when(row.last_answer),
                "Washout ends": when(row.washout_end),
            }
            for row in self.readers
        ]
        return [
            Paragraph(f"{'Closed' if self.closed else 'Open'}. {self.summary}."),
            DataTable("Readers", readers, name="readers"),
            *([DataTable("Flags", self.flag_rows(), name="flags")] if self.flags else []),
        ]


def status_of(study: Records) -> Status:
    with study.trail.reading():
        setup, ledger = study.setup, study.ledger
        protocol = setup.protocol
        asked = [question.name for question in protocol.questions]
        of_question = (
            f" of {setup.primary_question.name}"
            if len(asked) > 1 and setup.primary_endpoint
            else ""
        )
        facts = [
            f"{protocol.design.capitalize()} design",
            f"{len(setup.counted_cases):,} cases",
            setup.excluded and f"{len(setup.excluded):,} more excluded",
            f"questions {', '.join(asked)}" if asked else f"classes {', '.join(setup.classes)}",
            not asked and setup.positive and f"positive class {setup.positive}",
            protocol.washout_seconds and f"{protocol.washout_days:g} days' washout",
            setup.primary_endpoint and f"primary endpoint {setup.primary_endpoint}{of_question}",
            protocol.simulated and "simulated",
        ]
        return Status(
            summary="; ".join(fact for fact in facts if isinstance(fact, str)),
            closed=ledger.closing is not None,
            readers=[_reader_status(study, code) for code in setup.readers],
            flags=sorted(flag for code in setup.readers for flag in ledger.work[code].flags),
            early_looks=len(ledger.early_looks),
            fingerprint=study.trail.fingerprint,
        )


def when(time: float | None) -> str:
    return "" if time is None else f"{datetime.fromtimestamp(time, UTC):%Y-%m-%d %H:%M} UTC"


def _reader_status(study: Records, code: str) -> ReaderStatus:
    schedule, work, now = study.schedule, study.ledger.work[code], study.trail.clock()
    waits = study.setup.protocol.washout_seconds and not (work.withdrawn or study.ledger.closing)
    washout_end = schedule.washout_end(code) if waits and schedule.remaining(code) else math.inf
    return ReaderStatus(
        code=code,
        name=study.setup.readers[code].name,
        state=_state(study, code, now),
        done=work.done,
        total=work.done + schedule.remaining(code),
        last_answer=work.answered_at,
        washout_end=washout_end if now < washout_end < math.inf else None,
        revoked=code in study.ledger.revoked,
        discarded=work.discarded,
        replaced_by=work.replaced_by,
    )


def _state(study: Records, code: str, now: float) -> str:
    schedule, ledger = study.schedule, study.ledger
    if ledger.work[code].withdrawn:
        return "withdrawn"
    if schedule.finished(code):
        return "finished"
    if ledger.closing:
        return "unfinished"
    if code in ledger.revoked:
        return "revoked"
    if schedule.waits(code, now):
        return "waiting" if schedule.awaited(code) else "in washout"
    if ledger.work[code].given:
        return "reading"
    if ledger.sign_ins.get(code):
        return "signed in"
    return "invited" if code in ledger.invitations.values() else "not invited"
