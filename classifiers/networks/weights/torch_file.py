"""The tensors that `torch.save` wrote, in its zip format or the older one, without PyTorch."""

import io
import math
import struct
import zipfile
from collections.abc import Callable
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import ml_dtypes
import numpy as np

from classifiers.networks.graph import Weights
from classifiers.networks.weights.inert_pickle import OUTSIDE, Call, read_pickle
from classifiers.networks.weights.safetensors_file import mapped
from tiletrial_core.files import MEGABYTE

# The table of a ViT with a billion weights takes a fortieth of this.
MAX_PICKLE_BYTES = 4 * MEGABYTE
MAX_TENSORS = 20_000
# Tensors may share their numbers, but a small file must not stand for endless ones.
_MAX_SHARING = 4
_OLD_MAGIC = 0x1950A86A20F9469CFC6C
_STORAGE_TYPES = {
    f"torch.{name}Storage": np.dtype(kind)
    for name, kind in {
        **{"Float": "<f4", "Half": "<f2", "BFloat16": ml_dtypes.bfloat16, "Double": "<f8"},
        **{"Long": "<i8", "Int": "<i4", "Byte": "u1", "Bool": "?"},
    }.items()
}


class _View(NamedTuple):
    """Where in a storage a tensor's numbers are, counted in numbers."""

    storage: str
    dtype: np.dtype
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]


_Contents = tuple[dict[str, _View], Callable[[str], np.ndarray]]


def mapped_torch_file(path: Path) -> Weights:
    """A table of tensors, or one bare tensor under the name "".

    Raises `ValueError` for a file that is damaged, too large, or holds anything else.
    """
    content = mapped(path)
    try:
        views, storage = _zipped(path, content) if content[:2].tobytes() == b"PK" else _old(content)
        sizes = (math.prod(view.shape) * view.dtype.itemsize for view in views.values())
        if sum(sizes) > _MAX_SHARING * len(content):
            raise ValueError("its tensors claim more numbers than the file holds")
        return {name: _tensor(view, storage(view.storage)) for name, view in views.items()}
    # zipfile raises RuntimeError for a password and for a version that it does not know.
    except (
        *(zipfile.BadZipFile, struct.error, EOFError, RuntimeError),
        *(LookupError, OverflowError, TypeError),
    ) as error:
        raise ValueError("it is damaged or incomplete") from error


def _zipped(path: Path, content: np.ndarray) -> _Contents:
    with zipfile.ZipFile(path) as archive:
        entries = {PurePosixPath(each.filename).name: each for each in archive.infolist()}

    def entry(name: str) -> np.ndarray:
        info = entries[name]
        if info.compress_type != zipfile.ZIP_STORED:
            raise ValueError("it was compressed after PyTorch saved it")
        # An entry's own header is 30 bytes, and ends in the lengths of two more fields.
        lengths = struct.unpack_from("<HH", content.data, info.header_offset + 26)
        return content[info.header_offset + 30 + sum(lengths) :][: info.file_size]

    if "byteorder" in entries and entry("byteorder")[:6].tobytes() != b"little":
        raise ValueError("it was saved on a big-endian machine")
    if len(table := entry("data.pkl")) > MAX_PICKLE_BYTES:
        raise ValueError(f"its pickle is over {MAX_PICKLE_BYTES // MEGABYTE} MB")
    return _views(read_pickle(io.BytesIO(table.tobytes()))), entry


def _old(content: np.ndarray) -> _Contents:
    """Five pickles, and then each storage after the count of its numbers."""
    file = io.BytesIO(content[:MAX_PICKLE_BYTES].tobytes())
    if content[0] != 0x80 or read_pickle(file) != _OLD_MAGIC:
        raise ValueError("it is not a file that torch.save wrote")
    _, _, table, order = (read_pickle(file) for _ in range(4))
    views, rest, storages = _views(table), content[file.tell() :], {}
    widths = {view.storage: view.dtype.itemsize for view in views.values()}
    if not isinstance(order, list) or not all(isinstance(key, str) for key in order):
        raise ValueError("its list of storages is damaged")
    for key in order:
        end = 8 + int.from_bytes(rest[:8], "little") * widths[key]
        storages[key], rest = rest[8:end], rest[end:]
    return views, storages.__getitem__


def _views(table: object) -> dict[str, _View]:
    if isinstance(table, Call):
        table = {"": table}
    for wrapper in ("state_dict", "model"):
        if isinstance(table, dict) and isinstance(table.get(wrapper), dict):
            table = table[wrapper]
    if not isinstance(table, dict) or not table:
        raise ValueError("it holds no table of tensors, as `torch.save(model.state_dict())` does")
    if len(table) > MAX_TENSORS:
        raise ValueError(f"it holds over {MAX_TENSORS:,} tensors")
    return {name: _view(name, value) for name, value in table.items()}


def _view(name: str, value: object) -> _View:
    match value:
        case Call("torch._utils._rebuild_parameter", (tensor, *_)):
            value = tensor
    match value:
        case Call(
            "torch._utils._rebuild_tensor_v2",
            (Call(place, ("storage", str(kind), str(key), *_)), offset, shape, strides, *_),
        ) if place == OUTSIDE and kind in _STORAGE_TYPES and len(shape) == len(strides) <= 8:
            if all(
                isinstance(number, int) and number >= 0 for number in (offset, *shape, *strides)
            ):
                return _View(key, _STORAGE_TYPES[kind], offset, tuple(shape), tuple(strides))
    raise ValueError(f"its entry {name[:80]!r} is not a plain tensor")


def _tensor(view: _View, storage: np.ndarray) -> np.ndarray:
    width = view.dtype.itemsize
    last = view.offset + sum((n - 1) * step for n, step in zip(*view[3:], strict=True))
    if all(view.shape) and (last + 1) * width > len(storage):
        raise ValueError("a tensor reaches past its stored numbers")
    strides = [width * step for step in view.strides]
    return np.ndarray(view.shape, view.dtype, storage, width * view.offset, strides)
