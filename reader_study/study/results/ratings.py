"""A study's ratings as a coded score table, with what its report must say."""

from dataclasses import dataclass, field

import pandas as pd

from reader_study.study.amendments.history import Amendment, amendments_of
from reader_study.study.records import Records
from reader_study.study.results.notes import conduct_notes, design_notes, reference_notes
from reader_study.study.results.tables import QuestionResults, counted_reads, question_results
from reader_study.study.storage import database
from reader_study.study.storage.ledger import Answer


@dataclass(frozen=True)
class StudyResults:
    """`ratings` holds the readers' rows and then the model's, with scores on the 0–100 scale.

    Reads are counted without practice and repeats. `planned_reads` covers every reader of the
    protocol; `never_started` has the codes of those who gave no answer that would count.

    `questions` has those of the protocol's list, the primary one first and free text left out.
    `panel_readers` has the codes of the readers who helped to make the reference.
    """

    ratings: pd.DataFrame
    title: str
    primary_endpoint: str
    secondary_endpoints: list[str]
    positive: str | None
    margin: float | None
    design: str
    simulated: bool
    rehearsal: bool
    planned_reads: int
    discarded_reads: int
    never_started: list[str]
    notes: list[str]
    provenance: dict[str, str]
    co_primary: dict[str, float] = field(default_factory=dict)
    primary_question: str | None = None
    questions: list[QuestionResults] = field(default_factory=list)
    reference_standard: list[str] = field(default_factory=list)
    panel_readers: list[str] = field(default_factory=list)
    amendments: list[Amendment] = field(default_factory=list)


def results_of(study: Records) -> StudyResults:
    with study.trail.reading():
        setup, ledger = study.setup, study.ledger
        reads, tracked = counted_reads(study), tracked_reads(study)
        made = {code: ledger.work[code].first_reads for code in sorted(setup.readers)}
        discarded = sum(count for code, count in made.items() if ledger.work[code].discarded)
        notes = [*design_notes(study), *conduct_notes(study)]
        amendments = amendments_of(study)
        provenance = {
            "Protocol SHA-256": ledger.setup_hashes["protocol"],
            "Cases and images SHA-256": ledger.setup_hashes["cases"],
            "Audit trail fingerprint": (
                ledger.sealed.hash if ledger.sealed else study.trail.fingerprint
            ),
            "Study format": str(setup.format),
        }
    searched = None
    if tracked:
        from reader_study.study.tracks.reads import searches

        # This can take a minute, for which readers must not wait.
        with database.transaction(study.trail.engine) as connection:
            searched = searches(connection, study.folder, setup, tracked)
    protocol, planned = setup.protocol, 2 * len(setup.counted_cases) * len(setup.readers)
    questions = question_results(setup, reads, searched, planned)
    return StudyResults(
        ratings=_one_table(questions),
        title=protocol.title,
        primary_endpoint=str(setup.primary_endpoint),
        secondary_endpoints=list(protocol.secondary_endpoints),
        positive=setup.primary_question.positive,
        margin=protocol.margin,
        design=protocol.design,
        simulated=protocol.simulated,
        rehearsal=setup.rehearsal,
        planned_reads=planned,
        discarded_reads=discarded,
        never_started=[code for code, count in made.items() if not count],
        notes=notes,
        provenance=provenance,
        co_primary=dict(protocol.co_primary),
        primary_question=questions[0].name if protocol.questions else None,
        questions=questions if protocol.questions else [],
        reference_standard=reference_notes(setup),
        panel_readers=sorted(code for code, x in setup.readers.items() if setup.on_panel(x)),
        amendments=amendments,
    )


def tracked_reads(study: Records) -> list[tuple[str, Answer]]:
    """Each reader's code with each answer that counts and has a track. Hold the trail for it."""
    return [
        (code, answer)
        for code in sorted(study.setup.readers)
        for answer in study.ledger.work[code].in_order
        if answer.tracks and not (answer.practice or study.ledger.work[code].discarded)
    ]


def _one_table(questions: list[QuestionResults]) -> pd.DataFrame:
    if len(questions) == 1:
        return questions[0].ratings
    table = pd.concat([x.ratings.assign(question=x.name) for x in questions], ignore_index=True)
    first = ["reader", "arm", "case", "repeat", "question", "kind", "answer", "truth", "advice"]
    first = [column for column in first if column in table]
    return table[[*first, *table.columns.drop(first)]]
