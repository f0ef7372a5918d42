"""Sheets and folders as labs bring them."""

import shutil

import numpy as np
import pandas as pd
import pytest

import classifiers
from classifiers.data.grades import grade_order
from classifiers.inference.slides.labelled import load_slides
from classifiers.options import FitOptions
from reader_study import create_study
from reader_study.study import open_study
from tests.classifiers.features import foreign
from tests.classifiers.samples import read
from tests.classifiers.slides.cohorts import SMALL, bag, write_bag, write_biopsies, write_cohort
from tiletrial_core.errors import InputError


def load(folder, sheet, recipe=SMALL):
    return load_slides(folder, recipe, FitOptions(sheet=sheet))


def named(folder, names):
    for seed, name in enumerate(names):
        write_bag(folder / f"{name}.h5", bag(np.random.default_rng(seed)))


@pytest.mark.parametrize(("columns", "name"), [([], "lost-0"), (["slide"], "lost")])
def test_rows_that_have_no_slide_are_named(cohort, columns, name):
    lost = cohort.sheet[:1].assign(slide="lost-0", patient="lost")
    whole = cohort.sheet.drop(columns=columns).drop_duplicates()

    (caution, *_) = load(cohort.folder, pd.concat([whole, lost[whole.columns]])).cautions

    assert f"for 1 of the sheet's {len(whole) + 1} rows ({name})" in caution
    assert not any("No slide" in each for each in load(cohort.folder, whole).cautions)


def test_an_unlabelled_slide_is_not_read(cohort, tmp_path):
    shutil.copytree(cohort.folder, tmp_path / "in")
    foreign.trident(tmp_path / "in/odd.h5", "another encoder")

    slides = load(tmp_path / "in", pd.concat([cohort.sheet, pd.DataFrame({"slide": ["odd"]})]))

    assert (len(slides.files), slides.dataset.unlabelled) == (24, 1)


def test_numbers_in_a_column_of_grades_are_grades(cohort):
    sheet = cohort.sheet.drop(columns="label").assign(**{"ISUP grade": ["0", "1.0", "2", "1"] * 6})

    dataset = load(cohort.folder, sheet, SMALL.changed(label="ISUP grade")).dataset

    assert (dataset.classes, dataset.ordered) == (("0", "1", "2"), True)
    assert grade_order(["1", "2", "9"], (), "the sheet", "grade") == ()
    assert grade_order(["1", "2", "3"], (), "the sheet", "subtype") == ()


def test_patients_are_found_in_tcga_barcodes_and_in_any_spelling(tmp_path):
    names = [f"TCGA-CR-{case}-01Z-00-DX{n}" for case in ("7395", "A6UA") for n in (1, 2)]
    named(tmp_path / "tcga", names)
    named(tmp_path / "own", ["007-A", "007-B", "070-A"])

    tcga = load(tmp_path / "tcga", pd.DataFrame({"slide": names, "label": [*"aabb"]})).dataset
    own = load(tmp_path / "own", pd.DataFrame({"patient": [7, 70], "label": [*"ab"]})).dataset

    assert tcga.cases["patient"].tolist() == ["TCGA-CR-7395"] * 2 + ["TCGA-CR-A6UA"] * 2
    assert own.cases["label"].tolist() == [*"aab"]


def test_a_case_table_is_a_sheet_whose_cases_are_not_taken_for_patients(cohort):
    slides = cohort.sheet["slide"]
    table = cohort.sheet[["label"]].assign(case=slides, image="/scans/" + slides + ".svs")

    dataset = load(cohort.folder, table.assign(reference_panel="x")).dataset

    assert (dataset.unit, set(dataset.cases["reference_panel"])) == ("slide", {"x"})


def test_a_labelling_studys_export_labels_the_original_slides(tmp_path):
    biopsies = write_biopsies(tmp_path / "slides", 2)
    protocol = 'design = "labelling"\ncases = "slides"\nclasses = ["benign", "carcinoma"]'
    (tmp_path / "panel.toml").write_text(
        f'{protocol}\nreaders = ["a", "b"]\nreference = "majority"'
    )
    create_study(tmp_path / "panel.toml", tmp_path / "panel")
    study = open_study(tmp_path / "panel")
    for room in map(study.room, "ab"):
        while due := room.due():
            room.answer(due[0], biopsies.set_index("slide")["label"][due[1].case.name])
    study.close()
    study.export(tmp_path / "reference.csv", "identified")

    recipe = SMALL.with_model("tiny")
    cases = load(tmp_path / "slides", tmp_path / "reference.csv", recipe).dataset.cases

    assert cases[["slide", "label"]].equals(biopsies[["slide", "label"]])
    assert set(cases["reference_panel"]) == set(read(tmp_path / "reference.csv")["reference_panel"])


def test_a_message_names_the_file_and_its_rows(cohort, tmp_path):
    sheet = pd.concat([cohort.sheet, cohort.sheet[:1]]).rename(columns={"label": "Diagnosis"})
    (tmp_path / "lab.csv").write_text("Biopsies\n" + sheet.to_csv(index=False))

    with pytest.raises(InputError, match=r"lab.csv, row 3 and .*lab.csv, row 27"):
        load(cohort.folder, tmp_path / "lab.csv")


def test_a_hospital_is_a_site(cohort):
    sheet = cohort.sheet.rename(columns={"site": "Hospital"})

    dataset = load(cohort.folder, sheet, SMALL.changed(split={"by": "site"})).dataset

    assert dataset.sites.tolist() == pd.factorize(sheet["Hospital"])[0].tolist()


def test_features_of_two_encoders_ask_for_one_folder(cohort, tmp_path):
    for encoder in ("uni_v1", "conch_v15"):
        foreign.trident(tmp_path / f"20x_256px/features_{encoder}/s00-0.h5", encoder)

    with pytest.raises(InputError, match=r"Give one of their folders: .*features_conch_v15"):
        load(tmp_path, cohort.sheet)


def test_predict_takes_a_sheet_of_patients_and_names_those_without_slides(learned, tmp_path):
    sheet = write_cohort(tmp_path / "in", count=4, seed=1, prefix="new")
    patients = sheet[["patient", "label"]].drop_duplicates()

    classifiers.predict(
        learned.folder, tmp_path / "in", tmp_path / "a", sheet=patients[["patient"]]
    )
    patients.loc[9] = "lost", "benign"
    result = classifiers.predict(learned.folder, tmp_path / "in", tmp_path / "b", sheet=patients)

    assert read(tmp_path / "a/slide_scores.csv")["patient"].tolist() == sheet["patient"].tolist()
    assert "1 of the sheet's 3 rows (lost)" in result.report.read_text().replace("&#39;", "'")
