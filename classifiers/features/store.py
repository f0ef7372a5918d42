"""Where features are kept between runs: with the user, and never in a folder that is shared."""

import hashlib
import os
from pathlib import Path

import platformdirs

from classifiers.features.layouts import VERSION
from tiletrial_core.errors import InputError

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


def key_of(*facts: object) -> str:
    """A name for features, which changes with any of the facts that decide them."""
    return hashlib.sha256(repr((VERSION, *facts)).encode()).hexdigest()[:32]
