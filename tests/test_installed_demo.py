"""The wheel, in a clean environment outside the checkout, runs the demo and calls nobody."""

import json
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import pandas as pd
import pytest
from playwright.sync_api import expect
from uv import find_uv_bin

from tests.apps.web.driver import sign_in
from tests.apps.web.study.slide_reading import SlidePage
from tests.processes import Terminal

ROOT = Path(__file__).parents[1]
PACKAGES = ("apps", "classifiers", "reader_study", "tiletrial_core", "wsi")


def uv(*arguments):
    subprocess.run([find_uv_bin(), "--quiet", *map(str, arguments)], check=True)


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    uv("build", "--wheel", "--python", sys.executable, "--out-dir", folder, ROOT)
    return next(folder.glob("*.whl"))


@pytest.fixture(scope="module")
def installed(wheel):
    environment = wheel.parent / "environment"
    uv("venv", "--python", sys.executable, environment)
    options = ("--python", environment, "--constraints", ROOT / "constraints.txt")
    uv("pip", "install", "--compile-bytecode", *options, wheel)
    return environment / "bin" / "tiletrial"


def test_recipes_templates_migrations_and_page_assets_are_in_the_wheel(wheel):
    sources = {
        file.relative_to(ROOT).as_posix()
        for package in PACKAGES
        for file in (ROOT / package).rglob("*")
        if file.is_file() and "__pycache__" not in file.parts
    }

    assert sources - set(zipfile.ZipFile(wheel).namelist()) == set()


@pytest.mark.timeout(1200)
def test_the_demo_outlives_ctrl_c_and_lets_a_visitor_read(installed, chromium, tracer, tmp_path):
    for stage in ("1/6", "2/6", "3/6"):
        with Terminal(*tracer.command, installed, "demo", cwd=tmp_path) as terminal:
            terminal.wait_for(stage)
            assert terminal.press_ctrl_c() == 130
        assert "Traceback" not in terminal.printed
        assert tracer.outside_calls() == []

    with Terminal(*tracer.command, installed, "demo", cwd=tmp_path) as terminal:
        link = terminal.wait_for(r"Read whole slides yourself: (\S+)")[1]
        room = SlidePage(sign_in(chromium, link))
        for arm in ("unaided", "aided"):
            assert room.arm == arm
            room.turn_to("r", "20×")
            expect(room.button("Heat map")).to_be_visible(visible=arm == "aided")
            expect(room.button("Field 1")).to_be_visible(visible=arm == "aided")
            room.rate([20, 80])
        assert terminal.press_ctrl_c() == 0, terminal.printed

    ours = r"\d/6 |\w[\w (),-]*: [\d,]+ of [\d,]+$|Finished \d of 2|Using |Report |Read |See |Stop "
    assert [line for line in terminal.printed.splitlines() if not re.match(ours, line)] == []
    assert tracer.outside_calls() == []

    report = tmp_path / "tiletrial-demo" / "report"
    results = json.loads((report / "results.json").read_text())
    assert len(results["endpoints"]["macro_auc"]["arms"]["aided"]["readers"]) == 6
    assert "simulated" in (report / "report.html").read_text().lower()
    assert "The images are synthetic" in (report.parent / "model" / "report.html").read_text()
    assert pd.read_csv(report.parent / "slide-scores.csv")["seen"].tolist() == [False, False]

    subprocess.run([installed, "demo", "--no-serve"], cwd=tmp_path, check=True)
    assert json.loads((report / "results.json").read_text())["endpoints"] == results["endpoints"]
