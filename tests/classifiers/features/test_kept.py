import os
import time

import numpy as np
import pytest

from classifiers.features.kept import keep_features
from classifiers.features.store import store_folder
from tiletrial_core.errors import InputError

VECTORS = np.random.default_rng(0).normal(size=(10, 6)).astype(np.float32)


def encoded(images, folder, key="one", stop_after=None):
    """The images that a run had to encode."""
    images, asked = np.array(images), []

    def encode(rows):
        for image in images[rows]:
            if len(asked) == stop_after:
                raise KeyboardInterrupt
            asked.append(image)
            yield VECTORS[image]

    kept = keep_features(key, images.astype("S16"), encode, folder)
    assert (kept.read(np.arange(len(images))) == VECTORS[images]).all()
    return asked


def test_an_image_is_encoded_once_for_each_encoder_whatever_its_table(tmp_path):
    assert encoded([0, 1, 2, 1], tmp_path) == [0, 1, 2]
    assert encoded([2, 5, 0], tmp_path) == [5]
    assert encoded([5, 1], tmp_path) == []
    assert encoded([5, 1], tmp_path, "two") == [5, 1]


def test_an_interrupted_run_goes_on(tmp_path):
    with pytest.raises(KeyboardInterrupt):
        encoded(range(6), tmp_path, stop_after=4)
    (file,) = tmp_path.rglob("*.vectors")
    file.write_bytes(file.read_bytes()[:-5])
    assert encoded(range(6), tmp_path) == [3, 4, 5]


def test_a_damaged_vector_is_encoded_again(tmp_path):
    encoded(range(4), tmp_path)
    (file,) = tmp_path.rglob("*.vectors")
    file.write_bytes(file.read_bytes().replace(VECTORS[2].tobytes(), bytes(24)))
    assert encoded([1, 2, 3], tmp_path) == [2]
    assert encoded(range(4), tmp_path) == [3]


def test_only_its_owner_reads_the_store(tmp_path, monkeypatch):
    tmp_path.chmod(0o755)
    monkeypatch.setenv("TILETRIAL_FEATURES", str(tmp_path))
    encoded([0], store_folder())
    assert {part.stat().st_mode & 0o777 for part in tmp_path.iterdir()} == {0o700}


def test_a_full_store_loses_what_was_unused_longest_and_nothing_else(tmp_path, monkeypatch):
    (tmp_path / "notes.txt").write_text("The user's own.")
    for image in range(4):  # Each takes 48 bytes.
        encoded([image], tmp_path)
        for file in tmp_path.rglob("*.*"):
            os.utime(file, (time.time(), file.stat().st_mtime - 2 * 24 * 3600))
    monkeypatch.setenv("TILETRIAL_FEATURES_GB", "150e-9")
    assert encoded([0], tmp_path) == []
    assert encoded([0, 1, 2, 3], tmp_path) == [1]

    monkeypatch.setenv("TILETRIAL_FEATURES_GB", "0")  # Another run may be using today's.
    assert encoded([9], tmp_path) == [9]
    assert encoded([3, 2, 1, 0], tmp_path) == []
    assert (tmp_path / "notes.txt").exists()
    monkeypatch.setenv("TILETRIAL_FEATURES_GB", "plenty")
    with pytest.raises(InputError, match="a number of gigabytes"):
        encoded([9], tmp_path)
