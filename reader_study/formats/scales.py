"""The scale of the scores, and readers, arms or models that used another."""

from itertools import compress

import numpy as np
import pandas as pd

from reader_study.formats.reading import Basis, Question, Reading, Setting
from reader_study.options import Options
from reader_study.statistics.answer_panel import Answers
from reader_study.statistics.reads import decision_threshold
from tiletrial_core.errors import InputError
from tiletrial_core.names import name_key
from tiletrial_core.scores import Scores
from tiletrial_core.stats.uncertainty import Floats, Integers
from tiletrial_core.wording import few

# A top score this many times lower than another's means another scale, given enough reads.
_TIMES_LOWER, _ENOUGH_READS = 5, 10
_USUAL_TOPS = (1, 10, 100)

Group = tuple[str, str]


def rescale(scores: Scores, options: Options, reading: Reading) -> None:
    """Multiply the scores of the readers or arms that the user names."""
    rows, columns = scores.rows, scores.score_columns
    for name, factor in options.rescale.items():
        own = pd.MultiIndex.from_frame(rows[["reader", "arm"]]).isin(_groups_named(scores, name))
        values = rows.loc[own, columns] * factor
        # Or 0.29 would fall just short of a threshold of 29.
        rows.loc[own, columns] = values.mask(values.abs() > 1e-3, values.round(12))
        text = f"As stated, the scores of {name} were multiplied by {factor:g}."
        reading.record("scale", f"{name}={factor:g}", "stated", text)


def _groups_named(scores: Scores, name: str) -> list[Group]:
    groups = list(scores.rows[["reader", "arm"]].drop_duplicates().itertuples(index=False))
    meanings = [own for label, own in _names(groups) if name_key(label) == name_key(name)]
    if len(meanings) != 1:
        raise InputError(
            f"{scores.name}: --rescale needs one reader, one arm, or a reader in an arm, such as "
            f"{'/'.join(groups[0])}, and {name!r} is {'several' if meanings else 'none'} of these."
        )
    return meanings[0]


def _names(groups: list[Group]) -> list[tuple[str, list[Group]]]:
    """Each reader, each arm and each reader in an arm, with what the name covers."""
    whole = [
        (name, [group for group in groups if group[side] == name])
        for side in (0, 1)
        for name in dict.fromkeys(group[side] for group in groups)
    ]
    return [*whole, *(("/".join(group), [group]) for group in groups)]


def on_one_scale(scores: Scores, options: Options, reading: Reading) -> bool:
    """Whether all used one scale. AUCs do not need that. Thresholds and numbers do, and ask."""
    rows, columns = scores.rows, scores.score_columns[scores.bare :]
    highest = np.fmax.reduce([np.abs(rows[column].to_numpy()) for column in columns])
    (reader, readers), (arm, arms) = pd.factorize(rows["reader"]), pd.factorize(rows["arm"])
    group = reader * len(arms) + arm
    tops, reads = np.full(group.max() + 1, np.nan), np.bincount(group, ~np.isnan(highest))
    np.fmax.at(tops, group, highest)
    top = pd.Series(tops).dropna()
    largest = top.max()
    unlike = (reads[top.index] >= _ENOUGH_READS) & (top * _TIMES_LOWER <= largest)
    small = (top > 0) & (
        unlike
        | ((top <= 1) & (largest >= 3) & (min(rows[column].min() for column in columns) >= 0))
    )
    in_units = isinstance(scores, Answers)
    if in_units and small.any():
        small &= ~_low_like_others(highest, group, rows["case"], top.index[small]).reindex(
            top.index, fill_value=False
        )
    if not small.any():
        return True
    low, threshold = top[small].max(), options.threshold
    # Those to rescale are those whose scale the threshold is not on.
    odd = ~small if threshold is not None and threshold <= low else small
    stated = {group for name in options.rescale for group in _groups_named(scores, name)}
    groups = [(readers[code // len(arms)], arms[code % len(arms)]) for code in top.index]
    names = _briefly([group for group in compress(groups, odd) if group not in stated], groups)
    if not names:
        return True
    own, theirs = (low, largest) if odd is small else (largest, low)
    problem = f"The scores of {few(names, 10)} reach {own:g}, and the others' reach {theirs:g}"
    if threshold is None and not in_units:
        if not options.markers:
            text = f"{problem}. That changes no AUC; agreement on scores is left out."
            reading.record("scale", "mixed", "plain", text)
        return False
    ends = [next((end for end in _USUAL_TOPS if end / 2 < x <= end), 0) for x in (own, theirs)]
    is_usual = all(ends) and (5 not in (own, theirs))
    factor = f"{ends[1] / ends[0]:g}" if is_usual else "FACTOR"
    settings = [Setting("rescale", f"{name}={factor}") for name in names]
    answers = {f"Multiply them by {factor}": settings} if is_usual else {}
    answers["It is the same scale"] = [Setting("rescale", f"{name}=1") for name in names]
    why = (
        "they may be in two units"
        if in_units
        else f"a threshold of {threshold:g} cannot serve both"
    )
    text = (
        f"{problem}, so {why}. What should they be multiplied by? If the scale is the same, give 1."
    )
    reading.ask(Question(text, answers, settings))
    return False


def _low_like_others(
    values: Floats, group: Integers, cases: pd.Series, low: pd.Index
) -> "pd.Series[bool]":
    """For each of the `low` groups, whether the others find its cases about as low."""
    own = pd.Series(values)
    theirs = own.mask(np.isin(group, low)).groupby(cases.to_numpy()).transform("mean")
    sums = pd.DataFrame({"own": own, "theirs": theirs}).dropna().groupby(pd.Series(group)).sum()
    return sums["own"] * _TIMES_LOWER > sums["theirs"]


def _briefly(odd: list[Group], groups: list[Group]) -> list[str]:
    """The fewest names for some groups: whole arms or readers where that is possible."""
    left, chosen = set(odd), []
    names = _names(groups) if odd else []
    labels = pd.Series([name_key(label) for label, _ in names]).value_counts()
    for label, own in sorted(names, key=lambda named: -len(named[1])):
        if labels[name_key(label)] == 1 and left.issuperset(own):
            chosen.append(label)
            left -= set(own)
    return chosen


def record_scale(scores: Scores, options: Options, basis: Basis, reading: Reading) -> None:
    values = scores.rows[scores.score_columns[scores.bare :]].to_numpy()
    span = f"{np.fmin.reduce(values, axis=None):g} to {np.fmax.reduce(values, axis=None):g}"
    span = "0 to 100" if basis == "protocol" else span  # The scale that a study's readers see.
    threshold = decision_threshold(scores, options)
    if threshold is not None:
        why = "as stated" if options.threshold is not None else "as for a probability"
        decision = f"A read is positive from {threshold:g}, {why}."
    elif scores.bare:
        decision = "No threshold was stated, so there is no accuracy, sensitivity or specificity."
    else:
        decision = "A read's decision is its highest-scoring class."
    basis = "stated" if options.threshold is not None else basis
    reading.record("scale", span, basis, f"Scores run from {span}. {decision}")
