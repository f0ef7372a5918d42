import pytest

from tiletrial_core.errors import InputError
from tiletrial_core.settings import Settings, read_toml, validated


class Plan(Settings):
    readers: list[str]
    washout_days: float = 14


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "holds no settings"),
        ("washout_days = 1", "'readers' is missing"),
        ("readers = []\nwashout_day = 1", "rename it to 'washout_days'"),
        ("readers = []\nwashout_days = nan", "'washout_days': .* finite"),
        ("readers = [r1]", "not valid TOML.*line 1"),
        ("readers = " + "[" * 100_000, "nested too deeply|not valid TOML"),
    ],
    ids=["empty", "missing", "misspelt", "nan", "unquoted", "nested"],
)
def test_bad_settings_name_the_file_and_the_key(tmp_path, text, message):
    path = tmp_path / "plan.toml"
    path.write_text(text)

    with pytest.raises(InputError, match=f"plan.toml.*({message})"):
        validated(Plan, read_toml(path), path)


def test_a_file_saved_by_notepad_with_numbered_readers_is_read(tmp_path):
    path = tmp_path / "plan.toml"
    path.write_bytes("\ufeffreaders = [1, 'b']\r\n".encode())

    assert validated(Plan, read_toml(path), path) == Plan(readers=["1", "b"])
