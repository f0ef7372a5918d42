"""From a slide to features the usual way: OpenSlide, a DataLoader and timm.

`benchmarks.models.embedding` starts this where PyTorch is installed. It is given the tiles' places,
so it seeks no tissue.
"""

import json
import os
import sys
from pathlib import Path

import h5py
import openslide
import timm
import torch
from safetensors.torch import save_file
from torchvision import transforms

from benchmarks.models.seeded_weights import seeded_tensor

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
BATCH = 128 if DEVICE == "cuda" else 16
SIZE = 224


def write_encoder(folder: str, architecture: str) -> None:
    """Random weights, saved as timm does. They cost what trained ones cost."""
    arguments = {"img_size": SIZE, "init_values": 1e-5, "num_classes": 0}
    with torch.device("meta"):
        model = timm.create_model(architecture, **arguments)
    shapes = {name: tuple(x.shape) for name, x in model.state_dict().items()}
    weights = {name: torch.from_numpy(seeded_tensor(name, shapes[name])) for name in shapes}
    used = {key: model.pretrained_cfg[key] for key in ("mean", "std", "interpolation")}
    config = {"architecture": architecture, "model_args": arguments, "pretrained_cfg": used}
    Path(folder).mkdir()
    save_file(weights, Path(folder, "model.safetensors"))
    Path(folder, "config.json").write_text(json.dumps(config))


class Tiles(torch.utils.data.Dataset):
    def __init__(self, slide: str, grid: str, used: dict) -> None:
        self.path, self.slide = slide, None
        with h5py.File(grid) as file:
            self.corners = file["coords"][:]
            self.extent = int(file["coords"].attrs["patch_size_level0"])
        resize = transforms.Resize(SIZE, transforms.InterpolationMode(used["interpolation"]))
        normalise = transforms.Normalize(used["mean"], used["std"])
        self.prepare = transforms.Compose([resize, transforms.ToTensor(), normalise])

    def __len__(self) -> int:
        return len(self.corners)

    def __getitem__(self, index: int) -> torch.Tensor:
        self.slide = self.slide or openslide.OpenSlide(self.path)
        region = self.slide.read_region(self.corners[index].tolist(), 0, (self.extent,) * 2)
        return self.prepare(region.convert("RGB"))


@torch.inference_mode()
def embed(folder: str, slide: str, grid: str, output: str, precision: str) -> None:
    model = timm.create_model(f"local-dir:{folder}", pretrained=True).eval().to(DEVICE)
    tiles = Tiles(slide, grid, model.pretrained_cfg)
    workers = len(os.sched_getaffinity(0))
    loader = torch.utils.data.DataLoader(
        tiles, BATCH, num_workers=workers, pin_memory=DEVICE == "cuda"
    )
    with torch.autocast(DEVICE, getattr(torch, precision), enabled=precision != "float32"):
        features = [model(batch.to(DEVICE, non_blocking=True)).float() for batch in loader]
    with h5py.File(output, "w") as file:
        file["features"], file["coords"] = torch.cat(features).cpu().numpy(), tiles.corners


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
