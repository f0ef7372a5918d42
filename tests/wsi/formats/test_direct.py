"""Scanners' JPEG formats are decoded by tiletrial, to exactly the pixels that OpenSlide shows."""

from functools import partial

import cv2
import numpy as np
import pytest
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st

import wsi
from tests.wsi import jpeg_scanners
from tests.wsi.jpeg_scanners import Repeated
from tests.wsi.slides import reference, tissue, write_slide
from wsi.formats import scanner

PIXELS = tissue(1280, 832)
GAPS = frozenset({(0, 0), (2, 1)})
COMPLETE = [
    Repeated(cv2.resize(PIXELS, size, interpolation=cv2.INTER_AREA), *size)
    for size in ((1280, 832), (320, 208))
]
SPARSE = [level._replace(gaps=GAPS) for level in COMPLETE]
FORMATS = {
    "sparse TIFF": partial(jpeg_scanners.sparse, levels=SPARSE),
    "Philips": partial(jpeg_scanners.philips, levels=SPARSE),
    "DICOM": partial(jpeg_scanners.dicom, levels=COMPLETE),
    "sparse DICOM": partial(jpeg_scanners.dicom, levels=SPARSE),
    "Leica": partial(jpeg_scanners.leica, levels=COMPLETE),
    "Leica in overlapping regions": partial(
        jpeg_scanners.leica, levels=COMPLETE, corners=((301, 203), (1402, 77), (50, 1500))
    ),
    "NDPI": partial(jpeg_scanners.hamamatsu, levels=COMPLETE),
    "NDPI with halved colour": partial(jpeg_scanners.hamamatsu, levels=COMPLETE, subsampling="422"),
}


def shown(slide):
    """Each level as OpenSlide shows it."""
    return [
        reference(slide.path, 0, 0, level.width, level.height, number)
        for number, level in enumerate(slide.levels)
    ]


@pytest.fixture(scope="module", params=FORMATS)
def opened(request, tmp_path_factory):
    with wsi.open_slide(FORMATS[request.param](tmp_path_factory.mktemp("scanner"))) as slide:
        yield slide, shown(slide)


def test_every_level_is_read_without_openslide(opened, monkeypatch):
    slide, expected = opened
    monkeypatch.setattr(scanner.OpenSlide, "read_region", None)

    assert (slide.why_not_direct, slide.mpp) == ("", 0.5)
    assert len(slide.levels) >= 2
    for level, pixels in zip(slide.levels, expected, strict=True):
        assert np.array_equal(level.read(0, 0, level.width, level.height), pixels)


@settings(max_examples=20)
@given(x=st.integers(0, 1200), y=st.integers(0, 800), size=st.tuples(*[st.integers(1, 600)] * 2))
def test_any_region_equals_openslides(opened, x, y, size):
    slide, expected = opened
    window = expected[0][y:, x:][: size[1], : size[0]]

    assert np.array_equal(slide.read_region(x, y, *window.shape[1::-1]), window)


def test_a_real_ndpi_equals_openslide_on_stored_and_derived_levels(shared_data, monkeypatch):
    with wsi.open_slide(shared_data / "slides/test3-TRITC 2 (560).ndpi") as slide:
        expected = shown(slide)
        monkeypatch.setattr(scanner.OpenSlide, "read_region", None)
        for level, pixels in zip(slide.levels, expected, strict=True):
            assert np.array_equal(level.read(0, 0, level.width, level.height), pixels)


def test_a_wrong_table_of_strips_is_damage(tmp_path):
    path = jpeg_scanners.hamamatsu(tmp_path, COMPLETE)
    content = bytearray(path.read_bytes())
    table = content.index(b"\xff\xd9") + 2
    content[table + 4 * 100] ^= 4
    path.write_bytes(content)

    with wsi.open_slide(path) as slide, pytest.raises(wsi.UnreadableError):
        slide.read_region(0, 0, 1280, 832)


def test_an_aperio_level_with_gaps_is_filled_from_the_finer_one(tmp_path):
    path = write_slide(tmp_path / "a.svs", PIXELS, downsamples=(1, 4))
    with tifffile.TiffFile(path, mode="r+") as tiff:
        lengths = tiff.pages[1].tags["TileByteCounts"]
        lengths.overwrite((0, *lengths.value[1:]))

    with wsi.open_slide(path) as slide:
        assert [level.direct for level in slide.levels] == [True, False]
        assert slide.levels[1].read(0, 0, 200, 200).mean() < 200
