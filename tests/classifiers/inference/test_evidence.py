import numpy as np
import pandas as pd
import pytest
from PIL import Image

import wsi
from classifiers.features.places import Places, SlideFacts
from classifiers.inference.slides.evidence import write_evidence
from tests.classifiers.samples import write_slide
from wsi.overlays import OverlayOptions, read_overlay

CORNERS = np.array([(x, y) for x in range(128, 768, 64) for y in range(128, 640, 64)])
FOCUS = (CORNERS == (576, 320)).all(axis=1)


def written(output, name, scores, places, facts):
    evidence = np.c_[1 - scores, scores]
    cell = write_evidence(output, name, ["normal", "scc"], evidence, places, facts, False, ["scc"])
    return output / cell


def centre(field):
    return field.x + field.width / 2, field.y + field.height / 2


def test_table_picture_and_fields_put_a_focus_in_its_place(tmp_path):
    scores = np.where(FOCUS, 0.9, 0.02)
    with wsi.open_slide(write_slide(tmp_path / "a.svs", mpp=0.5)) as slide:
        facts = SlideFacts("a.svs", slide.checksum, 0.5, slide.dimensions)
        table = written(tmp_path, "a", scores, Places(CORNERS, 64), facts)
        stamp = written(tmp_path, "b", scores, Places(CORNERS / 2, 32, "um"), SlideFacts())
        picture = table.with_name("overlay_scc.png")
        for source in (table, stamp, picture):
            overlay = read_overlay(source, slide, OverlayOptions("scc"))
            assert centre(overlay.fields[0]) == pytest.approx((608, 352), abs=32)

    expected = np.zeros((768, 1024), np.uint8)
    expected[128:640, 128:768], expected[320:384, 576:640] = 5, 230
    assert (np.asarray(Image.open(picture)) == expected[::2, ::2]).all()
    (field,) = pd.read_csv(table.with_name("fields.csv")).itertuples()
    assert (centre(field), field.score) == ((608, 352), 0.9)


def test_a_benign_slide_does_not_glow(tmp_path):
    facts = SlideFacts(dimensions=(1024, 768))
    table = written(tmp_path, "a", np.where(FOCUS, 0.04, 0.01), Places(CORNERS, 64), facts)
    assert np.asarray(Image.open(table.with_name("overlay_scc.png"))).max() == 10
