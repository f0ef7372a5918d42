import pytest

import classifiers
from tests.classifiers.photos.photographs import SMALL, write_photographs


@pytest.fixture(scope="session")
def photo_cases(tmp_path_factory):
    return write_photographs(tmp_path_factory.mktemp("photographs"))


@pytest.fixture(scope="session")
def photo_model(photo_cases, tmp_path_factory):
    """A result of the `photo` recipe with a small random encoder."""
    return classifiers.train(photo_cases, tmp_path_factory.mktemp("photo"), SMALL, explain=True)
