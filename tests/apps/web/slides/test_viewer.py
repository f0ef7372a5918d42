"""The viewer in a real browser, judged by its screen against what OpenSlide reads."""

import cv2
import numpy as np
import pytest
from playwright.sync_api import expect

from tests.apps.web.driver import TABLET, join, new_device
from tests.apps.web.slides.microscope import Microscope, ViewServer, changed_box, find
from tests.wsi.scanners import leica
from tests.wsi.slides import reference, tissue, write_slide

SIDE = 200
CMU = "CMU-1-Small-Region"
# The corner of each slide's one scored tile, from the corner of the whole image, and its scale.
HOT = {CMU: (1111, 1777), "leica": (913, 611), "pyramid": (1501, 1003)}
MPP = {CMU: 0.499, "leica": 0.5, "pyramid": 0.25}
OBJECTIVES = {"q": 2, "w": 4, "e": 10, "r": 20, "t": 40}


@pytest.fixture(scope="module")
def slides(tmp_path_factory):
    folder = tmp_path_factory.mktemp("slides")
    return {
        "leica": leica(folder, tissue(1300, 900)),
        "pyramid": write_slide(folder / "pyramid.svs", tissue(2803, 1901, 1), 0.25, (1, 4)),
        "unscaled": write_slide(folder / "unscaled.svs", tissue(600, 400, 2, (90, 200, 90)), None),
    }


def serving(slides, folder):
    for name, (x, y) in HOT.items():
        (folder / f"{name}.csv").write_text(f"x,y,extent,score\n{x},{y},{SIDE},1\n")
    return ViewServer(*slides.values(), "--overlays", folder, "--overlay-origin", "level-0")


@pytest.fixture(scope="module")
def server(slides, tmp_path_factory):
    with serving(slides, tmp_path_factory.mktemp("scores")) as server:
        yield server
        assert server.errors == ""


@pytest.fixture
def open_microscope(chromium):
    pages, errors = [], []

    def opened(server, **device):
        page = new_device(chromium, **device)
        pages.append(page)
        page.on("pageerror", lambda error: errors.append(error))
        return Microscope(page, join(page, server.coordinator_link))

    yield opened
    for page in pages:
        page.context.close()
    assert errors == []


@pytest.fixture
def scope(open_microscope, server):
    return open_microscope(server, viewport={"width": 900, "height": 640})


def check_registration(scope, name, path, keys, turns=0, density=1):
    """The screen changes under the overlay just where it shows the scored tile's own pixels."""
    truth = np.rot90(reference(path, *HOT[name], SIDE, SIDE), -turns)
    scope.put(name)
    scope.lay_scores(name)
    scope.press("i", "a", "h", "o", *"x" * 6 * turns)
    for key in keys:
        scope.press(key)
        bare = scope.photograph()
        side = SIDE * MPP[name] * OBJECTIVES[key] / 10 * density
        part = cv2.resize(truth, (round(side),) * 2, interpolation=cv2.INTER_AREA)
        corner, likeness = find(part, bare)
        assert likeness > 0.75
        edges = np.r_[corner, corner + side]
        scope.press("h")
        assert changed_box(bare, scope.photograph()) == pytest.approx(edges, abs=1.5)
        scope.press("h", "o")
        line = np.array([-2, -2, 2, 2]) * density
        assert changed_box(bare, scope.photograph()) == pytest.approx(edges + line, abs=1.5)
        scope.press("o")


def test_an_overlay_lands_on_the_right_pixels_of_a_real_slide(
    open_microscope, shared_data, tmp_path
):
    path = shared_data / "slides" / f"{CMU}.svs"
    with serving({CMU: path}, tmp_path) as server:
        check_registration(open_microscope(server), CMU, path, "ert")


def test_an_overlay_lands_on_the_right_pixels_of_a_slide_with_bounds(scope, slides):
    check_registration(scope, "leica", slides["leica"], "ert")


@pytest.mark.parametrize(("density", "keys", "turns"), [(1.5, "wt", 1), (0.75, "t", 0)])
def test_it_does_so_on_every_level_when_turned_and_on_other_screens(
    open_microscope, server, slides, density, keys, turns
):
    scope = open_microscope(server, device_scale_factor=density)
    check_registration(scope, "pyramid", slides["pyramid"], keys, turns, density)


def test_outlines_too_many_for_each_frame_keep_their_place_while_the_slide_moves(scope):
    scope.put("pyramid")
    scope.press("i", "r")
    scope.page.evaluate(
        """() => {
          const top = Array.from({ length: 20_001 }, (_, step) => [1300 + step / 100, 900]);
          const rings = [[...top, [1500, 1000], [1300, 1000]]];
          viewer.setOverlays([{ outlines: [{ label: "", colour: "#00ff00", rings }] }]);
          window.setTimeout = (rested) => void (window.rest = rested);
        }"""
    )

    def green_box():
        is_green = np.abs(scope.photograph() - np.array([0, 255, 0])).max(axis=2) < 90
        return cv2.boundingRect(is_green.astype(np.uint8))

    scope.press("Shift+ArrowRight", "x", "x")
    moving = green_box()
    scope.page.evaluate("rest()")

    assert moving == pytest.approx(green_box(), abs=2)
    assert moving[2] == pytest.approx(100 * np.cos(np.pi / 6) + 50 / 2, abs=3)


def test_the_slide_at_its_own_scale_is_the_files_pixels_with_no_seam(scope, slides):
    scope.put("leica")
    scope.press("i", "r")
    screen = scope.photograph()[:400, 200:800]

    whole = reference(slides["leica"], 300, 200, 1300, 900)
    (left, top), _ = find(screen, whole)

    # Its lossless tiles are sent as JPEG. A shift of one pixel would give over 10.
    difference = np.abs(whole[top : top + 400, left : left + 600].astype(int) - screen).mean(axis=2)
    assert max(difference.mean(axis=0).max(), difference.mean(axis=1).max()) < 8


def test_objectives_give_true_magnifications_and_the_scale_bar_agrees(scope):
    scope.put("pyramid")
    for key, power in OBJECTIVES.items():
        view = scope.press(key)
        assert (view["magnification"], view["scale"]) == (power, pytest.approx(power / 40))
        button = scope.page.get_by_role("button", name=f"{power}×", exact=True)
        expect(button).to_have_attribute("aria-pressed", "true")
        length, unit = scope.page.locator("#scale-text").inner_text().split()
        pixels = scope.page.locator("#scale-bar").bounding_box()["width"]
        assert (float(length), unit) == (pytest.approx(pixels * 10 / power, rel=0.01), "µm")

    expect(scope.page.locator("#caveat")).to_be_empty()
    scope.put("leica")
    scope.press("t")
    expect(scope.page.locator("#caveat")).to_have_text("digital")


def test_a_slide_without_a_scale_claims_no_magnification(scope):
    scope.put("unscaled")

    view = scope.press("t")

    assert (view["magnification"], view["scale"]) == (None, pytest.approx(1))
    expect(scope.page.locator("#magnification")).to_have_text("100%")
    expect(scope.page.locator("#scale-text")).to_have_text("100 px")


def test_the_ruler_measures_a_drag_or_a_move_by_keys_and_the_slide_stays(scope):
    scope.put("pyramid")
    before = scope.press("e", "x", "x", "m")

    scope.drag(scope.middle, scope.middle + np.array([120, 160]))

    expect(scope.stage).to_have_accessible_name("The slide at 10×; measured 200 µm")
    assert scope.view == before
    scope.press("Escape", "m", "Shift+ArrowRight", "Shift+ArrowRight")
    expect(scope.stage).to_have_accessible_name("The slide at 10×; measured 45 µm")


def test_the_mouse_moves_zooms_and_turns_and_leaves_the_caret_alone(scope):
    page = scope.page
    scope.put("pyramid")
    scope.lay_scores("pyramid")
    page.locator("body > input").focus()
    page.get_by_role("button", name="40×").click()
    start = scope.view

    scope.drag(scope.middle, scope.middle + np.array([90, -30]))
    moved = scope.view
    page.mouse.wheel(0, 120)
    page.wait_for_function("() => viewer.view.scale < 0.9")
    zoomed = scope.view
    dial = page.locator("#dial i").bounding_box()
    hub = np.array([dial["x"] + 12, dial["y"] + 12])
    scope.drag(hub, hub + np.array([60, 0]))
    page.locator("#opacity").click()

    assert (moved["x"] - start["x"], moved["y"] - start["y"]) == pytest.approx((-90, 30), abs=1)
    under_pointer = [view["x"] + 90 / view["scale"] for view in (moved, zoomed)]
    assert under_pointer[0] == pytest.approx(under_pointer[1], abs=2)
    assert scope.view["rotation"] == 90
    page.locator("#dial").click()
    assert scope.view["rotation"] == 0
    expect(page.locator("body > input")).to_be_focused()


def test_the_rating_pages_keys_pass_through(scope):
    scope.put("pyramid", "leica")
    scope.lay_scores("pyramid")
    keys = [*"0123456789.,pfbks?", "Enter", "Tab", "ArrowUp", "ArrowDown", "Escape", "Backspace"]

    taken = scope.page.evaluate(
        "(keys) => keys.filter((key) => viewer.press(new KeyboardEvent('keydown', { key })))", keys
    )

    assert taken == []


def test_two_fingers_zoom_and_turn_but_not_by_accident(open_microscope, server):
    scope = open_microscope(server, **TABLET)
    scope.put("pyramid")
    start = scope.view
    session = scope.page.context.new_cdp_session(scope.page)

    def pinch(*steps):
        for step, (radius, degrees) in enumerate(steps):
            reach = radius * np.array([np.cos(np.radians(degrees)), np.sin(np.radians(degrees))])
            fingers = [dict(zip("xy", scope.middle + s * reach, strict=True)) for s in (1, -1)]
            kind = "touchMove" if step else "touchStart"
            session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": fingers})
        session.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
        return scope.view

    pinched = pinch((50, 0), (75, 5), (100, 10))
    twisted = pinch(*((100, degrees) for degrees in range(0, 91, 15)))

    assert (pinched["scale"] / start["scale"], pinched["rotation"]) == (pytest.approx(2, 0.05), 0)
    assert 55 < twisted["rotation"] < 71


def test_the_map_shows_what_was_seen_and_a_tap_on_it_goes_there(scope):
    scope.put("pyramid")
    scope.press("t")
    box = scope.page.locator("#map canvas").bounding_box()

    def visit(share):
        scope.page.mouse.click(box["x"] + share * box["width"], box["y"] + share * box["height"])
        return scope.view

    first = visit(0.2)
    visit(0.8)

    assert (first["x"], first["y"]) == pytest.approx((0.2 * 2803, 0.2 * 1901), abs=20)
    picture = scope.photograph("#map canvas")
    seen, unseen = picture[15:35, 20:50].mean(), picture[85:105, 20:50].mean()
    assert seen > 1.1 * unseen


def test_each_slide_of_a_tray_keeps_its_place_and_has_its_own_overlay(scope):
    scope.put("pyramid", "leica", "unscaled")
    scope.lay_scores("pyramid")
    first = scope.press("t", "Shift+ArrowLeft", "x")

    second = scope.press("PageDown")
    expect(scope.page.locator("#findings")).to_be_hidden()
    scope.page.get_by_role("button", name="Slide 3").click()
    scope.press("PageDown")

    assert (second["slide"], second["overlay"], second["rotation"]) == (1, False, 0)
    assert scope.view == pytest.approx(first)
    assert scope.page.evaluate("views.at(-1)") == pytest.approx(first)


def test_a_tray_comes_back_as_it_was_left_only_when_resumed(scope):
    scope.put("pyramid", "leica")
    first, left = scope.view, scope.press("PageDown", "t", "x")
    scope.page.evaluate("void (window.earlier = tray)")
    scope.put("unscaled")

    scope.page.evaluate("viewer.show(earlier, { resume: true })")
    assert scope.view == pytest.approx(left)
    scope.page.evaluate("viewer.show(earlier)")
    assert scope.view == pytest.approx(first)


def test_a_prepared_slide_is_on_screen_at_once_and_the_last_is_freed(scope):
    page = scope.page
    scope.put("pyramid")
    page.evaluate("viewer.discard(tray)")
    before = scope.photograph()
    page.evaluate("async () => { window.next = await viewer.prepare([await slide('unscaled')]) }")
    assert (scope.photograph()[200:] == before[200:]).all()
    page.context.set_offline(True)

    red, green, *_ = page.evaluate(
        """() => {
          viewer.show(next);
          const canvas = host.shadowRoot.querySelector(".shown canvas");
          const { data } = canvas.getContext("2d").getImageData(400, 200, 100, 100);
          return [0, 1].map((i) => data.reduce((sum, each, at) => sum + (at % 4 === i) * each, 0));
        }"""
    )

    assert green > 1.5 * red > 0
    assert page.locator("#slides > div").count() == 1
    assert scope.view["magnification"] is None


def test_an_overlay_leaves_no_trace_even_if_its_picture_comes_late(scope):
    page = scope.page
    scope.put("pyramid")
    scope.press("i")
    text, bare = page.locator(".microscope").text_content(), scope.photograph("#host")
    stage = scope.photograph()
    scope.lay_scores("pyramid")
    scope.press("a")

    scope.put("pyramid")
    page.evaluate(
        """async () => {
          const overlay = await scores("pyramid");
          viewer.setOverlays([overlay]);
          viewer.setOverlays([]);
          await createImageBitmap(await (await fetch(overlay.url)).blob());
        }"""
    )

    assert (scope.photograph() == stage).all()
    # Chromium shades the corners of a button a little differently when it paints them again.
    assert (scope.photograph("#host") != bare).any(axis=2).sum() < 80
    assert page.locator(".microscope").text_content() == text
    assert page.locator("#marks").evaluate("(canvas) => canvas.width") == 0
    assert scope.view["overlay"] is False


def test_the_same_case_under_a_new_address_stays_as_it_was(scope):
    page = scope.page
    scope.put("pyramid")
    before = scope.press("t", "Shift+ArrowLeft")

    page.evaluate(
        """async () => {
          const same = await slide("pyramid");
          const url = same.url.replace("slides/", "slides/00");
          viewer.show(await viewer.prepare([{ ...same, url }]), { keepView: true });
        }"""
    )

    assert scope.view == before
    with page.expect_request(lambda request: "slides/00" in request.url):
        scope.press(*["Shift+ArrowRight"] * 5)


def test_a_marked_square_is_outlined_in_the_middle_of_its_surroundings(scope, slides):
    mark = {"x": 700, "y": 500, "width": 256, "height": 256}
    scope.page.evaluate("(mark) => put(slide('pyramid', { mark }))", mark)

    view, screen = scope.view, scope.photograph()

    assert (view["x"], view["y"], view["height"]) == pytest.approx((828, 628, 3.5 * 256))
    row = screen[len(screen) // 2].min(axis=1) > 225
    half = 128 * view["scale"]
    assert np.flatnonzero(row)[[0, -1]] == pytest.approx([450 - half, 450 + half], abs=2)


def test_tiles_that_do_not_come_are_announced_and_fetched_again(scope):
    page, notice = scope.page, scope.page.locator("#notice")
    scope.put("pyramid")
    page.context.set_offline(True)

    page.keyboard.press("t")
    expect(notice).not_to_be_empty()
    refused = "slide('leica').then((each) => viewer.prepare([each])).then(() => false, () => true)"
    page.context.set_offline(False)
    page.route("**/0/tiles?*", lambda route: route.abort())

    assert page.evaluate(refused)
    assert scope.view["magnification"] == 40
    expect(notice).to_be_empty()


def test_a_viewer_that_was_hidden_fits_the_slide_once_it_shows(scope):
    scope.page.evaluate("host.style.display = 'none'")
    scope.put("pyramid")

    scope.page.evaluate("host.style.display = ''")

    scope.page.wait_for_function("() => viewer.view.width * viewer.view.scale > 899")
    assert scope.view["height"] == pytest.approx(1901 / 0.96)
