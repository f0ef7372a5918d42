"""A study's ratings as a coded score table, with what its report must say."""

import json
from dataclasses import dataclass
from typing import TYPE_CHECKING

import pandas as pd

from reader_study.study.setup import FORMAT_VERSION
from tiletrial_core.names import AIDED
from tiletrial_core.scores import ADVICE, SCORE

if TYPE_CHECKING:
    from reader_study.study.study import Study


@dataclass(frozen=True)
class StudyResults:
    """`ratings` holds the readers' rows and then the model's, all on the 0–100 scale."""

    ratings: pd.DataFrame
    title: str
    primary_endpoint: str
    positive: str | None
    margin: float | None
    design: str
    simulated: bool
    planned_reads: int
    notes: list[str]
    provenance: dict[str, str]


def results_of(study: "Study") -> StudyResults:
    setup, ledger = study.setup, study.ledger
    return StudyResults(
        ratings=_ratings(study),
        title=setup.protocol.title,
        primary_endpoint=str(setup.primary_endpoint),
        positive=setup.positive,
        margin=setup.protocol.margin,
        design=setup.protocol.design,
        simulated=setup.protocol.simulated,
        planned_reads=2 * len(setup.counted_cases) * len(setup.readers),
        notes=[*_design_notes(study), *conduct_notes(study)],
        provenance={
            "Protocol SHA-256": ledger.setup_hashes["protocol"],
            "Cases and images SHA-256": ledger.setup_hashes["cases"],
            "Audit trail fingerprint": (
                ledger.closing.hash if ledger.closing else study.trail.fingerprint
            ),
            "Study format": str(FORMAT_VERSION),
        },
    )


def conduct_notes(study: "Study") -> list[str]:
    """What happened to the cases and readers, and who looked early."""
    ledger = study.ledger
    notes = list(study.setup.notes)
    if not ledger.closing:
        notes.append("The study is still open, so these results are an early look and not final.")
    for look in ledger.early_looks:
        notes.append(
            f"An early look at the results was taken by {look.actor} on {look.time[:10]} at "
            f"{look.time[11:16]} UTC, after {json.loads(look.detail)['answers']:,} answers."
        )
    works = {code: ledger.work[code] for code in sorted(study.setup.readers)}
    for code, work in works.items():
        if work.withdrawn:
            fate = "were discarded" if work.discarded else "are kept"
            given = sum(not answer.practice for answer in work.in_order)
            notes.append(f"Reader {code} withdrew; their {given:,} answers {fate}.")
    corrected = sum(answer.corrections > 0 for work in works.values() for answer in work.in_order)
    flags = sum(len(work.flags) for work in works.values())
    if corrected or flags:
        notes.append(f"Answers corrected by their reader: {corrected:,}. Flags raised: {flags:,}.")
    return notes


def _design_notes(study: "Study") -> list[str]:
    protocol = study.setup.protocol
    if protocol.design == "sequential":
        return []
    if protocol.washout_seconds:
        return [f"The server enforced {protocol.washout_days:g} days' washout for each case."]
    return ["There was no washout, so readers may have remembered cases from the first pass."]


def _ratings(study: "Study") -> pd.DataFrame:
    setup = study.setup
    scores, advice = ([prefix + name for name in setup.classes] for prefix in (SCORE, ADVICE))
    cases = pd.DataFrame(
        [{"case": case.code, "truth": case.label, **case.coded} for case in setup.counted_cases]
    )
    cases[advice] = [case.advice for case in setup.counted_cases]
    readers = pd.DataFrame(
        [
            {"reader": code} | {f"reader_{key}": value for key, value in reader.attributes.items()}
            for code, reader in setup.readers.items()
        ],
        dtype=object,
    ).astype({"reader": str})

    rows = []
    for code in sorted(setup.readers):
        work = study.ledger.work[code]
        counted = [a for a in work.in_order if not (a.practice or work.discarded)]
        rows += [
            (code, a.arm, a.case, a.repeat, "human", *a.value, position, a.seconds)
            for position, a in enumerate(counted, 1)
        ]
    key = ["reader", "arm", "case", "repeat", "kind"]
    rows += [
        ("model", "model", case.code, 0, "model", *(case.advice or []), None, None)
        for case in setup.counted_cases
    ]
    table = pd.DataFrame(rows, columns=[*key, *scores, "position", "seconds"])
    table = table.astype({"position": "Int64", "seconds": float})
    table = table.merge(cases, "left", "case").merge(readers, "left", "reader")
    table.loc[table["arm"] != AIDED, advice] = float("nan")
    return table
