"""The precision to expect of a study that has its readers and cases, before anything is read."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from math import inf, pi
from statistics import fmean
from typing import NamedTuple

from scipy import special

from reader_study.statistics.endpoints import ENDPOINTS, is_area
from reader_study.statistics.sizing.power import Assumptions, Size
from tiletrial_core.stats.uncertainty import ALPHA

_USUAL = Assumptions()
_POWER = 0.8
_TOO_WIDE = 0.1


class _Typical(NamedTuple):
    """An `unaided` value and one case's variance. Without the first, all are shares of the mean."""

    unaided: float | None
    variance: float
    reader_sd: float = _USUAL.reader_sd


_SHARES = {"exact_agreement": 0.7, "within_one": 0.9}
_SHARES |= dict.fromkeys(("overgrading", "undergrading", "deferred"), 0.15)
_TYPICAL = {name: _Typical(share, share * (1 - share)) for name, share in _SHARES.items()} | {
    # That of a correlation; that of the size of a normal error, as a share of its mean.
    "weighted_kappa": _Typical(0.75, (1 - 0.75**2) ** 2),
    "absolute_error": _Typical(None, pi / 2 - 1, 0.1),
    "seconds": _Typical(None, 0.6**2, 0.1),
}


@dataclass(frozen=True)
class Precision:
    """Half the width of the difference's 95% interval, and the difference found with 80% power.

    Both are infinite for a study that can give no interval. `str()` says all this in words.
    """

    half_width: float
    detectable: float
    sentence: str

    def __str__(self) -> str:
        return self.sentence


def expected_precision(
    readers: int,
    truths: Sequence[str],
    clusters: Sequence[str] | None = None,
    unit: str = "patient",
    endpoint: str = "auc",
    positive: str | None = None,
) -> Precision:
    """What a crossed study of two arms can show, under the default assumptions of `power`.

    `truths` and `clusters` give each case's true class and its `unit`.

    >>> round(expected_precision(6, ["normal", "scc"] * 100).half_width, 2)
    0.04
    """
    cases = list(zip(truths, clusters or map(str, range(len(truths))), strict=True))
    kind, _, named = endpoint.removeprefix("macro_").partition("_")
    chosen = named or (positive if kind in ("sensitivity", "specificity") else None)
    if chosen and not is_area(endpoint):
        cases = [case for case in cases if (case[0] == chosen) == (kind == "sensitivity")]
    classes = Counter(truth for truth, _ in cases)
    sizes = Counter(cluster for _, cluster in cases).values()
    unit = unit if clusters else "case"
    spread = Counter(truth for truth, _ in set(cases))
    needed = [chosen] if chosen else list(classes)
    if len(sizes) < 2 or (
        is_area(endpoint) and (len(classes) < 2 or min(spread[name] for name in needed) < 2)
    ):
        return Precision(
            inf, inf, f"Expect no interval or test: each class needs two or more {unit}s."
        )

    shares = [classes[name] / len(cases) for name in needed]
    if is_area(endpoint):
        each = (_USUAL._replace(prevalence=share).case_variance for share in shares)
        # Two classes have one AUC between them, and each further class adds about half of one.
        variance = fmean(each) * min(2 / len(shares), 1)
    else:
        variance = _USUAL.auc * (1 - _USUAL.auc)
        if kind == "sensitivity" and not chosen:
            variance *= fmean(1 / share for share in shares) / len(shares)
    title = "AUC" if is_area(endpoint) else kind
    return _precision(readers, sizes, unit, title, _Typical(_USUAL.auc, variance))


def answer_precision(
    readers: int, clusters: Sequence[str], unit: str, endpoint: str
) -> Precision | None:
    """The same for grades, numbers, time and deferring. None if only a pilot can tell.

    `clusters` has each case's `unit`, or a name of its own.

    >>> round(answer_precision(6, [*map(str, range(200))], "case", "weighted_kappa").half_width, 2)
    0.04
    """
    if endpoint not in _TYPICAL:
        return None
    if len(sizes := Counter(clusters).values()) < 2:
        return Precision(inf, inf, f"Expect no interval or test: that needs two or more {unit}s.")
    declared = ENDPOINTS[endpoint]
    title = declared.title.removesuffix(" against the reference").removesuffix(" in seconds")
    return _precision(readers, sizes, unit, title, _TYPICAL[endpoint], declared.sign)


def _precision(
    readers: int, sizes: Collection[int], unit: str, title: str, typical: _Typical, sign: int = 1
) -> Precision:
    """`sizes` are those of the clusters, and `sign` is -1 if less is better."""
    size = Size(readers, None, cases := sum(sizes))
    if len(sizes) < cases:
        # Clusters of unequal size are worth fewer and larger equal ones.
        tiles = sum(count**2 for count in sizes) / cases
        size = Size(readers, max(cases / tiles, 2), tiles)
    variances = _USUAL._replace(reader_sd=typical.reader_sd).variances(typical.variance)
    se, df = variances.error(size, "none" if readers > 1 else "readers")
    half_width = min(float(special.stdtrit(df, 1 - ALPHA / 2)) * se, 1)
    detectable = min(half_width + float(special.stdtrit(df, _POWER)) * se, 1)
    if typical.unaided is None:
        figure, gains, room = ".0%", f"{typical.reader_sd:.0%}", 1.0
        about = f"of the unaided {title} for the difference"
        usual = f"an SD of {typical.variance**0.5:.0%} of the mean between cases"
    else:
        figure, gains = ".3f", f"{typical.reader_sd:g}"
        room = 1 - typical.unaided if sign > 0 else typical.unaided
        about, usual = (
            f"for the difference in {title}",
            f"an unaided {title} of {typical.unaided:g}",
        )
    within = "" if size.slides is None else f", {_USUAL.slide_correlation:g} within a {unit}"
    r1, r2, _ = _USUAL.correlations
    power = f"{_POWER:.0%} power for a true difference of {detectable:{figure}}"
    if detectable >= room:
        power = f"under {_POWER:.0%} power for any possible gain"
    sentence = (
        f"Expect a 95% interval of about ±{half_width:{figure}} {about}, and {power}, assuming "
        f"{usual}, an SD of {gains} in readers' gains, and errors that correlate {r1:g} between "
        f"arms{within} and {r2:g} between readers."
    )
    if detectable > _TOO_WIDE * typical.reader_sd / _USUAL.reader_sd:
        sentence += f" More readers or {unit}s would show more."
    return Precision(half_width, detectable, sentence)
