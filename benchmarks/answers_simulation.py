"""False positives, coverage, power and speed for grades, numbers, agreement, time and deferrals.

The studies, from tests/reader_study/simulated_answers.py, go through the functions of `analyze` and
`power`. `rates:bias:seconds` runs some endpoints only. RUNS and SEED come from the environment.
"""

import os
import time
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from statistics import median
from typing import NamedTuple

import numpy as np
from scipy.special import logit

from benchmarks.harness import header, main, row
from reader_study import analyze
from reader_study.options import Scale
from reader_study.statistics import hillis
from reader_study.statistics.answer_panel import AnswerPanel
from reader_study.statistics.endpoints import ENDPOINTS, Endpoint
from reader_study.statistics.intervals import Intervals
from reader_study.statistics.results import Limits, LimitsOfAgreement
from reader_study.statistics.sections.classical import odds_ratios
from reader_study.statistics.sections.limits import between_readers, of_gaps
from reader_study.statistics.sizing.pilot import Pilot, correlations_of, from_pilot
from reader_study.statistics.sizing.power import Aim, Aims, Size
from tests.reader_study.simulated_answers import CUTS, AnswerStudy
from tiletrial_core.stats.differences import level_is_uncertain
from tiletrial_core.stats.uncertainty import Units

RUNS, SEED = int(os.environ.get("RUNS", "4000")), int(os.environ.get("SEED", "41"))
PILOTS, LARGE_STUDIES, CUTOFF = 24, 400, 0.3
_OF_GRADES = ("weighted_kappa", "exact_agreement", "within_one", "overgrading", "undergrading")
_OF_NUMBERS = (
    *("absolute_error", "bias", "accuracy", "sensitivity", "specificity", "agreement_at_cutoff"),
    *("distance_from_advice", "seconds", "deferred"),
)
SCALES: dict[str, Scale] = {
    **dict.fromkeys(_OF_GRADES, "ordinal"),
    **dict.fromkeys(_OF_NUMBERS, "continuous"),
    "agreement, nominal": "nominal",
    "agreement, ordinal": "ordinal",
    "agreement, continuous": "continuous",
}
# The first must be better. So must the second, unless it has a margin.
CO_PRIMARY = [
    ("weighted_kappa", "exact_agreement", None),
    ("absolute_error", "seconds", None),
    ("accuracy", "specificity", 0.03),
]
STUDIES = {
    f"{readers} readers, {name}": AnswerStudy((1, 1, 0.85), readers, slides, tiles)
    for readers in (5, 20)
    for name, slides, tiles in (("100 cases", 100, 1), ("20 slides × 5", 20, 5))
}


class Outcome(NamedTuple):
    """The margin is the size of the true difference between the first arm and the third."""

    false_positive: bool
    difference_covered: bool
    arm_covered: bool
    false_non_inferior: bool
    found: bool
    non_inferior: bool


def endpoint_of(label: str) -> Endpoint:
    return ENDPOINTS[label.partition(",")[0]]


def panels(study: AnswerStudy, random: np.random.Generator) -> dict[Scale, AnswerPanel]:
    slide, truth, values, seconds, deferred = study.draw(random)
    arms, readers = ([*map(str, range(count))] for count in values.shape[:2])
    conduct = {"seconds": seconds, "deferred": 1.0 * deferred}
    common = (arms, readers, Units.of(len(slide), slide), "slide", conduct)
    grades = 1.0 * np.digitize(values, CUTS), 1.0 * np.digitize(truth, CUTS)
    advice = np.broadcast_to(random.normal(truth, 0.3), values.shape[1:])
    return {
        "nominal": AnswerPanel(*common, "nominal", {}, *grades, None, None),
        "ordinal": AnswerPanel(*common, "ordinal", {}, *grades, None, None),
        "continuous": AnswerPanel(*common, "continuous", {}, values, truth, advice, CUTOFF),
    }


def drawn(study: AnswerStudy, count: int, use: int = 0) -> Iterator[dict[Scale, AnswerPanel]]:
    random = np.random.default_rng([SEED, use, study.readers, study.tiles])
    return (panels(study, random) for _ in range(count))


@cache
def large_studies() -> list[dict[Scale, AnswerPanel]]:
    return list(drawn(AnswerStudy((1, 0.85), 60, 300, 1), LARGE_STUDIES, use=1))


@cache
def true_values(label: str) -> tuple[float, float]:
    """At a noise of 1 and of 0.85."""
    found = [each[SCALES[label]].measure(endpoint_of(label)).value for each in large_studies()]
    return tuple(np.mean(found, axis=(0, 2)))


@cache
def pilots(label: str, tiles: int, noise: float) -> list[Pilot]:
    """Large ones, so that their own error is small, whose second arm is the study's."""
    studies = drawn(AnswerStudy((1, noise), 30, 1_000 if tiles == 1 else 400, tiles), PILOTS, use=2)
    return [from_pilot(each[SCALES[label]], endpoint_of(label), "", None) for each in studies]


def gain(label: str) -> float:
    return abs(float(np.diff(true_values(label))[0]))


def planned(study: AnswerStudy, *aims: tuple[str, float, float | None]) -> str:
    """The mean power from all pilots, for endpoints with their gains and margins."""
    size = Size(study.readers, study.slides, study.tiles)
    size = size if study.tiles > 1 else Size(study.readers, None, study.slides)
    noise = 0.85 if aims[0][1] else 1
    powers = [
        Aims(
            [Aim(own.variances, *aim[1:]) for own, aim in zip(pilot, aims, strict=True)],
            correlations_of([own.gains for own in pilot]) if len(aims) > 1 else None,
        ).power(size, "none")
        for pilot in zip(*(pilots(label, study.tiles, noise) for label, _, _ in aims), strict=True)
    ]
    return f"{np.mean(powers):.1%}"


def outcome(panel: AnswerPanel, label: str, margin: float | None = None) -> Outcome:
    """With a `margin`, an arm is `found` to be no worse than that, and else to be better."""
    endpoint, (before, after) = endpoint_of(label), true_values(label)
    found = panel.measure(endpoint)
    intervals = Intervals(endpoint.bounds, "none", level_is_uncertain(found), skewed=True)
    means = [intervals.mean(found[arm])[1] for arm in range(3)]
    null, real = (
        intervals.difference(
            hillis.compare_crossed(found[[0, arm]]).difference(1, 0), means[arm], means[0]
        )
        for arm in (1, 2)
    )
    # Limits of the gain, whichever way that is.
    sign = np.sign(after - before)
    (null_low, _), (low, high) = (sorted([sign * x.low, sign * x.high]) for x in (null, real))
    return Outcome(
        null.p < 0.05,
        low <= gain(label) <= high,
        means[0].low <= before <= means[0].high,
        high < gain(label),
        low > -(margin or 0),
        null_low > -gain(label),
    )


def shares(runs: Sequence[Sequence[bool]]) -> list[str]:
    return [f"{share:.1%}" for share in np.mean(runs, axis=0)]


def rates(scratch: Path, *chosen: str) -> None:
    labels = [label for label in SCALES if not chosen or endpoint_of(label).name in chosen]
    header(
        *("Study", "Endpoint", "False positives", "Coverage of a difference", "of one arm"),
        *("False non-inferiority", "Power", "With a margin", "By `power`", "With a margin"),
    )
    for title, study in STUDIES.items():
        runs = [[outcome(each[SCALES[x]], x) for x in labels] for each in drawn(study, RUNS)]
        for label, own in zip(labels, zip(*runs, strict=True), strict=True):
            if label == "bias":  # It is the same in all arms, so there is nothing to detect.
                row(title, label, *shares(own)[:3], *"–" * 5)
                continue
            aims = (label, gain(label), None), (label, 0, gain(label))
            row(title, label, *shares(own), *(planned(study, aim) for aim in aims))


def co_primary(scratch: Path) -> None:
    header("Study", "Endpoints", "Power", "By `power`")
    for title, study in STUDIES.items():
        for first, second, margin in CO_PRIMARY:
            met = [
                outcome(each[SCALES[first]], first).found
                and outcome(each[SCALES[second]], second, margin).found
                for each in drawn(study, RUNS)
            ]
            by_formula = planned(study, (first, gain(first), None), (second, gain(second), margin))
            row(title, f"{first} and {second}", f"{np.mean(met):.1%}", by_formula)


def covers(ci: Limits, value: float) -> bool:
    return ci is not None and ci[0] <= value <= ci[1]


def odds(scratch: Path) -> None:
    header("Odds ratio of a right grade", "False positives", "Coverage")
    true = float(np.exp(np.diff(logit(true_values("exact_agreement")))[0]))
    for title, study in STUDIES.items():
        ratios = (odds_ratios(each["ordinal"]) for each in drawn(study, RUNS))
        row(title, *shares([(not covers(a["ci"], 1), covers(b["ci"], true)) for a, b in ratios]))


def limits_of(panel: AnswerPanel) -> list[LimitsOfAgreement]:
    first = panel.answers[0]
    gaps = (first - panel.truth, panel.answers[-1] - first)
    found = [of_gaps("", "", each[None], panel.units, "none") for each in gaps]
    return [each for each in [*found, between_readers("", first, panel.units, "none")] if each]


def limits(scratch: Path) -> None:
    header("Coverage of the upper limit", "Against the truth", "Within readers", "Between readers")
    large = (limits_of(each["continuous"]) for each in large_studies())
    true = np.mean([[own["limits"][1] for own in each] for each in large], axis=0)
    for title, study in STUDIES.items():
        found = (zip(limits_of(x["continuous"]), true, strict=True) for x in drawn(study, RUNS))
        row(title, *shares([[covers(own["limit_cis"][1], t) for own, t in each] for each in found]))


def speed(scratch: Path) -> None:
    header("20 readers × 2 arms × 5,000 cases, from CSV", "CPU seconds")
    study, path = AnswerStudy(readers=20, slides=5_000, tiles=1), scratch / "answers.csv"
    for label, scale in SCALES.items():
        endpoint = endpoint_of(label)
        table = study.table(scale != "continuous")
        unused = ["slide", *["truth"] * endpoint.joint, *{"seconds", "deferred"} - {label}]
        if endpoint.needs == "advice":
            table["advice"] = table["truth"] + 1
        table.drop(columns=unused).to_csv(path, index=False)
        threshold = 53 if endpoint.needs == "decisions" or "cutoff" in label else None
        times = []
        for _ in range(3):
            started = time.process_time()
            analyze(path, scale=scale, primary=endpoint.name, missing="none", threshold=threshold)
            times.append(time.process_time() - started)
        row(label, f"{median(times):.2f}")


if __name__ == "__main__":
    main(rates, co_primary, odds, limits, speed)
