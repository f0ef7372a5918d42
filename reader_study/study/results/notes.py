"""Sentences for the report on how the study went: withdrawals, early looks and the washout."""

from reader_study.study.design.setup import Setup
from reader_study.study.records import Records
from reader_study.study.storage import events

_JUMPS_NAMED = 10


def conduct_notes(study: Records) -> list[str]:
    """What happened to the cases and readers, and who looked early."""
    ledger = study.ledger
    notes = list(study.setup.notes)
    if not ledger.closing:
        notes.append("The study is still open, so these results are an early look and not final.")
    for entry, look in ledger.early_looks:
        notes.append(
            f"An early look at the results was taken by {entry.actor} on {entry.time[:10]} at "
            f"{entry.time[11:16]} UTC, after {look.answers:,} answers."
        )
    works = {code: ledger.work[code] for code in sorted(study.setup.readers)}
    replacements = (x for _, x in ledger.amendments if isinstance(x, events.ReaderReplaced))
    kept_at_first = {event.replaces for event in replacements if not event.discard}
    for code, work in works.items():
        given = work.first_reads
        fate = "were discarded" if work.discarded else "are kept"
        fate += ", after an early look at the results" * work.discarded_unblinded
        if work.withdrawn and not work.replaced_by:
            notes.append(f"Reader {code} withdrew; their {given:,} answers {fate}.")
        elif work.discarded and code in kept_at_first:
            notes.append(f"After reader {code} was replaced, their {given:,} answers {fate}.")
    corrected = sum(answer.corrections > 0 for work in works.values() for answer in work.in_order)
    flags = sum(len(work.flags) for work in works.values())
    if corrected or flags:
        notes.append(f"Answers corrected by their reader: {corrected:,}. Flags raised: {flags:,}.")
    return notes + clock_notes(
        study, ledger.closing.number if ledger.closing else study.trail.length
    )


def design_notes(study: Records) -> list[str]:
    protocol = study.setup.protocol
    if protocol.design == "sequential" or _washout_in_doubt(study):
        return []
    if protocol.washout_seconds:
        return [f"The server enforced {protocol.washout_days:g} days' washout for each case."]
    return ["There was no washout, so readers may have remembered cases from the first pass."]


def reference_notes(setup: Setup) -> list[str]:
    """Who made the reference standard, as far as the study knows."""
    notes = list(map(str, setup.reference_panels))
    if named := setup.protocol.reference_panel:
        notes.append(f"The protocol names those who made the reference: {len(named)} in all.")
    if notes and not any(map(setup.on_panel, setup.readers.values())):
        notes.append("By their names, none of them is a reader of this study.")
    return notes


def clock_notes(study: Records, upto: int) -> list[str]:
    """The clock's jumps as far as entry `upto`."""
    jumps = [jump for jump in study.trail.timeline.jumps if jump.number <= upto]
    notes = [str(jump) for jump in jumps[:_JUMPS_NAMED]]
    if len(jumps) > _JUMPS_NAMED:
        notes.append(f"The audit trail shows {len(jumps) - _JUMPS_NAMED:,} more such jumps.")
    if _washout_in_doubt(study):
        notes.append(
            f"The protocol asked for {study.setup.protocol.washout_days:g} days' washout. Since "
            "the clock jumped, that cannot be confirmed, and readers may have had less."
        )
    return notes


def _washout_in_doubt(study: Records) -> bool:
    return bool(study.setup.protocol.washout_seconds) and study.trail.timeline.answered_after_jump
