"""Recipes: all the choices of one training method, as a validated TOML file."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from classifiers.networks.architectures import Pooling
from classifiers.photos.oralcam.settings import OralCam
from tiletrial_core.errors import InputError
from tiletrial_core.folders import PathLike
from tiletrial_core.settings import Settings, read_toml, validated

_BUILT_IN = Path(__file__).with_name("recipes")
_ANY_CASE = BeforeValidator(lambda word: word.lower() if isinstance(word, str) else word)

Optimizer = Annotated[Literal["sgdm", "sam", "adam"], _ANY_CASE]
Schedule = Annotated[Literal["constant", "decay", "cosine"], _ANY_CASE]


class Network(Settings):
    """The encoder, and which of its outputs the classifier sees."""

    model: str = "resnet50"
    size: int = Field(224, ge=32, le=2048)
    stages: Literal["last", "early"] | tuple[Annotated[int, Field(ge=1)], ...] = "last"
    pooling: tuple[Pooling, ...] = Field(("mean",), min_length=1)
    views: Literal[1, 2, 4, 8] = 1


class Augmentation(Settings):
    """Random changes to training images. Uncovered corners are filled by reflection."""

    rotation: float = Field(0, ge=0, le=180)
    flips: bool = False
    shift: float = Field(0, ge=0, le=1)
    stain: float = Field(0, ge=0, le=0.5)
    # For photographs, which have a top and a bottom, and are lit in many ways.
    mirror: bool = False
    zoom: float = Field(0, ge=0, le=1)
    hue: float = Field(0, ge=0, le=180)
    saturation: float = Field(0, ge=0, le=1)
    exposure: float = Field(0, ge=0, le=1)


class Training(Settings):
    """Gradient descent on the cross-entropy."""

    optimizer: Optimizer = "sgdm"
    learning_rate: float = Field(0.01, gt=0)
    momentum: float = Field(0.9, ge=0, lt=1)
    rho: float = Field(0.025, gt=0)
    schedule: Schedule = "constant"
    decay_rate: float = Field(0.01 / 300, ge=0)
    clip_norm: float | None = Field(None, gt=0)
    batch_size: int = Field(32, ge=2, le=4096)
    epochs: int = Field(10, ge=1, le=100_000)
    frozen_stages: int = Field(0, ge=0)
    precision: Literal["auto", "float32", "mixed_bfloat16", "mixed_float16"] = "auto"


class Kernel(Settings):
    """Kernel ridge regression on frozen features."""

    gamma: float = Field(1.0, gt=0)
    ridges: tuple[Annotated[float, Field(gt=0)], ...] = Field((0.01, 0.1, 1), min_length=1)
    landmarks: int = Field(2048, ge=2, le=16384)


class Splitting(Settings):
    """`test` and `validation` are shares of all cases. Folds take equal shares by default."""

    by: Annotated[Literal["patient", "tile"], _ANY_CASE] = "patient"
    folds: int = Field(1, ge=1, le=100)
    test: float | None = Field(None, gt=0, lt=1)
    validation: float = Field(0.1, gt=0, lt=1)

    @property
    def test_share(self) -> float:
        return self.test or (0.2 if self.folds == 1 else 1 / self.folds)

    @model_validator(mode="after")
    def _shares_fit(self) -> Self:
        if self.folds * self.test_share > 1 + 1e-9 or self.test_share + self.validation >= 1:
            raise ValueError("the test and validation shares add up to too much; lower them")
        return self


class Grid(Settings):
    """What `compare` varies. An empty list keeps the recipe's own choice."""

    models: tuple[str, ...] = ()
    optimizers: tuple[Optimizer, ...] = ()
    schedules: tuple[Schedule, ...] = ()
    seeds: int = Field(6, ge=1, le=1000)


class Recipe(Settings):
    """A whole method. `fine-tune` uses `augmentation` and `training`; `frozen` uses `kernel`."""

    name: str
    method: Literal["fine-tune", "frozen", "oralcam"] = "fine-tune"
    balance_classes: bool = True
    network: Network = Network()
    augmentation: Augmentation = Augmentation()
    training: Training = Training()
    kernel: Kernel = Kernel()
    oralcam: OralCam = OralCam()
    split: Splitting = Splitting()
    compare: Grid = Grid()

    @model_validator(mode="after")
    def _nothing_is_ignored(self) -> Self:
        varied = self.compare.optimizers or self.compare.schedules
        descends = varied or self.training != Training() or self.augmentation != Augmentation()
        if self.method == "frozen" and descends:
            raise ValueError(
                "a frozen encoder has no optimiser, schedule, epochs or augmentation; "
                "leave those out, or use --recipe finetune"
            )
        return self

    def changed(self, **sections: Mapping[str, Any]) -> "Recipe":
        """This recipe with some settings replaced; a None leaves its setting alone."""
        given = {
            section: {key: value for key, value in values.items() if value is not None}
            for section, values in sections.items()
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
    values = read_toml(path)
    if (parent := values.pop("extends", None)) is not None:
        if str(parent) not in _built_in():
            raise InputError(f"{path}: 'extends' is {parent!r}; write {_choices()}.")
        values = _merged(read_toml(_built_in()[parent]), values)
    loaded = validated(Recipe, {"name": path.stem, **values}, path)
    beside = path.parent / loaded.network.model
    return loaded.changed(network={"model": str(beside.resolve())}) if beside.is_dir() else loaded


def _built_in() -> dict[str, Path]:
    return {path.stem: path for path in sorted(_BUILT_IN.glob("*.toml"))}


def _choices() -> str:
    return "one of " + ", ".join(_built_in())


def _merged(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in changes.items():
        both_tables = isinstance(value, Mapping) and isinstance(base.get(key), Mapping)
        merged[key] = {**base[key], **value} if both_tables else value
    return merged
