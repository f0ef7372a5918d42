"""A folder of weights, whole or in shards, as float32 tensors under timm's names."""

import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError

from classifiers.networks.graph import Weights
from classifiers.networks.weights.safetensors_file import mapped_safetensors
from classifiers.networks.weights.torch_file import mapped_torch_file
from tiletrial_core.errors import InputError
from tiletrial_core.files import MEGABYTE, read_text

# In the order of preference. Each may instead be shards, which NAME.index.json lists.
WEIGHT_FILES = ("model.safetensors", "pytorch_model.bin")
INDEX = ".index.json"

_MAX_JSON_BYTES = 20 * MEGABYTE
_CLASSIFIER = re.compile(
    r"(fc|head|pre_logits|classifier|pooler|final_layer)\.|.*(_tracked|mask_token)$"
)
# The names that the transformers library gives to ViT, DINOv2 and ResNet weights, and timm's.
_RENAMES: list[tuple[str, str | Callable[[re.Match[str]], str]]] = [
    (r"^(module\.)?((vit|dinov2|dinov2_with_registers|resnet)\.)?", ""),
    (r"^embeddings\.patch_embeddings\.projection", "patch_embed.proj"),
    (r"^embeddings\.position_embeddings", "pos_embed"),
    (r"^embeddings\.register_tokens", "reg_token"),
    (r"^embeddings\.", ""),
    (r"^(encoder\.layer|layers)\.", "blocks."),
    (r"attention\.attention\.(.)\w+|attention\.([qkv])_proj", r"attn.\1\2"),
    (r"attention\.(output\.dense|o_proj)", "attn.proj"),
    (r"mlp\.(gate_proj|fc1_g)", "mlp.gate"),
    (r"intermediate\.dense|mlp\.(weights_in|up_proj|fc1_x)", "mlp.fc1"),
    (r"output\.dense|mlp\.(weights_out|down_proj)", "mlp.fc2"),
    (r"layernorm_before", "norm1"),
    (r"layernorm_after", "norm2"),
    (r"layer_scale(\d)\.lambda1", r"ls\1.gamma"),
    (r"^layernorm\.", "norm."),
    (r"^embedder\.embedder\.", "layer.0."),
    (r"^encoder\.stages\.(\d)\.layers", lambda match: f"layer{int(match[1]) + 1}"),
    (r"layer\.(\d)\.convolution", lambda match: f"conv{int(match[1]) + 1}"),
    (r"layer\.(\d)\.normalization", lambda match: f"bn{int(match[1]) + 1}"),
    (r"shortcut\.convolution", "downsample.0"),
    (r"shortcut\.normalization", "downsample.1"),
]


def read_json_table(path: Path) -> dict[str, Any]:
    """A JSON file's object, or an empty one if there is no such file."""
    if not path.exists():
        return {}
    text = read_text(path, _MAX_JSON_BYTES)
    try:
        return {**json.loads(text)}
    except (ValueError, TypeError, RecursionError) as error:
        raise InputError(f"{path} is damaged: it holds no JSON object. Copy it again.") from error


def weight_files(folder: Path) -> list[Path]:
    """The files that hold a folder's weights, if any. Shards are listed even if missing."""
    for name in WEIGHT_FILES:
        if (folder / name).is_file():
            return [folder / name]
        if places := read_json_table(index := folder / (name + INDEX)).get("weight_map"):
            shards: list[Any] = [*places.values()] if isinstance(places, dict) else [None]
            if not all(isinstance(x, str) and re.fullmatch(r"\w[\w.-]{,200}", x) for x in shards):
                raise InputError(f"{index} is damaged: its shards must be files beside it.")
            return [folder / shard for shard in sorted(set(shards))]
    return []


def read_weights(folder: Path) -> Weights:
    """All but the classifier's. Float32 tensors stay in their files, and others are converted."""
    if not (files := weight_files(folder)):
        raise InputError(
            f"{folder} holds no weights. It needs {' or '.join(WEIGHT_FILES)}, or shards and "
            f"their {INDEX}; rename a file that is called otherwise."
        )
    weights = {}
    for path in files:
        for name, values in _tensors(path).items():
            for pattern, replacement in _RENAMES:
                name = re.sub(pattern, replacement, name)
            if not _CLASSIFIER.match(name):
                weights[name] = np.require(values, np.float32, ["CONTIGUOUS", "ALIGNED"])
    return weights


def _tensors(path: Path) -> Weights:
    if not path.is_file():
        raise InputError(f"{path}, a shard of the weights, is missing. Copy it too.")
    try:
        with path.open("rb") as file:
            if file.read(24) == b"version https://git-lfs.":
                raise ValueError("it is only Git's pointer to them, which `git lfs pull` replaces")
        return (mapped_safetensors if path.suffix == ".safetensors" else mapped_torch_file)(path)
    except (OSError, SafetensorError, ValueError) as error:
        raise InputError(
            f"{path}: cannot read the weights ({error}). Download them again, or save them as "
            "safetensors."
        ) from error
