import json
import os
import shutil
import signal
import subprocess
import time

import numpy as np
import pytest
from filelock import FileLock
from PIL import Image

import classifiers
from classifiers.learners import frozen as frozen_module
from classifiers.learners.pretrained import starting_encoder
from tests.classifiers.samples import FROZEN, QUICK, SIZE, TINTS, probabilities, read, write_tiles
from tiletrial_core.cases import read_cases
from tiletrial_core.errors import InputError, TiletrialError
from tiletrial_core.folders import claim_folder, open_folder
from tiletrial_core.scores import read_scores


@pytest.mark.parametrize("kind", ["frozen", "tuned"])
def test_it_learns_and_writes_the_two_tables(kind, request):
    result = request.getfixturevalue(kind)
    scores = read_scores(result.folder / "test_scores.csv")
    tested = read_cases(result.folder / "test_cases.csv")
    assert result.metrics["accuracy"].estimate > 0.9
    assert result.summary().startswith(f"Recall on {len(tested)} test cases: normal ")
    assert min(result.metrics[f"recall_{name}"].estimate for name in TINTS) > 0.8
    assert scores.classes == tuple(TINTS)
    assert scores.rows["case"].tolist() == tested["case"].tolist()
    assert scores.rows["truth"].tolist() == tested["label"].tolist()
    assert probabilities(scores.rows).sum(axis=1) == pytest.approx(1)
    assert (set(scores.rows["kind"]), set(scores.rows["site"])) == ({"model"}, {"tongue"})
    assert scores.rows["seen"].tolist() == [False] * len(tested)


def test_folds_score_every_case_with_its_patient_held_out(frozen):
    splits = read(frozen.folder / "splits.csv")
    folds = splits.filter(like="fold_")
    assert len(frozen.scores) == 108
    assert ((folds == "test").sum(axis=1) == 1).all()
    assert (folds.groupby(splits["patient"]).nunique() == 1).all(axis=None)


def test_the_card_says_what_made_the_model(tuned):
    card = json.loads((tuned.folder / "model.json").read_text())
    splits = read(tuned.folder / "splits.csv")
    assert card["classes"] == list(TINTS)
    assert (card["preprocessing"]["size"], card["scale"]["mpp"], card["seed"]) == (SIZE, 1, 0)
    assert classifiers.Recipe(**card["recipe"]) == QUICK
    assert set(card["hashes"]) == {"data", "starting_weights", "weights"}
    assert set(card["trained_on"]["patients"]) == set(splits.query("final != 'test'")["patient"])
    passed = [trial["precision"] for trial in card["precision_trials"] if trial["passed"]]
    assert card["precision"] == ["float32", *passed][-1]
    suffixes = {path.suffix for path in tuned.folder.iterdir() if path.name[0] != "."}
    assert suffixes == {".json", ".safetensors", ".csv", ".html"}


@pytest.mark.parametrize("recipe", [FROZEN, QUICK], ids=["frozen", "fine-tune"])
def test_test_images_have_no_say_in_the_model(recipe, cases, tmp_path):
    cases = shutil.copytree(cases.parent, tmp_path / "tiles")
    options = {"folds": 1, "epochs": 2 if recipe is QUICK else None}
    first = classifiers.train(cases, tmp_path / "first", recipe, **options)
    for path in read_cases(first.folder / "test_cases.csv")["image"]:
        Image.fromarray(255 - np.asarray(Image.open(path))).save(path)
    second = classifiers.train(cases, tmp_path / "second", recipe, **options)
    one, other = (classifiers.load_model(result.folder).card for result in (first, second))
    assert one.hashes["weights"] == other.hashes["weights"]
    assert one.precision_trials == other.precision_trials
    assert not np.allclose(probabilities(first.scores), probabilities(second.scores))


def test_a_split_by_tile_is_marked_everywhere(cases, tmp_path):
    result = classifiers.train(cases, tmp_path, FROZEN, folds=1, split_by="tile")
    assert result.scores["seen"].all()
    assert "Split by tile" in result.summary()
    assert "Split by tile" in (tmp_path / "report.html").read_text()


def test_rare_classes_are_found_and_probabilities_keep_their_prevalence(tmp_path):
    cases = write_tiles(tmp_path / "tiles", slides=20, per_class=(3, 3, 18), tint_noise=12)
    result = classifiers.train(cases, tmp_path / "model", FROZEN, folds=3)
    assert result.metrics["recall"].estimate > 0.85
    assert probabilities(result.scores).mean(axis=0) == pytest.approx(
        [1 / 8, 1 / 8, 3 / 4], abs=0.03
    )


def test_the_report_has_every_figure_and_shows_a_wrong_label_first(cases, tmp_path, chromium):
    rows = read_cases(cases).replace({"label": {"other": "<b>$other$</b>"}})
    rows.loc[rows["case"] == "s4-scc-0", "label"] = "normal"
    classifiers.train(rows, tmp_path, FROZEN, folds=3)
    page = chromium.new_page()
    page.goto((tmp_path / "report.html").as_uri())
    text = page.inner_text("body")
    for part in (
        "Learning curves",
        "Confusion matrix",
        "Calibrated probabilities",
        "<b>$other$</b>",
    ):
        assert part in text
    mistake = text.split("The most confident mistakes")[-1].strip().splitlines()[0]
    assert mistake.startswith("Labelled normal, called scc")
    assert mistake.endswith("s4-scc-0")
    assert page.locator("img[src^='data:image/jpeg']").count() >= 1


def test_a_killed_run_resumes_to_the_very_same_model(cases, tmp_path, executable, tiletrial):
    recipe = tmp_path / "long.toml"
    recipe.write_text(f'extends = "tiny"\n[network]\nsize = {SIZE}\n[training]\nepochs = 25\n')
    arguments = [
        "train",
        cases,
        "-o",
        tmp_path / "killed",
        "--recipe",
        recipe,
        "--optimizer",
        "sam",
    ]
    with subprocess.Popen([executable, *arguments]) as process:
        while process.poll() is None and not any(tmp_path.glob("killed/*/*/final.safetensors")):
            time.sleep(0.005)
        process.kill()
    assert process.returncode == -signal.SIGKILL
    with pytest.raises(InputError, match="unfinished"):
        classifiers.load_model(tmp_path / "killed")

    device, *log = tiletrial(*arguments).stderr.splitlines()
    assert device.startswith("Using the ")
    assert log[0].startswith("Resuming after epoch")
    assert all(line.startswith("Training") for line in log[1:]), "a library's log got through"
    whole = classifiers.train(cases, tmp_path / "whole", recipe, optimizer="sam")
    resumed = read(tmp_path / "killed/test_scores.csv")
    assert probabilities(resumed) == pytest.approx(probabilities(whole.scores), abs=1e-6)
    assert not (tmp_path / "killed/unfinished").exists()


def test_an_interrupted_encoding_goes_on_from_its_last_whole_image(
    cases, frozen, tmp_path, monkeypatch
):
    monkeypatch.setenv("TILETRIAL_FEATURES", str(store := tmp_path / "store"))
    with monkeypatch.context() as patch:
        patch.setattr(frozen_module.Regression, "sums", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            classifiers.train(cases, tmp_path / "model", FROZEN, folds=3)
    (cache,) = store.rglob("*.vectors")
    os.truncate(cache, cache.stat().st_size // 2 + 3)
    result = classifiers.train(cases, tmp_path / "model", FROZEN, folds=3)
    assert np.array_equal(probabilities(result.scores), probabilities(frozen.scores))


def test_a_diverged_loss_stops_with_advice(cases, tmp_path):
    with pytest.raises(TiletrialError, match=r"diverged.*lower learning_rate"):
        classifiers.train(cases, tmp_path, QUICK.changed(training={"learning_rate": 1e6}))
    assert not (tmp_path / "model.json").exists()


def test_frozen_stages_keep_their_weights_and_statistics(cases, tmp_path):
    recipe = QUICK.changed(training={"frozen_stages": 1, "epochs": 1, "optimizer": "sam"})
    after = classifiers.load_model(
        classifiers.train(cases, tmp_path, recipe).folder
    ).encoder.weights
    before = starting_encoder(recipe.network, seed=0).weights
    moved = {name for name in before if not np.array_equal(before[name], after[name])}
    assert moved == {name for name in before if name.startswith("layer2")}


@pytest.mark.parametrize("precision", ["mixed_bfloat16", "mixed_float16"])
def test_mixed_precision_learns_with_sam(cases, tmp_path, precision):
    recipe = QUICK.changed(training={"precision": precision, "optimizer": "sam"})
    assert classifiers.train(cases, tmp_path, recipe).metrics["auc"].estimate > 0.95


def test_jax_trains_the_same_model_as_tensorflow(cases, tmp_path, tiletrial):
    pytest.importorskip("jax")
    recipe = tmp_path / "short.toml"
    recipe.write_text(f'extends = "tiny"\n[network]\nsize = {SIZE}\n[training]\nepochs = 2\n')
    environment = os.environ | {"KERAS_BACKEND": "jax"}
    options = ["--recipe", recipe, "--optimizer", "sam"]
    tiletrial("train", cases, "-o", tmp_path / "jax", *options, env=environment)
    here = classifiers.train(cases, tmp_path / "here", recipe, optimizer="sam")
    on_jax = read(tmp_path / "jax/test_scores.csv")
    assert probabilities(on_jax) == pytest.approx(probabilities(here.scores), abs=0.02)


def test_bad_input_gets_one_message_and_destroys_nothing(cases, tmp_path, tiletrial):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/notes.txt").write_text("keep")
    (tmp_path / "bare.csv").write_text("case,label\n1,a\n")
    new = ["-o", tmp_path / "new"]
    for arguments, message in [
        ([tmp_path / "absent.csv", *new], "absent.csv"),
        ([tmp_path / "bare.csv", *new], "'image'"),
        ([cases, "-o", tmp_path / "mine", "--recipe", "tiny"], "not empty"),
        ([cases, *new, "--model", "alexnet"], "Unknown model 'alexnet'"),
        ([cases, *new, "--optimizer", "newton"], "'sam'"),
        ([cases, *new, "--recipe", "papre"], "No recipe 'papre'"),
    ]:
        error = tiletrial("train", *arguments, status=2).stderr
        assert message in error
        assert error.count("\n") == 1
    assert [path.name for path in (tmp_path / "mine").iterdir()] == ["notes.txt"]
    assert not (tmp_path / "new").exists()


def test_epochs_are_never_silently_ignored(cases, tmp_path):
    with pytest.raises(InputError, match="frozen encoder has no"):
        classifiers.train(cases, tmp_path, FROZEN, optimizer="sgdm", epochs=10)


def test_two_runs_cannot_share_a_folder(cases, frozen):
    with FileLock(frozen.folder / ".lock"), pytest.raises(InputError, match="Another run"):
        classifiers.train(cases, frozen.folder, FROZEN)


def test_training_into_the_folder_of_an_older_model_raises_its_format(cases, tmp_path):
    folder = claim_folder(tmp_path, "model", 1)
    classifiers.train(cases, folder, FROZEN, folds=1)
    assert open_folder(folder, "model", 2) == 2
