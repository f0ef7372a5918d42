import base64
import io
import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import cv2
import httpx
import numpy as np
import pandas as pd
import pytest
from axe_playwright_python.sync_playwright import Axe
from PIL import Image
from playwright.sync_api import expect

from classifiers.images.photographs import bare_jpeg
from classifiers.photos.oralcam.data.priors import read_drawing
from tests.apps.web.phone import (
    SPOT,
    Phone,
    files_under,
    save_as_phones_do,
    self_exam_server,
    storing_server,
    with_gum_mark,
)
from tests.classifiers.photos.oralcam.helpers import MODEL_FORMAT_1, mucosa, submission


@pytest.fixture(scope="module")
def plain(executable, tmp_path_factory):
    """A server with default settings, and the one folder in which it could leave anything."""
    home = tmp_path_factory.mktemp("plain")
    model = shutil.copytree(MODEL_FORMAT_1, home / "model")
    env = {"HOME": home, "TMPDIR": home, "PYTHONPATH": os.environ.get("PYTHONPATH", "")}
    with self_exam_server(executable, model, cwd=home, env=env) as url:
        yield url, home


@pytest.fixture(scope="module")
def storing(executable, tmp_path_factory):
    yield from storing_server(executable, tmp_path_factory.mktemp("storing"))


def client(url, address):
    """Someone at this address, as a proxy on the same machine would tell the server."""
    headers = {"X-Forwarded-For": address}
    return httpx.Client(base_url=f"{url}/self-exam", headers=headers, trust_env=False, timeout=60)


def assert_accessible(page):
    found = Axe().run(page, options={"runOnly": ["wcag2a", "wcag2aa"]})
    # Streamlit's own page forbids zooming.
    assert [
        each["id"] for each in found.response["violations"] if each["id"] != "meta-viewport"
    ] == []
    assert page.locator(".exam").evaluate("exam => exam.scrollWidth <= exam.clientWidth")


def test_from_the_questions_to_an_opened_result_on_a_phone(chromium, plain, tmp_path):
    url, home = plain
    before, phone = files_under(home), Phone(chromium, url)
    page, hosts = phone.page, set()
    page.on(
        "request",
        lambda request: (
            hosts.add(httpx.URL(request.url.removeprefix("blob:")).host)
            if "://" in request.url
            else None
        ),
    )
    expect(page.get_by_text("This is not a diagnosis")).to_be_visible(timeout=60_000)
    phone.tap("Start")
    expect(page.get_by_role("group")).to_have_count(7)
    for question in page.get_by_role("group").all():
        question.get_by_role("radio").first.tap()
    page.get_by_label("Often", exact=True).tap()
    assert_accessible(page)
    phone.tap("Next")

    shaken = cv2.GaussianBlur(with_gum_mark(), (0, 0), 4)
    phone.add(save_as_phones_do(shaken, tmp_path / "blurred.jpg"))
    expect(page.get_by_text("It is blurred")).to_be_visible(timeout=60_000)
    expect(page.get_by_role("button")).to_have_text(["Retake"])
    phone.tap("Retake")
    phone.add(save_as_phones_do(mucosa(1), tmp_path / "healthy.jpg"))
    phone.tap("Done")
    phone.tap("Add a photograph")
    phone.add(save_as_phones_do(with_gum_mark(), tmp_path / "marked.jpg"))
    phone.tap("Bleeding")
    phone.swipe(".pad", (0.28, 0.6), SPOT, (0.32, 0.6))
    phone.tap("Done")
    expect(page.get_by_role("checkbox")).to_have_count(0)
    phone.tap("See the results")

    levels = phone.levels()
    assert levels.pop("Gum disease") in ("Likely", "Very likely")
    assert levels == dict.fromkeys(
        ["Tartar", "Tooth decay", "Discolouration", "Plaque"], "Unlikely"
    )
    card = page.locator(".condition").first
    box, advice = card.locator(".box"), card.get_by_text("Book a dental visit")
    expect(box).to_be_hidden()
    card.get_by_text("Gum disease", exact=True).tap()
    expect(card.locator("figcaption")).to_contain_text("Photograph 2")
    inner, outer = box.bounding_box(), card.locator(".photo").bounding_box()
    sides = (("x", "width"), ("y", "height"))
    centre = [(inner[at] + inner[size] / 2 - outer[at]) / outer[size] for at, size in sides]
    assert centre == pytest.approx(SPOT, abs=0.05)
    expect(advice).to_be_hidden()
    card.get_by_text("What it is, and what to do").tap()
    expect(advice).to_be_visible()
    for words in (
        "not a diagnosis",
        "See a dentist if",
        "not been reviewed",
        "synthetic",
        "not kept",
    ):
        expect(page.get_by_text(words)).to_be_visible()
    assert_accessible(page)

    assert files_under(home) == before
    assert hosts == {"127.0.0.1"}
    other = Phone(chromium, page.url)
    other.reaches("Check your teeth and gums")
    phone.tap("Finish and clear")
    expect(page.locator(".exam img")).to_have_count(0)


def test_what_is_kept_is_the_framed_crop_with_its_drawings_and_only_on_consent(
    chromium, storing, tmp_path
):
    url, kept = storing
    phone = Phone(chromium, url)
    page = phone.page
    # Red tells each pixel's x and green its y.
    ramp = np.dstack([*np.meshgrid(*[np.linspace(0, 255, 900)] * 2), np.full((900, 900), 128)])
    ramp[..., 2] += np.random.default_rng(0).normal(0, 20, (900, 900)).clip(-100, 100)  # Sharp.
    photo = save_as_phones_do(ramp.astype(np.uint8), tmp_path / "ramp.jpg")
    for agrees in (False, True):
        phone.tap("Start")
        page.get_by_label("Not every day").tap()
        phone.tap("Next")
        phone.choose(photo)
        page.get_by_label("Zoom").fill("2")
        phone.swipe(".stage", (0.5, 0.5), (0.4, 0.55), (0.3, 0.6))
        framed = Image.open(io.BytesIO(page.locator(".frame").screenshot())).convert("RGB")
        phone.tap("Use this photograph")
        phone.swipe(".pad", (0.1, 0.2), (0.2, 0.2), (0.3, 0.2))
        phone.swipe(".pad", (0.9, 0.1))
        phone.tap("Undo")
        phone.tap("Bleeding")
        phone.swipe(".pad", (0.75, 0.75))
        phone.tap("Done")
        expect(page.get_by_role("checkbox")).not_to_be_checked()
        page.get_by_role("checkbox").set_checked(agrees)
        phone.tap("See the results")
        assert "<i>Gums</i>" in phone.levels()
        expect(page.get_by_text("reviewed by the clinic")).to_be_visible()
        expect(page.get_by_text("kept, as you agreed" if agrees else "not kept")).to_be_visible()
        assert bool(list(kept.glob("*/*"))) == agrees
        phone.tap("Finish and clear")

    (row,) = pd.read_csv(kept / "cases.csv").to_dict("records")
    assert row["answer_brushing"] == "less_than_daily"
    stored = Image.open(kept / row["image"])
    assert not stored.getexif()
    assert stored.size == (450, 338)
    corners = [np.asarray(each.resize((40, 30)), int)[1::27, 1::37] for each in (stored, framed)]
    assert corners[0] == pytest.approx(corners[1], abs=4)
    assert corners[0][0, 0, 0] > 90
    for column, middle in (("pain_map", (0.2, 0.2)), ("bleeding_map", (0.75, 0.75))):
        cells = np.argwhere(read_drawing(str(kept / row[column])))
        assert (cells.mean(axis=0)[::-1] + 0.5) / 64 == pytest.approx(middle, abs=0.02)
    assert kept.stat().st_mode & 0o077 == 0
    with client(url, "192.0.2.1") as stranger:
        for path in (
            f"{url}/{row['image']}",
            f"assets/%2e%2e/{row['image']}",
            f"{url}/media/x.jpg",
        ):
            assert stranger.get(path).is_client_error


def at_the_review(browser, url, folder):
    """A phone with one answer and one photograph."""
    phone = Phone(browser, url)
    phone.tap("Start")
    phone.page.get_by_label("Not every day").tap()
    phone.tap("Next")
    phone.add(save_as_phones_do(with_gum_mark(), folder / "marked.jpg"))
    phone.swipe(".pad", SPOT)
    phone.tap("Done")
    return phone


def test_a_lost_reply_stores_once_and_the_page_never_denies_it(chromium, storing, tmp_path):
    url, kept = storing
    before, phone = files_under(kept), at_the_review(chromium, url, tmp_path)
    page, waiting = phone.page, []

    def photographs():
        return [path for path in files_under(kept) - before if path.suffix == ".jpg"]

    page.get_by_role("checkbox").tap()
    phone.tap("Add a photograph")
    phone.add(save_as_phones_do(mucosa(1), tmp_path / "healthy.jpg"))
    phone.tap("Done")
    expect(page.get_by_role("checkbox")).to_be_checked()

    page.route("**/examine", lambda route: waiting.append(route), times=1)
    phone.tap("See the results")
    while not waiting:
        page.wait_for_timeout(50)
    expect(page.locator(".exam :is(button, input):enabled")).to_have_count(0)
    assert waiting[0].fetch().json()["stored"]
    waiting[0].abort()
    expect(page.get_by_role("alert").filter(has_text="may already be kept")).to_be_visible()
    page.reload()
    phone.tap("See the results")
    expect(page.get_by_text("kept, as you agreed")).to_be_visible(timeout=60_000)
    assert len(photographs()) == 2

    page.go_back()
    page.get_by_role("checkbox").tap()
    phone.tap("See the results")
    expect(page.get_by_text("were not kept")).to_be_visible(timeout=60_000)
    assert photographs() == []
    phone.context.close()


def test_back_and_reload_lose_nothing_until_the_person_finishes(chromium, plain, tmp_path):
    phone = at_the_review(chromium, plain[0], tmp_path)
    page = phone.page
    for title in ("Does it hurt or bleed?", "Photograph your teeth", "A few questions"):
        page.go_back()
        phone.reaches(title)
    page.reload()
    expect(page.get_by_label("Not every day")).to_be_checked(timeout=60_000)
    page.go_back()
    phone.tap("Continue")
    phone.tap("See the results")
    levels = phone.levels()
    page.reload()
    assert phone.levels() == levels
    expect(page.get_by_text("You marked pain")).to_be_visible()

    phone.tap("Finish and clear")
    page.go_back()
    page.reload()
    page.get_by_role("button", name="Start", exact=True).wait_for()
    assert "image/jpeg" not in page.evaluate("JSON.stringify([sessionStorage, history.state])")
    phone.context.close()


def test_a_double_tap_removes_one_photograph(chromium, plain, tmp_path):
    phone = at_the_review(chromium, plain[0], tmp_path)
    phone.tap("Add a photograph")
    phone.add(tmp_path / "marked.jpg")
    phone.tap("Done")
    remove = phone.page.get_by_role("button", name="Remove")
    remove.first.tap(trial=True)
    phone.page.clock.pause_at("2100-01-01")
    remove.first.dblclick(force=True)
    expect(remove).to_have_count(1)
    phone.context.close()


def test_the_live_camera_has_the_guide_and_a_lost_connection_loses_nothing(
    chromium, program, plain
):
    flags = ["--use-fake-device-for-media-stream", "--use-fake-ui-for-media-stream"]
    browser = chromium.browser_type.launch(
        executable_path=program("chromium", "chromium-browser", "google-chrome"), args=flags
    )
    phone, connections = Phone(browser, "about:blank"), []
    phone.page.route_web_socket(
        "**/stream", lambda x: connections.append((x, x.connect_to_server()))
    )
    phone.page.goto(plain[0])
    phone.tap("Start")
    phone.tap("Next")
    phone.tap("Open the camera")
    expect(phone.page.locator(".frame .outline")).to_be_visible(timeout=60_000)
    phone.context.set_offline(True)
    phone.tap("Take the photograph")
    expect(phone.page.get_by_role("alert").filter(has_text="cannot be reached")).to_be_visible()
    phone.context.set_offline(False)
    phone.tap("Take the photograph")
    shot = phone.page.get_by_alt_text("Your photograph")
    shot.wait_for()
    # As when the phone's camera app comes to the front.
    with phone.page.expect_response("**/_stcore/health"):
        connections[0][0].close()
    while len(connections) < 2:
        phone.page.wait_for_timeout(100)
    phone.page.wait_for_timeout(500)
    expect(shot).to_be_visible()
    assert shot.evaluate("x => x.decode().then(() => [x.naturalWidth, x.naturalHeight])") == [
        1024,
        768,
    ]
    browser.close()


def test_people_at_the_same_moment_each_get_their_own_result(plain):
    def gums(number):
        with client(plain[0], f"192.0.2.{10 + number}") as person:
            reply = person.post(
                "examine", json=submission(with_gum_mark() if number % 2 else mucosa(1))
            )
        assert reply.headers["cache-control"] == "no-store"
        return next(
            bool(x["places"]) for x in reply.json()["conditions"] if x["title"] == "Gum disease"
        )

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(gums, range(8))) == [False, True] * 4


def test_consent_alone_stores_nothing(plain):
    url, home = plain
    before = files_under(home)
    with client(url, "192.0.2.2") as person:
        assert not person.post("examine", json=submission(mucosa(1), consent=True)).json()["stored"]
    assert files_under(home) == before


def test_a_labelled_condition_comes_with_a_heat_map_over_its_marks(plain):
    pixels = mucosa(3)
    flecks = cv2.resize(np.random.default_rng(0).random((32, 21)), (128, 192)) > 0.55
    pixels[:, 128:][flecks] = (210, 190, 185)
    with client(plain[0], "192.0.2.3") as person:
        conditions = person.post("examine", json=submission(pixels)).json()["conditions"]
    (place,) = next(each["places"] for each in conditions if each["title"] == "Plaque")
    cover = np.asarray(Image.open(io.BytesIO(base64.b64decode(place["heat"].split(",")[1]))))[
        ..., 3
    ]
    assert cover[:, 64:].sum() > 5 * cover[:, :64].sum()


def test_glare_asks_for_a_retake(plain):
    pixels = mucosa(1)
    with client(plain[0], "192.0.2.4") as person:
        assert person.post("check", content=bare_jpeg(pixels)).json()["problems"] == []
        pixels[40:140, 60:180] = 255
        assert "glare" in person.post("check", content=bare_jpeg(pixels)).json()["problems"]


def test_uploads_past_the_limits_and_bad_ones_are_refused(plain):
    url, small = plain[0], mucosa(1)
    with client(url, "192.0.2.5") as person:
        assert person.post("check", content=bytes(2_000_001)).status_code == 413
        assert person.post("examine", content=iter([bytes(10**6)] * 13)).status_code == 413
        wide = person.post("check", content=bare_jpeg(np.zeros((8, 2049, 3), np.uint8)))
        assert "too large" in wide.json()["message"]
        for content in (b"", b"text", bare_jpeg(small)[:900]):
            assert person.post("check", content=content).status_code == 400
        short = {"shots": [submission(small)["shots"][0] | {"drawings": {"pain": "AAAA"}}]}
        for wrong in (
            submission(),
            submission(*[small] * 7),
            submission(small, answers={"a": "b"}),
            short,
        ):
            assert person.post("examine", json=wrong).status_code == 400
        assert person.put(f"{url}/_stcore/upload_file/a/b", content=b"x").status_code == 404
        foreign = {"Origin": "http://elsewhere.invalid"}
        assert person.post("examine", json=submission(small), headers=foreign).status_code == 403


def test_one_address_is_slowed_down_and_others_are_not(plain):
    with client(plain[0], "192.0.2.6") as busy, client(plain[0], "192.0.2.7") as other:
        assert [busy.post("examine", json={}).status_code for _ in range(21)] == [400] * 20 + [429]
        assert other.post("examine", json=submission(mucosa(1))).status_code == 200


def test_a_store_needs_a_phone_page_and_never_takes_over_a_folder(tiletrial, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    assert "phone page" in tiletrial("serve", "--store", tmp_path, status=2).stderr
    refused = tiletrial("serve", MODEL_FORMAT_1, "--port", 0, "--store", tmp_path, status=2)
    assert "not empty" in refused.stderr
