"""Tiles on their way from the server to the screen."""

import re
from contextlib import closing

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.apps.web.driver import http_client, join, new_device
from tests.apps.web.slides.microscope import (
    PICTURE,
    Microscope,
    ViewServer,
    check_colours,
    find,
    pixels_of,
)
from tests.wsi.pyramid.tiles import blobs, shows_damage, wide_profile
from tests.wsi.slides import damage, reference, tissue, write_slide
from wsi.pyramid import copy_slide, open_pyramid
from wsi.slide import Box

REGION = Box(333, 201, 700, 500)


@pytest.fixture(scope="module")
def slides(tmp_path_factory):
    folder = tmp_path_factory.mktemp("slides")
    large = write_slide(folder / "large.svs", tissue(2600, 1800), downsamples=(1, 4), side=128)
    copy_slide(large, folder / "region.tif", REGION)
    damage(write_slide(folder / "torn.svs", blobs(480, 480)), 1)
    write_slide(folder / "wide.tiff", blobs(240, 240), iccprofile=wide_profile())
    return {path.stem: path for path in sorted(folder.iterdir())}


@pytest.fixture(scope="module")
def server(slides):
    with ViewServer(*slides.values()) as server:
        yield server
        assert server.errors == ""


@pytest.fixture
def client(server):
    with closing(http_client(server.coordinator_link)) as client:
        yield client


@pytest.fixture
def scope(chromium, server):
    page, errors = new_device(chromium), []
    page.on("pageerror", lambda error: errors.append(error))
    yield Microscope(page, join(page, server.coordinator_link))
    page.context.close()
    assert errors == []


def picture(scope, name, box, side):
    return pixels_of(scope.page.evaluate(PICTURE, [name, box, side]))


def test_a_reply_holds_each_tile_after_its_length_and_nothing_may_keep_it(client, slides):
    reply = client.get("/api/slides/0/tiles?tiles=0-3-2,1-0-0", headers={"Accept-Encoding": "gzip"})
    tiles = [open_pyramid(slides["large"]).tile(*place) for place in ((0, 3, 2), (1, 0, 0))]
    assert reply.content == b"".join(len(tile).to_bytes(4) + tile for tile in tiles)
    assert reply.headers["cache-control"] == "no-store"
    assert not {"etag", "last-modified"} & set(reply.headers)


@pytest.mark.parametrize(
    "query",
    [
        "",
        "colours",
        "tiles=0-0",
        "tiles=0-0-0,",
        "tiles=0--1-0",
        "tiles=9-0-0",
        "tiles=0-21-0",
        "tiles=0-٣-0",
        "tiles=" + ",".join(["0-0-0"] * 65),
    ],
)
def test_a_bad_request_is_refused(client, query):
    assert client.get(f"/api/slides/0/tiles?{query}").status_code == 400


def test_a_screenful_takes_few_requests_and_no_tile_twice(scope):
    scope.put("large")
    urls = []
    scope.page.on("request", lambda request: urls.append(request.url))
    scope.press("r")
    batches = [re.findall(r"\b0-\d+-\d+", url) for url in urls]
    finest = [name for batch in batches for name in batch]
    assert len(finest) == len(set(finest)) > 32
    assert sum(map(bool, batches)) == 2


def test_a_region_lies_where_its_corner_says(scope, slides):
    x, y = REGION.x + 300, REGION.y + 200
    truth = reference(slides["large"], x, y, 100, 100)
    assert np.array_equal(picture(scope, "region", (300, 200, 100, 100), 100), truth)
    scope.put("region")
    view, screen = scope.press("r"), scope.photograph()
    place, likeness = find(truth, screen)
    expected = np.array(screen.shape[1::-1]) / 2 + (300 - view["x"], 200 - view["y"])
    assert likeness > 0.98
    assert np.abs(place - expected).max() <= 1


def test_the_scanners_profile_is_applied_as_littlecms_would(scope, slides):
    check_colours(picture(scope, "wide", (0, 0, 240, 240), 240), slides["wide"])


def test_a_damaged_tile_reaches_the_screen_as_damaged(scope):
    assert shows_damage(picture(scope, "torn", (240, 0, 240, 240), 240))


@pytest.mark.parametrize("failure", ["lost", "cut short", "refused"])
def test_tiles_that_fail_to_come_are_announced_and_fetched_again(scope, slides, failure):
    def fail(route):
        if failure == "lost":
            route.abort()
        elif failure == "refused":
            route.fulfill(status=409, json={"message": "Not due now."})
        else:
            route.fulfill(body=route.fetch().body()[:-10])

    scope.put("large")
    scope.page.route("**/tiles?*", fail)
    scope.page.keyboard.press("r")
    notice = scope.page.locator("#notice")
    expect(notice).to_contain_text("Not due" if failure == "refused" else "not arriving")
    scope.page.unroute_all(behavior="wait")
    _, likeness = find(reference(slides["large"], 1200, 800, 300, 300), scope.photograph())
    assert likeness > 0.98
    expect(notice).to_have_text("")
