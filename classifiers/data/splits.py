"""Stratified splits that keep each group whole."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product
from shlex import quote

import numpy as np

from classifiers.data.dataset import Dataset
from classifiers.recipes.recipe import Splitting
from tiletrial_core.errors import InputError

_GROUPS_PER_CLASS = 3
# With few groups, one greedy pass can come out lopsided, and further passes cost nothing.
_PASSES, _PLACEMENTS = 10, 1000
# The rows of each part of each split, by their names.
SplitParts = dict[str, dict[str, np.ndarray]]


@dataclass(frozen=True)
class Split:
    """Positions in a dataset."""

    name: str
    train: np.ndarray
    validation: np.ndarray
    test: np.ndarray

    @property
    def parts(self) -> dict[str, np.ndarray]:
        return {"train": self.train, "validation": self.validation, "test": self.test}

    @property
    def development(self) -> np.ndarray:
        """The training and validation cases."""
        return np.union1d(self.train, self.validation)


def plan_splits(dataset: Dataset, how: Splitting, seed: int) -> list[Split]:
    """One split for each fold. The last one's model is kept: with folds, it has no test cases."""
    _check_enough_groups(dataset, how)
    random = np.random.default_rng(seed)
    everything = np.arange(len(dataset.labels))

    def around(name: str, test: np.ndarray) -> Split:
        rest = np.setdiff1d(everything, test)
        share = min(how.validation * len(everything) / len(rest), 0.5)
        train, validation = divide(dataset, rest, [1 - share, share], random)
        return Split(name, train, validation, test)

    if dataset.sites is not None:
        folds = [around(*each) for each in _sites_held_out(dataset, dataset.sites, how, random)]
        return folds if how.folds == 1 else [*folds, around("final", everything[:0])]
    untested = 1 - how.folds * how.test_share
    if how.folds == 1:
        shares = [untested - how.validation, how.test_share, how.validation]
        train, test, validation = divide(dataset, everything, shares, random)
        return [Split("final", train, validation, test)]
    # The cases that are never tested come first, to get the first group of each class.
    shares = [untested] * (untested > 1e-9) + [how.test_share] * how.folds
    tests = divide(dataset, everything, shares, random)[-how.folds :]
    folds = [around(f"fold {number}", test) for number, test in enumerate(tests, start=1)]
    splits = [*folds, around("final", everything[:0])]
    for split in folds:
        trained = len(np.unique(dataset.labels[split.train]))
        if trained < len(dataset.classes) or not len(split.validation) or not len(split.test):
            raise _too_few(
                dataset, f"its groups do not stretch to {how.folds} folds", "give fewer to --folds"
            )
    return splits


def _sites_held_out(
    dataset: Dataset, sites: np.ndarray, how: Splitting, random: np.random.Generator
) -> list[tuple[str, np.ndarray]]:
    """Each split's name and test cases. With no more sites than folds, each site is a fold."""
    if (count := sites.max() + 1) < 2:
        raise InputError(
            f"{dataset.name} has one site (those that share a patient or a copy count as one). "
            "Add another, or split by patient."
        )
    everything, by_site = np.arange(len(sites)), replace(dataset, groups=sites)
    if how.folds == 1:
        tests = divide(by_site, everything, [1 - how.test_share, how.test_share], random)[1:]
    elif count <= how.folds:
        tests = [everything[sites == site] for site in range(count)]
    else:
        tests = [*filter(len, divide(by_site, everything, [1 / how.folds] * how.folds, random))]
    for test, (label, name) in product(tests, enumerate(dataset.classes)):
        rest = np.setdiff1d(everything[dataset.labels == label], test)
        if len(np.unique(dataset.groups[rest])) < _GROUPS_PER_CLASS - 1 or not len(test):
            raise InputError(
                f"{dataset.name} cannot be split by site: nearly all of {name!r} is from one, so "
                "the class cannot be told from the site. Add cases of it from other sites."
            )
    return [(f"fold {n}" if how.folds > 1 else "final", x) for n, x in enumerate(tests, start=1)]


def divide(
    dataset: Dataset, rows: np.ndarray, shares: Sequence[float], random: np.random.Generator
) -> list[np.ndarray]:
    """Deal whole groups into parts, so that each part gets its share of every class.

    As far as a class's groups go, every part gets one, the earlier parts first.
    """
    _, group_of = np.unique(dataset.groups[rows], return_inverse=True)
    counts = np.zeros((group_of.max() + 1, len(dataset.classes)))
    np.add.at(counts, (group_of, dataset.labels[rows]), 1)
    portions = counts / counts.sum(axis=0).clip(min=1)
    passes = int(np.clip(_PLACEMENTS // len(counts), 1, _PASSES))
    deals = (_deal(portions, np.array(shares), random) for _ in range(passes))
    _, part_of = min(deals, key=lambda deal: deal[0])
    return [rows[part_of[group_of] == part] for part in range(len(shares))]


def _deal(
    portions: np.ndarray, shares: np.ndarray, random: np.random.Generator
) -> tuple[tuple[int, float], np.ndarray]:
    """One greedy deal. Returns how poor it is, and the part of each group."""
    part_of = np.full(len(portions), -1)
    held = np.zeros((len(shares), portions.shape[1]))

    def place(group: int, part: int) -> None:
        part_of[group] = part
        held[part] += portions[group]

    rarest_first = np.count_nonzero(portions, axis=0).argsort()
    for part, share in enumerate(shares):
        for label in rarest_first:
            free = np.flatnonzero((part_of < 0) & (portions[:, label] > 0))
            if len(free) and not held[part, label]:
                sizes = portions[free].max(axis=1)
                place(random.choice(free[sizes <= max(share, sizes.min())]), part)

    free = np.flatnonzero(part_of < 0)
    roughly_by_size = portions[free].max(axis=1) * random.uniform(0.5, 1.5, len(free))
    for group in free[np.argsort(-roughly_by_size)]:
        # The part in which the misfit below grows least.
        place(group, int(np.argmin((2 * held + portions[group]) @ portions[group] / shares)))
    misfit = ((held - shares[:, None]) ** 2 / shares[:, None]).sum()
    return (int(np.sum(held == 0)), misfit), part_of


def _check_enough_groups(dataset: Dataset, how: Splitting) -> None:
    for label, name in enumerate(dataset.classes):
        count = len(np.unique(dataset.groups[dataset.labels == label]))
        if count < _GROUPS_PER_CLASS:
            raise _too_few(
                dataset,
                f"class {name!r} is in {count}, and needs one each for training, validation "
                "and test",
                f"drop the class (for regions, with `tile --rename {quote(name + '=')}`)"
                if dataset.noun == "image"
                else "leave these slides out by emptying their labels",
            )
    if (count := dataset.groups.max() + 1) < how.folds:
        raise _too_few(
            dataset, f"{count} cannot fill {how.folds} folds", f"give {count} to --folds"
        )


def _too_few(dataset: Dataset, problem: str, way_out: str) -> InputError:
    fixes = [f"Add {dataset.unit}s", way_out]
    if dataset.unit != "image" and dataset.noun == "image":
        fixes.append("accept optimistic results with --split-by tile")
    joined = " (those that share a duplicate count as one)" if len(dataset.duplicates) else ""
    return InputError(
        f"{dataset.name} has too few {dataset.unit}s{joined} to split: {problem}. "
        f"{', or '.join(fixes)}."
    )
