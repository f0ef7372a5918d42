"""The tables that leave a study. Those in `_CODED` are safe to hand to anyone."""

import tempfile
import zipfile
from collections.abc import Callable
from pathlib import Path

import pandas as pd

from reader_study.study.design.review import as_asked
from reader_study.study.destinations import (
    add_to_zip,
    check_destination,
    refuse_to_overwrite,
    zip_entry,
)
from reader_study.study.media.checking import file_sha256
from reader_study.study.records import Records
from reader_study.study.results.labels import labels_of
from reader_study.study.results.ratings import results_of, tracked_reads
from reader_study.study.status import status_of, when
from reader_study.study.storage import database, events, remarks
from reader_study.study.storage.layout import IMAGES
from reader_study.study.storage.trail import entries
from tiletrial_core.cases import write_cases
from tiletrial_core.errors import InputError
from tiletrial_core.files import for_excel, replacing
from tiletrial_core.names import CASES_FILE
from tiletrial_core.progress import progress
from tiletrial_core.scores import KEY
from tiletrial_core.tables.sheets import write_csv

_CODED = ("results", "tracks", "audit")
_UNRECORDED = "The study cannot be written to, so its audit trail does not show this export."


def export(
    study: Records, output: Path, what: str, early_look: bool, overwrite: bool, by: str
) -> list[str]:
    if what not in ("results", "identified", *_RECORDS):
        raise InputError(f"--what must be one of: results, identified, {', '.join(_RECORDS)}.")
    suffixes = sorted({".csv", Path(download_name(study, what)).suffix})
    if output.suffix.lower() not in suffixes:
        raise InputError(f"{output}: end the name of this export in {' or '.join(suffixes)}.")
    check_destination(output)
    if output.exists() and not (overwrite or _was_exported(study, what, output)):
        refuse_to_overwrite(output, f"an unchanged export of this study's {what}")

    table, notes = _table(study, what, early_look, by)
    with_images = output.suffix.lower() == ".zip"
    with replacing(output, private=with_images or what not in _CODED) as temporary:
        if with_images:
            _write_with_images(table, study.folder, temporary)
        else:
            _write(table, temporary, _is_case_table(study, what))
        try:
            with study.trail.writing() as record:
                record(by, events.Exported(what, _known_by(what, temporary)))
        except database.UnwritableError:
            notes = [*notes, _UNRECORDED]
    return notes


def download_name(study: Records, what: str) -> str:
    return f"{what}.zip" if _is_case_table(study, what) else f"{what}.csv"


def _is_case_table(study: Records, what: str) -> bool:
    return study.setup.protocol.labelling and what in ("results", "identified")


def _table(study: Records, what: str, early_look: bool, by: str) -> tuple[pd.DataFrame, list[str]]:
    if what not in ("key", "flags"):
        study.unblind(early_look, by)
    if what in _RECORDS:
        table, notes = _RECORDS[what](study), []
    elif _is_case_table(study, what):
        labels = labels_of(study, identified=what == "identified")
        table, notes = labels.cases, labels.notes
    else:
        results = results_of(study)
        table = results.ratings
        notes = [f"{as_asked(question)}." for question in study.setup.protocol.questions]
        notes += [*results.notes, *results.reference_standard, *map(str, results.amendments)]
        if members := ", ".join(results.panel_readers):
            notes.append(f"Readers who helped to make the reference: {members}.")
    if what == "identified":
        table = _identified(study, table)
    if what in ("results", "identified", "tracks") and study.setup.protocol.simulated:
        table = table.assign(simulated=True)
    return table.assign(rehearsal=True) if study.setup.rehearsal else table, notes


def _write(table: pd.DataFrame, path: Path, is_case_table: bool = False) -> None:
    (write_cases if is_case_table else write_csv)(table, path)
    path.write_bytes(for_excel(path.read_bytes()))


def _write_with_images(cases: pd.DataFrame, folder: Path, path: Path) -> None:
    images = {image: f"{IMAGES}/{image.name}" for image in map(Path, cases["image"])}
    images = {image: name for image, name in images.items() if image.parent == folder / IMAGES}
    names = [images.get(Path(image), image) for image in cases["image"]]  # Some stay in place.
    with (
        tempfile.TemporaryDirectory() as scratch,
        zipfile.ZipFile(path, "w") as archive,
        progress("Adding images", len(images)) as advance,
    ):
        _write(cases.assign(image=names), table := Path(scratch, CASES_FILE))
        archive.writestr(zip_entry(CASES_FILE), table.read_bytes(), zipfile.ZIP_DEFLATED)
        for image, name in images.items():
            add_to_zip(archive, name, image)
            advance(1)


def _known_by(what: str, file: Path) -> str:
    return f"{file_sha256(file)} {what}"


def _was_exported(study: Records, what: str, file: Path) -> bool:
    name = _known_by(what, file)
    with study.trail.reading() as connection:
        return remarks.mentions(connection, name)


def _tracks(study: Records) -> pd.DataFrame:
    from reader_study.study.tracks.reads import view_table

    with study.trail.reading():
        reads = tracked_reads(study)
    if not reads:
        raise InputError(f"{study.folder} has no tracks. Only reads of whole slides leave one.")
    with database.transaction(study.trail.engine) as connection:
        return view_table(connection, reads)


def _key(study: Records) -> pd.DataFrame:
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


def _identified(study: Records, table: pd.DataFrame) -> pd.DataFrame:
    """Real names in place of codes; a case table also gets back its place on the slide."""
    private = pd.DataFrame(
        [case.private | {"case": case.name} for case in study.setup.cases],
        index=[case.code for case in study.setup.cases],
    ).drop(columns="image")
    if "reader" in table:
        names = {code: reader.name for code, reader in study.setup.readers.items()}
        attributes = {code: reader.attributes for code, reader in study.setup.readers.items()}
        known = pd.DataFrame(list(attributes.values()), list(attributes), dtype=object)
        theirs = known.add_prefix("reader_").reindex(table["reader"]).set_axis(table.index)
        table = table.assign(**theirs, reader=table["reader"].replace(names))
        private = private[private.columns.intersection(table.columns)]
    return table.assign(**private.loc[table["case"]].set_axis(table.index))


def _audit(study: Records) -> pd.DataFrame:
    table = _full_audit(study).drop(columns=remarks.KEY)
    return table.assign(detail=table["detail"].map(remarks.withheld))


def _full_audit(study: Records) -> pd.DataFrame:
    with study.trail.reading() as connection:
        rows = list(entries(connection, 0, study.trail.length))
        texts = remarks.of_entries(connection, rows)
    return pd.DataFrame(rows).assign(**{remarks.KEY: texts})


def _flags(study: Records) -> pd.DataFrame:
    flags = [(when(flag.time), *flag[1:]) for flag in status_of(study).flags]
    return pd.DataFrame(flags, columns=["time", "reader", "case", "arm", "comment"])


def _texts(study: Records) -> pd.DataFrame:
    with study.trail.reading():
        rows = [
            (code, answer.arm, answer.case, answer.repeat, answer.practice, question, text)
            for code in sorted(study.setup.readers)
            for answer in study.ledger.work[code].in_order
            for question, text in answer.texts.items()
            if not study.ledger.work[code].discarded
        ]
    return pd.DataFrame(rows, columns=[*KEY, "practice", "question", "answer"])


_RECORDS: dict[str, Callable[[Records], pd.DataFrame]] = {
    "tracks": _tracks,
    "key": _key,
    "flags": _flags,
    "texts": _texts,
    "audit": _audit,
    "full-audit": _full_audit,
}
