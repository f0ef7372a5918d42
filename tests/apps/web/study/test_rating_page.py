import pytest
from playwright.sync_api import expect

from tests.apps.web.driver import (
    A_WHILE_LATER,
    OVERFLOW,
    PHONE,
    STOP_TIME,
    TABLET,
    RatingPage,
    Server,
    answers,
    follow,
    follow_to_the_room_alone,
    http_client,
    link_for,
    new_device,
    press,
    resize,
    serious_findings,
    typed,
    values,
)
from tests.reader_study.study.helpers import SECRET, make_study, read

MARKUP = "<img src=x onerror=alert(1)> **bold**"
STUDIES = {
    # Readers in even seats start unaided, and the others aided.
    "crossover": {"readers": list("abcdefghijklmno"), "title": MARKUP, "instructions": MARKUP},
    "sequential": {"design": "sequential", "practice": 1, "sample": 3, "simulated": True},
    "labelling": {"design": "labelling", "sample": 2},
}


def test_both_arms_by_keyboard_alone_up_to_the_washout(site, visit):
    study, traffic = site.crossover, []

    def listen(page):
        page.on("request", lambda request: traffic.append(request.url))
        page.on("websocket", lambda ws: ws.on("framereceived", lambda x: traffic.append(str(x))))

    page = visit(study, "a", listen, in_streamlit=True)
    expect(page.locator("#instructions")).to_have_text(MARKUP)
    expect(page.locator("#title")).to_have_text(MARKUP)
    page.keyboard.press("Enter")
    room = RatingPage(page)
    expect(room.scales.first).to_be_focused()

    page.keyboard.type("\n\n\n900\n\n")
    assert (typed(room), values(study, "a")) == (["900", "", ""], [])
    page.keyboard.type("85\n")
    page.keyboard.press("ArrowUp")
    press(room, "\n10\n")
    assert typed(room) == ["", "", ""]
    expect(page.locator("#status")).to_have_text("✓ Saved")

    press(room, "b")
    assert typed(room) == ["85", "5", "10"]
    press(room, "70\n\n10\n")
    page.keyboard.type("fFolded, perhaps")
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.locator("#status")).to_contain_text("Flagged")
    assert study.status().flags[0].comment == "Folded, perhaps"

    arms = []
    while room.reading:
        step = study.room("a").due()[1]
        arms.append(room.arm)
        assert room.advice == pytest.approx(step.case.advice if step.arm == "aided" else [], abs=1)
        press(room, "1\n2\n3\n")
    assert arms == ["unaided"] * 5 + ["aided"] * 6
    assert values(study, "a") == [[70, 5, 10]] + [[1, 2, 3]] * 11
    expect(page.locator(".idle")).to_contain_text("your next one opens on")
    expect(page.locator("#count")).to_contain_text("12 of 24 · about")
    assert any("reading_room" in each for each in traffic)
    assert not any(SECRET in each for each in traffic)
    requests = [each for each in traffic if each.startswith("http")]
    assert all(url.startswith(site.server.url) for url in requests)


def test_the_page_fits_a_laptop_and_passes_axe(site, visit):
    page = visit(site.crossover, "b", in_streamlit=True)
    page.locator("#start").wait_for()
    assert serious_findings(page) == []
    room = RatingPage(page)
    room.rate([1, 2, 3])
    room.fill([40])
    assert (room.arm, serious_findings(page)) == ("aided", [])
    for height, least_tile in ((768, 650), (640, 540)):  # The screen, and a browser's share of it.
        resize(page, 1366, height)
        assert room.root.evaluate(OVERFLOW) == []
        assert page.locator("img.tile").bounding_box()["width"] > least_tile


def test_zoom_pan_scale_bar_and_heat_map(site, visit):
    page = RatingPage(visit(site.crossover, "d")).page
    tile, heat = page.locator("img.tile"), page.locator("img.explanation")

    def check_scale_bar():
        length, unit = page.locator("#scale-text").inner_text().split()
        share = page.locator("#scale-bar").bounding_box()["width"] / tile.bounding_box()["width"]
        assert (share * 256 * 0.5, unit) == (pytest.approx(float(length), rel=0.01), "µm")

    check_scale_bar()
    fitted = tile.bounding_box()
    page.keyboard.type("++")
    assert tile.bounding_box()["width"] == pytest.approx(2.25 * fitted["width"], abs=1)
    check_scale_bar()
    left = tile.bounding_box()["x"]
    page.keyboard.press("Shift+ArrowLeft")
    page.mouse.move(300, 300)
    page.mouse.down()
    page.mouse.move(340, 300)
    page.mouse.up()
    assert tile.bounding_box()["x"] == pytest.approx(left + 100, abs=1)
    page.keyboard.type("z")
    assert (tile.bounding_box(), heat.count()) == (fitted, 0)
    page.keyboard.type("h")
    expect(heat).to_be_visible()
    assert heat.bounding_box() == fitted
    page.keyboard.type("h")
    expect(heat).to_have_count(0)


def test_a_tablet_needs_only_fingers(site, visit):
    room = RatingPage(visit(site.crossover, "f", in_streamlit=True, **TABLET))
    page, ticket = room.page, room.ticket
    width = page.locator("img.tile").bounding_box()["width"]
    touch = page.context.new_cdp_session(page)
    for kind, reach in (("touchStart", [-50, 50]), ("touchMove", [-100, 100]), ("touchEnd", [])):
        points = [{"x": 400 + x, "y": 400, "id": finger} for finger, x in enumerate(reach)]
        touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
    assert page.locator("img.tile").bounding_box()["width"] == pytest.approx(2 * width, rel=0.02)

    for track, share in zip(page.locator(".track").all(), (0.1, 0.5, 0.9), strict=True):
        track.tap(position={"x": share * track.bounding_box()["width"], "y": 20})
    page.locator("#submit").tap()
    room.wait_to_leave(ticket)
    assert values(site.crossover, "f") == [pytest.approx([10, 50, 90], abs=1)]
    assert room.root.evaluate(OVERFLOW) == []
    resize(page, 1024, 768)
    assert room.root.evaluate(OVERFLOW) == []


def test_refresh_back_double_click_and_two_tabs_neither_lose_nor_double(site, visit):
    study = site.crossover
    room = RatingPage(visit(study, "c", in_streamlit=True))
    page, ticket = room.page, room.ticket
    room.fill([11, 12])
    page.reload()
    room.wait_until_ready()
    assert (room.ticket, typed(room)) == (ticket, ["11", "12", ""])

    other_tab = page.context.new_page()
    stale = RatingPage(follow_to_the_room_alone(other_tab, link_for(study, "c")))
    room.fill([11, 12, 13])
    page.locator("#submit").dblclick()
    room.wait_to_leave(ticket)
    stale.rate([99, 99, 99])
    expect(other_tab.locator("#status")).to_contain_text("already answered")
    assert stale.ticket == room.ticket

    ticket = room.ticket
    page.go_back()
    page.go_forward()
    room.wait_until_ready()
    assert (room.ticket, values(study, "c")) == (ticket, [[11, 12, 13]])

    study.access.revoke("c")
    room.fill([1, 2, 3])
    page.locator("#submit").click()
    expect(page.locator(".idle")).to_contain_text("not signed in")
    assert len(values(study, "c")) == 1


def test_nothing_is_called_saved_until_the_server_has_said_so(site, visit):
    room = RatingPage(visit(site.crossover, "e"))
    page, status = room.page, room.page.locator("#status")
    room.rate([1, 1, 1])

    def lose_the_reply(route):
        route.fetch()
        route.abort()

    for count, failure in ((1, lambda route: route.abort()), (3, lose_the_reply)):
        ticket = room.ticket
        page.route("**/answer", failure)
        room.fill([count, 5, 6])
        page.keyboard.press("Enter")
        expect(status).to_contain_text("nothing new is saved yet")
        assert (room.ticket, len(values(site.crossover, "e"))) == (ticket, count)
        page.unroute_all(behavior="wait")
        room.wait_to_leave(ticket)
        expect(status).to_have_text("✓ Saved")
    assert values(site.crossover, "e") == [[1, 1, 1], [1, 5, 6], [3, 5, 6]]


def test_reading_time_leaves_out_hidden_and_paused_time(site, visit):
    room = RatingPage(visit(site.crossover, "g"))
    page = room.page
    # A headless browser never hides a tab, so the page is told as a real one would tell it.
    hide = """(hidden) => {
      Object.defineProperty(document, "hidden", { value: hidden, configurable: true });
      document.dispatchEvent(new Event("visibilitychange"));
    }"""
    page.evaluate(STOP_TIME)
    room.rate([1, 2, 3])
    page.evaluate(A_WHILE_LATER)
    page.evaluate(hide, True)
    page.evaluate(A_WHILE_LATER)
    page.evaluate(hide, False)
    page.keyboard.type("p")
    expect(page.locator("img.tile")).to_be_hidden()
    page.evaluate(A_WHILE_LATER)
    page.keyboard.press("Enter")
    expect(page.locator("img.tile")).to_be_visible()
    room.rate([1, 2, 3])
    assert answers(site.crossover, "g")[1].seconds == 2


def test_practice_feedback_then_lock_and_see_the_model(site, visit):
    study = site.sequential
    room = RatingPage(visit(study, "ann"))
    page, truth = room.page, study.room("ann").due()[1].case.label
    expect(page.locator("#simulated")).to_be_visible()
    page.keyboard.type("7\n7\n7\n")
    expect(page.locator("#feedback")).to_have_text(
        f"The reference label is {truth}. You gave it 7."
    )
    expect(page.locator("#submit")).to_be_enabled()
    press(room, "\n")

    tile = page.locator("img.tile").screenshot()
    assert (room.arm, room.advice) == ("unaided", [])
    press(room, "10\n20\n30\n")
    assert (len(room.advice), typed(room)) == (3, ["", "", ""])
    assert page.locator("img.tile").screenshot() == tile
    assert page.locator("#back").is_hidden()
    assert room.root.evaluate(OVERFLOW) == []
    press(room, "k\n")
    assert values(study, "ann")[1:] == [[10, 20, 30]] * 2
    read(study.room("ann"))
    page.reload()
    expect(page.locator(".idle")).to_contain_text("All done")


def test_labelling_by_number_keys(site, visit):
    room = RatingPage(visit(site.labelling, "ann"))
    assert room.classes == ["normal", "scc", "other", "no cells"]
    assert serious_findings(room.page) == []
    press(room, "\n2\n")
    press(room, "0\n")
    assert (room.state, values(site.labelling, "ann")) == ("finished", ["scc", "no cells"])


def test_signing_out_ends_the_session_of_that_device_alone(site, visit):
    other_device = http_client(link_for(site.crossover, "h"))
    page = RatingPage(visit(site.crossover, "h", in_streamlit=True)).page
    cookies = page.context.cookies()
    page.keyboard.type("p")
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_text("You are signed out")).to_be_visible()
    page.context.add_cookies(cookies)
    assert page.goto(site.server.url).status == 401
    assert other_device.get("/api/room").status_code == 200


def test_the_reader_carries_on_after_the_server_is_killed(visit, tmp_path):
    study = make_study(tmp_path)
    with Server(study.folder) as server:
        room = RatingPage(visit(study, "ann", in_streamlit=True))
        room.rate([1, 2, 3])
        ticket = room.ticket
        room.page.keyboard.type("4\n5")
        with room.page.expect_console_message(lambda said: "not responding" in said.text):
            server.kill()
        room.page.wait_for_timeout(500)  # Streamlit now opens its dialog, in mid-number.
        room.page.keyboard.type("5\n6\n")
        expect(room.page.locator("#status")).to_contain_text("No connection")
        server.start()
        room.wait_to_leave(ticket)
        expect(room.scales.first).to_be_focused()
        assert room.page.get_by_text("Connection error").count() == 0
        press(room, "7\n8\n9\n")
        ticket = room.ticket
        room.page.reload()
        assert RatingPage(room.page).ticket == ticket
    assert values(study, "ann") == [[1, 2, 3], [4, 55, 6], [7, 8, 9]]


def test_another_readers_link_in_the_same_browser_stops_the_page(site, visit):
    study = site.crossover
    room = RatingPage(visit(study, "i"))
    expect(room.page.locator("#name")).to_have_text("i")
    other_tab = room.page.context.new_page()
    other_tab.route("**/static/**", lambda route: route.abort())  # It only signs in.

    def sign_in_beside(name):
        follow(other_tab, link_for(study, name))

    sign_in_beside("j")
    room.page.keyboard.type("1\n2\n3\n")
    expect(room.page.locator(".idle")).to_contain_text("now signed in as j")
    room.page.keyboard.type("4\n5\n6\n")
    assert values(study, "i") == values(study, "j") == []

    sign_in_beside("i")
    room.page.reload()
    room.wait_until_ready()
    assert typed(room) == ["1", "2", "3"]


def test_retyping_a_correction_stays_in_its_case_and_commas_are_decimals(site, visit):
    room = RatingPage(visit(site.crossover, "k"))
    press(room, "90\n10\n5\n")
    press(room, "b")
    press(room, "10\n90\n2,5\n")

    assert (values(site.crossover, "k"), typed(room)) == ([[10, 90, 2.5]], ["", "", ""])


def test_a_phone_shows_every_scale_and_a_swipe_sets_none(site, visit):
    room = RatingPage(visit(site.crossover, "l", in_streamlit=True, **TABLET | {"viewport": PHONE}))
    page = room.page
    assert room.root.evaluate(OVERFLOW) == []
    room.fill([11])
    box = page.locator(".track").first.bounding_box()
    touch = page.context.new_cdp_session(page)
    x, y = box["x"] + 0.8 * box["width"], box["y"] + box["height"] / 2
    for kind, rises in (
        ("touchStart", [0]),
        ("touchMove", [40]),
        ("touchMove", [90]),
        ("touchEnd", []),
    ):
        points = [{"x": x, "y": y - rise} for rise in rises]
        touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
    expect(room.scales.first).to_have_value("11")

    page.locator("#submit").tap(force=True)
    expect(page.locator("#status")).to_contain_text("Give “scc” a number")
    room.fill([11, 12])
    resize(page, 911, 417)  # A small laptop, zoomed in.
    assert room.root.evaluate(OVERFLOW) == []


@pytest.mark.parametrize(("reader", "passing"), [("m", "run_for"), ("n", "fast_forward")])
def test_an_absence_pauses_the_page_and_is_no_reading_time(site, visit, reader, passing):
    page = visit(site.crossover, reader, lambda page: page.clock.install())
    room = RatingPage(page)
    # The welcome's closing, a frame later, counts as input.
    page.locator("#answers input:focus").wait_for()
    getattr(page.clock, passing)("06:00")
    page.get_by_role("button", name="Resume").click()
    room.rate([1, 2, 3])

    assert 30 <= answers(site.crossover, reader)[0].seconds < 60


@pytest.mark.parametrize("mangled", ["{}#{}).", "{}#{}?utm_source=mail", "{}%23{}", "{}/#{}"])
def test_a_link_that_a_mail_program_changed_still_signs_in(site, chromium, mangled):
    page = new_device(chromium)
    page.route("**/static/**", lambda route: route.abort())  # Streamlit has no part in this.
    follow(page, mangled.format(*link_for(site.crossover, "o").split("#")))

    assert page.request.get(f"{site.server.url}/api/room").json()["briefing"]["name"] == "o"
    page.context.close()
