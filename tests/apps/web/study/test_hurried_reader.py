"""What is stored is what the reader meant, however fast or clumsily they gave it."""

import pytest
from playwright.sync_api import expect

from tests.apps.web.driver import (
    A_WHILE_LATER,
    STOP_TIME,
    TABLET,
    RatingPage,
    middle,
    press,
    typed,
    values,
)
from tests.reader_study.study.helpers import read

STUDIES = {"plain": {"readers": list("abcdefg")}, "practice": {"practice": 2}}


def hurried(page):
    room = RatingPage(page)
    page.evaluate(STOP_TIME)
    return room


def test_on_a_touch_screen_the_caret_starts_each_case_in_the_first_scale(site, visit):
    room = RatingPage(visit(site.plain, "a", **TABLET))
    for _ in range(3):
        press(room, "5\n85\n20\n")
    assert values(site.plain, "a") == [[5, 85, 20]] * 3


def test_a_number_that_is_refused_is_named_and_moves_no_other(site, visit):
    room = hurried(visit(site.plain, "b"))
    for wrong in ("150", "-5", "1e1", "8-5"):
        room.page.keyboard.type(f"{wrong}\n85\n20\n")
        assert typed(room) == [wrong, "85", "20"]
        expect(room.page.locator("#status")).to_contain_text(
            f"“normal” a number from 0 to 100, not “{wrong}”"
        )
    room.page.keyboard.type("-")  # This one zooms out.
    room.page.evaluate(A_WHILE_LATER)
    press(room, "5\n85\n20\n")
    assert (values(site.plain, "b"), typed(room)) == ([[5, 85, 20]], ["", "", ""])


@pytest.mark.parametrize(("reader", "by"), [("c", "finger"), ("d", "mouse"), ("e", "key")])
def test_a_double_press_on_a_correction_leaves_the_next_draft(site, visit, reader, by):
    room = hurried(visit(site.plain, reader, **TABLET if by == "finger" else {}))
    page = room.page
    room.rate([1, 2, 3])
    room.fill([7, 8, 9])
    press(room, "b")
    room.fill([4, 5, 6])
    ticket, spot = room.ticket, middle(page.locator("#submit"))
    save = {
        "finger": lambda: page.touchscreen.tap(*spot),
        "mouse": lambda: page.mouse.click(*spot),
        "key": lambda: page.keyboard.press("Enter"),
    }[by]
    save()
    room.wait_to_leave(ticket)
    ticket = room.ticket
    save()
    press(room, "b")  # A save under way would refuse this, or make it show the draft.
    assert typed(room) == ["4", "5", "6"]
    page.evaluate(A_WHILE_LATER)
    press(room, "b")
    save()
    room.wait_to_leave(ticket)
    assert values(site.plain, reader) == [[4, 5, 6], [7, 8, 9]]


def test_a_double_enter_does_not_skip_practice_feedback(site, visit):
    room = hurried(visit(site.practice, "ann"))
    page, ticket = room.page, room.ticket
    page.keyboard.type("7\n7\n7\n")
    expect(page.locator("#feedback")).to_contain_text("reference label")
    page.keyboard.type("\n\n")
    expect(page.locator("#submit")).to_be_enabled()
    assert (room.ticket, page.locator("#feedback").is_visible()) == (ticket, True)
    page.evaluate(A_WHILE_LATER)
    press(room, "\n")


def test_typing_that_began_during_a_save_does_not_end_in_the_next_case(site, visit):
    room, held = hurried(visit(site.plain, "f")), []
    page, ticket = room.page, room.ticket
    page.route("**/answer", lambda route: held.append(route), times=1)
    page.keyboard.type("1\n2\n3\n5\n8")
    expect(page.locator("#status")).to_have_text("Saving…")
    held[0].continue_()
    room.wait_to_leave(ticket)
    page.keyboard.type("5\n20\n")
    assert typed(room) == ["", "", ""]
    expect(page.locator("#status")).to_contain_text("were ignored")
    page.evaluate(A_WHILE_LATER)
    press(room, "5\n85\n20\n")
    assert values(site.plain, "f") == [[1, 2, 3], [5, 85, 20]]


def test_a_comment_belongs_to_the_case_on_which_it_was_begun(site, visit):
    study = site.plain
    room = RatingPage(visit(study, "g"))
    page = room.page
    page.keyboard.type("fabandoned")
    page.keyboard.press("Escape")
    room.rate([1, 2, 3])
    case, ticket = study.room("g").due()[1].case, room.ticket
    page.keyboard.type("ffolded")

    read(study.room("g"), 2)  # On another device.
    with page.expect_response("**/api/room"):
        page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")
    page.locator("#send-flag").click()
    expect(page.locator("#status")).to_contain_text("Flagged")
    assert [(flag.case, flag.comment) for flag in study.status().flags] == [(case.code, "folded")]
    assert room.ticket == ticket
