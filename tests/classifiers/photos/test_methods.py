"""The recipes for photographs, from `train` to `predict`, `ensemble` and a reader study."""

from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from skimage import data

import classifiers
import reader_study
from classifiers import load_model, load_recipe
from classifiers.images.photographs import resized
from classifiers.images.samples import oriented
from classifiers.models.card import Threshold
from classifiers.photos.consultation import PhotoModel
from classifiers.photos.lesions import learner
from classifiers.photos.patient_report import report_files
from reader_study.study import create_study
from tests.classifiers.photos.photographs import (
    RED,
    SECRET,
    SMALL,
    mouth,
    phone_file,
    write_photographs,
)
from tests.classifiers.samples import probabilities, read, write_slide
from tiletrial_core.cases import read_cases
from tiletrial_core.errors import InputError

LESIONS = load_recipe("lesion-features").changed(network={"size": 64}, split={"folds": 3})


def shortened(recipe, **training):
    network = {"model": "tiny", "size": 32}
    training = {"batch_size": 8, "precision": "float32", **training}
    return load_recipe(recipe).changed(network=network, training=training, compare={"models": []})


@pytest.fixture(scope="module")
def classical(photo_cases, tmp_path_factory):
    return classifiers.train(photo_cases, tmp_path_factory.mktemp("svm"), LESIONS)


@pytest.fixture(scope="module")
def new_photographs(tmp_path_factory):
    """One patient's red spot: as a sideways HEIC, a dark JPEG in portrait, and as in training."""
    folder, random = tmp_path_factory.mktemp("new"), np.random.default_rng(5)
    spot = mouth(random, 256, 192, RED, (0.35, 0.3))
    (folder / "a.HEIC").write_bytes(phone_file(np.rot90(spot), "HEIF", orientation=6))
    (folder / "b.jpg").write_bytes(phone_file(mouth(random, 96, 200, RED) // 4))
    (folder / "c.jpg").write_bytes(phone_file(mouth(random, spot=RED)))
    rows = "case,image,patient\na,a.HEIC,new\nb,b.jpg,new\nc,c.jpg,new\n"
    (folder / "cases.csv").write_text(rows)
    return folder


def test_training_reports_patients_thresholds_sites_and_quality(photo_model):
    folder = photo_model.folder
    assert photo_model.metrics["auc"].estimate > 0.95
    patients = read(folder / "test_patient_scores.csv").set_index("case")["score_malignant"]
    usable = read(folder / "test_scores.csv").query("~unfamiliar")
    highest = usable.groupby("patient")["score_malignant"].max()
    assert patients.dropna().to_dict() == pytest.approx(highest.to_dict())
    assert reader_study.analyze(folder / "test_patient_scores.csv").to_dict()["endpoints"]["auc"]

    folds = read(folder / "folds.csv").query("split == 'final' and truth == 'malignant'")
    assert set(folds["part"]) == {"validation"}
    threshold = load_model(folder).card.thresholds["malignant"].image
    assert np.mean(folds["score_malignant"] >= threshold) == pytest.approx(17 / 18)
    page = (folder / "report.html").read_text()
    for words in ("90% sensitivity", "Patients by Site", "Palate", "NPV", "Quality", "Evidence"):
        assert words in page
    assert len(read(folder / "quality.csv")) == 36
    assert not any("image size" in caution for caution in photo_model.cautions)


def test_tiles_get_patient_scores_and_thresholds_too(frozen):
    assert len(read(frozen.folder / "test_patient_scores.csv")) == 9
    assert list(load_model(frozen.folder).card.thresholds) == ["scc"]
    assert "scc against the rest" in (frozen.folder / "report.html").read_text()


def test_predict_scores_explains_and_checks_a_phones_files(photo_model, new_photographs, tmp_path):
    result = classifiers.predict(photo_model.folder, new_photographs, tmp_path, explain=True)
    scores = read(result.scores)
    assert scores["score_malignant"][0] > 0.5
    assert "too dark" in read(tmp_path / "quality.csv")["problems"][1]
    assert "take again" in result.summary()
    referrals = read(tmp_path / "referrals.csv")
    assert referrals["level"].tolist() == ["image"] * 3 + ["patient"]
    assert referrals["score"][3] == scores["score_malignant"][2]
    assert referrals["refer"].isna().tolist()[1:] == [True, False, False]

    # The picture lies on the whole upright photograph, and its green on the spot.
    picture = np.asarray(Image.open(tmp_path / scores["explanation"][0])).astype(int)
    assert picture.shape == (192, 256, 3)
    greenest = np.unravel_index((picture[..., 1] - picture[..., 0]).argmax(), (192, 256))
    assert np.hypot(*np.subtract(greenest, (58, 90))) < 45

    files = [(path.name, path.read_bytes()) for path in sorted(new_photographs.glob("[abc].*"))]
    readings = PhotoModel(photo_model.folder).consult(files * 2).readings
    assert np.array([x.probabilities for x in readings]) == pytest.approx(
        probabilities(scores), abs=1e-5
    )


def test_the_most_suspicious_usable_photograph_decides(photo_model):
    random, model = np.random.default_rng(7), PhotoModel(photo_model.folder)
    *normal, lesion = [("", phone_file(mouth(random, spot=x))) for x in (None, None, None, RED)]
    dark = "dark", phone_file(mouth(random, spot=RED) // 4)
    unusable = [dark, ("cat", phone_file(data.chelsea())), ("notes", b"no picture")]
    for files in (normal, [lesion], [*normal, lesion]):
        alone, among = model.consult(files), model.consult([*unusable, *files])
        assert among.probabilities == alone.probabilities
        assert among.probabilities["malignant"] == max(x.probabilities[1] for x in alone.readings)
    assert among.tables["patient"].to_dict("records") == [among.probabilities]
    assert "too dark" in among._repr_html_()
    assert "at or above the referral" in report_files(among)["report.html"].decode()

    nothing = model.consult(unusable)
    assert [reading.left_out for reading in nothing.readings] == ["too dark", "unfamiliar"]
    assert nothing.probabilities == {}
    page = report_files(nothing)["report.html"].decode()
    assert "No result" in page
    assert "referral threshold" not in page


def test_the_patients_report_says_when_the_mean_hides_one_photograph(photo_model):
    random = np.random.default_rng(7)
    files = [("", phone_file(mouth(random, spot=spot))) for spot in (None, None, RED, None)]
    consultation = PhotoModel(photo_model.folder).consult(files)
    limits = {"malignant": Threshold(image=0.5, patient=0.5, rule="mean")}
    page = report_files(
        replace(consultation, members=replace(consultation.members, thresholds=limits))
    )["report.html"].decode()
    assert "below the referral threshold of 50%" in page
    assert page.count("alone reaches") == page.count("Photograph 3 alone reaches") == 1


def test_scores_assist_a_study_and_no_metadata_gets_that_far(photo_model, tmp_path):
    protocol = {
        "cases": str(photo_model.folder / "test_cases.csv"),
        "assistance": str(photo_model.folder / "test_scores.csv"),
        "readers": ["r1", "r2"],
    }
    create_study(protocol, tmp_path)
    written = [x for x in (*tmp_path.rglob("*"), *photo_model.folder.rglob("*")) if x.is_file()]
    pictures = [path for path in written if path.suffix in (".png", ".jpg")]
    assert len(pictures) >= 3 * 36
    assert not any(Image.open(path).getexif() for path in pictures)
    assert not any(SECRET.encode() in path.read_bytes() for path in written)


def test_size_alone_is_warned_of_and_not_learned(tmp_path):
    random = np.random.default_rng(0)
    for number in range(60):
        label, side = (("benign", 160), ("malignant", 24))[number % 2]
        scene = np.clip(mouth(random, 160, 160) + random.normal(0, 20, (160, 160, 1)), 0, 255)
        (tmp_path / label).mkdir(exist_ok=True)
        Image.fromarray(resized(scene.astype(np.uint8), side, side)).save(
            tmp_path / label / f"{number}.png"
        )
    cases = read_cases(tmp_path).assign(patient=range(60))
    result = classifiers.train(cases, tmp_path / "levelled", SMALL)
    assert any("Shortcut" in text and "image size (AUC 1.00)" in text for text in result.cautions)
    assert "image size (AUC 1.00)" in (result.folder / "report.html").read_text()
    assert result.metrics["auc"].estimate < 0.7
    unguarded = classifiers.train(cases, tmp_path / "sharp", SMALL.changed(photo={"detail": 48}))
    assert unguarded.metrics["auc"].estimate > 0.85


def test_a_classical_model_shows_its_outlines_and_holds_no_pickle(
    classical, new_photographs, tmp_path
):
    assert classical.metrics["auc"].estimate > 0.95
    assert len(load_model(classical.folder).head.basis.columns) == 19
    kinds = {path.suffix for path in classical.folder.iterdir()}
    assert kinds <= {".json", ".safetensors", ".csv", ".html", ""}
    assert "The outlines" in (classical.folder / "report.html").read_text()
    scores = read(
        classifiers.predict(classical.folder, new_photographs, tmp_path, explain=True).scores
    )
    picture = np.asarray(Image.open(tmp_path / scores["explanation"][0]))
    assert np.argwhere((picture == (0, 230, 118)).all(axis=2)).mean(axis=0) == pytest.approx(
        (58, 90), abs=5
    )


def test_features_are_selected_inside_each_fold(photo_cases, tmp_path, monkeypatch):
    sizes, select = [], learner.mrmr
    monkeypatch.setattr(learner, "mrmr", lambda x, *rest: sizes.append(len(x)) or select(x, *rest))
    classifiers.train(photo_cases, tmp_path, LESIONS, model="knn")
    # Five inner fits and one on all development cases, for three folds and the saved model.
    assert sizes[5::6] == [24, 24, 24, 36]
    assert max(sizes[:5]) < 24


def test_compare_ranks_the_four_classical_models(photo_cases, tmp_path):
    runs = classifiers.compare(photo_cases, tmp_path, LESIONS).ranking.runs
    assert set(runs["variant"]) == {"svm", "knn", "naive-bayes", "ann"}
    assert runs["auc"].min() > 0.9


def test_compare_runs_the_papers_ablations(photo_cases, tmp_path):
    recipe = shortened("smartphone-hrnet", epochs=1)
    ranking = classifiers.compare(photo_cases, tmp_path, recipe).ranking
    assert set(ranking.runs["variant"]) == {"tiny sgdm steps", *recipe.compare.ablations}
    assert ranking.runs["validation_loss"].nunique() >= 3


def test_the_lesion_network_trains_and_joins_an_ensemble(photo_cases, tmp_path):
    recipe = shortened("lesion-cnn", epochs=4, learning_rate=0.05)
    result = classifiers.train(photo_cases, tmp_path / "cnn", recipe, explain=True)
    assert result.metrics["auc"].estimate > 0.9
    assert "The outlines" in (result.folder / "report.html").read_text()
    # The frozen model validates on more cases than the network does.
    other = classifiers.train(photo_cases, tmp_path / "frozen", SMALL, folds=1)
    both = classifiers.ensemble([other.folder, result.folder], tmp_path / "both")
    assert "AUC is 1.000" in both.finding
    assert PhotoModel(both.folder).members.thresholds["malignant"].patient > 0.5


@pytest.mark.parametrize("call", [classifiers.train, classifiers.compare])
def test_no_model_is_tested_on_patients_that_its_parent_has_met(
    call, photo_model, photo_cases, tmp_path
):
    recipe = shortened("photo-triage").changed(network={"model": str(photo_model.folder)})

    with pytest.raises(InputError, match=r"was trained on .* test cases, such as 'c\d+'"):
        call(photo_cases, tmp_path / "out", recipe)


def test_triage_learns_from_metadata_and_inherits_what_its_parent_saw(
    photo_model, photo_cases, tmp_path
):
    # The label follows the lesion type, and not the pictures.
    cases = read_cases(write_photographs(tmp_path, seed=1))
    kinds = cases["patient"].astype(int) // 2 % 4
    cases["patient"] = "new " + cases["patient"]
    cases["label"] = np.array(["Normal", "benign", "mimic", "OSCC"])[kinds]
    cases["Lesion type"] = np.array(["none", "mass", "ulcer", "ulcer"])[kinds]
    recipe = shortened("photo-triage", epochs=8, learning_rate=0.01)
    options = {"task": "suspicious", "metadata": ["lesion_type"], "explain": True}
    result = classifiers.train(
        cases, tmp_path / "m", recipe, model=str(photo_model.folder), **options
    )
    assert result.classes == ("not suspicious", "suspicious")
    assert result.metrics["auc"].estimate == 1
    assert not result.scores["seen"].any()
    earlier = read_cases(photo_cases).assign(lesion_type="mass", label="")
    assert read(classifiers.predict(result.folder, earlier, tmp_path / "e").scores)["seen"].all()

    again = read(classifiers.predict(result.folder, cases, tmp_path / "p").scores).set_index("case")
    tested = again.loc[result.scores["case"]]
    assert probabilities(tested) == pytest.approx(probabilities(result.scores), abs=1e-5)
    assert tested["truth"].tolist() == result.scores["truth"].tolist()
    with pytest.raises(InputError, match="no column 'lesion_type'"):
        classifiers.predict(result.folder, photo_cases, tmp_path / "p")

    # Test-time averaging makes a photograph and its mirror image one.
    pixels, model = (
        mouth(np.random.default_rng(3), 96, 96, RED, (0.3, 0.5)),
        PhotoModel(result.folder),
    )
    files = [("a", phone_file(x, "PNG")) for x in (pixels, oriented(pixels, 6))]
    one, other = model.consult(files, {"lesion_type": "Ulcer"}).readings
    assert one.probabilities == pytest.approx(other.probabilities, abs=1e-4)
    assert (
        one.probabilities[1]
        > model.consult(files, {"lesion_type": "mass"}).probabilities["suspicious"]
    )


def test_an_ensemble_is_the_mean_and_predicts(
    photo_model, classical, new_photographs, tmp_path, tiletrial
):
    both = [photo_model, classical]
    said = tiletrial("ensemble", *(each.folder for each in both), "-o", tmp_path / "e").stdout
    assert "ensemble's AUC" in said
    scores = read(tmp_path / "e/test_scores.csv")
    assert probabilities(scores) == pytest.approx(
        np.mean([probabilities(x.scores) for x in both], axis=0)
    )
    assert (tmp_path / "e" / scores["explanation"][0]).exists()
    assert read(tmp_path / "e/tests.csv")["test"].tolist() == ["DeLong", "McNemar"] * 3

    def predicted(folder):
        return probabilities(
            read(classifiers.predict(folder, new_photographs, tmp_path / "p").scores)
        )

    mean = np.mean([predicted(each.folder) for each in both], axis=0)
    assert predicted(tmp_path / "e") == pytest.approx(mean)
    upload = [("a.HEIC", (new_photographs / "a.HEIC").read_bytes())]
    assert PhotoModel(tmp_path / "e").consult(upload).readings[0].probabilities == pytest.approx(
        mean[0], abs=1e-5
    )


def test_models_of_other_splits_make_no_ensemble(photo_model, photo_cases, tmp_path):
    other = classifiers.train(photo_cases, tmp_path / "m", SMALL, seed=1)
    with pytest.raises(InputError, match="same --folds, --seed"):
        classifiers.ensemble([photo_model.folder, other.folder], tmp_path / "e")
    with pytest.raises(InputError, match="from 2 to 20 different"):
        classifiers.ensemble([other.folder, other.folder], tmp_path / "e")


def test_photographs_and_slides_are_not_mixed_up(photo_model, frozen, tmp_path):
    with pytest.raises(InputError, match="takes images, not slides"):
        classifiers.predict(photo_model.folder, write_slide(tmp_path / "a.svs"), tmp_path / "p")
    with pytest.raises(InputError, match="not trained with a recipe for photographs"):
        PhotoModel(frozen.folder)


@pytest.mark.parametrize(
    ("recipe", "changes", "message"),
    [
        ("photo", {"metadata": ["site"]}, "fused only in fine-tuning"),
        ("photo", {"task": "worrying"}, "cancer or suspicious"),
        ("photo", {"task": {"a": ["x"], "b": ["X"]}}, "one label to two classes"),
        ("lesion-features", {"network": {"model": "cnn43"}}, "--recipe lesion-cnn"),
        ("smartphone-hrnet", {"photo": {"crop": 0.9}}, "crop of 0.82 or less"),
    ],
)
def test_settings_that_do_not_go_together_are_explained(recipe, changes, message):
    with pytest.raises(InputError, match=message):
        load_recipe(recipe).changed(**changes)
