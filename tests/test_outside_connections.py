"""No command or page connects to another machine.

test_mishaps.py traces the commands that write, and test_installed_demo.py the demo.
"""

import shutil
import subprocess

import numpy as np
import pytest

import classifiers
from tests.apps.web.driver import sign_in
from tests.apps.web.phone import Phone, save_as_phones_do
from tests.classifiers.photos.oralcam.helpers import MODEL_FORMAT_1, mucosa
from tests.classifiers.photos.photographs import SMALL, mouth, phone_file, write_photographs
from tests.processes import Terminal


@pytest.mark.parametrize("command", ["info slides", "study status closed", "study verify closed"])
def test_commands(tracer, executable, workspace, command):
    subprocess.run([*tracer.command, executable, *command.split()], check=True)

    assert tracer.outside_calls() == []


def browse_a_study(browser, link, folder):
    page = sign_in(browser, link)
    page.get_by_text("Results", exact=True).click()
    page.frame_locator("iframe").locator(".finding").wait_for()
    return page


def browse_photographs(browser, link, folder):
    (folder / "photo.jpg").write_bytes(phone_file(mouth(np.random.default_rng(0))))
    page = sign_in(browser, link)
    page.locator("input[type=file]").set_input_files(folder / "photo.jpg")
    page.frame_locator("iframe").locator(".finding").first.wait_for()
    return page


def browse_a_self_examination(browser, link, folder):
    phone = Phone(browser, link)
    phone.tap("Start")
    phone.tap("Next")
    phone.add(save_as_phones_do(mucosa(0), folder / "photo.jpg", (1024, 768)))
    phone.tap("Done")
    phone.tap("See the results")
    phone.reaches("Your results")
    return phone.page


@pytest.mark.parametrize("browse", [browse_a_study, browse_photographs, browse_a_self_examination])
def test_pages(tracer, executable, chromium, workspace, browse):
    served = workspace / "served"
    if browse is browse_photographs:
        (workspace / "photos").mkdir()
        classifiers.train(write_photographs(workspace / "photos"), served, SMALL)
    else:
        shutil.copytree("closed" if browse is browse_a_study else MODEL_FORMAT_1, served)

    with Terminal(*tracer.command, executable, "serve", served, "--port", 0) as terminal:
        link, address = terminal.wait_for(r"((http://[\d.:]+)(/join#\S+| with))").group(1, 2)
        page = browse(chromium, link.removesuffix(" with"), workspace)
        fetched = page.evaluate("performance.getEntriesByType('resource').map((x) => x.name)")
        page.context.close()
        assert terminal.press_ctrl_c() == 0

    assert tracer.outside_calls() == []
    assert fetched
    assert [url for url in fetched if not url.startswith((address, "blob:", "data:"))] == []
