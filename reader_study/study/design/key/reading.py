"""The answer key of a protocol, with or without a list of questions."""

from pathlib import Path

import pandas as pd

from reader_study.study.design.key.advice import add_advice
from reader_study.study.design.key.model import vouched
from reader_study.study.design.key.scores import in_order, read_percentages
from reader_study.study.design.key.tables import AnswerKey, Tables
from reader_study.study.design.key.truths import with_truths
from reader_study.study.design.panel import PANEL_COLUMN, Panel
from reader_study.study.design.sampling import Strata
from tiletrial_core.cases import has_slide_label
from tiletrial_core.errors import InputError
from tiletrial_core.names import NO_VALUE


def read_key(tables: Tables, table: Path) -> AnswerKey:
    """`table` is the case table."""
    if not tables.protocol.questions:
        return _from_labels_and_scores(tables, table)
    add_advice(key := with_truths(tables), tables)
    # Overlays and reference regions name the classes that the model scores.
    scored = (question for question in key.protocol.questions if question.type == "confidence")
    if first := next(scored, key.protocol.primary):
        key.classes, key.positive = first.options, first.positive or key.protocol.positive
    return key


def _from_labels_and_scores(tables: Tables, table: Path) -> AnswerKey:
    protocol, offered = tables.protocol, tables.cases.cases
    cases = offered if protocol.labelling else offered[offered["label"] != ""]
    if cases.empty:
        raise InputError(
            f"{table} has no labelled case. Fill in its label column, or get labels from a study "
            'with design = "labelling".'
        )
    key = AnswerKey(protocol, cases, has_slide_label(cases), list(protocol.classes or []))
    if protocol.assistance:
        sheet = tables.sheet(protocol.assistance)
        scores, key.positive, rows = read_percentages(sheet, cases, protocol, protocol.positive)
        key.classes = in_order(
            list(scores.columns), protocol.classes, f"{tables.source}: 'classes'"
        )
        key.scores = dict(zip(cases["case"], scores[key.classes].values.tolist(), strict=True))
        key.vouched = [vouched(rows, sheet, cases, protocol)]
        key.panels = set(cases.get(PANEL_COLUMN, ()))
    return key


def strata_of(key: AnswerKey) -> Strata:
    """By the primary question's truth, or else by the label."""
    cases, primary = key.cases, key.protocol.primary
    if not key.protocol.questions:
        return Strata(cases["label"], cases["label"] != "")
    truths = [key.truths[name] for name in cases["case"]]
    teaches = pd.Series(list(map(bool, truths)) if any(truths) else True, cases.index)
    if not (primary and primary.truth):
        return Strata(cases["label"], teaches)
    values = pd.Series([own.get(primary.name) for own in truths], cases.index)
    if primary.type == "number":
        return Strata(cases["label"], teaches, values.astype(float))
    return Strata(values.fillna("").astype(str), teaches)


def panels_of(key: AnswerKey, table: Path) -> list[str]:
    """The cells that say who made the truth, checked."""
    cells = sorted(key.panels - set(NO_VALUE))
    for cell in (cell for cell in cells if not Panel.from_cell(cell)):
        raise InputError(
            f"{table}: {PANEL_COLUMN!r} is {cell[:60]!r}, which no labelling study wrote. Restore "
            "it from the export, or remove the column and list the names in the protocol's "
            "reference_panel."
        )
    return cells
