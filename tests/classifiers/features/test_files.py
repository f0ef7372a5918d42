import h5py
import numpy as np
import pandas as pd
import pytest

from classifiers.features.coordinates import read_grid
from classifiers.features.discovery import find_features, holds_features
from classifiers.features.files import open_features
from classifiers.features.options import CuttingOptions
from classifiers.features.places import Places, SlideFacts
from classifiers.features.spaces import FeatureSpace, check_space, common_space
from classifiers.features.writing import fill, new_file
from classifiers.inference.slides.embedded import gather_features
from tests.classifiers.features import foreign
from tests.classifiers.features.foreign import CORNERS, FEATURES
from tests.classifiers.samples import write_slide
from tiletrial_core.errors import InputError

UNI = FeatureSpace(width=8, encoder="uni", digest="abc", microns=128)


def ours(path):
    slide = SlideFacts("a.svs", "123", 0.25, (4000, 3000))
    with new_file(path, len(FEATURES), UNI, Places(CORNERS, 512), slide) as file:
        fill(file, [FEATURES])
    return path


def gathered(folder, **options):
    return gather_features(folder, None, CuttingOptions(**options))


@pytest.mark.parametrize(
    ("write", "encoder", "microns"),
    [
        (ours, "uni", 128),
        (foreign.trident, "uni_v1", 128),
        (foreign.clam, "", None),
        (foreign.stamp, "uni", 256),
    ],
)
def test_each_tools_file_gives_the_same_features_and_places(write, encoder, microns, tmp_path):
    file = open_features(write(tmp_path / "a.h5"))

    assert (file.tiles, file.space.encoder, file.space.microns) == (12, encoder, microns)
    for rows in (slice(None), slice(3, 7), np.array([9, 2, 2]), np.array([5]), np.arange(0)):
        assert file.read(rows).dtype == np.float32
        assert file.read(rows) == pytest.approx(FEATURES[rows], abs=2e-3)
    places = file.places().in_pixels(0.5)
    assert (places.corners.tolist(), places.extent) == (CORNERS.tolist(), 512)


def test_older_stamp_files_are_placed_in_micrometres_too(tmp_path):
    second = open_features(foreign.stamp(tmp_path / "a.h5", unit="um", tile_size=256))
    datasets = {"feats": FEATURES, "coords": CORNERS // 512 * 224}
    first = open_features(foreign.write(tmp_path / "b.h5", datasets))
    for file in (first, second):
        assert file.space.microns == 256
        assert file.places().corners == pytest.approx(CORNERS / 2)


def test_features_without_usable_coordinates_have_no_places(tmp_path):
    scattered = np.random.default_rng(0).integers(0, 9999, (12, 2))
    for more in ({}, {"coords": scattered}):
        file = open_features(foreign.write(tmp_path / "a.h5", {"features": FEATURES, **more}))
        assert file.places() is None
        assert (file.read() == FEATURES).all()


def test_a_slide_encoders_vector_is_a_bag_of_one(tmp_path):
    file = open_features(foreign.trident(tmp_path / "a.h5", features=FEATURES[0]))
    assert (file.read().tolist(), file.places()) == ([FEATURES[0].tolist()], None)


def test_a_real_clam_coordinate_file_is_a_grid_and_no_features(shared_data):
    path = shared_data / "features/clam-coordinates.h5"
    places, tiling = read_grid(path)
    assert (places.corners.shape, places.extent) == ((1481, 2), 512)
    assert tiling.slide.dimensions == (39839, 45988)
    with pytest.raises(InputError, match="--grid"):
        open_features(path)


def test_a_tools_whole_output_folder_gives_each_slide_once(tmp_path):
    foreign.clam(tmp_path / "h5_files/TCGA-1.AB.h5")
    foreign.write(tmp_path / "patches/TCGA-1.AB.h5", {"coords": CORNERS})
    (tmp_path / "pt_files").mkdir()
    (tmp_path / "pt_files/TCGA-1.AB.pt").touch()
    (tmp_path / "thumbnail.jpg").write_bytes(b"\xff\xd8\xff")

    assert holds_features(tmp_path)
    assert find_features(tmp_path) == {"TCGA-1.AB": tmp_path / "h5_files/TCGA-1.AB.h5"}
    write_slide(tmp_path / "a.svs")
    assert not holds_features(tmp_path)


def test_a_sheet_of_slides_names_their_feature_files(tmp_path):
    for name in ("TCGA-1.AB", "b", "007"):
        foreign.trident(tmp_path / f"{name}.h5")
    names = ["TCGA-1.AB", "scans/b.ome.tiff", "7"]
    sheet = pd.DataFrame({"case_id": ["p", "p", "q"], "slide_id": names, "label": [*"xyz"]})

    slides = gathered(tmp_path, sheet=sheet).slides

    found = {each.name: (each.identity["patient"], each.row.label) for each in slides}
    assert found == {"TCGA-1.AB": ("p", "x"), "b": ("p", "y"), "007": ("q", "z")}


@pytest.mark.parametrize(
    "write",
    [
        lambda path: foreign.trident(path, "phikon_v2"),
        lambda path: foreign.trident(path, target=10),
        lambda path: foreign.trident(path, size=224),
        lambda path: foreign.trident(path, features=FEATURES[:, :4]),
        foreign.clam,
        foreign.stamp,
    ],
)
def test_other_encoders_and_scales_are_not_mixed(write, tmp_path):
    usual = open_features(foreign.trident(tmp_path / "first.h5")).space
    odd = open_features(write(tmp_path / "odd.h5")).space
    with pytest.raises(InputError, match=r"(?=.*first has)(?=.*odd has)"):
        gathered(tmp_path)
    with pytest.raises(InputError, match="The model learned from uni_v1"):
        check_space(usual, odd, "odd")


def test_one_encoder_and_scale_from_two_scanners_are_used_together(tmp_path):
    foreign.trident(tmp_path / "a.h5")
    foreign.trident(tmp_path / "b.h5", scanned=20)
    assert gathered(tmp_path).cautions == []
    ours(tmp_path / "c.h5")
    assert "another tool's" in gathered(tmp_path).cautions[0]


def test_a_file_without_a_digest_does_not_join_two_sets_of_weights():
    spaces = {name: UNI.model_copy(update={"digest": name.strip()}) for name in (" ", "a", "b")}
    with pytest.raises(InputError, match="weights"):
        common_space(spaces)


def test_what_files_do_not_say_is_a_caution_until_it_is_stated(tmp_path):
    foreign.clam(tmp_path / "clam/h5_files/a.h5")
    assert "do not state their encoder or scale" in gathered(tmp_path).cautions[0]

    (tmp_path / "clam/features.toml").write_text('encoder = "UNI"\nmicrons = 128')
    foreign.trident(tmp_path / "trident/b.h5")
    assert gathered(tmp_path).cautions == []

    foreign.trident(tmp_path / "clam/c.h5", "virchow")
    assert "was made by virchow" in gathered(tmp_path).slides[0].failure


def link(file, other):
    file["features"] = h5py.ExternalLink(other, "features")


def soft_link(file, other):
    file["outside"] = h5py.ExternalLink(other, "/")
    file["features"] = h5py.SoftLink("/outside/features")


def virtual(file, other):
    layout = h5py.VirtualLayout(FEATURES.shape, "f4")
    layout[:] = h5py.VirtualSource(other, "features", FEATURES.shape)
    file.create_virtual_dataset("features", layout)


def dataset(*arguments, **options):
    return lambda file, _: file.create_dataset("features", *arguments, **options)


def with_coords(coords):
    return lambda file, _: file.update(features=FEATURES, coords=coords)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (link, "is a link"),
        (soft_link, "is a link"),
        (virtual, "other files"),
        (lambda f, other: dataset((4, 4), "f4", external=[(other, 0, 64)])(f, 0), "other files"),
        (dataset((10**9, 1024), "f4", chunks=(1, 1024)), "over the limit"),
        (dataset((10**6, 1024), "f4", chunks=(1, 1024)), "does not hold so many"),
        (dataset((99, 8), "f4", compression="gzip"), "does not hold so many"),
        (dataset((9, 8), "f4", compression=32015, allow_unknown_filter=True), "plug-in"),
        (dataset(data=np.array([["a"]], "S1")), "plain numbers"),
        (dataset(data=np.zeros((2, 3, 4))), "has the shape"),
        (dataset(data=np.where(np.arange(12)[:, None] == 4, np.nan, FEATURES)), "tile 5 are NaN"),
        (dataset(data=FEATURES.astype(float) * 1e300), "infinite"),
        (with_coords(CORNERS[:5]), "12 rows"),
        (with_coords(CORNERS * np.nan), "no place"),
        (lambda file, _: file.update(other=FEATURES), "no dataset"),
        (lambda f, _: [f.update(features=FEATURES), f.attrs.update(tiletrial_format=9)], "Upgrade"),
    ],
)
def test_a_hostile_or_faulty_file_is_refused_by_name(make, cause, tmp_path):
    with h5py.File(tmp_path / "bad.h5", "w") as file:
        make(file, str(foreign.clam(tmp_path / "other.h5")))

    def use():
        file = open_features(tmp_path / "bad.h5")
        return file.read(), file.places()

    with pytest.raises(InputError, match=rf"bad\.h5.*{cause}"):
        use()


def test_a_damaged_file_fails_alone(tmp_path):
    content = ours(tmp_path / "a.h5").read_bytes()
    for name, damaged in {"empty": b"", "page": b"<html>", "short": content[:-40]}.items():
        (tmp_path / f"{name}.h5").write_bytes(damaged)
    assert ["damaged" in each.failure for each in gathered(tmp_path).slides] == [False, *[True] * 3]
