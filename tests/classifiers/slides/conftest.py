from types import SimpleNamespace

import pytest

import classifiers
from tests.classifiers.slides.cohorts import SMALL, write_cohort


@pytest.fixture(scope="session")
def cohort(tmp_path_factory):
    """24 slides of 12 patients, of which the first 3 tiles in 24 are any carcinoma."""
    folder = tmp_path_factory.mktemp("cohort")
    return SimpleNamespace(folder=folder, sheet=write_cohort(folder))


@pytest.fixture(scope="session")
def learned(cohort, tmp_path_factory):
    output = tmp_path_factory.mktemp("learned")
    return classifiers.train(cohort.folder, output, SMALL, sheet=cohort.sheet)
