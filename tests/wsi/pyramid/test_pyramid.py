import errno
import os
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import psutil
import pytest
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

import wsi
from tests.wsi import scanners
from tests.wsi.pyramid.tiles import (
    APERIO_RGB,
    assembled,
    blobs,
    difference,
    encoded,
    in_srgb,
    shown,
    shows_damage,
    stored_tiles,
    wide_profile,
    write_tiles,
)
from tests.wsi.slides import damage, reference, write_slide
from tiletrial_core.errors import InputError
from wsi.formats.stored import SharedFile
from wsi.pyramid import cached_pyramid, open_pyramid
from wsi.pyramid.colours import NODES
from wsi.pyramid.layers import StoredLayer
from wsi.slide import Box

PIXELS = blobs(1200, 904)
KINDS = {
    "rgb.svs": APERIO_RGB | {"side": 128},
    "ycbcr.tiff": {"side": 128},
    "deflate.tiff": {"compression": "zlib", "side": 128},
    "small-tiles.tiff": {"side": 16},
}


@pytest.fixture(scope="module")
def slides(tmp_path_factory):
    folder = tmp_path_factory.mktemp("slides")
    return {
        name: write_slide(folder / name, PIXELS, downsamples=(1, 4), **options)
        for name, options in KINDS.items()
    }


@pytest.mark.parametrize("name", KINDS)
@settings(max_examples=8)
@given(x=st.integers(0, 1199), y=st.integers(0, 903), data=st.data())
def test_every_level_of_a_region_shows_its_own_place_and_no_other(slides, name, x, y, data):
    width, height = data.draw(st.integers(1, 1200 - x)), data.draw(st.integers(1, 904 - y))
    pyramid = open_pyramid(slides[name], Box(x, y, width, height))
    geometry = pyramid.geometry
    assert (geometry.width, geometry.height) == (width, height)
    assert geometry.levels[-1].columns == geometry.levels[-1].rows == 1
    for level, grid in enumerate(geometry.levels):
        pixels, step = assembled(pyramid, level), grid.downsample
        # The centre of each pixel, from the corner of the area.
        across, down = (
            (np.arange(length, dtype=np.float32) + 0.5) * step - margin
            for length, margin in zip(pixels.shape[1::-1], geometry.margin, strict=True)
        )
        inside = np.ix_(
            *(
                (at > 2 * step) & (at < side - 2 * step)
                for at, side in ((down, height), (across, width))
            )
        )
        places = np.meshgrid(np.float32(across + x - 0.5), np.float32(down + y - 0.5))
        expected = cv2.remap(cv2.blur(PIXELS, (int(step) | 1,) * 2), *places, cv2.INTER_LINEAR)
        if pixels[inside].size > 3000 and step <= 4:
            assert difference(pixels[inside], expected[inside]) < 3 + 3 * step
        reach = 18 * step  # JPEG smears an edge over its block
        assert (pixels[down < -reach] > 235).all()
        assert (pixels[:, across < -reach] > 235).all()
        if x + width < 1190:
            assert (pixels[:, across > width + reach] > 235).all()


def test_gaps_between_the_files_levels_are_filled(slides):
    levels = open_pyramid(slides["rgb.svs"]).geometry.levels
    assert [level.downsample for level in levels] == [1, 2, 4, 8, 16]


@pytest.mark.parametrize("name", ["rgb.svs", "ycbcr.tiff"])
def test_stored_tiles_are_sent_as_they_are_even_in_a_region(slides, name):
    whole, part = open_pyramid(slides[name]), open_pyramid(slides[name], Box(200, 300, 600, 500))
    stored = stored_tiles(slides[name])
    assert whole.tile(0, 2, 3).endswith(stored[3 * 10 + 2][2:])
    assert whole.tile(0, 9, 7).endswith(stored[-1][2:])
    assert whole.tile(2, 0, 0).endswith(stored_tiles(slides[name], 1)[0][2:])
    assert part.tile(0, 1, 1) == whole.tile(0, 2, 3)
    assert np.array_equal(shown(whole), reference(slides[name], 0, 0, 1200, 904))


@pytest.mark.parametrize(
    ("name", "is_stored"),
    [
        ("CMU-1-Small-Region.svs", True),
        ("camelyon-dicom", True),
        ("beyond-openslide/dicom-ybr-full", True),
        ("TCGA-CR-7395-01A-01-TS1.svs", False),
        ("test3-TRITC 2 (560).ndpi", False),
        ("pen-marks/tcga-green-pen.png", False),
    ],
)
def test_real_slides_look_as_they_are_read(shared_data, name, is_stored):
    with wsi.open_slide(shared_data / "slides" / name) as slide:
        width, height = slide.dimensions
        region = Box(width // 2, height // 2, min(700, width // 2), min(600, height // 2))
        pyramid = open_pyramid(slide.path, region)
        assert isinstance(pyramid.layers[0], StoredLayer) == is_stored
        assert difference(shown(pyramid), slide.read_region(*region)) < 4
        assert pyramid.geometry.mpp == slide.mpp


@pytest.mark.parametrize("vendor", ["leica", "mirax", "philips", "trestle", "ventana"])
def test_a_scanners_slide_is_shown_from_the_corner_of_its_bounds(tmp_path, vendor):
    path = getattr(scanners, vendor)(tmp_path, PIXELS[:512, :640])
    pyramid = open_pyramid(path)
    with wsi.open_slide(path) as slide:
        assert pyramid.area == slide.bounds
        assert difference(shown(pyramid), slide.read_region(*slide.bounds)) < 3
        assert difference(pyramid.overview(128), slide.overview(128)) < 10


def test_a_sparse_file_keeps_its_stored_tiles(tmp_path):
    path = write_slide(tmp_path / "sparse.tiff", PIXELS)
    with tifffile.TiffFile(path, mode="r+") as tiff:
        lengths = tiff.pages[0].tags["TileByteCounts"]
        lengths.overwrite((0, *lengths.value[1:]))
    pyramid = open_pyramid(path)
    assert pyramid.tile(0, 1, 0).endswith(stored_tiles(path)[1][2:])
    assert (shown(pyramid)[:240, :240] == 255).all()


@pytest.mark.parametrize("options", [APERIO_RGB, {}, {"compression": "zlib"}])
def test_a_damaged_tile_shows_as_damaged_at_every_scale(tmp_path, options):
    path = write_slide(tmp_path / "slide.tiff", PIXELS, **options)
    damage(path, 6)
    pyramid = open_pyramid(path)
    pixels = shown(pyramid)
    assert shows_damage(pixels[240:480, 240:480])
    assert difference(pixels[:, 480:], PIXELS[:, 480:]) < 3
    red, _, blue = pyramid.overview(40)[9:15, 9:15].mean(axis=(0, 1))
    assert blue < 40 < red


def test_a_file_cut_short_shows_what_is_lost(tmp_path):
    path = write_tiles(tmp_path / "short.svs", [encoded(PIXELS[:128, :128])] * 4, (256, 256))
    os.truncate(path, path.stat().st_size - 100)
    pixels = shown(open_pyramid(path))
    assert shows_damage(pixels[128:, 128:])
    assert difference(pixels[:128, :128], PIXELS[:128, :128]) < 3


def test_a_stored_tile_of_the_wrong_size_is_damage_unless_it_fills_the_edge(tmp_path):
    tiles = [encoded(PIXELS[:128, :side]) for side in (128, 64, 40)]
    pixels = shown(open_pyramid(write_tiles(tmp_path / "sizes.svs", tiles, (296, 128))))
    assert shows_damage(pixels[:, 128:256])
    assert difference(pixels[:, 256:], PIXELS[:128, :40]) < 3


def test_damage_that_openslide_meets_spares_the_tiles_of_other_threads(tmp_path):
    path = scanners.ventana(tmp_path, PIXELS[:512, :512])
    damage(path, 5, page=1)
    pyramid = open_pyramid(path)
    layer = pyramid.layers[0]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda place: layer.make(*place), [*layer.grid.places()] * 8))
    assert layer.damaged == {(1, 1)}


@pytest.mark.parametrize("name", ["rgb.svs", "deflate.tiff"])
def test_a_failing_disk_is_not_remembered_as_damage(slides, name, monkeypatch):
    failures, read = [], SharedFile.read

    def failing(*arguments):
        if failures:
            raise failures.pop()
        return read(*arguments)

    monkeypatch.setattr(SharedFile, "read", failing)
    pyramid = open_pyramid(slides[name])
    failures.append(OSError(errno.EIO, "Input/output error"))
    with pytest.raises(OSError, match="Input/output"):
        pyramid.tile(1, 0, 0)
    assert pyramid.tile(1, 0, 0) == open_pyramid(slides[name]).tile(1, 0, 0)


def test_the_colour_table_is_the_profiles(tmp_path):
    profile = wide_profile()
    pyramid = open_pyramid(write_slide(tmp_path / "wide.tiff", PIXELS, iccprofile=profile))
    table = np.frombuffer(pyramid.colour_table, np.uint8).reshape(33, 33, 33, 3)
    colour = np.array([[[NODES[24], NODES[12], NODES[20]]]], np.uint8)
    assert pyramid.geometry.profile
    assert np.array_equal(table[24, 12, 20], in_srgb(colour, profile)[0, 0])
    assert difference(table[24, 12, 20], colour) > 5


@pytest.mark.parametrize("profile", [b"not a profile", wide_profile()[:200], b"\xff" * 4000])
def test_a_profile_that_cannot_be_used_is_not_claimed(tmp_path, profile):
    pyramid = open_pyramid(write_slide(tmp_path / "s.tiff", PIXELS[:256, :256], iccprofile=profile))
    assert (pyramid.geometry.profile, pyramid.colour_table) == ("", None)


@pytest.mark.parametrize("region", [(-1, 0, 10, 10), (1195, 0, 10, 10), (5, 5, 0, 10)])
def test_a_region_must_lie_in_the_slide(slides, region):
    with pytest.raises(InputError, match=r"rgb\.svs: the region .* is 1,200 × 904"):
        open_pyramid(slides["rgb.svs"], Box(*region))


def test_the_cache_lets_go_of_slides_and_notices_a_changed_one(tmp_path):
    path = write_slide(tmp_path / "first.tiff", PIXELS[:128, :128], side=128)
    held, process = cached_pyramid(path), psutil.Process()
    assert cached_pyramid(path) is held
    before = process.num_fds()
    for x in range(80):
        for y in range(2):
            cached_pyramid(path, Box(x, y, 10, 10))
    assert process.num_fds() - before <= 128
    assert cached_pyramid(path) is not held
    assert difference(shown(held), PIXELS[:128, :128]) < 3

    Image.fromarray(PIXELS[:50, :70]).save(path, "JPEG")
    assert cached_pyramid(path).geometry.width == 70
