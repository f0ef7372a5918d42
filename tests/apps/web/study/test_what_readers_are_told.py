import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from tests.apps.web.driver import OVERFLOW, TABLET, RatingPage, Server, follow, link_for, values
from tests.reader_study.study.helpers import make_study, read, write_tables

STUDIES = {
    "plain": {"readers": list("abcd")},
    "damaged": {},
    "closing": {},
    "labelling": {"design": "labelling", "sample": 2},
}
EIGHT_CLASSES = [
    *("Normal", "Hyperkeratosis", "Mild dysplasia", "Severe dysplasia", "Adenocarcinoma"),
    *("Squamous cell carcinoma", "Lymphoepithelial carcinoma", "Mucoepidermoid carcinoma"),
]
BROKEN_WORDS = """(names) => names.flatMap(({ firstChild: text }) =>
  [...text.data.matchAll(/\\S+/g)].filter((word) => {
    const range = new Range();
    range.setStart(text, word.index);
    range.setEnd(text, word.index + word[0].length);
    return range.getClientRects().length > 1;
  }).map(String))"""
LOOK_AGAIN = "document.dispatchEvent(new Event('visibilitychange'))"


def test_eight_classes_fit_a_tablet_in_whole_words_and_a_phone_counts_the_rest(visit, tmp_path):
    write_tables(tmp_path, 16, classes=EIGHT_CLASSES)
    study = make_study(tmp_path)
    with Server(study.folder):
        room = RatingPage(visit(study, "bob", in_streamlit=True, **TABLET))
        room.rate([1] * 8)
        page = room.page
        for width, height in ((768, 950), (1024, 690)):  # Less the browser's own bars.
            page.set_viewport_size({"width": width, "height": height})
            expect(page.locator("#more")).to_be_hidden()
            expect(room.scales.last).to_be_in_viewport(ratio=1)
            assert room.root.evaluate(OVERFLOW) == []
            assert page.locator(".name").evaluate_all(BROKEN_WORDS) == []
        page.set_viewport_size({"width": 390, "height": 664})
        expect(page.locator("#more")).to_contain_text("more")
        page.locator("#more").tap()
        expect(room.scales.nth(5)).to_be_in_viewport()


def test_the_legend_says_what_the_heat_map_shows_and_none_is_stretched(site, visit):
    from classifiers.inference.explanations import _highlighted

    study = site.plain
    case = study.room("b").due()[1].case
    tile = np.asarray(Image.open(study.tile(case.code)))
    stored = study.folder / "images" / case.medium.pictures["explanation"].name
    top_class = study.setup.classes[np.argmax(case.advice)]
    page = RatingPage(visit(study, "b")).page
    for picture, words in (
        (_highlighted(tile, np.eye(4, dtype=np.float32)), f"Evidence for {top_class}"),
        (np.full_like(tile, (255, 0, 0)), "Colour marks where"),
        (tile[:100], "shown by itself"),
    ):
        Image.fromarray(picture).save(stored)
        page.reload()
        RatingPage(page)
        expect(page.locator("#legend")).to_be_hidden()
        page.keyboard.type("h")
        expect(page.locator("#legend")).to_contain_text(words, use_inner_text=True)
    expect(page.locator("img.explanation")).to_have_css("object-fit", "contain")
    expect(page.locator("img.explanation")).to_have_css("opacity", "1")


def test_instructions_open_for_the_next_reader_in_a_tab_and_until_they_are_read(site, visit):
    room = RatingPage(visit(site.plain, "c"))
    room.fill([1])
    page = follow(room.page, link_for(site.plain, "d"))
    for _ in range(2):
        expect(page.get_by_role("heading", name="Welcome, d")).to_be_visible()
        page.reload()


def test_an_adjudicator_gets_instructions_with_their_first_case_and_no_early_goodbye(site, visit):
    study = site.labelling
    page = visit(study, "cyd")
    expect(page.locator(".idle")).to_contain_text("when the labellers disagree")
    ann, bob = study.room("ann"), study.room("bob")
    for room in (ann, bob):
        while due := room.due():
            room.answer(due[0], "scc")
    page.evaluate(LOOK_AGAIN)
    expect(page.locator(".idle")).to_contain_text("a correction can still add a case")
    bob.correct(bob.view()["previous"]["ticket"], "normal")
    page.evaluate(LOOK_AGAIN)
    expect(page.locator("#start")).to_be_visible()


@pytest.mark.parametrize(("reader", "damage"), [("ann", "missing"), ("bob", "garbled")])
def test_a_lost_picture_is_not_called_a_lost_answer(site, visit, reader, damage):
    study = site.damaged
    plan = study.schedule.plan(study.room(reader).reader)
    path = study.tile(plan[1].case.code)
    good = path.read_bytes()
    path.unlink() if damage == "missing" else path.write_bytes(b"no picture")
    room = RatingPage(visit(study, reader))
    room.rate([1, 2, 3])
    expect(room.page.locator(".idle")).to_contain_text("One answer of yours is saved")
    assert (room.state, values(study, reader)) == ("no-picture", [[1, 2, 3]])
    assert (str(path) in site.server.take_errors()) == (damage == "missing")

    path.write_bytes(good)
    room.page.evaluate(LOOK_AGAIN)
    expect(room.page.locator("img.tile")).to_be_visible()


def test_an_answer_that_came_after_the_closing_is_not_called_saved(site, visit):
    read(site.closing.room("ann"), 2)
    room = RatingPage(visit(site.closing, "ann"))
    site.closing.close()
    room.rate([1, 2, 3])
    expect(room.page.locator(".idle")).to_contain_text("2 answers of yours are saved")
    expect(room.page.locator("#status")).to_contain_text("closed. That answer was not saved.")


def test_shortcuts_work_in_a_safari_without_check_visibility(site, visit):
    def age(page):
        page.add_init_script("delete Element.prototype.checkVisibility")

    page = RatingPage(visit(site.plain, "a", age)).page
    page.keyboard.type("p")
    expect(page.get_by_role("heading", name="Paused")).to_be_visible()
