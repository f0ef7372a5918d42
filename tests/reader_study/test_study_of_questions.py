"""A study of several questions, read by simulated readers and amended, as a report."""

import pytest

from reader_study import analyze, power
from reader_study.report.sections.methods import methods_text
from reader_study.simulated_readers import simulate_readers
from tests.reader_study.study.helpers import GRADES, make_asking_study
from tiletrial_core.errors import InputError


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    study = make_asking_study(
        tmp_path_factory.mktemp("asking"),
        simulated=True,
        design="sequential",
        readers=["ann", "bob", "cy"],
        co_primary={"ki67:absolute_error": 5},
        reference_panel=["ann"],
        panel_may_read=True,
    )
    study.amend("Folded tissue", exclude_case=[study.setup.counted_cases[0].code])
    simulate_readers(study)
    study.close()
    case = study.setup.counted_cases[0].code
    study.amend("Counted again", correct_label={case: "88"}, question="ki67")
    return study


@pytest.fixture(scope="module")
def result(study):
    return analyze(study.folder)


def test_every_question_is_analysed_as_amended(study, result):
    values, asked = result.values, {x.name: x.ratings for x in study.results().questions}
    others = values["other_questions"]
    assert (values["question"]["name"], values["design"]["cases"]) == ("grade", 11)
    leading = {name: each["primary_endpoint"] for name, each in others.items()}
    assert leading == {"diagnosis": "accuracy", "ki67": "absolute_error", "invasion": "auc"}
    assert list(values["co_primary"]) == ["weighted_kappa", "ki67:absolute_error"]
    ki67 = asked["ki67"].query("arm == 'aided'").dropna(subset="answer")
    error = (ki67["answer"] - ki67["truth"]).abs().groupby(ki67["reader"]).mean().mean()
    assert 88 in set(ki67["truth"])
    found = values["endpoints"]["ki67:absolute_error"]["arms"]["aided"]["estimate"]
    assert found == pytest.approx(error)
    deferred = (asked["diagnosis"]["answer"] == "order IHC").sum()
    assert others["diagnosis"]["flow"]["deferred"] == values["flow"]["deferred"] == deferred > 0
    assert "seconds" not in values["endpoints"]  # A second look is quicker, and saves no time.
    assert not any("planned reads" in text for text in values["cautions"])


def test_the_report_prints_amendments_and_readers_who_made_the_reference(study, result):
    reasons = list(result.tables["Amendments"]["Reason"])
    assert reasons == ["Folded tissue", "Counted again"]
    cautions, methods = " ".join(result.values["cautions"]), " ".join(methods_text(result.values))
    assert "2 amendments, 1 after results could be seen" in cautions
    assert f"helped to make the reference: {study.room('ann').reader}." in cautions
    assert "As the protocol allowed, 1 of the readers" in methods


def test_its_export_gives_the_same_figures(study, result, tmp_path):
    study.export(file := tmp_path / "answers.csv", "results")
    own = {"ki67": {"scale": "continuous"}, "invasion": {"positive": "present"}}
    found = analyze(file, question="grade", grades=GRADES, per_question=own).values
    pairs = [(found["other_questions"][x], y) for x, y in result.values["other_questions"].items()]
    for ours, theirs in [(found, result.values), *pairs]:
        name = theirs["primary_endpoint"]
        assert ours["endpoints"][name]["test"] == pytest.approx(theirs["endpoints"][name]["test"])


def test_the_protocol_binds_an_analysis_and_not_a_pilot(study):
    with pytest.raises(InputError, match="froze its --question as grade"):
        analyze(study.folder, question="ki67")
    plan = power(study.folder, question="ki67", readers=8, effect=-3)
    assert plan.values["basis"]["endpoint"] == "absolute error"
