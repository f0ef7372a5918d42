"""Image labels, answers and drawings, from the columns of a case table."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from classifiers.photos.oralcam.data.guide import Guide
from classifiers.photos.oralcam.data.priors import Priors, read_drawing
from tiletrial_core.cases import DRAWING
from tiletrial_core.errors import InputError
from tiletrial_core.names import NO, YES, name_key
from tiletrial_core.tables.sheets import NO_VALUE, Table

LABEL, ANSWER = "label_", "answer_"
MAX_CHOICES = 30

_PRESENT = dict.fromkeys(YES, 1) | dict.fromkeys(NO, 0)
_NEVER_INPUTS = ("case", "image", "label", "patient", "slide", "source", "synthetic")


@dataclass(frozen=True)
class Columns:
    """The columns of one table, each under the name of its condition, question or drawing.

    `label_<condition>`, `answer_<question>` and `<name>_map` always count. A condition or a
    question that the phone page knows needs no prefix.
    """

    table: str
    labels: dict[str, str]
    answers: dict[str, str]
    maps: dict[str, str]
    others: list[str]

    @classmethod
    def of(
        cls, table: str, cases: pd.DataFrame, guide: Guide, questions: Collection[str] = ()
    ) -> "Columns":
        found = cls(table, {}, {}, {}, [])
        asked = {*questions, *(question.name for question in guide.questions)}
        for column in cases.columns.difference(_NEVER_INPUTS, sort=False):
            key = name_key(column)
            if key.startswith(LABEL):
                found.labels[column[len(LABEL) :].strip(" _-")] = column
            elif key.startswith(ANSWER) or key in asked:
                found.answers[key.removeprefix(ANSWER)] = column
            elif key.endswith(DRAWING):
                found.maps[key.removesuffix(DRAWING)] = column
            elif guide.advice_for(column):
                found.labels[column] = column
            else:
                found.others.append(column)
        return found

    def presence(self, cases: pd.DataFrame, conditions: Collection[str]) -> np.ndarray:
        """A column of 1, 0 or NaN (not known) for each condition."""
        columns = {name_key(name): column for name, column in self.labels.items()}
        known = np.full((len(cases), len(conditions)), np.nan)
        for place, column in enumerate(map(columns.get, map(name_key, conditions))):
            if column:
                values = cases[column].str.lower().map(_PRESENT)
                if (wrong := values.isna() & ~cases[column].isin(NO_VALUE)).any():
                    case = cases.loc[wrong.idxmax()]
                    raise InputError(
                        f"{self.table}, case {case['case']!r}: {column!r} is {case[column]!r}. "
                        "Write 1 or 0, or leave it empty if it is not known."
                    )
                known[:, place] = values
        return known

    def priors(self, cases: pd.DataFrame) -> list[Priors]:
        """Each case's answers and drawings."""
        for column in self.answers.values():
            if (count := cases[column].map(name_key).nunique()) > MAX_CHOICES:
                raise InputError(
                    f"{self.table}: {column!r} has {count:,} different answers, and the limit is "
                    f"{MAX_CHOICES}. Group them into a few choices, or rename the column."
                )

        def filled(case: dict[str, str], columns: dict[str, str]) -> dict[str, str]:
            return {name: case[at] for name, at in columns.items() if case[at] not in NO_VALUE}

        def priors_of(case: dict[str, str]) -> Priors:
            try:
                masks = {name: read_drawing(path) for name, path in filled(case, self.maps).items()}
            except InputError as error:
                raise InputError(f"{self.table}, case {case['case']!r}: {error}") from error
            return Priors(
                {name: name_key(answer) for name, answer in filled(case, self.answers).items()},
                {name: mask for name, mask in masks.items() if mask.any()},
            )

        return [priors_of(case) for case in cases.to_dict("records")]

    def with_whole_paths(self, cases: pd.DataFrame, source: Table) -> pd.DataFrame:
        """The table with absolute paths to its drawings, which like images are relative to it."""
        path = Path() if isinstance(source, pd.DataFrame) else Path(source)
        folder = path.resolve() if path.is_dir() else path.resolve().parent

        def whole(cell: str) -> str:
            return "" if cell in NO_VALUE else (folder / cell.replace("\\", "/")).as_posix()

        return cases.assign(**{column: cases[column].map(whole) for column in self.maps.values()})
