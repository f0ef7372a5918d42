import json
from contextlib import suppress

import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

import wsi
from tests.wsi import scanners
from tests.wsi.slides import feature, square, tissue, write_geojson, write_slide
from tiletrial_core.errors import InputError
from wsi.annotations.regions import Frame, polygon
from wsi.overlays import read_overlay
from wsi.tiling.labels import _coverage


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("labels")


@pytest.fixture(scope="module")
def labels(folder):
    """The labels of a row of six tiles of 100 pixels, with `.` for none."""
    slide = write_slide(folder / "slide.svs", tissue(600, 100))

    def label(*drawn, **options):
        path = folder / "regions"
        path.write_text(drawn[0]) if drawn and isinstance(drawn[0], str) else write_geojson(
            path, *drawn
        )
        tiles = wsi.stream_tiles(slide, annotations=path, size=100, **options)
        return " ".join(tile.label or "." for tile in tiles)

    return label


def band(label, left, right, **properties):
    return feature(label, square(left, 0, right, 100), **properties)


def test_a_border_tile_needs_half_of_its_area_in_the_class(labels):
    assert labels(band("a", 40, 240)) == "a a . . . ."
    assert labels(band("a", 40, 240), min_label=0.3) == "a a a . . ."
    assert labels(band("a", 40, 300), min_label=1) == ". a a . . ."


def test_only_tiles_clear_of_all_regions_are_unannotated(labels):
    assert labels(band("a", 0, 110), band("b", 400, 500), unannotated="n") == "a . n n b n"


def test_a_file_whose_regions_mostly_miss_the_slide_labels_nothing(labels):
    drawn = band("a", 0, 100), band("a", 700, 800)
    assert labels(*drawn, unannotated="n") == "a n n n n n"
    assert labels(*drawn, band("a", 900, 999), unannotated="n") == ". . . . . ."


def test_a_tie_stays_unlabelled(labels):
    assert labels(band("a", 0, 150), band("b", 150, 300)) == "a . b . . ."


def test_the_smaller_of_overlapping_regions_wins_in_any_order(labels):
    drawn = band("outer", 0, 500), band("inner", 100, 270)
    assert labels(*drawn) == labels(*drawn[::-1]) == "outer inner inner outer outer ."


def test_regions_of_one_class_add_up_and_count_once(labels):
    assert labels(band("a", 0, 30), band("A", 60, 90), *[band("a", 100, 130)] * 2) == "a . . . . ."


def test_a_region_without_a_class_is_region_and_yields_to_any_class(labels):
    assert labels(band("", 100, 300), band("a", 200, 600)) == ". region a a a a"


def test_holes_are_outside(labels):
    holed = feature("a", square(-9, -9, 609, 109), square(200, 0, 400, 100))
    assert labels(holed, unannotated="n") == "a a n n a a"


def test_classes_are_renamed_merged_and_dropped(labels):
    drawn = band("Tumor", 0, 400), band("in situ", 400, 500), band("Ignore*", 100, 200)
    rename = {"tumor": "scc", "In-Situ": "scc", "Ignore*": ""}
    assert labels(*drawn, rename=rename, unannotated="n") == "scc . scc scc scc n"


def test_cells_do_not_riddle_the_annotation_around_them(labels):
    cell = band("lymphocyte", 0, 100, objectType="cell")
    assert labels(band("a", 0, 200), cell) == "a a . . . ."
    assert labels(cell) == "lymphocyte . . . . ."


def test_a_polygon_that_crosses_itself_keeps_both_halves(labels):
    bow_tie = feature("a", [[0, 0], [600, 100], [600, 0], [0, 100]])
    assert labels(bow_tie) == "a a . . a a"


def test_regions_drawn_on_another_slide_label_nothing(labels):
    assert labels(band("a", 9000, 9900), unannotated="n") == ". . . . . ."


def test_a_sample_per_class(labels):
    assert sorted(labels(band("a", 0, 400), band("b", 400, 500), per_class=2)) == sorted("a a b .")


def layer(name, *regions, attributes=""):
    parts = "".join(
        f"<Region {settings}><Vertices>"
        + "".join(f'<Vertex X="{x}" Y="{y}"/>' for x, y in vertices)
        + "</Vertices></Region>"
        for settings, vertices in regions
    )
    return (
        f'<Annotations><Annotation Name="{name}"><Attributes>{attributes}</Attributes>'
        f"<Regions>{parts}</Regions></Annotation></Annotations>"
    )


def test_imagescope_negative_regions_cut_holes_and_spare_islands(labels):
    drawn = layer(
        "a",
        ('Type="1"', square(0, 0, 600, 100)),
        ('Type="0" NegativeROA="1"', square(100, 0, 400, 100)),
        ('Type="0"', square(200, 0, 300, 100)),
        ('Type="4"', [(100, 0), (200, 100)]),
    )
    assert labels(drawn) == "a . a . a a"


def test_imagescope_ellipses_and_the_places_where_a_class_is_kept(labels):
    oval = [(0, 0), (600, 100)]
    described = '<Attribute Name="Description" Value="a"/>'
    assert (
        labels(layer("", ('Type="2"', oval), attributes=described), min_label=0.8) == ". a a a a ."
    )
    assert labels(layer("", ('Type="2" Text="b"', oval)), min_label=0.9) == ". . b b . ."


def test_halo_rectangles_have_two_corners(labels):
    drawn = layer("a", ('Type="Rectangle"', [(300, 100), (100, 0)])).replace("<Vertex", "<V")
    assert labels(drawn) == ". a a . . ."


def test_asap_orders_its_vertices_and_may_write_decimal_commas(labels):
    corners = [(0, "99,5", 0), (2, 300, 100), (1, 300, 0), (3, "99,5", 100)]
    vertices = "".join(f'<Coordinate Order="{n}" X="{x}" Y="{y}"/>' for n, x, y in corners)
    drawn = (
        '<ASAP_Annotations><Annotations><Annotation Type="Polygon" PartOfGroup="None">'
        f"<Coordinates>{vertices}</Coordinates></Annotation></Annotations></ASAP_Annotations>"
    )
    assert labels(drawn) == ". region region . . ."


NDPA_CIRCLE = (
    '<annotations><ndpviewstate><title>a</title><annotation type="circle">'
    "<x>75000</x><y>0</y><radius>25000</radius></annotation></ndpviewstate></annotations>"
)


def test_ndpa_measures_nanometres_from_the_centre_of_the_glass(labels, tmp_path):
    assert labels(NDPA_CIRCLE) == ". . . . a ."
    (tmp_path / "a.ndpa").write_text(NDPA_CIRCLE)
    frame = Frame(dimensions=(600, 100), mpp=(0.25, 0.5), centre_offset_nm=(100_000, -5_000))
    (circle,) = wsi.read_regions(tmp_path / "a.ndpa", frame)
    assert circle.shape.bounds == pytest.approx((100, 10, 300, 110))
    with pytest.raises(InputError, match="--slide-mpp"):
        wsi.read_regions(tmp_path / "a.ndpa")


def test_on_leica_qupath_measures_from_the_scanned_area_and_imagescope_may_be_turned(tmp_path):
    slide = scanners.leica(tmp_path, tissue(300, 100))
    write_geojson(tmp_path / "a.geojson", band("a", 100, 200))
    (tmp_path / "a.xml").write_text(layer("a", ("", square(400, 200, 500, 300))))
    for name, stated in (("a.geojson", {}), ("a.xml", {"annotation_origin": "level-0"})):
        tiles = wsi.stream_tiles(slide, annotations=tmp_path / name, size=100, **stated)
        assert [tile.x for tile in tiles if tile.label] == [400]
    with pytest.raises(InputError, match=r"turned by 90°.*--annotation-origin"):
        wsi.stream_tiles(slide, annotations=tmp_path / "a.xml", size=100)
    with wsi.open_slide(slide) as opened, pytest.raises(InputError, match="turned by 90°"):
        read_overlay(tmp_path / "a.xml", opened)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "is empty"),
        ('{"features": [', "line 1"),
        ("[" * 100_000, "decoding a JSON array"),
        ('{"settings": 1}', "feature 1"),
        (json.dumps([band("a", 0, 1), band("a", 0, float("nan"))]), "feature 2"),
        ("<Annotations><Annotation>", "line 1"),
        ("<html/>", "<html>"),
        (layer("a", ("", [(0, "north")])), "region 1 of layer 'a'"),
        ('<!DOCTYPE a [<!ENTITY b "c">]><Annotations/>', "Entities"),
    ],
    ids=range(9),
)
def test_a_bad_file_is_named_with_the_place(tmp_path, text, cause):
    (tmp_path / "bad.xml").write_text(text)
    with pytest.raises(InputError, match=r"bad\.xml") as raised:
        wsi.read_regions(tmp_path / "bad.xml")
    assert cause in str(raised.value)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_as_windows_saves_them(tmp_path, encoding):
    for text in (json.dumps(band("é", 0, 1)), layer("é", ("", square(0, 0, 1, 1)))):
        (tmp_path / "regions").write_text(text, encoding=encoding)
        assert wsi.read_regions(tmp_path / "regions")[0].label == "é"


WORDS = st.sampled_from(
    [
        *("type", "geometry", "coordinates", "features", "properties", "geometries", "id"),
        *("classification", "name", "names", "Polygon", "MultiPolygon", "GeometryCollection"),
    ]
)
JUNK = st.recursive(
    st.none() | st.floats() | st.integers() | WORDS,
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(WORDS, inner, max_size=3),
    max_leaves=12,
)


@given(JUNK, JUNK, JUNK)
def test_any_json_gives_regions_or_a_message(folder, document, rings, label):
    for candidate in (document, feature("a", rings), feature(label, square(0, 0, 1, 1))):
        (folder / "junk").write_text(json.dumps(candidate))
        with suppress(InputError):
            assert all(region.shape.is_valid for region in wsi.read_regions(folder / "junk"))


@given(st.integers(0, 400), st.integers(0, 12), st.text('<>/"=09.eX- ', max_size=4))
def test_any_slip_in_xml_gives_regions_or_a_message(folder, place, length, slip):
    for text in (layer("a", ('Type="2"', square(0, 0, 9, 9))), NDPA_CIRCLE):
        cut = place % len(text)
        (folder / "junk").write_text(text[:cut] + slip + text[cut + length :])
        with suppress(InputError):
            regions = wsi.read_regions(folder / "junk", Frame(mpp=1))
            assert all(region.shape.is_valid for region in regions)


OUTLINES = st.lists(st.tuples(st.integers(-5, 45), st.integers(-5, 25)), min_size=3, max_size=7)


@given(st.lists(OUTLINES, min_size=1, max_size=5))
def test_coverage_agrees_with_painting_one_region_over_another(outlines):
    shapes = np.array([polygon(np.array(outline, float)) for outline in outlines])
    squares = shapely.box([0, 10, 20], 0, [20, 30, 40], 20)
    square_of, shape_of, areas = _coverage(squares, shapes, np.arange(len(shapes)))
    found = np.zeros((3, len(shapes)))
    np.add.at(found, (square_of, shape_of), areas)
    for number, shape in enumerate(shapes):
        visible = shape.difference(shapely.union_all(shapes[:number]))
        expected = shapely.area(shapely.intersection(squares, visible))
        assert found[:, number] == pytest.approx(expected, abs=1e-6)


def test_a_file_without_areas_turns_nothing_into_the_unannotated_class(labels):
    assert labels(unannotated="n") == ". . . . . ."


def test_an_outline_drawn_as_a_line_is_an_area(labels):
    def line(*vertices):
        return band("a", 0, 1) | {"geometry": {"type": "LineString", "coordinates": vertices}}

    assert labels(line((0, 0), (200, 0), (200, 100), (0, 100), (0, 9))) == "a a . . . ."
    assert labels(line((0, 0), (200, 0), (200, 100), (0, 100))) == ". . . . . ."


def test_qupaths_starred_classes_are_no_labels(labels):
    drawn = band("a", 0, 300), band("Ignore*", 100, 200)
    assert labels(*drawn, unannotated="n") == "a . a n n n"
    assert labels(*drawn, rename={"Ignore*": "fold"}) == "a fold a . . ."
