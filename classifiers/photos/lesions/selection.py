"""Minimum redundancy, maximum relevance (Ding and Peng 2005)."""

import numpy as np

_BINS = 5


def mrmr(features: np.ndarray, labels: np.ndarray, count: int) -> np.ndarray:
    """The positions of `count` features, best first.

    Each next one has the highest quotient of its mutual information with the label and its mean
    mutual information with those already chosen. Features are cut at their quintiles.
    """
    edges = np.quantile(features, np.arange(1, _BINS) / _BINS, axis=0)
    bins = (features[None] > edges[:, None]).sum(axis=0)
    relevance = mutual_information(bins, labels)
    chosen, redundancy = [int(relevance.argmax())], np.zeros(len(relevance))
    while len(chosen) < min(count, len(relevance)):
        redundancy += mutual_information(bins, bins[:, chosen[-1]])
        merit = relevance / (redundancy / len(chosen)).clip(min=1e-9)
        merit[chosen] = -np.inf
        chosen.append(int(merit.argmax()))
    return np.array(chosen)


def mutual_information(columns: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """In nats, between each column of small whole numbers and one list of them."""
    joint = np.zeros((columns.shape[1], columns.max() + 1, codes.max() + 1))
    np.add.at(joint, (np.arange(columns.shape[1]), columns, codes[:, None]), 1 / len(codes))
    apart = joint.sum(axis=1, keepdims=True) * joint.sum(axis=2, keepdims=True)
    return np.sum(joint * np.log(joint.clip(min=1e-300) / apart.clip(min=1e-300)), axis=(1, 2))
