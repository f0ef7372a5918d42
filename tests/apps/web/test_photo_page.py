import subprocess

import httpx
import numpy as np
import pytest
from playwright.sync_api import expect

import classifiers
from tests.apps.web.driver import PATIENCE_MS, Server, sign_in
from tests.classifiers.photos.photographs import (
    RED,
    SECRET,
    SMALL,
    mouth,
    phone_file,
    write_photographs,
)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clinic")
    classifiers.train(write_photographs(folder), folder / "model", SMALL)
    with Server(folder / "model") as server:
        yield server
        assert server.errors == ""


def upload(name, content):
    return {"name": name, "mimeType": "application/octet-stream", "buffer": content}


def test_a_clinician_gets_probabilities_pictures_and_a_report(server, chromium, program):
    random = np.random.default_rng(1)
    page = sign_in(chromium, server.coordinator_link)
    page.get_by_label("Reference for the report").fill("<b>#7*")
    page.get_by_label("Reference for the report").press("Enter")
    page.locator("input[type=file]").set_input_files(
        [
            upload(f"{SECRET}.HEIC", phone_file(mouth(random, spot=RED), "HEIF")),
            upload("second.jpg", phone_file(mouth(random, spot=RED) // 7 * 3)),
        ]
    )
    report = page.frame_locator("iframe[title=Report]")
    expect(report.locator("header")).to_contain_text("<b>#7*, 2 photographs", timeout=PATIENCE_MS)
    expect(report.locator(".finding")).to_contain_text("Probability of malignant")
    expect(report.get_by_text("Photograph 2: too dark")).to_be_visible()
    expect(report.locator("img")).to_have_count(4)
    with page.expect_download() as download:
        page.get_by_role("link", name="PDF to print").click()
    pdf = download.value.path()
    text = subprocess.check_output([program("pdftotext"), pdf, "-"], text=True)
    assert all(words in text for words in ("For research use only", "Patient (mean)", "<b>#7*"))
    assert SECRET not in text
    assert SECRET.encode() not in pdf.read_bytes()

    page.get_by_role("button", name="Next patient").click()
    expect(page.locator("iframe[title=Report]")).to_have_count(0, timeout=PATIENCE_MS)
    expect(page.get_by_label("Reference for the report")).to_have_value("")
    page.locator("input[type=file]").set_input_files([upload("*notes*.jpg", b"no picture")])
    expect(page.get_by_text("*notes*.jpg: not an image")).to_be_visible(timeout=PATIENCE_MS)
    page.context.close()


def test_the_page_needs_the_link(server):
    assert httpx.get(server.url, trust_env=False).status_code == 401
