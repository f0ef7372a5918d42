import pytest

from tiletrial_core.errors import InputError
from tiletrial_core.files import replacing
from tiletrial_core.folders import claim_folder, open_folder


def test_a_folder_of_ours_can_be_claimed_again_but_not_for_something_else(tmp_path):
    folder = claim_folder(tmp_path / "new" / "out", "model", 1)
    (folder / "weights").touch()

    assert claim_folder(folder, "model", 1) == folder
    with pytest.raises(InputError, match="model, not study"):
        claim_folder(folder, "study", 1)


def test_somebody_elses_folder_or_file_is_left_alone(tmp_path):
    thesis = tmp_path / "thesis.txt"
    thesis.write_text("years of work")

    with pytest.raises(InputError, match="not empty"):
        claim_folder(tmp_path, "model", 1)
    with pytest.raises(InputError, match="cannot be made a folder"):
        claim_folder(thesis, "model", 1)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["years of work"]


def test_older_formats_open_and_newer_ones_are_refused(tmp_path):
    claim_folder(tmp_path, "study", 2)

    assert open_folder(tmp_path, "study", 3) == 2
    with pytest.raises(InputError, match="Upgrade tiletrial"):
        open_folder(tmp_path, "study", 1)


def test_a_failed_write_keeps_the_old_file(tmp_path):
    target = tmp_path / "scores.csv"
    target.write_text("old")

    def fail_halfway():
        with replacing(target) as temporary:
            temporary.write_text("ne")
            raise OSError("disk full")

    with pytest.raises(OSError, match="disk full"):
        fail_halfway()
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]
