"""A saved model, ready to score images, in this process or in a worker."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import starmap
from pathlib import Path
from typing import NamedTuple

import numpy as np

from classifiers.images.samples import Sample
from classifiers.inference.explanations import explained
from classifiers.models.card import Card
from classifiers.models.heads import beside_an_engine
from classifiers.models.model import Model, load_model
from classifiers.networks.engines import Engine, Precision


class Scored(NamedTuple):
    """What a model says of one image. `picture` is its Grad-CAM, if those were asked for."""

    probabilities: np.ndarray
    unfamiliar: bool | None
    picture: np.ndarray | None = None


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

    def score(self, samples: Iterable[Sample]) -> Iterator[Scored]:
        model, engine = _compiled(self)
        if self.explain:
            for features, picture in explained(engine, model.encoder.layout, model.head, samples):
                with beside_an_engine():
                    said = model.head.probabilities(features), model.unfamiliar(features)
                yield Scored(*said, picture)
            return
        yield from starmap(Scored, model.scored(engine, samples))


@lru_cache(maxsize=1)
def _compiled(scorer: Scorer) -> tuple[Model, Engine]:
    model = load_model(scorer.folder)
    options = scorer.precision, scorer.threads, scorer.explain
    return model, Engine(model.encoder, model.card.views, *options)
