"""The tables of referrals, for one model or for several side by side."""

from collections.abc import Iterator, Mapping
from itertools import combinations, product
from typing import Any

from classifiers.reports.cells import with_interval
from classifiers.triage import SUBGROUP, Calls, Level, Triage
from tiletrial_core.paired import mcnemar_p
from tiletrial_core.report import Block, DataTable, Heading, Paragraph

_TITLES = {"image": "Images", "patient": "Patients"}


def triage_blocks(models: Mapping[str, Triage]) -> Iterator[Block]:
    """Operating points for every model, and subgroups for the last."""
    last = list(models.values())[-1]
    yield Heading(f"Referrals at {last.how.sensitivity:.0%} sensitivity")
    yield Paragraph(
        f"Each fold's threshold is the highest that reaches {last.how.sensitivity:.0%} sensitivity "
        "on its validation cases, so test cases may fall short of it."
        + (
            " A patient's score is the mean of their images', and they are positive if any of "
            "those is. A slide stands for a patient who is not named."
        )
        * (len(last.levels) > 1)
    )
    for name in last.watched:
        columns = {}
        for level, (model, triage) in product(last.levels, models.items()):
            title = _TITLES[level] + f": {model}" * (len(models) > 1)
            if (calls := triage.calls(name, level)).rows["positive"].nunique() > 1:
                limit = getattr(triage.thresholds().get(name), level, None)
                columns[title] = {"Positive of all": _counted(calls), **_cells(calls)}
                columns[title]["Saved threshold"] = "–" if limit is None else f"{limit:.3f}"
        if columns:
            yield DataTable(
                f"{name} against the rest, with 95% intervals",
                [
                    {"Figure": figure} | {title: cells[figure] for title, cells in columns.items()}
                    for figure in next(iter(columns.values()))
                ],
            )
        yield from (_subgroups(last, name, last.levels[-1], column) for column in last.subgroups)


def paired_tests(models: Mapping[str, Triage]) -> list[dict[str, object]]:
    """DeLong's test of AUCs and McNemar's of calls for every pair, as one Bonferroni family.

    Both need independent cases, so they compare patients, or else sets of repeat shots.
    """
    watched = next(iter(models.values())).watched
    tests: list[dict[str, Any]] = []
    for name, (one, other) in product(watched, combinations(models, 2)):
        first, second = (models[model].calls(name, "patient") for model in (one, other))
        gain = (first.auc() - second.auc()).interval()
        pair = {"class": name, "model": one, "against": other}
        delong_p = 1.0 if gain.estimate == 0 else gain.p
        tests.append(pair | {"test": "DeLong", "difference": gain.estimate, "p": delong_p})
        more_right = first.right.mean() - second.right.mean()
        p = mcnemar_p(first.right, second.right)
        tests.append(pair | {"test": "McNemar", "difference": more_right, "p": p})
    return [test | {"bonferroni_p": min(test["p"] * len(tests), 1.0)} for test in tests]


def _subgroups(triage: Triage, name: str, level: Level, column: str) -> DataTable:
    title, rows = column.removeprefix(SUBGROUP), []
    for value, own in triage.calls(name, level, column).rows.groupby("subgroup"):
        cells = _cells(calls := Calls(own))
        shown = {figure: cells[figure] for figure in ("AUC", "Sensitivity", "Specificity")}
        rows.append({title: value or "(unknown)", "Positive of all": _counted(calls), **shown})
    return DataTable(
        f"{_TITLES[level]} by {title}: {name} against the rest",
        rows,
        note="Small subgroups differ by chance; these intervals are not adjusted for their number.",
    )


def _counted(calls: Calls) -> str:
    return f"{calls.rows['positive'].sum():,} of {len(calls.rows):,}"


def _cells(calls: Calls) -> dict[str, str]:
    return {figure: with_interval(interval) for figure, interval in calls.figures().items()}
