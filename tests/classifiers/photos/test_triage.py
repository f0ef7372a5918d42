import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest

from classifiers.metadata import describe, encode
from classifiers.recipe import Decisions
from classifiers.reports.triage import paired_tests
from classifiers.tasks import TASKS, mapped
from classifiers.triage import Triage, patient_scores, threshold_for, watched_classes
from tiletrial_core.errors import InputError


def triage(validation, test, **columns):
    """From (is ill, score) pairs."""
    ill, scores = np.array([*validation, *test]).T
    folds = pd.DataFrame(
        {
            "split": "final",
            "part": ["validation"] * len(validation) + ["test"] * len(test),
            "group": np.arange(len(ill)),
            "truth": np.where(ill, "ill", "normal"),
            "score_ill": scores,
        }
        | columns
    )
    return Triage(folds, ("ill", "normal"), Decisions())


VALIDATION = [(1, score / 10) for score in range(1, 11)] + [(0, 0.15)]


@given(st.lists(st.integers(0, 20), min_size=1, max_size=40), st.sampled_from([0.5, 0.9, 1]))
def test_the_threshold_is_the_highest_that_is_sensitive_enough(scores, wanted):
    scores = np.array(scores)
    limit = threshold_for(wanted, np.r_[np.ones(len(scores), bool), False], np.r_[scores, 7.5])
    assert np.mean(scores >= limit) >= wanted > np.mean(scores > limit)


def test_figures_at_the_validation_threshold_match_a_hand_count():
    test = [(1, 0.9)] * 6 + [(1, 0.19)] * 2 + [(0, 0.2)] * 3 + [(0, 0.1)] * 9
    own = triage(VALIDATION, test)
    assert own.thresholds()["ill"].image == 0.2
    figures = own.calls("ill", "image").figures()
    assert {name: each.estimate for name, each in figures.items()} == pytest.approx(
        {
            "AUC": 90 / 96,
            "Sensitivity": 6 / 8,
            "Specificity": 9 / 12,
            "PPV": 6 / 9,
            "NPV": 9 / 11,
            "F1": 12 / 17,
            "Balanced accuracy": 0.75,
        }
    )
    assert all(each.low < each.estimate < each.high for each in figures.values())


def test_a_flawless_sensitivity_still_has_an_interval():
    found = triage(VALIDATION, [(1, 0.9)] * 8 + [(0, 0.5), (0, 0)]).calls("ill", "image").figures()
    assert found["Sensitivity"].low == pytest.approx(binomtest(8, 8).proportion_ci().low)


def test_without_positive_validation_cases_there_is_no_threshold():
    own = triage([(0, 0.3)], [(1, 0.9), (0, 0.1)])
    assert own.thresholds() == {}
    assert np.isnan(own.calls("ill", "image").figures()["Sensitivity"].estimate)


def test_patients_have_a_threshold_of_their_own():
    names = list("aabbccdd")
    own = triage(
        [(1, 0.2), (1, 0.8), (0, 0.1), (0, 0.3)],
        [(1, 0.9), (0, 0.3), (0, 0.1), (0, 0.7)],
        patient=names,
        group=names,
    )
    assert (own.thresholds()["ill"].image, own.thresholds()["ill"].patient) == (0.2, 0.5)
    rows = own.calls("ill", "patient").rows[["positive", "score", "called"]]
    assert rows.to_numpy(float) == pytest.approx(np.array([[1, 0.6, 1], [0, 0.4, 0]]))


def test_a_patients_score_is_the_mean_and_their_truth_the_grave_one():
    scores = pd.DataFrame(
        {
            "patient": ["007", "007", "8", "", ""],
            "slide": ["a", "b", "c", "d", ""],
            "truth": ["normal", "scc", "normal", "", "scc"],
            "score_scc": [0.2, 0.6, 0.1, 0.3, 0.9],
            "seen": [False, True, False, False, False],
        }
    ).assign(reader="m", arm="standalone", kind="model")
    found = patient_scores(scores, ["scc"])[["case", "truth", "score_scc", "seen", "images"]]
    assert found.to_numpy().tolist() == [
        ["007", "scc", 0.4, True, 2],
        ["8", "normal", 0.1, False, 1],
        ["d", "", 0.3, False, 1],
    ]


def test_paired_tests_give_procs_p_and_are_corrected_together(shared_data):
    table = pd.read_csv(shared_data / "ratings/asah.csv")
    ill = table["truth"].astype(str).str.lower().isin(["1", "poor"])
    models = {}
    for marker in ("s100b", "wfns", "ndka"):
        pairs = list(zip(ill, table[marker], strict=True))
        models[marker] = triage(pairs, pairs)
    delong, mcnemar, *rest = paired_tests(models)
    assert len(rest) == 4
    assert (delong["p"], delong["bonferroni_p"]) == pytest.approx(
        (0.027176, 6 * 0.027176), abs=1e-5
    )
    one, other = (models[name].calls("ill", "image").right for name in ("s100b", "wfns"))
    assert mcnemar["p"] == pytest.approx(binomtest(sum(one & ~other), sum(one != other)).pvalue)


@pytest.mark.parametrize(
    ("classes", "watched"),
    [
        (("Benign", "Malignant"), ["Malignant"]),
        (("cancer", "not cancer"), ["cancer"]),
        (("normal", "other", "scc"), ["scc"]),
        (("a", "b"), ["a", "b"]),
    ],
)
def test_the_watched_classes_follow_from_their_names(classes, watched):
    assert watched_classes(classes, Decisions()) == watched
    assert watched_classes(classes, Decisions(positive=[classes[0].upper()])) == [classes[0]]


@pytest.mark.parametrize(
    "labels", [["Normal mucosa", "benign", "Mimic_cancer", "OSCC"], list("1234")]
)
def test_the_two_tasks_map_the_four_labels(labels):
    cases = pd.DataFrame({"case": list("abcd"), "label": labels})
    assert mapped(cases, TASKS["cancer"])["label"].tolist() == ["not cancer"] * 3 + ["cancer"]
    suspicious = mapped(cases, TASKS["suspicious"])
    assert (suspicious["label"] == "suspicious").tolist() == [False, False, True, True]
    assert suspicious["original_label"].tolist() == labels
    with pytest.raises(InputError, match=r"t\.csv: case 'a' has the label 'wart'"):
        mapped(cases.assign(label="wart"), TASKS["cancer"], "t.csv")


def test_metadata_is_encoded_as_in_training():
    ages = [str(age) for age in range(40, 60)]
    training = pd.DataFrame({"Lesion type": ["Ulcer", "mass", "ulcer", ""] * 5, "age": ages})
    columns = describe(training, ["lesion_type", "age"], "t.csv")
    new = pd.DataFrame({"case": ["a", "b"], "lesion-type": ["MASS", "NA"], "Age": ["49,5", ""]})
    assert encode(new, columns, "n.csv").tolist() == [[0, 1, 0], [0, 0, 0]]
    with pytest.raises(InputError, match=r"has lesion_type 'cyst'\. The model knows Ulcer, mass"):
        encode(new.assign(**{"lesion-type": "cyst"}), columns, "n.csv")
    with pytest.raises(InputError, match=r"n\.csv has no column 'age'"):
        encode(new.drop(columns="Age"), columns, "n.csv")
    for dirty in ("about 50", "inf"):
        table = training.assign(case="c", age=[dirty, *ages[1:]])
        with pytest.raises(InputError, match=f"has age '{dirty}'"):
            encode(table, describe(table, ["age"], "t.csv"), "t.csv")
    with pytest.raises(InputError, match="would give the answer away"):
        describe(training, ["Label"], "t.csv")
