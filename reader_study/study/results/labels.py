"""The reference standard: independent labels, settled by an adjudicator or by a panel's rule."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from reader_study.answers import Value
from reader_study.statistics import agreement
from reader_study.study.amendments.history import amendments_of
from reader_study.study.design.panel import PANEL_COLUMN, Panel
from reader_study.study.design.plan import LABEL
from reader_study.study.design.protocol import NO_CELLS
from reader_study.study.design.questions.consensus import Settled, call
from reader_study.study.design.questions.question import Question
from reader_study.study.design.setup import Setup
from reader_study.study.records import Records
from reader_study.study.results.notes import conduct_notes
from reader_study.study.storage.layout import IMAGES
from tiletrial_core.names import name_key

_ALWAYS_COUNTED = ("agreed", "adjudicated", "unsettled")
_IN_WORDS = {
    "agreed": "agreed",
    "majority": "by the majority",
    "median": "by the median",
    "adjudicated": "settled by the adjudicator",
    "deferred": "deferred",
    "not asked": "not asked",
    "unsettled": "unsettled",
}


class Consensus(NamedTuple):
    """How many cases got a question's reference in each way, and how well the labellers agreed."""

    counts: dict[str, int]
    agreement: dict[str, float | None]


@dataclass(frozen=True)
class Labels:
    """`cases` is a coded case table for `train` or for a trial, with a column for each question.

    A cell is empty where a case is unsettled. Without a list of questions that column is `label`,
    and tiles that hold no cells are left out. `counts` and `agreement` are those of the primary
    question, or else of the first; a figure that is undefined is None.
    """

    cases: pd.DataFrame
    counts: dict[str, int]
    agreement: dict[str, float | None]
    notes: list[str]
    questions: dict[str, Consensus]


def labels_of(study: Records, identified: bool = False) -> Labels:
    """Only if `identified` does the table have the paths of slides that were left in place."""
    with study.trail.reading():
        setup, conduct = study.setup, [*conduct_notes(study), *map(str, amendments_of(study))]
        seats, cases = len(setup.protocol.readers), setup.counted_cases
        given = [[_value(study, code, case.code) for code in setup.reader_codes] for case in cases]
        members = [
            reader
            for code, reader in setup.readers.items()
            if code in setup.reader_codes or study.ledger.work[code].done
        ]
    settled = [setup.settled(values[:seats], *values[seats:]) for values in given]
    panel = Panel.of(setup.study_id, setup.protocol.rule, seats, members).cell
    rows = []
    for case, found in zip(cases, settled, strict=True):
        truths, bases = _cells(setup, found)
        for cells in case.medium.table_rows(study.folder / IMAGES, identified):
            row = {"case": case.code, "image": cells["image"], **truths, **case.coded}
            rows.append(row | cells | truths | bases | {PANEL_COLUMN: panel})
    table = pd.DataFrame(rows)
    if not setup.protocol.questions:
        table = table.query("label != @NO_CELLS").reset_index(drop=True)

    questions, notes = {}, []
    for question in setup.form.coded:
        votes = _votes(setup, question, [values[:seats] for values in given])
        counts = _counts(setup, [found[question.name] for found in settled])
        questions[question.name] = consensus = Consensus(counts, _agreement(question, votes))
        notes += _described(setup, question, consensus, votes)
    return Labels(table, *questions[setup.primary_question.name], notes + conduct, questions)


def _value(study: Records, reader: str, case: str) -> Value | None:
    work = study.ledger.work[reader]
    answer = None if work.discarded else work.answers.get((case, LABEL, 0))
    return answer.value if answer else None


def _cells(setup: Setup, found: dict[str, Settled]) -> tuple[dict[str, object], dict[str, str]]:
    """`label`, which `train` learns, repeats the primary question if that has classes."""
    columns = dict(found) if setup.protocol.questions else {}
    primary = setup.protocol.primary if columns else setup.primary_question
    if primary and primary.options and "label" not in map(name_key, columns):
        columns = {"label": found[primary.name]} | columns
    numbers = {question.name for question in setup.form.coded if question.type == "number"}
    truths: dict[str, object] = {
        name: (math.nan if name in numbers else "") if truth is None else truth
        for name, (truth, _) in columns.items()
    }
    return truths, {f"{name}_basis": basis for name, (_, basis) in columns.items()}


def _counts(setup: Setup, settled: list[Settled]) -> dict[str, int]:
    if setup.protocol.questions:
        return dict.fromkeys(_ALWAYS_COUNTED, 0) | Counter(basis for _, basis in settled)
    found = Counter("excluded" if truth == NO_CELLS else basis for truth, basis in settled)
    return dict.fromkeys([*_ALWAYS_COUNTED, "excluded"], 0) | found


def _votes(setup: Setup, question: Question, given: Sequence[Sequence[Value | None]]) -> np.ndarray:
    """By case and labeller, for cases with two or more: a number, or an option's place."""
    names = question.options if question.type == "grade" else question.offered
    places = {name: float(place) for place, name in enumerate(names)}

    def vote(value: Value | None) -> float:
        parts = {} if value is None else setup.form.counted(setup.form.parts(value))
        called = call(question, parts.get(question.name))
        return called if isinstance(called, float) else places.get(called or "", math.nan)

    table = np.array([[vote(value) for value in values] for values in given])
    return table[(~np.isnan(table)).sum(axis=1) > 1]


def _agreement(question: Question, votes: np.ndarray) -> dict[str, float | None]:
    is_pair = votes.shape[1] == 2
    measures = {
        "proportion": agreement.percent_agreement,
        "Cohen's kappa" if is_pair else "Fleiss' kappa": (
            (lambda table: agreement.cohen_kappa(*table.T)) if is_pair else agreement.fleiss_kappa
        ),
    }
    level: agreement.Level = "nominal"
    if question.type == "number":
        measures, level = {}, "interval"
    elif question.type == "grade":
        level = "ordinal"
    name = "Krippendorff's alpha" + f" ({level})" * (level != "nominal")
    measures[name] = lambda table: agreement.krippendorff_alpha(table, level)
    figures = {
        name: float(find(votes)) if len(votes) else math.nan for name, find in measures.items()
    }
    return {name: None if math.isnan(figure) else figure for name, figure in figures.items()}


def _described(setup: Setup, question: Question, found: Consensus, votes: np.ndarray) -> list[str]:
    counts, seats = dict(found.counts), votes.shape[1]
    if not setup.protocol.adjudicator:
        del counts["adjudicated"]
    ways = ", ".join(f"{counts[x]:,} {words}" for x, words in _IN_WORDS.items() if x in counts)
    if "excluded" in counts:
        ways += f"; {counts['excluded']:,} tiles excluded for having no cells"
    figures = (
        f"{name} {'undefined' if figure is None else f'{figure:.3f}'}"
        for name, figure in found.agreement.items()
    )
    about = f" for {question.name}" if setup.protocol.questions else ""
    return [
        f"Labels{about}: {ways}.",
        f"Agreement of the {'two' if seats == 2 else seats} labellers on {len(votes):,} cases"
        f"{about}: {', '.join(figures)}.",
    ]
