import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from reader_study.study import open_study, verify_study
from reader_study.study.room import NotDueError
from tests.reader_study.study.helpers import SECRET, beside, make_study, read, scores
from tiletrial_core.errors import InputError


def stored(study, reader="ann"):
    """The reader's answers, as another process would find them."""
    again = open_study(study.folder)
    again.trail.engine.dispose()
    return again.ledger.work[again.access.find(reader).code].in_order


def test_an_answer_is_stored_once_however_often_it_is_sent(new_study):
    study = new_study()
    room = study.room("ann")
    ticket, step = room.due()
    room.answer(ticket, scores(), 4.5)
    room.answer(ticket, scores(), 9)
    with pytest.raises(NotDueError, match="already answered"):
        room.answer(ticket, scores(99))
    (answer,) = stored(study)
    assert (answer.case, answer.value, answer.seconds) == (step.case.code, [10, 20, 30], 4.5)


def test_racing_writers_neither_lose_nor_double_an_answer(new_study, clock):
    study = new_study(washout_days=0)
    copies = [open_study(study.folder, clock) for _ in range(4)]

    def work(job):
        room = copies[job % 4].room(["ann", "bob"][job // 4])
        while due := room.due():
            room.answer(due[0], scores())

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, range(8)))
    plan = study.schedule.plan(study.room("ann").reader)
    assert [answer.key for answer in stored(study)] == [plan[at].key for at in range(24)]
    assert verify_study(study.folder).trail.length == 1 + 2 * 24


@pytest.mark.parametrize(
    ("answer", "seconds"),
    [
        (scores(101), 1),
        (scores(-1), 1),
        (scores(float("nan")), 1),
        ({"normal": 5, "scc": 5}, 1),
        (scores() | {"extra": 1}, 1),
        ("scc", 1),
        (scores(), -1),
        (scores(), float("inf")),
    ],
)
def test_an_unsound_answer_is_refused(tmp_path, answer, seconds):
    study = make_study(tmp_path, count=3)
    room = study.room("ann")
    with pytest.raises(InputError, match="from 0 to"):
        room.answer(room.due()[0], answer, seconds)
    assert stored(study) == []


def test_a_reader_reaches_only_their_own_due_case(new_study):
    study = new_study()
    ann, bob = study.room("ann"), study.room("bob")
    view, seat = bob.view(), bob.briefing()["seat"]
    assert view["item"]["arm"] == "aided"
    assert bob.picture(view["item"]["ticket"], "explanation").exists()
    assert bob.picture(view["upcoming"], "tile").exists()
    for refused in (
        lambda: ann.answer(view["item"]["ticket"], scores()),
        lambda: ann.picture(view["item"]["ticket"], "tile"),
        lambda: ann.picture(ann.view()["item"]["ticket"], "explanation"),
        lambda: bob.answer(view["upcoming"], scores()),
        lambda: bob.flag(view["upcoming"], ""),
        lambda: bob.picture(view["upcoming"], "explanation"),
        lambda: bob.picture(f"{seat}2", "tile"),
        lambda: bob.picture(f"{seat}-1", "tile"),
        lambda: bob.picture(f"{seat}999", "tile"),
    ):
        with pytest.raises(NotDueError):
            refused()


def test_an_unaided_view_is_the_same_whatever_the_case(tmp_path):
    room = make_study(tmp_path, design="paper", repeats=3).room("ann")
    items = []
    while (item := room.view()["item"]) is not None:
        assert SECRET not in json.dumps([room.view(), room.briefing()])
        assert room.answer(item.pop("ticket"), scores()) is None
        items.append(item)
    assert items == [items[0]] * 15
    assert (beside(items[0], "advice"), items[0]["pictures"]) == ({}, ["tile"])


def test_a_sequential_read_locks_before_the_model_shows(new_study):
    room = new_study(design="sequential").room("ann")
    first, step = room.due()
    assert beside(room.view()["item"], "advice") == {}
    with pytest.raises(NotDueError):
        room.picture(room.view()["upcoming"], "explanation")
    room.answer(first, scores())

    view = room.view()
    assert beside(view["item"], "advice") == {"diagnosis": step.case.advice}
    assert beside(view["item"], "locked") == {"diagnosis": [10, 20, 30]}
    assert view["previous"] is None
    with pytest.raises(NotDueError):
        room.correct(first, scores(90))
    room.answer(view["item"]["ticket"], scores(50))
    room.correct(view["item"]["ticket"], scores(60))
    with pytest.raises(NotDueError):
        room.correct(first, scores(90))


def test_only_the_previous_answer_can_be_corrected_and_only_soon(new_study, clock):
    study = new_study()
    room = study.room("ann")
    tickets = []
    for _ in range(2):
        tickets.append(room.due()[0])
        room.answer(tickets[-1], scores(), 3)
    assert beside(room.view()["previous"], "answer") == {"diagnosis": [10, 20, 30]}
    with pytest.raises(NotDueError):
        room.correct(tickets[0], scores(77))
    for _ in range(2):
        room.correct(tickets[1], scores(77), 2)
    answer = stored(study)[1]
    assert (answer.value, answer.seconds, answer.corrections) == ([77, 20, 30], 5, 1)

    clock.now += 16 * 60
    assert room.view()["previous"] is None
    with pytest.raises(NotDueError):
        room.correct(tickets[1], scores(78))


def test_a_protocol_can_forbid_corrections(new_study):
    room = new_study(corrections=False).room("ann")
    ticket, _ = room.due()
    room.answer(ticket, scores())
    assert room.view()["previous"] is None
    with pytest.raises(NotDueError):
        room.correct(ticket, scores(77))


def test_practice_comes_first_with_feedback_and_stays_out_of_the_results(new_study):
    study = new_study(practice=3, washout_days=0)
    room, labels = study.room("ann"), []
    for _ in range(3):
        ticket, step = room.due()
        labels.append(room.answer(ticket, scores()))
        assert (labels[-1], room.view()["previous"]) == (step.case.label, None)
    assert sorted(labels) == ["normal", "other", "scc"]
    assert len(read(room)) == 18
    study.close()
    practised = {case.code for case in study.setup.cases if case.practice}
    assert practised.isdisjoint(study.results().ratings["case"])


def test_flags_reach_the_coordinator_as_plain_text(new_study):
    study = new_study()
    room = study.room("ann")
    ticket, step = room.due()
    for _ in range(2):
        room.flag(ticket, "blurred\x1b[2J\n\x00é")
    (flag,) = study.status().flag_rows()
    assert (flag["Reader"], flag["Case"], flag["Comment"]) == (
        "ann",
        step.case.code,
        "blurred [2J é",
    )
    with pytest.raises(InputError, match="2,000"):
        room.flag(ticket, "x" * 2001)


def test_a_flag_stays_with_its_case_after_another_tab_has_moved_on(new_study):
    study = new_study()
    room = study.room("ann")
    ticket, step = room.due()
    read(room, 3)
    room.flag(ticket, "folded")
    assert [flag.case for flag in study.status().flags] == [step.case.code]
    study.close()
    with pytest.raises(NotDueError, match="closed"):
        room.flag(ticket, "torn")


def test_progress_and_time_left_follow_the_readers_pace(new_study):
    room = new_study().room("ann")
    read(room, 4)
    view = room.view()
    assert (view["done"], view["total"], view["seconds_left"]) == (4, 24, 40)


def test_closing_from_another_process_stops_all_reading(new_study, clock):
    study = new_study()
    room = study.room("ann")
    read(room, 1)
    view = room.view()
    open_study(study.folder, clock).close()
    with pytest.raises(NotDueError, match="closed"):
        room.answer(view["item"]["ticket"], scores())
    with pytest.raises(NotDueError, match="closed"):
        room.correct(view["previous"]["ticket"], scores(1))
    assert room.view()["state"] == "closed"
