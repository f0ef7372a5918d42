"""The answers to each question as a coded table."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import pandas as pd

from reader_study.answers import Part
from reader_study.statistics.endpoints import Kind
from reader_study.study.design.coding import reader_attributes
from reader_study.study.design.questions.question import Question
from reader_study.study.design.setup import Setup
from reader_study.study.records import Records
from tiletrial_core.names import AIDED
from tiletrial_core.scores import ADVICE, KEY, SCORE


@dataclass(frozen=True)
class QuestionResults:
    """A question, and its `ratings`: with scores for a confidence, and else with `answer`.

    `condition` says when it was asked, if not always. A read in which it was not asked has no row,
    unless the protocol says what counts then, or an earlier answer deferred the case: such a row
    is `deferred` and has no answer. `planned_reads` is None if rows can be missing by design.
    """

    name: str
    text: str
    type: Kind
    options: list[str]
    defer: list[str]
    positive: str | None
    unit: str
    cutoff: float | str | None
    has_truth: bool
    condition: str
    planned_reads: int | None
    ratings: pd.DataFrame


class Read(NamedTuple):
    """`key` is the reader, arm, case, repeat and kind."""

    key: tuple[str, str, str, int, str]
    parts: Mapping[str, Part]
    position: int | None = None
    seconds: float | None = None


def counted_reads(study: Records) -> list[Read]:
    """The readers' reads, and then the model's. Hold the trail for it."""
    setup, reads = study.setup, []
    for code in sorted(setup.readers):
        work = study.ledger.work[code]
        counted = [a for a in work.in_order if not (a.practice or work.discarded)]
        reads += [
            Read((code, a.arm, a.case, a.repeat, "human"), setup.form.parts(a.value), at, a.seconds)
            for at, a in enumerate(counted, 1)
        ]
    reads += [
        Read(("model", "model", case.code, 0, "model"), setup.advice_on(case))
        for case in setup.counted_cases
    ]
    if any(question.otherwise is not None for question in setup.form.coded):
        return [read._replace(parts=setup.form.counted(read.parts)) for read in reads]
    return reads


def question_results(
    setup: Setup, reads: list[Read], searched: pd.DataFrame | None, planned: int
) -> list[QuestionResults]:
    """The primary question first. `searched` has the measures of each read's track."""
    readers, found = _readers(setup), []
    for question in sorted(setup.form.coded, key=lambda x: x.name != setup.primary_question.name):
        assert question.type != "text"
        table = _ratings(setup, question, reads).merge(readers, "left", "reader")
        found.append(
            QuestionResults(
                name=question.name,
                text=question.text or question.name,
                type=question.type,
                options=list(question.options),
                defer=list(question.defer),
                positive=question.positive,
                unit=question.unit,
                cutoff=question.cutoff,
                has_truth=question.truth is not False,
                condition=question.condition,
                planned_reads=planned if setup.form.counts_every_read(question) else None,
                ratings=table if searched is None else table.merge(searched, "left", list(KEY)),
            )
        )
    return found


def _ratings(setup: Setup, question: Question, reads: list[Read]) -> pd.DataFrame:
    name, is_confidence = question.name, question.type == "confidence"
    given, advice = ["answer"], ["advice"]
    if is_confidence:
        given, advice = ([prefix + x for x in question.options] for prefix in (SCORE, ADVICE))

    def cells(part: Part | None) -> list[Part | None]:
        if part is None:
            return [None] * len(given)
        return [*question.scores(part)] if is_confidence else [part]

    reads = [x for x in reads if x.key[-1] == "human" or question.advice is not False]
    form, may_defer = setup.form, setup.form.may_defer(question)
    reads = [x for x in reads if name in x.parts or (may_defer and form.defers(question, x.parts))]
    advised = {x.key[2]: x.parts.get(name) for x in reads if x.key[-1] == "model"}
    rows = [(*x.key, *cells(x.parts.get(name)), x.position, x.seconds) for x in reads]
    kind = str if question.type in ("choice", "grade") else float
    table = pd.DataFrame(rows, columns=[*KEY, "kind", *given, "position", "seconds"])
    table = table.astype({"position": "Int64", "seconds": float, **dict.fromkeys(given, kind)})
    if may_defer:
        table["deferred"] = pd.Series([form.defers(question, x.parts) for x in reads], dtype=bool)
    cases = pd.DataFrame([{"case": case.code, **case.coded} for case in setup.counted_cases])
    if question.truth is not False:
        truths = [setup.truths_of(case).get(name) for case in setup.counted_cases]
        cases.insert(1, "truth", pd.Series(truths, dtype=str if is_confidence else kind))
    if question.advice is False:
        return table.merge(cases, "left", "case")
    cases[advice] = pd.DataFrame(
        [cells(advised.get(x)) for x in cases["case"].tolist()], dtype=kind
    )
    table = table.merge(cases, "left", "case")
    table.loc[table["arm"] != AIDED, advice] = float("nan")
    return table


def _readers(setup: Setup) -> pd.DataFrame:
    safe = reader_attributes(setup.protocol)
    return pd.DataFrame(
        [
            {"reader": code}
            | {f"reader_{key}": value for key, value in reader.attributes.items() if key in safe}
            for code, reader in setup.readers.items()
        ],
        dtype=object,
    ).astype({"reader": str})
