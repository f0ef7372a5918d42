"""The one loop of gradient descent: schedules, checkpoints, and the choice of the best epoch."""

import json
import math
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import safe_open
from safetensors.numpy import save_file

from classifiers.learners.sam import SharpnessAware
from classifiers.networks.backend import keras, on_gpu
from classifiers.networks.devices import announce_device
from classifiers.networks.openvino_graph import cpu_has_bfloat16
from classifiers.recipes.recipe import Training
from tiletrial_core.errors import TiletrialError
from tiletrial_core.files import replacing
from tiletrial_core.progress import Advance, note, progress

# The inputs, the targets, and any weights.
Batch = tuple[Any, ...]

# Guessing among 100 classes costs 4.6.
_DIVERGED_LOSS = 100
# The decay rate times the squared epochs, on which the last epoch's learning rate depends.
_DECAY = 0.01 * 300


def learning_rate(training: Training, epoch: int) -> float:
    """The rate for an epoch, counted from 0."""
    if training.schedule == "decay":
        # The paper's lr_new = lr_current / (1 + decay rate × epoch), applied after every epoch.
        rate = _DECAY / training.epochs**2 if training.decay_rate is None else training.decay_rate
        return training.learning_rate / np.prod(1 + rate * np.arange(epoch + 1))
    if training.schedule == "cosine":
        return training.learning_rate * (1 + math.cos(math.pi * epoch / training.epochs)) / 2
    if training.schedule == "steps":
        passed = sum(epoch >= share * training.epochs - 1e-9 for share in training.steps)
        return training.learning_rate * training.step_factor**passed
    return training.learning_rate


def dtype_policy(training: Training) -> str:
    if training.precision != "auto":
        return training.precision
    if on_gpu():
        return "mixed_float16"
    # JAX's CPU kernels gain nothing from bfloat16.
    fast = keras.backend.backend() == "tensorflow" and cpu_has_bfloat16()
    return "mixed_bfloat16" if fast else "float32"


def compiled(
    network: keras.Model, training: Training, loss: keras.Loss | None = None
) -> keras.Model:
    """A network, ready to be trained as the recipe says; by default on the cross-entropy."""
    model = SharpnessAware(network, training.rho) if training.optimizer == "sam" else network
    shared = {"learning_rate": training.learning_rate, "global_clipnorm": training.clip_norm}
    if training.optimizer == "adam":
        optimizer = keras.optimizers.Adam(
            beta_1=training.momentum, weight_decay=training.weight_decay or None, **shared
        )
    else:
        # Papers give PyTorch's decay, which momentum multiplies. Keras applies it once.
        decay = training.weight_decay / (1 - training.momentum) or None
        optimizer = keras.optimizers.SGD(
            momentum=training.momentum, nesterov=training.nesterov, weight_decay=decay, **shared
        )
    if dtype_policy(training) == "mixed_float16":
        optimizer = keras.optimizers.LossScaleOptimizer(optimizer)
    model.compile(optimizer, loss or keras.losses.SparseCategoricalCrossentropy(from_logits=True))
    optimizer.build(model.trainable_variables)
    return model


class Descent:
    """A network in training, with all that has to outlive a kill."""

    def __init__(
        self, network: keras.Model, training: Training, loss: keras.Loss | None = None
    ) -> None:
        self.network, self.training = network, training
        self.model = compiled(network, training, loss)
        self.variables = [*network.variables, *self.model.optimizer.variables]
        self.best: list[np.ndarray] = []
        self.curve: list[dict[str, float]] = []

    def run(
        self,
        title: str,
        steps: int,
        batches: Callable[[int], Iterable[Batch]],
        validate: Callable[[], dict[str, float]],
        checkpoint: Path,
    ) -> None:
        """Train on each epoch's `steps` batches, and keep the lowest `validation loss`."""
        announce_device(trains=True)
        epochs = self.training.epochs
        if checkpoint.exists():
            self._restore(checkpoint)
            note(f"Resuming after epoch {len(self.curve)} of {epochs}.")
        with progress(title, (epochs - len(self.curve)) * steps) as advance:
            for epoch in range(len(self.curve), epochs):
                loss = self._train_epoch(epoch, batches(epoch), advance)
                record = {"epoch": epoch + 1, "training loss": loss, **validate()}
                if not math.isfinite(record["validation loss"]):
                    raise self._diverged(record["validation loss"])
                if all(record["validation loss"] < old["validation loss"] for old in self.curve):
                    self.best = self.network.get_weights()
                self.curve.append(record)
                self._save(checkpoint)
        self.network.set_weights(self.best)

    def _train_epoch(self, epoch: int, batches: Iterable[Batch], advance: Advance) -> float:
        self.model.optimizer.learning_rate = learning_rate(self.training, epoch)
        losses = []
        for batch in batches:
            losses.append(float(self.model.train_on_batch(*batch)))
            if not losses[-1] < _DIVERGED_LOSS:
                raise self._diverged(losses[-1])
            advance(1)
        return float(np.mean(losses))

    def _save(self, path: Path) -> None:
        tensors = {f"now {i}": np.asarray(each.numpy()) for i, each in enumerate(self.variables)}
        tensors |= {f"best {i}": values for i, values in enumerate(self.best)}
        with replacing(path) as temporary:
            save_file(tensors, temporary, {"curve": json.dumps(self.curve)})

    def _restore(self, path: Path) -> None:
        with safe_open(path, "np") as file:
            for index, variable in enumerate(self.variables):
                variable.assign(file.get_tensor(f"now {index}"))
            self.best = [file.get_tensor(f"best {i}") for i in range(len(self.network.weights))]
            self.curve = json.loads(file.metadata()["curve"])

    def _diverged(self, loss: float) -> TiletrialError:
        rate = self.training.learning_rate
        return TiletrialError(
            f"Training diverged: the loss reached {loss:.3g}. In the recipe's [training], lower "
            f"learning_rate from {rate:g} to {rate / 10:g} or less, or set clip_norm = 1."
        )
