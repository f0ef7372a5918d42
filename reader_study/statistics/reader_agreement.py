"""Agreement between readers as a figure of each arm, with readers and cases both random.

A coefficient is a function of sums over cases, so leaving out a reader and a unit is a subtraction.
Each reader then gets a jackknife pseudo-value, whose mean is the coefficient itself. These stand
where readers' own figures do in the Obuchowski-Rockette model.
"""

import numpy as np

from reader_study.options import Scale
from tiletrial_core.stats.uncertainty import Flags, Floats, Statistic, Units, divide, stack


def agreement(answers: Floats, units: Units, scale: Scale) -> Statistic:
    """Pseudo-values by arm and reader, from answers by arm, reader and case.

    The coefficient is Fleiss' kappa, with quadratic weights for grades, or ICC(A,1) for numbers.
    """
    present = agreeing_readers(~np.isnan(answers))
    arms = []
    for own, readers in zip(answers, present, strict=True):
        value = np.full(len(readers), np.nan)
        deviations = np.full((len(readers), units.count), np.nan)
        if readers.sum() > 1:
            found = pseudo_values(_coefficient(own[readers], units, scale))
            value[readers], deviations[readers] = found.value, found.deviations
        arms.append(Statistic(value, deviations, units.df))
    return stack(arms)


def agreeing_readers(read: Flags) -> Flags:
    """By arm and reader: those who read in all arms or, if few did, each arm's own."""
    present = np.asarray(read.any(axis=2))
    common = present.all(axis=0)
    return present & common if common.sum() >= max(present.sum(axis=1).min() / 2, 2) else present


def pseudo_values(found: Statistic) -> Statistic:
    """From the coefficient of all readers, followed by that without each of them."""
    others = len(found.value) - 2

    def spread(values: Floats) -> Floats:
        if others < 2 or np.isnan(found.value).any():
            # One reader holds all the pairs together, so nothing shows how readers differ.
            return np.broadcast_to(values[0], values[1:].shape)
        return values[0] + others * (values[1:].mean(axis=0) - values[1:])

    return Statistic(spread(found.value), spread(found.deviations), found.df)


def _coefficient(answers: Floats, units: Units, scale: Scale) -> Statistic:
    made = ~np.isnan(answers)
    count = reader_totals(made)
    if scale == "nominal":
        chosen = [reader_totals(answers == name) for name in np.unique(answers[made])]
        weight = np.nan_to_num(divide(count > 1, count))
        unlike = divide(count**2 - sum(each**2 for each in chosen), count * (count - 1))
        parts = [count > 1, np.nan_to_num(unlike), *(each * weight for each in chosen)]
        return units.of_sums(_kappa, *parts)
    # Standardised, so that squares keep their digits.
    values = np.where(made, (answers - answers[made].mean()) / (answers[made].std() or 1), 0)
    total, squares = reader_totals(values), reader_totals(values**2)
    pairs, gaps = pair_sums(count, total, squares)
    if scale == "ordinal":
        weight = np.nan_to_num(divide(count > 1, count))
        parts = [count > 1, np.nan_to_num(divide(gaps, pairs)), total * weight, squares * weight]
        return units.of_sums(_weighted_kappa, *parts)
    (pairs, gaps), own, everyone = (
        [units.totals(each) for each in group]
        for group in ((pairs, gaps), (made, values, values**2), (count, total, squares))
    )
    own_pairs, own_gaps = map(reader_totals, pair_sums(*own))
    all_pairs, all_gaps = pair_sums(*everyone)
    # How far two readers differ on one case, against how far they do on two cases.
    apart = divide(all_gaps - gaps - own_gaps, all_pairs - pairs - own_pairs)
    return units.from_totals(1 - divide(divide(gaps, pairs), apart))


def reader_totals(by_reader: np.ndarray) -> Floats:
    """The sum over all readers, followed by that without each of them."""
    total = by_reader.sum(axis=0, dtype=float)
    return np.vstack([total, total - by_reader])


def pair_sums(count: Floats, total: Floats, squares: Floats) -> tuple[Floats, Floats]:
    """The number of pairs among some values, and the sum of their squared differences."""
    return count * (count - 1) / 2, count * squares - total**2


def _kappa(cases: Floats, unlike: Floats, *shares: Floats) -> Floats:
    return 1 - divide(unlike * cases, cases**2 - sum(each**2 for each in shares))


def _weighted_kappa(cases: Floats, gaps: Floats, total: Floats, squares: Floats) -> Floats:
    return 1 - divide(divide(gaps, cases), 2 * divide(cases * squares - total**2, cases**2))
