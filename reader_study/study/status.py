"""How far a study has come."""

import math
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from reader_study.study.ledger import Flag

if TYPE_CHECKING:
    from reader_study.study.study import Study


@dataclass(frozen=True)
class ReaderStatus:
    """Times are seconds since 1970. `washouts_end` spans those that are still running."""

    code: str
    name: str
    state: str
    done: int
    total: int
    last_answer: float | None
    washouts_end: tuple[float, float] | None


@dataclass(frozen=True)
class Status:
    summary: str
    closed: bool
    readers: list[ReaderStatus]
    flags: list[Flag]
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
                "State": row.state,
                "Answers": f"{row.done:,} of {row.total:,}",
                "Last answer": when(row.last_answer),
                "Washouts end": " to ".join(dict.fromkeys(map(when, row.washouts_end or ()))),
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


def status_of(study: "Study") -> Status:
    setup, ledger = study.setup, study.ledger
    protocol = setup.protocol
    facts = [
        f"{protocol.design.capitalize()} design",
        f"{len(setup.counted_cases):,} cases",
        f"classes {', '.join(setup.classes)}",
        protocol.washout_seconds and f"{protocol.washout_days:g} days' washout",
        setup.primary_endpoint and f"primary endpoint {setup.primary_endpoint}",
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


def _reader_status(study: "Study", code: str) -> ReaderStatus:
    schedule, work, now = study.schedule, study.ledger.work[code], study.trail.clock()
    waits = (
        schedule.ready_at(code, step)
        for step in ([] if work.withdrawn or study.ledger.closing else schedule.plan(code))
        if step.after_washout
    )
    washouts = [time for time in waits if now < time < math.inf]
    if work.withdrawn:
        state = "withdrawn"
    elif schedule.finished(code):
        state = "finished"
    elif study.ledger.closing:
        state = "unfinished"
    elif not schedule.due(code, now):
        state = "waiting" if schedule.adjudicates(code) else "in washout"
    elif work.in_order:
        state = "reading"
    elif study.ledger.sign_ins.get(code):
        state = "signed in"
    else:
        state = "invited" if code in study.ledger.invitations.values() else "not invited"
    return ReaderStatus(
        code=code,
        name=study.setup.readers[code].name,
        state=state,
        done=len(work.in_order),
        total=len(work.in_order) + schedule.remaining(code),
        last_answer=work.in_order[-1].given_at if work.in_order else None,
        washouts_end=(min(washouts), max(washouts)) if washouts else None,
    )
