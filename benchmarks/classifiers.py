"""The accuracy, speed and memory of `train` and `predict`.

`slides:vgg16` or `training:resnet50` runs one network. `beside:FOLDER` and `accuracy:FOLDER` also
run the checkout of another release in that folder. `default:avx2` and `beside:FOLDER:avx2` stand
for a CPU without bfloat16.
"""

import hashlib
import shutil
import sys
from collections.abc import Callable
from functools import partial
from itertools import product
from pathlib import Path

import pandas as pd
import skimage.data
from PIL import Image

from benchmarks.harness import (
    TILETRIAL,
    Run,
    data,
    header,
    made_slide,
    main,
    row,
    run,
)
from classifiers import load_recipe, predict
from classifiers.evaluation.metrics import macro_auc
from classifiers.networks.openvino_graph import cpu_has_bfloat16
from tests.classifiers.samples import write_tiles
from tiletrial_core.cases import read_cases
from tiletrial_core.stats.decisions import calibration

LUNG, SMALL_SLIDE = data("tiles/lung/cases.csv"), data("slides/CMU-1-Small-Region.svs")
ORAL, PHOTOS = data("tiles/oral"), data("photos/lesions")
STRANGERS = ("chelsea", "coffee", "astronaut", "rocket", "brick", "grass", "page", "coins")
JOB = sys.executable, "-m", "benchmarks.classifiers_peers"
# Without the second, OpenVINO claims the bfloat16 that oneDNN then refuses.
CAPS = {"uncapped": [], "avx2": ["ONEDNN_MAX_CPU_ISA=AVX2", "OV_CPU_MAX_ISA=AVX2"]}
TRAINING_OPTIONS = {
    "default": [],
    "resnet50": ["--model", "resnet50", "--optimizer", "sam", "--epochs", "2"],
    "vgg16": ["--model", "vgg16", "--optimizer", "sgdm", "--epochs", "1"],
}


def job(*arguments: object) -> Run:
    return run(*JOB, *arguments)


def release(checkout: str | None) -> Callable[..., Run]:
    """`run`, on our code or on that of another checkout."""
    folder = Path(checkout).resolve() if checkout else Path(__file__).parents[1]
    return partial(run, "env", f"PYTHONPATH={folder}", cwd=folder)


def fresh(folder: Path) -> Path:
    shutil.rmtree(folder, ignore_errors=True)
    return folder


def rate(done: Run) -> float:
    return float(done.words[-1])


def trained(scratch: Path, network: str) -> Path:
    if not (scratch / network / "model.json").exists():
        run(TILETRIAL, "train", LUNG, "-o", scratch / network, *TRAINING_OPTIONS[network])
    return scratch / network


def gains(title: str, ours: dict[str, Run], others: dict[str, tuple[str, Run]]) -> None:
    header(f"Task, {title}", "Program", "Seconds", "Our gain", "CPU seconds", "Our gain")
    for task, own in ours.items():
        for name, done in (("Ours", own), others[task]):
            row(
                *(task, name, f"{done.seconds:.1f}", f"{done.seconds / own.seconds:.1f}×"),
                *(f"{done.cpu_seconds:.1f}", f"{done.cpu_seconds / own.cpu_seconds:.1f}×"),
            )


def commands(folder: Path, slide: Path, checkout: str | None, cap: str) -> dict[str, Run]:
    """`train` on the lung set, and `predict` on a slide."""
    start = partial(release(checkout), *CAPS[cap], TILETRIAL)
    model, scores = fresh(folder) / "model", folder / "scores"
    return {
        "Train": start("train", LUNG, "-o", model),
        "Score a slide": start("predict", model, slide, "-o", scores),
    }


def capped(cap: str) -> str:
    if CAPS[cap]:
        return f"capped at {cap.upper()}"
    return "with bfloat16" if cpu_has_bfloat16() else "without bfloat16"


def default(scratch: Path, cap: str = "uncapped") -> None:
    """The default model beside its peers, which run the same encoder in Keras."""
    slide, folder = made_slide(scratch, 3, 3), scratch / "ours"
    ours, start = commands(folder, slide, None, cap), partial(release(None), *CAPS[cap], *JOB)
    ridge = start("keras_ridge", folder / "model", LUNG)
    script = start("keras_slide", folder / "model", slide, folder / "scores/scores.csv")
    peers = {"Train": ("Keras, scikit-learn", ridge), "Score a slide": ("OpenSlide, Keras", script)}
    gains(capped(cap), ours, peers)


def beside(scratch: Path, checkout: str | None = None, cap: str = "uncapped") -> None:
    """The default model beside that of another release, on a slide of a thousand tiles."""
    if not checkout:
        return
    slide = made_slide(scratch, 5, 4)
    ours = commands(scratch / "ours", slide, None, cap)
    theirs = commands(scratch / "theirs", slide, checkout, cap)
    gains(capped(cap), ours, {task: (checkout, done) for task, done in theirs.items()})


def accuracy(scratch: Path, checkout: str | None = None) -> None:
    header("Set", "Cases", "AUC", "Accuracy", "Calibration error", "Seconds", "Peak MB")
    releases = [None, checkout] if checkout else [None]
    for (name, cases), code in product((("oral", ORAL), ("lung", LUNG)), releases):
        output = fresh(scratch / "accuracy")
        done = release(code)(TILETRIAL, "train", cases, "-o", output)
        name += f" by {code}" * bool(code)
        scores = pd.read_csv(output / "test_scores.csv")
        # The default encoder was chosen on the other half, and its pooling on both.
        keys = scores.get("slide", scores["case"].map(lambda case: Path(case).name))
        unused = keys.map(lambda key: hashlib.sha256(key.encode()).digest()[0] % 2 == 1)
        for title, rows in (
            (name, scores),
            (f"{name}, half not used to choose the encoder", scores[unused]),
        ):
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


def unfamiliar(scratch: Path, *recipes: str) -> None:
    """False alarms on held-out cases, and alarms on scikit-image's pictures and on other tissue."""
    strangers = scratch / "strangers"
    strangers.mkdir()
    for name in STRANGERS:
        Image.fromarray(getattr(skimage.data, name)()).save(strangers / f"{name}.png")
    header("Recipe", "Set", "Test cases", "Marked", "Strangers missed", "Other set marked")
    for recipe in recipes or ("default", "photo", "lesion-features"):
        photographs = load_recipe(recipe).photo
        for cases, other in [(PHOTOS, LUNG)] if photographs else [(ORAL, LUNG), (LUNG, ORAL)]:
            model, output = scratch / "model", scratch / "scores"
            run(TILETRIAL, "train", cases, "-o", model, "--recipe", recipe)
            tested = pd.read_csv(model / "test_scores.csv")["unfamiliar"]
            run(TILETRIAL, "predict", model, strangers, "-o", output)
            missed = pd.read_csv(output / "scores.csv").query("not unfamiliar")["case"]
            sample = read_cases(other)[["case", "image"]][::10]
            marked = pd.read_csv(predict(model, sample, output).scores)["unfamiliar"]
            row(
                *(recipe, cases.parent.name if cases.suffix else cases.name, len(tested)),
                *(f"{tested.mean():.1%}", ", ".join(missed) or "none", f"{marked.mean():.0%}"),
            )


def slides(scratch: Path, *networks: str) -> None:
    large, output = made_slide(scratch, 3, 3), scratch / "scores"
    header(
        *("Model", "Precision", "Tiles", "Within 0.03"),
        *("Command, s", "Keras script, s", "Gain", "Warm, tiles/s", "Keras, tiles/s", "Gain"),
    )
    for network in networks or TRAINING_OPTIONS:
        model = trained(scratch, network)
        ours = run(TILETRIAL, "predict", model, large, "-o", output)
        peer = job("keras_slide", model, large, output / "scores.csv")
        warm = rate(job("our_slide", model, SMALL_SLIDE, large))
        _, tiles, _, _, precision, *_ = ours.words
        row(
            *(network, precision.rstrip(":"), tiles, f"{float(peer.words[0]):.1%}"),
            *(f"{ours.seconds:.1f}", f"{peer.seconds:.1f}", f"{peer.seconds / ours.seconds:.1f}×"),
            *(f"{warm:.0f}", f"{rate(peer):.1f}", f"{warm / rate(peer):.1f}×"),
        )


def training(scratch: Path, *networks: str) -> None:
    header(
        "Network", "Keras, images/s", "SGDM, images/s", "Gain", "SAM step", "Peak MB", "Keras MB"
    )
    for network in networks or ("vgg16", "resnet50"):
        peer = job("keras_training", LUNG, network)
        sgdm, sam = (job("our_training", LUNG, network, name) for name in ("sgdm", "sam"))
        row(
            *(network, f"{rate(peer):.1f}", f"{rate(sgdm):.1f}", f"{rate(sgdm) / rate(peer):.2f}×"),
            *(f"{rate(sgdm) / rate(sam):.2f}×", f"{sgdm.megabytes:.0f}", f"{peer.megabytes:.0f}"),
        )


def memory(scratch: Path) -> None:
    """Distinct synthetic images. At 96 px, 100,000 of them would fill 2.8 GB if they were kept."""
    recipes = {
        "fine-tune": 'extends = "tiny"\n[training]\nepochs = 1\nbatch_size = 64',
        "frozen": 'extends = "default"\n[network]\nmodel = "tiny"\nsize = 96\n[split]\nfolds = 1',
    }
    header("Rows", "Command", "Seconds", "Peak MB")
    for rows in (10_000, 100_000):
        cases = write_tiles(scratch / str(rows), slides=rows // 100, per_class=(12, 15, 73))
        runs = {}
        for method, text in recipes.items():
            (recipe := scratch / f"{method}.toml").write_text(text)
            options = "-o", scratch / "model", "--recipe", recipe
            runs[f"`train`, {method}"] = "train", cases, *options
        runs["`predict`"] = "predict", scratch / "model", cases, "-o", scratch / "predicted"
        for title, command in runs.items():
            done = run(TILETRIAL, *command)
            row(f"{rows:,}", title, f"{done.seconds:.0f}", f"{done.megabytes:.0f}")


if __name__ == "__main__":
    main(default, beside, accuracy, unfamiliar, slides, training, memory)
