import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn.metrics import cohen_kappa_score, roc_auc_score

import classifiers
from classifiers.features.files import open_features
from classifiers.learners.slides.blend import BlendLearner
from reader_study import create_study
from tests.classifiers.samples import probabilities, read
from tests.classifiers.slides.cohorts import EXTENT, SMALL, bag, write_bag, write_cohort
from tests.classifiers.test_embedding import cluster  # noqa: F401
from tests.wsi.slides import tissue, write_slide
from tiletrial_core.errors import InputError

GRADES = {"none": (0, 0), "some": (4, 0), "much": (16, 0)}


def train(source, output, sheet, recipe=SMALL, **options):
    return classifiers.train(source, output, recipe, sheet=sheet, **options)


def test_each_slide_is_scored_once_by_a_fold_that_never_met_its_patient(learned, cohort):
    scores, splits = read(learned.folder / "test_scores.csv"), read(learned.folder / "splits.csv")

    assert scores["case"].tolist() == cohort.sheet["slide"].tolist()
    assert roc_auc_score(scores["truth"], scores["score_carcinoma"]) > 0.95
    assert scores["seen"].tolist() == [False] * 24
    tested = splits[["fold_1", "fold_2"]] == "test"
    assert (tested.sum(axis=1) == 1).all()
    assert (tested.groupby(splits["patient"]).nunique() == 1).all(axis=None)
    assert "Training report" in (learned.folder / "report.html").read_text()


def test_an_overlay_is_bright_on_the_lesion_and_dark_on_a_benign_slide(learned):
    lesions, rest, found = [], [], []
    for row in learned.scores.itertuples():
        table = learned.folder / row.overlay
        tiles, sick = read(table), 3 * (row.truth == "carcinoma")
        picture = np.asarray(Image.open(table.with_name("overlay_carcinoma.png")))
        step = 8 * EXTENT // picture.shape[1]
        shades = picture[(tiles["y"] + EXTENT // 2) // step, (tiles["x"] + EXTENT // 2) // step]
        assert shades / 255 == pytest.approx(tiles["score_carcinoma"], abs=0.005)
        lesions += [*tiles["score_carcinoma"][:sick]]
        rest += [*tiles["score_carcinoma"][sick:]]
        fields = read(table.with_name("fields.csv"))
        found += [fields["x"][0] < 3 * EXTENT and fields["y"][0] < EXTENT] if sick else []

    assert np.median(lesions) > 0.7
    assert np.max(rest) < 0.5
    assert found == [True] * 12


def test_labels_that_mean_nothing_give_no_confidence_and_no_glow(tmp_path):
    sheet = write_cohort(tmp_path / "in", {"benign": (0, 0), "carcinoma": (0, 0)}, count=40)

    result = train(tmp_path / "in", tmp_path / "out", sheet)

    tiles = pd.concat(read(result.folder / cell) for cell in result.scores["overlay"])
    assert result.metrics["auc"].low < 0.5
    assert (result.scores["score_carcinoma"] - 0.5).abs().mean() < 0.2
    assert (tiles["score_carcinoma"] > 0.5).mean() < 0.01


def test_an_interrupted_run_resumes_to_the_same_result(learned, cohort, tmp_path, monkeypatch):
    fitted, fit = [], BlendLearner.fit

    def interrupted_once(learner, split):
        fitted.append(split.name)
        if len(fitted) == 2:
            raise KeyboardInterrupt
        return fit(learner, split)

    monkeypatch.setattr(BlendLearner, "fit", interrupted_once)
    with pytest.raises(KeyboardInterrupt):
        train(cohort.folder, tmp_path, cohort.sheet)
    train(cohort.folder, tmp_path, cohort.sheet)

    assert fitted == ["fold 1", "fold 2", "fold 2", "final"]
    for name in ("test_scores.csv", "weights.safetensors", *learned.scores["overlay"]):
        assert (tmp_path / name).read_bytes() == (learned.folder / name).read_bytes()


def test_grades_keep_their_order(tmp_path):
    sheet = write_cohort(tmp_path / "in", GRADES, count=48).rename(
        columns={"label": "extent of it"}
    )

    result = train(
        tmp_path / "in", tmp_path / "out", sheet, label="extent of it", grades=["none,some,much"]
    )

    truth, answer = (result.scores[name].map([*GRADES].index) for name in ("truth", "answer"))
    kappa = cohen_kappa_score(truth, answer, weights="quadratic")
    assert result.classes == ("none", "some", "much")
    assert result.metrics["weighted_kappa"].estimate == pytest.approx(kappa)
    assert kappa > 0.85
    again = classifiers.predict(result.folder, tmp_path / "in", tmp_path / "again", sheet=sheet)
    scored = read(again.folder / "slide_scores.csv")
    assert scored["truth"].tolist() == sheet["extent of it"].tolist()
    assert (np.array([*GRADES])[probabilities(scored).argmax(1)] == scored["truth"]).mean() > 0.85


def test_each_of_several_classes_has_its_own_overlay(tmp_path):
    kinds = {"benign": (0, 0), "adeno": (4, 0), "squamous": (4, 1)}
    sheet = write_cohort(tmp_path / "in", kinds, count=48)
    sheet["site"] = sheet["label"]

    result = train(tmp_path / "in", tmp_path / "out", sheet)

    assert result.metrics["accuracy"].estimate > 0.9
    assert any("predicted from site" in caution for caution in result.cautions)
    for label, other in (("adeno", "squamous"), ("squamous", "adeno")):
        cells = result.scores["overlay"][result.scores["truth"] == label]
        lesions = pd.concat(read(result.folder / cell)[:4] for cell in cells)
        assert lesions[f"score_{label}"].median() > 0.7 > 0.2 > lesions[f"score_{other}"].median()


def test_a_split_by_site_tests_each_site_with_a_model_of_the_others(cohort, tmp_path):
    train(cohort.folder, tmp_path, cohort.sheet, split_by="site", folds=5)

    splits = read(tmp_path / "splits.csv")
    sites = [set(splits["site"][splits[fold] == "test"]) for fold in splits.filter(like="fold_")]
    assert sites == [{"A"}, {"B"}, {"C"}]


def test_a_sheet_of_patients_labels_their_slides(learned, cohort, tmp_path):
    patients = cohort.sheet.drop(columns="slide").drop_duplicates()
    patients.columns = ["Diagnosis", "Patient ID", "Site"]
    patients.to_excel(tmp_path / "patients.xlsx", index=False)

    result = train(cohort.folder, tmp_path / "out", tmp_path / "patients.xlsx")

    assert probabilities(result.scores) == pytest.approx(probabilities(learned.scores))
    assert any("its patient's label" in caution for caution in result.cautions)


def test_a_copy_counts_once_and_joins_its_patients(cohort, tmp_path):
    shutil.copytree(cohort.folder, tmp_path / "in")
    shutil.copy(tmp_path / "in/s00-0.h5", tmp_path / "in/s02-0.h5")

    result = train(tmp_path / "in", tmp_path / "out", cohort.sheet)

    groups = read(result.folder / "splits.csv").set_index("case")["group"]
    assert groups["s00-1"] == groups["s02-1"] != groups["s04-1"]
    assert set(cohort.sheet["slide"]) - set(result.scores["case"]) == {"s02-0"}
    assert "Copies of other slides left out: 1; see duplicates.csv." in result.cautions


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda x: x.rename(columns={"label": "kind"}), {}, "Say which to learn with --label"),
        (lambda x: x.assign(label="benign"), {}, "only the class 'benign'"),
        (lambda x: x[1:], {}, "no row for 1 of the slides: s00-0"),
        (lambda x: x.drop(columns="slide"), {}, "has a row already"),
        (lambda x: x.drop(columns="site"), {"split_by": "site"}, "no column 'site'"),
        (lambda x: x.assign(site=x["label"]), {"split_by": "site"}, "cannot be told from the site"),
        (lambda x: x, {"grades": ["benign", "low"]}, "does not place: carcinoma"),
        (lambda x: x, {"split_by": "tile"}, "not split by tile"),
        (lambda x: x, {"mpp": 1}, "already cut"),
        (lambda x: x, {"model": "virchow2"}, "were made by uni"),
        (lambda x: x, {"epochs": 3}, "epochs only in the recipe attention"),
        (lambda x: x, {"explain": True}, "Leave out --explain"),
        (lambda x: x, {"recipe": "default"}, "learns from images"),
        (lambda x: None, {}, "--sheet FILE"),
    ],
)
def test_what_cannot_be_learned_is_refused(cohort, tmp_path, change, options, message):
    with pytest.raises(InputError, match=message):
        train(cohort.folder, tmp_path, change(cohort.sheet), **options)


def test_predict_gives_the_models_scores_and_marks_its_training_patients(learned, cohort, tmp_path):
    sheet = write_cohort(tmp_path / "in", count=12, seed=1, prefix="new")
    sheet.loc[0, "patient"] = "s00"
    shutil.copy(cohort.folder / "s01-0.h5", tmp_path / "in/new01-0.h5")
    write_bag(tmp_path / "in/new05-0.h5", strange := bag(np.random.default_rng(0)) + 9)
    (tmp_path / "in/new05-1.h5").write_text("cut short")

    result = classifiers.predict(learned.folder, tmp_path / "in", tmp_path / "out", sheet=sheet)

    scores = read(tmp_path / "out/slide_scores.csv").set_index("case")
    model = classifiers.load_slide_model(learned.folder)
    assert scores.index[scores["seen"]].tolist() == ["new00-0", "new01-0", "new01-1"]
    assert (result.unfamiliar_slides, len(result.failures)) == (["new05-0"], 1)
    assert probabilities(scores.loc[["new05-0"]])[0] == pytest.approx(
        model.score(strange), abs=1e-6
    )
    assert roc_auc_score(scores["truth"][:10], scores["score_carcinoma"][:10]) == 1
    assert (tmp_path / "out" / scores["overlay"]["new03-0"]).exists()
    assert (tmp_path / "out/report.html").exists()


def test_an_ensemble_averages_its_members(learned, cohort, tmp_path):
    linear = train(cohort.folder, tmp_path / "b", cohort.sheet, SMALL.changed(blend={"gammas": []}))

    both = classifiers.ensemble([learned.folder, linear.folder], tmp_path / "both")
    classifiers.predict(both.folder, cohort.folder / "s01-0.h5", tmp_path / "out")

    mean = (probabilities(learned.scores) + probabilities(linear.scores)) / 2
    assert probabilities(both.scores) == pytest.approx(mean, abs=1e-6)
    assert all((both.folder / cell).exists() for cell in both.scores["overlay"])
    features = open_features(cohort.folder / "s01-0.h5").read()
    own = [classifiers.load_slide_model(x.folder).score(features) for x in (learned, linear)]
    scores = probabilities(read(tmp_path / "out/slide_scores.csv"))
    assert scores[0] == pytest.approx(np.mean(own, axis=0), abs=1e-6)


def test_compare_ranks_slide_models_on_the_splits_of_train(learned, cohort, tmp_path, cluster):  # noqa: F811
    grid = SMALL.changed(compare={"ablations": {"linear": {"blend": {"gammas": []}}}})
    options = {"sheet": cohort.sheet, "methods": ["blend"], "seeds": 1, "scheduler": cluster}

    runs = classifiers.compare(cohort.folder, tmp_path, grid, **options).ranking.runs

    folds = read(learned.folder / "folds.csv").query("part == 'test'").groupby("split")
    aucs = [roc_auc_score(own["truth"], own["score_carcinoma"]) for _, own in folds]
    assert set(runs["variant"]) == {"blend", "linear"}
    assert runs["auc"][runs["variant"] == "blend"].tolist() == pytest.approx(aucs)
    assert classifiers.compare(cohort.folder, tmp_path, grid, **options).estimated_seconds == 0
    with pytest.raises(InputError, match="give the slides themselves"):
        classifiers.compare(cohort.folder, tmp_path, grid, models=["tiny", "cnn43"], **options)


def test_a_threshold_misses_nothing_where_validation_slides_separate(learned):
    limit = classifiers.load_slide_model(learned.folder).card.thresholds["carcinoma"].image

    slides = read(learned.folder / "folds.csv").query("split == 'final'")
    assert ((slides["score_carcinoma"] >= limit) == (slides["truth"] == "carcinoma")).all()


def test_another_tools_features_make_studies_of_grades_and_of_patients(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sheet = write_cohort(tmp_path / "in", GRADES)
    for seed, name in enumerate(sheet["slide"]):
        write_slide(f"slides/{name}.svs", tissue(256, 96, seed).repeat(8, 0).repeat(8, 1))
    train("in", "model", sheet, grades=[*GRADES], slides="slides")
    question = '[[questions]]\nname = "grade"\ntype = "grade"\noptions = ["none", "some", "much"]'

    for name, count in (("test", 3), ("test_patient", 6)):
        tables = f'cases = "model/{name}_cases.csv"\nassistance = "model/{name}_scores.csv"'
        Path("s.toml").write_text(f'{tables}\nreaders = ["a", "b"]\nsample = 3\n{question}')
        create_study("s.toml", name)
        assert len([*Path(name, "images").glob("*-heat-map.png")]) == count

    patients = sheet.drop(columns="slide").drop_duplicates()
    train("in", "model", patients, grades=[*GRADES], slides="slides")
    create_study("s.toml", "trays")
    Path("s.toml").write_text(Path("s.toml").read_text().replace("test_patient", "test"))
    with pytest.raises(InputError, match="label of 3 slides is only the diagnosis of the patient"):
        create_study("s.toml", "single")


@pytest.mark.parametrize("name", ["blend", "attention", "ensemble"])
def test_a_stored_slide_model_gives_stored_features_the_same_scores(tmp_path, name):
    shutil.unpack_archive(Path(__file__).with_name("slide-models-format-1.zip"), tmp_path)

    classifiers.predict(tmp_path / name, tmp_path / "features", tmp_path / "out")

    for table in ("slide_scores.csv", "slides/large/scores.csv"):
        stored = read(tmp_path / f"{name}-scores" / table)
        now = read(tmp_path / "out" / table)[stored.columns]
        pd.testing.assert_frame_equal(now, stored, atol=1e-3)
