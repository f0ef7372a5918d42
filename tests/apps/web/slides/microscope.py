"""Start `tiletrial view`, and look at the viewer as a person would: at what is on the screen."""

import base64
import io

import cv2
import numpy as np
from PIL import Image

from tests.apps.web.driver import Server
from tests.wsi.pyramid.tiles import difference, in_srgb, wide_profile
from tests.wsi.slides import reference

# Mounts a viewer as any page would, in place of the researcher's page.
MOUNT = """async () => {
  const { SlideViewer } = await import("/assets/slides/viewer.js");
  document.body.innerHTML = '<div id="host" style="width: 900px; height: 600px"></div><input>';
  document.body.style.display = "block";
  window.views = [];
  window.viewer = await SlideViewer.mount(host, { onView: (view) => views.push(view) });
  addEventListener("keydown", (event) => viewer.press(event) && event.preventDefault());
  const get = async (path) => (await fetch(`/api/slides${path}`)).json();
  const names = (await get("")).map(({ name }) => name);
  window.slide = async (name, more) => {
    const path = `/${names.indexOf(name)}`;
    return { url: `/api/slides${path}/tiles`, description: await get(path), ...more };
  };
  window.scores = async (name) => {
    const { url, overlay } = await get(`/${names.indexOf(name)}/scores`);
    return { ...overlay, url };
  };
  window.put = async (...slides) => {
    viewer.show((window.tray = await viewer.prepare(await Promise.all(slides))));
  };
}"""
PICTURE = """async ([name, [x, y, width, height], side]) => {
  const { picture } = await import("/assets/slides/tile-source.js");
  const { description, url } = await slide(name);
  const canvas = await picture(description, url, { x, y, width, height }, side);
  return canvas.toDataURL();
}"""


class ViewServer(Server):
    def __init__(self, *arguments):
        super().__init__()
        self.command = [self.command[0], "view", *arguments]


class Microscope:
    """The viewer on a page of its own. `put("name")` shows slides of the server's."""

    def __init__(self, page, url):
        self.page, self.stage = page, page.locator("#stage")
        page.goto(f"{url}/join")
        page.evaluate(MOUNT)

    def put(self, *names):
        self.page.evaluate("(names) => put(...names.map((name) => slide(name)))", names)

    def lay_scores(self, name):
        self.page.evaluate("async (name) => viewer.setOverlays([await scores(name)])", name)
        assert self.view["overlay"]

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)
        return self.view

    @property
    def view(self):
        return self.page.evaluate("viewer.settled().then(() => viewer.view)")

    @property
    def middle(self):
        box = self.stage.bounding_box()
        return np.array([box["x"] + box["width"] / 2, box["y"] + box["height"] / 2])

    def drag(self, start, end):
        self.page.mouse.move(*start)
        self.page.mouse.down()
        self.page.mouse.move(*end, steps=3)
        self.page.mouse.up()

    def photograph(self, selector="#stage"):
        self.page.evaluate("viewer.settled()")
        png = self.page.screenshot(clip=self.page.locator(selector).bounding_box())
        return np.array(Image.open(io.BytesIO(png)).convert("RGB"))


def pixels_of(data_url):
    png = base64.b64decode(data_url.partition(",")[2])
    return np.array(Image.open(io.BytesIO(png)).convert("RGB"))


def check_colours(ours, path):
    stored = reference(path, 0, 0, 240, 240)
    truth = in_srgb(stored, wide_profile())
    assert difference(truth, stored) > 5
    assert difference(ours, truth) < 0.4
    assert np.quantile(np.abs(ours.astype(int) - truth), 0.99) <= 2


def changed_box(before, after):
    """Left, top, right and bottom of the pixels that differ."""
    rows, columns = np.nonzero(np.abs(before.astype(int) - after).max(axis=2) > 12)
    return np.array([columns.min(), rows.min(), columns.max() + 1, rows.max() + 1])


def find(part, screen):
    """Where on the screen some pixels are, as left and top, and how alike they are there."""
    _, likeness, _, place = cv2.minMaxLoc(cv2.matchTemplate(screen, part, cv2.TM_CCOEFF_NORMED))
    return np.array(place), likeness
