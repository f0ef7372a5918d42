"""Each public file gives the result that its description states."""

import shutil

import numpy as np
import pytest
import tifffile
from PIL import Image

import wsi
from tests.wsi.slides import cases, cells, contents, picture, reference
from tiletrial_core.cases import read_cases
from tiletrial_core.errors import InputError
from wsi.annotations.regions import Frame

CMU, TCGA = "CMU-1-Small-Region.svs", "TCGA-CR-7395-01A-01-TS1.svs"


@pytest.fixture(scope="module")
def slides(shared_data):
    return shared_data / "slides"


def test_the_command_writes_exact_tiles_of_the_tissue(slides, tiletrial, tmp_path):
    done = tiletrial("tile", slides / CMU, "-o", tmp_path)
    assert done.stderr == ""
    rows = cases(tmp_path)
    assert 27 <= len(rows) <= 38  # about a third of 8 × 11
    corners = [(int(row["x"]), int(row["y"])) for row in rows]
    assert {(0, 1024), (256, 1024)} <= set(corners)  # the thin strip
    for row, (x, y) in zip(rows, corners, strict=True):
        assert np.array_equal(picture(tmp_path, row), reference(slides / CMU, x, y, 256, 256))
    table = read_cases(tmp_path)
    assert set(table["source"]) == {str(slides / CMU)}
    assert set(table["mpp"]) == {0.499}
    assert "CMU-1-Small-Region_x256_y1024" in set(table["case"])
    assert Image.open(tmp_path / "overviews/CMU-1-Small-Region.jpg").height > 700
    for content in contents(tmp_path).values():
        assert b"ScanScope" not in content
        assert b"Aperio Image" not in content


@pytest.mark.parametrize(
    ("name", "direct", "count"),
    [
        (CMU, True, 8 * 11),
        ("CMU-1-Small-Region.jpeg.tiff", True, 8 * 11),
        (TCGA, True, 17 * 13),
        ("tumor_001aaf.tif", True, 12 * 28),
        ("camelyon-dicom/multiframe_camelyon_challenge_image.dcm", True, 4 * 2),
    ],
)
def test_all_tiles_equal_openslides(slides, name, direct, count):
    with wsi.open_slide(slides / name) as slide:
        assert slide.direct == direct
        whole = reference(slide.path, 0, 0, *slide.dimensions)
    tiles = list(wsi.stream_tiles(slides / name, all_tiles=True))
    assert len(tiles) == count
    assert all(np.array_equal(t.pixels, whole[t.y :, t.x :][:256, :256]) for t in tiles)


@pytest.mark.parametrize(
    ("name", "problem"), [("CMU-1-Small-Region.jpeg.tiff", "claims 0.00499"), (TCGA, "no scale")]
)
def test_a_missing_or_absurd_scale_is_asked_for(slides, tiletrial, tmp_path, name, problem):
    done = tiletrial("tile", slides / name, "-o", tmp_path / "out", "--mpp", 1, status=2)
    assert problem in done.stderr
    assert "--slide-mpp" in done.stderr
    assert not (tmp_path / "out").exists()


def test_a_downsample_of_2_000506_is_2(slides):
    (tile,) = wsi.stream_tiles(slides / TCGA, slide_mpp=0.5, mpp=1, per_slide=1)
    assert (tile.extent, tile.mpp) == (512, 1)
    stored = reference(slides / TCGA, 0, 0, 2221, 1783, level=1)
    assert np.array_equal(tile.pixels, stored[tile.y // 2 :, tile.x // 2 :][:256, :256])


def test_icc_conversion_is_recorded_for_each_slide(slides, tmp_path):
    both = [slides / TCGA, slides / CMU]
    wsi.tile(both, tmp_path, icc=True, per_slide=1, workers=1, mixed_scales=True)
    assert [row["colour"] for row in cases(tmp_path)] == ["as scanned", "srgb"]


def test_crosses_and_the_coverslip_edge_are_not_tissue_and_fat_is(slides):
    kept = cells(wsi.stream_tiles(slides / "tumor_001aaf.tif", size=128, min_tissue=0.1))
    assert all(13 <= row <= 40 for _, row in kept)
    assert {(12, 29), (16, 25), (9, 34)} <= kept


def test_fluorescence_is_said_not_to_be_brightfield(slides, tiletrial, tmp_path):
    done = tiletrial("tile", slides / "test3-TRITC 2 (560).ndpi", "-o", tmp_path)
    assert "not a brightfield" in done.stderr
    assert cases(tmp_path) == []


def test_a_series_counts_once_and_zero_tiles_are_explained(slides):
    described = wsi.info(slides / "tiny", workers=1)
    names = wsi.slide_names([slide.path for slide in described])
    assert sorted(names) == ["boxes", "boxes-dicom", "sm_image", "small"]
    assert all("smaller than one tile" in slide.warnings[0] for slide in described)
    assert len(wsi.find_slides((slides / "tiny/boxes-dicom").iterdir())) == 1
    assert wsi.open_slide(slides / "tiny/boxes-dicom").dimensions == (16, 16)


def test_two_series_in_one_folder_are_two_slides_whatever_their_endings(slides, tmp_path):
    for number, file in enumerate((slides / "tiny").rglob("*.dcm")):
        shutil.copy(file, tmp_path / f"IM{number}")
    assert len(wsi.find_slides(tmp_path)) == 2


@pytest.mark.parametrize(
    ("name", "mpp", "difference"),
    [("CMU-1-Small-Region.webp.tiff", None, 12), ("dicom-ybr-full", 0.499, 4)],
)
def test_files_that_openslide_refuses_show_the_same_tissue(slides, name, mpp, difference):
    tiles = list(wsi.stream_tiles(slides / "beyond-openslide" / name))
    whole = reference(slides / CMU, 0, 0, 2220, 2967).astype(int)
    assert 27 <= len(tiles) <= 38
    assert tiles[0].mpp == mpp
    errors = [np.abs(t.pixels - whole[t.y :, t.x :][:256, :256]).mean() for t in tiles]
    assert np.mean(errors) < difference


def test_the_ome_tiff_tiles(slides):
    path = slides / "beyond-openslide/XYC-jpeg-pyramid.ome.tiff"
    tiles = list(wsi.stream_tiles(path))
    assert len(tiles) == 4
    assert np.array_equal(tiles[3].pixels, tifffile.imread(path)[256:, 256:])


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("unopenable.tiff", "compression (52479) is unknown"),
        ("unreadable.svs", "damaged image data"),
        ("broken-html.svs", "no slide or image format"),
    ],
)
def test_a_damaged_file_is_named_with_the_cause(slides, tiletrial, tmp_path, name, cause):
    done = tiletrial("tile", slides / "damaged" / name, "-o", tmp_path, "--size", 8, status=2)
    (message,) = done.stderr.splitlines()
    assert name in message
    assert cause in message
    assert not list(tmp_path.rglob("*.png"))
    with pytest.raises(InputError, match=name):
        list(wsi.stream_tiles(slides / "damaged" / name))


@pytest.mark.parametrize(("name", "least"), [("tcga-green-pen", 0.65), ("wsi-blue-pen", 0.4)])
def test_ink_is_not_tissue(slides, name, least):
    stream = wsi.stream_tiles(slides / f"pen-marks/{name}.png", size=16)
    assert len(stream) > least * len(stream.grid)
    for tile in stream:
        inked = tile.pixels[..., 1].astype(int) - tile.pixels[..., 0] > 20
        assert inked.mean() < 0.1


def test_info_foretells_the_tiles_and_their_size(slides, tiletrial, tmp_path):
    shown = tiletrial("info", slides / CMU, slides / TCGA).stdout
    assert "0.499 µm per pixel, from the aperio header" in shown
    assert "2,221 × 1,783 pixels, downsample 2" in shown
    assert "8 × 11 tiles" in shown
    (foretold,) = wsi.info(slides / TCGA, workers=1)
    assert foretold.tiles == wsi.tile(slides / TCGA, tmp_path, workers=1).tiles
    written = sum(file.stat().st_size for file in tmp_path.rglob("*.png"))
    assert foretold.disk_bytes == pytest.approx(written, rel=0.1)


def test_epidermis_has_more_nuclei_than_dermis(slides):
    nuclei = {(t.x, t.y): t.nuclei for t in wsi.stream_tiles(slides / CMU)}
    assert nuclei[1024, 1024] > 2 * nuclei[1280, 2304] > 0


@pytest.mark.parametrize(
    ("name", "labels"),
    [
        ("asap/CMU-1_classification.xml", {"malignant": 2}),
        ("asap/CMU-1_detection.xml", {"malignant": 22}),
        ("asap/asap-pointset.xml", {}),
        ("halo/halo-minimal.xml", {"Layer 1": 1, "Tumor": 1}),
        ("imagescope/CCB010352HE.xml", {""}),
        ("imagescope/TCGA-EJ-5518-01Z-00-DX1.xml", {"CaP", ""}),
        ("imagescope/named-layers.xml", {"BALT hyperplasia", "airspace enlargment"}),
        ("ndpa/handwritten-mixed.ndpa", {"Tumor": 1}),
        ("qupath/ellipse-and-points.geojson", {"": 2}),
        ("qupath/holed.geojson", {"": 1}),
        ("qupath/list-object_type.geojson", {"": 3}),
        ("qupath/new-classified-cells.geojson", {"Other": 2}),
        ("qupath/old-list-colorRGB-cells.json", {"Entire cell": 2, "Nucleus": 2}),
        ("qupath/old-single-feature-brush.json", {"": 1}),
    ],
)
def test_annotation_files_load(shared_data, name, labels):
    regions = wsi.read_regions(shared_data / "annotations" / name, Frame(mpp=0.5))
    found = [region.label for region in regions]
    assert set(found) == set(labels)
    assert isinstance(labels, set) or {label: found.count(label) for label in found} == labels
    assert all(region.shape.is_valid and region.shape.area > 0 for region in regions)


def test_imagescope_areas_agree_with_those_that_it_recorded(shared_data):
    first = wsi.read_regions(shared_data / "annotations/imagescope/CCB010352HE.xml")[0]
    assert first.shape.area == pytest.approx(127_651_877.1, rel=0.001)
    (holed,) = wsi.read_regions(shared_data / "annotations/qupath/holed.geojson")
    assert holed.shape.area < 0.95 * holed.shape.envelope.area
