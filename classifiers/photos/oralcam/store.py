"""The examinations that people agreed to give, as a case table to label and train on."""

import hashlib
import io
import shutil
from collections import defaultdict
from collections.abc import Sequence
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd
from filelock import FileLock
from PIL import Image

from classifiers.images.photographs import bare_jpeg
from classifiers.photos.oralcam.data.columns import ANSWER
from classifiers.photos.oralcam.data.priors import Priors
from tiletrial_core.cases import DRAWING
from tiletrial_core.errors import InputError
from tiletrial_core.files import MEGABYTE, PathLike, write_bytes
from tiletrial_core.folders import claim_folder
from tiletrial_core.names import CASES_FILE
from tiletrial_core.progress import note
from tiletrial_core.settings import Settings, read_settings
from tiletrial_core.tables.sheets import read_sheet, write_csv

KIND, VERSION = "store of self-examinations", 1
RECORD_FILE = "record.json"

_PREFIX, _UNFINISHED = "exam-", ".unfinished"

Row = dict[str, str]


class _Record(Settings):
    """An examination's rows of the case table."""

    cases: list[Row]


class Store:
    """A folder that only its owner can open. It holds no name, address or time of day.

    Each examination is a folder with its own record. The case table only gathers the records,
    so that saving an older copy over it loses none.
    """

    def __init__(self, folder: PathLike) -> None:
        self._folder = claim_folder(folder, KIND, VERSION)
        self._folder.chmod(0o700)
        self._lock = FileLock(self._folder / ".lock")
        self.update_table()

    def keep(
        self, key: str, photographs: Sequence[np.ndarray], priors: Sequence[Priors], consent: str
    ) -> bool:
        """Keep all of an examination, in place of any with its `key`. Returns whether it was."""
        exam, unfinished = self._exam(key), self._folder / _UNFINISHED
        files = _files(exam.name, photographs, priors, consent)
        try:
            with self._lock:
                if files == {path.name: path.read_bytes() for path in exam.glob("*")}:
                    return True
                shutil.rmtree(unfinished, ignore_errors=True)
                unfinished.mkdir()
                for name, content in files.items():
                    (unfinished / name).write_bytes(content)
                self.forget(key)
                unfinished.rename(exam)
                self.update_table()
        except OSError as error:
            note(f"Error: an examination could not be stored in {self._folder}: {error}")
        return exam.exists()

    def forget(self, key: str) -> None:
        """Remove the examination with this `key`, if there is one."""
        if (exam := self._exam(key)).exists():
            with self._lock:
                shutil.rmtree(exam)
                self.update_table(without=exam.name)

    def update_table(self, without: str | None = None) -> None:
        """Add the examinations that the table lacks, and leave all that people wrote into it."""
        path = self._folder / CASES_FILE
        try:
            with self._lock:
                rows = _read_rows(path) if path.exists() else []
                updated = [row for row in rows if _exam_of(row) != without]
                updated += self._unlisted(updated)
                if not updated:
                    path.unlink(missing_ok=True)
                elif updated != rows:
                    write_csv(pd.DataFrame(updated).fillna(""), path)
        except (OSError, InputError) as error:
            note(f"{path} was not brought up to date, though no examination is lost: {error}")

    def _unlisted(self, rows: list[Row]) -> list[Row]:
        """The rows of the other examinations. Any that has no record gets one on the way."""
        listed, others = defaultdict(list), []
        for row in rows:
            listed[_exam_of(row)].append(row)
        for exam in sorted(self._folder.glob(f"{_PREFIX}*/")):
            if not (record := exam / RECORD_FILE).exists():
                write_bytes(record, _record(_recovered(exam, listed[exam.name])))
            if not listed[exam.name]:
                others += read_settings(_Record, record, MEGABYTE, "Restore or delete it.").cases
        return others

    def _exam(self, key: str) -> Path:
        """Hashed, so that whoever sees the folder's name cannot replace what is in it."""
        return self._folder / (_PREFIX + hashlib.sha256(key.encode()).hexdigest()[:16])


def _files(
    exam: str, photographs: Sequence[np.ndarray], priors: Sequence[Priors], consent: str
) -> dict[str, bytes]:
    files, rows = {}, []
    for number, (pixels, own) in enumerate(zip(photographs, priors, strict=True), start=1):
        case = f"{exam}-{number}"
        files[f"{case}.jpg"] = bare_jpeg(pixels, quality=95)
        for name, mask in own.drawings.items():
            Image.fromarray(mask).save(content := io.BytesIO(), "PNG")
            files[f"{case}-{name}.png"] = content.getvalue()
        answers = {ANSWER + question: answer for question, answer in own.answers.items()}
        facts = {"date": date.today().isoformat(), "consent": consent}
        rows.append(_row(exam, case, list(own.drawings)) | answers | facts)
    return files | {RECORD_FILE: _record(rows)}


def _row(exam: str, case: str, drawings: Sequence[str]) -> Row:
    maps = {name + DRAWING: f"{exam}/{case}-{name}.png" for name in drawings}
    return {"case": case, "image": f"{exam}/{case}.jpg", "patient": exam} | maps


def _record(rows: list[Row]) -> bytes:
    return _Record(cases=rows).model_dump_json(indent=2).encode() + b"\n"


def _read_rows(path: Path) -> list[Row]:
    sheet = read_sheet(path, ("case", "image"))
    sheet.require("image")
    return sheet.rows.to_dict("records")


def _exam_of(row: Row) -> str:
    return Path(row["image"]).parent.name


def _recovered(exam: Path, listed: list[Row]) -> list[Row]:
    """The rows of an examination without a record. Where they are gone, its files are left."""
    known = {Path(row["image"]).stem for row in listed}
    missing = sorted(path.stem for path in exam.glob("*.jpg") if path.stem not in known)
    return listed + [_row(exam.name, case, _drawings(exam, case)) for case in missing]


def _drawings(exam: Path, case: str) -> list[str]:
    return [path.stem.removeprefix(f"{case}-") for path in sorted(exam.glob(f"{case}-*.png"))]
