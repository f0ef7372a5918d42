"""Slides or feature files, with their sheet, as a dataset in which a case is a slide."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

import wsi
from classifiers.data.dataset import Dataset, check_classes, dataset_of
from classifiers.data.grades import grade_order
from classifiers.features.discovery import holds_features
from classifiers.features.files import FeatureFile
from classifiers.features.options import CuttingOptions
from classifiers.features.spaces import FeatureSpace, encoder_key
from classifiers.inference.slides.diagnoses import Diagnoses, read_diagnoses, rows_without_slides
from classifiers.inference.slides.embedded import (
    TRAINED,
    EmbeddedSlide,
    FeatureCohort,
    embedder_of,
    gather_features,
)
from classifiers.learners.pretrained import parent_card
from classifiers.learners.slides.bags import Bags
from classifiers.models.slides.model import Cutting
from classifiers.networks.declared import declared
from classifiers.options import FitOptions
from classifiers.recipes.recipe import Network, Recipe
from classifiers.recipes.tasks import with_task_labels
from tiletrial_core.errors import InputError
from tiletrial_core.files import PathLike
from tiletrial_core.names import name_key
from tiletrial_core.tables.sheets import Table
from tiletrial_core.wording import few, first_few
from wsi.formats.discovery import stem

MAX_SLIDE_CLASSES = 32

_FILL_IN = "Fill in the sheet's labels."
# A score table or a study would take these columns of a sheet for its own.
_RESERVED = {"image", "overlay", "answer", "calibrated", "unfamiliar_share"}


@dataclass(frozen=True)
class LabelledSlides:
    """A dataset, and the features of each of its rows.

    `cutting` can make such features of other slides, unless another tool made these.
    """

    dataset: Dataset
    files: list[FeatureFile]
    space: FeatureSpace
    cutting: Cutting | None
    cautions: list[str]

    def bags(self, recipe: Recipe, folder: Path) -> Bags:
        return Bags(self.files, self.dataset.hashes.astype(str).tolist(), recipe.bags.tiles, folder)


def load_slides(
    source: Table,
    recipe: Recipe,
    given: FitOptions,
    workers: int | None = None,
    scheduler: str | None = None,
) -> LabelledSlides:
    """Check the sheet, and then embed the slides that need it."""
    if given.sheet is None or isinstance(source, pd.DataFrame):
        raise InputError(
            f"Recipe '{recipe.name}' learns from a folder of slides or of feature files. Give "
            "that, and --sheet FILE with the columns slide, label and patient."
        )
    are_features = holds_features(source)
    if given.slides and not are_features:
        raise InputError("--slides says where the slides of feature files are. Leave it out.")
    diagnoses = read_diagnoses(given.sheet, recipe.label, [source])
    _order(pd.DataFrame({"case": diagnoses.labels, "label": diagnoses.labels}), diagnoses, recipe)
    options = CuttingOptions(mpp=given.mpp, slide_mpp=given.slide_mpp, sheet=diagnoses.sheet)
    embedder = embedder_of(recipe.network)
    cohort = gather_features(source, embedder, options, workers, scheduler, only_labelled=True)
    if are_features:
        _check_encoder(recipe.network, cohort.space)
    slides = [slide for slide in cohort.slides if slide.row.label]
    files = _files(slides)
    cases = with_task_labels(_cases(slides, given), recipe.task, diagnoses.name)
    if diagnoses.of_patients and "patient" in cases:  # A study must not take these for truths.
        shared = cases["patient"].duplicated(keep=False) & (cases["patient"] != "")
        cases["label_source"] = shared.map({True: "patient", False: ""})
    hashes = np.array([file.digest() for file in files], "S16")
    content = cases["slide_checksum"].mask(cases["slide_checksum"] == "", hashes.astype(str))
    traits = pd.DataFrame({"tiles": [file.tiles for file in files], "problems": ""})
    unlabelled, grades = len(cohort.slides) - len(slides), _order(cases, diagnoses, recipe)
    copies = pd.factorize(content)[0]
    dataset = dataset_of(
        diagnoses.name,
        cases,
        hashes,
        traits,
        copies,
        copies,
        recipe.split,
        unlabelled,
        grades,
        once=True,
    )
    file_of = dict(zip(cases["case"], files, strict=True))
    absent = rows_without_slides(given.sheet, {x.name: x.source for x in cohort.slides})
    cautions = [*absent, *cohort.cautions, *_cautions(dataset, diagnoses)]
    cutting = _cutting(recipe, cohort, files[0].tiling.size)
    kept = [file_of[case] for case in dataset.cases["case"]]
    return LabelledSlides(dataset, kept, cohort.space, cutting, cautions)


def _check_encoder(network: Network, space: FeatureSpace) -> None:
    named = network.stages == "published" and declared(network.model)
    if named and encoder_key(space.encoder) not in ("", named.name):
        raise InputError(
            f"These features were made by {space.encoder}, not {named.name}. Leave out --model, "
            "or give the slides."
        )
    if space.encoder.endswith(TRAINED) and not (
        parent_card(network) and embedder_of(network).identified().digest == space.digest
    ):
        raise InputError(
            f"These features were made by a tile model, {space.encoder}. Give its folder as "
            "--model, so that the patients it learned from are marked as seen."
        )


def _cutting(recipe: Recipe, cohort: FeatureCohort, size: int | None) -> Cutting | None:
    """How the features were made, if `train` made them, or `embed` with an encoder that we know.

    `predict` checks the encoder's weights before it relies on this.
    """
    space, model = cohort.space, recipe.network.model
    if not (space.digest and size):
        return None
    mpp = cohort.mpp if cohort.embedded else space.microns and round(space.microns / size, 4)
    if Path(model).exists() and not declared(model):
        network = recipe.changed(network={"model": str(Path(model).resolve())}).network
    elif cohort.embedded or embedder_of(recipe.network).name == space.encoder:
        network = recipe.network
    elif declared(space.encoder):
        network = recipe.with_model(space.encoder).network
    else:
        return None
    return Cutting(network=network, size=size, mpp=mpp)


def _order(cases: pd.DataFrame, diagnoses: Diagnoses, recipe: Recipe) -> tuple[str, ...]:
    labels = with_task_labels(cases[cases["label"] != ""], recipe.task, diagnoses.name)["label"]
    check_classes(diagnoses.name, labels, _FILL_IN, MAX_SLIDE_CLASSES)
    # A sheet may list more slides than there are, so this is asked of it and then of them.
    return grade_order(labels.unique(), recipe.grades, diagnoses.name, diagnoses.column)


def _files(slides: list[EmbeddedSlide]) -> list[FeatureFile]:
    problems = [
        slide.failure or f"{slide.source} has no tiles."
        for slide in slides
        if not (slide.file and slide.file.tiles)
    ]
    if problems:
        raise InputError(
            f"{len(problems):,} of the labelled slides cannot be used. Replace them, or empty "
            f"their labels to leave them out.{first_few(problems, 20)}"
        )
    return [slide.file for slide in slides if slide.file]


def _cases(slides: list[EmbeddedSlide], given: FitOptions) -> pd.DataFrame:
    """A row for each slide, whose `image` is the slide itself wherever that is known."""
    table = pd.DataFrame(
        [slide.identity for slide in slides], columns=None if slides else ["slide"]
    )
    table = table.drop(columns="slide_label", errors="ignore").fillna("")
    table = table.rename(columns=lambda x: f"slide_{x}" if name_key(x) in _RESERVED else x)
    if given.slide_mpp or any(slide.row.mpp for slide in slides):  # For a study's scale bar.
        table["slide_mpp"] = [(x.file and x.file.slide.mpp) or x.row.mpp for x in slides]
    images = _slides_in(given.slides, slides) if given.slides else table.get("source")
    first = {"case": table["slide"], "image": images, "label": [x.row.label for x in slides]}
    return pd.DataFrame(first).join(table.drop(columns="source", errors="ignore"))


def _slides_in(folder: PathLike, slides: list[EmbeddedSlide]) -> list[str]:
    found = wsi.find_slides(folder)
    by_name = dict(zip(wsi.slide_names(found), found, strict=True))
    paths = [by_name.get(slide.name) or by_name.get(stem(slide.source)) for slide in slides]
    if missing := [slide.name for slide, path in zip(slides, paths, strict=True) if not path]:
        raise InputError(f"{folder} has no slide named {few(missing, 5)}. Check --slides.")
    return [Path(path or "").absolute().as_posix() for path in paths]


def _cautions(dataset: Dataset, diagnoses: Diagnoses) -> list[str]:
    found, classes = [], dataset.classes
    if not dataset.ordered and len(classes) > 2 and all(name.isdigit() for name in classes):
        grades = ",".join(sorted(classes, key=int))
        found.append(
            f"The labels were taken as classes. If they are grades, give --grades {grades}."
        )
    if diagnoses.of_patients and len(np.unique(dataset.groups)) < len(dataset.groups):
        found.append(
            "Each slide has its patient's label, which it may not show. Go by the figures for "
            "patients, and make a study from test_patient_cases.csv and test_patient_scores.csv."
        )
    return found
