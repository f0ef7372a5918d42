"""Where features are kept between runs: with the user, and never in a folder that is shared."""

import hashlib
import os
from pathlib import Path

import platformdirs

from classifiers.features.layouts import VERSION
from tiletrial_core.errors import InputError
from tiletrial_core.files import write_bytes

VARIABLE = "TILETRIAL_FEATURES"


def store_folder() -> Path:
    """The store, which only its owner can read. Anything in it can be deleted between runs."""
    stated = os.environ.get(VARIABLE)
    folder = Path(stated) if stated else platformdirs.user_cache_path("tiletrial") / "features"
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"Features cannot be kept in {folder} ({error.strerror}). Name another folder in the "
            f"environment variable {VARIABLE}."
        ) from error
    return folder.resolve()


def kept_slide(store: Path, key: str) -> Path:
    """Where the store has the features with this key, or would have them."""
    return store / "slides" / f"{key}.h5"


def known_places(store: Path, key: str) -> list[Path]:
    """The store's own file for this key, and the one that `embed` last wrote for it elsewhere."""
    own = kept_slide(store, key)
    pointer = own.with_suffix(".path")
    return [own, Path(os.fsdecode(pointer.read_bytes()))] if pointer.exists() else [own]


def remember(store: Path, key: str, file: Path) -> None:
    """Note where a file is, without a second copy of it."""
    pointer = kept_slide(store, key).with_suffix(".path")
    pointer.parent.mkdir(exist_ok=True)
    write_bytes(pointer, os.fsencode(file.resolve()))


def key_of(*facts: object) -> str:
    """A name for features, which changes with any of the facts that decide them."""
    return hashlib.sha256(repr((VERSION, *facts)).encode()).hexdigest()[:32]
