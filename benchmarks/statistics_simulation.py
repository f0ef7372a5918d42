"""False positives, interval coverage and power of the clustered analysis, in seeded simulations.

The studies, from tests/reader_study/simulated.py, go through the functions that `analyze` uses.
"""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.harness import header, main, row
from reader_study import power
from reader_study.statistics import hillis
from tests.reader_study.simulated import Simulation
from tiletrial_core.paired import wilcoxon_p
from tiletrial_core.roc import class_aucs, jackknife_auc
from tiletrial_core.uncertainty import Statistic, Units

RUNS = 4_000
SIZES = [(5, 60), (10, 30), (40, 10)]
# Each study has all of these arms, and each question takes the ones that it needs.
AUCS = (0.80, 0.80, 0.80, 0.85, 0.92)
COLUMNS = [
    "False positives",
    "Three arms",
    "Coverage of 0.85 − 0.80",
    "of 0.92 − 0.85",
    "of 0.80",
    "of 0.92",
    "False positives by tile",
    "by Wilcoxon",
]


def areas(truth: np.ndarray, scores: np.ndarray, units: Units) -> Statistic:
    if scores.shape[-1] == 1:
        return jackknife_auc(truth == 1, scores[..., 0], units)
    return next(class_aucs(truth, scores, "abc", units))[1]


def outcomes(study: Simulation, random: np.random.Generator, nested: bool) -> list[bool] | None:
    """One study's answers to COLUMNS, or None if a class lies on one slide and there is no test."""
    truth, slide, scores = study.draw(random)
    by_slide = areas(truth, scores, Units.of(len(truth), slide))
    if np.isnan(by_slide.variance).any():
        return None
    by_tile = areas(truth, scores[:2], Units.of(len(truth)))

    def compare(statistic: Statistic, *arms: int) -> hillis.Comparison:
        if not nested:
            return hillis.compare_crossed(statistic[list(arms)])
        return hillis.compare_nested([statistic[arm, n :: len(arms)] for n, arm in enumerate(arms)])

    differences = [
        (compare(by_slide, a, b).difference(1, 0), AUCS[b] - AUCS[a]) for a, b in ((0, 3), (3, 4))
    ]
    means = [(hillis.reader_mean(by_slide[arm]).bounded(), AUCS[arm]) for arm in (0, 4)]
    return [
        compare(by_slide, 0, 1).p < 0.05,
        compare(by_slide, 0, 1, 2).p < 0.05,
        *(interval.low <= true <= interval.high for interval, true in differences + means),
        compare(by_tile, 0, 1).p < 0.05,
        wilcoxon_p(by_slide.value[1] - by_slide.value[0]) < 0.05,
    ]


def rates(studies: dict[str, Simulation]) -> None:
    header("Study", "Slides × tiles", *COLUMNS)
    for name, study in studies.items():
        for slides, tiles in SIZES:
            random, nested = np.random.default_rng(2027), "own" in name
            sized = replace(study, aucs=AUCS, slides=slides, tiles=tiles)
            runs = [outcomes(sized, random, nested) for _ in range(RUNS)]
            cells = [f"{rate:.1%}" for rate in np.mean([run for run in runs if run], axis=0)]
            if nested or study.readers == 1:
                cells[-1] = "–"
            row(name, f"{slides} × {tiles}", *cells)


def slides(scratch: Path) -> None:
    rates(
        {
            "2 classes, mixed slides": Simulation(),
            "2 classes, one to a slide": Simulation(one_class_slides=1),
            "3 classes, mixed slides": Simulation(classes=3),
            "3 classes, 60% of slides with one": Simulation(classes=3, one_class_slides=0.6),
        }
    )


def designs(scratch: Path) -> None:
    rates(
        {
            "20% of reads missing": Simulation(missing=0.2),
            "One reader": Simulation(readers=1),
            "12 readers, each arm with its own": Simulation(readers=12),
        }
    )


def planned_power(scratch: Path) -> None:
    """What `power` promises from large pilots, against how often such studies find the effect."""
    header("Readers × slides × tiles", "Predicted power", "Simulated")
    pilots: list[pd.DataFrame] = [
        Simulation(readers=12, slides=200, tiles=20).table(n) for n in range(5)
    ]
    for readers, slide_count, tiles in ((6, 10, 30), (6, 40, 10), (6, 20, 80), (10, 60, 5)):
        size = {"readers": readers, "slides": slide_count, "tiles": tiles}
        promised = [
            power(pilot, effect=0.05, **size).values["designs"][0]["power"] for pilot in pilots
        ]
        random, found = np.random.default_rng(2027), []
        for _ in range(RUNS // 2):
            truth, slide, scores = Simulation(**size).draw(random)
            found.append(
                hillis.compare_crossed(areas(truth, scores, Units.of(len(truth), slide))).p < 0.05
            )
        powers = f"{np.mean(promised):.0%}", f"{np.mean(found):.0%}"
        row(f"{readers} × {slide_count} × {tiles}", *powers)


if __name__ == "__main__":
    main(slides, designs, planned_power)
