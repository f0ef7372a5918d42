"""Each page's main paths in Firefox, with and without touch, and in WebKit.

They share a module, since starting one of these browsers costs more than a test in it.
"""

import numpy as np
import pytest

from classifiers.photos.oralcam.data.priors import read_drawing
from tests.apps.web.driver import A_WHILE_LATER, OVERFLOW, STOP_TIME, answers, link_for, values
from tests.apps.web.other_browsers import launched
from tests.apps.web.phone import SPOT, files_under, save_as_phones_do, storing_server, with_gum_mark
from tests.apps.web.slides.microscope import MOUNT, PICTURE, ViewServer, check_colours, pixels_of
from tests.apps.web.study.slide_reading import due_case, likeness, pixels, tracks
from tests.reader_study.study.helpers import QUESTIONS, read
from tests.wsi.pyramid.tiles import blobs, wide_profile
from tests.wsi.slides import write_slide

BROWSERS = ["firefox", "firefox-touch", "webkit"]
WITHOUT_A_MODEL = [{key: x for key, x in each.items() if key != "advice"} for each in QUESTIONS]
STUDIES = {
    "study": {"readers": BROWSERS, "practice": 2},
    "asking": {"readers": BROWSERS, "design": "labelling", "questions": WITHOUT_A_MODEL},
}
SLIDE_STUDIES = {"sequential": {"readers": BROWSERS, "design": "sequential"}}
ESCAPE = "\ue00c"


@pytest.fixture(scope="module", params=BROWSERS)
def other_browser(request, program):
    """One window for a module's tests. Its cookies and storage last from one test to the next."""
    with launched(request.param, program) as browser:
        yield browser


@pytest.fixture(scope="module")
def storing(executable, tmp_path_factory):
    yield from storing_server(executable, tmp_path_factory.mktemp("storing"))


@pytest.fixture(scope="module")
def wide_gamut(tmp_path_factory):
    """A slide with a scanner's colour profile, and the link at which to view it."""
    path = tmp_path_factory.mktemp("wide") / "wide.tiff"
    write_slide(path, blobs(240, 240), iccprofile=wide_profile())
    with ViewServer(path) as server:
        yield path, server.coordinator_link
        assert server.errors == ""


def test_a_hurried_reader_gets_from_the_link_to_the_washout(site, other_browser):
    browser, study, run = other_browser, site.study, other_browser.driver.execute_script
    reader = browser.name

    def shown():
        return browser.find(".room").get_attribute("data-ticket")

    def typed():
        return [scale.get_property("value") for scale in browser.all("#answers input")]

    def move_on(act, *arguments):
        ticket = shown()
        run(A_WHILE_LATER)
        act(*arguments)
        browser.until(lambda: shown() != ticket)

    browser.follow(link_for(study, reader))
    browser.tap(browser.find("#start"))
    run(STOP_TIME)
    assert run("return matchMedia('(pointer: coarse)').matches") == browser.touch
    for arm in ("unaided", "aided"):
        if arm == "aided":
            browser.tap(browser.find("#explanation"))
            browser.find("#legend")
        assert run(f"return ({OVERFLOW})(arguments[0])", browser.find(".room")) == []
        browser.type("7\n7\n7\n")
        browser.find("#feedback", "reference label")
        browser.type("\n")
        browser.find("#submit[aria-disabled=false]", "Go on")
        move_on(browser.type, "\n")

    for wrong in ("150", "-5"):
        browser.type(f"{wrong}\n85\n20\n")
        assert typed() == [wrong, "85", "20"]
    for _ in range(2):
        move_on(browser.type, "5\n85\n2,5\n")

    browser.type(f"fabandoned{ESCAPE}")
    for track, share in zip(browser.all(".track"), (0.1, 0.5, 0.9), strict=True):
        browser.drag(track, (0.3, 0.5), (share, 0.5))
    move_on(browser.tap, browser.find("#back"))
    browser.type("1\n2\n3")
    move_on(browser.tap, browser.find("#submit", "Save the correction"))
    browser.tap(browser.find("#submit"))
    assert list(map(float, typed())) == pytest.approx([10, 50, 90], abs=1)
    move_on(browser.tap, browser.find("#submit"))
    browser.type("ffolded")
    browser.tap(browser.find("#send-flag"))
    browser.find("#status", "Flagged")
    assert values(study, reader) == [
        *([7, 7, 7], [7, 7, 7], [5, 85, 2.5], [1, 2, 3]),
        pytest.approx([10, 50, 90], abs=1),
    ]
    assert study.status().flags[-1].comment == "folded"

    read(study.room(reader))
    browser.driver.refresh()
    browser.find("#calendar")
    browser.tap(browser.find("#leave button"))
    browser.find("p", "signed out")
    browser.driver.back()
    browser.find("p", "signed")
    assert browser.all(".room") == []


def test_each_type_of_question_by_pointer_and_by_key(site, other_browser):
    browser, run = other_browser, other_browser.driver.execute_script
    browser.follow(link_for(site.asking, browser.name))
    browser.tap(browser.find("#start"))
    run(STOP_TIME)
    for option in ("scc", "moderate"):
        browser.tap(browser.find(".choice", option))
        run(A_WHILE_LATER)
    for track in browser.all(".track"):
        browser.tap(track, 0.2)
    browser.tap(browser.find("#answers textarea"))
    browser.type("pale, 2 folds")
    browser.tap(browser.find("#submit"))
    browser.find(".room[data-done='1']")
    run(A_WHILE_LATER)
    browser.type("4\n7\n90\n")
    browser.find(".room[data-done='2']")

    by_pointer, by_key = answers(site.asking, browser.name)
    chosen = {"diagnosis": "scc", "grade": "moderate", "ki67": 20, "invasion": 20}
    assert by_pointer.value == pytest.approx(chosen, abs=1)
    assert by_pointer.texts == {"remarks": "pale, 2 folds"}
    assert by_key.value == {"diagnosis": "order IHC", "ki67": 7, "invasion": 90}


def test_a_slide_is_read_without_and_with_the_model(slide_site, other_browser):
    browser, study, reader = other_browser, slide_site.sequential, other_browser.name
    browser.follow(link_for(study, reader))
    browser.tap(browser.find("#start"))
    browser.driver.execute_script(STOP_TIME)

    def save(keys, arm):
        browser.driver.execute_script(A_WHILE_LATER)
        browser.type(keys)
        browser.find(f".room[data-arm={arm}]")

    def shows_its_slide():
        screen = pixels(browser.driver.get_screenshot_as_png())
        return likeness(screen, due_case(study, reader)) > 0.9

    browser.until(shows_its_slide)
    browser.tap(browser.find("#answers input"))
    browser.type("1")
    browser.tap(browser.find("#objectives button", "20×"))
    browser.find("#magnification", "20×")
    browser.drag(browser.find("#slides"), (0.5, 0.5), (0.4, 0.5), (0.3, 0.5))
    assert browser.all("#findings") == []
    save("2\n34\n", "aided")
    browser.find("#magnification", "20×")
    browser.tap(browser.find("#fields button"))
    browser.type("t")
    browser.find("#magnification", "40×")
    save("5\n6\n", "unaided")
    browser.until(shows_its_slide)
    assert values(study, reader) == [[12, 34], [5, 6]]
    assert [read[0].magnification[-1] for read in tracks(study, reader)] == [20, 40]


def test_a_slide_has_the_same_colours(other_browser, wide_gamut):
    path, link = wide_gamut
    other_browser.follow(link)
    script = f"return ({MOUNT})().then(() => ({PICTURE})(['wide', [0, 0, 240, 240], 240]))"
    check_colours(pixels_of(other_browser.driver.execute_script(script)), path)


def test_a_self_examination(other_browser, storing, tmp_path):
    (url, kept), browser = storing, other_browser
    before = files_under(kept)

    def tap(text, selector="button"):
        browser.tap(browser.find(f"main:only-child {selector}:not(:disabled)", text))

    def add(pixels, name):
        browser.find("h1", "Photograph your teeth")
        picker = browser.driver.execute_script(
            "return arguments[0].querySelector('input')", browser.find(".exam")
        )
        picker.send_keys(str(save_as_phones_do(pixels, tmp_path / name)))
        tap("Use this photograph")

    browser.driver.get(url)
    tap("Start")
    tap("Not every day", "label")
    tap("Next")
    add(with_gum_mark() // 4, "dark.jpg")
    browser.find(".notice", "too dark")
    tap("Retake")
    add(with_gum_mark(), "marked.jpg")
    tap("Bleeding")
    browser.drag(browser.find("main:only-child .pad"), (0.28, 0.6), SPOT, (0.32, 0.6))
    tap("Done")
    tap("Optional", "label")
    browser.driver.back()
    browser.find("h1", "Does it hurt")
    browser.driver.refresh()
    tap("Done")
    tap("See the results")
    browser.find("p", "kept, as you agreed")
    assert "ikely" in browser.find(".condition:has(.box)", "Gums").text
    (drawing,) = (path for path in files_under(kept) - before if path.suffix == ".png")
    middle = (np.argwhere(read_drawing(str(drawing))).mean(axis=0)[::-1] + 0.5) / 64
    assert middle == pytest.approx(SPOT, abs=0.03)
    assert "less_than_daily" in drawing.with_name("record.json").read_text()
    tap("Finish and clear")
