import numpy as np
import pytest

import classifiers
from classifiers.evaluation.fallback import clearly_better
from classifiers.models.card import Validated
from classifiers.networks.encoders import pooled_encoder, weights_digest
from tests.classifiers.samples import FROZEN, probabilities, write_efficientnet


@pytest.fixture(scope="module")
def blind(tmp_path_factory):
    """A recipe whose own encoder sees nothing, and whose fallback does."""
    folder = write_efficientnet(tmp_path_factory.mktemp("encoders") / "blind", sight=0)
    return FROZEN.changed(network={"model": str(folder), "fallback": "tiny"})


def test_a_fallback_that_validates_better_makes_the_folds_and_the_model(
    cases, blind, frozen, tmp_path
):
    result = classifiers.train(cases, tmp_path, blind, folds=3)

    card = classifiers.load_model(tmp_path).card
    own, fallback = card.encoder_trials
    assert (own.name, fallback.name, card.name) == ("blind", "tiny", "tiny")
    assert own.validated.log_loss == pytest.approx(np.log(3), abs=0.01)
    assert fallback.validated == card.validated
    assert card.hashes["starting_weights"] == weights_digest(pooled_encoder(FROZEN.network))
    assert np.array_equal(probabilities(result.scores), probabilities(frozen.scores))
    assert "Encoders on validation cases" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize(
    "network", [{"model": "tiny"}, {"fallback_below": 108}], ids=["flawless", "enough images"]
)
def test_a_fallback_is_not_even_loaded_where_it_cannot_gain(cases, blind, tmp_path, network):
    recipe = blind.changed(network=network | {"fallback": "no such encoder"})
    classifiers.train(cases, tmp_path, recipe, folds=1)
    assert classifiers.load_model(tmp_path).card.encoder_trials == ()


@pytest.mark.parametrize(
    ("auc", "accuracy", "log_loss", "better"),
    [
        (0.955, 0.91, 0.2, False),
        (0.956, 0.90, 0.2, True),
        (0.950, 0.92, 0.2, True),
        (0.940, 0.92, 0.4, False),
    ],
)
def test_a_slower_encoder_must_gain_more_than_may_be_lost(auc, accuracy, log_loss, better):
    own = Validated(cases=100, auc=0.95, accuracy=0.9, log_loss=0.3, calibration_error=0)
    other = own.model_copy(update={"auc": auc, "accuracy": accuracy, "log_loss": log_loss})
    assert clearly_better(other, own) is better


def test_whoever_names_an_encoder_gets_that_one(tmp_path):
    default, path = classifiers.load_recipe("default"), tmp_path / "own.toml"

    def fallback(lines):
        path.write_text(f'extends = "default"\n[network]\n{lines}')
        return classifiers.load_recipe(path).network.fallback

    (tmp_path / "local").mkdir()
    assert default.with_model(None).network.fallback == fallback("views = 4") == "dinov2-small"
    assert default.with_model("efficientnet-b0").network.fallback is None
    assert fallback('model = "resnet18"') is None
    assert fallback('model = "local"\nfallback = "local"') == str((tmp_path / "local").resolve())
