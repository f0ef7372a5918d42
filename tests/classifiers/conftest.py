import pytest

import classifiers
from tests.classifiers.samples import FROZEN, QUICK, write_tiles


@pytest.fixture(scope="session")
def cases(tmp_path_factory):
    """108 synthetic tiles: three classes on each of nine slides."""
    return write_tiles(tmp_path_factory.mktemp("tiles"))


@pytest.fixture(scope="session")
def frozen(cases, tmp_path_factory):
    """A result of the default method, which needs no Keras, in three folds."""
    output = tmp_path_factory.mktemp("frozen")
    return classifiers.train(cases, output, FROZEN, folds=3, explain=True)


@pytest.fixture(scope="session")
def tuned(cases, tmp_path_factory):
    """A result of fine-tuning, on one split."""
    return classifiers.train(cases, tmp_path_factory.mktemp("tuned"), QUICK)
