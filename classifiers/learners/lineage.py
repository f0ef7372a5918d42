"""What a model inherits from a trained model that it starts from: the patients that one has met."""

from collections.abc import Iterator, Sequence
from functools import reduce
from operator import or_

import numpy as np

from classifiers.data.dataset import Dataset
from classifiers.data.splits import Split
from classifiers.learners.pretrained import parent_card
from classifiers.models.training_set import TrainingSet
from classifiers.recipes.recipe import Network
from tiletrial_core.errors import InputError
from tiletrial_core.wording import counted


def with_inherited(own: TrainingSet, network: Network) -> TrainingSet:
    return reduce(or_, (met for _, met in _parents(network)), own)


def require_new_tests(network: Network, dataset: Dataset, splits: Sequence[Split]) -> None:
    """A test on patients that the starting model has met would flatter the new one."""
    tested = np.concatenate([split.test for split in splits])
    for model, met in _parents(network):
        seen = met.seen(dataset.cases, dataset.hashes).fillna(False).to_numpy(bool)
        if count := int(seen[tested].sum()):
            first = dataset.cases["case"].iloc[tested[seen[tested]][0]]
            raise InputError(
                f"{model} was trained on the patients, slides or images of "
                f"{counted(count, 'test case')}, such as {first!r}. Leave those out, or start from "
                "a pretrained encoder. If other people only share their names, rename them."
            )


def _parents(network: Network) -> Iterator[tuple[str, TrainingSet]]:
    for model in filter(None, (network.model, network.fallback)):
        if card := parent_card(network.model_copy(update={"model": model})):
            yield model, card.trained_on
