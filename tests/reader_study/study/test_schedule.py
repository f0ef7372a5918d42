from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from reader_study.study import Protocol, open_study
from reader_study.study.ledger import Ledger
from reader_study.study.room import NotDueError
from reader_study.study.schedule import Schedule
from reader_study.study.setup import Case, Setup
from tests.reader_study.study.helpers import DAY, read, scores


def plans(count, readers=4, **settings):
    codes = [f"R{number}" for number in range(readers)]
    protocol = Protocol(cases="", assistance="", readers=codes, **settings)
    cases = [Case(f"C{number}", "", "", half=number % 2) for number in range(count)]
    schedule = Schedule(Setup("", protocol, [], None, None, codes, cases, []), Ledger())
    return [schedule.plan(code) for code in codes]


@given(
    design=st.sampled_from(["crossover", "sequential", "unaided-first"]),
    count=st.integers(2, 60),
    share=st.floats(0, 0.5),
    seed=st.integers(),
)
def test_each_case_comes_once_in_each_arm_and_repeats_come_later(design, count, share, seed):
    repeats = int(count * share)
    for plan in plans(count, design=design, repeats=repeats, seed=seed):
        places = {(s.case.code, s.arm, s.repeat): place for place, s in enumerate(plan)}
        assert len(places) == len(plan)
        assert Counter((arm, repeat) for _, arm, repeat in places) == +Counter(
            {(arm, n): [count, repeats][n] for arm in ("unaided", "aided") for n in (0, 1)}
        )
        for (case, arm, repeat), place in places.items():
            assert not repeat or place - places[case, arm, 0] >= max(1, count // 4)


def test_a_crossover_balances_the_halves_and_the_order_of_arms():
    starts = []
    for plan in plans(40):
        blocks = list(dict.fromkeys((step.case.half, step.arm) for step in plan))
        (half, arm), (other_half, other_arm) = blocks[:2]
        assert blocks[2:] == [(half, other_arm), (other_half, arm)]
        assert (half != other_half, arm != other_arm) == (True, True)
        assert [step.after_washout for step in plan] == [False] * 40 + [True] * 40
        starts.append((half, arm))
    assert len(set(starts)) == 4


def test_every_reader_and_pass_has_its_own_order_which_no_release_may_change():
    both = plans(30, 2, design="paper")
    assert [step.arm for step in both[0]] == ["unaided"] * 30 + ["aided"] * 30
    orders = [tuple(s.case.code for s in plan[at : at + 30]) for plan in both for at in (0, 30)]
    assert len(set(orders)) == 4
    assert orders[0][:5] == ("C14", "C0", "C23", "C10", "C29")


def test_the_washout_runs_for_each_case_and_the_server_enforces_it(new_study, clock):
    study = new_study(design="unaided-first")
    room, start = study.room("ann"), clock.now
    early = read(room, 4)
    clock.now += 5 * DAY
    late = read(room)
    assert len(late) == 8

    clock.now = start + 14 * DAY - 60
    view = room.view()
    assert (view["state"], view["item"], view["upcoming"]) == ("waiting", None, None)
    assert view["opens_at"] == pytest.approx(start + 14 * DAY, abs=20)
    assert study.status().readers[0].state == "in washout"
    assert study.status().readers[0].washouts_end == pytest.approx(
        (start + 14 * DAY, start + 19 * DAY), abs=100
    )
    seat = room.briefing()["seat"]
    for step in range(12, 24):
        with pytest.raises(NotDueError):
            room.answer(f"{seat}{step}", scores())
    for step in range(24):
        with pytest.raises(NotDueError):
            room.picture(f"{seat}{step}", "tile")

    clock.now += DAY
    assert {step.case for step in read(room)} == {step.case for step in early}
    clock.now += 5 * DAY
    assert {step.case for step in read(room)} == {step.case for step in late}
    assert room.view()["state"] == "finished"


def test_the_case_in_hand_stays_while_other_washouts_end(new_study, clock):
    study = new_study(count=30, design="unaided-first")
    room = study.room("ann")
    read(room, 1)
    clock.now += 5 * DAY
    read(room)
    clock.now += 10 * DAY
    item = room.view()["item"]
    clock.now += 10 * DAY
    assert open_study(study.folder, clock).room("ann").view()["item"] == item


def test_the_default_is_a_crossover_with_two_weeks_washout(new_study, clock):
    room = new_study().room("ann")
    assert Counter(step.arm for step in read(room)) == {"unaided": 6, "aided": 6}
    clock.now += 13.9 * DAY
    assert read(room) == []
    clock.now += 0.2 * DAY
    assert len(read(room)) == 12
