"""The options of `train`, `compare` and `predict`. A recipe checks the values that override it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any

from tiletrial_core.files import PathLike
from tiletrial_core.options import Option, Options
from wsi.options import Origin

_training, _cases, _slides = (partial(Option, each) for each in ("Training", "Cases", "Slides"))
_repeated = partial(Option, from_words=lambda words: list(words) or None)
_grid = partial(_repeated, "Variants", help="One to compare.")
_EXPLAIN = Option("Output", None, "Add Grad-CAM pictures, named in the score table.")
_SPLIT_BY = (
    "By default a patient, or else a slide, stays on one side. 'site' also tests on other sites "
    "than it trains on. 'tile' lets them leak."
)
_labelled = partial(Option, "Slides with diagnoses")
_SHEET = "Learn from whole slides. CSV or xlsx: slide, label, patient, and any of site, mpp."
_GRADES = "The labels are grades, in this order from the lowest."
_MODEL = (
    "A short name such as dinov2-small, resnet50, uni, virchow2 or phikon (docs/encoders.md lists "
    "them), a name on huggingface.co, a folder of weights, an ONNX file, or a trained model's "
    "folder. For lesion-features: svm, knn, naive-bayes or ann."
)


def _with_commas(words: Sequence[str]) -> list[str] | None:
    return [part.strip() for word in words for part in word.split(",")] or None


@dataclass(frozen=True)
class FitOptions(Options):
    """What `train` and `compare` share. None keeps the recipe's setting."""

    epochs: Annotated[int | None, _training("N", "Passes over the training cases.")] = None
    seed: Annotated[
        int, _training("N", "Decides the splits and all that is random.", (0, 2**63))
    ] = 0
    folds: Annotated[
        int | None, _cases("K", "Test every case once, in K folds. 1 makes a single split.")
    ] = None
    split_by: Annotated[str | None, _cases("patient|site|tile", _SPLIT_BY)] = None
    task: Annotated[
        str | None,
        _cases("cancer|suspicious", "Map normal, benign, mimic and cancer onto two classes."),
    ] = None
    metadata: Annotated[
        list[str] | None, _repeated("Cases", "COLUMN", "A column to fuse with the image.")
    ] = None
    # A path or a DataFrame, whose type `--help` must not wait for.
    sheet: Annotated[Any, _labelled("FILE", _SHEET)] = None
    label: Annotated[
        str | None, _labelled("COLUMN", "The sheet's column to learn, if it is not 'label'.")
    ] = None
    grades: Annotated[Sequence[str], _labelled("A,B,C", _GRADES, from_words=_with_commas)] = ()
    mpp: Annotated[
        float | None, _labelled("M", "Microns per pixel of the tiles. Default: the encoder's own.")
    ] = None
    slide_mpp: Annotated[
        float | None, _labelled("M", "Microns per pixel of the slides with no scale.")
    ] = None
    slides: Annotated[
        PathLike | None, _labelled("PATH", "Where the slides of feature files are, for a study.")
    ] = None

    @property
    def about_slides(self) -> bool:
        given = self.sheet, self.label, self.mpp, self.slide_mpp, self.slides
        return any(value is not None for value in given)

    def overrides(self, of_slides: bool) -> dict[str, object]:
        """These options as the keywords of `Recipe.changed`."""
        return {
            "split": {"folds": self.folds, "by": self.split_by},
            "attention" if of_slides else "training": {"epochs": self.epochs},
            "task": self.task,
            "grades": _with_commas(self.grades) if len(self.grades) == 1 else self.grades or None,
            "label": self.label,
            "metadata": self.metadata,
        }


@dataclass(frozen=True)
class TrainOptions(FitOptions):
    model: Annotated[str | None, _training("M", _MODEL)] = None
    optimizer: Annotated[str | None, _training("sam|sgdm", "How to fine-tune.")] = None
    explain: Annotated[bool, _EXPLAIN] = False
    annotations: Annotated[
        PathLike | None, _cases("PATH", "Boxes for the oralcam recipe: COCO, YOLO or Pascal VOC.")
    ] = None


@dataclass(frozen=True)
class CompareOptions(FitOptions):
    models: Annotated[list[str] | None, _grid("M", flags=("--model",))] = None
    methods: Annotated[
        list[str] | None,
        _grid("blend|attention", flags=("--method",), help="With --sheet: one to compare."),
    ] = None
    optimizers: Annotated[list[str] | None, _grid("sam|sgdm", flags=("--optimizer",))] = None
    schedules: Annotated[
        list[str] | None, _grid("constant|decay|cosine", flags=("--schedule",))
    ] = None
    seeds: Annotated[
        int | None, _training("N", "How often to train each variant on each fold.")
    ] = None
    estimate_only: Annotated[
        bool,
        Option("Running", None, "Say how long it would take, and stop.", flags=("--estimate",)),
    ] = False

    @property
    def grid(self) -> dict[str, object]:
        """These options as a recipe's `[compare]` table."""
        names = "models", "methods", "optimizers", "schedules", "seeds"
        return {name: getattr(self, name) for name in names}


@dataclass(frozen=True)
class PredictOptions(Options):
    explain: Annotated[bool, _EXPLAIN] = False
    float32: Annotated[bool, _slides(None, "Score them in float32, as cases always are.")] = False
    slide_mpp: Annotated[
        float | None, _slides("M", "Microns per pixel of a slide with no scale.")
    ] = None
    # A path or a DataFrame, whose type `--help` must not wait for.
    sheet: Annotated[
        Any, _slides("FILE", "CSV or xlsx: slide, and any of patient, label, mpp.")
    ] = None
    max_ink: Annotated[
        float | None, _slides("0..1", "Leave out tiles with more ink. By default all are scored.")
    ] = None
    annotation_origin: Annotated[
        Origin | None,
        _slides(None, "The GeoJSON's corner, if QuPath is not set as it was installed."),
    ] = None

    @property
    def about_slides(self) -> bool:
        given = self.slide_mpp, self.sheet, self.max_ink, self.annotation_origin
        return any(value is not None for value in given)
