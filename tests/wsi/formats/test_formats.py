import io

import cv2
import imagecodecs
import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import wsi
from tests.wsi import scanners
from tests.wsi.slides import damage, glass, reference, tissue, write_slide
from tiletrial_core.errors import InputError
from wsi.formats import pages, scanner, stored

PIXELS = tissue(700, 500)
ENCODINGS = {
    "ycbcr.svs": {},
    "rgb.svs": {"compressionargs": {"outcolorspace": "rgb"}, "subsampling": (1, 1)},
    "jpeg2000.svs": {"compression": 33005, "compressionargs": {"codecformat": "j2k", "level": 40}},
    "ycbcr422.tiff": {"subsampling": (2, 1)},
    "deflate.tiff": {"compression": "zlib", "predictor": True},
    "lzw.tiff": {"compression": "lzw"},
    "raw.tiff": {"compression": None, "side": 256},
}


@pytest.fixture(scope="module")
def encoded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("encoded")
    paths = {
        name: write_slide(folder / name, PIXELS, downsamples=(1, 4), **options)
        for name, options in ENCODINGS.items()
    }
    return {
        name: (wsi.open_slide(path), reference(path, -50, -50, 1100, 900))
        for name, path in paths.items()
    }


@pytest.mark.parametrize("name", ENCODINGS)
@given(x=st.integers(-50, 750), y=st.integers(-50, 550), size=st.tuples(*[st.integers(1, 300)] * 2))
def test_the_direct_path_equals_openslide_anywhere(encoded, name, x, y, size):
    slide, expected = encoded[name]
    assert slide.direct
    window = expected[y + 50 :, x + 50 :][: size[1], : size[0]]
    assert np.array_equal(slide.read_region(x, y, *size), window)


@pytest.mark.parametrize("name", ENCODINGS)
def test_the_direct_path_equals_openslide_on_a_coarser_level(encoded, name):
    slide, _ = encoded[name]
    expected = reference(slide.path, 40, 80, 100, 100, level=1)
    assert np.array_equal(slide.read_region(40, 80, 400, 400, 100), expected)


def test_each_stored_tile_is_decoded_once(tmp_path, monkeypatch):
    path = write_slide(tmp_path / "wide.svs", glass(7680, 3840), downsamples=(1, 32))
    stream = wsi.stream_tiles(path, all_tiles=True)
    decode, calls = stored.simplejpeg.decode_jpeg, []
    monkeypatch.setattr(
        stored.simplejpeg, "decode_jpeg", lambda *a, **k: calls.append(1) or decode(*a, **k)
    )
    assert sum(1 for _ in stream) == 30 * 15
    assert len(calls) <= 32 * 16 + 1  # and once for the comparison with OpenSlide


@pytest.mark.parametrize("downsample", [2, 4])
def test_openslide_blurs_no_tile_of_a_level_whose_size_was_rounded(tmp_path, downsample):
    stored_tile = tissue(128, 128)
    level = np.tile(stored_tile, (8, 8, 1))
    side = 1025 * downsample - 1
    with tifffile.TiffWriter(tmp_path / "a.tif") as tiff:
        tiff.write(glass(side, side), **scanners.PAGE)
        tiff.write(level, subfiletype=1, **scanners.PAGE)
    with scanner.open_with_openslide(tmp_path / "a.tif") as slide:
        for step in range(8):
            corner, extent = 128 * step * downsample, 128 * downsample
            tile = slide.read_region(corner, 7 * extent - corner, extent, extent, 128)
            assert np.abs(tile - stored_tile.astype(int)).mean() < 1
            assert cv2.Laplacian(tile, cv2.CV_32F).var() == pytest.approx(
                cv2.Laplacian(stored_tile, cv2.CV_32F).var(), rel=0.02
            )


@pytest.mark.parametrize("step", ["_decoder", "to_rgb"])
def test_a_bug_in_the_direct_path_is_not_hidden_behind_openslide(tmp_path, monkeypatch, step):
    monkeypatch.setattr(pages, step, None)
    with pytest.raises(InputError, match="not callable"):
        wsi.open_slide(write_slide(tmp_path / "slide.svs", PIXELS))


def test_openslide_reads_what_we_would_decode_differently(tmp_path):
    options = {"compression": 33003, "compressionargs": {"codecformat": "j2k"}}
    path = write_slide(tmp_path / "ycbcr2000.svs", PIXELS, **options)
    with wsi.open_slide(path) as slide:
        assert np.array_equal(slide.read_region(9, 9, 400, 300), reference(path, 9, 9, 400, 300))


@pytest.mark.parametrize("vendor", ["leica", "trestle", "ventana", "philips", "mirax"])
def test_scanner_formats_tile_as_openslide_shows_them(tmp_path, vendor):
    path = getattr(scanners, vendor)(tmp_path, tissue(768, 640))
    assert wsi.find_slides(tmp_path) == [path]
    with wsi.open_slide(path) as slide:
        assert (slide.format, slide.mpp) == (vendor, 0.5)
        assert slide.direct == (vendor in ("leica", "philips"))
    tiles = list(wsi.stream_tiles(path))
    assert len(tiles) >= 4
    for tile in tiles:
        expected = reference(path, tile.x, tile.y, 256, 256, background=slide.background)
        assert np.array_equal(tile.pixels, expected)


def test_the_grid_starts_at_the_scanned_area(tmp_path):
    path = scanners.leica(tmp_path, PIXELS)
    tiles = list(wsi.stream_tiles(path))
    assert [(tile.x, tile.y) for tile in tiles] == [(300, 200), (556, 200)]
    assert np.array_equal(tiles[1].pixels, PIXELS[:256, 256:512])
    with wsi.open_slide(path) as slide:
        assert np.array_equal(slide.overview(700), PIXELS)
        assert (slide.read_region(0, 0, 300, 200) == 255).all()


def test_what_is_transparent_takes_the_scanners_background(tmp_path):
    with wsi.open_slide(scanners.mirax(tmp_path, tissue(512, 512))) as slide:
        assert slide.bounds == (128, 128, 384, 384)
        assert (slide.read_region(256, 256, 128, 128) == 240).all()


@pytest.mark.parametrize(
    ("samples", "options"),
    [
        (PIXELS, {"rowsperstrip": 37, "compression": "lzw"}),
        (
            PIXELS,
            {"tile": (128, 128), "compression": "webp", "compressionargs": {"lossless": True}},
        ),
        (PIXELS, {"tile": (128, 128), "compression": "jpeg2000"}),
        (PIXELS.transpose(2, 0, 1), {"planarconfig": "separate", "rowsperstrip": 64}),
        (PIXELS * np.uint16(257), {}),
    ],
    ids=["strips", "webp", "jpeg2000", "planes", "16-bit"],
)
def test_tiffs_beyond_openslide(tmp_path, samples, options):
    tifffile.imwrite(tmp_path / "slide.tif", samples, photometric="rgb", **options)
    with wsi.open_slide(tmp_path / "slide.tif") as slide:
        assert np.array_equal(slide.read_region(100, 90, 600, 410), PIXELS[90:, 100:])


def test_an_ome_tiff_shows_its_pyramid_and_its_scale(tmp_path):
    scale = {
        f"PhysicalSize{axis}{part}": v for axis in "XY" for part, v in (("", 250), ("Unit", "nm"))
    }
    with tifffile.TiffWriter(tmp_path / "slide.ome.tif") as tiff:
        tiff.write(PIXELS, tile=(128, 128), subifds=1, metadata=scale)
        tiff.write(PIXELS[::2, ::2], tile=(128, 128), subfiletype=1)
    with wsi.open_slide(tmp_path / "slide.ome.tif") as slide:
        assert (slide.mpp, slide.mpp_source) == (0.25, "OME metadata")
        assert np.array_equal(slide.read_region(0, 0, 700, 500, (350, 250)), PIXELS[::2, ::2])


@pytest.mark.parametrize(
    ("length", "unit"),
    [(5e-7, "m"), (5e-5, "cm"), (5e3, "Å"), (5e5, "pm"), (0.5, "um"), (0.5 / 25_400, "in")],
)
def test_ome_lengths_in_any_unit(tmp_path, length, unit):
    scale = {"PhysicalSizeX": length, "PhysicalSizeXUnit": unit, "PhysicalSizeY": 0.5}
    tifffile.imwrite(tmp_path / "slide.ome.tif", PIXELS, metadata=scale)
    with wsi.open_slide(tmp_path / "slide.ome.tif") as slide:
        assert slide.mpp == pytest.approx(0.5)


def test_an_ome_length_in_pixels_is_no_scale(tmp_path):
    scale = {f"PhysicalSize{a}{p}": v for a in "XY" for p, v in (("", 1), ("Unit", "pixel"))}
    tifffile.imwrite(tmp_path / "slide.ome.tif", PIXELS, metadata=scale)
    with wsi.open_slide(tmp_path / "slide.ome.tif") as slide:
        assert slide.mpp is None


def test_a_label_stored_as_a_level_is_not_shown(tmp_path):
    path = write_slide(tmp_path / "slide.tif", PIXELS)
    label = {"tile": (128, 128), "subfiletype": 1, "compression": "jpeg", "metadata": None}
    tifffile.imwrite(path, glass(100, 100, (0, 0, 0)), append=True, **label)
    with wsi.open_slide(path) as slide:
        assert len(slide.levels) == 1
        assert slide.overview(50).min() > 50


def test_separate_channels_are_not_taken_for_a_grey_slide(tmp_path):
    path = tmp_path / "channels.ome.tif"
    tifffile.imwrite(path, np.zeros((5, 64, 64), np.uint16), metadata={"axes": "CYX"})
    with pytest.raises(InputError, match="not a brightfield"):
        wsi.open_slide(path)


@pytest.mark.parametrize("mode", ["RGB", "L", "P", "RGBA"])
def test_plain_images_are_chosen_by_content(tmp_path, mode):
    image = Image.fromarray(PIXELS).convert(mode)
    image.save(tmp_path / "misnamed.svs", "PNG")
    with wsi.open_slide(tmp_path / "misnamed.svs") as slide:
        assert (slide.format, slide.mpp) == ("png", None)
        assert np.array_equal(slide.read_region(0, 0, 700, 500), image.convert("RGB"))


def test_transparent_black_becomes_white(tmp_path):
    Image.fromarray(np.array([[[0, 0, 0, 0], [0, 0, 0, 51]]], np.uint8)).save(tmp_path / "a.png")
    with wsi.open_slide(tmp_path / "a.png") as slide:
        assert slide.read_region(0, 0, 2, 1).tolist() == [[[255] * 3, [204] * 3]]


def test_an_image_too_large_to_decode_whole_is_refused_at_once(tmp_path):
    jpeg = bytearray(imagecodecs.jpeg8_encode(glass(8, 8)))
    size = jpeg.index(b"\xff\xc0") + 5
    jpeg[size : size + 4] = (13_200).to_bytes(2) * 2
    (tmp_path / "vast.jpg").write_bytes(jpeg)
    with pytest.raises(InputError, match="tiled TIFF"):
        wsi.open_slide(tmp_path / "vast.jpg")


@pytest.mark.parametrize("direct", [True, False])
def test_a_corrupt_tile_raises_and_its_neighbours_still_read(tmp_path, direct):
    path = write_slide(tmp_path / "slide.svs", PIXELS)
    damage(path, 8)
    with (wsi.open_slide if direct else wsi.formats.scanner.open_with_openslide)(path) as slide:
        assert slide.direct == direct
        with pytest.raises(wsi.UnreadableError, match=r"slide\.svs"):
            slide.read_region(480, 480, 20, 20)
        assert np.array_equal(slide.read_region(0, 0, 99, 99), reference(path, 0, 0, 99, 99))


@pytest.mark.parametrize("kind", ["TIFF", "PNG", "JPEG"])
@pytest.mark.parametrize("share", [0, 0.001, 0.5])
def test_a_file_cut_short_gives_a_message_and_no_pixels(tmp_path, kind, share):
    whole = io.BytesIO()
    Image.fromarray(PIXELS).save(whole, kind)
    (tmp_path / "short").write_bytes(whole.getvalue()[: int(whole.tell() * share)])
    with pytest.raises(InputError, match="short"):
        wsi.open_slide(tmp_path / "short").read_region(0, 0, 700, 500)
