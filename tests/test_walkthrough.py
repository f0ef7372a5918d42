"""examples/lung_study.sh, with a pretrained ResNet50, real tiles and a real browser.

It runs on 24 tiles, or on all of them with TILETRIAL_FULL_WALKTHROUGH=1.
"""

import json
import os
import re
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from tests.apps.web.driver import RatingPage, sign_in
from tests.processes import Terminal, free_port
from tiletrial_core.cases import read_cases, write_cases
from tiletrial_core.scores import read_scores

SCRIPT = Path(__file__).parents[1] / "examples" / "lung_study.sh"


@pytest.mark.timeout(3600)
def test_lung_tiles_to_report(shared_data, chromium, executable, tiletrial, tmp_path):
    cases = read_cases(shared_data / "tiles" / "lung" / "cases.csv")
    if not os.environ.get("TILETRIAL_FULL_WALKTHROUGH"):
        cases = cases.drop_duplicates("slide").groupby("label").head(8)
    write_cases(cases, tmp_path / "cases.csv")
    work = tmp_path / "work"
    path = os.pathsep.join([str(Path(executable).parent), os.environ["PATH"]])
    command = (SCRIPT, tmp_path / "cases.csv", work, 1, free_port())

    with Terminal(*command, env=os.environ | {"PATH": path}) as terminal:
        terminal.wait_for("Serving at")
        links = re.findall(r"http\S+/join#\S+", terminal.printed)[:2]
        arms = [rate_as_simulated_reader(chromium, link, seed) for seed, link in enumerate(links)]
        assert terminal.press_ctrl_c() == 0, terminal.printed

    tested = read_cases(work / "model" / "test_cases.csv")
    assert arms == [["unaided"] * len(tested) + ["aided"] * len(tested)] * 2
    assert "<table" in (work / "report" / "report.html").read_text()

    tiletrial("study", "export", work / "study", "-o", work / "ratings.csv")
    ratings = read_scores(work / "ratings.csv")
    reported = json.loads((work / "report" / "results.json").read_text())["endpoints"]["macro_auc"]
    for (reader, arm), reads in ratings.rows.query("kind == 'human'").groupby(["reader", "arm"]):
        areas = [roc_auc_score(reads["truth"] == c, reads[f"score_{c}"]) for c in ratings.classes]
        assert reported["arms"][arm]["readers"][reader] == pytest.approx(np.mean(areas))


def rate_as_simulated_reader(chromium, link, seed):
    """Guess when unaided and copy the model when aided. Returns the arm of each read."""
    random = np.random.default_rng(seed)
    room, arms = RatingPage(sign_in(chromium, link)), []
    while room.reading:
        arms.append(room.arm)
        assert bool(room.advice) == (room.arm == "aided")
        room.rate(room.advice or random.integers(0, 101, 3))
    room.page.context.close()
    return arms
