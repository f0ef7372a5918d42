"""Sharpness-aware minimisation (Foret et al. 2021), under Keras's stock training step."""

from typing import Any

from classifiers.networks.backend import keras
from classifiers.networks.graph import Tensor

ops = keras.ops

# Only the first gradient's direction matters; enlarging it keeps float16 from rounding it to zero.
_ASCENT_SCALE = 128.0


class SharpnessAware(keras.Model):
    """Gives the optimiser the gradient at the worst point within `rho` of a network's weights.

    Batch normalisation uses the batch's statistics in both passes, but only the first, at the
    true weights, moves the running ones. The loss that is reported is the first pass's too.
    """

    def __init__(self, network: keras.Model, rho: float) -> None:
        super().__init__(autocast=False)
        self.network = network
        self.rho = rho
        self.built = True

    def call(self, images: Tensor, training: bool = False) -> Tensor:
        # Both training passes need the labels, so they happen in `compute_loss`.
        return ops.zeros(()) if training else self.network(images)

    def compute_loss(
        self, x: Tensor, y: Tensor, y_pred: Tensor, sample_weight: Any = None, training: bool = True
    ) -> Tensor:
        if not training:
            return self.loss(y, y_pred, sample_weight)
        network = self.network
        weights = [ops.convert_to_tensor(each.value) for each in network.trainable_variables]
        statistics = [ops.convert_to_tensor(each.value) for each in network.non_trainable_variables]

        def forward(weights: list[Tensor]) -> tuple[Tensor, list[Tensor]]:
            logits, moved = network.stateless_call(weights, statistics, x, training=True)
            return self.loss(y, logits, sample_weight), moved

        # The compiler sees that these two lines share their forward pass, and runs it once.
        here = [ops.stop_gradient(weight) for weight in weights]
        loss, moved = forward(here)
        gradients = ops.grad(lambda weights: _ASCENT_SCALE * forward(weights)[0])(here)

        norm = ops.sqrt(sum(ops.sum(ops.square(gradient)) for gradient in gradients))
        reach = self.rho / (norm + 1e-12)
        worst_loss, _ = forward(
            [
                weight + ops.stop_gradient(ops.where(ops.isfinite(norm), reach * gradient, 0))
                for weight, gradient in zip(weights, gradients, strict=True)
            ]
        )
        for variable, value in zip(network.non_trainable_variables, moved, strict=True):
            variable.assign(value)
        return worst_loss + ops.stop_gradient(loss - worst_loss)
