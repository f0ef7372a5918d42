"""Gradient descent on a whole network, or on its later stages, in Keras."""

import json
import math
import time
from collections.abc import Callable, Iterator
from functools import cached_property, lru_cache, partial
from itertools import islice
from pathlib import Path

import numpy as np
from safetensors import safe_open
from safetensors.numpy import save_file

from classifiers.augmentation import augmented
from classifiers.calibration import log_loss
from classifiers.heads import Head
from classifiers.images import read_image
from classifiers.learners.learner import ROWS_AT_ONCE, Fit, Learner
from classifiers.learners.sam import SharpnessAware
from classifiers.networks.architectures import Encoder
from classifiers.networks.backend import keras, on_gpu
from classifiers.networks.engines import Engine
from classifiers.networks.keras_graph import KerasGraph
from classifiers.networks.openvino_graph import cpu_has_bfloat16
from classifiers.recipe import Training
from classifiers.splits import Split
from classifiers.streams import ahead, batched
from tiletrial_core.errors import TiletrialError
from tiletrial_core.executor import cores
from tiletrial_core.folders import replacing
from tiletrial_core.progress import note, progress

Batch = tuple[np.ndarray, np.ndarray, np.ndarray]

_IMAGE_CACHE_BYTES = 32 * 2**20
# Guessing among 100 classes costs 4.6.
_DIVERGED_LOSS = 100
_TRIAL_STEPS = 2


def learning_rate(training: Training, epoch: int) -> float:
    """The rate for an epoch, counted from 0."""
    if training.schedule == "decay":
        # The paper's lr_new = lr_current / (1 + decay rate × epoch), applied after every epoch.
        return training.learning_rate / np.prod(1 + training.decay_rate * np.arange(epoch + 1))
    if training.schedule == "cosine":
        return training.learning_rate * (1 + math.cos(math.pi * epoch / training.epochs)) / 2
    return training.learning_rate


def compiled(network: keras.Model, training: Training, scale_loss: bool = False) -> keras.Model:
    """A network of logits, ready to be trained as the recipe says."""
    model = SharpnessAware(network, training.rho) if training.optimizer == "sam" else network
    optimizer = keras.optimizers.SGD(
        training.learning_rate, training.momentum, global_clipnorm=training.clip_norm
    )
    if scale_loss:
        optimizer = keras.optimizers.LossScaleOptimizer(optimizer)
    model.compile(optimizer, keras.losses.SparseCategoricalCrossentropy(from_logits=True))
    optimizer.build(model.trainable_variables)
    return model


class _Trainee:
    """A network in training, with all that has to outlive a kill."""

    def __init__(self, encoder: Encoder, classes: int, training: Training) -> None:
        keras.backend.clear_session()
        policy = _policy(training)
        self.graph = KerasGraph(encoder, policy, training.frozen_stages)
        self.dense = keras.layers.Dense(classes, kernel_initializer="zeros", dtype="float32")
        self.network = keras.Model(self.graph.input, self.dense(self.graph.features))
        self.model = compiled(self.network, training, scale_loss=policy == "mixed_float16")
        self.variables = [*self.network.variables, *self.model.optimizer.variables]
        self.best: list[np.ndarray] = []
        self.curve: list[dict[str, float]] = []

    def save(self, path: Path) -> None:
        tensors = {f"now {i}": np.asarray(each.numpy()) for i, each in enumerate(self.variables)}
        tensors |= {f"best {i}": values for i, values in enumerate(self.best)}
        with replacing(path) as temporary:
            save_file(tensors, temporary, {"curve": json.dumps(self.curve)})

    def restore(self, path: Path) -> None:
        with safe_open(path, "np") as file:
            for index, variable in enumerate(self.variables):
                variable.assign(file.get_tensor(f"now {index}"))
            self.best = [file.get_tensor(f"best {i}") for i in range(len(self.network.weights))]
            self.curve = json.loads(file.metadata()["curve"])


class FineTuner(Learner):
    """Keeps the epoch with the lowest validation loss."""

    def fit(self, split: Split) -> Fit:
        training = self.recipe.training
        trainee = _Trainee(self.encoder, len(self.dataset.classes), training)
        checkpoint = self.checkpoint(split)
        if checkpoint.exists():
            trainee.restore(checkpoint)
            note(f"Resuming after epoch {len(trainee.curve)} of {training.epochs}.")
        steps = (training.epochs - len(trainee.curve)) * self._steps(split)
        with progress(f"Training ({split.name})", steps) as advance:
            for epoch in range(len(trainee.curve), training.epochs):
                loss = self._train_epoch(trainee.model, split, epoch, advance)
                record = {
                    "epoch": epoch + 1,
                    "training loss": loss,
                    **self._validate(trainee, split),
                }
                if all(record["validation loss"] < old["validation loss"] for old in trainee.curve):
                    trainee.best = trainee.network.get_weights()
                trainee.curve.append(record)
                trainee.save(checkpoint)
        trainee.network.set_weights(trainee.best)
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

    def _train_epoch(
        self, model: keras.Model, split: Split, epoch: int, advance: Callable[[int], None]
    ) -> float:
        model.optimizer.learning_rate = learning_rate(self.recipe.training, epoch)
        model.reset_metrics()
        for batch in self._batches(split, epoch, self._steps(split)):
            mean_loss = float(model.train_on_batch(*batch))
            if not mean_loss < _DIVERGED_LOSS:
                raise self._diverged(mean_loss)
            advance(1)
        return mean_loss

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
            raise self._diverged(math.nan)
        return {
            "validation loss": log_loss(logits, labels, self.class_weights(split)[labels]),
            "validation accuracy": float(np.mean(logits.argmax(axis=1) == labels)),
        }

    def _diverged(self, loss: float) -> TiletrialError:
        rate = self.recipe.training.learning_rate
        return TiletrialError(
            f"Training diverged: the loss reached {loss:.3g}. In the recipe's [training], lower "
            f"learning_rate from {rate:g} to {rate / 10:g} or less, or set clip_norm = 1."
        )


def _policy(training: Training) -> str:
    if training.precision != "auto":
        return training.precision
    if on_gpu():
        return "mixed_float16"
    # JAX's CPU kernels gain nothing from bfloat16.
    fast = keras.backend.backend() == "tensorflow" and cpu_has_bfloat16()
    return "mixed_bfloat16" if fast else "float32"
