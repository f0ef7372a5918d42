"""examples/slide_study.sh, cut down: tiny synthetic slides and encoder, and simulated readers."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

import classifiers
from apps.web.slides.collection import collect
from apps.web.slides.options import ViewOptions
from tests.classifiers.samples import probabilities, read
from tests.classifiers.slides.cohorts import write_biopsies

SCRIPT = Path(__file__).parents[3] / "examples" / "slide_study.sh"


def test_slides_and_diagnoses_to_a_model_a_study_and_its_report(executable, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_biopsies(tmp_path / "slides").to_csv("diagnoses.csv", index=False)
    path = os.pathsep.join([str(Path(executable).parent), os.environ["PATH"]])
    options = "--model", "tiny", "--folds", "2", "--workers", "1"

    done = subprocess.run(
        [SCRIPT, "slides", "diagnoses.csv", "work", *options],
        env=os.environ | {"PATH": path, "REHEARSAL": "1"},
        capture_output=True,
        text=True,
    )

    assert done.returncode == 0, done.stderr
    assert "a heat map on 12" in done.stdout
    assert json.loads(Path("work/report/results.json").read_text())["endpoints"]["auc"]
    for row in read("work/model/test_scores.csv").itertuples():
        tiles = read(Path("work/model", row.overlay))
        bright = tiles[["x", "y"]][tiles["score_carcinoma"] > 0.5].to_numpy().tolist()
        assert bright == [[448, 224]] * (row.truth == "carcinoma")
        assert (row.score_carcinoma > 0.5) == (row.truth == "carcinoma")

    entry = collect(["work/model"], ViewOptions())[1]
    assert (entry.path, entry.overlay) == (tmp_path / "slides/b01.svs", Path("work/model"))
    assert entry.figures["score_carcinoma"] > 0.5

    features = classifiers.embed("slides/b01.svs", "features", model="tiny").files["b01"].read()
    classifiers.predict("work/model", "slides/b01.svs", "again")
    scores = read("again/slide_scores.csv")
    expected = np.array(classifiers.load_slide_model("work/model").score(features))
    assert probabilities(scores)[0] == pytest.approx(expected, abs=1e-6)
    assert scores["seen"].tolist() == [True]
