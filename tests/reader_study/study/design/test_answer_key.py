"""Where each question's truth and advice come from."""

import pandas as pd
import pytest

from reader_study.study.creation import checked_inputs
from reader_study.study.design.review import review
from tests.reader_study.study.helpers import CLASSES, GRADES
from tiletrial_core.errors import InputError

NAMES = [f"00{number}" for number in range(1, 7)]
GRADE = {"name": "grade", "type": "grade", "options": GRADES}
KI67 = {"name": "ki67", "type": "number", "unit": "%", "min": 0, "max": 100}
TRUTHS = ["none", "mild", "severe", "none", "mild", "moderate"]
ADVICE = ["none", "none", "severe", "mild", "mild", "severe"]


@pytest.fixture
def setup_of(tmp_path):
    """The set-up from tables with these columns. No image is opened so far."""

    def read(*questions, cases=(), model=(), **settings):
        named = {"case": NAMES, "image": [f"{name}.png" for name in NAMES]}
        pd.DataFrame(named | dict(cases)).to_csv(tmp_path / "cases.csv", index=False)
        advice = {"case": NAMES, "seen": False} | dict(model or {"answer": ADVICE})
        pd.DataFrame(advice).to_csv(tmp_path / "model.csv", index=False)
        usual = {"cases": "cases.csv", "assistance": "model.csv", "readers": ["ann", "bob"]}
        usual |= {"medium": "picture", "questions": list(questions)}
        usual |= {"primary_question": questions[0]["name"]}
        return checked_inputs(usual | settings, tmp_path).setup

    return read


def known(setup, name, of="truths"):
    return [getattr(case, of).get(name) for case in sorted(setup.cases, key=lambda x: x.name)]


@pytest.mark.parametrize("column", ["Grade", "label", "truth"])
def test_one_question_needs_no_column_named(setup_of, column):
    setup = setup_of(GRADE, cases={column: TRUTHS})
    assert (known(setup, "grade"), known(setup, "grade", "suggestions")) == (TRUTHS, ADVICE)
    assert setup.primary_endpoint == "weighted_kappa"
    assert all(case.coded == {} for case in setup.cases)
    assert (
        f"Question grade: a grade, none < mild < moderate < severe; truth from column '{column}' "
        "of the case table; advice from column 'answer' of model.csv."
    ) in review(setup)


def test_a_reference_as_a_spreadsheet_saves_it(setup_of, tmp_path):
    lines = ["Ki-67 by panel;", "", "File;Ki-67 (%)", "1.png;12,5", "2.png;7 %", "3.png;0"]
    lines += ["4.png;pending", "5.png;100", "6.png;NA", "9.png;oops", "Mean;29,9"]
    (tmp_path / "ref.csv").write_text("\r\n".join(lines[2:]), "utf-8-sig")
    titled = [(line or ";").split(";") for line in lines]
    titled[2][0] = "Case No."
    pd.DataFrame(titled).to_excel(tmp_path / "ref.xlsx", header=False, index=False)
    for file in ("ref.csv", "ref.xlsx"):
        setup = setup_of(KI67 | {"truth": file}, model={"answer": range(6)})
        assert known(setup, "ki67") == [12.5, 7, 0, 100]
        assert "2 were unlabelled" in setup.notes[0]


def test_a_long_table_gives_each_question_its_own_advice(setup_of):
    model = {"case": NAMES * 2, "question": ["Grade"] * 6 + ["ki67"] * 6}
    model |= {"answer": [*ADVICE, 1, 2, 3, 4, 5, 6.5]}
    setup = setup_of(GRADE, KI67, cases={"grade": TRUTHS}, model=model)
    assert known(setup, "ki67", "suggestions") == [1, 2, 3, 4, 5, 6.5]
    assert (known(setup, "grade", "suggestions"), known(setup, "ki67")) == (ADVICE, [None] * 6)


def test_a_choice_gets_the_top_class_and_not_the_column_beside_the_scores(setup_of):
    choice = {"name": "diagnosis", "type": "choice", "options": CLASSES}
    model = {"score_normal": 0.2, "score_SCC": [0.7, 0.1] * 3, "score_other": [0.1, 0.7] * 3}
    truths = {"diagnosis": CLASSES * 2}
    setup = setup_of(choice, cases=truths, model=model | truths)
    assert known(setup, "diagnosis", "suggestions") == ["scc", "other"] * 3
    assert setup.primary_endpoint == "accuracy"


@pytest.mark.parametrize(
    "model", [{"score_scc": 0.8, "score_normal": 0.2}, {"score_scc": 0.8}, {"advice_sure": 0.8}]
)
def test_two_classes_have_one_scale_towards_the_positive(setup_of, model):
    sure = {"name": "sure", "type": "confidence"}
    setup = setup_of(sure, cases={"label": ["scc", "normal"] * 3}, model=model)
    assert setup.primary_question.answer_type.options == ["normal", "scc"]
    assert known(setup, "sure", "suggestions") == [80] * 6


def test_fractions_are_taken_for_percentages_only_when_stated(setup_of):
    tables = {"cases": {"ki67": [0.07, 0.2] * 3}, "model": {"answer": 5}}
    with pytest.raises(InputError, match="factor = 100"):
        setup_of(KI67, **tables)
    stated = KI67 | {"truth": {"column": "ki67", "factor": 100}}
    assert known(setup_of(stated, **tables), "ki67") == [7, 20] * 3


def test_a_sample_of_numbers_spans_their_range(setup_of):
    setup = setup_of(KI67, cases={"ki67": [90, 2, 40, 3, 80, 50]}, model={"answer": 5}, sample=3)
    assert sorted(known(setup, "ki67")) == [3, 50, 90]


def test_without_a_truth_readers_are_compared_with_each_other(setup_of):
    setup = setup_of(GRADE | {"truth": False}, practice=2)
    assert (setup.primary_endpoint, len(setup.counted_cases)) == ("agreement", 4)


@pytest.mark.parametrize(
    "names",
    [
        {"No.": range(1, 7), "Accession": NAMES[::-1]},
        {"Photo": [f"{name}.png" for name in NAMES[::-1]], "Accession": NAMES[::-1]},
    ],
)
def test_a_reference_names_its_cases_under_any_header(setup_of, tmp_path, names):
    pd.DataFrame(names | {"Grade": TRUTHS[::-1]}).to_csv(tmp_path / "ref.csv", index=False)
    assert known(setup_of(GRADE | {"truth": "ref.csv"}), "grade") == TRUTHS


@pytest.mark.parametrize(
    ("names", "message"),
    [
        ({"No.": range(1, 7)}, "no column that clearly names"),
        ({"Old": NAMES, "New": NAMES[::-1]}, "no column that clearly names"),
        ({"case": "C01", "image": "panel/images/C01.png", "reference_panel": ""}, "identified"),
    ],
)
def test_rows_are_never_matched_to_cases_by_a_guess(setup_of, tmp_path, names, message):
    pd.DataFrame(names | {"grade": TRUTHS}).to_csv(tmp_path / "ref.csv", index=False)
    with pytest.raises(InputError, match=message):
        setup_of(GRADE | {"truth": "ref.csv"})


def test_labels_of_0_and_1_are_no_truth_of_a_side_question(setup_of):
    unsure = {"name": "unsure", "type": "choice", "options": ["yes", "no"], "advice": False}
    setup = setup_of(
        GRADE, unsure, cases={"grade": TRUTHS, "label": [0, 1] * 3}, model={"advice_grade": ADVICE}
    )
    assert known(setup, "unsure") == [None] * 6


def test_a_true_class_rules_out_what_depends_on_its_scale(setup_of):
    sure = {"name": "sure", "type": "confidence"}
    grade = GRADE | {"when": {"question": "sure", "at_least": 50}, "otherwise": "none"}
    cases = {"label": ["normal", "scc", "scc"] * 2, "grade": ["", "mild", "severe", "", "", "mild"]}
    setup = setup_of(sure, grade, cases=cases, model={"score_scc": 0.8}, primary_question="grade")
    assert known(setup, "grade") == ["none", "mild", "severe", "none", "mild"]
    assert "no advice on the primary question, grade" in setup.weaknesses[0]


DIAGNOSIS = {"name": "diagnosis", "type": "choice", "options": ["benign", "scc"], "defer": "unfit"}
IF_SCC = GRADE | {"when": {"question": "diagnosis", "answers": "scc"}}
ELSE_NONE = IF_SCC | {"otherwise": "none"}
BOTH = {"diagnosis": ["benign", "scc", "scc"] * 2, "grade": ["", "mild", "severe"] * 2}
BOTH_ADVISED = {f"advice_{name}": cells for name, cells in BOTH.items()}


@pytest.mark.parametrize(
    ("grade", "settings", "message"),
    [
        (IF_SCC, {"primary_question": "grade"}, "compared on different cases"),
        (IF_SCC, {"primary_question": "grade", "primary_endpoint": "seconds"}, "different cases"),
        (IF_SCC, {"co_primary": ["grade:within_one"]}, "compared on different cases"),
        (ELSE_NONE, {"cases": BOTH | {"grade": "mild"}}, "'001', the reference of grade is mild"),
        (
            ELSE_NONE,
            {"model": BOTH_ADVISED | {"advice_diagnosis": "scc"}},
            "no advice on grade for case '001'.*'004'",
        ),
    ],
)
def test_what_would_spoil_a_dependent_question_is_refused(setup_of, grade, settings, message):
    with pytest.raises(InputError, match=message):
        setup_of(DIAGNOSIS, grade, **{"cases": BOTH, "model": BOTH_ADVISED} | settings)


def test_a_dependent_question_may_be_secondary_or_skipped_only_by_deferring(setup_of):
    tables = {"cases": BOTH, "model": BOTH_ADVISED}
    setup = setup_of(DIAGNOSIS, IF_SCC, secondary_endpoints=["grade:within_one"], **tables)
    assert known(setup, "grade") == [None, "mild", "severe"] * 2
    unless_unfit = GRADE | {"when": {"question": "diagnosis", "answers": ["benign", "scc"]}}
    tables = {"cases": BOTH | {"grade": TRUTHS}, "model": {"advice_grade": ADVICE}}
    setup = setup_of(DIAGNOSIS, unless_unfit, primary_question="grade", **tables)
    assert setup.primary_endpoint == "weighted_kappa"


def test_otherwise_gives_no_truth_to_a_question_without_one(setup_of):
    tables = {"cases": BOTH, "model": BOTH_ADVISED, "primary_question": "grade"}
    setup = setup_of(DIAGNOSIS, ELSE_NONE | {"truth": False}, **tables)
    assert (setup.primary_endpoint, known(setup, "grade")) == ("agreement", [None] * 6)


def test_a_broken_formula_is_not_an_empty_truth(setup_of, tmp_path):
    def setup_with(cell):
        table = pd.DataFrame({"case": NAMES, "grade": [*TRUTHS[:5], cell]})
        table.to_excel(tmp_path / "ref.xlsx", index=False, engine="openpyxl")  # As an error cell.
        return setup_of(GRADE | {"truth": "ref.xlsx"})

    with pytest.raises(InputError, match="row 7: 'grade' is '#REF!'"):
        setup_with("#REF!")
    assert "1 were unlabelled" in setup_with("#N/A").notes[0]


def test_the_review_counts_a_partial_truth_and_gives_a_precision(setup_of):
    cases = {"grade": TRUTHS, "ki67": [5, 9, "", "?", 30, 2]}
    setup = setup_of(GRADE, KI67, cases=cases, model={"advice_grade": ADVICE})
    text = " ".join(review(setup))
    assert "'ki67' of the case table, for 4 of 6 cases; no advice" in text
    assert "for the difference in weighted kappa" in text
    cut = KI67 | {"cutoff": 20}
    setup = setup_of(cut, cases=cases, model={"answer": 5}, primary_endpoint="sensitivity")
    assert "Expect no interval" in " ".join(review(setup))  # One case is positive.


def test_a_labelling_study_does_not_hand_on_an_earlier_reference(setup_of):
    cases = {"old": ["a", "b"] * 3, "old_basis": ["agreed", "median"] * 3, "site": ["c", "d"] * 3}
    labelling = {"design": "labelling", "reference": "median", "assistance": None}
    assert set(setup_of(GRADE, cases=cases, **labelling).cases[0].coded) == {"site"}


TILES = {"slide": list("aabbcc"), "x": range(6), "grade": ["none"] * 4 + ["mild"] * 2}


@pytest.mark.parametrize(
    ("question", "settings", "message"),
    [
        (GRADE, {"cases": {"Panel": TRUTHS}}, "say where the truth of grade is.*Panel"),
        (GRADE, {"cases": {"grade": [*TRUTHS[:5], "sever"]}}, "row 7: 'grade' is 'sever'"),
        (GRADE, {"cases": {"label": CLASSES * 2}}, "If 'label' is not the truth of grade"),
        (GRADE, {"cases": TILES}, "uniform_slides = true"),
        (KI67, {"cases": {"ki67": [5, 999] * 3}}, "row 3: 'ki67' is '999'"),
        (GRADE | {"truth": "Gleason"}, {}, "no column 'Gleason'"),
        (GRADE | {"truth": "../ref.csv"}, {}, "lies outside"),
        (GRADE | {"advice": "grade"}, {}, "is its truth"),
        (GRADE, {"model": {"grade": TRUTHS}}, "equals the truth of grade in every case"),
        (GRADE, {"model": {"answer": [*ADVICE[:5], ""]}}, "no advice on grade for case '006'"),
        (GRADE, {"model": {"other": 1}}, "would see nothing of the model"),
        (GRADE, {"model": {"answer": ADVICE, "seen": [0, 1] * 3}}, "marked 'seen'"),
        (GRADE | {"advice": "ai"}, {"cases": {"grade": TRUTHS, "ai": ADVICE}}, "no 'seen' value"),
        (
            GRADE,
            {"model": {"case": [*NAMES, "001"], "answer": [*ADVICE, "mild"]}},
            "another 'answer' in row 2",
        ),
        (GRADE | {"truth": False}, {"model": {"grade": TRUTHS}}, "that column of the case table"),
        (GRADE, {"model": {"grade": ""}}, "no advice on grade for case '001'"),
        (GRADE, {"design": "sequential", "primary_endpoint": "seconds"}, "only a second look"),
        (GRADE | {"truth": False}, {"readers": ["ann"]}, "list two or more"),
        (GRADE, {"primary_endpoint": "auc"}, "among: weighted_kappa"),
        (GRADE, {"margin": 5}, "must be less than 1"),
        (GRADE, {"co_primary": ["weighted kappa"]}, "is the primary endpoint"),
        (GRADE, {"reference_panel": ["Dr. Ann"]}, "'ann' helped to make"),
    ],
)
def test_what_would_spoil_a_study_is_refused(setup_of, question, settings, message):
    with pytest.raises(InputError, match=message):
        setup_of(question, **{"cases": {"grade": TRUTHS}} | settings)


def test_two_confidences_cannot_share_one_score(setup_of):
    one, other = ({"name": x, "type": "confidence", "options": ["no", "yes"]} for x in "ab")
    with pytest.raises(InputError, match="a and b would show the same advice"):
        setup_of(one, other, cases={"a": [0, 1] * 3, "b": [1, 0] * 3}, model={"score_yes": 0.5})


def test_endpoints_are_frozen_in_our_spelling_and_their_own_unit(setup_of):
    setup = setup_of(
        KI67 | {"advice": "ai"},
        GRADE | {"defer": "IHC", "advice": False},
        cases={"ki67": range(6)},
        model={"ai": 5},
        margin=2.5,
        co_primary={"Seconds": 0, "Grade:Deferred": 0.05},
    )
    assert (setup.primary_endpoint, setup.protocol.margin) == ("absolute_error", 2.5)
    assert setup.protocol.co_primary == {"seconds": 0, "grade:deferred": 0.05}
