"""The rating page with slides, judged by what is on the screen and what the study stores."""

import io

import cv2
import numpy as np
from PIL import Image
from playwright.sync_api import expect

from reader_study.study.tracks import table, views
from tests.apps.web.driver import FRAMES, RatingPage, answers
from tests.reader_study.study.media.helpers import slide_pixels


class SlidePage(RatingPage):
    def __init__(self, page):
        super().__init__(page)
        self.microscope = page.locator("#microscope")
        self.stage = self.microscope.locator("#stage")
        self.power = self.microscope.locator("#magnification")

    def button(self, name):
        return self.microscope.get_by_role("button", name=name)

    def turn_to(self, key, power):
        self.page.keyboard.press(key)
        expect(self.power).to_have_text(power)

    def photograph(self):
        self.page.evaluate(FRAMES)
        return pixels(self.page.screenshot(clip=self.stage.bounding_box()))


def due_case(study, name):
    return study.room(name).due()[1].case


def pixels(png):
    return np.array(Image.open(io.BytesIO(png)).convert("RGB"))


def likeness(screen, case):
    """How well the overview on a screen matches that of a case of `write_slide_tables`."""
    is_tissue = screen[..., 0].astype(int) - screen[..., 1] > 20
    is_tissue = cv2.morphologyEx(is_tissue.astype(np.uint8), cv2.MORPH_CLOSE, np.ones((9, 9)))
    boxes = cv2.connectedComponentsWithStats(is_tissue)[2][1:]
    x, y, width, height, _ = max(boxes, key=lambda box: box[-1], default=(0, 0, 1, 1, 0))
    truth = slide_pixels(int(case.name[-1]))[128:-128, 128:-128]
    # The lower half, which the map leaves free.
    pair = (
        cv2.resize(image, (80, 48), interpolation=cv2.INTER_AREA)[24:, :, 1].ravel()
        for image in (screen[y : y + height, x : x + width], truth)
    )
    return np.corrcoef(*pair)[0, 1]


def tracks(study, name):
    """For each of a reader's answers, its track and those of its corrections."""
    with study.trail.engine.connect() as connection:
        return [
            [views.unpack([table.load(connection, digest)]) for digest in answer.tracks]
            for answer in answers(study, name)
        ]
