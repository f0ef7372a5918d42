"""The few entries of a long audit trail that say who is in the study and how far they are.

Nearly all entries are answers, which opening a study only counts. Nothing is stored for this
but an index, so there is no second record that could differ from the trail.
"""

from typing import NamedTuple

import sqlalchemy as sa

from reader_study.study.storage import database, events
from reader_study.study.storage.chain import Entry, chained

ANSWERS = (events.Answered.action, events.Corrected.action)
_CLOCK = "clock "

# With `+ 0`, SQLite goes through the small index and not through the table.
_TALLY = sa.text(
    "SELECT action, actor, count(*), max(number) FROM audit_trail WHERE number + 0 <= :upto "
    "GROUP BY action, actor"
)
_OF_ACTION = sa.text("SELECT number FROM audit_trail WHERE action = :what AND number + 0 <= :upto")
_RUNS_BACK = sa.text(
    "SELECT 1 FROM audit_trail AS one JOIN audit_trail AS next ON next.number = one.number + 1 "
    "WHERE one.number <= :upto AND next.time < one.time LIMIT 1"
)


class Skim(NamedTuple):
    """`entries` has all that are no answers, each reader's last, and the last of all."""

    entries: list[Entry]
    given: dict[str, int]


def skim(connection: sa.Connection, upto: int) -> Skim | None:
    """None if anything is amiss or unusual, which reading every entry will then bring out."""
    tally = connection.execute(_TALLY, {"upto": upto}).all()
    if sum(count for _, _, count, _ in tally) != upto:
        return None
    wanted = {1, upto, *(last for *_, last in tally)}
    for action in {action for action, *_ in tally}.difference(ANSWERS):
        numbers = connection.scalars(_OF_ACTION, {"what": action, "upto": upto}).all()
        wanted.update(numbers)
        if action.startswith(_CLOCK):  # A jump is measured from the entry before it.
            wanted.update(number - 1 for number in numbers if number > 1)
    neighbours = sorted(wanted | {number - 1 for number in wanted})
    rows = database.rows_among(connection, database.trail.c.number, neighbours)
    found = {row.number: Entry._make(row) for row in rows}
    hashes = {0: ""} | {number: entry.hash for number, entry in found.items()}
    if not hashes.keys() >= set(neighbours):
        return None
    chosen = [found[number] for number in sorted(wanted)]
    if any(entry.hash != chained(hashes[entry.number - 1], *entry[:-1]) for entry in chosen):
        return None
    if _time_runs_back(connection, chosen):
        return None
    given = {actor: n for action, actor, n, _ in tally if action == events.Answered.action}
    return Skim(chosen, given)


def _time_runs_back(connection: sa.Connection, chosen: list[Entry]) -> bool:
    """Only in format 1, which began without a plan and kept no record of the clock's jumps."""
    if '"plan": ' in chosen[0].detail:
        return False
    end = next((entry for entry in chosen if entry.action == events.Migrated.action), chosen[-1])
    return bool(connection.scalar(_RUNS_BACK, {"upto": end.number}))
