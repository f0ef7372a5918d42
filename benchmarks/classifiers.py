"""The accuracy, speed and memory of `train` and `predict`.

Run `python -m benchmarks.classifiers [PART...]`, where a part is accuracy, slides, training or
memory. `slides:vgg16` or `training:resnet50` runs one network. Models are trained once, and kept
in the temporary folder for later runs.
"""

import hashlib
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

DATA = Path(os.environ["TILETRIAL_TEST_DATA"])
LUNG, SMALL_SLIDE = DATA / "tiles/lung/cases.csv", DATA / "slides/CMU-1-Small-Region.svs"
MODELS = Path(tempfile.gettempdir(), "tiletrial-benchmark-models")
TILETRIAL = Path(sys.executable).with_name("tiletrial")
TRAINING_OPTIONS = {
    "default": [],
    "resnet50": ["--model", "resnet50", "--optimizer", "sam", "--epochs", "2"],
    "vgg16": ["--model", "vgg16", "--optimizer", "sgdm", "--epochs", "1"],
}


class Run(NamedTuple):
    seconds: float
    megabytes: float
    words: list[str]

    @property
    def rate(self) -> float:
        return float(self.words[-1])


def run(*command: object) -> Run:
    start = time.perf_counter()
    process = subprocess.Popen([*map(str, command)], stdout=subprocess.PIPE, text=True)
    words = process.stdout.read().split()
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, command
    return Run(time.perf_counter() - start, usage.ru_maxrss / 1000, words)


def job(*arguments: object) -> Run:
    return run(sys.executable, "-m", "benchmarks.classifiers_peers", *arguments)


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def header(*titles: str) -> None:
    row(*titles)
    print("|---" * len(titles) + "|")


def trained(network: str) -> Path:
    if not (MODELS / network / "model.json").exists():
        run(TILETRIAL, "train", LUNG, "-o", MODELS / network, *TRAINING_OPTIONS[network])
    return MODELS / network


def accuracy(scratch: Path) -> None:
    import pandas as pd

    from classifiers.metrics import macro_auc
    from tiletrial_core.decisions import calibration

    header("Set", "Cases", "AUC", "Accuracy", "Calibration error", "Seconds", "Peak MB")
    for name, cases in (("oral", DATA / "tiles/oral"), ("lung", LUNG)):
        output = MODELS / ("default" if name == "lung" else name)
        done = run(TILETRIAL, "train", cases, "-o", output)
        scores = pd.read_csv(output / "test_scores.csv")
        # The default recipe was chosen on the other half, with these images unopened.
        keys = scores.get("slide", scores["case"].map(lambda case: Path(case).name))
        unused = keys.map(lambda key: hashlib.sha256(key.encode()).digest()[0] % 2 == 1)
        for title, rows in ((name, scores), (f"{name}, half not used to choose", scores[unused])):
            labels = pd.factorize(rows["truth"], sort=True)[0]
            stated = rows.filter(like="score_").to_numpy()
            right = stated.argmax(axis=1) == labels
            figures = (
                macro_auc(labels, stated),
                right.mean(),
                calibration(stated.max(1), right).error,
            )
            cost = f"{done.seconds:.0f}", f"{done.megabytes:.0f}"
            row(title, len(rows), *(f"{figure:.3f}" for figure in figures), *cost)


def slides(scratch: Path, *networks: str) -> None:
    large, output = scratch / "large.svs", scratch / "scores"
    run(sys.executable, DATA / "../tools/make_slide.py", SMALL_SLIDE, large, "--repeat", 3, 3)
    header(
        *("Model", "Precision", "Tiles", "Within 0.03"),
        *("Command, s", "Keras script, s", "Gain", "Warm, tiles/s", "Keras, tiles/s", "Gain"),
    )
    for network in networks or TRAINING_OPTIONS:
        model = trained(network)
        ours = run(TILETRIAL, "predict", model, large, "-o", output)
        peer = job("keras_slide", model, large, output / "scores.csv")
        warm = job("our_slide", model, SMALL_SLIDE, large).rate
        _, tiles, _, _, precision, *_ = ours.words
        row(
            *(network, precision.rstrip(":"), tiles, f"{float(peer.words[0]):.1%}"),
            *(f"{ours.seconds:.1f}", f"{peer.seconds:.1f}", f"{peer.seconds / ours.seconds:.1f}×"),
            *(f"{warm:.0f}", f"{peer.rate:.1f}", f"{warm / peer.rate:.1f}×"),
        )


def training(scratch: Path, *networks: str) -> None:
    header(
        "Network", "Keras, images/s", "SGDM, images/s", "Gain", "SAM step", "Peak MB", "Keras MB"
    )
    for network in networks or ("vgg16", "resnet50"):
        peer = job("keras_training", LUNG, network)
        sgdm, sam = (job("our_training", LUNG, network, name) for name in ("sgdm", "sam"))
        row(
            *(network, f"{peer.rate:.1f}", f"{sgdm.rate:.1f}", f"{sgdm.rate / peer.rate:.2f}×"),
            *(f"{sgdm.rate / sam.rate:.2f}×", f"{sgdm.megabytes:.0f}", f"{peer.megabytes:.0f}"),
        )


def memory(scratch: Path) -> None:
    """Distinct synthetic images. At 96 px, 100,000 of them would fill 2.8 GB if they were kept."""
    from tests.classifiers.samples import write_tiles

    recipes = {
        "fine-tune": 'extends = "tiny"\n[training]\nepochs = 1\nbatch_size = 64',
        "frozen": 'extends = "default"\n[network]\nmodel = "tiny"\nsize = 96\n[split]\nfolds = 1',
    }
    header("Rows", "Command", "Seconds", "Peak MB")
    for rows in (10_000, 100_000):
        cases = write_tiles(scratch / str(rows), slides=rows // 100, per_class=(12, 15, 73))
        commands = {}
        for method, text in recipes.items():
            (recipe := scratch / f"{method}.toml").write_text(text)
            commands[f"`train`, {method}"] = (
                "train",
                cases,
                "-o",
                scratch / "model",
                "--recipe",
                recipe,
            )
        commands["`predict`"] = "predict", scratch / "model", cases, "-o", scratch / "predicted"
        for title, command in commands.items():
            done = run(TILETRIAL, *command)
            row(f"{rows:,}", title, f"{done.seconds:.0f}", f"{done.megabytes:.0f}")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (accuracy, slides, training, memory)}
    for name, *networks in (argument.split(":") for argument in sys.argv[1:] or parts):
        with tempfile.TemporaryDirectory() as scratch:
            parts[name](Path(scratch), *networks)
        print()
