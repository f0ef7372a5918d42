"""What `predict` is given and what it writes, whatever the kind of model."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

import pandas as pd

from classifiers.images.quality import QUALITY_FILE
from classifiers.inference.inputs import read_sources
from classifiers.inference.long_runs import write_if_any
from classifiers.models.familiarity import unfamiliar_share
from classifiers.networks.engines import Precision
from classifiers.options import PredictOptions
from tiletrial_core.errors import InputError
from tiletrial_core.executor import cores
from tiletrial_core.files import PathLike
from tiletrial_core.folders import sole_use
from tiletrial_core.names import REPORT_FILE, SCORES_FILE
from tiletrial_core.report import Block, Caution, DataTable, Document, Finding, Paragraph, Shown
from tiletrial_core.scores import SCORE, write_scores
from tiletrial_core.scores.table import FLAGS
from tiletrial_core.tables.sheets import Table, read_sheet
from tiletrial_core.wording import counted, few

KIND, VERSION = "prediction", 1
PATIENTS_FILE, REFERRALS_FILE = "patient_scores.csv", "referrals.csv"
SLIDES_FILE, SLIDE_SCORES_FILE, BOXES_FILE = "slides.csv", "slide_scores.csv", "boxes.json"
_TABLES = {SCORES_FILE, PATIENTS_FILE, REFERRALS_FILE, QUALITY_FILE}
_TABLES |= {SLIDES_FILE, SLIDE_SCORES_FILE, BOXES_FILE, REPORT_FILE}
_NAMES = ["case", "slide", "patient", "truth", "label", "slide_label", "site", "slide_checksum"]
_NAMES += ["checksum", "reader", "commonest_class"]
_ROWS_SHOWN = 10


@dataclass(frozen=True)
class Prediction(Shown):
    """Where the scores are, how many there are, and the slides that failed.

    The counts are of a slide model's slides, and otherwise of images or tiles. `tables` has each
    table of the folder, and those of any validation `report`, as a DataFrame.
    """

    folder: Path
    cases: int
    seen: int
    precision: Precision
    failures: list[str] = field(default_factory=list)
    poor: int = 0
    inked: int = 0
    maybe_seen: int = 0
    unfamiliar: int = 0
    unfamiliar_slides: list[str] = field(default_factory=list)
    patients_without_result: int = 0
    notes: tuple[str, ...] = ()
    unit: Literal["case", "slide"] = "case"
    validation: Document | None = field(default=None, repr=False)

    @property
    def scores(self) -> Path:
        return self.folder / (SLIDE_SCORES_FILE if self.unit == "slide" else SCORES_FILE)

    @property
    def report(self) -> Path | None:
        """The external validation report, if slides were given with labels."""
        return self.folder / REPORT_FILE if self.validation else None

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        files = (self.folder / name for name in sorted(_TABLES) if name.endswith(".csv"))
        return {file.stem: _read(file) for file in files if file.exists()} | super().tables

    def summary(self) -> str:
        lines = self._lines()
        said = (x.text for x in self._blocks() if isinstance(x, Finding | Caution))
        findings = [text for text in said if text not in lines]
        report = [f"External validation: {self.report}"] if self.validation else []
        return "\n".join([*lines, *findings, *report])

    def _blocks(self) -> Sequence[Block]:
        return self.validation.blocks if self.validation else []

    def _glance(self) -> Sequence[Block]:
        blocks: list[Block] = [*map(Paragraph, self._lines()), *map(Caution, self.failures[:5])]
        if self.validation:
            return [*blocks, *self._blocks()]
        tables = (self.folder / name for name in (SLIDE_SCORES_FILE, SCORES_FILE))
        if file := next(filter(Path.exists, tables), None):
            rows = _read(file, _ROWS_SHOWN).filter(
                regex=f"^(case|truth|seen|unfamiliar|{SCORE}.+)$"
            )
            records = rows.astype(object).where(rows.notna(), None).to_dict("records")
            blocks.append(DataTable(f"The first rows of {file.name}", records))
        return blocks

    def _lines(self) -> list[str]:
        scored = f"Scored {counted(self.cases, self.unit)} in {self.precision}: {self.scores}"
        lines = [scored if self.cases else "Nothing was scored."]
        if self.seen:
            lines.append(
                f"Marked seen, since their patient or slide is in the training set: {self.seen:,}."
            )
        if self.maybe_seen:
            lines.append(
                "With 'seen' unknown, since they or some training cases name no patient: "
                f"{self.maybe_seen:,}."
            )
        if self.unfamiliar:
            lines.append(unfamiliar_share(self.unfamiliar, self.cases))
        if self.unfamiliar_slides:
            lines.append(f"Mostly unfamiliar: {few(self.unfamiliar_slides)}; see {SLIDES_FILE}.")
        if self.inked:
            lines.append(f"Left out for marker ink (--max-ink): {self.inked:,}.")
        if self.poor:
            lines.append(
                "Photographs to take again, which are excluded from patient scores: "
                f"{self.poor:,}; see {QUALITY_FILE}."
            )
        if count := self.patients_without_result:
            lines.append(f"Patients with no usable image, and so no result: {count:,}.")
        return [*lines, *self.notes]


def _read(file: Path, most: int | None = None) -> pd.DataFrame:
    """One of our tables. Names such as `007` stay text."""
    rows = read_sheet(file).rows.iloc[:most].reset_index(drop=True)
    for column, cells in rows.drop(columns=_NAMES, errors="ignore").items():
        filled = cells[cells != ""]
        if column in FLAGS or (len(filled) and filled.isin(["True", "False"]).all()):
            rows[column] = cells.map({"True": True, "False": False}).astype("boolean")
        elif len(filled) and pd.to_numeric(filled, errors="coerce").notna().all():
            rows[column] = pd.to_numeric(cells.mask(cells == ""))
    return rows


class PredictionJob(NamedTuple):
    """One call of `predict`."""

    model: PathLike
    sources: list[Table]
    output: Path
    options: PredictOptions
    workers: int | None
    scheduler: str | None

    @property
    def threads(self) -> int:
        """For each task. A cluster's worker gets a task for each of its threads."""
        return 1 if self.scheduler else max(1, cores() // (self.workers or 1))

    def cases(self) -> tuple[str, pd.DataFrame]:
        """The name and the table of sources that are not slides."""
        if self.options.about_slides:
            raise InputError(
                "--slide-mpp, --sheet, --max-ink and --annotation-origin apply only to slides."
            )
        return read_sources(self.sources)

    @contextmanager
    def claimed(self) -> Iterator[Path]:
        """Hold the folder, and then remove the tables that only an earlier run wrote."""
        with sole_use(self.output, KIND, VERSION) as folder:
            earlier = {
                file: file.stat().st_ino for name in _TABLES if (file := folder / name).exists()
            }
            yield folder
            for file, number in earlier.items():  # A file that is written anew is another file.
                if file.exists() and file.stat().st_ino == number:
                    file.unlink()

    def write_tables(
        self, scores: pd.DataFrame, qualities: pd.DataFrame, patients: pd.DataFrame | None = None
    ) -> Prediction:
        write_scores(scores, self.output / SCORES_FILE)
        write_if_any(qualities, self.output / QUALITY_FILE)
        write_if_any(patients, self.output / PATIENTS_FILE)
        return Prediction(
            self.output,
            len(scores),
            int(scores["seen"].sum()),
            "float32",
            poor=int((qualities["problems"] != "").sum()),
            maybe_seen=int(scores["seen"].isna().sum()),
            unfamiliar=int(scores["unfamiliar"].sum()),
            patients_without_result=0 if patients is None else int((patients["images"] == 0).sum()),
        )
