from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

from classifiers.data.splits import Split
from classifiers.features.files import open_features
from classifiers.learners.slides.bags import Bags
from classifiers.learners.slides.blend import BlendLearner
from classifiers.models.slides.bag import Sample
from classifiers.models.slides.divisions import divisions
from classifiers.models.slides.pooling import pooled
from tests.classifiers.samples import dataset_of
from tests.classifiers.slides.cohorts import SMALL, WIDTH, bag, write_bag

LABELS = np.arange(40) % 2
SECOND = np.array([False, True])


def fitted(draw, folder, kind=BlendLearner, recipe=SMALL):
    """A classifier of 40 slides, which share 1,280 tiles. Two test slides have no files."""
    files = [open_features(write_bag(folder / f"{n}.h5", draw(x))) for n, x in enumerate(LABELS)]
    files += [replace(files[0], path=folder / "absent.h5")] * 2
    bags = Bags(files, [*map(str, range(42))], 1280, folder / "samples")
    split = Split("fold 1", np.arange(32), np.arange(32, 40), np.array([40, 41]))
    return kind(dataset_of([*LABELS, 0, 1], range(42)), bags, recipe, 0).fit(split).classifier


def auc_on_new_slides(classifier, draw):
    return roc_auc_score(LABELS, [classifier.probabilities(draw(label))[1] for label in LABELS])


def test_two_tiles_in_a_thousand_are_found_though_a_sample_holds_32(tmp_path):
    random = np.random.default_rng(0)

    def draw(label):
        return bag(random, 1000, 2 * label)

    classifier = fitted(draw, tmp_path)

    sick = draw(1)
    assert auc_on_new_slides(classifier, draw) > 0.98
    assert set(classifier.evidence(sick, SECOND)[:, 1].argsort()[-2:]) == {0, 1}
    shuffled = random.permutation(sick)
    assert classifier.probabilities(shuffled) == pytest.approx(classifier.probabilities(sick), 1e-3)


def test_a_change_too_faint_for_any_tile_is_found_and_lights_none(tmp_path):
    random = np.random.default_rng(0)

    def draw(label):
        return bag(random, 500) + np.float32(0.07 * label)

    classifier = fitted(draw, tmp_path)

    assert auc_on_new_slides(classifier, draw) > 0.98
    assert (classifier.evidence(draw(0), SECOND)[:, 1] > 0.5).mean() < 0.01


def test_the_lesion_may_be_of_the_first_class(tmp_path):
    random = np.random.default_rng(0)

    def draw(label):
        return bag(random, random.integers(1, 60), 1 - label)

    assert auc_on_new_slides(fitted(draw, tmp_path), draw) > 0.98


def test_attention_finds_a_lesion_and_scores_in_numpy_as_in_keras(tmp_path):
    from classifiers.learners.slides.attention import AttentionLearner, GatedNetworks

    random, recipe = np.random.default_rng(0), SMALL.changed(attention={"epochs": 12})

    def draw(label):
        return bag(random, random.integers(10, 30), 2 * label)

    classifier = fitted(draw, tmp_path, AttentionLearner, recipe)

    assert auc_on_new_slides(classifier, draw) > 0.98
    assert classifier.evidence(draw(1), SECOND)[:2, 1].max() > 0.5
    assert classifier.evidence(draw(0), SECOND)[:, 1].max() < 0.5
    networks, tiles = GatedNetworks(3, WIDTH, 2, recipe.attention, 0), bag(random, 9)
    inputs = np.tile(tiles, (1, 3, 1, 1)), np.tile(np.arange(9) < 7, (1, 3, 1))
    ours = networks.exported(divisions(3, True)).logits(tiles[:7], 7, tiles.mean(axis=0))
    assert ours == pytest.approx(np.array(networks(inputs))[0].mean(axis=0), abs=1e-4)


@given(st.integers(1, 200), st.integers(2, 64), st.booleans())
def test_a_sample_has_distinct_tiles_even_of_a_blank_slide(tiles, count, blank):
    features = bag(np.random.default_rng(tiles), tiles) * np.float32(not blank)

    sample = Sample.of(features, count)

    assert len({*sample.rows}) == len(sample.rows) == min(tiles, count)
    assert (sample.features == features[sample.rows]).all()


@given(st.lists(st.floats(-9, 9), min_size=1, max_size=30), st.integers(0, 5))
def test_the_filling_of_a_short_slide_plays_no_part_in_its_pooling(scores, filling):
    present = np.arange(len(scores) + filling)[None] < len(scores)

    found = pooled(np.array([*scores, *[99] * filling], float)[None, :, None], present, present)

    highest = sorted(scores, reverse=True)
    counts = 1, 2, 4, 10, -(-len(scores) // 5), len(scores)
    assert found[0, 0] == pytest.approx([np.mean(highest[:n]) for n in counts], abs=1e-9)
