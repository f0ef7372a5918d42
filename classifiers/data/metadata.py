"""Columns of the case table, such as lesion type and site, as inputs beside the image."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from tiletrial_core.errors import InputError
from tiletrial_core.names import name_key
from tiletrial_core.settings import Settings
from tiletrial_core.tables.sheets import NO_VALUE

MAX_LEVELS = 100

_FEWEST_VALUES_OF_A_NUMBER = 13
_SITES = ("site", "hospital", "centre", "center", "institution", "lab", "laboratory")
_NO_INPUTS = {"label", "case", "image", "source", "patient", "slide", "original_label"}
_NO_INPUTS |= {"label_source", "slide_label", "slide_checksum", "filters"}


class Column(Settings):
    """An input for each of the `levels` or, without any, for a standardised number.

    An empty cell gives zeros.
    """

    name: str
    levels: tuple[str, ...] = ()
    mean: float = 0
    deviation: float = 1


def describe(cases: pd.DataFrame, names: Sequence[str], table: str) -> tuple[Column, ...]:
    """How to encode these columns. One that holds many different numbers is a number."""
    columns = []
    for name in names:
        if name_key(name) in map(name_key, _NO_INPUTS):
            raise InputError(f"'{name}' would give the answer away; remove it from the metadata.")
        values = _cells(cases, name, table)
        values = values[values != ""]
        numbers = _numbers(values)
        levels = sorted(values.groupby(values.map(name_key)).first())
        if numbers.nunique() >= _FEWEST_VALUES_OF_A_NUMBER:
            columns.append(Column(name=name, mean=numbers.mean(), deviation=numbers.std()))
        elif 0 < len(levels) <= MAX_LEVELS:
            columns.append(Column(name=name, levels=tuple(levels)))
        else:
            raise InputError(
                f"{table}: column '{name}' has {len(levels):,} different values, and metadata "
                f"needs numbers or from 1 to {MAX_LEVELS} categories."
            )
    return tuple(columns)


def encode(cases: pd.DataFrame, columns: Sequence[Column], table: str) -> np.ndarray:
    """A row of inputs for each case."""
    inputs = [np.empty((len(cases), 0))]
    for column in columns:
        values = _cells(cases, column.name, table)
        if column.levels:
            own = values.map(name_key).to_numpy()[:, None] == np.array(
                [*map(name_key, column.levels)]
            )
            understood = own.any(axis=1)
        else:
            own = (_numbers(values).to_numpy()[:, None] - column.mean) / column.deviation
            understood = np.isfinite(own[:, 0])
        if len(wrong := values[~understood & (values != "")]):
            raise InputError(
                f"{table}: case {cases['case'][wrong.index[0]]!r} has {column.name} "
                f"{wrong.iloc[0]!r}. The model knows {', '.join(column.levels) or 'numbers'}; "
                "correct the cell, or leave it empty."
            )
        inputs.append(np.nan_to_num(own))
    return np.hstack(inputs, dtype=np.float32)


def find_column(cases: pd.DataFrame, name: str) -> str | None:
    """The table's own spelling of a column's name."""
    return next((column for column in cases if name_key(column) == name_key(name)), None)


def site_columns(cases: pd.DataFrame) -> list[str]:
    """The columns that may say where a case is from, the likeliest first."""
    keys = {name_key(column).removesuffix("_id"): column for column in reversed(cases.columns)}
    return [keys[name] for name in _SITES if name in keys]


def _cells(cases: pd.DataFrame, name: str, table: str) -> pd.Series:
    if (column := find_column(cases, name)) is None:
        raise InputError(
            f"{table} has no column '{name}', which the model takes as metadata. Add it, with "
            "empty cells where it is unknown."
        )
    values = cases[column].astype(str).fillna("")
    return values.mask(values.isin(NO_VALUE), "")


def _numbers(values: pd.Series) -> pd.Series:
    typed = values.str.normalize("NFKC").str.replace(",", ".")
    numbers = pd.to_numeric(typed, errors="coerce").astype(float)
    return numbers.where(np.isfinite(numbers))
