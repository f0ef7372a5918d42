"""Features to calibrated class probabilities, always in NumPy and at full precision."""

from contextlib import AbstractContextManager
from dataclasses import dataclass, fields, replace
from functools import cache

import numpy as np
from scipy import special
from threadpoolctl import ThreadpoolController

from classifiers.models.classical import Densities, Neighbours, Neurons, Selected, SupportVectors

_thread_pools = cache(ThreadpoolController)


def beside_an_engine() -> AbstractContextManager[object]:
    """Keep NumPy on one thread. Its others spin after each product, on the engine's cores."""
    return _thread_pools().limit(limits=1, user_api="blas")


@dataclass(frozen=True)
class Similarity:
    """A Gaussian kernel between standardised features, scaled to unit length, and landmarks."""

    centre: np.ndarray
    deviation: np.ndarray
    landmarks: np.ndarray
    gamma: np.ndarray

    def directions(self, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The standardised features as unit vectors, and their former lengths."""
        standard = (features - self.centre) / self.deviation
        lengths = np.linalg.norm(standard, axis=-1, keepdims=True).clip(min=1e-12)
        return standard / lengths, lengths

    def __call__(self, features: np.ndarray) -> np.ndarray:
        return self.of_cosines(self.directions(features)[0] @ self.landmarks.T)

    def of_cosines(self, cosines: np.ndarray) -> np.ndarray:
        return np.exp(self.gamma * (cosines - 1))

    def gradient(self, features: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
        """The gradient of `self(features) @ coefficients` for one image."""
        direction, length = self.directions(features)
        pull = self.gamma * (self(features) * coefficients) @ self.landmarks
        return (pull - direction * (pull @ direction)) / (length * self.deviation)


@dataclass(frozen=True)
class Fusion:
    """A hidden layer over an image's features followed by its metadata."""

    kernel: np.ndarray
    offsets: np.ndarray

    def __call__(self, features: np.ndarray) -> np.ndarray:
        return (features @ self.kernel + self.offsets).clip(min=0)

    def gradient(self, features: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
        """The gradient of `self(features) @ coefficients` for one image."""
        return self.kernel @ (coefficients * (self(features) > 0))


Basis = Similarity | Fusion | Selected
# A saved basis is known by the names of its tensors.
_BASES = {
    frozenset(field.name for field in fields(kind)): kind
    for kind in (Similarity, Fusion, SupportVectors, Neighbours, Densities, Neurons)
}


@dataclass(frozen=True)
class Head:
    """Logits that are linear in the features, or in what a `basis` makes of them."""

    coefficients: np.ndarray
    bias: np.ndarray
    basis: Basis | None = None

    def logits(self, features: np.ndarray) -> np.ndarray:
        inputs = self.basis(features) if self.basis else features
        return inputs @ self.coefficients.astype(float) + self.bias

    def probabilities(self, features: np.ndarray) -> np.ndarray:
        return special.softmax(self.logits(features), axis=-1)

    def gradient(self, features: np.ndarray, label: int) -> np.ndarray:
        """The gradient, for one image, of a class's logit less the mean of all logits."""
        coefficients = self.coefficients[:, label] - self.coefficients.mean(axis=1)
        assert not isinstance(self.basis, Selected), "Classical models are explained by outlines."
        return self.basis.gradient(features, coefficients) if self.basis else coefficients

    def rescaled(self, slope: float, offsets: np.ndarray) -> "Head":
        return replace(
            self, coefficients=self.coefficients * slope, bias=self.bias * slope + offsets
        )

    def tensors(self) -> dict[str, np.ndarray]:
        kernel = vars(self.basis) if self.basis else {}
        return {"coefficients": self.coefficients, "bias": self.bias, **kernel}

    @classmethod
    def from_tensors(cls, tensors: dict[str, np.ndarray]) -> "Head":
        kernel = dict(tensors)
        coefficients, bias = kernel.pop("coefficients"), kernel.pop("bias")
        return cls(coefficients, bias, _BASES[frozenset(kernel)](**kernel) if kernel else None)
