"""Models of format 2, made from synthetic pictures, must score alike in every release.

`frozen` is a small EfficientNet that was held against a fallback and passed in bfloat16, `tuned`
is that network fine-tuned, and `ensemble` is the two.
"""

import shutil
from pathlib import Path

import pandas as pd
import pytest

import classifiers
from classifiers.networks.engines import precisions_here
from tests.classifiers.samples import probabilities, read


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    folder = tmp_path_factory.mktemp("format-2")
    shutil.unpack_archive(Path(__file__).with_name("models-format-2.zip"), folder)
    return folder


@pytest.mark.parametrize("model", ["frozen", "tuned", "ensemble"])
def test_a_stored_model_gives_the_same_scores_and_marks(stored, tmp_path, model):
    expected = read(stored / f"{model}-scores.csv")

    prediction = classifiers.predict(stored / model, stored / "tiles/cases.csv", tmp_path)

    pd.testing.assert_frame_equal(read(prediction.scores)[[*expected]], expected, atol=1e-4)
    assert {*expected["seen"]} == {False, True}
    assert expected["unfamiliar"].any() == (model != "tuned")


def test_a_stored_model_keeps_its_trials_and_its_faster_precision(stored, tmp_path):
    card, expected = classifiers.load_model(stored / "frozen").card, read(stored / "float32.csv")

    prediction = classifiers.predict(stored / "frozen", stored / "slide.svs", tmp_path)

    assert [trial.name for trial in card.encoder_trials] == ["small", "blind"]
    assert card.precision_trials[0].own.cases == card.validated.cases
    fastest = "bfloat16" if "bfloat16" in precisions_here() else "float32"
    assert read(tmp_path / "slides.csv")["precision"].item() == fastest
    scores = probabilities(read(prediction.scores))
    assert scores == pytest.approx(probabilities(expected), abs=0.03)
