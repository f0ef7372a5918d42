import shutil

import pandas as pd
from playwright.sync_api import expect

from reader_study.study import open_study
from tests.apps.web.driver import PATIENCE_MS, Server, http_client, link_for, sign_in
from tests.reader_study.study.helpers import SECRET, read, write_tables

expect.set_options(timeout=PATIENCE_MS)

MARKUP = "**bold** [link](page) <b>x</b> :smile: www.example.org"
STUDIES = {
    "running": {"readers": ["ann", "bob", "cyd"], "title": MARKUP},
    "done": {"readers": [f"{SECRET}-1", f"{SECRET}-2"], "design": "sequential"},
}


def click(page, text):
    page.get_by_text(text, exact=True).click()


def shown_links(page, count):
    expect(page.locator("code")).to_have_count(count)
    expect(page.locator("code").last).to_contain_text("/join#")
    return page.locator("code").all_inner_texts()


def test_a_coordinator_runs_a_study_from_invitation_to_report(site, chromium):
    study = site.running
    study.room("ann").flag(study.room("ann").due()[0], MARKUP)
    for reader in ("ann", "bob"):
        read(study.room(reader))
    page = sign_in(chromium, link_for(study, "kim", "coordinator"))
    expect(page.get_by_role("heading", level=1)).to_have_text(MARKUP)
    row = page.get_by_role("row").filter(has_text="bob")
    expect(row).to_contain_text("in washout")
    expect(row).to_contain_text(study.status().reader_rows()[1]["Washouts end"])
    expect(page.get_by_role("cell", name="bold")).to_have_text(MARKUP)
    assert page.get_by_test_id("stMain").get_by_role("link").count() == 0

    page.locator("button").filter(has_text=study.status().flags[0].case).click()
    expect(page.locator("img.study")).to_have_js_property("naturalWidth", 256)

    click(page, "People")
    click(page, "New links for all readers")
    ann = http_client(shown_links(page, 3)[0])
    assert ann.get("/api/room").json()["briefing"]["name"] == "ann"
    click(page, "Revoke links")
    expect(page.get_by_text("devices are signed out")).to_be_visible()
    assert ann.get("/api/room").status_code == 401
    click(page, "I understand that they cannot come back")
    click(page, "Withdraw")
    expect(page.get_by_text("ann has withdrawn")).to_be_visible()

    click(page, "Results")
    click(page, "Take an early look")
    expect(page.get_by_text("Tick “Record it")).to_be_visible()
    assert study.status().early_looks == 0
    click(page, "Nobody can rate afterwards, and it cannot be undone")
    click(page, "Close the study")
    report = page.frame_locator("iframe").locator("body")
    expect(report).to_contain_text("withdrew")
    with page.expect_download() as download:
        click(page, "Key to the codes (CSV)")
    assert "ann" in set(pd.read_csv(download.value.path())["name"])
    assert (study.status().closed, study.ledger.closing.actor) == (True, "kim")
    page.context.close()


def test_an_early_look_is_recorded_and_a_statistician_only_reads(site, chromium):
    study = site.done
    for reader in study.setup.readers:
        read(study.room(reader))
    sam = sign_in(chromium, link_for(study, "sam", "statistician"))
    expect(sam.get_by_role("row").filter(has_text="finished")).to_have_count(2)
    assert not any(text in sam.inner_text("body") for text in (SECRET, "People", "New study"))
    click(sam, "Results")
    expect(sam.get_by_text("hidden until the study closes")).to_be_visible()
    assert not any(text in sam.inner_text("body") for text in ("CSV", "Close the", "early look"))

    kim = sign_in(chromium, link_for(study, "kim", "coordinator"))
    click(kim, "Results")
    click(kim, "Record it in the audit trail, and print it in every report")
    click(kim, "Take an early look")
    expect(kim.frame_locator("iframe").locator("body")).to_contain_text("taken by kim")
    study.access.revoke("kim")
    click(kim, "People")
    expect(kim.get_by_text("You are not signed in")).to_be_visible()

    study.close()
    sam.reload()
    click(sam, "Results")
    expect(sam.frame_locator("iframe").locator("body")).to_contain_text("taken by kim")
    with sam.expect_download() as download:
        click(sam, "Results (CSV)")
    assert len(pd.read_csv(download.value.path())) == 2 * 24 + 12
    assert (sam.get_by_text("Key to the codes").count(), study.status().early_looks) == (0, 1)
    click(sam, "Sign out")
    expect(sam.get_by_text("You are signed out")).to_be_visible()
    for page in (sam, kim):
        page.context.close()


def test_a_study_made_in_the_browser_is_served_at_once_and_after_a_restart(chromium, tmp_path):
    write_tables(tmp_path / "mine")
    archive = shutil.make_archive(tmp_path / "upload", "zip", tmp_path, "mine")
    with Server(cwd=tmp_path) as server:
        page = sign_in(chromium, server.coordinator_link)
        expect(page.get_by_role("heading", name="Analyse a ratings file")).to_be_visible()
        click(page, "New study")
        expect(page.get_by_text("A ZIP file of the tables")).to_be_visible()
        with page.expect_file_chooser() as chooser:
            page.get_by_test_id("stFileUploaderDropzone").last.click()
        chooser.value.set_files(archive)
        expect(page.get_by_role("combobox").last).to_have_value("mine/scores.csv")
        readers = page.get_by_label("Readers, one on each line")
        readers.fill("ann\nAnn")
        click(page, "Create the study")
        expect(page.get_by_text("already taken")).to_be_visible()
        readers.fill("ann; 12; yes\nbob")
        click(page, "Create the study")
        coordinator, ann, _ = map(http_client, shown_links(page, 3))
        expect(page.get_by_text("Create the study")).to_have_count(0)
        page.context.close()
        assert coordinator.get("/api/room").status_code == 403
        server.kill()
        server.start()
        assert ann.get("/api/room").json()["total"] == 24
        assert server.errors == ""
    (folder,) = tmp_path.glob("tiletrial-studies/*")
    assert open_study(folder).setup.protocol.readers[0].years == 12


def test_a_study_from_files_on_the_server_stays_the_chosen_one(site, chromium):
    page = sign_in(chromium, site.server.coordinator_link)
    click(page, "New study")
    click(page, "The files are already on the server")
    page.get_by_role("textbox", name="Case table").fill(str(site.folder / "cases.csv"))
    page.get_by_role("textbox", name="score table").fill(str(site.folder / "scores.csv"))
    page.get_by_label("Title").fill("Third")
    page.get_by_label("Readers, one on each line").fill("ann")
    click(page, "Create the study")
    shown_links(page, 2)

    click(page, "Study")
    expect(page.get_by_role("heading", level=1)).to_have_text("Third")
    page.reload()
    expect(page.get_by_role("heading", level=1)).to_have_text("Third")
    page.context.close()
