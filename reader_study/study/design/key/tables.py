"""The tables that a protocol names, and the answer key that is read from them."""

from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from reader_study.answers import Part
from reader_study.study.design.key.columns import about, column_called
from reader_study.study.design.key.model import Vouched
from reader_study.study.design.panel import PANEL_COLUMN
from reader_study.study.design.protocol import Protocol
from reader_study.study.design.questions.question import Column, Question
from reader_study.study.media.case_table import CaseTable
from reader_study.study.media.confinement import confine
from tiletrial_core.errors import InputError
from tiletrial_core.names import name_key
from tiletrial_core.scores import ALIASES, KNOWN_COLUMNS
from tiletrial_core.tables.sheets import Sheet, read_sheet
from tiletrial_core.wording import few

_KNOWN = (*KNOWN_COLUMNS, "question", "answer", "advice", PANEL_COLUMN)


@dataclass
class Tables:
    """The tables that a protocol names, each read once. `source` names the protocol."""

    protocol: Protocol
    cases: CaseTable
    base: Path
    root: Path | None
    source: str
    _read: dict[str, Sheet] = field(default_factory=dict)

    def path(self, name: str) -> Path:
        confine(self.root, path := self.base / name.replace("\\", "/"))
        return path

    def sheet(self, name: str | None, question: Question | None = None) -> Sheet:
        """A file's rows about a question. Without a name, the case table."""
        if not name:
            return self.cases.sheet
        if name not in self._read:
            named = [x for q in self.protocol.questions for x in (q.truth, q.advice) if x]
            # The header is the row with the most names that we know.
            ours = [*(x.column for x in named), *(q.name for q in self.protocol.questions)]
            aliases = {name_key(x): x for x in ours if x and name_key(x) not in _KNOWN}
            self._read[name] = read_sheet(self.path(name), _KNOWN, aliases | ALIASES)
        return about(self._read[name], question.name) if question else self._read[name]

    def is_same(self, one: Column, other: Column) -> bool:
        files = {self.path(x.file or self.protocol.cases).resolve() for x in (one, other)}
        return len(files) == 1 and name_key(one.column or "") == name_key(other.column or "")

    def column(self, sheet: Sheet, stated: Column, question: Question, *usual: str) -> str:
        """The column that is stated, or else the one with the question's or a `usual` name."""
        names = [stated.column] if stated.column else [question.name, *usual]
        if (column := column_called(sheet, *names)) is None:
            raise InputError(
                f"{sheet.name} has no column {names[0]!r} for the question {question.name}. It "
                f"has: {few(sheet.rows.columns, 20) or 'no row of that question'}. Name one in the "
                "protocol."
            )
        if sheet is self.cases.sheet and self.cases.trays and column in ("caption", "stain"):
            raise InputError(f"{sheet.name}: all readers see {column!r}. Use another column.")
        return column


@dataclass
class AnswerKey:
    """Of the `cases` that can be used. `truths` and `advice` are by case name, then by question.

    `borrowed` marks the tiles whose truth is only their slide's, and `panels` has the cells that
    say who made the truth. `scores` is the advice of a protocol without questions. `vouched`
    has an entry for each table of advice, the protocol's `assistance` first.
    """

    protocol: Protocol
    cases: pd.DataFrame
    borrowed: pd.Series
    classes: list[str] = field(default_factory=list)
    positive: str | None = None
    scores: dict[str, list[float]] = field(default_factory=dict)
    truths: dict[str, dict[str, Part]] = field(default_factory=dict)
    advice: dict[str, dict[str, Part]] = field(default_factory=dict)
    vouched: list[Vouched] = field(default_factory=list)
    panels: set[str] = field(default_factory=set)
