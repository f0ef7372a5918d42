"""Each pathology encoder's form in timm or transformers, as its makers call and save it.

`benchmarks.models.encoder_forms` starts this where PyTorch is installed. It writes a folder of
random weights for each, with the embedding that they give in `expected.npy`.
"""

import json
import sys
from pathlib import Path

import numpy as np
import timm
import torch
import transformers
from PIL import Image
from safetensors.numpy import load_file, save_file
from torchvision import transforms

from benchmarks.models.seeded_weights import seeded_tensor, seeded_tile

BLOCKS, TILE, NARROW = 2, 256, (24, 2)
IMAGENET = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
BIOPTIMUS = (0.707223, 0.578729, 0.703617), (0.211883, 0.230117, 0.177517)
BICUBIC = transforms.InterpolationMode.BICUBIC
SWIGLU = {"mlp_layer": timm.layers.SwiGLUPacked, "act_layer": torch.nn.SiLU}
UNI2 = {"embed_dim": 1536, "num_heads": 24, "reg_tokens": 8, "no_embed_class": True}
TIMM = {
    "uni": ("vit_large_patch16_224", {}),
    "uni2-h": ("vit_giant_patch14_224", {"mlp_ratio": 5.33334, **UNI2, **SWIGLU}),
    "virchow": ("vit_huge_patch14_224", {"mlp_ratio": 5.3375, **SWIGLU}),
    "virchow2": ("vit_huge_patch14_224", {"mlp_ratio": 5.3375, "reg_tokens": 4, **SWIGLU}),
    "h-optimus-0": ("vit_giant_patch14_reg4_dinov2", {}),
    "h-optimus-1": ("vit_giant_patch14_reg4_dinov2", {}),
    "h0-mini": ("vit_base_patch14_reg4_dinov2", {"mlp_ratio": 5.33334, **SWIGLU}),
    "gigapath": ("vit_giant_patch14_dinov2", {"patch_size": 16, "mlp_ratio": 5.33334}),
}
GATED = {"use_swiglu_ffn": True, "patch_size": 14}
TRANSFORMERS = {
    "phikon": (transformers.ViTConfig, (768, 12), {}),
    "phikon-v2": (transformers.Dinov2Config, (1024, 16), {"patch_size": 16}),
    "midnight": (transformers.Dinov2Config, (1536, 24), {"image_size": 518, **GATED}),
    "hibou-l": (transformers.Dinov2WithRegistersConfig, (1024, 16), {"image_size": 224, **GATED}),
}
NORMALISATIONS = {
    **dict.fromkeys(("h-optimus-0", "h-optimus-1", "h0-mini"), BIOPTIMUS),
    "midnight": ((0.5,) * 3, (0.5,) * 3),
    "hibou-l": ((0.7068, 0.5755, 0.722), (0.195, 0.2316, 0.1816)),
}
WITH_MEAN = ("virchow", "virchow2", "midnight")
PICKLED = ("uni", "uni2-h", "gigapath")


def prepared(name: str) -> torch.Tensor:
    resize = transforms.Resize(224)
    if name in ("virchow", "virchow2", "h0-mini", "hibou-l", "gigapath"):
        resize = transforms.Resize(256 if name == "gigapath" else 224, BICUBIC)
    normalise = transforms.Normalize(*NORMALISATIONS.get(name, IMAGENET))
    steps = [resize, transforms.CenterCrop(224), transforms.ToTensor(), normalise]
    return transforms.Compose(steps)(Image.fromarray(seeded_tile(TILE)))[None]


def from_timm(name: str, folder: Path, narrow: bool) -> tuple[torch.Tensor, int, dict]:
    architecture, arguments = TIMM[name]
    small = dict(zip(("embed_dim", "num_heads"), NARROW, strict=True)) if narrow else {}
    usual = {"img_size": 224, "init_values": 1e-5, "num_classes": 0, "depth": BLOCKS}
    model = timm.create_model(architecture, **usual | arguments | small).eval()
    weights = {key: seeded_tensor(key, tuple(x.shape)) for key, x in model.state_dict().items()}
    model.load_state_dict({key: torch.from_numpy(values) for key, values in weights.items()})
    if name in PICKLED:
        torch.save(model.state_dict(), folder / "pytorch_model.bin")
    else:
        save_file(weights, folder / "model.safetensors")
    # Like the real ones, this leaves out what callers pass by hand.
    config: dict = {"architecture": architecture, "model_args": small}
    if name == "h0-mini":
        mean, std = BIOPTIMUS
        config["pretrained_cfg"] = {"mean": mean, "std": std, "interpolation": "bicubic"}
    (folder / "config.json").write_text(json.dumps(config))
    return model.forward_features(prepared(name)), model.num_prefix_tokens, weights


def from_transformers(name: str, folder: Path, narrow: bool) -> tuple[torch.Tensor, int, dict]:
    kind, sizes, arguments = TRANSFORMERS[name]
    width, heads = NARROW if narrow else sizes
    if name == "phikon":
        arguments = {"intermediate_size": 4 * width}
    own = kind(hidden_size=width, num_attention_heads=heads, num_hidden_layers=BLOCKS, **arguments)
    model = transformers.AutoModel.from_config(own)
    model.save_pretrained(folder, max_shard_size="20KB" if narrow else "100MB")
    weights = {}
    for shard in folder.glob("*.safetensors"):
        part = {key: seeded_tensor(key, x.shape) for key, x in load_file(shard).items()}
        save_file(part, shard, {"format": "pt"})
        weights |= part
    tokens = transformers.AutoModel.from_pretrained(folder)(prepared(name)).last_hidden_state
    if name == "hibou-l":
        code = {"model_type": "dinov2", "auto_map": {"AutoModel": "modeling_dinov2.Dinov2Model"}}
        config = json.loads((folder / "config.json").read_text())
        (folder / "config.json").write_text(json.dumps(config | code))
    return tokens, 1 + getattr(own, "num_register_tokens", 0), weights


def write_forms(scratch: str, width: str) -> None:
    """`forms.json` gets a line for each: its configuration, its tensors' shapes, its embedding."""
    output, narrow, lines = Path(scratch), width == "narrow", []
    for name in (*TIMM, *TRANSFORMERS):
        (folder := output / name).mkdir(parents=True, exist_ok=True)
        build = from_timm if name in TIMM else from_transformers
        [tokens], leading, weights = build(name, folder, narrow)
        parts = [tokens[0], tokens[leading:].mean(0)] if name in WITH_MEAN else [tokens[0]]
        np.save(folder / "expected.npy", embedding := torch.cat(parts).numpy())
        record = {
            "config": json.loads((folder / "config.json").read_text()),
            "shapes": {key: weights[key].shape for key in sorted(weights)},
            "embedding": embedding.astype(float).round(6).tolist(),
        }
        lines.append(f'"{name}": {json.dumps(record, separators=(",", ":"))}')
    (output / "forms.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


def write_trained(name: str, tiles: str, output: str) -> None:
    """A real checkpoint's embeddings of tiles that have its size already."""
    pixels = torch.from_numpy(np.load(tiles)).permute(0, 3, 1, 2) / 255
    if name.startswith("timm/"):
        model = timm.create_model(f"hf-hub:{name}", pretrained=True, num_classes=0).eval()
        normalise = transforms.Normalize(*map(model.pretrained_cfg.get, ("mean", "std")))
        np.save(output, model(normalise(pixels)))
    else:
        used = transformers.AutoImageProcessor.from_pretrained(name)
        pixels = transforms.Normalize(used.image_mean, used.image_std)(pixels)
        model = transformers.AutoModel.from_pretrained(name)
        np.save(output, model(pixels).last_hidden_state[:, 0])


if __name__ == "__main__":
    with torch.no_grad():
        globals()[sys.argv[1]](*sys.argv[2:])
