"""`ensemble`: the mean of trained models, tested against each of them on the same cases."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from pathlib import Path

import pandas as pd

from classifiers.evaluation.folds import FOLDS_FILE, read_triage
from classifiers.evaluation.metrics import with_interval
from classifiers.evaluation.performance import Performance
from classifiers.evaluation.referrals import LEFT_OUT, UNFAMILIAR
from classifiers.evaluation.triage import Triage
from classifiers.inference.training_folder import (
    PICTURE_FOLDERS,
    TEST_CASES,
    TEST_SCORES,
    retire_earlier_model,
    write_slide_tests,
    write_tests,
)
from classifiers.models import members, model
from classifiers.models.card import Card
from classifiers.models.familiarity import ensemble_unfamiliar, unfamiliar_share
from classifiers.models.members import EnsembleCard, mean_scores
from classifiers.models.model import read_card
from classifiers.models.slides import model as slide_model
from classifiers.models.slides.model import SlideCard, read_slide_card
from classifiers.reports.triage import paired_tests, triage_blocks
from tiletrial_core.cases import is_made_up, read_cases
from tiletrial_core.errors import InputError
from tiletrial_core.files import PathLike
from tiletrial_core.folders import claim_folder, folder_kind, mark_folder, sole_use
from tiletrial_core.names import REPORT_FILE, SLIDE_ENSEMBLE, SLIDE_MODEL
from tiletrial_core.report import (
    Block,
    Caution,
    DataTable,
    Document,
    Finding,
    Heading,
    Shown,
    printed,
    write_report,
)
from tiletrial_core.scores import SCORE, read_scores
from tiletrial_core.settings import write_settings
from tiletrial_core.tables.sheets import write_csv

_ROW = ["split", "part", "case"]
_SAME_SPLITS = "Train them on one case table with the same --folds, --seed and --task."


@dataclass(frozen=True)
class Ensemble(Shown):
    """Where the ensemble is, its scores on test cases, and the tests between all its models."""

    folder: Path
    scores: pd.DataFrame = field(repr=False)
    tests: pd.DataFrame = field(repr=False)
    finding: str

    def summary(self) -> str:
        return f"{self.finding}\nReport: {self.folder / REPORT_FILE}"

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        """`tests` and `scores`."""
        return super().tables | {"scores": self.scores}

    def _blocks(self) -> Sequence[Block]:
        rows = self.tests.to_dict("records")
        return [
            Finding(self.finding),
            DataTable("Differences between the models", rows, name="tests"),
        ]


def ensemble(models: Sequence[PathLike], output: PathLike) -> Ensemble:
    """Average models that were tested on the same splits. `predict` takes the result as a model.

    Its thresholds come from the validation cases that the models share. The first one explains.

    >>> ensemble(["model", "twin"], "both").scores.shape[0]
    108
    """
    folders = list(dict.fromkeys(Path(each).resolve() for each in models))
    if not 2 <= len(folders) <= members.MAX_MEMBERS:
        raise InputError(f"Give from 2 to {members.MAX_MEMBERS} different model folders.")
    if any(folder.is_relative_to(Path(output).resolve()) for folder in folders):
        raise InputError(f"{output} holds one of the models. Choose another output folder.")
    of_slides = folder_kind(folders[0]) == SLIDE_MODEL
    cards = [read_slide_card(folder) if of_slides else read_card(folder) for folder in folders]
    kind = (SLIDE_ENSEMBLE, members.SLIDE_VERSION) if of_slides else (members.KIND, members.VERSION)
    triages = _aligned(folders, cards)
    mean = replace(triages[0], folds=mean_scores([triage.folds for triage in triages]))
    names = [f"{number} {folder.name}" for number, folder in enumerate(folders, start=1)]
    named = {**dict(zip(names, triages, strict=True)), members.NAME: mean}
    tables = [read_scores(folder / TEST_SCORES).rows.sort_values("case") for folder in folders]
    scores = mean_scores(tables).sort_index().assign(reader=members.NAME).drop(columns="repeat")
    tests, finding = pd.DataFrame(paired_tests(named)), _finding(named)

    with sole_use(output, *kind) as folder:
        retire_earlier_model(folder / members.CARD_FILE)
        _copy_members(folders, folder, of_slides)
        write = write_slide_tests if of_slides else write_tests
        write(folder, read_cases(folders[0] / TEST_CASES), scores, mean.test_patients(scores))
        write_csv(tests, folder / "tests.csv")
        write_report(_report(named, tests, finding, scores), folder)
        card = EnsembleCard(members=len(folders), thresholds=mean.thresholds())
        mark_folder(folder, *kind)
        write_settings(card, folder / members.CARD_FILE)
    return Ensemble(folder, scores, tests, finding)


def _aligned(folders: list[Path], cards: list[Card | SlideCard]) -> list[Triage]:
    """Each model's scores on the validation and test cases that all have, in one order."""
    triages = [read_triage(x / FOLDS_FILE, card) for x, card in zip(folders, cards, strict=True)]
    tables = [triage.folds.set_index(_ROW) for triage in triages]
    tested = [table["truth"].xs("test", level="part").sort_index() for table in tables]
    for folder, triage, own in zip(folders, triages, tested, strict=True):
        alike = (triage.classes, triage.ordered) == (cards[0].classes, triages[0].ordered)
        if not (alike and own.equals(tested[0])):
            raise InputError(
                f"{folder} and {folders[0]} differ in their classes or test cases. {_SAME_SPLITS}"
            )
    shared = reduce(pd.Index.intersection, (table.index for table in tables))
    if len(shared.droplevel("case").unique()) < len(tables[0].index.droplevel("case").unique()):
        raise InputError(f"In some split the models share no validation case. {_SAME_SPLITS}")
    facts = tables[0].loc[shared]
    reasons = [table.loc[shared, LEFT_OUT] for table in tables if LEFT_OUT in table]
    facts[LEFT_OUT] = [_joint_reason(*each) for each in zip(*reasons, strict=True)] or ""
    scores = (table.loc[shared].filter(regex=f"^{SCORE}") for table in tables)
    return [replace(triages[0], folds=facts.assign(**own).reset_index()) for own in scores]


def _joint_reason(*reasons: str) -> str:
    """Why an image is left out: any member's problem with it, or else that it is unfamiliar."""
    problems = [reason for reason in reasons if reason not in ("", UNFAMILIAR)]
    unfamiliar = ensemble_unfamiliar([reason == UNFAMILIAR for reason in reasons])
    return problems[0] if problems else UNFAMILIAR if unfamiliar else ""


def _copy_members(folders: list[Path], output: Path, of_slides: bool) -> None:
    stored = slide_model if of_slides else model
    shutil.rmtree(output / members.MEMBERS_FOLDER, ignore_errors=True)
    for number, folder in enumerate(folders, start=1):
        copy = claim_folder(
            output / members.MEMBERS_FOLDER / str(number), stored.KIND, stored.VERSION
        )
        for name in (model.WEIGHTS_FILE, model.CARD_FILE):
            shutil.copyfile(folder / name, copy / name)
    for pictures in PICTURE_FOLDERS:
        if (folders[0] / pictures).is_dir():
            shutil.copytree(folders[0] / pictures, output / pictures)


def _finding(named: dict[str, Triage]) -> str:
    mean = named[members.NAME]
    name = mean.positives[0]
    level = mean.reporting_level(name)
    unit = mean.noun if level == "image" else level
    *own, joint = (x.calls(name, level).auc().interval().bounded() for x in named.values())
    alone = ", ".join(printed(each.estimate) for each in own)
    tests = mean.folds[mean.folds["part"] == "test"]
    labels = pd.Index(mean.classes).get_indexer(tests["truth"])
    scores = tests[[SCORE + each for each in mean.classes]].to_numpy()
    tested = Performance.of(labels, scores, mean.classes, tests["group"].to_numpy(), mean.ordered)
    called = name + " or higher" * (len(mean.called_with(name)) > 1)
    return (
        f"{tested.finding()} For {called}, by {unit}, the ensemble's AUC is "
        f"{with_interval(joint)}; alone: {alone}."
    )


def _report(
    named: dict[str, Triage], tests: pd.DataFrame, finding: str, scores: pd.DataFrame
) -> Document:
    seen, unfamiliar = scores["seen"].sum(), scores["unfamiliar"].sum()
    titles = {name: name.capitalize() for name in tests} | {"p": "p", "bonferroni_p": "Corrected p"}
    cautions = [
        "Choose the members on validation results. Choosing them by these test figures makes the "
        "figures optimistic. The cautions in each model's own report apply here too.",
        *[f"Test cases that are marked seen, by a member's training set: {seen:,}."] * bool(seen),
        *[unfamiliar_share(unfamiliar, len(scores))] * bool(unfamiliar),
        *["The images are synthetic."] * is_made_up(scores),
    ]
    blocks = [
        Finding(finding),
        *map(Caution, cautions),
        *triage_blocks(named),
        Heading("Differences between the models"),
        DataTable(
            f"{len(tests)} paired tests, with Bonferroni's correction",
            tests.rename(columns=titles).to_dict("records"),
            note="DeLong's test compares AUCs, and McNemar's the shares of right calls at the "
            "thresholds. Both count each patient, or else each set of repeat shots, once. "
            "Where every patient has the class, the jackknife compares images instead.",
            formats={"p": "p", "Corrected p": "p"},
        ),
    ]
    return Document("Mean ensemble", f"{len(named) - 1} models. For research use only.", blocks)
