import shutil

import h5py
import numpy as np
import pandas as pd
import pytest
from distributed import LocalCluster

import wsi
from classifiers.embedding import embed
from classifiers.features.files import open_features
from classifiers.features.options import CuttingOptions
from classifiers.features.slides.encoding import Encoding, encode_slide
from classifiers.features.slides.planning import SlideOrder, key_slide
from classifiers.features.store import SLIDES
from classifiers.inference.slides.embedded import embedder_of, gather_features
from classifiers.inference.slides.labelled import load_slides
from classifiers.networks.engines import Engine
from classifiers.options import FitOptions
from classifiers.training import train
from tests.classifiers.features import foreign
from tests.classifiers.samples import FROZEN, SIZE, write_slide
from tests.classifiers.slides.cohorts import SMALL
from tests.wsi.slides import damage, tissue
from tests.wsi.slides import write_slide as write_aperio
from tiletrial_core.errors import InputError

TINY = embedder_of(FROZEN.network)


@pytest.fixture(scope="module")
def cluster():
    """Its worker is in this process, and so starts at no cost."""
    options = {"host": "127.0.0.1", "dashboard_address": None, "protocol": "tcp"}
    with LocalCluster(n_workers=1, threads_per_worker=2, processes=False, **options) as running:
        yield running.scheduler_address


@pytest.fixture
def run(frozen, cluster, tmp_path, monkeypatch):
    """Embed the slides `a` and `b`, or others, with a store of the test's own."""
    monkeypatch.setenv("TILETRIAL_FEATURES", str(tmp_path / "store"))
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in").mkdir()
    for seed, name in enumerate("ab"):
        write_slide(tmp_path / f"in/{name}.svs", seed=seed)
    usual = {"model": str(frozen.folder), "mpp": 1, "float32": True, "scheduler": cluster}
    return lambda slides="in", output="out", **options: embed(slides, output, **usual | options)


def test_a_file_holds_each_tiles_features_in_tridents_and_clams_layout(run, tmp_path):
    result = run(scheduler=None)

    tiles = sorted(wsi.stream_tiles("in/a.svs", size=SIZE, mpp=1), key=lambda x: (x.y, x.x))
    expected = [*Engine(TINY.load(), 2).features(tile.pixels for tile in tiles)]
    with h5py.File("out/a.h5") as file:
        assert file["features"].dtype == np.float32
        assert file["features"][:] == pytest.approx(np.array(expected), abs=1e-5)
        assert file["coords"][:].tolist() == [[tile.x, tile.y] for tile in tiles]
        stated = foreign.trident_attributes(SIZE, 10, 10, (512, 384))
        assert dict(file["coords"].attrs) == stated | {"name": "a", "patch_level": 0}
    assert {file.name for file in (tmp_path / "out").glob("[!.]*")} == {"a.h5", "b.h5"}
    assert result.tables["slides"]["tiles"].tolist() == [80, 80]
    assert "160 tiles of 2 slides" in result._repr_html_()


def test_no_slide_is_embedded_twice_whatever_its_name(run, cluster, tmp_path):
    first = {name: file.read() for name, file in run().files.items()}
    written = (tmp_path / "out/a.h5").stat().st_mtime_ns
    assert run().encoded == 0
    assert (tmp_path / "out/a.h5").stat().st_mtime_ns == written

    for old, new in ("ac", "ba"):
        (tmp_path / f"in/{old}.svs").rename(f"in/{new}.svs")
    shutil.copy("in/a.svs", "in/d.svs")
    assert run().encoded == run(output="elsewhere").encoded == 0
    files = {path.stem: open_features(path) for path in (tmp_path / "out").glob("*.h5")}
    assert sorted(files) == ["a", "c", "d"]
    for name, earlier in ("ab", "ca", "db"):
        assert (files[name].read() == first[earlier]).all()
        assert files[name].slide.path == str(tmp_path / f"in/{name}.svs")

    cohort = gather_features("in", TINY, CuttingOptions(mpp=1), scheduler=cluster)
    assert {slide.file.path.parent.name for slide in cohort.slides} == {"elsewhere"}
    write_slide(tmp_path / "in/a.svs", seed=7)
    assert run().encoded == 1


def test_training_keeps_features_in_the_store_and_embed_finds_them(run, cluster, tmp_path):
    cohort = gather_features("in", TINY, CuttingOptions(mpp=1, float32=True), scheduler=cluster)
    assert {slide.file.path.parent for slide in cohort.slides} == {tmp_path / "store" / SLIDES}
    assert run().encoded == 0


def test_a_tile_models_features_are_learned_only_with_its_record_of_patients(run, frozen):
    given = FitOptions(sheet=pd.DataFrame({"slide": [*"ab"], "label": ["normal", "scc"]}))
    run()

    with pytest.raises(InputError, match="Give its folder as --model"):
        load_slides("out", SMALL, given)
    slides = load_slides("out", SMALL.with_model(str(frozen.folder)), given)

    assert slides.cutting.network.model == str(frozen.folder)


def test_a_slide_model_embeds_at_its_own_scale(run, cluster, tmp_path):
    for seed in range(2, 12):
        write_slide(tmp_path / f"in/{seed}.svs", seed=seed)
    sheet = pd.DataFrame({"slide": [*"ab", *range(2, 12)], "label": ["normal", "scc"] * 6})
    options = {"model": "tiny", "mpp": 0.9, "folds": 1, "scheduler": cluster}
    train("in", "learned", SMALL, sheet=sheet, **options)

    result = run(model="learned", mpp=None, float32=False)

    assert (result.encoded, result.files["a"].space.microns) == (0, round(0.9 * 224))


def test_a_folder_takes_one_encoder_and_one_scale(run):
    run("in/a.svs")
    for slides in ("in/a.svs", "in/b.svs"):
        for other in ({"mpp": 2}, {"model": "tiny", "size": SIZE}):
            with pytest.raises(InputError, match="another encoder or scale"):
                run(slides, **other)
    assert run("in/b.svs").encoded == 1


def test_another_hospitals_slide_of_the_same_name_does_not_replace_a_file(run, tmp_path):
    first = run("in/a.svs").files["a"].read()
    (tmp_path / "other").mkdir()
    with pytest.raises(InputError, match="another slide of that name"):
        run(write_slide(tmp_path / "other/a.svs", seed=7))
    assert (open_features("out/a.h5").read() == first).all()


def test_bad_slides_do_not_stop_the_others(run, tmp_path):
    (tmp_path / "in/page.svs").write_text("<html>Not found</html>")
    write_slide(tmp_path / "in/bare.svs", mpp=None, seed=5)
    write_aperio("in/glass.svs", np.full((256, 256, 3), 243, np.uint8), mpp=1)
    damage(write_aperio("in/torn.svs", tissue(480, 480), mpp=1), 1)

    result = run()

    causes = {"bare": "--slide-mpp", "glass": "No tiles", "page": "page.svs", "torn": "damaged"}
    assert result.failed.keys() == causes.keys()
    assert all(cause in result.failed[name] for name, cause in causes.items())
    assert sorted(path.stem for path in result.folder.glob("*.h5")) == ["a", "b"]
    assert run(sheet=pd.DataFrame({"slide": ["bare"], "mpp": [1]})).encoded == 1


def test_an_interrupted_slide_goes_on_from_its_last_tile(tmp_path, monkeypatch):
    embedder, seen, features = TINY.identified(), [], Engine.features
    order = SlideOrder(write_slide(tmp_path / "a.svs"), wsi.TileOptions(SIZE, mpp=1), None, 1)
    work = Encoding(embedder, True, 1), key_slide(order, embedder), "a"
    encode_slide(*work, tmp_path / "whole.h5")

    def interrupted(engine, images):
        for vector in features(engine, images):
            seen.append(vector)
            if len(seen) == 31:
                raise KeyboardInterrupt
            yield vector

    monkeypatch.setattr(Engine, "features", interrupted)
    with pytest.raises(KeyboardInterrupt):
        encode_slide(*work, tmp_path / "a.h5")
    assert not (tmp_path / "a.h5").exists()
    encode_slide(*work, tmp_path / "a.h5")

    assert len(seen) == 31 + 50
    whole, resumed = (open_features(tmp_path / name).read() for name in ("whole.h5", "a.h5"))
    assert (whole == resumed).all()


@pytest.mark.parametrize("tool", ["trident", "clam", "stamp"])
def test_another_tools_coordinates_are_the_grid_in_their_own_order(tool, run, tmp_path):
    slide = write_slide(tmp_path / "fine.svs", mpp=0.5)
    corners = np.array([[301, 207], [140, 333], [140, 150]])
    stated = {
        "trident": {"coords": foreign.trident_attributes(SIZE, 20, 10, (1024, 768))},
        "clam": {"coords": {"patch_size": SIZE, "patch_level": 1, "downsample": [2.0, 2.0]}},
        "stamp": {"/": {"unit": "um", "tile_size_um": SIZE, "tile_size_px": SIZE}},
    }[tool]
    coords = corners / 2 if tool == "stamp" else corners
    name = "fine_patches.h5" if tool == "trident" else "fine.h5"
    foreign.write(tmp_path / "tool/patches" / name, {"coords": coords}, stated)

    result = run([slide, "in/a.svs"], grid="tool", mpp=None)

    with wsi.open_slide(slide) as opened:
        tiles = [opened.read_region(x, y, 2 * SIZE, 2 * SIZE, SIZE) for x, y in corners.tolist()]
    file = result.files["fine"]
    assert file.read() == pytest.approx(
        np.array([*Engine(TINY.load(), 2).features(tiles)]), abs=1e-5
    )
    assert (file.places().corners.tolist(), file.space.microns) == (corners.tolist(), SIZE)
    assert "no coordinates" in result.failed["a"]


def test_the_grid_of_another_slide_is_refused(run, shared_data):
    with pytest.raises(InputError, match="of another size"):
        run("in/a.svs", grid=shared_data / "features/clam-coordinates.h5", mpp=None)
