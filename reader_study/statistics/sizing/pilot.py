"""What a pilot says of the variances in a fully crossed study, whoever read which of its cases."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from reader_study.statistics import hillis
from reader_study.statistics.endpoints import Endpoint
from reader_study.statistics.inference import counted_readers
from reader_study.statistics.panel import Panel
from reader_study.statistics.sizing.pairs import PairVariances, pair_variances
from reader_study.statistics.sizing.power import Correlations, Part, Variances, pair_weights
from tiletrial_core.errors import InputError
from tiletrial_core.stats.uncertainty import Flags, Floats, Statistic, Units, divide

# Of each class. A covariance from fewer is mostly noise, which would size the study.
ENOUGH_SHARED_CASES = 15


class Pilot(NamedTuple):
    """`stated` names the correlations that the pilot cannot show, and that the user gave.

    `gains` are the readers' differences between arms, turned so that higher is better.
    """

    variances: Variances
    effect: float
    shared_cases: int
    stated: list[str]
    gains: Statistic


def from_pilot(
    panel: Panel, endpoint: Endpoint, name: str, correlations: Correlations | None
) -> Pilot:
    """A pilot's variances, and its difference between the first two arms.

    The jackknife by case gives the sum of a slide's and a tile's variance, and the one by slide
    their mix at the pilot's tiles per slide; the two equations tell them apart.
    """
    statistic = whole = panel.measure(endpoint)[:2]
    readers = counted_readers(statistic, "none").all(axis=0)
    if len(panel.arms) < 2 or readers.sum() < 2 + endpoint.joint:
        raise _unfit(name, panel)
    statistic, read = (
        statistic[:, readers],
        (panel.made if endpoint.name in panel.conduct else panel.read)[:2, readers],
    )
    by_case = by_unit = np.array(hillis.covariances(statistic))
    interaction = hillis.variance_components(statistic)["ms_arm_by_reader"]
    own, shared = _case_parts(by_unit)
    if not interaction + own + shared > 0:
        raise _unfit(name, panel)
    ways = [panel]
    if panel.units.clustered:
        ways.append(replace(panel, units=Units.of(panel.cases)))
        by_case = np.array(hillis.covariances(ways[1].measure(endpoint)[:2][:, readers]))
    crossed = _as_if_crossed(by_unit, by_case, read, panel.units)
    pairs = [PairVariances()] * 2
    if endpoint.joint:
        pairs = [pair_variances(each, endpoint, np.flatnonzero(readers)) for each in ways]
        pairs = [pairs[0], pairs[-1]]
        # What pairs add depends on the number of readers, so it is kept apart.
        in_own, in_shared = pair_weights(int(readers.sum()))
        added = np.array([in_own + in_shared, 0, in_shared, 0])
        crossed = [each - added * pair.cases for each, pair in zip(crossed, pairs, strict=True)]
        own = by_unit @ [1, -1, -1, 1] + in_own * pairs[0].true

    paired = _paired_cases(read)
    unknown = [r for r, flags in paired.items() if not _enough(flags, panel)]
    _check_stated(unknown, paired, name, correlations)
    if correlations:
        # Only r2 − r3 counts, and a measured one less a stated one would mean nothing.
        unknown = sorted({*unknown, "r2", "r3"}) if unknown != ["r1"] else unknown
        crossed = [_with_stated(each, unknown, correlations) for each in crossed]
    by_part = zip(*map(_case_parts, crossed), strict=True)
    parts = (_split(of_units, of_cases, panel) for of_units, of_cases in by_part)
    pair = _split(pairs[0].cases, pairs[1].cases, panel)
    variances = Variances(max(interaction - own, 0), next(parts), next(parts), pairs[0].true, pair)
    effect = float((statistic.value[1] - statistic.value[0]).mean())
    before, after = (0, 1)[:: endpoint.sign]
    return Pilot(variances, effect, int(paired["r2"].sum()), unknown, whole[after] - whole[before])


def correlations_of(gains: Sequence[Statistic | None]) -> Floats:
    """How endpoints' gains correlate over readers, and over cases. None stands for one apart."""
    known = [place for place, each in enumerate(gains) if each is not None]
    values = np.array([each.value for each in gains if each is not None])
    deviations = np.array([each.deviations for each in gains if each is not None])
    readers = ~np.isnan(values + deviations.sum(axis=2)).any(axis=0)
    matrices = np.array([np.eye(len(gains))] * 2)
    if readers.sum() > 2:
        sources = values[:, readers], deviations[:, readers].mean(axis=1)
        for matrix, source in zip(matrices, sources, strict=True):
            centred = source - source.mean(axis=1, keepdims=True)
            unit = np.nan_to_num(divide(centred, np.linalg.norm(centred, axis=1, keepdims=True)))
            matrix[np.ix_(known, known)] = unit @ unit.T
            np.fill_diagonal(matrix, 1)
    return matrices


def _split(unit_variance: float, case_variance: float, panel: Panel) -> Part:
    tiles = panel.cases / panel.units.count
    total, mixed = case_variance * panel.cases, unit_variance * panel.units.count
    slide = max(mixed - total / tiles, 0) / (1 - 1 / tiles) if tiles > 1 else 0
    slide = min(slide, mixed)
    return Part(slide, (mixed - slide) * tiles if slide else total)


def _as_if_crossed(by_unit: Floats, by_case: Floats, read: Flags, units: Units) -> list[Floats]:
    """The covariances by unit and by case, had every reader read every case in both arms.

    Two figures covary through the tiles and the slides that they share, and by nothing else. So
    each mean covariance is scaled by how much its pairs do share.
    """
    (tile_overlap, slide_overlap), (all_tiles, all_slides) = (
        _overlaps(each, units) for each in (read, np.ones_like(read))
    )
    total = np.nan_to_num(divide(by_case, tile_overlap))
    slide = np.nan_to_num(divide(by_unit - by_case, slide_overlap - tile_overlap))
    return [total * all_tiles + slide * (all_slides - all_tiles), total * all_tiles]


def _overlaps(read: Flags, units: Units) -> tuple[Floats, Floats]:
    """The covariances of readers' means over cases, and over clusters, of unit variance."""
    weights = read / read.sum(axis=2, keepdims=True)
    tiles, slides = (
        np.array(hillis.covariances(Statistic(np.zeros(read.shape[:2]), each)))
        for each in (weights, units.sums(weights))
    )
    return tiles, slides


def _paired_cases(read: Flags) -> dict[str, Flags]:
    """For each correlation, the cases with two reads of the kind that it is about."""
    first, second = read.sum(axis=1)
    same_reader = read.all(axis=0).sum(axis=0)
    return {
        "r1": same_reader > 0,
        "r2": np.maximum(first, second) > 1,
        "r3": first * second > same_reader,
    }


def _enough(paired: Flags, panel: Panel) -> bool:
    """Whether enough cases of each class are paired: in a small pilot, half of them."""
    needed = np.minimum(np.bincount(panel.strata) / 2, ENOUGH_SHARED_CASES)
    return bool(np.all(np.bincount(panel.strata, paired) >= needed))


def _check_stated(
    unknown: list[str], paired: dict[str, Flags], name: str, correlations: Correlations | None
) -> None:
    if correlations and not unknown:
        raise InputError(f"{name} shows its own correlations. Leave out --correlations.")
    if unknown and not correlations:
        pairs = {
            "r1": "one reader in both arms",
            "r2": "two readers in one arm",
            "r3": "two readers in different arms",
        }
        counts = (f"{paired[r].sum():,} by {pairs[r]}" for r in unknown)
        raise InputError(
            f"{name} has too few cases that were read twice ({', '.join(counts)}) to show how "
            "alike the errors of such reads are, and that decides the size of a study. Add "
            f"{ENOUGH_SHARED_CASES} cases of each class that all readers read in both arms, or "
            "state it with --correlations R1 R2 R3. If you cannot, --correlations 0 0.99 0 gives "
            "the largest size that the study could need."
        )


def _with_stated(covariances: Floats, unknown: list[str], correlations: Correlations) -> Floats:
    error, cov1, cov2, cov3 = covariances
    r1, r2, r3 = correlations
    if "r1" in unknown:
        cov1 = r1 * error
    if "r2" in unknown:
        # Readers cannot share more of a difference's variance than there is.
        cov2, cov3 = min((r2 - r3) * error, error - cov1), 0
    return np.array([error, cov1, cov2, cov3])


def _case_parts(covariances: Floats) -> tuple[float, float]:
    error, cov1, cov2, cov3 = covariances.tolist()
    shared = max(cov2 - cov3, 0)
    return max(error - cov1 - shared, 0), shared


def _unfit(name: str, panel: Panel) -> InputError:
    return InputError(
        f"{name} cannot size a study: a pilot needs two readers in two arms (three for agreement), "
        f"answers that vary, and each class in more than one {panel.unit}. For an AUC, leave "
        "it out and give --auc and --effect."
    )
