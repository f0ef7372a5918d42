"""Start the real server, and drive the rating page as a pathologist would."""

import re
import subprocess
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace

import httpx
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from apps.web.responses import ASSETS
from reader_study.study import create_study

LAPTOP = {"width": 1366, "height": 768}
TABLET = {"viewport": {"width": 820, "height": 1180}, "has_touch": True, "is_mobile": True}
PHONE = {"width": 390, "height": 664}
OVERFLOW = """(room) => [room, ...room.querySelectorAll("#answers, button")].filter((each) => {
  const box = each.getBoundingClientRect();
  const cut = Math.max(each.scrollHeight - each.clientHeight, each.scrollWidth - each.clientWidth);
  return cut > 1 || box.bottom > innerHeight || box.right > innerWidth;
}).map((each) => each.id || each.className)"""
# The page tells a double tap from two taps by this clock, so tests that stop it need no luck.
STOP_TIME = "{ window.time = performance.now(); performance.now = () => window.time }"
A_WHILE_LATER = "window.time += 2000"
FRAMES = "() => new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))"
ROOM_ALONE = """<!doctype html><meta charset="utf-8">
<meta name="viewport" content="width=device-width"><link rel="icon" href="data:,">
<template><style>{css}</style>{html}</template>
<body><script type="module">
  import {{ mount }} from "./assets/room/streamlit.js";
  mount(document.importNode(document.querySelector("template").content, true));
</script>"""
PATIENCE_MS = 30_000
expect.set_options(timeout=PATIENCE_MS)


class Server:
    """`with Server(folder) as server:` runs `tiletrial serve` on a free port of the loopback."""

    def __init__(self, folder=None, *options, cwd=None, launcher=None):
        launcher = launcher or [Path(sys.executable).with_name("tiletrial")]
        self.command = [*launcher, "serve", *([folder] if folder else []), *options]
        self.cwd = cwd
        self.port = 0
        self._errors = tempfile.TemporaryFile("a+")  # noqa: SIM115

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.kill()
        self._errors.close()

    def start(self):
        """Start, or after `kill` start again on the same port."""
        self.process = subprocess.Popen(
            [*map(str, self.command), "--port", str(self.port)],
            stdout=subprocess.PIPE,
            stderr=self._errors,
            text=True,
            cwd=self.cwd,
        )
        said = self.process.stdout.readline() + self.process.stdout.readline()
        link = re.search(r"(http\S+)/join#\S+", said)
        assert link, said + self.errors
        self.coordinator_link, self.url = link[0], link[1]
        self.port = self.port or httpx.URL(self.url).port
        return self

    def kill(self):
        self.process.kill()
        self.process.wait()
        self.process.stdout.close()

    @property
    def errors(self):
        """All that the server has written to standard error."""
        self._errors.seek(0)
        return self._errors.read()

    def take_errors(self):
        """For a test that expects some."""
        errors = self.errors
        self._errors.truncate(0)
        return errors


def serving(folder, protocols):
    """For a fixture: one server, with a study for each named protocol."""
    studies = {}
    for name, protocol in protocols.items():
        output = folder / (f"study/tiletrial-studies/{name}" if studies else "study")
        studies[name] = create_study(protocol, output)
    with Server(folder / "study") as server:
        yield SimpleNamespace(folder=folder, server=server, **studies)
        assert server.errors == ""


def new_device(browser, **options):
    context = browser.new_context(**{"viewport": LAPTOP} | options)
    context.set_default_timeout(PATIENCE_MS)
    return context.new_page()


def resize(page, width, height):
    """The page fits itself after a frame, and then counts what is cut off."""
    page.set_viewport_size({"width": width, "height": height})
    for _ in range(2):
        page.evaluate(FRAMES)


def middle(locator):
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def serious_findings(page):
    found = Axe().run(page, context={"include": [{"fromShadowDom": ["*", ".room"]}]}).response
    return [v for v in found["violations"] if v["impact"] in ("serious", "critical")]


def follow(page, link):
    page.goto(link)
    page.get_by_role("button", name="Sign in").click()
    # A click may return while the next page is still on its way, when Chromium refuses a reload.
    page.wait_for_url(lambda url: "/join" not in url)
    return page


def join(page, link):
    """Sign a device in without the invitation's page, and return the server's address."""
    address, _, secret = link.partition("/join#")
    reply = page.request.post(f"{address}/join", form={"invitation": secret}, max_redirects=0)
    assert reply.status == 303
    return address


def follow_to_the_room_alone(page, link):
    """The real room and server, but not Streamlit's script, which is most of a visit's cost."""
    parts = {x: (ASSETS / f"room/room.{x}").read_text(encoding="utf-8") for x in ("css", "html")}
    home, body = f"{join(page, link)}/", ROOM_ALONE.format(**parts)
    page.route(home, lambda route: route.fulfill(body=body, content_type="text/html"))
    page.goto(home)
    return page


def sign_in(browser, link, **options):
    """Follow an invitation on a new device, and return the page."""
    return follow(new_device(browser, **options), link)


def http_client(link, **options):
    """Follow an invitation without a browser."""
    address, _, secret = link.partition("/join#")
    client = httpx.Client(**{"base_url": address, "timeout": 60, "trust_env": False} | options)
    assert client.post("/join", data={"invitation": secret}).status_code == 303
    return client


class RatingPage:
    """`room = RatingPage(sign_in(browser, link))`; `while room.reading: room.rate([...])`."""

    def __init__(self, page):
        self.page = page
        self.root = page.locator(".room")
        self.scales = page.locator("#answers input")
        self.wait_until_ready()
        if page.locator("#start").is_visible():
            page.locator("#start").click()

    def wait_until_ready(self):
        self.page.locator(".room:not([data-state=loading])").wait_for()

    @property
    def state(self):
        """reading, waiting, finished, closed or signed-out."""
        return self.root.get_attribute("data-state")

    @property
    def reading(self):
        return self.state == "reading"

    @property
    def arm(self):
        return self.root.get_attribute("data-arm")

    @property
    def ticket(self):
        return self.root.get_attribute("data-ticket")

    @property
    def classes(self):
        return self.page.locator("#answers .name").all_inner_texts()

    @property
    def advice(self):
        """The model's percentages on the page, in the order of `classes`; empty when unaided."""
        shown = self.page.locator("#answers .advice span:visible").all_inner_texts()
        return [int(re.search(r"\d+", text)[0]) for text in shown]

    def fill(self, scores):
        for place, score in enumerate(scores):
            self.scales.nth(place).fill(str(score))

    def rate(self, scores):
        """Give one score for each of `classes`, save, and wait for what comes next."""
        ticket, practice = self.ticket, self.page.locator("#practice").is_visible()
        self.fill(scores)
        self.page.locator("#submit").click()
        if practice:
            self.page.get_by_role("button", name=re.compile("^Go on")).click()
        self.wait_to_leave(ticket)

    def wait_to_leave(self, ticket):
        expect(self.root).not_to_have_attribute("data-ticket", ticket, timeout=PATIENCE_MS)


def link_for(study, name, role=None):
    return study.access.links([name], role)[name]


def answers(study, name):
    return study.ledger.work[study.access.find(name).code].in_order


def values(study, name):
    return [answer.value for answer in answers(study, name)]


def typed(room):
    return [scale.input_value() for scale in room.scales.all()]


def press(room, keys):
    """Type, and wait until the page has moved on."""
    ticket = room.ticket
    room.page.keyboard.type(keys)
    room.wait_to_leave(ticket)
