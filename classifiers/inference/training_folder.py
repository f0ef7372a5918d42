"""What every kind of training is given, and what it leaves beside its model."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from classifiers.data.dataset import Dataset
from classifiers.data.splits import Split, SplitParts
from classifiers.evaluation.referrals import patient_names
from classifiers.inference import explanations
from classifiers.inference.long_runs import fingerprint, write_if_any
from classifiers.inference.prediction_folder import SLIDES_FILE
from classifiers.inference.slides.evidence import SLIDES_FOLDER
from classifiers.learners.learner import Learner
from classifiers.models.training_set import TrainingSet
from classifiers.options import TrainOptions
from classifiers.recipes.recipe import Recipe
from tiletrial_core.cases import write_cases
from tiletrial_core.folders import sole_use
from tiletrial_core.names import REPORT_FILE
from tiletrial_core.report import Block, Caution, DataTable, Finding, Shown
from tiletrial_core.scores import SCORE, write_scores
from tiletrial_core.stats.uncertainty import Interval
from tiletrial_core.tables.sheets import Table, write_csv

TEST_CASES, TEST_SCORES = "test_cases.csv", "test_scores.csv"
PATIENT_CASES = "test_patient_cases.csv"
UNFINISHED = "unfinished"
# What a score table's `explanation` and `overlay` point into.
PICTURE_FOLDERS = (explanations.FOLDER, SLIDES_FOLDER)

_OF_A_TRAY = [
    "case",
    "image",
    "label",
    "patient",
    "slide",
    "slide_checksum",
    "slide_mpp",
    "overlay",
]
_OF_A_TRAY += ["stain", "caption", "reference_panel", "synthetic"]


@dataclass(frozen=True)
class TrainingJob:
    """One call of `train`, with the `settings` and any `learner` of its recipe's method."""

    cases: Table
    folder: Path
    recipe: Recipe
    options: TrainOptions
    settings: tuple[str, ...]
    learner: type[Learner] | None
    workers: int | None = None
    scheduler: str | None = None

    @contextmanager
    def claimed(self, kind: str, version: int, *facts: object) -> Iterator[Path]:
        """Hold the folder. Yields one for unfinished work, from which the same `facts` resume."""
        key = fingerprint(self.recipe, self.options.seed, *facts)
        with sole_use(self.folder, kind, version):
            (work := self.folder / UNFINISHED / key).mkdir(parents=True, exist_ok=True)
            yield work
            shutil.rmtree(self.folder / UNFINISHED)

    def write_splits(self, dataset: Dataset, columns: Sequence[str], parts: SplitParts) -> None:
        """Each case's part in each split."""
        table = dataset.cases.filter(["case", *columns]).assign(group=dataset.groups)
        for split, own in parts.items():
            for part, rows in own.items():
                table.loc[rows, split.replace(" ", "_")] = part
        write_csv(table, self.folder / "splits.csv")


@dataclass(frozen=True)
class TrainingResult(Shown):
    """Where the model is, its scores on test cases, and what to keep in mind about them.

    `metrics` has the headline figures, and `recall_<class>` for each class.
    """

    folder: Path
    classes: tuple[str, ...]
    scores: pd.DataFrame = field(repr=False)
    metrics: dict[str, Interval] = field(repr=False)
    cautions: list[str] = field(repr=False)
    finding: str

    def summary(self) -> str:
        return "\n".join([self.finding, *self.cautions, f"Report: {self.folder / REPORT_FILE}"])

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        """`metrics`, and the test cases' `scores`."""
        return super().tables | {"scores": self.scores}

    def _blocks(self) -> Sequence[Block]:
        rows = [
            {"Metric": name, "Estimate": each.estimate, "95% interval": (each.low, each.high)}
            for name, each in self.metrics.items()
        ]
        table = DataTable("On test cases", rows, f"Report: {self.folder / REPORT_FILE}", "metrics")
        return [Finding(self.finding), *map(Caution, self.cautions), table]


def seen_in_tests(
    dataset: Dataset, splits: Sequence[Split], trained_on: Sequence[TrainingSet]
) -> pd.arrays.BooleanArray:
    """Each test case's `seen`, by the training set of its own split's model."""
    seen = pd.array([None] * len(dataset.cases), "boolean")
    for split, own in zip(splits, trained_on, strict=True):
        seen[split.test] = own.seen(dataset.cases.iloc[split.test], dataset.hashes[split.test])
    return seen


def retire_earlier_model(card: Path) -> None:
    """Until the new card is there, an earlier model's must not vouch for the files beside it."""
    card.unlink(missing_ok=True)
    for pictures in PICTURE_FOLDERS:
        shutil.rmtree(card.parent / pictures, ignore_errors=True)


def write_tests(
    folder: Path, cases: pd.DataFrame, scores: pd.DataFrame, patients: pd.DataFrame | None = None
) -> None:
    write_cases(cases, folder / TEST_CASES)
    write_scores(scores, folder / TEST_SCORES)
    write_if_any(patients, folder / "test_patient_scores.csv")


def write_slide_tests(
    folder: Path, cases: pd.DataFrame, scores: pd.DataFrame, patients: pd.DataFrame | None
) -> None:
    """Also the list that `view` opens and, if patients have several slides, their case table."""
    write_tests(folder, cases, scores, patients)
    listed = scores.filter(regex=f"^(slide|slide_checksum|truth|{SCORE}.*)$")
    sources = scores["case"].map(cases.set_index("case")["image"])
    write_csv(listed.assign(source=sources), folder / SLIDES_FILE)
    (folder / PATIENT_CASES).unlink(missing_ok=True)
    if patients is not None and len(patients) < len(cases):
        names, truths = patient_names(cases), patients.set_index("case")["truth"]
        overlays = cases["case"].map(scores.set_index("case")["overlay"])
        trays = cases.assign(case=names, label=names.map(truths), overlay=overlays)
        # A column that differs among a patient's slides would contradict itself in one case.
        write_cases(trays.filter(_OF_A_TRAY), folder / PATIENT_CASES)
