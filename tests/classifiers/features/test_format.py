"""`features-format-1.h5` is what `embed` wrote of a synthetic slide. Every release must read it."""

from pathlib import Path

import h5py
import pytest
from hypothesis import given
from hypothesis import strategies as st

from classifiers.features.coordinates import read_grid
from classifiers.features.files import open_features
from classifiers.features.places import SlideFacts
from classifiers.features.writing import fill, new_file
from tiletrial_core.errors import InputError

STORED = Path(__file__).with_name("features-format-1.h5")
CONTENT = STORED.read_bytes()
HEAP = CONTENT.index(b"GCOL")


def everything(path):
    with h5py.File(path) as file:
        parts = {name: (x.dtype, x[:].tolist(), dict(x.attrs)) for name, x in file.items()}
        return parts | dict(file.attrs)


def test_a_file_of_format_1_is_read():
    file = open_features(STORED)

    assert file.space.describe() == "tiny, 32 features of 128 µm tiles"
    assert (file.space.digest[:8], file.key[:8], file.precision) == (
        "d4541f8f",
        "ae2de37b",
        "float32",
    )
    checksum = "ac245e1dc63d0c3a5235c627e85eb339"
    assert file.slide == SlideFacts("synthetic.svs", checksum, 0.5, (1024, 768))
    assert (file.tiles, file.read().sum()) == (7, pytest.approx(324.47015))
    assert (file.places().corners[:3].tolist(), file.places().extent) == (
        [[256, 0], [512, 0], [0, 256]],
        256,
    )
    assert read_grid(STORED).tiling.size == 128


def test_the_same_features_are_still_written_alike(tmp_path):
    old, path = open_features(STORED), tmp_path / "synthetic.h5"
    with new_file(path, old.tiles, old.space, old.places(), old.slide, old.tiling.size) as file:
        file.attrs.update(key=old.key, precision=old.precision, inked_tiles=old.inked)
        fill(file, [old.read()])
    assert everything(path) == everything(STORED)


def damaged(folder, changes):
    content = bytearray(CONTENT)
    for place, byte in changes.items():
        content[place] = byte
    (folder / "bad.h5").write_bytes(content)
    return folder / "bad.h5"


@pytest.mark.timeout(60, method="thread")
def test_damage_on_which_the_library_would_hang_is_named(tmp_path):
    with pytest.raises(InputError, match=r"bad\.h5.*garbled"):
        open_features(damaged(tmp_path, {HEAP + 25: 1}))


@pytest.mark.timeout(60, method="thread")
@given(st.dictionaries(st.integers(0, HEAP + 300), st.integers(0, 255), min_size=1, max_size=4))
def test_any_damage_to_the_header_is_harmless_or_named(tmp_path_factory, changes):
    try:
        file = open_features(damaged(tmp_path_factory.getbasetemp(), changes))
        file.places()
        is_sound = file.read().shape == (file.tiles, file.space.width)
    except InputError as error:
        is_sound = "bad.h5" in str(error)
    assert is_sound
