"""The encoders that have a short name, and what a user may state about any other."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from classifiers.images.samples import Resampling
from classifiers.recipes.recipe import Pooling
from tiletrial_core.errors import InputError
from tiletrial_core.settings import Settings, read_toml, validated

Channels = tuple[float, float, float]
_Side = Annotated[int, Field(ge=16, le=2048)]
_Share = Annotated[float, Field(ge=0, le=1)]
_Deviation = Annotated[float, Field(gt=0, le=1)]


class Facts(Settings):
    """How an encoder's makers use it. None leaves a fact to the checkpoint's configuration.

    Tiles of `tile_size` at `mpp` are resized to `size` and a `margin`, which is then cut off.
    """

    mean: tuple[_Share, _Share, _Share] | None = None
    std: tuple[_Deviation, _Deviation, _Deviation] | None = None
    size: _Side | None = None
    margin: int = Field(default=0, ge=0, le=256)
    resampling: Resampling | None = None
    tile_size: _Side | None = None
    mpp: float | None = Field(default=None, ge=0.05, le=50)
    pooling: tuple[Pooling, ...] | None = Field(default=None, min_length=1)
    heads: int | None = Field(default=None, ge=1)


class Stated(Facts):
    """A user's TOML file. `output` and `tokens` are for an ONNX file's outputs."""

    like: str | None = None
    output: str | None = None
    tokens: int | None = Field(default=None, ge=0)


class Form(Settings):
    """A transformer, as far as its weights do not show it and its configuration may not say."""

    library: Literal["timm", "transformers"]
    architecture: str
    width: int
    heads: int


class Declared(Facts):
    """`aliases` are the names in Trident's files and in the encoder's own configuration."""

    name: str
    hub: str
    aliases: tuple[str, ...] = ()
    form: Form | None = None


def _pathology(name: str, hub: str, form: tuple[str, int, int], **facts: object) -> Declared:
    architecture, width, heads = form
    library = "timm" if "_patch" in architecture else "transformers"
    usual = {
        "form": {"library": library, "architecture": architecture, "width": width, "heads": heads},
        "mean": (0.485, 0.456, 0.406),
        "std": (0.229, 0.224, 0.225),
        **{"size": 224, "tile_size": 224, "mpp": 0.5},
        **{"resampling": "bilinear", "pooling": ("token",)},
    }
    return Declared.model_validate({"name": name, "hub": hub, **usual, **facts})


_VIRCHOW = {"resampling": "bicubic", "pooling": ("token", "mean")}
_BIOPTIMUS = {"mean": (0.707223, 0.578729, 0.703617), "std": (0.211883, 0.230117, 0.177517)}

DECLARED = (
    Declared(name="dinov2-small", hub="facebook/dinov2-small"),
    Declared(name="dinov2-base", hub="facebook/dinov2-base"),
    Declared(name="densenet169", hub="timm/densenet169.tv_in1k"),
    Declared(name="efficientnet-b0", hub="timm/efficientnet_b0.ra_in1k"),
    Declared(name="hrnet-w18", hub="timm/hrnet_w18.ms_aug_in1k"),
    Declared(name="resnet18", hub="timm/resnet18.a1_in1k"),
    Declared(name="resnet50", hub="timm/resnet50.a1_in1k"),
    Declared(name="vgg16", hub="timm/vgg16.tv_in1k"),
    _pathology(
        "uni",
        "MahmoodLab/UNI",
        ("vit_large_patch16_224", 1024, 16),
        aliases=("uni_v1", "uni_mass100k"),
        tile_size=256,
    ),
    _pathology(
        "uni2-h",
        "MahmoodLab/UNI2-h",
        ("vit_giant_patch14_224", 1536, 24),
        aliases=("uni_v2", "uni2"),
        tile_size=256,
    ),
    _pathology(
        "virchow",
        "paige-ai/Virchow",
        ("vit_huge_patch14_224", 1280, 16),
        aliases=("virchow_v1", "virchow-full"),
        **_VIRCHOW,
    ),
    _pathology(
        "virchow2",
        "paige-ai/Virchow2",
        ("vit_huge_patch14_224", 1280, 16),
        aliases=("virchow_v2",),
        **_VIRCHOW,
    ),
    _pathology(
        "h-optimus-0",
        "bioptimus/H-optimus-0",
        ("vit_giant_patch14_reg4_dinov2", 1536, 24),
        **_BIOPTIMUS,
    ),
    _pathology(
        "h-optimus-1",
        "bioptimus/H-optimus-1",
        ("vit_giant_patch14_reg4_dinov2", 1536, 24),
        **_BIOPTIMUS,
    ),
    # Its makers' code takes the normalisation and the filter from its configuration.
    _pathology(
        "h0-mini",
        "bioptimus/H0-mini",
        ("vit_base_patch14_reg4_dinov2", 768, 12),
        **dict.fromkeys(("mean", "std", "resampling")),
    ),
    _pathology(
        "gigapath",
        "prov-gigapath/prov-gigapath",
        ("vit_giant_patch14_dinov2", 1536, 24),
        tile_size=256,
        margin=16,
        resampling="bicubic",
    ),
    _pathology("phikon", "owkin/phikon", ("vit", 768, 12)),
    _pathology("phikon-v2", "owkin/phikon-v2", ("dinov2", 1024, 16)),
    _pathology(
        "midnight",
        "kaiko-ai/midnight",
        ("dinov2", 1536, 24),
        aliases=("midnight12k",),
        mean=(0.5, 0.5, 0.5),
        std=(0.5, 0.5, 0.5),
        pooling=("token", "mean"),
    ),
    _pathology(
        "hibou-l",
        "histai/hibou-L",
        ("dinov2_with_registers", 1024, 16),
        mean=(0.7068, 0.5755, 0.722),
        std=(0.195, 0.2316, 0.1816),
        resampling="bicubic",
    ),
)


def _key(name: str) -> str:
    return "".join(filter(str.isalnum, name.lower()))


_BY_KEY = {
    _key(name): each
    for each in DECLARED
    for name in (each.name, each.hub, each.hub.partition("/")[2], *each.aliases)
}


def declared(name: str) -> Declared | None:
    """The encoder with this short name, hub name or alias, whatever its case and punctuation.

    >>> declared("uni_v2").hub
    'MahmoodLab/UNI2-h'
    """
    found = _BY_KEY.get(_key(name))
    return found if found and ("/" not in name or name.lower() == found.hub.lower()) else None


def read_stated(path: Path) -> tuple[Stated, Declared | None]:
    """What a user's file states, if there is one, and the encoder that it says this one is like."""
    stated = validated(Stated, read_toml(path), path) if path.exists() else Stated()
    like = declared(stated.like) if stated.like else None
    if stated.like and not like:
        names = ", ".join(each.name for each in DECLARED if each.form)
        raise InputError(f"{path}: 'like' is {stated.like!r}; write one of {names}.")
    return stated, like


def merged(*sources: Facts | None) -> Facts:
    """Each fact from the last source that gives it."""
    given = (each.model_dump(exclude_unset=True, exclude_none=True) for each in sources if each)
    facts = {key: value for each in given for key, value in each.items()}
    return Facts.model_construct(**{key: facts[key] for key in facts.keys() & Facts.model_fields})
