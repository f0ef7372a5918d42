"""Start the phone page, and use it as a person with a phone would."""

import re
import shutil
import subprocess
from contextlib import contextmanager

import cv2
from PIL import Image

from classifiers.photos.oralcam.data.guide import BUILT_IN_GUIDE, GUIDE_FILE
from tests.apps.web.driver import PATIENCE_MS
from tests.classifiers.photos.oralcam.helpers import MODEL_FORMAT_1, mucosa

SPOT = (0.3, 0.6)
PHONE = {"viewport": {"width": 390, "height": 844}, "is_mobile": True, "has_touch": True}


@contextmanager
def self_exam_server(executable, model, *options, **popen):
    """Yields the address of `tiletrial serve MODEL` on a free port of the loopback."""
    command = [executable, "serve", model, "--port", "0", *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **popen) as process:
        try:
            yield re.search(r"http\S+", process.stdout.readline())[0]
        finally:
            process.kill()


def storing_server(executable, home):
    """For a fixture: a server that may keep examinations, with a team's own wording."""
    model = shutil.copytree(MODEL_FORMAT_1, home / "model")
    text = BUILT_IN_GUIDE.read_text(encoding="utf-8")
    text = text.replace('"Gum disease"', '"<i>Gums</i>"').replace('by = ""', 'by = "the clinic"')
    (model / GUIDE_FILE).write_text(text, encoding="utf-8")
    with self_exam_server(executable, model, "--store", home / "kept") as url:
        yield url, home / "kept"


class Phone:
    def __init__(self, browser, url, **options):
        self.context = browser.new_context(**PHONE | options)
        self.context.set_default_timeout(PATIENCE_MS)
        self.page = self.context.new_page()
        self.page.goto(url)

    def tap(self, name):
        self.page.get_by_role("button", name=name, exact=True).tap()

    def reaches(self, title):
        self.page.get_by_role("heading", name=title, exact=True).wait_for()

    def choose(self, path):
        with self.page.expect_file_chooser() as chooser:
            self.tap("Choose a photograph")
        chooser.value.set_files(path)

    def add(self, path):
        self.choose(path)
        self.tap("Use this photograph")

    def swipe(self, selector, *points):
        """A real touch along points, which are shares of the element."""
        self.page.locator(selector).tap(trial=True)
        box, device = (
            self.page.locator(selector).bounding_box(),
            self.context.new_cdp_session(self.page),
        )
        for number, (x, y) in enumerate(points):
            finger = {"x": box["x"] + x * box["width"], "y": box["y"] + y * box["height"]}
            kind = "touchMove" if number else "touchStart"
            device.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [finger]})
        device.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})

    def levels(self):
        self.reaches("Your results")
        names, levels = (self.page.locator(each).all_inner_texts() for each in (".name", ".level"))
        return dict(zip(names, levels, strict=True))


def with_gum_mark():
    """A photograph with a mark like the synthetic ones for periodontal disease, at `SPOT`."""
    pixels = mucosa(7)
    cv2.ellipse(pixels, (77, 115), (28, 21), 0, 0, 360, (160, 40, 100), -1)
    return pixels


def files_under(*folders):
    return {path for folder in folders for path in folder.rglob("*") if path.is_file()}


def save_as_phones_do(pixels, path, size=None):
    """Stored on its side, with an EXIF orientation and a location."""
    upright, exif = Image.fromarray(pixels), Image.Exif()
    exif[0x0112], exif[0x8825] = 6, {1: "N", 2: (51.0, 30.0, 0.0)}
    sideways = upright.resize(size or upright.size).transpose(Image.Transpose.ROTATE_90)
    sideways.save(path, quality=92, exif=exif)
    return path
