"""The part of a difference in agreement that is peculiar to a pair of readers."""

from itertools import combinations
from typing import NamedTuple

import numpy as np

from reader_study.statistics.endpoints import Endpoint
from reader_study.statistics.panel import Panel
from tiletrial_core.stats.uncertainty import Floats, Integers

# Three readers' own parts account for all their three pairs.
_LEAST_READERS, _MOST_READERS = 4, 12
_LEAST_SHARED_CASES = 10


class PairVariances(NamedTuple):
    """That of pairs' true differences, and that which the pilot's cases add if all read them."""

    true: float = 0
    cases: float = 0


def pair_variances(panel: Panel, endpoint: Endpoint, readers: Integers) -> PairVariances:
    """From each pair's own coefficients, less what its two readers bring to all their pairs."""
    read = panel.read[:2].all(axis=0).astype(float)
    shared, chosen = read @ read.T, list[int]()
    for reader in sorted(readers.tolist(), key=lambda each: -shared[each, each]):
        if len(chosen) < _MOST_READERS and (shared[reader, chosen] >= _LEAST_SHARED_CASES).all():
            chosen.append(reader)
    if (count := len(chosen)) < _LEAST_READERS:
        return PairVariances()
    pairs = np.array(list(combinations(chosen, 2)))
    found = (panel.only_readers(pair).measure(endpoint)[:2, 0] for pair in pairs)
    gaps = np.array([np.append((gap := x[1] - x[0]).value, gap.deviations) for x in found])
    if np.isnan(gaps).any():
        return PairVariances()
    members: Floats = (pairs[..., None] == chosen).any(axis=1).astype(float)
    peculiar = gaps - members @ np.linalg.lstsq(members, gaps)[0]
    squares = np.sum(peculiar**2, axis=0) / (len(pairs) - count)
    sparseness = np.mean(panel.cases / shared[*pairs.T])
    return PairVariances(max(squares[0] - squares[1:].sum(), 0), squares[1:].sum() / sparseness)
