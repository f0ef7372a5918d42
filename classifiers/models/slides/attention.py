"""Gated attention pooling (Ilse et al. 2018) as it scores: in NumPy, with no need of Keras."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from classifiers.models.slides.divisions import own_sides


@dataclass(frozen=True)
class GatedAttention:
    """Networks whose logits are averaged. Every tensor's first axis runs over them.

    Each question has its own attention. The classifier is linear, so a slide's logit is the mean
    of its tiles' logits under that attention. `usual` is the log of a slide's usual total of it,
    and `questions` are the model's `divisions`.
    """

    hidden: np.ndarray
    hidden_bias: np.ndarray
    gates: np.ndarray
    gates_bias: np.ndarray
    attention: np.ndarray
    classifier: np.ndarray
    bias: np.ndarray
    usual: np.ndarray
    questions: np.ndarray

    def member(self, number: int) -> "GatedAttention":
        own = {name: x[number, None] for name, x in vars(self).items() if name != "questions"}
        return replace(self, **own)

    def logits(self, tiles: np.ndarray, typical: int, mean: np.ndarray) -> np.ndarray:
        """Each question's logit."""
        attention, logits = self.outputs(tiles)
        return (special.softmax(attention, axis=1) * logits).sum(axis=1).mean(axis=0)

    def tile_scores(self, tiles: np.ndarray) -> np.ndarray:
        """How far each tile would move an undecided slide towards each class.

        Attention alone says only where a network looks, and sums to 1 on a benign slide too.
        """
        attention, logits = self.outputs(tiles)
        moves = (special.expit(attention - self.usual) * logits).mean(axis=0)
        return np.c_[moves, -moves][:, own_sides(self.questions)]

    def outputs(self, tiles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The log of the attention, and the logits, by network, tile and question."""
        hidden = (tiles @ self.hidden + self.hidden_bias).clip(min=0)
        values, gates = np.split(hidden @ self.gates + self.gates_bias, 2, axis=2)
        gated = np.tanh(values) * (1 + np.tanh(gates / 2)) / 2
        return gated @ self.attention, hidden @ self.classifier + self.bias
