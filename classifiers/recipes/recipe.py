"""Recipes: all the choices of one training method, as a validated TOML file."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from classifiers.recipes.photographs import CLASSICAL_MODELS, Framing, OralCam, Resampling
from classifiers.recipes.slides import SLIDE_METHODS, Attention, Bags, Blend, SlideMethod
from classifiers.recipes.tasks import TASKS
from tiletrial_core.errors import InputError
from tiletrial_core.files import PathLike
from tiletrial_core.names import name_key
from tiletrial_core.settings import Settings, read_toml, validated

NO_DESCENT = (
    "a frozen encoder has no optimiser, schedule, epochs or augmentation; "
    "leave those out, or use --recipe finetune"
)

NOT_FOR_SLIDES = (
    "a slide model takes no optimiser, augmentation or [photo], is not split by tile, and has "
    "epochs only in the recipe attention; leave those out"
)

_BUILT_IN = Path(__file__).parent
_ANY_CASE = BeforeValidator(lambda word: word.lower() if isinstance(word, str) else word)

# Whether a patient scores as their most suspicious image, or as the mean of their images.
PatientRule = Literal["max", "mean"]
Pooling = Literal["mean", "spread", "token"]
NamedStages = Literal["last", "early", "published", "auto"]
Optimizer = Annotated[Literal["sgdm", "sam", "adam"], _ANY_CASE]
Schedule = Annotated[Literal["constant", "decay", "cosine", "steps"], _ANY_CASE]


class Network(Settings):
    """The encoder, and which of its outputs the classifier sees.

    On fewer than `fallback_below` images, `train` holds a frozen encoder against its `fallback`.
    """

    model: str = "resnet50"
    size: int = Field(default=224, ge=32, le=2048)
    stages: NamedStages | tuple[Annotated[int, Field(ge=1)], ...] = "last"
    pooling: tuple[Pooling, ...] = Field(default=("mean",), min_length=1)
    views: Literal[1, 2, 4, 8] = 1
    fallback: str | None = None
    fallback_below: int = Field(default=400, ge=0)


class Augmentation(Settings):
    """Random changes to training images. Uncovered corners are filled by reflection."""

    rotation: float = Field(default=0, ge=0, le=180)
    flips: bool = False
    shift: float = Field(default=0, ge=0, le=1)
    stain: float = Field(default=0, ge=0, le=0.5)
    # For photographs, which have a top and a bottom, and are lit in many ways.
    mirror: bool = False
    zoom: float = Field(default=0, ge=0, le=1)
    hue: float = Field(default=0, ge=0, le=180)
    saturation: float = Field(default=0, ge=0, le=1)
    exposure: float = Field(default=0, ge=0, le=1)
    contrast: float = Field(default=0, ge=0, le=1)
    gamma: float = Field(default=0, ge=0, le=1)
    quarter_turns: bool = False
    least_area: float = Field(default=1, ge=0.05, le=1)
    blur: float = Field(default=0, ge=0, le=10)
    noise: float = Field(default=0, ge=0, le=0.5)


class Training(Settings):
    """Gradient descent on the cross-entropy."""

    optimizer: Optimizer = "sgdm"
    learning_rate: float = Field(default=0.01, gt=0)
    momentum: float = Field(default=0.9, ge=0, lt=1)
    rho: float = Field(default=0.025, gt=0)
    schedule: Schedule = "constant"
    # By default it follows the epochs, so that a shortened run decays as far as a whole one.
    decay_rate: float | None = Field(default=None, ge=0)
    # As shares of the epochs, so that a shortened run still goes through all of them.
    steps: tuple[Annotated[float, Field(gt=0, lt=1)], ...] = (0.5, 0.75)
    step_factor: float = Field(default=0.1, gt=0, le=1)
    nesterov: bool = False
    weight_decay: float = Field(default=0, ge=0, le=1)
    dropout: float = Field(default=0, ge=0, lt=1)
    sampling: Literal["once", "oversample", "resample", "balanced-batches"] = "once"
    clip_norm: float | None = Field(default=None, gt=0)
    batch_size: int = Field(default=32, ge=2, le=4096)
    epochs: int = Field(default=10, ge=1, le=100_000)
    frozen_stages: int = Field(default=0, ge=0)
    precision: Literal["auto", "float32", "mixed_bfloat16", "mixed_float16"] = "auto"


class Kernel(Settings):
    """Kernel ridge regression on frozen features."""

    gamma: float = Field(default=1.0, gt=0)
    ridges: tuple[Annotated[float, Field(gt=0)], ...] = Field(default=(0.01, 0.1, 1), min_length=1)
    landmarks: int = Field(default=2048, ge=2, le=16384)


class Splitting(Settings):
    """`test` and `validation` are shares of all cases. Folds take equal shares by default."""

    by: Annotated[Literal["patient", "site", "tile"], _ANY_CASE] = "patient"
    folds: int = Field(default=1, ge=1, le=100)
    test: float | None = Field(default=None, gt=0, lt=1)
    validation: float = Field(default=0.1, gt=0, lt=1)

    @property
    def test_share(self) -> float:
        return self.test or (0.2 if self.folds == 1 else 1 / self.folds)

    @model_validator(mode="after")
    def _shares_fit(self) -> Self:
        if self.folds * self.test_share > 1 + 1e-9 or self.test_share + self.validation >= 1:
            raise ValueError("the test and validation shares add up to too much; lower them")
        return self


class Decisions(Settings):
    """The operating point. Without `subgroups`, they are `site` and the metadata."""

    sensitivity: float = Field(default=0.9, gt=0, le=1)
    patient_score: PatientRule = "max"
    positive: tuple[str, ...] = ()
    subgroups: tuple[str, ...] = ()


class Grid(Settings):
    """What `compare` varies. An empty list keeps the recipe's own choice."""

    methods: tuple[SlideMethod, ...] = ()
    models: tuple[str, ...] = ()
    optimizers: tuple[Optimizer, ...] = ()
    schedules: tuple[Schedule, ...] = ()
    seeds: int = Field(default=6, ge=1, le=1000)
    # Further variants by name, each a change to the grid's first.
    ablations: dict[str, dict[str, dict[str, Any]]] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _same_cases(self) -> Self:
        free: tuple[str, ...] = (
            "network",
            "photo",
            "resampling",
            "augmentation",
            "training",
            "kernel",
        )
        free += ("bags", "blend", "attention")
        if any(section not in free for changes in self.ablations.values() for section in changes):
            raise ValueError(f"an ablation can change only {', '.join(free)}")
        return self


class Recipe(Settings):
    """A whole method. `fine-tune` uses `augmentation` and `training`; `frozen` uses `kernel`."""

    name: str
    method: Literal["fine-tune", "frozen", "classical", "oralcam", SlideMethod] = "fine-tune"
    balance_classes: bool = True
    task: dict[str, tuple[str, ...]] = Field(default_factory=dict)
    # For a slide model: the column of the sheet to learn, and the order of any grades in it.
    label: str | None = None
    grades: tuple[str, ...] = ()
    metadata: tuple[str, ...] = ()
    selected_features: int = Field(default=19, ge=1, le=44)
    photo: Framing | None = None
    resampling: Resampling = Resampling()
    decisions: Decisions = Decisions()
    network: Network = Network()
    augmentation: Augmentation = Augmentation()
    training: Training = Training()
    kernel: Kernel = Kernel()
    oralcam: OralCam = OralCam()
    bags: Bags = Bags()
    blend: Blend = Blend()
    attention: Attention = Attention()
    split: Splitting = Splitting()
    compare: Grid = Grid()

    @model_validator(mode="after")
    def _nothing_is_ignored(self) -> Self:
        varied = self.compare.optimizers or self.compare.schedules
        descends = varied or self.training != Training() or self.augmentation != Augmentation()
        if self.of_slides and (descends or self.photo or self.split.by == "tile"):
            raise ValueError(NOT_FOR_SLIDES)
        if self.method in ("frozen", "classical") and descends:
            raise ValueError(NO_DESCENT)
        if not self.of_slides and (self.grades or self.compare.methods):
            raise ValueError("grades and methods to compare are for slide models; give --sheet")
        return self

    @property
    def of_slides(self) -> bool:
        """Whether a case is a whole slide, whose tiles have no labels."""
        return self.method in SLIDE_METHODS

    @field_validator("task", mode="before")
    @classmethod
    def _named_task(cls, task: Any) -> Any:
        if isinstance(task, str) and task.lower() not in TASKS:
            raise ValueError(f"write {' or '.join(TASKS)}, or a table of classes and their labels")
        return TASKS[task.lower()] if isinstance(task, str) else task

    @model_validator(mode="after")
    def _parts_go_together(self) -> Self:
        model, photo = self.network.model.lower(), self.photo
        if (self.method == "classical") != (model in CLASSICAL_MODELS):
            raise ValueError(
                f"the models {', '.join(CLASSICAL_MODELS)} and the recipe lesion-features go only "
                "with each other; its network is --recipe lesion-cnn"
            )
        if self.method == "classical" and (not photo or photo.frame == "lesion"):
            raise ValueError("classical models outline the lesion themselves; frame the 'whole'")
        if self.metadata and self.method != "fine-tune":
            raise ValueError("metadata is fused only in fine-tuning; use --recipe photo-triage")
        if self.training.sampling == "resample":
            turn = math.radians(self.resampling.turn)
            room = 1 / (math.cos(turn) + math.sin(turn))
            if not photo or photo.share > room or photo.frame not in ("centre", "random"):
                raise ValueError(f"resampling needs a centred [photo] crop of {room:.2f} or less")
        labels = [label for labels in self.task.values() for label in set(map(name_key, labels))]
        if len(set(labels)) < len(labels):
            raise ValueError("[task] maps one label to two classes; keep one")
        return self

    def with_model(self, model: str | None) -> "Recipe":
        """With the encoder that a user names. For slides it is as published, as in `embed`."""
        stages = "published" if model and self.of_slides else None
        return self.changed(network={"model": model, "stages": stages})

    def changed(self, **sections: Any) -> "Recipe":
        """This recipe with some settings replaced; a None leaves its setting alone."""
        given = {
            section: {key: value for key, value in values.items() if value is not None}
            if isinstance(values, Mapping)
            else values
            for section, values in sections.items()
            if values is not None
        }
        if "folds" in given.get("split", {}):
            given["split"]["test"] = None
        return validated(Recipe, _merged(self.model_dump(), given), f"Recipe '{self.name}'")


def load_recipe(recipe: PathLike | Recipe) -> Recipe:
    """A built-in recipe by its name, or a TOML file, which may say what it `extends`."""
    if isinstance(recipe, Recipe):
        return recipe
    path = _built_in().get(str(recipe).lower(), Path(recipe))
    if not path.is_file():
        raise InputError(f"No recipe '{recipe}'. Give a TOML file, or {_choices()}.")
    loaded = validated(Recipe, {"name": path.stem, **_inherited(path)}, path)

    def found(model: str | None) -> str | None:
        beside = model and (path.parent / model).exists()
        return str((path.parent / str(model)).resolve()) if beside else model

    models = {key: found(getattr(loaded.network, key)) for key in ("model", "fallback")}
    return loaded.changed(network=models)


def _inherited(path: Path) -> dict[str, Any]:
    values = read_toml(path)
    if (parent := values.pop("extends", None)) is None:
        return values
    if str(parent) not in _built_in():
        raise InputError(f"{path}: 'extends' is {parent!r}; write {_choices()}.")
    return _merged(_inherited(_built_in()[parent]), values)


def _built_in() -> dict[str, Path]:
    return {path.stem: path for path in sorted(_BUILT_IN.glob("*.toml"))}


def _choices() -> str:
    return "one of " + ", ".join(_built_in())


def _merged(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in changes.items():
        both_tables = isinstance(value, Mapping) and isinstance(base.get(key), Mapping)
        merged[key] = {**base[key], **value} if both_tables else value
        if both_tables and key == "network" and "model" in value:
            # Whoever names an encoder gets that one.
            merged[key]["fallback"] = value.get("fallback")
    return merged
