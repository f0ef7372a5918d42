"""Slide models beside gated attention in PyTorch: how well they learn, and how fast.

The peer runs in TILETRIAL_PEER_PYTHON, which needs torch and h5py. `speed` writes 20 GB of
features; `speed:40:2000` is a trial with 40 slides of 2,000 tiles.
"""

import io
import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import redirect_stderr
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

import classifiers
from benchmarks.bags.mosaics import write_cohorts
from benchmarks.bags.simulated import KINDS, large_bags, simulated_bags, write_bags
from benchmarks.harness import TILETRIAL, data, header, main, row, run
from benchmarks.models.peers import run_peer
from classifiers.features.files import open_features

RECIPES = ("slides", "attention")
PEER_STEPS = 40

Split = tuple[pd.DataFrame, Sequence[Path]]


def mosaics(scratch: Path) -> None:
    """Trained on 60 slides, and tested on 60 that share no source image with them."""
    if not (folder := scratch / "mosaics").exists():
        write_cohorts(data("tiles/lung"), folder)
    for name in ("slides", "other"):
        classifiers.embed(folder / name, folder / f"{name}-features")
    sheet, files = pd.read_csv(folder / "diagnoses.csv"), _files(folder / "other-features")
    fields = pd.read_csv(folder / "other-fields.csv").set_index(["slide", "x", "y"])["carcinoma"]
    sick = [fields[x.stem][[*map(tuple, open_features(x).places().corners)]] for x in files]
    slides, tiles = np.array([each.any() for each in sick]), np.concatenate(sick)
    benign = np.repeat(~slides, [*map(len, sick)])

    header("Lung mosaics", "Slide AUC", "Tile AUC of the overlay", "Benign slides' tiles over 0.5")
    for recipe in RECIPES:
        model = _trained(
            folder / "slides-features", sheet, folder / f"{recipe}-model", recipe, 5
        ).folder
        output = classifiers.predict(model, files, folder / f"{recipe}-scores").folder
        scores = pd.read_csv(output / "slide_scores.csv")
        shown = pd.concat(pd.read_csv(output / x) for x in scores["overlay"])["score_carcinoma"]
        aucs = _auc(slides, scores["score_carcinoma"]), _auc(tiles, shown)
        row(f"tiletrial, {recipe}", *aucs, f"{(shown[benign] > 0.5).mean():.1%}")
    for form, logits, attention in _peer(
        folder, [(_located(sheet, folder / "slides-features"), files)]
    ):
        row(form, _auc(slides, logits), _auc(tiles, attention), "no scale")


def musk(scratch: Path, seeds: str = "3") -> None:
    """Ten folds for each seed, which are the same for all models. `attention` gets the first."""
    table, folder = pd.read_csv(data("features/musk1.csv"), header=None), scratch / "musk"
    bags = ((own.iloc[0, 0], own.to_numpy()[:, 2:]) for _, own in table.groupby(1))
    sheet, found = write_bags(bags, features := folder / "features"), defaultdict(list)
    located = _located(sheet, features)
    for seed in range(int(seeds)):
        for recipe in RECIPES[: 1 if seed else 2]:
            own = _trained(features, sheet, folder / recipe, recipe, 10, seed).metrics
            found[f"tiletrial, {recipe}"].append((own["accuracy"].estimate, own["auc"].estimate))
        tested = pd.read_csv(folder / "slides" / "splits.csv").filter(like="fold_") == "test"
        splits = [(located[~rows], located["file"][rows]) for _, rows in tested.items()]
        truth = np.concatenate([sheet["label"][rows] == "carcinoma" for _, rows in tested.items()])
        for form, logits, _ in _peer(folder, splits):
            found[form].append((np.mean((logits > 0) == truth), roc_auc_score(truth, logits)))
    header("musk1, ten folds", "Accuracy", "AUC", "Accuracy with each seed")
    for name, figures in found.items():
        each = ", ".join(f"{right:.3f}" for right, _ in figures)
        row(name, *(f"{mean:.3f}" for mean in np.mean(figures, axis=0)), each)


def kinds(scratch: Path, slides: str = "60", tiles: str = "1000", width: str = "128") -> None:
    """Simulated features, with 100 further slides to test on."""
    title = f"AUC; simulated, {slides} slides of about {tiles} tiles"
    header(title, "tiletrial, slides", "PyTorch, plain", "PyTorch, deep")
    for kind, meaning in KINDS.items():
        folder, bags = (
            scratch / kind,
            simulated_bags(kind, int(slides) + 100, int(tiles), int(width)),
        )
        truth = write_bags((next(bags) for _ in range(100)), folder / "new")["label"] == "carcinoma"
        sheet, files = write_bags(bags, folder / "features"), _files(folder / "new")
        result = _trained(folder / "features", sheet, folder / "model", "slides", 2)
        model = classifiers.load_slide_model(result.folder)
        ours = [model.score(open_features(file).read())["carcinoma"] for file in files]
        peers = _peer(folder, [(_located(sheet, folder / "features"), files)])
        row(meaning, _auc(truth, ours), *(_auc(truth, logits) for _, logits, _ in peers))


def speed(scratch: Path, slides: str = "500", tiles: str = "10000", width: str = "1024") -> None:
    """The whole command, with its last fit, overlays and report, beside the peer's steps alone."""
    folder, count = scratch / f"speed-{slides}-{tiles}-{width}", int(slides)
    if not (sheet := folder / "sheet.csv").exists():
        bags = large_bags(count, int(tiles), int(width))
        write_bags(bags, folder / "features").to_csv(sheet, index=False)
    title = f"Five folds of {slides} slides × {tiles} tiles × {width} simulated features"
    header(title, "Seconds", "CPU seconds", "Against the peer", "Peak MB", "AUC")
    timed = run_peer("bags.peer", "seconds_a_step", folder / "features", PEER_STEPS)
    epochs, clock, cpu = map(float, timed.words[-3:])
    steps = 4 * count * epochs
    name = f"PyTorch, plain, {epochs:g} epochs: {PEER_STEPS} of its {steps:,.0f} steps, scaled up"
    row(name, f"{clock * steps:.0f}", f"{cpu * steps:.0f}", "1.0×", f"{timed.megabytes:.0f}", "")
    ours = run(TILETRIAL, "train", folder / "features", "--sheet", sheet, "-o", folder / "model")
    scores = pd.read_csv(folder / "model" / "test_scores.csv")
    times = f"{ours.seconds:.0f}", f"{ours.cpu_seconds:.0f}", f"{clock * steps / ours.seconds:.1f}×"
    auc = _auc(scores["truth"] == "carcinoma", scores["score_carcinoma"])
    row("tiletrial, slides", *times, f"{ours.megabytes:.0f}", auc)


def _trained(
    features: Path, sheet: pd.DataFrame, output: Path, recipe: str, folds: int, seed: int = 0
) -> classifiers.TrainingResult:
    with redirect_stderr(io.StringIO()):
        return classifiers.train(features, output, recipe, sheet=sheet, folds=folds, seed=seed)


def _peer(folder: Path, splits: Sequence[Split]) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    """Each form's name, its logit for each test slide, and its attention for their tiles."""
    plan = [
        {
            "train": {str(x.file): x.label == "carcinoma" for x in train.itertuples()},
            "test": [*map(str, test)],
        }
        for train, test in splits
    ]
    (folder / "plan.json").write_text(json.dumps(plan))
    run_peer("bags.peer", "scores", folder / "plan.json", folder / "peer.json")
    for form, found in json.loads((folder / "peer.json").read_text()).items():
        logits, attention = zip(*found, strict=True)
        yield f"PyTorch, {form}", np.array(logits), np.array([*chain(*attention)])


def _located(sheet: pd.DataFrame, features: Path) -> pd.DataFrame:
    return sheet.assign(file=[features / f"{name}.h5" for name in sheet["slide"]])


def _files(folder: Path) -> list[Path]:
    return sorted(folder.glob("*.h5"))


def _auc(truth: Sequence[bool], scores: Sequence[float]) -> str:
    return f"{roc_auc_score(truth, scores):.3f}"


if __name__ == "__main__":
    main(mosaics, musk, kinds, speed)
