"""The register of methods. Its code is named, not imported, so each loads only what it needs."""

from dataclasses import dataclass
from typing import Literal

from classifiers.options import FitOptions
from classifiers.recipes.recipe import Recipe, load_recipe
from tiletrial_core.errors import InputError
from tiletrial_core.files import PathLike
from tiletrial_core.folders import folder_kind
from tiletrial_core.names import ENSEMBLE, MODEL, SELF_EXAM_MODEL, SLIDE_ENSEMBLE, SLIDE_MODEL


@dataclass(frozen=True)
class Kind:
    """A kind of model: the `folders` that hold one, its code, and the `page` that `serve` gives it.

    The `trainer` takes a `TrainingJob`, and the `predictor` a `PredictionJob`.
    """

    folders: tuple[str, ...]
    trainer: str
    predictor: str
    page: Literal["clinician", "phone"]


@dataclass(frozen=True)
class Method:
    """What a recipe's `method` names. `settings` are the recipe's sections that are its own.

    `compare` takes the methods that have a `learner`. An `own_option` of `train` is for this
    method alone, and selects the recipe of its name.
    """

    kind: Kind
    settings: tuple[str, ...]
    learner: str | None = None
    own_option: str | None = None


CLASSIFIER = Kind(
    (MODEL, ENSEMBLE),
    trainer="classifiers.methods.classifier_training:train_classifier",
    predictor="classifiers.methods.classifier_prediction:predict_classes",
    page="clinician",
)
SLIDES = Kind(
    (SLIDE_MODEL, SLIDE_ENSEMBLE),
    trainer="classifiers.methods.slide_training:train_slides",
    predictor="classifiers.methods.slide_prediction:predict_slides",
    page="clinician",
)
METHODS = {
    "fine-tune": Method(
        CLASSIFIER, ("augmentation", "training"), "classifiers.learners.fine_tuning:FineTuner"
    ),
    "frozen": Method(CLASSIFIER, ("kernel",), "classifiers.learners.frozen:FrozenLearner"),
    "classical": Method(CLASSIFIER, (), "classifiers.photos.lesions.learner:ClassicalLearner"),
    "oralcam": Method(
        Kind(
            (SELF_EXAM_MODEL,),
            trainer="classifiers.photos.oralcam.training:train_examiner",
            predictor="classifiers.photos.oralcam.prediction:predict_findings",
            page="phone",
        ),
        ("augmentation", "training", "oralcam"),
        own_option="annotations",
    ),
    "blend": Method(SLIDES, ("bags", "blend"), "classifiers.learners.slides.blend:BlendLearner"),
    "attention": Method(
        SLIDES, ("bags", "attention"), "classifiers.learners.slides.attention:AttentionLearner"
    ),
}


def chosen_recipe(recipe: PathLike | Recipe, given: FitOptions) -> Recipe:
    """A recipe with the options that override it. Those that it would ignore are refused."""
    loaded = load_recipe(recipe)
    if given.about_slides and not loaded.of_slides:
        raise InputError(
            f"Recipe '{loaded.name}' learns from images, so it takes no --sheet, --label, --mpp, "
            "--slide-mpp or --slides. For whole slides, use --recipe slides or attention."
        )
    return loaded.changed(**given.overrides(loaded.of_slides))


def kind_of(folder: PathLike) -> Kind | None:
    """The kind of model in a folder, or None if it holds no model."""
    stored = folder_kind(folder)
    return next((each.kind for each in METHODS.values() if stored in each.kind.folders), None)
