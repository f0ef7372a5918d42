"""Where features are kept between runs: for their owner alone, and within a limit."""

import hashlib
import os
import shutil
import time
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import platformdirs

from classifiers.features.layouts import VERSION
from tiletrial_core.errors import InputError
from tiletrial_core.files import write_bytes
from tiletrial_core.progress import note

VARIABLE, LIMIT_VARIABLE = "TILETRIAL_FEATURES", "TILETRIAL_FEATURES_GB"
# The store may be named as a folder that holds other things, so nothing else is ever touched.
SLIDES, TILES = "slide-features", "tile-features"

_GIGABYTE, _USUAL_GIGABYTES = 10**9, 50
# What was used since may belong to a run that is still going.
_SECONDS_IN_USE = 24 * 3600


def store_folder() -> Path:
    """The store, which only its owner can read. Anything in it can be deleted between runs."""
    stated = os.environ.get(VARIABLE)
    usual = platformdirs.user_cache_path("tiletrial") / "features"
    folder = Path(stated).expanduser() if stated else usual
    try:
        for part in (folder / SLIDES, folder / TILES):
            part.mkdir(mode=0o700, parents=True, exist_ok=True)
            os.utime(part)  # This fails if the folder is another user's.
    except OSError as error:
        raise InputError(
            f"Features cannot be kept in {folder} ({error.strerror}). Name a folder of your own "
            f"in the environment variable {VARIABLE}."
        ) from error
    return folder.resolve()


def make_room(store: Path, in_use: Iterable[Path]) -> None:
    """Note that these files are in use, and remove the longest unused if the store is too large."""
    for file in in_use:
        with suppress(FileNotFoundError):
            os.utime(file)
    entries: dict[Path, dict[Path, os.stat_result]] = defaultdict(dict)
    for file in (*(store / SLIDES).rglob("*.*"), *(store / TILES).rglob("*.*")):
        with suppress(FileNotFoundError):
            if file.is_file():
                entries[file.with_suffix("")][file] = file.stat()
    last_use = {name: max(x.st_mtime for x in files.values()) for name, files in entries.items()}
    before = size = sum(x.st_size for files in entries.values() for x in files.values())
    limit = _limit(room=size + shutil.disk_usage(store).free)
    for name in sorted(entries, key=last_use.__getitem__):
        if size <= limit or last_use[name] > time.time() - _SECONDS_IN_USE:
            break
        for file, facts in entries[name].items():
            file.unlink(missing_ok=True)
            size -= facts.st_size
    if size < before:
        note(
            f"Removed {(before - size) / _GIGABYTE:.2g} GB of long unused features from {store}, "
            f"whose limit is {limit / _GIGABYTE:.3g} GB ({LIMIT_VARIABLE})."
        )


def _limit(room: int) -> float:
    if not (stated := os.environ.get(LIMIT_VARIABLE)):
        return min(_USUAL_GIGABYTES * _GIGABYTE, room / 2)
    with suppress(ValueError):
        if float(stated) >= 0:
            return float(stated) * _GIGABYTE
    raise InputError(f"{LIMIT_VARIABLE} is '{stated}'. Give a number of gigabytes, such as 200.")


def kept_slide(store: Path, key: str) -> Path:
    """Where the store has the features with this key, or would have them."""
    return store / SLIDES / f"{key}.h5"


def known_places(store: Path, key: str) -> list[Path]:
    """The store's own file for this key, and the one that `embed` last wrote for it elsewhere."""
    own = kept_slide(store, key)
    with suppress(FileNotFoundError):
        return [own, Path(os.fsdecode(own.with_suffix(".path").read_bytes()))]
    return [own]


def remember(store: Path, key: str, file: Path) -> None:
    """Note where a file is, without a second copy of it."""
    write_bytes(kept_slide(store, key).with_suffix(".path"), os.fsencode(file.resolve()))


def key_of(*facts: object) -> str:
    """A name for features, which changes with any of the facts that decide them."""
    return hashlib.sha256(repr((VERSION, *facts)).encode()).hexdigest()[:32]
