"""A saved model, ready to score images, in this process or in a worker."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import tee
from pathlib import Path

import numpy as np

from classifiers.explanations import explained
from classifiers.images import Sample
from classifiers.model import Card, Model, load_model
from classifiers.networks.engines import Engine, Precision
from tiletrial_core.streams import batched

_IMAGES_AT_THE_HEAD = 32


@dataclass(frozen=True)
class Scorer:
    """Light enough to send with every task; each process compiles the model only once."""

    folder: Path
    weights_hash: str
    precision: Precision
    threads: int | None
    explain: bool

    @property
    def card(self) -> Card:
        return _compiled(self)[0].card

    def score(self, samples: Iterable[Sample]) -> Iterator[tuple[np.ndarray, np.ndarray | None]]:
        """Each sample's probabilities, and its Grad-CAM picture if those were asked for."""
        model, engine = _compiled(self)
        if self.explain:
            for features, picture in explained(engine, model.encoder.layout, model.head, samples):
                yield model.head.probabilities(features), picture
            return
        kept, fed = tee(samples)
        encoded = engine.features(sample.pixels for sample in fed)
        inputs = (np.concatenate([own, x.metadata]) for own, x in zip(encoded, kept, strict=True))
        for block in batched(inputs, _IMAGES_AT_THE_HEAD):
            yield from ((row, None) for row in model.head.probabilities(np.array(block)))


@lru_cache(maxsize=1)
def _compiled(scorer: Scorer) -> tuple[Model, Engine]:
    model = load_model(scorer.folder)
    options = scorer.precision, scorer.threads, scorer.explain
    return model, Engine(model.encoder, model.card.views, *options)
