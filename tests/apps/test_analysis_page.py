import json

from playwright.sync_api import expect

from reader_study import analyze
from tests.apps.web.driver import PATIENCE_MS, Server, follow, new_device
from tests.reader_study.simulated import Simulation
from tests.reader_study.study.helpers import make_study


def test_an_uploaded_file_gets_the_same_report_and_private_downloads(chromium, tmp_path):
    table = Simulation(readers=3, slides=5, tiles=8).table()
    table.to_csv(tmp_path / "ratings.csv", index=False)
    table.assign(score="**high**").to_csv(tmp_path / "bad.csv", index=False)
    expected = analyze(tmp_path / "ratings.csv")
    make_study(tmp_path)

    with Server(tmp_path / "study") as server:
        page, requests = new_device(chromium), []
        page.on("request", lambda request: requests.append(request.url))
        follow(page, server.coordinator_link)
        page.get_by_text("Analyse a file").click()
        page.locator("input[type=file]").set_input_files(tmp_path / "bad.csv")
        refusal = page.get_by_text("bad.csv, row 2: 'score' is '**high**'")
        expect(refusal).to_be_visible(timeout=PATIENCE_MS)

        page.locator("input[type=file]").set_input_files(tmp_path / "ratings.csv")
        report = page.frame_locator("iframe[title=Report]")
        expect(report.locator(".finding")).to_have_text(expected.finding, timeout=PATIENCE_MS)
        saved = {}
        for label in ("JSON", "PDF"):
            with page.expect_download() as download:
                page.get_by_role("link", name=label).click()
            saved[label] = download.value.path().read_bytes()
        frame = page.locator("iframe[title=Report]").bounding_box()
        assert frame["height"] >= report.locator("body").bounding_box()["height"]

        page.get_by_text("Options", exact=True).click()
        page.get_by_label("Columns, as").fill("reader")
        page.keyboard.press("Enter")
        expect(page.get_by_text("write it as ROLE=HEADER")).to_be_visible(timeout=PATIENCE_MS)

    assert json.loads(saved["JSON"]) == expected.to_dict()
    assert saved["PDF"].startswith(b"%PDF")
    assert not [url for url in requests if "/media/" in url and "/static/" not in url]
