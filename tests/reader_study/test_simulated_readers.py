import pytest

from reader_study.simulated_readers import simulate_readers
from tests.reader_study.study.helpers import make_study
from tiletrial_core.errors import InputError


def test_simulated_readers_finish_a_simulated_study(tmp_path):
    study = make_study(tmp_path, simulated=True, design="sequential")

    simulate_readers(study)

    study.close()
    results = study.results()
    assert (results.ratings["kind"] == "human").sum() == results.planned_reads


def test_a_real_study_never_takes_simulated_ratings(tmp_path):
    with pytest.raises(InputError, match="is a real study"):
        simulate_readers(make_study(tmp_path, simulated=False))
