"""Whole slides in the rating page, in every design."""

import cv2
import pandas as pd
import pytest
from playwright.sync_api import expect

import wsi
from reader_study.study import create_study
from tests.apps.web.driver import (
    A_WHILE_LATER,
    FRAMES,
    OVERFLOW,
    STOP_TIME,
    TABLET,
    Server,
    press,
    typed,
    values,
)
from tests.apps.web.slides.microscope import changed_box, find
from tests.apps.web.study.slide_reading import SlidePage, due_case, likeness, pixels, tracks
from tests.reader_study.study.helpers import make_study
from tests.reader_study.study.media.helpers import slide_protocol, write_slide_tables
from tests.wsi.slides import reference

SLIDE_STUDIES = {
    # Readers in even seats start unaided, and the others aided.
    "crossover": {"readers": list("abcdef")},
    "practice": {"practice": 2, "show": ["outlines"]},
    "damaged": {},
}
LOOK_AGAIN = "document.dispatchEvent(new Event('visibilitychange'))"
HOT, SIDE, MPP = (1111, 1777), 200, 0.499


def eventually(look, tries=40):
    """Tiles come when they come."""
    for _ in range(tries):
        if found := look():
            return found
    pytest.fail("The screen never showed it.")


def test_a_real_slide_without_and_with_the_model_whose_overlay_lands_on_its_pixels(
    visit, tmp_path, shared_data
):
    slide = shared_data / "slides/CMU-1-Small-Region.svs"
    (tmp_path / "hot.csv").write_text(f"x,y,extent,score\n{HOT[0]},{HOT[1]},{SIDE},1\n")
    cases, scores = write_slide_tables(tmp_path, 2)
    cases.assign(image=[cases["image"][0], slide]).to_csv(tmp_path / "cases.csv", index=False)
    scores["overlay"] = ["tile-scores.csv", "hot.csv"]
    scores.to_csv(tmp_path / "scores.csv", index=False)
    study = create_study(slide_protocol(tmp_path, design="sequential"), tmp_path / "study")
    asked = []
    with Server(study.folder):
        room = SlidePage(visit(study, "ann", lambda page: page.on("request", asked.append)))
        page = room.page
        while due_case(study, "ann").label != "scc":
            room.rate([1, 2])
        unaided, aided = room.ticket, study.room("ann").view()["upcoming"]
        room.turn_to("e", "10×")
        eventually(lambda: room.photograph().size and any(aided in r.url for r in asked))
        page.keyboard.type("hoa")
        assert (room.arm, room.advice, typed(room)) == ("unaided", [], ["", ""])
        expect(room.microscope.locator("#findings")).to_be_hidden()
        own = [r.url for r in asked if f"{unaided}/" in r.url or f"{aided}/" in r.url]
        assert own
        assert all("?tiles=" in url for url in own)

        press(room, "30\n70\n")
        expect(room.button("Field 1")).to_be_visible()
        assert (room.arm, room.advice, room.power.inner_text()) == ("aided", [20, 80], "10×")
        page.keyboard.type("iao")
        for key, power in (("e", 10), ("r", 20), ("t", 40)):
            room.turn_to(key, f"{power}×")
            side = SIDE * MPP * power / 10
            truth = reference(slide, *HOT, SIDE, SIDE)
            part = cv2.resize(truth, (round(side),) * 2, interpolation=cv2.INTER_AREA)

            def is_registered(part=part, side=side):
                heated = room.photograph()
                page.keyboard.press("h")
                bare = room.photograph()
                page.keyboard.press("h")
                corner, alike = find(part, bare)
                edges = pytest.approx([*corner, *(corner + side)], abs=1.5)
                return (
                    alike > 0.75 and (bare != heated).any() and changed_box(bare, heated) == edges
                )

            eventually(is_registered, tries=5)
        press(room, "k\n")
        assert values(study, "ann")[-2:] == [[30, 70]] * 2
        (without,), (with_model,) = tracks(study, "ann")[-2:]
        assert (without.overlay.any(), with_model.overlay.any()) == (False, True)
        assert {10, 20, 40} <= set(with_model.magnification)
        assert (with_model.x[-1], with_model.y[-1]) == (HOT[0] + SIDE / 2, HOT[1] + SIDE / 2)


def test_steering_in_mid_number_changes_no_score_and_scores_move_no_slide(slide_site, visit):
    study = slide_site.crossover
    room = SlidePage(visit(study, "b", in_streamlit=True))
    page = room.page
    expect(room.button("Heat map")).to_be_visible()
    page.keyboard.type("1")
    room.turn_to("r", "20×")
    page.keyboard.type("xmmhhyn+--")
    for key in ("Shift+ArrowUp", "Shift+ArrowLeft", "PageDown"):
        page.keyboard.press(key)
    page.keyboard.type("2\n3")
    room.stage.drag_to(room.stage, target_position={"x": 50, "y": 200})
    for control in (room.button("Field 1"), room.microscope.locator("#opacity"), room.button("4×")):
        control.click()
    page.keyboard.type("4")
    page.keyboard.press("ArrowUp")
    assert (typed(room), room.power.inner_text()) == (["12", "39"], "4×")
    press(room, "\n")
    assert values(study, "b") == [[12, 39]]


def test_each_case_shows_its_own_slide_and_no_overlay_outlasts_its_own(slide_site, visit):
    study = slide_site.crossover
    room = SlidePage(visit(study, "d"))
    page, findings = room.page, room.microscope.locator("#findings")
    room.rate([1, 2])
    earlier = due_case(study, "d")
    expect(findings).to_be_visible()
    room.turn_to("t", "40×")
    room.rate([1, 2])
    # No waiting: the overview is there as soon as the case is.
    assert (room.arm, findings.is_visible()) == ("unaided", False)
    screen = room.photograph()
    assert likeness(screen, due_case(study, "d")) > 0.9 > 0.3 > likeness(screen, earlier)

    room.turn_to("r", "20×")
    press(room, "b")
    expect(findings).to_be_visible()
    expect(room.power).to_have_text("40×")
    page.keyboard.type("hoz")
    eventually(lambda: likeness(room.photograph(), earlier) > 0.9)
    page.keyboard.type("fFolded, see the edge")
    page.locator("#send-flag").click()
    expect(page.locator("#status")).to_contain_text("Flagged")
    assert study.status().flags[-1].case == earlier.code
    press(room, "b")
    expect(room.power).to_have_text("20×")
    page.keyboard.type("z")
    eventually(lambda: likeness(room.photograph(), due_case(study, "d")) > 0.9)
    assert "Field" not in room.microscope.evaluate("(host) => host.shadowRoot.innerHTML")

    page.keyboard.type("p")
    expect(room.stage).to_be_hidden()


def test_a_track_survives_a_reload_a_lost_reply_and_a_correction(slide_site, visit):
    study = slide_site.crossover
    room = SlidePage(visit(study, "a"))
    page = room.page

    def look(key, power):
        room.turn_to(key, f"{power}×")
        page.evaluate(A_WHILE_LATER)

    def lose_the_reply(route):
        route.fetch()
        route.abort()

    page.evaluate(STOP_TIME)
    look("w", 4)
    page.reload()
    room.wait_until_ready()
    page.evaluate(STOP_TIME)
    look("e", 10)
    page.keyboard.type("p")
    page.evaluate(A_WHILE_LATER)
    page.keyboard.press("Enter")
    expect(room.stage).to_be_visible()
    page.route("**/answer", lose_the_reply, times=1)
    press(room, "1\n2\n")

    look("r", 20)
    press(room, "b")
    look("t", 40)
    press(room, "3\n4\n")
    look("q", 2)
    press(room, "5\n6\n")

    def long_looks(track):
        long = track.where(track.milliseconds >= 2000)
        at_objectives = long.where(long.magnification % 2 == 0)
        return list(
            zip(at_objectives.magnification, at_objectives.milliseconds // 1000, strict=True)
        )

    assert [list(map(long_looks, read)) for read in tracks(study, "a")] == [
        [[(4, 2), (10, 2)], [(40, 2)]],
        [[(20, 2), (2, 2)]],
    ]


def test_a_very_long_track_is_thinned_and_keeps_its_time_and_its_long_looks(slide_site, visit):
    page = SlidePage(visit(slide_site.crossover, "c")).page
    rows = page.evaluate("""async () => {
      const { Track } = await import("/assets/room/media/track.js");
      const watch = { seconds: 0 };
      const track = new Track(watch);
      const view = { slide: 0, y: 0, width: 9, height: 9, rotation: 0, overlay: false };
      for (let x = 0; x < 5200; x++) {
        track.note({ ...view, x, magnification: null });
        track.note({ ...view, x: NaN, magnification: 2 });
        watch.seconds += x % 1000 ? 0.125 : 8;
      }
      return track.rows;
    }""")
    assert (len(rows), sum(row[1] for row in rows)) == (5000, 5194 * 125 + 6 * 8000)
    assert [row[2] for row in rows if row[1] == 8000] == [0, 1000, 2000, 3000, 4000, 5000]


def test_scrolling_that_began_on_one_slide_does_not_zoom_the_next(slide_site, visit):
    room = SlidePage(visit(slide_site.crossover, "e"))
    page, whole = room.page, room.power.inner_text()
    page.evaluate(STOP_TIME)
    room.stage.hover()
    page.mouse.wheel(0, -100)
    expect(room.power).not_to_have_text(whole)
    press(room, "1\n2\n")
    before = room.photograph()
    page.mouse.wheel(0, -100)
    assert (room.photograph() == before).all()
    page.evaluate(A_WHILE_LATER)
    page.mouse.wheel(0, -100)
    expect(room.power).not_to_have_text(whole)


def test_a_tablet_needs_only_fingers_for_a_slide(slide_site, visit):
    room = SlidePage(visit(slide_site.crossover, "f", in_streamlit=True, **TABLET))
    page, ticket = room.page, room.ticket
    room.button("Field 1").tap()
    room.button("10×").tap()
    expect(room.power).to_have_text("10×")
    touch = page.context.new_cdp_session(page)
    for kind, reach in (("Start", [-50, 50]), ("Move", [-100, 100]), ("End", [])):
        points = [{"x": 400 + x, "y": 400, "id": finger} for finger, x in enumerate(reach)]
        touch.send("Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": points})
    expect(room.power).not_to_have_text("10×")
    assert typed(room) == ["", ""]
    assert room.root.evaluate(OVERFLOW) == []
    for track, share in zip(page.locator(".track").all(), (0.1, 0.9), strict=True):
        track.tap(position={"x": share * track.bounding_box()["width"], "y": 20})
    page.locator("#submit").tap()
    room.wait_to_leave(ticket)
    assert values(slide_site.crossover, "f") == [pytest.approx([10, 90], abs=1)]


def test_practice_shows_only_the_aids_that_the_protocol_chose(slide_site, visit):
    room = SlidePage(visit(slide_site.practice, "ann"))
    room.rate([1, 2])
    expect(room.button("Outlines")).to_be_visible()
    assert (room.arm, room.advice) == ("aided", [])
    assert room.button("Heat map").count() == room.button("Field 1").count() == 0
    room.page.keyboard.type("1\n2\n")
    expect(room.page.locator("#feedback")).to_contain_text("reference label")
    room.turn_to("r", "20×")  # The slide can be searched again, now that its label is known.


def test_a_tray_is_labelled_once_and_its_track_names_each_slide(visit, tmp_path):
    cases, _ = write_slide_tables(tmp_path, 2)
    tray = pd.DataFrame({"case": "one", "image": cases["image"], "caption": ["H&E", "<b>p53"]})
    tray.to_csv(tmp_path / "cases.csv", index=False)
    study = create_study(slide_protocol(tmp_path, design="labelling"), tmp_path / "study")
    with Server(study.folder):
        room = SlidePage(visit(study, "ann"))
        expect(room.root).to_have_attribute("data-state", "reading")
        room.photograph()  # A view counts from its first frame.
        room.page.evaluate(STOP_TIME)
        room.page.evaluate(A_WHILE_LATER)
        room.page.keyboard.type("2")
        for key in ("PageDown", "Shift+ArrowDown"):
            room.page.keyboard.press(key)
        expect(room.button("<b>p53")).to_have_attribute("aria-pressed", "true")
        room.page.evaluate(FRAMES)
        room.page.evaluate(A_WHILE_LATER)
        press(room, "\n")
        assert (room.state, room.stage.is_visible()) == ("finished", False)
        assert (values(study, "ann"), set(tracks(study, "ann")[0][0].slide)) == (["scc"], {0, 1})


@pytest.mark.parametrize(("reader", "part"), [("ann", "source"), ("bob", "overlay")])
def test_a_case_is_not_read_without_its_slide_or_its_overlay(slide_site, visit, reader, part):
    study = slide_site.damaged
    path = study.folder / "images" / getattr(due_case(study, reader).medium.slides[0], part).name
    aside = path.rename(path.with_suffix(".aside"))
    page = visit(study, reader)
    expect(page.locator(".idle")).to_contain_text("slide cannot be shown")
    assert path.name in slide_site.server.take_errors()

    aside.rename(path)
    page.evaluate(LOOK_AGAIN)
    page.locator("[data-state=reading] #start").click()
    expect(page.locator("#findings" if part == "overlay" else "#microscope #stage")).to_be_visible()


def test_the_surroundings_appear_around_the_outlined_tile(visit, tmp_path, shared_data):
    wsi.tile([shared_data / "slides/CMU-1-Small-Region.svs"], tmp_path, workers=1)
    study = make_study(tmp_path, design="labelling", sample=2, surroundings=True)
    with Server(study.folder):
        room = SlidePage(visit(study, "ann"))
        tile = pixels(study.tile(due_case(study, "ann").code).read_bytes())
        room.page.keyboard.type("s")
        expect(room.page.locator("img.tile")).to_be_hidden()
        room.turn_to("r", "20×")

        def shows_the_tile_in_the_middle():
            screen = room.photograph()
            corner, alike = find(tile[8:-8, 8:-8], screen)
            middle = pytest.approx([screen.shape[1] / 2, screen.shape[0] / 2], abs=3)
            return alike > 0.7 and list(corner - 8 + len(tile) / 2) == middle

        eventually(shows_the_tile_in_the_middle, tries=10)
        press(room, "1\n")
        assert (room.page.locator("img.tile").is_visible(), room.stage.is_visible()) == (
            True,
            False,
        )
        room.page.keyboard.type("sss")
        expect(room.stage).to_be_visible()
