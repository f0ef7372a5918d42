"""A table with a column `question`: one report, with the primary question in front."""

import numpy as np
import pandas as pd
import pytest

from reader_study import analyze, export_ratings, power
from reader_study.formats.reading import UnsettledError
from reader_study.options import Options
from tests.reader_study.simulated_answers import AnswerStudy
from tiletrial_core.errors import InputError
from tiletrial_core.options import from_typed

STUDY = AnswerStudy(readers=4, slides=40, tiles=1)
GRADES = ["None", "mild", "moderate", "severe", "carcinoma"]
KEY = ["reader", "arm", "case"]
NUMBERED = STUDY.table(grades=True)[[*KEY, "truth", "answer"]]
GRADE = NUMBERED.assign(**{x: np.array(GRADES)[NUMBERED[x]] for x in ("truth", "answer")})
# Asked only of those who saw a moderate grade or worse.
KI67 = STUDY.table()[[*KEY, "truth", "answer"]][NUMBERED["answer"] >= 2]
NEXT = GRADE[KEY].assign(answer=np.where(STUDY.table()["deferred"], "order IHC", "sign out"))
CALL = NUMBERED[KEY].assign(truth=1 * (NUMBERED["truth"] >= 2), score=NUMBERED["answer"] / 4)
PARTS = {"grade": GRADE, "ki67": KI67, "next": NEXT, "call": CALL}
TABLE = pd.concat(rows.astype(str).assign(question=name) for name, rows in PARTS.items())
OWN = {"ki67": {"scale": "continuous"}, "next": {"scale": "nominal", "defer": "order IHC"}}
STATED = {"question": "grade", "grades": GRADES, "per_question": OWN}


def figures(values, name):
    return {key: values["endpoints"][name][key] for key in ("arms", "test")}


@pytest.fixture(scope="module")
def result():
    return analyze(TABLE, **STATED, cutoff="moderate", co_primary={"next:deferred": 0.2})


def test_each_question_gets_the_analysis_that_it_would_have_alone(result):
    values, others = result.values, result.values["other_questions"]
    assert list(others) == ["ki67", "next", "call"]
    alone = analyze(NUMBERED, scale="ordinal", threshold=2).values
    for name in ("weighted_kappa", "sensitivity"):
        assert figures(values, name) == figures(alone, name)
    assert values["endpoints"]["accuracy"]["title"] == "accuracy at the cut-off of moderate"
    alone = analyze(KI67, scale="continuous").values
    assert figures(others["ki67"], "absolute_error") == figures(alone, "absolute_error")
    assert figures(others["call"], "auc") == figures(analyze(CALL).values, "auc")
    assert {each["role"] for each in others["ki67"]["endpoints"].values()} == {"exploratory"}
    assert others["ki67"]["finding"].startswith("Question “ki67”: ")


def test_a_question_that_was_not_asked_is_no_missing_read(result):
    ki67 = result.values["other_questions"]["ki67"]
    assert (ki67["flow"]["absent"], ki67["flow"]["not_asked"]) == (0, len(GRADE) - len(KI67))
    assert ki67["design"]["kind"] == "fully crossed"
    assert "which are not missing" in " ".join(ki67["cautions"])
    assert result.values["flow"]["not_asked"] == 0


def test_an_endpoint_of_another_question_can_be_co_primary(result):
    assert list(result.values["co_primary"]) == ["weighted_kappa", "next:deferred"]
    shares = (NEXT["answer"] == "order IHC").groupby(NEXT["arm"]).mean()
    (found,) = result.values["endpoints"]["next:deferred"]["comparisons"]
    assert found["means"] == pytest.approx(shares.to_dict())
    assert "that the share deferred in “next” is no more than 0.2 worse" in result.finding
    own = result.values["other_questions"]["next"]["endpoints"]["deferred"]
    assert own["role"] == "co-primary"


def test_the_report_and_a_notebook_have_every_question(result):
    tables = result.tables
    assert list(tables["Questions"]["Question"]) == ["ki67", "next", "call"]
    error = result.values["other_questions"]["ki67"]["endpoints"]["absolute_error"]
    assert tables["ki67: Result"]["Estimate"][0] == error["arms"]["unaided"]["estimate"]
    names = [block.name for block in result.document.blocks if getattr(block, "name", "")]
    assert len(set(names)) == len(names)
    assert "Co-primary endpoints." in result._repr_html_()


def test_what_every_question_leaves_open_is_asked_at_once():
    with pytest.raises(UnsettledError) as refusal:
        analyze(TABLE[TABLE["question"] != "grade"])
    first, *rest = refusal.value.questions
    assert list(first.answers) == ["ki67", "next", "call"]
    assert [each.text.partition(":")[0] for each in rest] == ["Question 'ki67'", "Question 'next'"]
    assert "--question NAME --per-question ki67:scale=SCALE" in str(refusal.value)
    kept = analyze(TABLE, primary="call:accuracy", ignore=["grade", "ki67", "next"]).values
    assert (kept["question"]["name"], kept["primary_endpoint"]) == ("call", "accuracy")


def test_options_of_one_question_are_read_as_they_are_typed():
    words = ["a b:grades=x", "y", "ki67:threshold=20", "ki67:--column=truth=Ref"]
    assert from_typed(Options, {"per_question": words})["per_question"] == {
        "a b": {"grades": ["x", "y"]},
        "ki67": {"threshold": 20, "columns": {"truth": "Ref"}},
    }
    with pytest.raises(InputError, match="QUESTION:OPTION=VALUE"):
        from_typed(Options, {"per_question": ["ki67=continuous"]})
    with pytest.raises(InputError, match="Those that one question can have"):
        analyze(TABLE, per_question={"ki67": {"fixed": "readers"}})
    with pytest.raises(InputError, match="has no question 'ki76'"):
        analyze(TABLE, per_question={"ki76": {"scale": "continuous"}})


@pytest.mark.parametrize("wide", [False, True])
def test_a_table_of_truths_can_hold_those_of_several_questions(result, wide):
    rows = TABLE[TABLE["question"] != "call"]
    truths = rows[["case", "question", "truth"]].dropna().drop_duplicates()
    if wide:
        truths = truths.pivot(index="case", columns="question", values="truth").reset_index()
    found = analyze(rows.drop(columns="truth"), truth=truths, **STATED).values
    assert figures(found, "weighted_kappa") == figures(result.values, "weighted_kappa")
    ours, theirs = (each["other_questions"]["ki67"] for each in (found, result.values))
    assert figures(ours, "bias") == figures(theirs, "bias")
    assert not found["other_questions"]["next"]["answers"]["has_truth"]


def test_a_question_of_one_arm_or_without_answers_holds_nothing_up():
    aided = NEXT[NEXT["arm"] == "aided"].assign(question="helped")
    table = pd.concat([CALL.assign(question="call"), aided, CALL[KEY].assign(question="idle")])
    found = analyze(table, question="call", per_question={"helped": {"scale": "nominal"}}).values
    assert found["other_questions"]["helped"]["design"]["arms"] == ["aided"]
    assert found["unanalysed_questions"] == {"idle": "It has no answers."}


def test_a_subgroup_of_that_name_is_still_one():
    table = CALL.assign(question=np.where(CALL["case"].str.len() > 2, "late", "early"))
    assert [each["column"] for each in analyze(table).values["subgroups"]] == ["question"]


def test_power_and_export_take_one_question_and_ask_nothing_of_the_others(tmp_path):
    size = {"readers": 6, "cases": 90, "grades": GRADES, "effect": 0.05}
    plan = power(TABLE, question="grade", **size)
    assert plan.values["designs"] == power(GRADE, **size).values["designs"]
    assert list(plan.tables["Power"]["Readers"]) == [6]
    both = power(TABLE, **STATED | size, co_primary={"next:deferred": 0.1})
    assert both.values["designs"][0]["power"] < plan.values["designs"][0]["power"]
    ours = export_ratings(TABLE, tmp_path / "a.imrmc", question="call")
    assert ours.read_bytes() == export_ratings(CALL, tmp_path / "b.imrmc").read_bytes()


def test_times_without_answers_are_analysed():
    table = STUDY.table()
    found = analyze(table[[*KEY, "seconds"]])
    beside_answers = analyze(table, scale="continuous", primary="seconds").values
    assert figures(found.values, "seconds") == figures(beside_answers, "seconds")
    assert "Reading time is each reader's mean" in str(found.document.blocks)
    deferring = analyze(table[[*KEY, "seconds", "deferred"]], primary="deferred").values
    assert figures(deferring, "deferred") == figures(beside_answers, "deferred")
    with pytest.raises(UnsettledError, match="To analyse times alone, give --primary seconds"):
        analyze(table[[*KEY, "seconds"]].assign(guess=1))
