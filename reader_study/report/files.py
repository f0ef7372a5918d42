"""A result, and the files that it is written as."""

import copy
import io
import json
import math
import zipfile
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Generic, TypeVar

import numpy as np

from reader_study.statistics.results import Results
from reader_study.statistics.sizing.results import PlanResults
from tiletrial_core.files import PathLike, write_bytes
from tiletrial_core.folders import claim_folder
from tiletrial_core.names import REPORT_FILE
from tiletrial_core.report import Block, Chart, Document, Shown, to_html, to_pdf, to_xlsx

FOLDER_VERSION = 1
FIGURES = "figures"
Values = TypeVar("Values", Results, PlanResults)


@dataclass(frozen=True, repr=False)
class Result(Shown, Generic[Values]):
    """Figures that are computed once, and shown as JSON, HTML, PDF, a workbook and SVG."""

    values: Values
    kind: ClassVar[str]

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self.finding}>"

    @property
    def finding(self) -> str:
        """The answer in a sentence or two."""
        return self.values["finding"]

    @property
    @abstractmethod
    def document(self) -> Document:
        """The report."""

    def _blocks(self) -> Sequence[Block]:
        return self.document.blocks

    def to_dict(self) -> Values:
        """What results.json holds. None stands for what is undefined or infinite."""
        return copy.deepcopy(self.values)

    def files(self) -> dict[str, bytes]:
        """Every output by its file name."""
        text = json.dumps(self.values, indent=1, ensure_ascii=False, allow_nan=False)
        charts = [block for block in self.document.blocks if isinstance(block, Chart)]
        return {
            "results.json": f"{text}\n".encode(),
            REPORT_FILE: to_html(self.document).encode(),
            "report.pdf": to_pdf(self.document),
            "tables.xlsx": to_xlsx(self.document),
            **{f"{FIGURES}/{chart.name}.svg": chart.svg.encode() for chart in charts},
        }

    def downloads(self) -> dict[str, bytes]:
        """Every output by its file name, with the figures together in figures.zip."""
        files, archive = self.files(), io.BytesIO()
        with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as figures:
            for name in [name for name in files if name.startswith(FIGURES)]:
                figures.writestr(name, files.pop(name))
        return files | {f"{FIGURES}.zip": archive.getvalue()}

    def write(self, folder: PathLike) -> Path:
        """Write every output into a new or empty folder, or over an earlier result."""
        target = claim_folder(folder, self.kind, FOLDER_VERSION)
        files = self.files()
        (target / FIGURES).mkdir(exist_ok=True)
        listing = target / FIGURES / ".written"
        # An earlier result's figure must not pass for this one's, and a user's own must stay.
        earlier = listing.read_text().split() if listing.exists() else []
        for figure in (target / FIGURES).glob("*.svg"):
            if f"{FIGURES}/{figure.name}" in earlier:
                figure.unlink()
        listing.write_text("\n".join(files))
        for name, content in files.items():
            write_bytes(target / name, content)
        return target


def strict(value: Any) -> Any:
    """Plain Python values, with None for NaN and infinity, as strict JSON needs."""
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    if isinstance(value, dict):
        return {key: strict(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [strict(item) for item in value]
    if isinstance(value, np.ndarray | np.generic):
        return strict(value.tolist())
    return value
