"""Batch normalisation in one kernel, where the backend has one."""

from classifiers.networks.backend import keras
from classifiers.networks.graph import Tensor


class BatchNorm(keras.layers.BatchNormalization):
    """Keras's layer for maps, with the same results.

    On TensorFlow, Keras spells it out as a dozen passes over each map in float32, which take
    almost half of a ResNet's training step on a CPU. JAX fuses those by itself.
    """

    def call(self, inputs: Tensor, training: bool = False) -> Tensor:
        if not (training and self.trainable and keras.backend.backend() == "tensorflow"):
            return super().call(inputs, training)
        import tensorflow as tf

        outputs, mean, unbiased = tf.compat.v1.nn.fused_batch_norm(
            tf.cast(inputs, self.compute_dtype), self.gamma, self.beta, epsilon=self.epsilon
        )
        count = tf.cast(tf.size(inputs) // inputs.shape[-1], tf.float32)
        for running, batch in (
            (self.moving_mean, mean),
            (self.moving_variance, unbiased * (count - 1) / count),
        ):
            running.assign(self.momentum * running + (1 - self.momentum) * batch)
        return outputs
