import os
import shutil

import numpy as np
import pytest
from PIL import Image

import classifiers
from classifiers.features import store
from classifiers.learners.frozen import FrozenLearner
from tests.classifiers.samples import FROZEN, probabilities, texture, write_efficientnet
from tiletrial_core.cases import read_cases


@pytest.fixture
def encoded(tmp_path, monkeypatch):
    """How many images each run encodes, with a store that starts empty."""
    counts, images = [], FrozenLearner.images
    monkeypatch.setenv(store.VARIABLE, str(tmp_path / "store"))
    monkeypatch.setattr("classifiers.evaluation.precision.precisions_here", lambda: ["float32"])
    monkeypatch.setattr(
        FrozenLearner, "images", lambda self, rows: counts.append(len(rows)) or images(self, rows)
    )
    return counts


def test_only_new_pictures_or_another_encoder_cost_a_second_pass(cases, encoded, tmp_path):
    classifiers.train(cases, tmp_path / "first", FROZEN, folds=1)
    table = read_cases(shutil.copytree(cases.parent, tmp_path / "moved") / "cases.csv")[::-1]
    table["label"] = table["label"].replace("other", "normal")
    Image.fromarray(texture("scc", np.random.default_rng(9))).save(table["image"].iloc[0])

    relabelled = classifiers.train(table, tmp_path / "second", FROZEN, folds=2)
    classifiers.train(cases, tmp_path / "first", FROZEN.changed(network={"views": 4}), folds=1)

    assert encoded == [108, 1, 108]
    assert relabelled.metrics["accuracy"].estimate > 0.95


def test_an_interrupted_encoding_goes_on_from_its_last_whole_image(
    cases, frozen, encoded, tmp_path
):
    classifiers.train(cases, tmp_path / "model", FROZEN, folds=1)
    (journal,) = tmp_path.glob("store/**/*.vectors")
    os.truncate(journal, journal.stat().st_size // 2 + 30)

    result = classifiers.train(cases, tmp_path / "model", FROZEN, folds=3)

    assert encoded == [108, 54]
    assert np.array_equal(probabilities(result.scores), probabilities(frozen.scores))


def test_a_narrow_stage_counts_as_much_as_a_wide_one(cases, tmp_path):
    encoder = write_efficientnet(tmp_path / "encoder")
    classifiers.train(cases, tmp_path / "model", FROZEN, model=str(encoder), folds=1)

    basis = classifiers.load_model(tmp_path / "model").head.basis
    narrow, wide = np.split(basis.landmarks**2, [2 * 8], axis=1)
    assert wide.shape[1] == 2 * 24
    assert narrow.sum() == pytest.approx(wide.sum(), rel=0.15)
