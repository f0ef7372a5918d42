import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import classifiers
from classifiers.evaluation.external import SlideRule
from classifiers.inference.slides.summary import SlideSummary, slide_score_table, slide_scores
from tests.classifiers.samples import read, texture, write_slide
from tests.wsi.slides import write_slide as write_aperio
from tiletrial_core.scores import read_scores

NORMAL, DYSPLASIA, CARCINOMA = np.eye(3) * 0.97 + 0.01
POSITIVE = np.array([False, True, True])


def test_neither_normal_tissue_nor_another_lesion_dilutes_a_focus():
    tiles = np.array([*[NORMAL] * 9000, *[DYSPLASIA] * 1000, *[CARCINOMA] * 2])
    assert slide_scores(tiles, POSITIVE) == pytest.approx([0.01, 0.98, 0.98])
    assert slide_scores(tiles[:-1], POSITIVE)[2] == pytest.approx(0.495)
    assert slide_scores(tiles[:9000], POSITIVE) == pytest.approx(NORMAL)
    assert slide_scores(tiles[-1:], POSITIVE) == pytest.approx(CARCINOMA)


@given(st.integers(0, 1000), st.integers(2, 30))
def test_further_tiles_never_lower_a_positive_score(seed, count):
    tiles = np.random.default_rng(seed).dirichlet([1, 1], count + 5)
    fewer, more = (slide_scores(each, POSITIVE[:2]) for each in (tiles[:count], tiles))
    assert more[1] >= fewer[1]
    assert more.sum() == pytest.approx(1)


def test_each_slide_gets_a_row_of_a_score_table(frozen, tmp_path):
    random = np.random.default_rng(0)
    pixels = texture("normal", random, (256, 512), tint_noise=0)
    write_aperio(tmp_path / "clear.svs", pixels, mpp=1)
    pixels[64:96, 64:128] = texture("scc", random, (32, 64), tint_noise=0)
    write_aperio(tmp_path / "focus.svs", pixels, mpp=1)
    write_slide(tmp_path / "relapse.svs")
    (tmp_path / "broken.svs").write_text("<html>Not found</html>")
    names = ["broken", "clear", "focus", "relapse"]
    sheet = pd.DataFrame({"slide": names, "patient": ["900", "901", "902", "004"]})
    sheet["label"] = ["scc", "normal", "SCC", "unsure"]
    slides, out = [tmp_path / f"{name}.svs" for name in names], tmp_path / "out"

    result = classifiers.predict(frozen.folder, slides, out, sheet=sheet)

    rows = read_scores(out / "slide_scores.csv").rows.set_index("case")
    assert [*rows.index] == names
    assert rows["truth"].tolist() == ["scc", "normal", "scc", ""]
    assert rows["seen"].tolist() == [pd.NA, False, False, True]
    assert rows["score_scc"]["clear"] < 0.1 < 0.9 < rows["score_scc"]["focus"]
    assert rows.filter(like="score_").loc["broken"].isna().all()
    assert rows["overlay"].tolist() == ["", *(f"slides/{name}/scores.csv" for name in names[1:])]
    tiles = read(out / rows["overlay"]["focus"])
    assert tiles["score_scc"].mean() < 0.1
    assert rows["score_scc"]["focus"] == pytest.approx(tiles["score_scc"].nlargest(2).mean())
    assert rows["unfamiliar"]["focus"] == (tiles["unfamiliar"].mean() > 0.5)
    top = read(out / "slides/focus/fields.csv").query("`class` == 'scc'").iloc[0]
    assert top["x"] <= 64 < 128 <= top["x"] + top["width"]
    assert not read(out / "slide_scores.csv")["calibrated"].any()
    assert "not calibrated" in result.summary()


def test_a_slide_that_was_read_in_part_has_no_scores():
    damaged = SlideSummary({"slide": "a"}, tiles=9, scores=[0.9, 0.1, 0], failure="A damaged tile.")
    rows = slide_score_table(SlideRule("m", ["a", "b", "c"], ["c"], {}, False), [damaged], [""])
    assert rows.filter(like="score_").isna().all(axis=None)


def test_a_new_sheet_costs_no_second_pass_and_gives_the_tables_of_a_first_run(frozen, tmp_path):
    slide, out = write_slide(tmp_path / "a.svs"), tmp_path / "out"

    def tables(folder, **sheet):
        classifiers.predict(frozen.folder, slide, folder, sheet=pd.DataFrame(sheet, [0]))
        return {file.name: file.read_text() for file in folder.glob("*.csv")}

    first = tables(out, slide="a")
    scored = (out / "slides/a/overlay_scc.png").stat().st_mtime_ns
    said = {"slide": "a", "patient": "004", "label": "scc", "site": "=North"}
    assert tables(out, **said) == tables(tmp_path / "fresh", **said) != first
    assert tables(out, slide="a") == tables(out, slide="a") == first
    assert (out / "slides/a/overlay_scc.png").stat().st_mtime_ns == scored
