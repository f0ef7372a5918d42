"""Gated attention pooling (Ilse et al. 2018), fitted in Keras on each slide's shortlist."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import special

from classifiers.learners.calibration import log_loss
from classifiers.learners.slides.held import Held
from classifiers.learners.slides.learner import Pooled, SlideLearner
from classifiers.models.slides.attention import GatedAttention
from classifiers.networks.backend import keras
from classifiers.networks.devices import announce_device
from classifiers.recipes.slides import Attention
from tiletrial_core.errors import TiletrialError
from tiletrial_core.progress import progress

_CURVE_POINTS = 6
_ABSENT = -1e9


class GatedNetworks(keras.Model):
    """A network for each inner fold, side by side, so that one step advances them all.

    It takes components by slide, network and tile, with a mask of the tiles that are present.
    """

    def __init__(self, count: int, inputs: int, questions: int, how: Attention, seed: int) -> None:
        super().__init__()
        random = np.random.default_rng(seed)
        # Components have a length near 1, and the layers expect each input to.
        self.gain = float(np.sqrt(inputs))
        self.dropout = keras.layers.Dropout(how.dropout, seed=int(random.integers(2**31)))

        def weight(rows: int, columns: int) -> Any:
            values = random.uniform(-1, 1, (count, rows, columns)) / np.sqrt(rows)
            return self.add_weight(values.shape, keras.initializers.Constant(values))

        def bias(columns: int) -> Any:
            return self.add_weight((count, 1, columns), "zeros")

        self.hidden, self.hidden_bias = weight(inputs, how.width), bias(how.width)
        self.gates, self.gates_bias = (
            weight(how.width, 2 * how.gate_width),
            bias(2 * how.gate_width),
        )
        self.attention = weight(how.gate_width, questions)
        self.classifier, self.bias = weight(how.width, questions), bias(questions)
        self.built = True

    def call(self, inputs: tuple[Any, Any], training: bool = False) -> Any:
        ops, (tiles, present) = keras.ops, inputs

        def dense(values: Any, kernel: Any) -> Any:
            return ops.einsum("sntd,nde->snte", values, kernel)

        hidden = ops.relu(dense(tiles, self.hidden * self.gain) + self.hidden_bias)
        hidden = self.dropout(hidden, training=training)
        values, gates = ops.split(dense(hidden, self.gates) + self.gates_bias, 2, axis=-1)
        attention = dense(ops.tanh(values) * ops.sigmoid(gates), self.attention)
        attention = ops.softmax(ops.where(present[..., None], attention, _ABSENT), axis=2)
        return ops.sum(attention * (dense(hidden, self.classifier) + self.bias), axis=2)

    def exported(self, questions: np.ndarray) -> GatedAttention:
        hidden, *others = self.hidden * self.gain, self.hidden_bias, self.gates, self.gates_bias
        others += [self.attention, self.classifier, self.bias]
        arrays = [np.array(keras.ops.convert_to_numpy(each)) for each in (hidden, *others)]
        arrays += [np.zeros_like(arrays[-1]), questions]
        return GatedAttention(*arrays)


class AttentionLearner(SlideLearner):
    """The last epoch is kept: choosing one by a few dozen slides would mostly follow chance."""

    def pool(self, held: Held) -> Pooled:
        how, answers = self.recipe.attention, self.questions[:, self.dataset.labels[held.rows]].T
        sizes = len(held.folds), held.means.shape[1], len(self.questions)
        announce_device(trains=True)
        networks, curve = GatedNetworks(*sizes, how, self.seed), []
        steps = -(-(len(answers) - np.bincount(held.fold).min()) // how.batch_size)
        rate = keras.optimizers.schedules.CosineDecay(how.learning_rate, steps * how.epochs)
        optimizer = keras.optimizers.AdamW(rate, weight_decay=how.weight_decay, clipnorm=5)
        networks.compile(optimizer, keras.losses.BinaryCrossentropy(from_logits=True))
        batches = _batches(held, answers, how.batch_size, self.seed)
        with progress("Fitting attention", how.epochs) as advance:
            for epoch in range(1, how.epochs + 1):
                for _ in range(steps):
                    networks.train_on_batch(*next(batches))
                if (how.epochs - epoch) % -(-how.epochs // _CURVE_POINTS) == 0:
                    pooler, validation = _validated(networks.exported(self.questions), held)
                    loss = log_loss(validation @ self.questions, self.dataset.labels[held.rows])
                    curve.append({"epoch": epoch, "validation loss": loss})
                advance(1)
        return Pooled(pooler, [*map(pooler.member, held.folds)], validation, curve)


def _batches(
    held: Held, answers: np.ndarray, size: int, seed: int
) -> Iterator[tuple[tuple[np.ndarray, np.ndarray], np.ndarray]]:
    """Without end, each network's next slides, from those that its fold does not hold out."""
    random = np.random.default_rng(seed)

    def shuffled(fold: int) -> Iterator[int]:
        while True:
            yield from random.permutation(np.flatnonzero(held.fold != fold))

    queues, sampled = [*map(shuffled, held.folds)], held.sampled
    while True:
        slides = np.array([[next(queue) for queue in queues] for _ in range(size)])
        own = list(zip(held.found, slides.T, strict=True))
        values = np.stack([found.values[rows] for found, rows in own], axis=1)
        present = np.stack([found.present[rows] for found, rows in own], axis=1)
        tiles = np.concatenate([sampled.values[slides], values], axis=2)
        mask = np.concatenate([sampled.present[slides], present], axis=2)
        yield (tiles, mask), answers[slides].astype(np.float32)


def _validated(pooler: GatedAttention, held: Held) -> tuple[GatedAttention, np.ndarray]:
    """The pooler with its `usual` attention, and its logits for the held-out slides."""
    logits, totals = np.empty((2, len(held.rows), len(pooler.questions)))
    for slide, fold in enumerate(held.fold):
        (attention,), (own,) = pooler.member(fold).outputs(held.shortlist(slide))
        totals[slide] = special.logsumexp(attention, axis=0)
        logits[slide] = (np.exp(attention - totals[slide]) * own).sum(axis=0)
    if not np.isfinite(logits).all():
        raise TiletrialError("The attention network diverged. Lower [attention] learning_rate.")
    usual = [np.quantile(totals[held.fold == fold], [0.25], axis=0) for fold in held.folds]
    return replace(pooler, usual=np.array(usual, np.float32)), logits
