"""An encoder as it is sent to workers, each of which loads and compiles it once."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache, partial
from pathlib import Path

from classifiers.networks.architectures import Encoder
from classifiers.networks.declared import declared
from classifiers.networks.encoders import published_encoder, weights_digest
from classifiers.networks.engines import Engine, Precision, precisions_here
from tiletrial_core.errors import InputError

USUAL_MPP = 0.5

_COMPILING = threading.Lock()


@dataclass(frozen=True)
class Embedder:
    """`load` must survive pickling. Tiles are cut at `size` and `mpp`, unless a user says else.

    `digest` is empty until the encoder has been `identified`.
    """

    name: str
    load: Callable[[], Encoder] = field(compare=False, repr=False)
    views: int = 1
    size: int | None = None
    mpp: float | None = None
    digest: str = ""

    def identified(self) -> "Embedder":
        """With the digest of its weights, and with a size and a scale. This loads the encoder."""
        if self.digest:
            return self
        encoder = self.load()
        size, mpp = self.size or encoder.layout.size, self.mpp or USUAL_MPP
        return Embedder(self.name, self.load, self.views, size, mpp, weights_digest(encoder))

    def engine(self, float32: bool, threads: int | None) -> tuple[Engine, Precision]:
        """The engine that all of this process's tasks share."""
        with _COMPILING:
            return _compiled(self, float32, threads)


class _Published(Embedder):
    def identified(self) -> Embedder:
        found = published_encoder(self.name)
        size, mpp = self.size or found.tile_size, self.mpp or found.mpp or USUAL_MPP
        return Embedder(found.name, self.load, 1, size, mpp, weights_digest(found.encoder))


def published_embedder(model: str) -> Embedder:
    """An encoder as its makers use it: their pooling, tile size and scale, and one view."""
    model = str(Path(model).resolve()) if Path(model).exists() and not declared(model) else model
    return _Published(model, partial(_published, model))


def _published(model: str) -> Encoder:
    return published_encoder(model).encoder


@lru_cache(maxsize=1)
def _compiled(embedder: Embedder, float32: bool, threads: int | None) -> tuple[Engine, Precision]:
    encoder, here = embedder.load(), precisions_here()
    if weights_digest(encoder) != embedder.digest:
        raise InputError(
            f"A worker has other weights for {embedder.name} than this run began with. Give "
            "--model a folder of weights that all workers share."
        )
    # A ResNet's first stage carries small signals on large constants, which bfloat16 rounds away.
    is_sensitive = encoder.layout.family == "resnet" and "part-bfloat16" in here
    precision: Precision = "float32" if float32 else "part-bfloat16" if is_sensitive else here[-1]
    return Engine(encoder, embedder.views, precision, threads), precision
