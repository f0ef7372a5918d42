"""Checks and times SAM training, `embed` and slide-level training on a GPU, beside PyTorch.

The peer needs PyTorch with CUDA, torchvision, timm, h5py and OpenSlide. It fails on a wrong result
or a missed target. With the choice `tiny`, as in `embed:tiny`, a part runs its GPU code on any
device, at a size whose times mean nothing.
"""

import os
import sys
import time
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

import classifiers
from benchmarks.bags.simulated import large_bags, write_bags
from benchmarks.harness import TILETRIAL, data, header, main, row, run
from benchmarks.models.embedding import Contest, show
from benchmarks.models.gpu_load import GpuLoad
from benchmarks.models.peers import run_peer
from classifiers.networks.devices import device_line

LEAST_GAIN, LEAST_BUSY, LEAST_AUC = 1.5, 0.8, 0.9
LOSS_TOLERANCE, CHECKED_STEPS = 1e-3, 3

missed: list[str] = []


def _can_run(size: str) -> bool:
    line = device_line(trains=True)
    can = size == "tiny" or line.startswith("Using the GPU")
    print(f"\n{line}" if can else f"\nSkipped, since it needs a GPU. {line}")
    return can


def _report(what: str, value: float | None, form: str) -> None:
    print(f"{what}: {'no GPU' if value is None else format(value, form)}; not judged.")


def _judge(what: str, value: float | None, least: float, form: str, size: str) -> None:
    if value is None or size == "tiny":
        _report(what, value, form)
        return
    print(f"{what}: {value:{form}}; the target is {least:{form}}.")
    if value < least:
        missed.append(what)


def embed(scratch: Path, size: str = "real") -> None:
    """UNI's form on a slide of about 35,000 tiles. The peer is in mixed float16, as in Trident."""
    if not _can_run(size):
        return
    real = "vit_large_patch16_224", (32, 32)
    contest = Contest(scratch, *(("vit_tiny_patch16_224", (1, 1)) if size == "tiny" else real))
    load = GpuLoad()
    sides = {"tiletrial embed": (ours := contest.ours(during=load))}
    sides |= {f"PyTorch, {each}": contest.peer(each) for each in ("float16", "float32")}
    show(contest.encoder.name, sides, sides["PyTorch, float32"].features)
    gain = ours.rate() / sides["PyTorch, float16"].rate()
    _judge("From slide to features, our gain", gain, LEAST_GAIN, ".2f", size)
    busy = load.busy(ours.whole.seconds - ours.start.seconds)
    _judge("GPU busy in embed", busy, LEAST_BUSY, ".0%", size)


def sam(scratch: Path, size: str = "real") -> None:
    """The `paper` recipe's steps with ResNet50, with their reading and augmentation."""
    if not _can_run(size):
        return
    from classifiers.data.dataset import load_dataset
    from classifiers.data.splits import plan_splits
    from classifiers.learners.fine_tuning import FineTuner, _Trainee
    from classifiers.learners.pretrained import starting_encoder
    from classifiers.networks.backend import whole_float32

    depth, side, batch, steps = (18, 64, 8, 2) if size == "tiny" else (50, 256, 32, 300)
    network = {"model": f"timm/resnet{depth}.a1_in1k", "size": side}
    recipe = classifiers.load_recipe("paper").changed(network=network)
    dataset = load_dataset(data("tiles/lung/cases.csv"), recipe.split)
    split, encoder = plan_splits(dataset, recipe.split, 0)[0], starting_encoder(recipe.network, 0)

    def learner(precision: str) -> FineTuner:
        own = recipe.changed(training={"batch_size": batch, "precision": precision})
        return FineTuner(dataset, own, encoder, 0, scratch)

    first = islice(learner("float32")._batches(split, 0, steps + CHECKED_STEPS), CHECKED_STEPS)
    images, labels = map(np.array, zip(*((x, y) for [x], y, _ in first), strict=True))
    np.savez(batches := scratch / "batches.npz", images=images, labels=labels)
    peer = run_peer("sam_peer", network["model"], batches, data("tiles/lung"), steps)
    *their_losses, their_rate = map(float, peer.words[-CHECKED_STEPS - 1 :])
    with whole_float32():
        losses = [*map(_Trainee(learner("float32")).model.train_on_batch, images, labels)]

    timed, ends = learner("mixed_float16"), []
    model = _Trainee(timed).model
    with GpuLoad() as load:
        for each in timed._batches(split, 0, steps + 1):
            loss = model.train_on_batch(*each)
            ends.append(time.perf_counter())
    header(f"SAM, ResNet{depth} at {side} px", "Images a second", "First losses, in float32")
    rate = steps * batch / (ends[-1] - ends[0])
    for name, speed, own in (("tiletrial", rate, losses), ("PyTorch", their_rate, their_losses)):
        row(name, f"{speed:.1f}", ", ".join(f"{each:.4f}" for each in own))
    if not (np.allclose(losses, their_losses, 0, LOSS_TOLERANCE) and np.isfinite(loss)):
        sys.exit("Our SAM does not follow PyTorch's, or diverges in float16.")
    _judge("GPU busy in SAM", load.busy(ends[-1] - ends[0]), LEAST_BUSY, ".0%", size)


def slides(scratch: Path, size: str = "real") -> None:
    """The whole of `train --recipe attention`, against the steps alone of the peer's five folds."""
    if not _can_run(size):
        return
    count, tiles, width = (30, 40, 64) if size == "tiny" else (100, 10_000, 1024)
    features, sheet, model = scratch / "features", scratch / "sheet.csv", scratch / "model"
    write_bags(large_bags(count, tiles, width), features).to_csv(sheet, index=False)
    epochs, step, _ = map(
        float, run_peer("bags.peer", "seconds_a_step", features, count).words[-3:]
    )
    options = "--recipe", "attention", *(("--folds", 1, "--epochs", 10) if size == "tiny" else ())
    with GpuLoad() as load:
        ours = run(TILETRIAL, "train", features, "--sheet", sheet, "-o", model, *options)
    scores = pd.read_csv(model / "test_scores.csv")
    auc = roc_auc_score(scores["truth"] == "carcinoma", scores["score_carcinoma"])
    header(f"Attention, {count} simulated slides of {tiles:,} tiles", "Seconds", "AUC")
    row("tiletrial", f"{ours.seconds:.0f}", f"{auc:.3f}")
    row("PyTorch, scaled up from one epoch", f"{4 * count * epochs * step:.0f}", "")
    if not auc >= LEAST_AUC:
        sys.exit("Our attention does not find the simulated lesions.")
    # Much of our time goes to choosing, on the CPU, the tiles that the network learns from.
    _report("GPU busy in slide-level training", load.busy(ours.seconds), ".0%")


if __name__ == "__main__":
    os.environ |= {"KERAS_BACKEND": "jax", "TILETRIAL_ENGINE": "keras"}
    main(embed, sam, slides)
    sys.exit(f"Missed: {'; '.join(missed)}." if missed else 0)
