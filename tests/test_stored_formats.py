"""A tile set and models of format 1, and studies of format 2, must open in every release.

All were made from synthetic pictures. Studies and self-examination models of format 1 have
fixtures beside their own tests.
"""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

import classifiers
from reader_study import analyze
from reader_study.study import verify_study
from tiletrial_core.scores import read_scores


@pytest.mark.parametrize("model", ["frozen", "tuned", "ensemble"])
def test_a_stored_model_gives_a_stored_tile_set_the_same_scores(tmp_path, model):
    shutil.unpack_archive(Path(__file__).with_name("tiles-and-models-format-1.zip"), tmp_path)
    expected = read_scores(tmp_path / f"{model}-scores.csv")

    prediction = classifiers.predict(tmp_path / model, tmp_path / "tiles", tmp_path / "out")

    columns = ["case", "slide", "x", "y", *expected.score_columns]
    scores = read_scores(prediction.scores)
    pd.testing.assert_frame_equal(scores.rows[columns], expected.rows[columns], atol=1e-4)
    # The fixture names no patient, and its models learned no limit of the unfamiliar.
    assert scores.rows[["seen", "unfamiliar"]].isna().all(axis=None)


def estimates(result):
    """Each arm's figure for every endpoint of every question."""
    return {
        f"{question}/{name}/{arm}": figure["estimate"]
        for question, own in {"": result, **result.get("other_questions", {})}.items()
        for name, endpoint in own["endpoints"].items()
        for arm, figure in endpoint["arms"].items()
    }


@pytest.mark.parametrize("name", ["questions", "slides", "panel"])
def test_a_stored_study_opens_whole_verifies_and_gives_the_same_figures(tmp_path, name):
    """Simulated readers gave the answers. Between them the studies hold every kind of amendment."""
    shutil.unpack_archive(Path(__file__).with_name("studies-format-2.zip"), tmp_path)
    expected = json.loads((tmp_path / "expected.json").read_text())[name]

    study = verify_study(tmp_path / name, expected["fingerprint"])

    assert (study.setup.format, study.trail.fingerprint) == (2, expected["fingerprint"])
    assert study.setup.protocol.instructions == expected["instructions"]
    assert [
        [made.entry, made.by, made.kind, made.reason, made.answers, made.stage]
        for made in study.amendments()
    ] == expected["amendments"]
    assert {x.name: [x.done, x.total] for x in study.status().readers} == expected["progress"]
    assert {
        code: " ".join("/".join(map(str, step.key)) for step in study.schedule.plan(code))
        for code in study.setup.readers
    } == expected["order"]
    for file in (tmp_path / f"{name}-expected").iterdir():
        study.export(tmp_path / file.name, file.stem, early_look=True)
        table = pd.read_csv(file)
        pd.testing.assert_frame_equal(pd.read_csv(tmp_path / file.name)[table.columns], table)
    if name == "panel":  # It is still open, and goes on.
        room = study.room("reader-d")
        room.answer(room.due()[0], "scc")
        assert room.view()["done"] == 5
    else:
        found = estimates(analyze(study.folder).to_dict())
        assert {key: found[key] for key in expected["figures"]} == pytest.approx(
            expected["figures"]
        )
