import io
import json
import shutil
import zipfile

import numpy as np
import pandas as pd
import pytest
import tifffile
from PIL import Image

import wsi
from reader_study.study import create_study, draft_study, open_study, verify_study
from reader_study.study.media import slides as storing
from reader_study.study.room import NotDueError
from reader_study.study.storage.chain import TamperedError
from tests.reader_study.study.helpers import SECRET, make_study
from tests.reader_study.study.media.helpers import (
    HEIGHT,
    LESION,
    MPP,
    WIDTH,
    make_slide_study,
    slide_pixels,
    slide_protocol,
    write_box,
    write_slide,
    write_slide_tables,
)
from tiletrial_core.errors import InputError, TiletrialError

ANSWER = {"normal": 20, "scc": 80}


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    folder = tmp_path_factory.mktemp("slides")
    return folder, write_slide_tables(folder, 2)


@pytest.fixture
def tables(written, tmp_path):
    """The case table and the score table of two slides, which are in `tmp_path`."""
    folder, frames = written
    shutil.copytree(folder, tmp_path, dirs_exist_ok=True)
    return [frame.copy() for frame in frames]


def save(folder, cases=None, scores=None):
    for name, table in (("cases", cases), ("scores", scores)):
        if table is not None:
            table.to_csv(folder / f"{name}.csv", index=False)


def slides_of(study, name):
    return study.slides(next(case.code for case in study.setup.cases if case.name == name))


def likeness(slides, number, pixels):
    shown = Image.fromarray(slides.pyramid(number).overview(256)).resize((32, 32), Image.BOX)
    expected = Image.fromarray(pixels).resize((32, 32), Image.BOX)
    return np.abs(np.asarray(shown, float) - expected).mean()


@pytest.mark.parametrize("design", ["crossover", "sequential", "unaided-first"])
def test_overlays_reach_only_the_aided_case_on_screen(tables, tmp_path, design):
    room = make_slide_study(tmp_path, design=design, washout_days=0).room("ann")
    arms = []
    while item := (view := room.view())["item"]:
        arms.append(item["arm"])
        aided, slides = item["arm"] == "aided", room.slides(item["ticket"])
        assert (item["slides"], item["pictures"], item["overlays"]) == (1, [], aided)
        [described] = slides.described()
        assert [described["description"][key] for key in ("width", "height", "mpp")] == [
            *(WIDTH, HEIGHT, MPP)
        ]
        [overlay] = json.loads(slides.overlays())
        assert bool(overlay) == aided
        if aided:
            assert overlay["fields"][0]["score"] == pytest.approx(0.95)
            assert Image.open(io.BytesIO(slides.heat_map(0))).format == "PNG"
        if view["upcoming"]:
            ahead = room.slides(view["upcoming"])
            assert (len(ahead.described()), ahead.overlays()) == (1, b"[null]")
            with pytest.raises(InputError, match="no such picture"):
                ahead.heat_map(0)
        with pytest.raises(NotDueError):
            room.picture(item["ticket"], "tile")
        room.answer(item["ticket"], ANSWER)
    assert sorted(arms) == ["aided", "aided", "unaided", "unaided"]


def test_the_study_stands_alone_with_the_stored_tiles_and_no_identifier(tables, tmp_path):
    study = make_slide_study(tmp_path)
    with tifffile.TiffFile(tmp_path / tables[0]["image"][0]) as tiff:
        page = tiff.pages.first
        tiff.filehandle.seek(page.dataoffsets[7])
        stored = tiff.filehandle.read(page.databytecounts[7])
    shutil.rmtree(tmp_path / "slides")
    study.backup(tmp_path / "backup.zip")
    zipfile.ZipFile(tmp_path / "backup.zip").extractall(tmp_path / "restored")

    restored = verify_study(tmp_path / "restored")
    slides = slides_of(restored, "case-0")
    assert slides.pyramid(0).tile(0, 1, 1).endswith(stored[stored.index(b"\xff\xda") :])
    assert likeness(slides, 0, slide_pixels(0)) < 2 < likeness(slides, 0, slide_pixels(1))
    files = [file for file in study.folder.rglob("*") if file.is_file()]
    assert not any(SECRET.encode() in file.read_bytes() for file in files)
    assert [file.name for file in study.folder.glob(".*")] == [".tiletrial.json"]

    copy = next((restored.folder / "images").glob("*.tif"))
    copy.write_bytes(copy.read_bytes()[:-1])
    with pytest.raises(TamperedError, match=copy.name):
        verify_study(restored.folder)


@pytest.mark.parametrize(
    "name",
    [
        "slides/TCGA-CR-7395-01A-01-TS1.svs",
        "slides/tiny/boxes-dicom",
        "slides/tiny/boxes.tiff",
        "slides/beyond-openslide/XYC-jpeg-pyramid.ome.tiff",
        "failing/two-scenes.ome.tif - Image1",
    ],
)
@pytest.mark.parametrize("copy", [True, False])
def test_each_kind_of_slide_is_known_by_its_content(tmp_path, shared_data, name, copy):
    save(tmp_path, pd.DataFrame({"case": ["a"], "image": [shared_data / name]}))
    study = make_slide_study(tmp_path, design="labelling", copy_slides=copy)
    with wsi.open_slide(shared_data / name) as slide:
        assert likeness(slides_of(study, "a"), 0, slide.overview(256)) < 3
    verify_study(study.folder)


def test_the_notes_say_which_slides_have_a_colour_profile(tmp_path, shared_data):
    profiled = shared_data / "slides/TCGA-CR-7395-01A-01-TS1.svs"
    write_slide(tmp_path / "plain.svs")
    save(tmp_path, pd.DataFrame({"case": ["a", "b"], "image": [profiled, "plain.svs"]}))
    study = make_slide_study(tmp_path, design="labelling", copy_slides=False)
    assert "colour profile is applied to the 1 of 2 slides" in " ".join(study.setup.notes)


def test_scores_that_are_not_calibrated_are_said_to_be_so(tables, tmp_path):
    save(tmp_path, scores=tables[1].assign(calibrated=False, overlay=""))
    assert "are not probabilities" in " ".join(make_slide_study(tmp_path).setup.notes)


def test_plain_tiffs_stay_pictures_unless_the_protocol_says_otherwise(tmp_path):
    Image.fromarray(slide_pixels(0, (400, 300))).save(tmp_path / "a.tif")
    save(tmp_path, pd.DataFrame({"case": ["a"], "image": ["a.tif"]}))
    protocol = slide_protocol(tmp_path, design="labelling")
    assert not draft_study(protocol).setup.cases[0].medium.slides
    draft = draft_study(protocol | {"medium": "slide"})
    assert len(draft.setup.cases[0].medium.slides) == 1
    assert "1 slide without a scale" in " ".join(draft.review())
    with pytest.raises(InputError, match="'copy_slides' is for slides"):
        draft_study(protocol | {"copy_slides": False})


def test_a_folder_of_slides_needs_no_table(tables, tmp_path):
    (tmp_path / "slides/scc").mkdir()
    shutil.move(tmp_path / tables[0]["image"][1], tmp_path / "slides/scc")
    study = make_slide_study(tmp_path, design="labelling", cases=str(tmp_path / "slides"))
    labels = {case.name: case.label for case in study.setup.cases}
    assert labels == {f"{SECRET}-0": "", f"{SECRET}-1": "scc"}


def test_rows_of_one_case_are_a_tray_that_labelling_exports_again(tables, tmp_path):
    write_slide(tmp_path / "slides/p16.svs", 7)
    extra = pd.DataFrame({"case": ["case-1"], "image": ["slides/p16.svs"], "Caption": ["p16"]})
    save(tmp_path, pd.concat([tables[0], extra]))
    study = make_slide_study(tmp_path, design="labelling")
    slides = slides_of(study, "case-1")
    assert [each["name"] for each in slides.described()] == ["", "p16"]
    assert likeness(slides, 1, slide_pixels(7)) < 2
    for name in ("ann", "bob"):
        while due := study.room(name).due():
            study.room(name).answer(due[0], due[1].case.label)
    study.close()
    study.export(tmp_path / "labels.zip")
    zipfile.ZipFile(tmp_path / "labels.zip").extractall(tmp_path / "next")

    again = make_slide_study(tmp_path / "next", design="labelling")
    trays = {case.label: [x.caption for x in case.medium.slides] for case in again.setup.cases}
    assert trays == {"normal": [""], "scc": ["", "p16"]}


def test_an_overlay_in_a_tray_must_say_which_slide_it_is_for(tables, tmp_path):
    write_slide(tmp_path / "slides/p16.svs", 7)
    cases = pd.concat([tables[0], pd.DataFrame({"case": ["case-1"], "image": ["slides/p16.svs"]})])
    save(tmp_path, cases)
    with pytest.raises(InputError, match="does not say which it is for"):
        make_slide_study(tmp_path)
    save(tmp_path, cases.assign(overlay=["", "NA", "lesion.geojson"]))
    trays = {case.name: case.medium.slides for case in make_slide_study(tmp_path).setup.cases}
    assert [bool(x.overlay) for x in (*trays["case-0"], *trays["case-1"])] == [True, False, True]


@pytest.mark.parametrize("copy", [True, False])
def test_regions_of_one_slide_are_cases_of_one_cluster(tables, tmp_path, copy):
    cases, box = tables[0].assign(image=tables[0]["image"][0]), (300, 200, 700, 500)
    write_box(tmp_path / "marked.geojson", box)
    places = dict(zip(("x", "y", "width", "height"), ([side, ""] for side in box), strict=True))
    save(tmp_path, cases.assign(**places, region=["", "marked.geojson"]))
    study = make_slide_study(tmp_path, copy_slides=copy)
    assert study.setup.clusters == ("slide", ["S01", "S01"])
    for case in study.setup.cases:
        slides = study.slides(case.code)
        geometry = slides.described()[0]["description"]
        assert (geometry["width"], geometry["height"]) == box[2:]
        assert likeness(slides, 0, slide_pixels(0)[200:700, 300:1000]) < 3
        overlay = json.loads(
            (study.folder / "images" / case.medium.slides[0].overlay.name).read_text()
        )
        best = overlay["fields"][0]
        centre = best["x"] + best["width"] / 2 + 300, best["y"] + best["height"] / 2 + 200
        assert np.abs(np.subtract(centre, np.add(LESION[:2], 128))).max() <= 128


def test_slides_left_in_place_are_checked_and_can_move(tables, tmp_path):
    study = make_slide_study(tmp_path, copy_slides=False)
    assert not [*study.folder.rglob("*.tif")]
    (tmp_path / "slides").rename(tmp_path / "elsewhere")
    with pytest.raises(TiletrialError, match="a link to their folder") as refusal:
        slides_of(study, "case-0").described()
    assert not isinstance(refusal.value, InputError)  # whose text a reader would be shown
    (study.folder / "slides").symlink_to(tmp_path / "elsewhere")
    assert likeness(slides_of(verify_study(study.folder), "case-0"), 0, slide_pixels(0)) < 2

    write_slide(tmp_path / f"elsewhere/{SECRET}-0.svs", 9)
    with pytest.raises(TiletrialError, match="has changed since"):
        slides_of(study, "case-0").pyramid(0)
    with pytest.raises(TamperedError, match=f"{SECRET}-0.svs"):
        verify_study(study.folder)


def test_creation_goes_on_from_the_slides_that_were_finished(tables, tmp_path, monkeypatch):
    copied, copy_slide = [], storing.copy_slide

    def interrupted_once(path, *arguments, **options):
        copied.append(path)
        if len(copied) == 2:
            raise KeyboardInterrupt
        return copy_slide(path, *arguments, **options)

    monkeypatch.setattr(storing, "copy_slide", interrupted_once)
    with pytest.raises(KeyboardInterrupt):
        make_slide_study(tmp_path)
    with pytest.raises(TiletrialError):
        open_study(tmp_path / "study")
    shutil.copytree(tmp_path / "study", tmp_path / "spoilt")
    verify_study(make_slide_study(tmp_path).folder)
    assert copied == [copied[0], copied[1], copied[1]]

    next((tmp_path / "spoilt").rglob("*.tif")).write_bytes(b"")
    verify_study(create_study(slide_protocol(tmp_path), tmp_path / "spoilt").folder)
    assert copied[3:] == copied[:2]


@pytest.mark.parametrize(
    ("show", "parts"),
    [(["outlines"], {"outlines"}), (["scores"], set()), (None, {"heat_map", "outlines", "fields"})],
)
def test_the_protocol_chooses_what_aided_readers_get(tables, tmp_path, show, parts):
    room = make_slide_study(tmp_path, design="sequential", show=show).room("ann")
    room.answer(room.due()[0], ANSWER)
    item = room.view()["item"]
    [overlay] = json.loads(room.slides(item["ticket"]).overlays())
    assert {part for part, content in (overlay or {}).items() if content} == parts
    assert (item["questions"]["diagnosis"]["advice"] is None) == (show == ["outlines"])


@pytest.mark.parametrize(
    ("cases", "scores", "settings", "message"),
    [
        ({}, {"seen": True}, {}, "is marked 'seen'"),
        ({"seen": ["", "yes"]}, {}, {}, "'case-1' is marked 'seen'"),
        ({}, {"truth": "scc"}, {}, "differs from its label"),
        ({}, {"slide_checksum": "f" * 32}, {}, "not the slide that the model scored"),
        ({"slide_checksum": "f" * 32}, {}, {}, "row [23]: .* not the slide that the table's"),
        ({"checksum": "f" * 16}, {}, {}, "not the slide that the table's"),
        ({"case": "case-0"}, {}, {}, "row 3: the rows of case 'case-0' differ in 'label'"),
        ({"case": "case-0", "image": "lost.svs"}, {}, {}, r"lost\.svs: no such file"),
        ({"mpp": 0.25}, {}, {}, "rename it 'slide_mpp'"),
        ({"x": 5, "y": 5}, {}, {}, "row 2: a region needs"),
        ({"x": 1500, "y": 0, "extent": 500}, {}, {}, "lies mostly outside"),
        ({"x": 0, "y": 0, "extent": 500, "label_source": "slide"}, {}, {}, "uniform_slides"),
        ({"x": 0, "y": 0, "extent": 500}, {"extent": 256}, {}, "of another size"),
        ({"x": "1.100", "y": 0, "extent": 200}, {}, {}, "decimals or thousands"),
        ({"reference_regions": "lost.json"}, {}, {}, r"lost\.json: no such file"),
        ({}, {"overlay": "lost.png"}, {}, "no such overlay"),
        ({}, {"overlay": ""}, {"show": ["heat_map"]}, "no slide's overlay gives"),
        ({}, {}, {"surroundings": True}, "is for tiles"),
    ],
)
def test_what_would_spoil_the_study_is_refused(tables, tmp_path, cases, scores, settings, message):
    save(tmp_path, tables[0].assign(**cases), tables[1].assign(**scores))
    with pytest.raises(InputError, match=message):
        make_slide_study(tmp_path, **settings)
    assert not [*tmp_path.glob("study/**/*.tif")]


def test_an_overlay_of_a_slide_in_the_training_set_is_refused(tables, tmp_path):
    tiles = tmp_path / "tile-scores.csv"
    pd.read_csv(tiles).assign(seen=True).to_csv(tiles, index=False)
    with pytest.raises(InputError, match=r"tile-scores\.csv marks .* as 'seen'"):
        make_slide_study(tmp_path)


@pytest.mark.parametrize("column", ["image", "overlay", "region", "reference_regions"])
def test_a_confined_protocol_reads_no_file_outside(tables, tmp_path, written, column):
    outside = written[0] / (tables[0]["image"][0] if column == "image" else "lesion.geojson")
    (tmp_path / outside.name).unlink(missing_ok=True)
    (tmp_path / outside.name).symlink_to(outside)
    cases = tables[0].reindex(columns={*tables[0], column}, fill_value="")
    cases.loc[1, column] = outside.name
    save(tmp_path, cases)
    with pytest.raises(InputError, match="lies outside"):
        make_slide_study(tmp_path, options={"confined_to": tmp_path})


def test_the_surroundings_of_a_tile_are_a_slide_with_the_tile_marked(tables, tmp_path):
    wsi.tile([tmp_path / tables[0]["image"][0]], tmp_path / "tiles", workers=1)
    study = make_study(tmp_path / "tiles", design="labelling", sample=2, surroundings=True)
    room = study.room("ann")
    ticket = room.due()[0]
    [described] = room.slides(ticket).described()
    mark, geometry = described["mark"], described["description"]
    assert mark["width"] * geometry["mpp"] == pytest.approx(256 * MPP)
    around = Image.fromarray(room.slides(ticket).pyramid(0).overview(geometry["width"]))
    box = (mark["x"], mark["y"], mark["x"] + mark["width"], mark["y"] + mark["height"])
    tile = Image.open(room.picture(ticket, "tile")).resize((32, 32))
    assert np.abs(np.asarray(around.resize((32, 32), box=box), float) - tile).mean() < 4
