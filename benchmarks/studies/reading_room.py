"""The reading room in a real Chromium: latency, load and crashes."""

import http.client
import json
import os
import random
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import psutil
from PIL import Image
from playwright.sync_api import Browser, Page

from benchmarks.harness import chromium, data, header, main, row
from reader_study.study import Study, create_study, verify_study
from tests.apps.web.driver import LAPTOP, RatingPage, Server, http_client, sign_in
from tests.processes import free_port
from tests.reader_study.study.helpers import CLASSES, QUESTIONS, write_answers

READERS = 50
RATINGS_TIMED = 100
LOAD_SECONDS = 30
KILLS = 20
# A choice, a grade that depends on it, a number and free text.
SEVERAL = [question for question in QUESTIONS if question["type"] != "confidence"]

# One stopwatch for both pages: from the click until a frame with another, loaded tile is drawn.
STOPWATCH = """([ours, selector]) => {
  const hosts = [...document.querySelectorAll("*")].filter((element) => element.shadowRoot);
  const root = ours ? hosts[0].shadowRoot : document;
  const before = root.querySelector(selector).src;
  let start;
  addEventListener("click", (event) => (start = event.timeStamp), { once: true, capture: true });
  window.elapsed = new Promise((done, fail) => {
    setTimeout(fail, 10000, new Error("No new tile came."));
    const look = () => {
      const tile = root.querySelector(selector);
      if (!tile || tile.src === before) return;
      if (!tile.complete) return tile.addEventListener("load", look, { once: true });
      watcher.disconnect();
      const { port1, port2 } = new MessageChannel();
      port1.onmessage = () => done(performance.now() - start);
      requestAnimationFrame(() => port2.postMessage(null));
    };
    const watcher = new MutationObserver(look);
    watcher.observe(root, { subtree: true, childList: true, attributeFilter: ["src"] });
  });
  const button = [...root.querySelectorAll("button")].find((b) => b.innerText.includes("Save"));
  button.scrollIntoView({ block: "nearest" });
  const box = button.getBoundingClientRect();
  return [box.x + box.width / 2, box.y + box.height / 2];
}"""


def make_study(scratch: Path, cases: int, readers: int, asking: bool = False) -> Study:
    """Real lung tiles as 256 px PNGs, used over and over, with random scores for a model."""
    lung = data("tiles/lung")
    tiles = pd.read_csv(lung / "cases.csv").sample(200, random_state=0, ignore_index=True)
    for number, image in tiles["image"].items():
        if not (png := scratch / f"{number}.png").exists():
            Image.open(lung / image).resize((256, 256)).save(png, compress_level=1)
    table = tiles.assign(image=[f"{number}.png" for number in tiles.index]).iloc[
        np.arange(cases) % 200
    ]
    table = table.assign(case=range(cases), seen=False)
    table[[f"score_{name}" for name in CLASSES]] = np.random.default_rng(0).dirichlet(
        [1] * 3, cases
    )
    protocol: dict[str, object] = {"readers": list(range(readers)), "washout_days": 0}
    for key, name in (("cases", "cases.csv"), ("assistance", "scores.csv")):
        table.to_csv(scratch / name, index=False)
        protocol |= {key: str(scratch / name), "simulated": True}
    if asking:
        write_answers(scratch)
        protocol |= {"questions": SEVERAL, "primary_question": "grade"}
    return create_study(protocol, tempfile.mkdtemp(dir=scratch))


def time_a_rating(page: Page, ours: bool, asking: bool = False) -> float:
    if ours:
        page.keyboard.type("2\n3\n25" if asking else "3\n4\n5")
    if ours and asking:
        page.keyboard.press("Tab")
        page.keyboard.type("A fold")
    button = page.evaluate(STOPWATCH, [ours, "img.tile" if ours else "[data-testid=stMain] img"])
    # The button is held as long as a finger holds it, and let go at any phase of a frame.
    page.mouse.click(*button, delay=80 + 20 * random.random())
    return page.evaluate("window.elapsed")


def spread(milliseconds: list[float]) -> tuple[str, ...]:
    median, p95 = np.percentile(milliseconds, [50, 95])
    return f"{len(milliseconds):,}", f"{median:.0f} ms", f"{p95:.0f} ms"


@contextmanager
def plain_page(browser: Browser, study: Study, asking: bool) -> Iterator[Page]:
    port = free_port()
    script = Path(__file__).with_name("reading_room_plain.py")
    options = (
        f"--server.port={port} --server.address=127.0.0.1 --server.headless=true "
        "--browser.gatherUsageStats=false"
    )
    command = [sys.executable, "-m", "streamlit", "run", script, *options.split(), study.folder]
    command += ["asking"] * asking
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as process:
        try:
            next(line for line in process.stdout or () if "URL" in line)
            page = browser.new_page(viewport=LAPTOP)
            page.goto(f"http://127.0.0.1:{port}")
            page.get_by_role("button", name="Save and go on").wait_for()
            page.locator("[data-testid=stMain] img").wait_for()
            yield page
            page.close()
        finally:
            process.kill()


def latency(scratch: Path, cases: int = 800, asking: bool = False) -> None:
    study = make_study(scratch, cases, 1, asking)
    os.sync()  # Or the first commits would queue behind the images just copied.
    times: dict[bool, list[float]] = {True: [], False: []}
    with (
        Server(study.folder) as server,
        chromium() as browser,
        plain_page(browser, study, asking) as plain,
    ):
        room = RatingPage(sign_in(browser, study.access.links()["0"])).page
        for _ in range(RATINGS_TIMED // 10):  # In turns, so that both meet the same noise.
            for ours, page in ((True, room), (False, plain)):
                for _ in range(10):
                    time.sleep(0.15)  # Lets the page, and Streamlit's script, come to rest.
                    times[ours].append(time_a_rating(page, ours, asking))
        room.close()
        assert not server.errors
    ratios = np.percentile(times[False], [50, 95]) / np.percentile(times[True], [50, 95])
    asked = f", {len(SEVERAL)} questions" * asking
    header(f"Submit to next tile, {cases:,} cases{asked}", "Ratings", "Median", "p95")
    row("tiletrial", *spread(times[True]))
    row("plain Streamlit", *spread(times[False]))
    row("ratio", "", *(f"{ratio:.1f}×" for ratio in ratios))


def latency_large(scratch: Path) -> None:
    latency(scratch, 10_000)


def latency_questions(scratch: Path) -> None:
    latency(scratch, asking=True)


class HttpReader(threading.Thread):
    """Makes the page's requests once a second, and like the page retries until answered."""

    def __init__(self, link: str, port: int, stop: threading.Event) -> None:
        super().__init__(daemon=True)
        with closing(http_client(link)) as client:
            self.headers = {"Cookie": "; ".join(map("=".join, client.cookies.items()))}
        self.connection = http.client.HTTPConnection("127.0.0.1", port, timeout=30)
        self.stop = stop
        self.acknowledged: list[list[float]] = []
        self.milliseconds: list[float] = []
        self.retried = 0
        self.ended_well = False

    def call(self, path: str, body: Any = None) -> bytes:
        for attempt in range(1000):
            try:
                method, content = ("POST", json.dumps(body).encode()) if body else ("GET", None)
                self.connection.request(method, f"/api/room{path}", content, self.headers)
                response = self.connection.getresponse()
                reply = response.read()
            except (OSError, http.client.HTTPException):
                self.connection.close()
                self.retried += bool(body) and not attempt
                time.sleep(0.25)
            else:
                assert response.status == 200, reply
                return reply
        raise TimeoutError(path)

    def run(self) -> None:
        view = json.loads(self.call(""))
        due = time.perf_counter() + random.random()
        while not self.stop.wait(due - time.perf_counter()):
            scores = [100 * random.random() for _ in CLASSES]
            answer = dict(zip(CLASSES, scores, strict=True))
            body = {"ticket": view["item"]["ticket"], "answer": answer, "seconds": 1}
            view = json.loads(self.call("/answer", body))
            self.acknowledged.append(scores)
            self.call(f"/pictures/{view['item']['ticket']}/tile")
            # From when the save was due, so that a stalled client hides no delay.
            self.milliseconds.append(1000 * (time.perf_counter() - due))
            due = max(due + 1, time.perf_counter())
        self.ended_well = True


@contextmanager
def busy_room(scratch: Path) -> Iterator[tuple[Study, Server, RatingPage, list[HttpReader]]]:
    study, stop = make_study(scratch, 800, READERS + 1), threading.Event()
    with Server(study.folder) as server, chromium() as browser:
        *links, last = study.access.links().values()
        room = RatingPage(sign_in(browser, last))
        readers = [HttpReader(link, server.port, stop) for link in links]
        for reader in readers:
            reader.start()
        yield study, server, room, readers
        stop.set()
        for reader in readers:
            reader.join()
        room.page.close()
    assert all(reader.ended_well for reader in readers)


def load(scratch: Path) -> None:
    with busy_room(scratch) as (_, server, room, readers):
        process, painted = psutil.Process(server.process.pid), []
        process.cpu_percent()
        for _ in range(LOAD_SECONDS):
            began = time.perf_counter()
            painted.append(time_a_rating(room.page, ours=True))
            time.sleep(max(0, began + 1 - time.perf_counter()))
        usage = f"{process.cpu_percent():.0f}% of a core, {process.memory_info().rss / 1e6:.0f} MB"
    saves = [ms for reader in readers for ms in reader.milliseconds]
    header(f"{READERS} readers (server: {usage})", "Ratings", "Median", "p95")
    row("HTTP clients: save, then fetch the next tile", *spread(saves))
    row("Chromium: submit to next tile painted", *spread(painted))


def crashes(scratch: Path) -> None:
    in_browser = []
    with busy_room(scratch) as (study, server, room, readers):
        for kill in range(KILLS):
            time.sleep(1 + random.random())
            ticket = room.ticket
            in_browser.append([kill, 50, 50])
            room.fill(in_browser[-1])
            timer = threading.Timer(0.1 * random.random(), server.kill)
            timer.start()
            room.page.keyboard.press("Enter")
            timer.join()
            server.start()
            room.wait_to_leave(ticket)
    checked = verify_study(study.folder)
    lost = doubled = total = 0
    acknowledged = [*(reader.acknowledged for reader in readers), in_browser]
    for code, told in zip(checked.setup.readers, acknowledged, strict=True):
        sent = Counter(map(tuple, told))
        kept = Counter(tuple(answer.value) for answer in checked.ledger.work[code].in_order)
        lost, doubled = lost + (sent - kept).total(), doubled + (kept - sent).total()
        total += len(told)
    header("Kills", "Ratings acknowledged", "Sent again", "Lost", "Doubled")
    row(KILLS, f"{total:,}", f"{sum(reader.retried for reader in readers):,}", lost, doubled)
    assert lost == doubled == 0


if __name__ == "__main__":
    main(latency, latency_large, latency_questions, load, crashes)
