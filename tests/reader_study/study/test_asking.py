"""Studies with a list of questions, from the reading room to the exports."""

import json

import pandas as pd
import pytest

from reader_study.simulated_readers import simulate_readers
from reader_study.study import create_study, open_study
from tests.reader_study.study.helpers import (
    DAY,
    GRADES,
    QUESTIONS,
    SECRET,
    beside,
    make_asking_study,
    make_study,
    protocol,
    write_answers,
    write_tables,
)
from tests.reader_study.study.media.helpers import make_slide_study, write_slide_tables
from tiletrial_core.errors import InputError

ANSWERS = {"diagnosis": "scc", "grade": "mild", "ki67": 12, "invasion": 70}
NORMAL = {"diagnosis": "normal", "ki67": 0, "invasion": 0}


def test_a_reader_sees_advice_only_when_aided_and_the_truth_only_after_practice(tmp_path):
    study = make_asking_study(tmp_path, 6, design="sequential", practice=1)
    room = study.room("ann")
    assert not any(word in json.dumps(room.briefing()) for word in ("truth", "advice", "cutoff"))
    ticket, step = room.due()
    assert room.answer(ticket, NORMAL) == step.case.truths != {}

    unaided = room.view()["item"]
    assert beside(unaided, "advice") == {}
    assert room.answer(unaided["ticket"], ANSWERS | {"remarks": "folded"}) is None
    view, step = room.view(), room.due()[1]
    assert beside(view["item"], "advice") == step.case.suggestions
    assert beside(view["item"], "locked") == ANSWERS | {"remarks": "folded"}
    assert (len(step.case.suggestions), view["previous"]) == (4, None)


def test_answers_become_rows_and_text_stays_out_of_coded_exports(tmp_path):
    study = make_asking_study(tmp_path, 6, design="unaided-first")
    room, cases = study.room("ann"), []
    for answers in (NORMAL, NORMAL | {"diagnosis": "order IHC"}, ANSWERS | {"remarks": "first"}):
        ticket, step = room.due()
        room.answer(ticket, answers, seconds=3)
        cases.append(step.case.code)
    with pytest.raises(InputError, match="already answered"):
        room.answer(ticket, ANSWERS)
    room.correct(ticket, ANSWERS | {"remarks": f"={SECRET}"})
    assert beside(room.view()["previous"], "answer") == ANSWERS | {"remarks": f"={SECRET}"}
    with pytest.raises(InputError, match="still open"):
        study.export(tmp_path / "texts.csv", "texts")
    study.close()

    study = open_study(study.folder)
    grade, diagnosis, ki67, invasion = (
        each.ratings.query("kind == 'human'") for each in study.results().questions
    )
    assert grade["case"].tolist() == cases
    assert grade["answer"].fillna("").tolist() == ["none", "", "mild"]
    assert grade["deferred"].tolist() == diagnosis["deferred"].tolist() == [False, True, False]
    assert diagnosis["answer"].tolist() == ["normal", "order IHC", "scc"]
    assert ki67["answer"].tolist() == [0, 0, 12]
    assert ki67["truth"].tolist() == [study.setup.cases_by_code[x].truths["ki67"] for x in cases]
    assert ki67["advice"].isna().all()
    assert invasion[["score_absent", "score_present"]].values[-1].tolist() == [30, 70]
    for what in ("results", "audit", "texts", "full-audit"):
        study.export(file := tmp_path / f"{what}.csv", what)
        assert (SECRET in file.read_text()) == (what in ("texts", "full-audit"))
    assert pd.read_csv(tmp_path / "texts.csv")["answer"].tolist() == [f"'={SECRET}"]
    assert set(pd.read_csv(tmp_path / "results.csv")["question"]) == set(ANSWERS)


def test_simulated_readers_answer_every_type_in_a_crossover_with_repeats(tmp_path, clock):
    study = make_asking_study(tmp_path, 8, {"clock": clock}, simulated=True, repeats=2)
    simulate_readers(study)
    clock.now += 15 * DAY
    simulate_readers(study)
    study.close()
    results = study.results()
    ki67 = results.questions[2].ratings.query("kind == 'human'")
    assert (results.primary_question, len(ki67), ki67["repeat"].sum()) == ("grade", 40, 8)
    assert ki67["answer"].corr(ki67["truth"]) > 0.7
    assert (ki67["advice"].notna() == (ki67["arm"] == "aided")).all()


def test_advice_that_rules_a_question_out_counts_as_its_otherwise(tmp_path):
    write_tables(tmp_path, 6)
    write_answers(tmp_path)
    model = pd.read_csv(tmp_path / "scores.csv")
    model["grade"] = model["diagnosis"].map({"scc": "severe", "other": "mild"})
    model.to_csv(tmp_path / "scores.csv", index=False)
    study = make_asking_study(tmp_path, design="sequential", simulated=True, repeats=2)
    simulate_readers(study)
    study.withdraw("bob", discard=True)
    results = study.results(early_look=True)
    advice = results.questions[0].ratings.query("arm == 'aided' and repeat == 0")["advice"]
    assert sorted(advice) == sorted(["none", "mild", "severe"] * 2)
    assert results.discarded_reads == 12
    assert "their 12 answers were discarded." in " ".join(results.notes)
    study.withdraw("ann", discard=True)
    notes = " ".join(study.results(early_look=True).notes)
    assert notes.count("discarded, after an early look") == 1


def test_slides_take_questions_and_keep_their_tracks(tmp_path):
    write_slide_tables(tmp_path, 2)
    write_answers(tmp_path)
    questions = [{"name": "tumour", "type": "confidence"}, QUESTIONS[2]]
    settings = {"questions": questions, "primary_question": "ki67", "readers": ["ann"]}
    study = make_slide_study(tmp_path, simulated=True, design="sequential", **settings)
    simulate_readers(study)
    study.close()
    ki67, tumour = (x.ratings.query("arm == 'aided'") for x in study.results().questions)
    assert sorted(ki67["advice"]) == [2.5, 9.5]
    assert sorted(tumour["advice_scc"]) == [30, 80]
    assert tumour["tissue_seen"].notna().all()


def test_a_protocol_without_a_list_takes_its_answer_by_name_too(tmp_path):
    study = make_study(tmp_path, 6, practice=1)
    room, scores = study.room("ann"), {"normal": 1, "scc": 2, "other": 3}
    ticket, step = room.due()
    assert room.answer(ticket, {"diagnosis": scores}) == {"diagnosis": step.case.label}
    assert room.answer(ticket, scores) == step.case.label
    assert study.ledger.work[room.reader].in_order[0].value == [1, 2, 3]


def test_a_panels_reference_serves_a_trial_that_its_members_cannot_join(tmp_path):
    cases, _ = write_tables(tmp_path, 4)
    cases.drop(columns="label").to_csv(tmp_path / "cases.csv", index=False)
    questions = [{"name": "grade", "type": "grade", "options": GRADES}, QUESTIONS[2]]
    script = {"Ann Lee": [0, 1, 0, 3], "Bob Ray": [0, 1, 1, 3], "Cy Wu": [0, 2, 2, 3]}
    settings = {"questions": questions, "primary_question": "grade", "readers": list(script)}
    study = make_study(tmp_path, design="labelling", reference="majority", **settings)
    for name, places in (script | {"cyd": [None, None, 2, None]}).items():
        while due := study.room(name).due():
            place = places[int(due[1].case.name[-1])]
            study.room(name).answer(due[0], {"grade": GRADES[place], "ki67": 10 * place})
    study.close()
    notes = study.export(tmp_path / "reference.csv", "identified")
    assert "2 agreed, 1 by the majority, 1 settled by the adjudicator, 0 unsettled" in notes[0]
    reference = pd.read_csv(tmp_path / "reference.csv").sort_values("case")
    assert reference["label"].tolist() == reference["grade"].tolist() == GRADES
    assert reference["ki67"].tolist() == [0, 10, 10, 30]

    pd.DataFrame({"case": cases["case"], "ki67": 5, "seen": False}).to_csv(tmp_path / "ai.csv")
    trial = protocol(tmp_path, **settings) | {"readers": ["Dr Lee, Ann", "Dee"]}
    trial |= {"cases": str(tmp_path / "reference.csv"), "assistance": str(tmp_path / "ai.csv")}
    with pytest.raises(InputError, match="'Dr Lee, Ann' helped to make"):
        create_study(trial, tmp_path / "trial")
    allowed = create_study(trial | {"panel_may_read": True}, tmp_path / "trial")
    results = allowed.results(early_look=True)
    assert results.panel_readers == [allowed.room("Dr Lee, Ann").reader]
    assert "the majority of a panel of 3" in results.reference_standard[0]
