"""SAM in plain PyTorch, with timm's network and torchvision's augmentation.

`benchmarks.models.gpu` starts this. It prints its losses on the given batches in float32, and then
its images a second on a folder of tiles, in mixed float16 if there is a GPU.
"""

import os
import sys
import time

import numpy as np
import timm
import torch
from torchvision import datasets, transforms

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
RATE, MOMENTUM, RHO, CLASSES = 0.01, 0.9, 0.025, 3


class Trainee:
    def __init__(self, network: str, mixed: bool) -> None:
        model = timm.create_model(f"hf-hub:{network}", pretrained=True, num_classes=CLASSES)
        for part in model.get_classifier().parameters():
            torch.nn.init.zeros_(part)
        self.normalise = transforms.Normalize(*map(model.pretrained_cfg.get, ("mean", "std")))
        self.model, self.mixed = model.to(DEVICE, memory_format=torch.channels_last), mixed
        self.weights = list(self.model.parameters())
        self.optimizer = torch.optim.SGD(self.weights, RATE, MOMENTUM)
        self.scaler = torch.amp.GradScaler(DEVICE, enabled=mixed)

    def backward(self, images: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
        self.optimizer.zero_grad()
        with torch.autocast(DEVICE, enabled=self.mixed):
            loss = torch.nn.functional.cross_entropy(self.model(images), labels)
        self.scaler.scale(loss).backward()
        return loss.detach()

    def step(self, images: torch.Tensor, labels: torch.Tensor) -> float:
        batch = self.normalise(images.to(DEVICE, non_blocking=True) / 255), labels.to(DEVICE)
        loss = self.backward(*batch)
        with torch.no_grad():
            gradients = [weight.grad for weight in self.weights]
            reach = RHO / (torch.nn.utils.get_total_norm(gradients) + 1e-12)
            moves = [(reach * gradient).nan_to_num() for gradient in gradients]
            torch._foreach_add_(self.weights, moves)
        self.backward(*batch)
        with torch.no_grad():
            torch._foreach_sub_(self.weights, moves)
        self.scaler.step(self.optimizer)
        self.scaler.update()
        return loss.item()


def speed(network: str, folder: str, batch: int, size: int, steps: int) -> float:
    changes = [
        transforms.Resize((size, size)),
        transforms.RandomHorizontalFlip(),
        transforms.RandomVerticalFlip(),
        transforms.RandomAffine(
            18, (0.3, 0.3), interpolation=transforms.InterpolationMode.BILINEAR
        ),
        transforms.PILToTensor(),
    ]
    tiles = datasets.ImageFolder(folder, transforms.Compose(changes))
    order = torch.utils.data.RandomSampler(tiles, num_samples=batch * (steps + 1))
    workers = min(len(os.sched_getaffinity(0)), 8)
    loader = torch.utils.data.DataLoader(
        tiles, batch, sampler=order, num_workers=workers, pin_memory=DEVICE == "cuda"
    )
    trainee, ends = Trainee(network, mixed=DEVICE == "cuda"), []
    for images, labels in loader:
        trainee.step(images, labels)
        ends.append(time.perf_counter())
    return steps * batch / (ends[-1] - ends[0])


def main(network: str, batches: str, folder: str, steps: str) -> None:
    given = np.load(batches)
    images = torch.from_numpy(given["images"]).permute(0, 1, 4, 2, 3)
    labels = torch.from_numpy(given["labels"]).long()
    torch.backends.cudnn.allow_tf32, torch.backends.cudnn.benchmark = False, True
    print(*map(Trainee(network, mixed=False).step, images, labels))
    print(speed(network, folder, images.shape[1], images.shape[-1], int(steps)))


if __name__ == "__main__":
    main(*sys.argv[1:])
