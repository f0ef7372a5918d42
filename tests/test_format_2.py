"""A tile set and a self-examination model of format 2 must open in every release.

Both were made from synthetic pictures. The other formats have fixtures beside their own tests.
"""

import shutil
from pathlib import Path

import pandas as pd
import pytest
from PIL import Image

import classifiers
from tiletrial_core.cases import read_cases
from tiletrial_core.folders import open_folder
from wsi.tileset.folder import KIND, VERSION


@pytest.fixture
def stored(tmp_path):
    archive = Path(__file__).with_name("tiles-and-self-examination-format-2.zip")
    shutil.unpack_archive(archive, tmp_path)
    return tmp_path


def test_a_stored_tile_set_keeps_its_tiles_labels_and_patients(stored):
    cases = read_cases(stored / "tiles")

    assert open_folder(stored / "tiles", KIND, VERSION) == 2
    assert cases["label"].value_counts()[["normal", "scc"]].tolist() == [4, 4]
    assert cases.groupby(["patient", "site"]).size().to_dict() == {
        ("p1", "north"): 6,
        ("p2", "south"): 6,
    }
    assert {Image.open(image).convert("RGB").size for image in cases["image"]} == {(32, 32)}


def test_a_stored_self_examination_model_gives_the_same_findings(stored):
    expected = pd.read_csv(stored / "self-examination-scores.csv")

    found = classifiers.predict(stored / "self-examination", stored / "photographs", stored / "out")

    pd.testing.assert_frame_equal(pd.read_csv(found.scores)[expected.columns], expected, atol=1e-3)
