"""The tables of referrals, for one model or for several side by side."""

from collections.abc import Iterator, Mapping
from itertools import combinations, product
from typing import Any

from classifiers.evaluation.metrics import with_interval
from classifiers.evaluation.triage import SUBGROUP, Calls, Level, Triage
from tiletrial_core.report import Block, DataTable, Heading, Paragraph
from tiletrial_core.stats.paired import mcnemar_p

_RULES = {"max": "highest", "mean": "mean"}


def triage_blocks(models: Mapping[str, Triage]) -> Iterator[Block]:
    """Operating points for every model, and subgroups for the last."""
    last = list(models.values())[-1]
    rule, noun = _RULES[last.how.patient_score], last.noun
    yield Heading(f"Referrals at {last.how.sensitivity:.0%} sensitivity")
    yield Paragraph(
        f"Each fold's threshold is the highest that reaches {last.how.sensitivity:.0%} sensitivity "
        "on its validation cases, so test cases may fall short of it."
        + " It is then lowered as far as costs no specificity on them." * (noun == "slide")
        + (
            f" A patient's score is the {rule} among their usable {noun}s, and they "
            f"are positive if any {noun} is. A patient with no usable {noun} is not counted. A "
            "slide stands for a patient who is not named."
        )
        * (len(last.levels) > 1)
    )
    for name in last.positives:
        columns = {}
        for level, (model, triage) in product(last.levels, models.items()):
            title = _title(last, level) + f": {model}" * (len(models) > 1)
            if (calls := triage.calls(name, level)).rows["positive"].nunique() > 1:
                limit = getattr(triage.thresholds().get(name), level, None)
                columns[title] = {"Positive of all": _counted(calls), **_cells(calls)}
                columns[title]["Saved threshold"] = "–" if limit is None else f"{limit:.3f}"
        if columns:
            yield DataTable(
                f"{_against(last, name)}, with 95% intervals",
                [
                    {"Figure": figure} | {title: cells[figure] for title, cells in columns.items()}
                    for figure in next(iter(columns.values()))
                ],
            )
        level = last.reporting_level(name)
        yield from (_subgroups(last, name, level, column) for column in last.subgroups)


def paired_tests(models: Mapping[str, Triage]) -> list[dict[str, object]]:
    """DeLong's test of AUCs and McNemar's of calls for every pair, as one Bonferroni family.

    Both need independent cases, so they compare patients, or else sets of repeat shots. Where
    every patient has the class, images are compared, with the jackknife over patients.
    """
    any_model = next(iter(models.values()))
    tests: list[dict[str, Any]] = []
    for name, (one, other) in product(any_model.positives, combinations(models, 2)):
        by_image = any_model.reporting_level(name) != any_model.levels[-1]
        level: Level = "image" if by_image else "patient"
        first, second = (models[model].calls(name, level) for model in (one, other))
        gain = (first.auc() - second.auc()).interval()
        more_right = first.units.mean(1.0 * first.right - second.right).interval()
        if by_image:
            found = {
                "Jackknife, AUC": (gain, gain.p),
                "Jackknife, calls": (more_right, more_right.p),
            }
        else:
            found = {
                "DeLong": (gain, gain.p),
                "McNemar": (more_right, mcnemar_p(first.right, second.right)),
            }
        tests += [
            {"class": name, "model": one, "against": other, "test": test}
            | {"difference": difference.estimate, "p": 1.0 if difference.estimate == 0 else p}
            for test, (difference, p) in found.items()
        ]
    return [test | {"bonferroni_p": min(test["p"] * len(tests), 1.0)} for test in tests]


def _subgroups(triage: Triage, name: str, level: Level, column: str) -> DataTable:
    title, rows = column.removeprefix(SUBGROUP), []
    for value, own in triage.calls(name, level, column).rows.groupby("subgroup"):
        cells = _cells(calls := Calls(own))
        shown = {figure: cells[figure] for figure in ("AUC", "Sensitivity", "Specificity")}
        rows.append({title: value or "(unknown)", "Positive of all": _counted(calls), **shown})
    return DataTable(
        f"{_title(triage, level)} by {title}: {_against(triage, name)}",
        rows,
        note="Small subgroups differ by chance; these intervals are not adjusted for their number.",
    )


def _title(triage: Triage, level: Level) -> str:
    return f"{triage.noun.capitalize()}s" if level == "image" else "Patients"


def _against(triage: Triage, name: str) -> str:
    return f"{name}{' or higher' * (len(triage.called_with(name)) > 1)} against the rest"


def _counted(calls: Calls) -> str:
    return f"{calls.rows['positive'].sum():,} of {len(calls.rows):,}"


def _cells(calls: Calls) -> dict[str, str]:
    return {figure: with_interval(interval) for figure, interval in calls.figures().items()}
