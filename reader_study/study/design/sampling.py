"""Seeded, stratified choices of cases: for practice, for the study, and for its two halves."""

from collections import Counter
from typing import NamedTuple

import pandas as pd

from reader_study.study.design.protocol import Protocol
from reader_study.study.design.shuffling import shuffled
from tiletrial_core.errors import InputError
from tiletrial_core.names import name_key


class Strata(NamedTuple):
    """For each case: its class, whether it can serve as practice, and any true number."""

    classes: pd.Series
    teaches: pd.Series
    numbers: pd.Series | None = None


def choose_cases(
    cases: pd.DataFrame, protocol: Protocol, source: str, strata: Strata
) -> pd.DataFrame:
    """The chosen rows, with the columns `_practice` and `_half` added."""
    ordered = _stratified_order(cases.assign(label=strata.classes), strata.numbers, protocol.seed)
    practice = _practice(ordered[strata.teaches[ordered.index]], protocol.practice, source)
    rest = ordered.drop(practice.index)
    if protocol.sample is not None:
        rest = _evenly(rest, _quotas(rest, protocol.sample, f"{source}: sample"))
    chosen = pd.concat(
        [
            practice.assign(_practice=True, _half=0),
            rest.assign(_practice=False, _half=[place % 2 for place in range(len(rest))]),
        ]
    )
    return chosen.assign(label=cases["label"])


def _stratified_order(cases: pd.DataFrame, numbers: pd.Series | None, seed: int) -> pd.DataFrame:
    """By class, number, patient and slide, at random within each. Even steps cover them all."""
    ranks = {}
    for column in ("label", "patient", "slide", "case"):
        if column in cases:
            names = shuffled(sorted(cases[column].unique()), seed, "strata", column)
            ranks[column] = cases[column].map({name: rank for rank, name in enumerate(names)})
        if column == "label" and numbers is not None:
            ranks["number"] = numbers
    return cases.loc[pd.DataFrame(ranks).sort_values(list(ranks)).index]


def _practice(labelled: pd.DataFrame, wanted: int | list[str], source: str) -> pd.DataFrame:
    if isinstance(wanted, int):
        return _evenly(labelled, _quotas(labelled, wanted, f"{source}: practice"))
    if unknown := sorted(set(wanted) - set(labelled["case"])):
        raise InputError(
            f"{source}: the practice case {unknown[0]!r} is not a labelled case of the table. "
            "Practice needs a label to give feedback."
        )
    return labelled[labelled["case"].isin(wanted)]


def _quotas(cases: pd.DataFrame, wanted: int | dict[str, int], setting: str) -> dict[str, int]:
    sizes = Counter(cases["label"])
    if isinstance(wanted, dict):
        labels = {name_key(label): label for label in sizes}
        quotas = {labels.get(name_key(name), name): count for name, count in wanted.items()}
        for label, count in quotas.items():
            if count > sizes[label]:
                raise InputError(
                    f"{setting} asks for {count:,} cases of {label!r}, and {sizes[label]:,} are "
                    "available. Ask for fewer."
                )
        return quotas
    if wanted > len(cases):
        raise InputError(
            f"{setting} asks for {wanted:,} cases, and {len(cases):,} are available. Ask for fewer."
        )
    # One of each class first; then always the class furthest below its share.
    quotas = dict.fromkeys(sizes, 0)
    for _ in range(wanted):
        quotas[min(sizes, key=lambda c: quotas[c] and (quotas[c] + 0.5) / sizes[c])] += 1
    return quotas


def _evenly(cases: pd.DataFrame, quotas: dict[str, int]) -> pd.DataFrame:
    chosen = [
        group.index[(2 * step + 1) * len(group) // (2 * quotas[label])]
        for label, group in cases.groupby("label", sort=False)
        for step in range(quotas.get(label, 0))
    ]
    return cases.loc[chosen]
