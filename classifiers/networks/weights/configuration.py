"""What a checkpoint's configuration says that its weights cannot.

Many variants have the same weights as the plain architecture and compute something else. So an
architecture or a setting is accepted only if it is listed here.
"""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from classifiers.networks.declared import Declared, Facts, Form, declared, merged, read_stated
from classifiers.networks.weights.folder import read_json_table
from tiletrial_core.errors import InputError
from tiletrial_core.settings import validated

STATED_FILE = "encoder.toml"

_TIMM_FAMILIES = {
    "vgg": r"vgg(11|13|16|19)(_bn)?",
    "resnet": r"(tv_|ssl_|swsl_)?resnet(18|26|34|50|101|152|200)|wide_resnet(50|101)_2",
    "densenet": r"(tv_)?densenet(121|161|169|201)",
    "efficientnet": r"efficientnet_b[0-4]",
    "hrnet": r"hrnet_w(18|30|32|40|44|48|64)(_small_v2|_ssld)?",
    "vit": r"(vit|deit3?)_(?P<size>[a-z]+)_patch\d+_(224|384|(reg4_)?dinov2)",
}
# Each width's heads.
_TIMM_VIT_SIZES = {
    "tiny": {192: 3},
    "small": {384: 6},
    "medium": {512: 8},
    "base": {768: 12},
    "large": {1024: 16},
    "huge": {1280: 16},
    "giant": {1408: 16},
}
_TIMM_GIANT_DINOV2 = {1536: 24}
# These show in the weights, or act only in training or after the features.
_TIMM_FREE_ARGUMENTS = re.compile(
    r"(\w+_)?drop(_path|_block)?_rate|num_classes|global_pool|weight_init|img_size|dynamic_img_size"
    r"|patch_size|embed_dim|depth|num_heads|mlp_ratio|qkv_bias|init_values|reg_tokens"
    r"|no_embed_class|class_token|layers|channels"
)
_TRANSFORMERS_FAMILIES = {
    "resnet": "resnet",
    "vit": "vit",
    "dinov2": "vit",
    "dinov2_with_registers": "vit",
}
# The one value that we implement, which is also each library's default.
_FIXED = {
    "in_chans": 3,
    "num_channels": 3,
    "downsample_in_bottleneck": False,
    "downsample_in_first_stage": False,
    "do_rescale": True,
    "rescale_factor": 1 / 255,
    "do_flip_channel_order": False,
    "auto_map": None,
}
# transformers names a filter by Pillow's number.
_FILTERS = {"bilinear": "bilinear", "bicubic": "bicubic", 2: "bilinear", 3: "bicubic"}


@dataclass(frozen=True)
class Configuration:
    """`heads` is by width, for a transformer whose `facts` give none.

    `antialias` is how the checkpoint's own library resizes position embeddings, and `trained_size`
    the image for which they were made.
    """

    family: str
    facts: Facts
    heads: dict[int, int]
    epsilon: float = 1e-6
    antialias: bool = True
    trained_size: int | None = None
    known: Declared | None = None


def read_configuration(model: str, folder: Path, known: Declared | None) -> Configuration:
    """What timm or transformers saved, then what we declare of it, then what the user states."""
    settings = read_json_table(folder / "config.json")
    settings |= read_json_table(folder / "preprocessor_config.json")
    stated, like = read_stated(folder / STATED_FILE)
    try:
        settings |= {**settings.get("pretrained_cfg", {}), **settings.get("model_args", {})}
        known = like or known or _recognised(folder, settings)
        form = known.form if known else None
        own = _read(model, _completed(settings, form) if form else settings)
    except InputError:
        raise
    except (LookupError, OverflowError, TypeError, ValueError) as error:
        raise unsupported(model, f"its configuration has an odd value ({error})") from error
    facts = merged(own.facts, known, stated)
    for key in ("mean", "std"):
        if getattr(facts, key) is None:
            raise InputError(
                f"{model} does not say how its images are normalised. {how_to_state(model)} "
                f"'{key}', with a value for each of red, green and blue."
            )
    heads = {form.width: form.heads} if form else own.heads
    return replace(own, facts=facts, heads=heads, known=known)


def how_to_state(model: str) -> str:
    """The start of a sentence that ends in what to state."""
    return (
        f"Put a file {STATED_FILE} in a folder with the files of {Path(model).name}, and state "
        'there which encoder it is, as in like = "virchow2", or else'
    )


def unsupported(model: str, reason: str) -> InputError:
    return InputError(
        f"{model} is not a supported encoder: {reason}. Supported are plain VGG, ResNet, HRNet, "
        "DenseNet, EfficientNet, ViT and DINOv2, as timm or transformers save them. Export any "
        "other to ONNX."
    )


def _recognised(folder: Path, settings: dict[str, Any]) -> Declared | None:
    """The declared encoder that a folder is named for, if it is of that one's architecture."""
    folder = folder.resolve()
    in_cache = folder.parent.parent.name.removeprefix("models--").replace("--", "/")
    names = [settings.get("tag"), settings.get("_name_or_path"), folder.name]
    for name in [*names, in_cache if folder.parent.name == "snapshots" else None]:
        if (found := declared(str(name))) and found.form:
            saved = _completed(settings, found.form)
            if saved.get("architecture", saved.get("model_type")) == found.form.architecture:
                return found
    return None


def _completed(settings: dict[str, Any], form: Form) -> dict[str, Any]:
    """The settings of an encoder whose form we know, even if it came without any."""
    if form.architecture == "dinov2_with_registers" and settings.get("num_register_tokens"):
        # Hibou is older than the library's registers, and brings code of its own to add them.
        return settings | {"model_type": form.architecture, "auto_map": None}
    if settings.keys() & {"architecture", "model_type"}:
        return settings
    return settings | {
        "architecture" if form.library == "timm" else "model_type": form.architecture
    }


def _read(model: str, settings: dict[str, Any]) -> Configuration:
    for key, value in _FIXED.items():
        _require(model, settings, key, value)
    if "architecture" in settings:
        return _from_timm(model, settings)
    if "model_type" in settings:
        return _from_transformers(model, settings)
    raise InputError(
        f"{model} has no config.json that names an 'architecture' or a 'model_type'. "
        f"{how_to_state(model)} add its config.json."
    )


def _from_timm(model: str, settings: dict[str, Any]) -> Configuration:
    name = str(settings["architecture"]).partition(".")[0]
    matches = ((family, re.fullmatch(names, name)) for family, names in _TIMM_FAMILIES.items())
    family, match = next((each for each in matches if each[1]), ("", None))
    if match is None or match.groupdict().get("size", "base") not in _TIMM_VIT_SIZES:
        raise unsupported(model, f"its architecture is {name}")
    for key, value in settings.get("model_args", {}).items():
        if key not in _FIXED and not _TIMM_FREE_ARGUMENTS.fullmatch(key):
            raise unsupported(model, f"it sets {key} to {value!r}")
    size = _side(settings.get("img_size") or settings.get("input_size"))
    resampling = _FILTERS.get(settings.get("interpolation", ""))
    facts: dict[str, Any] = {"size": size, "resampling": resampling}
    facts |= {key: _channels(settings.get(key)) for key in ("mean", "std")}
    if family != "vit":
        return Configuration(family, validated(Facts, facts | {"pooling": ("mean",)}, model), {})
    # With no pooling, timm returns every token, and the makers' own code combines them.
    facts["pooling"] = ("token",) if settings.get("global_pool", "token") == "token" else None
    facts["heads"] = settings.get("num_heads")
    giant = re.fullmatch(r"vit_giant\w+dinov2", name)
    heads = _TIMM_GIANT_DINOV2 if giant else _TIMM_VIT_SIZES[match["size"]]
    return Configuration(family, validated(Facts, facts, model), heads, trained_size=size)


def _from_transformers(model: str, settings: dict[str, Any]) -> Configuration:
    kind = str(settings["model_type"])
    if (family := _TRANSFORMERS_FAMILIES.get(kind)) is None:
        raise unsupported(model, f"its model_type is {kind}")
    if not settings.get("use_swiglu_ffn"):
        _require(model, settings, "hidden_act", "relu" if family == "resnet" else "gelu")
    if settings.get("do_normalize") is False:
        settings = settings | {"image_mean": 0, "image_std": 1}
    trained_size = _side(settings.get("image_size"))
    facts: dict[str, Any] = {
        "size": _side(settings.get("crop_size") or settings.get("size")) or trained_size,
        "resampling": _FILTERS.get(settings.get("resample", "")),
        **{key: _channels(settings.get(f"image_{key}")) for key in ("mean", "std")},
    }
    if family == "resnet":
        return Configuration(family, validated(Facts, facts | {"pooling": ("mean",)}, model), {})
    facts |= {"pooling": ("token",), "heads": settings.get("num_attention_heads")}
    return Configuration(
        family,
        validated(Facts, facts, model),
        heads={768: 12},
        epsilon=float(settings.get("layer_norm_eps", 1e-12 if kind == "vit" else 1e-6)),
        antialias=kind == "dinov2_with_registers",
        trained_size=trained_size,
    )


def _require(model: str, settings: dict[str, Any], key: str, value: object) -> None:
    if settings.get(key, value) != value:
        raise unsupported(model, f"it sets {key} to {settings[key]!r}")


def _channels(given: Any) -> list[float] | None:
    return None if given is None else np.broadcast_to(np.array(given, float), 3).tolist()


def _side(given: Any) -> int | None:
    """From 224, [3, 224, 224] or {"height": 224, "width": 224}."""
    if isinstance(given, dict):
        given = given.get("height") or given.get("shortest_edge")
    return None if given is None else int(given[-1] if isinstance(given, list) else given)
