import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pillow_heif
import pytest
from PIL import Image, PngImagePlugin

import wsi
from reader_study.study import create_study, verify_study
from reader_study.study.design.protocol import readers_from_lines
from tests.reader_study.study.helpers import (
    SECRET,
    make_study,
    protocol,
    read,
    write_answers,
    write_tables,
)
from tiletrial_core.errors import InputError

EXAMPLES = Path(__file__).parents[3] / "examples" / "protocols"


def rewrite(path, change):
    change(pd.read_csv(path)).to_csv(path, index=False)


def advice(study):
    return {case.name: case.advice for case in study.setup.cases}


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    write_tables(folder / "model", 1020, size=2)
    shutil.copy(folder / "model/cases.csv", folder / "model/test_cases.csv")
    shutil.copy(folder / "model/scores.csv", folder / "model/test_scores.csv")
    (folder / "tiles").symlink_to(folder / "model")
    (folder / "grading").symlink_to(folder / "model")
    write_answers(folder / "model")
    return folder


@pytest.mark.parametrize(
    ("name", "design", "cases"),
    [
        ("minimal", "crossover", 1020),
        ("crossover", "crossover", 800),
        ("sequential", "sequential", 300),
        ("unaided-first", "unaided-first", 1020),
        ("labelling", "labelling", 1000),
        ("grading", "crossover", 200),
    ],
)
def test_example_protocols_create_studies(project, name, design, cases):
    study = create_study(shutil.copy(EXAMPLES / f"{name}.toml", project), project / "of" / name)
    assert (study.setup.protocol.design, len(study.setup.counted_cases)) == (design, cases)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"washout": 3}, "rename it to 'washout_days'"),
        ({"washout_days": -1}, "washout_days"),
        ({"readers": ["Ann", "ann "]}, "already taken"),
        ({"readers": []}, "readers"),
        ({"design": "parallel"}, "crossover"),
        ({"design": "sequential", "washout_days": 14}, "no washout"),
        ({"assistance": None}, "assistance is missing"),
        ({"adjudicator": "cyd"}, "labelling"),
        ({"design": "labelling", "readers": ["ann"]}, "two readers and an adjudicator"),
        ({"design": "labelling", "repeats": 2}, "no meaning"),
        ({"classes": ["normal", "scc"]}, "normal, scc, other"),
        ({"primary_endpoint": "auc_tumour"}, "auc_scc"),
        ({"secondary_endpoints": ["speed"]}, "'secondary_endpoints' must be among"),
        ({"secondary_endpoints": ["Macro AUC"]}, "is the primary endpoint"),
        ({"reader_subgroups": ["site"]}, "no reader has 'site'"),
        ({"sample": 13}, "12 are available"),
        ({"sample": {"scc": 5}}, "4 are available"),
        ({"sample": {"scc": 4}}, "two classes"),
        ({"practice": ["nobody"]}, "not a labelled case"),
        ({"repeats": 7}, "at most half"),
        ({"subgroups": ["site"]}, "no column 'site'"),
        ({"surroundings": True}, "lacks source"),
        ({"cases": "nowhere.csv"}, "nowhere.csv"),
    ],
)
def test_bad_protocols_are_refused_and_leave_nothing(tmp_path, settings, message):
    with pytest.raises(InputError, match=message):
        make_study(tmp_path, **settings)
    assert not list(tmp_path.glob("study/*"))


@pytest.mark.parametrize(
    ("table", "change", "message"),
    [
        ("scores", lambda t: t.assign(seen=t.index == 3), "case-3' is marked 'seen'"),
        ("cases", lambda t: t.assign(seen=t.index == 3), "case-3' is marked 'seen'"),
        ("scores", lambda t: t.drop(columns="seen"), "model_never_met_these_patients"),
        ("scores", lambda t: t.assign(seen=t["seen"].mask(t.index == 0)), "model_never_met"),
        ("scores", lambda t: t.drop(index=5), "no scores for case 'SECRET-case-5'"),
        ("scores", lambda t: t.assign(score_scc=t["score_scc"].shift()), "no scores for case"),
        ("scores", lambda t: t.drop(columns="score_other"), "no scores for class 'other'"),
        ("scores", lambda t: t.assign(score_scc=t["score_scc"] * 9), "assistance_scale"),
        ("scores", lambda t: t.assign(truth="scc"), "differs from its label"),
        ("scores", lambda t: pd.concat([t, t.assign(reader="other")]), "assistant ="),
        ("scores", lambda t: t.assign(explanation="gone.png"), "gone.png"),
        ("cases", lambda t: t.assign(image="gone.png"), "gone.png"),
        ("cases", lambda t: t.assign(image="cases.csv"), "not an image"),
        ("cases", lambda t: t.assign(label=""), "no labelled case"),
    ],
)
def test_tables_that_would_spoil_the_study_are_refused(tmp_path, table, change, message):
    write_tables(tmp_path)
    rewrite(tmp_path / f"{table}.csv", change)
    with pytest.raises(InputError, match=message):
        make_study(tmp_path)
    assert not list(tmp_path.glob("study/*"))


@pytest.mark.parametrize("damage", [lambda png: png[:200], lambda png: png[:99] + b"?" + png[100:]])
def test_a_damaged_image_is_refused(tmp_path, damage):
    image = tmp_path / write_tables(tmp_path)[0]["image"][7]
    image.write_bytes(damage(image.read_bytes()))
    with pytest.raises(InputError, match="case-7': damaged"):
        make_study(tmp_path)


def test_a_declaration_admits_outside_scores_but_never_seen_cases(tmp_path):
    write_tables(tmp_path)
    rewrite(tmp_path / "scores.csv", lambda t: t.assign(seen=True))
    with pytest.raises(InputError, match="marked 'seen'"):
        make_study(tmp_path, model_never_met_these_patients=True)
    rewrite(tmp_path / "scores.csv", lambda t: t.drop(columns=["seen", "reader", "kind"]))
    study = make_study(tmp_path, model_never_met_these_patients=True)
    assert "declaration" in " ".join(study.results(early_look=True).notes)


@pytest.mark.parametrize(
    ("convert", "settings"),
    [(lambda p: p, {}), (lambda p: 100 * p, {}), (np.log, {"assistance_scale": "logit"})],
)
def test_advice_is_a_percentage_on_any_scale(tmp_path, convert, settings):
    _, table = write_tables(tmp_path)
    columns = ["score_other", "score_normal", "score_scc"]
    expected = 100 * table[columns].to_numpy()
    table[columns] = convert(table[columns])
    table[::-1].rename(columns=str.upper).to_csv(tmp_path / "scores.csv", index=False, sep=";")
    study = make_study(tmp_path, classes=["Other", "normal", "SCC"], **settings)
    assert study.setup.classes == ["other", "normal", "scc"]
    assert np.allclose([advice(study)[name] for name in table["case"]], expected)


def test_one_bare_score_advises_on_two_classes(tmp_path):
    write_tables(tmp_path, classes=["benign", "malignant"])
    rewrite(tmp_path / "scores.csv", lambda t: t[["case", "seen"]].assign(score=0.8))
    with pytest.raises(InputError, match="positive ="):
        make_study(tmp_path)
    study = make_study(tmp_path, positive="benign")
    assert dict(zip(study.setup.classes, study.setup.cases[0].advice, strict=True)) == {
        "benign": 80,
        "malignant": 20,
    }
    assert (study.setup.positive, study.setup.primary_endpoint) == ("benign", "auc")


def test_the_sample_is_seeded_and_stratified_and_skips_unlabelled_cases(tmp_path):
    write_tables(tmp_path, 130, size=2)
    labels = ["normal"] * 24 + ["scc"] * 24 + ["other"] * 72 + [""] * 10
    rewrite(tmp_path / "cases.csv", lambda t: t.assign(label=labels))

    def drawn(name, **settings):
        study = create_study(protocol(tmp_path, sample=40, **settings), tmp_path / name)
        assert "10 were unlabelled" in study.setup.notes[0]
        return study.setup.cases

    cases = drawn("first")
    for half in (0, 1):
        strata = Counter((c.label, c.private["slide"]) for c in cases if c.half == half)
        assert len(strata) == 12
        assert all(count == (3 if label == "other" else 1) for (label, _), count in strata.items())
    rewrite(tmp_path / "cases.csv", lambda t: t[::-1])
    assert [(c.code, c.name) for c in drawn("again")] == [(c.code, c.name) for c in cases]
    assert {c.name for c in drawn("other", seed=1)} != {c.name for c in cases}


def test_the_study_stands_alone_and_can_move(tmp_path):
    make_study(tmp_path / "source", washout_days=0).trail.engine.dispose()
    shutil.move(tmp_path / "source/study", tmp_path / "moved 100%?")
    shutil.rmtree(tmp_path / "source")
    assert len(read(verify_study(tmp_path / "moved 100%?").room("ann"))) == 24


def test_an_existing_study_or_a_foreign_folder_is_never_overwritten(tmp_path):
    read(make_study(tmp_path).room("ann"), 2)
    with pytest.raises(InputError, match="already holds a study"):
        make_study(tmp_path)
    assert verify_study(tmp_path / "study").status().readers[0].done == 2
    with pytest.raises(InputError, match="not empty"):
        create_study(protocol(tmp_path), tmp_path / "tiles")


def test_copies_keep_the_pixels_and_lose_the_metadata(tmp_path):
    cases, _ = write_tables(tmp_path, 4)
    text, exif = PngImagePlugin.PngInfo(), Image.Exif()
    text.add_text("Source", SECRET)
    exif[0x010E], exif[0x0112] = SECRET, 6  # A description, and "turn me upright".
    tile = Image.open(tmp_path / cases["image"][0]).copy()
    tile.save(tmp_path / "text.png", pnginfo=text)
    tile.save(tmp_path / "turned.jpg", exif=exif, comment=SECRET)
    tile.resize((2400, 1800)).save(tmp_path / "photo.jpg", exif=exif, comment=SECRET)
    images = [cases["image"][0], "text.png", "turned.jpg", "photo.jpg"]
    rewrite(tmp_path / "cases.csv", lambda t: t.assign(image=images))

    study = make_study(tmp_path, explanations=False)
    by_name = sorted(study.setup.cases, key=lambda case: case.name)
    copies = [study.folder / "images" / case.medium.pictures["tile"].name for case in by_name]
    assert not any(SECRET.encode() in copy.read_bytes() for copy in copies)
    assert np.array_equal(Image.open(copies[0]), tile)
    assert np.array_equal(Image.open(copies[1]), tile)
    assert np.array_equal(Image.open(copies[2]), np.rot90(Image.open(tmp_path / "turned.jpg"), -1))
    assert (copies[3].suffix, Image.open(copies[3]).size) == (".jpg", (1800, 2400))


def test_the_surroundings_have_the_tile_at_their_centre(tmp_path, shared_data):
    wsi.tile([shared_data / "slides/CMU-1-Small-Region.svs"], tmp_path, workers=1)
    study = make_study(tmp_path, design="labelling", sample=3, surroundings=True)
    for case in study.setup.cases:
        tile, around = (
            Image.open(study.folder / "images" / case.medium.pictures[kind].name)
            for kind in ("tile", "surroundings")
        )
        middle = around.resize((32, 32), box=[around.width * n / 5 for n in (2, 2, 3, 3)])
        assert np.abs(np.array(middle, float) - tile.resize((32, 32))).mean() < 3
        assert case.medium.mpp == pytest.approx(0.499)


def test_readers_typed_in_a_form_keep_their_attributes(tmp_path):
    readers = readers_from_lines("Lee, A.; 12; yes\n\nbob\ncyd\t\tno\n")
    assert {
        r.name: r.attributes for r in make_study(tmp_path, readers=readers).setup.readers.values()
    } == {
        "Lee, A.": {"board_certified": True, "years": 12},
        "bob": {},
        "cyd": {"board_certified": False},
    }


def test_scores_of_tiles_of_another_size_are_refused(tmp_path):
    write_tables(tmp_path)
    rewrite(tmp_path / "cases.csv", lambda table: table.assign(extent=128))
    rewrite(tmp_path / "scores.csv", lambda table: table.assign(extent=256))

    with pytest.raises(InputError, match="a tile of another size"):
        make_study(tmp_path)


@pytest.mark.parametrize(("table", "mark"), [("cases", "synthetic"), ("scores", "Simulated")])
def test_a_table_that_is_made_up_marks_the_study(tmp_path, table, mark):
    write_tables(tmp_path)
    rewrite(tmp_path / f"{table}.csv", lambda rows: rows.assign(**{mark: "TRUE"}))

    assert make_study(tmp_path).setup.protocol.simulated


def test_a_class_from_one_patient_is_pointed_out_before_anyone_reads(tmp_path):
    write_tables(tmp_path)
    rewrite(tmp_path / "cases.csv", lambda rows: rows.assign(patient=rows["label"]))

    assert "class scc comes from one patient" in " ".join(make_study(tmp_path).setup.weaknesses)


def test_typed_readers_may_have_commas():
    assert readers_from_lines("Reader, senior;\n\nr2, 4, no") == [
        {"name": "Reader, senior"},
        {"name": "r2", "years": "4", "board_certified": "no"},
    ]


def test_heic_photographs_become_pictures_that_any_browser_shows(tmp_path):
    write_tables(tmp_path)
    pillow_heif.from_pillow(Image.new("RGB", (64, 48), (200, 80, 90))).save(tmp_path / "phone.heic")
    rewrite(tmp_path / "cases.csv", lambda rows: rows.assign(image="phone.heic"))

    study = make_study(tmp_path, explanations=False)

    with Image.open(study.tile(study.setup.cases[0].code)) as shown:
        assert (shown.format, shown.size) == ("PNG", (64, 48))
