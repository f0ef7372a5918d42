"""Features to calibrated class probabilities, always in NumPy and at full precision."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import special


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
        return np.exp(self.gamma * (self.directions(features)[0] @ self.landmarks.T - 1))

    def gradient(self, features: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
        """The gradient of `self(features) @ coefficients` for one image."""
        direction, length = self.directions(features)
        pull = self.gamma * (self(features) * coefficients) @ self.landmarks
        return (pull - direction * (pull @ direction)) / (length * self.deviation)


@dataclass(frozen=True)
class Head:
    """Logits that are linear in the features, or in their similarity to landmarks."""

    coefficients: np.ndarray
    bias: np.ndarray
    similarity: Similarity | None = None

    def logits(self, features: np.ndarray) -> np.ndarray:
        inputs = self.similarity(features) if self.similarity else features
        return inputs @ self.coefficients.astype(float) + self.bias

    def probabilities(self, features: np.ndarray) -> np.ndarray:
        return special.softmax(self.logits(features), axis=-1)

    def gradient(self, features: np.ndarray, label: int) -> np.ndarray:
        """The gradient, for one image, of a class's logit less the mean of all logits."""
        coefficients = self.coefficients[:, label] - self.coefficients.mean(axis=1)
        return self.similarity.gradient(features, coefficients) if self.similarity else coefficients

    def rescaled(self, slope: float, offsets: np.ndarray) -> "Head":
        return replace(
            self, coefficients=self.coefficients * slope, bias=self.bias * slope + offsets
        )

    def tensors(self) -> dict[str, np.ndarray]:
        kernel = vars(self.similarity) if self.similarity else {}
        return {"coefficients": self.coefficients, "bias": self.bias, **kernel}

    @classmethod
    def from_tensors(cls, tensors: dict[str, np.ndarray]) -> "Head":
        kernel = dict(tensors)
        coefficients, bias = kernel.pop("coefficients"), kernel.pop("bias")
        return cls(coefficients, bias, Similarity(**kernel) if kernel else None)
