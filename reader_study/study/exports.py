"""The tables that leave a study. All use study codes, but for the key and `identified`."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from reader_study.study.status import when
from reader_study.study.trail import entries
from reader_study.study.upkeep import check_destination
from tiletrial_core.cases import write_cases
from tiletrial_core.errors import InputError
from tiletrial_core.sheets import write_csv

if TYPE_CHECKING:
    from reader_study.study.study import Study


def export(study: "Study", output: Path, what: str, early_look: bool, by: str) -> list[str]:
    plain: dict[str, Callable[[Study], pd.DataFrame]] = {
        "key": _key,
        "audit": _audit,
        "flags": _flags,
    }
    if what not in ("results", "identified", *plain):
        raise InputError(f"--what must be one of: results, identified, {', '.join(plain)}.")
    if output.suffix.lower() != ".csv":
        raise InputError(f"{output}: exports are CSV files. End the name in .csv.")
    check_destination(output)

    notes: list[str] = []
    write: Callable[[pd.DataFrame, Path], None] = write_csv
    if what in plain:
        if what == "audit":
            study.unblind(early_look, by)
        table = plain[what](study)
    elif study.setup.protocol.labelling:
        labels = study.labels(early_look, by=by)
        table, notes, write = labels.cases, labels.notes, write_cases
    else:
        results = study.results(early_look, by=by)
        table, notes = results.ratings, results.notes
    if what == "identified":
        table = _identified(study, table)
    if what not in plain and study.setup.protocol.simulated:
        table = table.assign(simulated=True)

    with study.trail.writing() as record:
        record(by, "exported", what=what)
    write(table, output)
    return notes


def _key(study: "Study") -> pd.DataFrame:
    setup = study.setup
    rows = {("reader", code): reader.name for code, reader in setup.readers.items()}
    for case in setup.cases:
        rows["case", case.code] = case.name
        for kind in ("slide", "patient"):
            if case.coded.get(kind):
                rows[kind, case.coded[kind]] = case.private[kind]
    return pd.DataFrame(
        [(*key, name) for key, name in sorted(rows.items())], columns=["kind", "code", "name"]
    )


def _identified(study: "Study", table: pd.DataFrame) -> pd.DataFrame:
    """Real names in place of codes; a case table also gets back its place on the slide."""
    private = pd.DataFrame(
        [case.private | {"case": case.name} for case in study.setup.cases],
        index=[case.code for case in study.setup.cases],
    ).drop(columns="image")
    if "reader" in table:
        names = {code: reader.name for code, reader in study.setup.readers.items()}
        table = table.assign(reader=table["reader"].replace(names))
        private = private[private.columns.intersection(table.columns)]
    return table.assign(**private.loc[table["case"]].set_axis(table.index))


def _audit(study: "Study") -> pd.DataFrame:
    with study.trail.reading() as connection:
        return pd.DataFrame(list(entries(connection, 0, study.trail.length)))


def _flags(study: "Study") -> pd.DataFrame:
    flags = [(when(flag.time), *flag[1:]) for flag in study.status().flags]
    return pd.DataFrame(flags, columns=["time", "reader", "case", "arm", "comment"])
