import openslide

import wsi
from tiletrial_core.cases import read_cases
from wsi.synthetic import draw_slide


def test_a_drawn_slide_says_it_is_synthetic_and_tiles_into_three_classes(tmp_path):
    slide = tmp_path / "slide.svs"
    draw_slide(slide, seed=1)

    with openslide.OpenSlide(slide) as opened:
        assert opened.level_downsamples == (1, 4, 16)
        assert "Synthetic" in opened.properties["openslide.comment"]
    wsi.tile([slide], tmp_path / "tiles", annotations=slide.with_suffix(".geojson"))
    counts = read_cases(tmp_path / "tiles")["label"].value_counts()
    assert counts[["normal", "scc", "other"]].min() >= 8
