"""Gradient descent on a whole network, or on its later stages, in Keras."""

import math
import time
from collections.abc import Callable, Iterator
from functools import cached_property, lru_cache, partial
from itertools import islice

import numpy as np

from classifiers.augmentation import augmented
from classifiers.calibration import log_loss
from classifiers.heads import Head
from classifiers.images import read_image
from classifiers.learners.descent import Batch, Descent, dtype_policy
from classifiers.learners.learner import ROWS_AT_ONCE, Fit, Learner
from classifiers.networks.architectures import Encoder
from classifiers.networks.backend import keras
from classifiers.networks.engines import Engine
from classifiers.networks.keras_graph import KerasGraph
from classifiers.recipe import Training
from classifiers.splits import Split
from classifiers.streams import ahead, batched
from tiletrial_core.executor import cores
from tiletrial_core.progress import progress

_IMAGE_CACHE_BYTES = 32 * 2**20
_TRIAL_STEPS = 2


class _Trainee(Descent):
    """An encoder with one dense layer on top."""

    def __init__(self, encoder: Encoder, classes: int, training: Training) -> None:
        keras.backend.clear_session()
        self.graph = KerasGraph(encoder, dtype_policy(training), training.frozen_stages)
        self.dense = keras.layers.Dense(classes, kernel_initializer="zeros", dtype="float32")
        super().__init__(keras.Model(self.graph.input, self.dense(self.graph.features)), training)


class FineTuner(Learner):
    """Keeps the epoch with the lowest validation loss."""

    def fit(self, split: Split) -> Fit:
        training = self.recipe.training
        trainee = _Trainee(self.encoder, len(self.dataset.classes), training)
        steps = self._steps(split)
        trainee.run(
            f"Training ({split.name})",
            steps,
            partial(self._batches, split, steps=steps),
            partial(self._validate, trainee, split),
            self.checkpoint(split),
        )
        head = Head(*trainee.dense.get_weights())
        encoder = Encoder(self.encoder.layout, trainee.graph.current_weights())
        return Fit(encoder, head, [(split.validation, head)], trainee.curve)

    def features(self, encoder: Encoder, rows: np.ndarray) -> Iterator[np.ndarray]:
        engine = Engine(encoder, self.recipe.network.views)
        with progress("Scoring", len(rows)) as advance:
            for block in batched(engine.features(self.images(rows)), ROWS_AT_ONCE // 8):
                advance(len(block))
                yield np.array(block)

    def seconds(self, split: Split) -> tuple[float, float]:
        training = self.recipe.training
        clock = [time.perf_counter()]
        trainee = _Trainee(self.encoder, len(self.dataset.classes), training)
        for batch in islice(self._batches(split, 0, _TRIAL_STEPS + 1), _TRIAL_STEPS + 1):
            trainee.model.train_on_batch(*batch)
            clock.append(time.perf_counter())
        start_up, step = clock[1] - clock[0], (clock[-1] - clock[1]) / _TRIAL_STEPS
        # A forward pass is about a third of a plain step.
        forward = step / (6 if training.optimizer == "sam" else 3) / training.batch_size
        epoch = self._steps(split) * step + len(split.validation) * forward
        return 0, start_up + training.epochs * epoch + len(split.test) * forward

    def _steps(self, split: Split) -> int:
        return math.ceil(len(split.train) / self.recipe.training.batch_size)

    @cached_property
    def _read(self) -> Callable[[str], np.ndarray]:
        size = self.recipe.network.size
        return lru_cache(_IMAGE_CACHE_BYTES // (3 * size**2))(partial(read_image, size=size))

    def _batches(self, split: Split, epoch: int, steps: int) -> Iterator[Batch]:
        """An epoch's batches, which depend only on the seed. The last is filled from the first."""
        order = np.random.default_rng([self.seed, epoch]).permutation(split.train)
        rows_of_step = np.resize(order, (steps, self.recipe.training.batch_size))
        weights = self.class_weights(split).astype(np.float32)

        def batch(step: int) -> Batch:
            random = np.random.default_rng([self.seed, epoch, step + 1])
            images = map(self._read, self.dataset.paths(rows_of_step[step]))
            labels = self.dataset.labels[rows_of_step[step]].astype(np.int32)
            changed = [augmented(image, self.recipe.augmentation, random) for image in images]
            return np.stack(changed), labels, weights[labels]

        return ahead(batch, range(steps), min(cores(), 8))

    def _validate(self, trainee: _Trainee, split: Split) -> dict[str, float]:
        size, count = self.recipe.training.batch_size, len(split.validation)
        # Whole batches only, so that Keras compiles for one shape.
        rows = np.resize(split.validation, math.ceil(count / size) * size)
        images = ahead(self._read, self.dataset.paths(rows), cores())
        blocks = [
            trainee.network.predict_on_batch(np.stack(each)) for each in batched(images, size)
        ]
        logits, labels = np.concatenate(blocks)[:count], self.dataset.labels[split.validation]
        if not np.isfinite(logits).all():
            return {"validation loss": math.nan}
        return {
            "validation loss": log_loss(logits, labels, self.class_weights(split)[labels]),
            "validation accuracy": float(np.mean(logits.argmax(axis=1) == labels)),
        }
