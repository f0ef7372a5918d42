from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

import classifiers
from classifiers.data.metadata import Column
from classifiers.models.arrays import squares
from classifiers.models.heads import Head
from classifiers.recipes.photographs import Framing
from tests.classifiers.samples import SIZE, probabilities, read, texture
from tiletrial_core.errors import InputError


@pytest.fixture(scope="module")
def model(frozen):
    return classifiers.load_model(frozen.folder)


def tissue(label, height=SIZE, width=SIZE):
    return texture(label, np.random.default_rng(0), (height, width), tint_noise=0)


def with_card(model, **changes):
    return replace(model, card=model.card.model_copy(update=changes))


@pytest.mark.parametrize("photographs", [False, True])
def test_an_array_scores_as_its_file_does(model, photographs, tmp_path):
    images = [tissue("scc"), tissue("normal", 20, 27), tissue("other", 36, 48)]
    if photographs:
        layout = model.card.preprocessing.model_copy(update={"framing": Framing(detail=24)})
        model = replace(
            with_card(model, preprocessing=layout), encoder=replace(model.encoder, layout=layout)
        )
        images.append(tissue("scc", 600, 700))
    files = [tmp_path / f"{number}.png" for number in range(len(images))]
    for image, file in zip(images, files, strict=True):
        Image.fromarray(image).save(file)
    (tmp_path / "model").mkdir()
    model.save(tmp_path / "model")

    scores = model.score(images)

    expected = read(classifiers.predict(tmp_path / "model", files, tmp_path / "out").scores)
    assert probabilities(scores) == pytest.approx(probabilities(expected), abs=1e-4)
    assert scores["unfamiliar"].tolist() == expected["unfamiliar"].tolist()


def test_one_image_a_batch_and_a_slides_region_give_the_same_rows(model):
    batch = np.stack([tissue("scc"), tissue("normal")])
    scores = model.score(batch)
    assert scores[["image", "call"]].to_numpy().tolist() == [[0, "scc"], [1, "normal"]]
    for one in (batch[0], Image.fromarray(batch[0]).convert("RGBA"), iter(batch[:1])):
        pd.testing.assert_frame_equal(model.score(one), scores[:1], atol=1e-4)
    assert list(model.score([])) == list(scores)


def test_what_lies_beyond_the_scanned_area_is_white(model):
    ((_, pixels),) = squares(np.zeros((SIZE, SIZE, 4), np.uint8), model.card, None, False)
    assert (pixels == 255).all()


def test_a_region_is_scored_tile_by_tile_at_the_models_scale(model):
    region = np.hstack([tissue("normal", width=64), tissue("scc")])
    scores = model.score(region)
    assert scores[["x", "call"]].to_numpy().tolist() == [[0, "normal"], [32, "normal"], [64, "scc"]]

    finer = model.score(region.repeat(2, axis=0).repeat(2, axis=1), mpp=0.5)
    assert finer["x"].tolist() == [0, 64, 128]
    assert probabilities(finer) == pytest.approx(probabilities(scores), abs=1e-4)
    assert model.score(region, whole=True)["width"].tolist() == [96]


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.integers(1, 150), st.integers(1, 150), st.sampled_from([None, 0.4, 1, 2]))
def test_the_rows_cover_an_image_of_any_size(model, height, width, mpp):
    image, covered = np.zeros((height, width, 3), np.uint8), np.zeros((height, width), bool)
    for place, pixels in squares(image, model.card, mpp, False):
        assert pixels.shape == (SIZE, SIZE, 3)
        assert place.x + place.width <= width
        assert place.y + place.height <= height
        covered[place.y :, place.x :][: place.height, : place.width] = True
    assert covered.all()


@pytest.mark.parametrize(
    ("images", "options", "message"),
    [
        (np.ones((9, 9, 3)), {}, "float64 from 1 to 1, and the model takes uint8"),
        (np.zeros((9, 9), np.uint8), {}, r"shape \(9, 9\), and the model takes"),
        (np.zeros((2, 3, 9, 9), np.uint8), {}, "Move the channels last"),
        (np.zeros((0, 9, 3), np.uint8), {}, r"shape \(0, 9, 3\)"),
        ([tissue("scc"), "a.png"], {}, "Image 1 is a str.*predict"),
        (tissue("scc"), {"mpp": 40}, "learned at 1. Give the width of a pixel"),
        (tissue("scc"), {"mpp": 0}, "Give the width of a pixel"),
        (tissue("scc"), {"mpp": 1, "whole": True}, "not both"),
    ],
)
def test_what_cannot_be_scored_is_explained(model, images, options, message):
    with pytest.raises(InputError, match=message):
        model.score(images, **options)


def test_a_model_of_normalised_tiles_asks_for_such_tiles(model):
    scale = model.card.scale.model_copy(update={"colour": "macenko", "mpp": None})
    model = with_card(model, scale=scale)
    with pytest.raises(InputError, match="--stain macenko"):
        model.score(tissue("scc"))
    with pytest.raises(InputError, match="stated no scale"):
        model.score(tissue("scc"), mpp=1, normalised=True)
    assert model.score(tissue("scc"), normalised=True)["call"].tolist() == ["scc"]


def test_each_image_goes_with_its_row_of_metadata(model):
    by_site = np.r_[np.zeros((len(model.familiarity.centre), 3)), np.eye(3)[:2]]
    model = with_card(model, metadata=(Column(name="site", levels=("lip", "tongue")),))
    model, images = replace(model, head=Head(by_site, np.zeros(3))), [tissue("scc")] * 2
    sites = pd.DataFrame({"Site": ["tongue", "lip"]}, index=[7, 3])
    assert model.score(images, metadata=sites)["call"].tolist() == ["other", "normal"]
    for given_rows, message in ((None, "no column 'site'"), (sites[:1], "no row for image 1")):
        with pytest.raises(InputError, match=message):
            model.score(images, metadata=given_rows)


def test_a_model_shows_what_it_takes_and_how_it_validated(model):
    shown = model._repr_html_()
    assert "tiles of 32 px at 1 µm per pixel" in shown
    assert "108 images of 9 patients" in shown
    first = model.tables["validation"].iloc[0]
    assert (first["Cases"], first["Accuracy"]) == (108, model.card.validated.accuracy)
    assert first["Accuracy"] > 0.9
