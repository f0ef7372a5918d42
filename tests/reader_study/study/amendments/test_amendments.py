import shutil
import signal
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd
import pytest
from typer.testing import CliRunner

from apps.cli import app
from reader_study.study import open_study, records, verify_study
from reader_study.study.room import NotDueError
from reader_study.study.storage.database import StorageError
from tests.reader_study.study.helpers import (
    DAY,
    QUESTIONS,
    SECRET,
    make_asking_study,
    make_study,
    read,
    scores,
)
from tiletrial_core.errors import InputError

FOUR = ["ann", "bob", "cyd", "dee"]
# The command, killed when its entries are written and not yet committed.
KILLED = """
import os, signal
from apps.cli import main
from reader_study.study.storage import database
append = database.append
database.append = lambda *rows: (append(*rows), os.kill(os.getpid(), signal.SIGKILL))
main()
"""


def keys(study, reader):
    return [step.key for step in study.schedule.plan(study.access.find(reader).code)]


def sequence(study, reader):
    """What a reader begins with: the arm, and the half of the cases."""
    first = study.schedule.plan(study.access.find(reader).code)[0]
    return first.arm, first.case.half


def human(study):
    return study.results().ratings.query("kind == 'human'")


def test_every_amendment_reaches_an_open_room_the_results_and_a_backup(new_study, tmp_path):
    served = new_study(washout_days=0, readers=[f"{SECRET}-ann", "bob"])
    room, before = served.room("bob"), keys(served, "bob")
    gone, wrong = (step.case for step in read(room, 2))
    right = next(name for name in served.setup.classes if name != wrong.label)
    read(served.room(f"{SECRET}-ann"), 3)

    elsewhere = open_study(served.folder, served.trail.clock)
    elsewhere.amend(f"{SECRET} leave", replace_reader={f"{SECRET}-ann": f"{SECRET}-cyd; 7"})
    elsewhere.amend(f"{SECRET}-dee is free", add_reader={"name": f"{SECRET}-dee", "years": 3})
    elsewhere.amend(f"{gone.name} is blurred", exclude_case=gone.name)
    elsewhere.amend("Review", correct_label={wrong.code: right.upper()}, instructions=SECRET)
    elsewhere.trail.engine.dispose()

    assert (room.view()["done"], room.view()["total"]) == (1, 22)
    assert room.briefing()["instructions"] == SECRET
    for name in ("bob", f"{SECRET}-cyd", f"{SECRET}-dee"):
        read(served.room(name))
    assert keys(served, "bob") == before
    assert served.status().unfinished == []
    served.close()
    served.backup(tmp_path / "backup.zip")
    shutil.unpack_archive(tmp_path / "backup.zip", tmp_path / "restored")
    restored = verify_study(tmp_path / "restored")

    ratings = restored.results().ratings
    pd.testing.assert_frame_equal(ratings, served.results().ratings)
    assert gone.code not in set(ratings["case"])
    assert set(ratings.loc[ratings["case"] == wrong.code, "truth"]) == {right}
    assert sorted(human(restored)["reader"].value_counts())[1:] == [22, 22, 22]
    assert [made.reason for made in restored.amendments()] == [
        *("", "[name] is free", "[name] is blurred", "Review", "Review")
    ]
    assert SECRET not in str(restored.amendments())
    for what in ("results", "audit", "full-audit"):
        restored.export(file := tmp_path / f"{what}.csv", what)
        assert (SECRET in file.read_text()) == (what == "full-audit")
        assert ("Review" in file.read_text()) == (what == "full-audit")


def test_newcomers_keep_the_counterbalancing(tmp_path):
    study = make_study(tmp_path, readers=FOUR[:3])
    study.amend("More power", add_reader="dee")
    assert len({sequence(study, name) for name in FOUR}) == 4

    study.amend("Left", replace_reader={"bob": "eve"})
    assert sequence(study, "eve") == sequence(study, "bob")
    assert keys(study, "eve") != keys(study, "bob")
    assert sorted(keys(study, "eve")) == sorted(keys(study, "bob"))

    study.withdraw("cyd")
    study.amend("More power", add_reader=["fay", "gus", "hal"])
    assert sequence(study, "fay") == sequence(study, "cyd")
    active = [sequence(study, name) for name in ("ann", "dee", "eve", "fay", "gus", "hal")]
    assert set(Counter(arm for arm, _ in active).values()) == {3}
    assert set(Counter(half for _, half in active).values()) == {3}


@pytest.mark.parametrize("discard", [False, True])
def test_a_replaced_reader_is_shut_out_and_their_answers_kept_unless_discarded(tmp_path, discard):
    study = make_study(tmp_path)
    invitation = study.access.invite("ann")
    session, room = study.access.sign_in(invitation), study.room("ann")
    read(room, 3)
    ticket, _ = room.due()
    study.amend("Left", replace_reader={"ann": "cyd"}, discard=discard)
    assert (study.access.identify(session), study.access.sign_in(invitation)) == (None, None)
    with pytest.raises(NotDueError):
        room.answer(ticket, scores())
    with pytest.raises(InputError, match="already been replaced"):
        study.amend("Left", replace_reader={"ann": "dee"})
    heir = study.access.invited(study.access.invite("cyd"))
    assert study.status().readers[0].full_state.startswith(f"replaced by {heir.code}")
    study.close()
    assert len(human(study)) == (0 if discard else 3)


def test_the_report_says_so_if_a_replaced_readers_answers_are_discarded_later(tmp_path):
    study = make_study(tmp_path)
    read(study.room("ann"), 3)
    study.amend("Left", replace_reader={"ann": "cyd"})
    study.withdraw("ann", discard=True)
    study.close()
    assert "was replaced, their 3 answers were discarded." in " ".join(study.results().notes)


def test_a_reader_in_the_middle_of_an_excluded_case_moves_on(tmp_path):
    study = make_study(tmp_path, design="sequential", repeats=6)
    room = study.room("ann")
    *_, begun = read(room, 3)
    ticket, step = room.due()
    assert (step.case, step.arm) == (begun.case, "aided")
    study.amend("Wrong stain", exclude_case=step.case.code)
    with pytest.raises(NotDueError):
        room.answer(ticket, scores())
    with pytest.raises(NotDueError):
        room.picture(ticket, "tile")
    view = room.view()
    assert (view["item"]["arm"], view["previous"], view["done"]) == ("unaided", None, 2)
    rest = read(room)
    assert len(rest) == view["total"] - 2
    assert step.case.code not in {each.case.code for each in rest}


def test_an_exclusion_neither_shortens_nor_restarts_a_washout(tmp_path, clock):
    study = make_study(tmp_path, options={"clock": clock})
    ann, bob = study.room("ann"), study.room("bob")
    last = read(ann)[-1]
    opens_at = ann.view()["opens_at"]
    study.amend("Folded", exclude_case=last.case.code)
    assert ann.view()["opens_at"] == opens_at

    read(bob, 10)
    study.amend("Folded", exclude_case=bob.due()[1].case.code)
    assert bob.view()["opens_at"] == pytest.approx(clock.now + 14 * DAY, abs=60)

    clock.now += 15 * DAY
    (first,) = read(ann, 1)
    study.amend("Folded", exclude_case=first.case.code)
    assert len(read(ann)) == 9


def test_the_record_says_whether_results_had_been_seen(tmp_path):
    study = make_study(tmp_path)
    read(study.room("ann"), 4)
    first, second, third = (case.code for case in study.setup.cases[:3])
    study.amend("One", exclude_case=first, by="kim")
    study.results(early_look=True)
    study.amend("Two", exclude_case=second)
    study.close()
    study.amend("Three", exclude_case=third)
    assert [(made.by, made.stage, made.unblinded) for made in study.amendments()] == [
        ("kim", "before any results were seen", False),
        ("operator", "after an early look", True),
        ("operator", "after the close", True),
    ]
    assert third not in set(study.results().ratings["case"])
    for change in ({"add_reader": "cyd"}, {"instructions": "Hurry"}):
        with pytest.raises(InputError, match="has closed"):
            study.amend("Late", **change)
    assert "after the close" in study._repr_html_()
    assert study.tables["amendments"]["Reason"].tolist() == ["One", "Two", "Three"]
    assert study.status().tables["readers"]["Of"].tolist() == [18, 18]


def test_a_refused_amendment_changes_nothing(tmp_path):
    study = make_study(tmp_path, count=6)
    study.access.invite("kim", "coordinator")
    case, *others = (case for case in study.setup.cases if case.label == "scc")
    length = study.trail.length
    for changes, message in [
        ({"primary_endpoint": "accuracy"}, "primary endpoint cannot be amended"),
        ({"washout_days": 0}, "washout_days cannot be amended"),
        ({}, "Say what to amend"),
        ({"reason": " ", "add_reader": "cyd"}, "needs a reason"),
        ({"add_reader": "ANN"}, "already a name"),
        ({"add_reader": "Kim"}, "already a name"),
        ({"add_reader": ["cyd", "cyd"]}, "already a name"),
        ({"add_reader": "cyd; many"}, "years"),
        ({"add_reader": "cyd", "discard": True}, "belongs with"),
        ({"replace_reader": {"zoe": "cyd"}}, "No reader"),
        ({"add_reader": "cyd", "exclude_case": case.name + "x"}, "no case .* Is it"),
        ({"exclude_case": [case.code, *(other.code for other in others)]}, "no case of scc"),
        ({"correct_label": {case.code: "scc"}}, "already scc"),
        ({"correct_label": {case.code: "sarcoma"}}, "Choose one of"),
        ({"instructions": ""}, "already read like that"),
        ({"instructions": "New", "seen": 1}, "amended while"),
    ]:
        with pytest.raises(InputError, match=message):
            study.amend(**{"reason": "Because"} | changes)
    assert (study.trail.length, len(study.setup.readers)) == (length, 2)


def test_of_coordinators_who_amend_at_once_each_change_is_made_once(new_study):
    first = new_study()
    studies = [first, *(open_study(first.folder, first.trail.clock) for _ in range(3))]

    def amend(study, name):
        try:
            return len(study.amend("More power", add_reader=name))
        except InputError:
            return 0
        finally:
            study.trail.engine.dispose()

    with ThreadPoolExecutor(4) as pool:
        assert sum(pool.map(amend, studies, ["cyd", "dee"] * 2)) == 2
    assert len({sequence(first, name) for name in FOUR}) == 4


def test_a_killed_command_leaves_no_part_of_its_amendments(new_study):
    study = new_study()
    words = "study", "amend", study.folder, "--add-reader=cyd", "--exclude-case=C01", "--reason=Ill"
    assert subprocess.run([sys.executable, "-c", KILLED, *words]).returncode == -signal.SIGKILL
    assert study.amendments() == []
    assert len(study.amend("Ill", add_reader="cyd", exclude_case="C01")) == 2


def test_after_ctrl_c_in_a_notebook_no_amendment_takes_effect_twice(tmp_path, monkeypatch):
    study = make_study(tmp_path)
    with monkeypatch.context() as patch:
        patch.setattr(records, "amended", lambda *_: signal.default_int_handler(2, None))
        with pytest.raises(KeyboardInterrupt):
            study.amend("Blurred", exclude_case="C01")
    with pytest.raises(StorageError, match="open it again"):
        study.status()
    assert len(verify_study(study.folder).amendments()) == 1


def test_the_adjudicator_settles_for_a_labeller_who_took_over(tmp_path):
    study = make_study(tmp_path, count=3, design="labelling")

    def label(name, choice):
        room = study.room(name)
        while due := room.due():
            room.answer(due[0], choice)

    label("ann", "scc")
    label("bob", "scc")
    with pytest.raises(InputError, match="--discard"):
        study.amend("Left", replace_reader={"bob": "dee"})
    with pytest.raises(InputError, match="Replace one"):
        study.amend("More", add_reader="dee")
    study.amend("Left", replace_reader={"bob": "dee"}, discard=True, exclude_case="C01")
    label("dee", "normal")
    label("cyd", "other")
    assert study.status().unfinished == []
    study.close()
    assert open_study(study.folder).labels().cases["label"].tolist() == ["other"] * 2


def test_the_reference_of_any_question_can_be_corrected(tmp_path):
    study = make_asking_study(tmp_path, reference_panel=["Zoe Ray"])
    was = study.setup.truth_of(study.setup.cases_by_code["C01"], "ki67")
    (made,) = study.amend("Recounted", correct_label={"C01": "12,5"}, question="ki67")
    assert made.text == f"The reference of case C01 for ki67 was corrected from {was:g} to 12.5."
    again = open_study(study.folder).setup
    assert again.truth_of(again.cases_by_code["C01"], "ki67") == 12.5
    with pytest.raises(InputError, match="is a number"):
        study.amend("Recounted", correct_label={"C01": {"ki67": 101}})
    with pytest.raises(InputError, match="helped to make"):
        study.amend("More power", add_reader="Dr Zoe Ray")


@pytest.mark.parametrize("otherwise", ["none", None])
def test_the_reference_of_a_dependent_question_follows_a_correction(tmp_path, otherwise):
    questions = [QUESTIONS[0], QUESTIONS[1] | {"otherwise": otherwise}]
    study = make_asking_study(tmp_path, questions=questions, primary_question="diagnosis")
    ill = next(case.code for case in study.setup.cases if case.truths["diagnosis"] == "scc")

    def truths():
        return open_study(study.folder).setup.cases_by_code[ill].truths

    assert len(study.amend("Review", correct_label={ill: "other"})) == 1
    _, followed = study.amend("Review", correct_label={ill: "normal"})
    assert followed.text.endswith(f"to {otherwise or 'no reference'}.")
    assert truths().get("grade") == otherwise
    if otherwise:
        with pytest.raises(InputError, match="grade is severe, but counts as none unless"):
            study.amend("Review", correct_label={ill: {"grade": "severe"}})
    with pytest.raises(InputError, match=f"grade would now apply .*{ill}:grade=LABEL"):
        study.amend("Review", correct_label={ill: "scc"})
    study.amend("Review", correct_label={f"{ill}:grade": "none", ill: "scc"})
    assert truths() == {"diagnosis": "scc", "grade": "none"}


def test_the_command_amends_a_study_of_format_1(tmp_path):
    shutil.unpack_archive(Path(__file__).parents[1] / "crossover-format-1.zip", tmp_path)
    folder = tmp_path / "study"

    def amend(*words):
        command = ["study", "amend", str(folder), *words]
        return CliRunner().invoke(app, command, catch_exceptions=False).output

    with pytest.raises(InputError, match="primary endpoint cannot be amended"):
        amend("--primary-endpoint", "accuracy", "--reason", "It looks better")
    said = amend("--replace-reader", "bob=Zoe Ray", "--exclude-case", "c02", "--reason", "Ill")
    assert "Case C02 was excluded" in said
    assert f"tiletrial study invite {folder} 'Zoe Ray'" in said
    study = verify_study(folder)
    assert sequence(study, "Zoe Ray") == sequence(study, "bob")
    assert "C02" not in set(study.results(early_look=True).ratings["case"])
    assert study.room("Zoe Ray").view()["total"] < len(keys(study, "Zoe Ray"))
