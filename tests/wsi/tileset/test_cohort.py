"""Whole cohorts through the command: names, scales, sheets, damage and the report."""

import os
import shutil
import sys

import numpy as np
import pandas as pd
import pytest
import tifffile
from PIL import Image

import wsi
from tests.wsi.slides import (
    cases,
    contents,
    damage,
    feature,
    glass,
    picture,
    square,
    tissue,
    write_geojson,
    write_slide,
)
from tiletrial_core.cases import read_cases
from tiletrial_core.errors import InputError
from wsi.matching import match
from wsi.options import parse_filters
from wsi.sheet import read_slide_sheet
from wsi.tileset.overview import _class_colours


@pytest.fixture
def cohort(tmp_path):
    """Two slides of two tiles each."""
    for seed, name in enumerate(("007", "b")):
        write_slide(tmp_path / f"slides/{name}.svs", tissue(512, 256, seed), side=256)
    return tmp_path / "slides"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def column(folder, name):
    return {row["slide"]: row[name] for row in cases(folder)}


def test_bad_input_gives_one_message_and_destroys_nothing(tiletrial, cohort, out, tmp_path):
    (tmp_path / "notes.svs").write_text("no slide")
    (tmp_path / "sheet.csv").write_text("number,patient\n007,p\n")
    before = contents(tmp_path)
    for arguments, words in [
        ([tmp_path / "missing.svs", "-o", out], "missing.svs: no such file"),
        ([tmp_path / "notes.svs", "-o", out], "notes.svs cannot be opened"),
        ([cohort, "-o", out, "--sheet", tmp_path / "sheet.csv"], "no column 'slide'"),
        ([cohort, "-o", tmp_path], "did not write it"),
        ([cohort, "-o", out, "--annotations", cohort], "such as 007.geojson"),
        ([cohort, "-o", out, "--unannotated", "normal"], "Add --annotations"),
        ([cohort, "-o", out, "--rename", "tumour"], "OLD=NEW"),
    ]:
        (message,) = tiletrial("tile", *arguments, status=2).stderr.splitlines()
        assert words in message
    assert contents(tmp_path) == before


def test_odd_names_work_and_namesakes_do_not_collide(tiletrial, tmp_path, out):
    names = [
        "a.1 b.svs",
        "a.2 b.svs",
        "口腔 é[1].svs",
        "=1+1.svs",
        "x/S.svs",
        "y/s.svs",
        "t.svs",
        "t.tif",
    ]
    for seed, name in enumerate(names):
        write_slide(tmp_path / "in" / name, tissue(256, 256, seed), compression="zlib")
    tiletrial("tile", tmp_path / "in", tmp_path / "in/t.svs", "-o", out)
    table = read_cases(out).set_index("source")
    assert set(table["slide"]) == {
        "a.1 b",
        "a.2 b",
        "口腔 é[1]",
        "=1+1",
        "x_S",
        "y_s",
        "t.svs",
        "t.tif",
    }
    for seed, name in enumerate(names):
        image = table.loc[str(tmp_path / "in" / name), "image"]
        assert np.array_equal(Image.open(image), tissue(256, 256, seed))
    assert "\n'=1+1_x0_y0," in (out / "cases.csv").read_text()


def test_a_slide_keeps_its_name_when_a_namesake_arrives(tiletrial, cohort, out):
    tiletrial("tile", cohort, "-o", out)
    before = cases(out)
    write_slide(cohort / "later/b.svs", tissue(256, 256))
    tiletrial("tile", cohort, "-o", out)
    assert cases(out)[:4] == before
    assert cases(out)[4]["case"] == "later_b_x0_y0"


def test_output_inside_the_slide_folder_is_not_tiled_again(tiletrial, cohort):
    for _ in range(2):
        assert "4 tiles from 2 of 2" in tiletrial("tile", cohort, "-o", cohort / "tiles").stdout


def test_scales_are_never_mixed_in_silence(tiletrial, cohort, out, tmp_path):
    write_slide(cohort / "fine.svs", tissue(512, 512), mpp=0.25)
    assert "Give --mpp 0.5" in tiletrial("tile", cohort, "-o", out, status=2).stderr
    assert (
        "differ in scale"
        in tiletrial("tile", cohort, "-o", tmp_path / "m", "--mixed-scales").stderr
    )
    write_slide(cohort / "bare.svs", tissue(256, 256), mpp=None)
    assert (
        "bare.svs states no scale"
        in tiletrial("tile", cohort, "-o", out, "--mpp", 0.5, status=2).stderr
    )
    tiletrial("tile", cohort, "-o", out, "--mpp", 0.5, "--slide-mpp", 1)
    assert column(out, "extent") == {"007": "256", "b": "256", "fine": "512", "bare": "128"}
    assert set(column(out, "mpp").values()) == {"0.5"}


def test_a_slide_of_unknown_scale_joins_others_only_on_the_users_word(cohort, out, tmp_path):
    bare = write_slide(cohort / "bare.svs", tissue(256, 256), mpp=None)

    with pytest.raises(InputError, match=r"bare\.svs states no scale.*--mixed-scales"):
        wsi.tile(cohort, out, workers=1)
    assert not out.exists()
    for options, scale in (({"mixed_scales": True}, ""), ({"slide_mpp": 0.5}, "0.5")):
        wsi.tile(cohort, out, overwrite=True, workers=1, **options)
        assert column(out, "mpp") == {"007": "0.5", "b": "0.5", "bare": scale}
    assert wsi.tile(bare, tmp_path / "alone", workers=1).tiles == 1


def test_a_misnamed_tissue_mask_is_not_replaced_by_detection(cohort, out):
    for name in ("007_mask.png", "bb_mask.png"):
        Image.fromarray(np.array([[0, 255]], np.uint8)).save(cohort / name)

    with pytest.raises(InputError, match=r"no file for 1 slide \(b\).*bb_mask\.png"):
        wsi.tile(cohort, out, masks=cohort, workers=1)


def test_damage_is_named_and_the_rest_go_on(tiletrial, cohort, out):
    damage(cohort / "b.svs", 1)
    (cohort / "page.svs").write_text("<html>404</html>")
    done = tiletrial("tile", cohort, "-o", out, status=1)
    assert "b.svs: damaged image data at x 256, y 0" in done.stderr
    assert "page.svs cannot be opened" in done.stderr
    assert [row["case"] for row in cases(out)] == ["007_x0_y0", "007_x256_y0", "b_x0_y0"]
    assert len(list(out.rglob("*.png"))) == 3
    assert [row["damaged"] for row in cases(out, "slides.csv")] == ["0", "1", "0"]
    assert "page.svs cannot be opened" in (out / "report.html").read_text()


def test_damage_that_the_overview_does_not_show_is_found_too(tiletrial, tmp_path, out):
    path = write_slide(tmp_path / "a.svs", tissue(2048, 1024), downsamples=(1, 2), side=256)
    damage(path, 9)
    assert "x 256, y 256" in tiletrial("tile", path, "-o", out, status=1).stderr
    assert len(cases(out)) == len(list(out.rglob("*.png"))) == 31


def test_a_slide_that_crashes_its_worker_fails_alone(tiletrial, cohort, out, tmp_path):
    # Python runs this as it starts, so the workers that replace dead ones have it too.
    (tmp_path / "sitecustomize.py").write_text(
        "import os\nos.environ['OPENBLAS_NUM_THREADS'] = '1'\n"
        "from wsi.tileset import steps\nreal = steps.plan_slide\n"
        "steps.plan_slide = lambda s, *a: os._exit(9) if s.path.stem == 'b' else real(s, *a)\n"
    )
    paths = os.pathsep.join([str(tmp_path), *sys.path])
    done = tiletrial("tile", cohort, "-o", out, status=1, env=os.environ | {"PYTHONPATH": paths})
    assert "b.svs: its worker crashed" in done.stderr
    assert set(column(out, "slide")) == {"007"}


def test_a_renamed_class_may_hold_an_equals_sign(tiletrial, out, tmp_path):
    write_slide(tmp_path / "a.svs", tissue(256, 256))
    write_geojson(tmp_path / "a.geojson", feature("grade>=2", square(0, 0, 256, 256)))
    options = ["--annotations", tmp_path / "a.geojson", "--rename", "grade>=2=scc"]
    tiletrial("tile", tmp_path / "a.svs", "-o", out, *options)
    assert [row["label"] for row in cases(out)] == ["scc"]


def test_annotations_and_masks_are_matched_by_name(tiletrial, cohort, out, tmp_path):
    write_slide(cohort / "c.svs", tissue(256, 256))
    write_geojson(tmp_path / "drawn/B.svs.geojson", feature("Tumor", square(0, 0, 256, 256)))
    (tmp_path / "drawn/c.xml").write_text("<Annotations>")
    Image.fromarray(np.array([[0, 255]], np.uint8)).save(cohort / "007_mask.png")
    options = ["--annotations", tmp_path / "drawn", "--masks", cohort, "--unannotated", "normal"]
    done = tiletrial("tile", cohort, "-o", out, *options, "--rename", "Tumor=scc", status=1)
    assert [(row["case"], row["label"], row["label_fraction"]) for row in cases(out)] == [
        ("007_x256_y0", "", "0.0"),
        ("b_x0_y0", "scc", "1.0"),
        ("b_x256_y0", "normal", "0.0"),
    ]
    assert "007: no file in" in done.stderr
    assert "c.xml cannot be read as annotations" in done.stderr


def test_among_namesakes_the_folders_decide_or_it_is_an_error(tmp_path):
    slides = {"x_s": tmp_path / "x/s.svs", "y_s": tmp_path / "y/s.svs"}
    assert match(slides, {"one": tmp_path / "drawn/y/s"}, "files") == {"y_s": "one"}
    with pytest.raises(InputError, match="Name it x_s or y_s"):
        match(slides, {"one": tmp_path / "drawn/s"}, "files")
    with pytest.raises(InputError, match="two files"):
        match(slides, {"one": tmp_path / "x_s", "two": tmp_path / "X S"}, "files")


@pytest.mark.parametrize("kind", ["csv", "xlsx", "frame"])
def test_a_slide_sheet_adds_patient_label_scale_and_subgroups(cohort, out, tmp_path, kind):
    frame = pd.DataFrame(
        {
            "File name": ["007", "D:\\scans\\B.SVS", "elsewhere"],
            "Patient ID": ["01", "02", "03"],
            "Label": ["normal", "scc", ""],
            "MPP": [None, 0.25, None],
            "site": ["tongue", "-lip", ""],
            "source": ["Oslo", "Kyoto", ""],
        }
    )
    frame.to_csv(tmp_path / "sheet.csv", sep=";", decimal=",", index=False)
    frame.to_excel(tmp_path / "sheet.xlsx", index=False)
    write_geojson(tmp_path / "b.geojson", feature("scc", square(0, 0, 128, 128)))
    sheet = frame if kind == "frame" else tmp_path / f"sheet.{kind}"
    options = {"annotations": tmp_path / "b.geojson", "mpp": 0.5, "size": 64, "workers": 1}
    result = wsi.tile(cohort, out, sheet=sheet, **options)
    assert result.labels == {"normal": 32, "scc": 1, "": 7}
    table = read_cases(result.cases).drop_duplicates("slide")
    assert table[["slide", "patient", "extent", "site", "slide_source"]].to_numpy().tolist() == [
        ["007", "01", 64, "tongue", "Oslo"],
        ["b", "02", 128, "-lip", "Kyoto"],
    ]


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("slide,patient\na,p\n", "no row for 1 of the slides: b"),
        ("slide,mpp\na,0.5\nb,500\n", "row 3: 'mpp' is 500"),
        ("slide,patient\na,p\nb,q\na.svs,r\n", "two rows"),
    ],
)
def test_a_faulty_sheet_is_refused(tmp_path, text, problem):
    (tmp_path / "sheet.csv").write_text(text)
    slides = {name: tmp_path / f"{name}.svs" for name in "ab"}
    with pytest.raises(InputError, match=problem):
        read_slide_sheet(tmp_path / "sheet.csv", slides, (), slides)


def test_label_images_and_header_text_reach_no_output(tiletrial, tmp_path, out):
    label = glass(600, 600, (255, 0, 255))
    description = "Aperio Image Library\nsynthetic|MPP = 0.5|Patient = DOE JANE"
    path = write_slide(tmp_path / "in/a.svs", tissue(256, 256), description=description)
    tifffile.imwrite(
        path, label, description="Aperio\nlabel 600x600", append="force", metadata=None
    )
    for name in ("a.jpg", "a_overview.png", "0042-label.tif"):
        Image.fromarray(label).save(path.with_name(name))
    done = tiletrial("tile", path.parent, "-o", out, "--all-tiles")
    shown = done.stdout + done.stderr + tiletrial("info", path).stdout
    assert not any(
        b"DOE" in content for name, content in contents(out).items() if "png" not in name
    )
    assert "DOE" not in shown
    (only,) = cases(out)
    pictures = [picture(out, only), *map(Image.open, (out / "overviews").iterdir())]
    assert all(np.array(image)[..., 1].mean() > 100 for image in pictures)
    assert b"tEXt" not in (out / only["image"]).read_bytes()


def test_a_copy_of_the_tile_set_elsewhere_still_reads(tiletrial, cohort, out, tmp_path):
    tiletrial("tile", cohort, "-o", out, "--stain", "reinhard")
    shutil.move(out, tmp_path / "moved")
    table = read_cases(tmp_path / "moved")
    assert [Image.open(image).size for image in table["image"]] == [(256, 256)] * 4
    assert set(table["colour"]) == {"reinhard"}


def test_the_report_shows_every_slide_with_its_reasons(tiletrial, chromium, cohort, out, tmp_path):
    pixels = tissue(768, 256)
    pixels[:, 300:400] = (40, 130, 90)
    pixels[:, 512:] = tissue(256, 256, nuclei=False)
    pixels[np.arange(256) % 16 < 6, 512:] = (245, 200, 225)  # fibres, since smooth pink is ink
    write_slide(cohort / "inked.svs", pixels)
    write_geojson(tmp_path / "inked.geojson", feature("<b>x</b>", square(0, 0, 256, 256)))
    tiletrial(
        "tile", cohort, "-o", out, "--min-nuclei", 0.01, "--annotations", tmp_path / "inked.geojson"
    )
    page = chromium.new_page()
    page.goto((out / "report.html").as_uri())
    text = page.inner_text("main")
    assert "inked: 1 kept, 1 ink, 1 few nuclei" in text
    assert "1 <b>x</b>" in text
    assert page.locator(".gallery img[src^='data:']").count() == 3
    overview = np.array(Image.open(out / "overviews/inked.jpg"), int)
    kept, inked, bare = (
        overview[20:230, left : left + 20].mean(axis=(0, 1)) for left in (100, 460, 600)
    )
    assert kept[2] > 160 > 110 > max(inked[2], bare[2] - 10)


def test_slides_whose_names_a_spreadsheet_made_numbers_find_their_rows(tmp_path):
    slides = {name: tmp_path / f"{name}.svs" for name in ("007", "12.10", "12.1")}
    sheet = pd.DataFrame({"Slide No": [7, 12.1], "Patient No": ["p", "q"]})

    rows = read_slide_sheet(sheet, slides, (), ["007", "12.1"])

    assert {name: row.columns["patient"] for name, row in rows.items()} == {"007": "p", "12.1": "q"}
    with pytest.raises(InputError, match=r"no row for 1 of the slides: 12\.10"):
        read_slide_sheet(sheet, slides, (), slides)


def test_labels_that_may_not_be_what_was_meant_are_pointed_out(cohort, tmp_path):
    drawn = feature("Tumor", square(0, 0, 256, 256)), feature(None, square(256, 0, 512, 256))
    write_geojson(cohort / "007.svs - Image0.geojson", *drawn)

    rename = {"Tumour": "scc", "region": ""}
    tiles = wsi.tile(cohort, tmp_path / "out", annotations=cohort, rename=rename)

    assert tiles.labels == {"Tumor": 1, "": 3}
    for words in ("b: no file in", "--rename Tumour: no region"):
        assert words in " ".join(tiles.warnings)


def test_a_region_without_a_class_becomes_no_class_beside_others_unasked(cohort, out):
    def labels(other, **options):
        for name, label in (("007", None), ("b", other)):
            write_geojson(cohort / f"{name}.geojson", feature(label, square(0, 0, 256, 256)))
        return wsi.tile(cohort, out, annotations=cohort, workers=1, **options).labels

    with pytest.raises(InputError, match=r"007: a region has no class.*--rename region=CLASS"):
        labels("Tumor")
    assert not (out / "cases.csv").exists()
    assert labels("Tumor", rename={"region": "Tumor"}) == {"Tumor": 2, "": 2}
    assert labels("Tumor", rename={"Region": "region"}) == {"Tumor": 1, "region": 1, "": 2}
    assert labels("Ignore*") == {"region": 1, "": 3}


def test_a_rerun_loses_neither_the_patients_nor_the_tiles_to_a_slip(cohort, tmp_path):
    sheet = pd.DataFrame({"slide": ["007", "b"], "patient": ["p", ""]})
    tiles = wsi.tile(cohort, tmp_path / "out", sheet=sheet)
    before = contents(tiles.folder)

    assert tiles.warnings[0].startswith("b: the sheet names no patient")
    with pytest.raises(InputError, match="Give the --sheet again"):
        wsi.tile(cohort, tiles.folder)
    with pytest.raises(InputError, match="give --magnification 20"):
        wsi.tile(cohort, tiles.folder, sheet=sheet, mpp=20, overwrite=True)
    with pytest.raises(InputError, match="a folder for each slide"):
        read_cases(tiles.folder / "tiles")
    assert contents(tiles.folder) == before


def test_a_class_keeps_its_colour_on_a_slide_that_lacks_another():
    everywhere = _class_colours(["", "Normal", "Stroma", "Tumor", "Necrosis"])

    assert len(set(everywhere.values())) == 4
    assert _class_colours(["Tumor", "Necrosis"]).items() <= everywhere.items()


def test_the_table_says_where_labels_come_from_and_which_filters_were_used(cohort, out, tmp_path):
    sheet = pd.DataFrame({"slide": ["007", "b"], "label": ["normal", "scc"]})
    drawn = write_geojson(tmp_path / "b.geojson", feature("scc", square(0, 0, 256, 256)))

    wsi.tile(cohort, out, sheet=sheet, annotations=drawn, min_tissue=0, min_nuclei=0.01, workers=1)

    assert [row["label_source"] for row in cases(out)] == ["slide", "slide", "annotation", ""]
    assert parse_filters(cases(out)[0]["filters"]) == {"min_tissue": 0, "min_nuclei": 0.01}
    assert wsi.TileOptions(max_ink=1).filters == ""
    for text in ("FITC", "size=64", "min_tissue=7"):
        with pytest.raises(InputError, match="Rename the column"):
            parse_filters(text)


def test_each_scene_takes_its_own_regions_and_its_files_row(shared_data, tmp_path, out):
    file = shutil.copy(shared_data / "failing/two-scenes.ome.tif", tmp_path / "a.ome.tif")
    drawn = tmp_path / "drawn/a.ome.tif - Image1.geojson"
    write_geojson(drawn, feature("scc", square(0, 0, 9999, 9999)))
    sheet = pd.DataFrame({"slide": ["a"], "patient": ["p"]})

    for _ in range(2):
        wsi.tile(file, out, annotations=drawn.parent, sheet=sheet, workers=1)

    assert column(out, "label") == {"a - Image0": "", "a - Image1": "scc"}
    assert set(column(out, "patient").values()) == {"p"}
    first, second = wsi.find_slides(file)
    with wsi.open_slide(first) as one, wsi.open_slide(second) as other:
        assert list(column(out, "slide_checksum").values()) == [one.checksum, other.checksum]
    for slides, annotations in ((first, drawn), (file, write_geojson(tmp_path / "a.geojson"))):
        with pytest.raises(InputError, match="such as a - Image0"):
            wsi.tile(slides, tmp_path / "other", annotations=annotations, workers=1)
    with pytest.raises(InputError, match="holds 2 slides"):
        wsi.stream_tiles(file)


def test_the_focal_plane_that_was_read_is_named(shared_data):
    (note,) = wsi.stream_tiles(shared_data / "failing/z-stack.ome.tif").warnings
    assert "plane 2 of 3" in note
