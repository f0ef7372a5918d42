"""The primary and secondary endpoints, and the checks on the primary one."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from math import nan

import numpy as np

from reader_study.options import Options
from reader_study.statistics import hillis
from reader_study.statistics.endpoints import ENDPOINTS, Endpoint
from reader_study.statistics.inference import (
    add_holm,
    as_estimate,
    counted_readers,
    infer,
)
from reader_study.statistics.panel import Panel, ScorePanel
from reader_study.statistics.reads import Reads
from reader_study.statistics.results import (
    Arm,
    Claim,
    Classification,
    Comparison,
    EndpointResult,
    FTest,
    Inference,
    Metric,
    Number,
    Role,
)
from tiletrial_core.errors import InputError
from tiletrial_core.names import choose, name_key
from tiletrial_core.stats.decisions import confusion_matrix
from tiletrial_core.stats.uncertainty import ALPHA, Floats, Statistic, Units, divide

NO_DECISIONS = (
    "A single score implies no decision without the score from which a case is called positive "
    "(--threshold)."
)
_LACKS = {
    "seconds": "Name the column of seconds for each read with --column seconds=HEADER.",
    "deferred": "Add a column 'deferred' of yes and no, or name the answer with --defer.",
}
Metrics = dict[str, dict[str, dict[str, Metric]]]  # By arm, class and metric.
METRICS = ("sensitivity", "specificity", "precision", "npv", "f1")


def primary_endpoints(reads: Reads[Panel], options: Options) -> dict[Endpoint, float | None]:
    """What the finding rests on, each with its margin: the primary, and then any co-primary."""
    panel, source = reads.panel, reads.table.name
    primary = next(iter(panel.endpoints.values()))
    found = {_endpoint(reads, options.primary or primary.name): options.margin}
    if next(iter(found)).question:
        raise InputError(f"{options.primary} is not of the primary question. Change --question.")
    for name, loss in options.co_primary.items():
        if (endpoint := _endpoint(reads, name)) in found:
            raise InputError(f"{name} is primary already. Leave it out of --co-primary.")
        found[endpoint] = loss or None
    if len(found) > 1 and len(panel.arms) != 2:
        raise InputError(f"--co-primary compares two arms, and {source} has {len(panel.arms)}.")
    for endpoint, margin in found.items():
        if endpoint.greater_is_better is None and (margin or len(found) > 1):
            raise InputError(
                f"Neither more nor less {endpoint.title} is better, so it can have no margin and "
                "cannot be co-primary. Choose another endpoint."
            )
        check_margin(endpoint, margin)
    return found


def check_margin(endpoint: Endpoint, margin: float | None) -> None:
    if margin and margin >= endpoint.bounds[1]:
        raise InputError(
            f"--margin is {margin:g} for the {endpoint.title}. Give the largest acceptable loss as "
            "a positive fraction, such as 0.05."
        )


def measure_endpoints(
    reads: Reads[Panel], margins: Mapping[Endpoint, float | None], options: Options
) -> tuple[dict[str, EndpointResult], dict[str, Classification], Statistic]:
    """The `endpoints` and `classification` sections, and the primary endpoint's statistic.

    Each endpoint has a `role`: primary, co-primary or secondary as named, and else exploratory.
    """
    secondary = [_endpoint(reads, name) for name in options.secondary]
    panel, primary = reads.panel, next(iter(margins))
    for each in set(secondary).intersection(margins):
        raise InputError(f"{each.name} is the primary endpoint. Leave it out of --secondary.")
    classes = panel.classes if isinstance(panel, ScorePanel) else ()
    wanted = {each.name: each for each in [*margins, *secondary, *panel.endpoints.values()]}
    inferred = {name: _undecided(panel) for name in wanted}
    tabled = {f"{metric}_{name}": (metric, name) for metric in METRICS for name in classes}
    tabled |= {f"macro_{metric}": (metric, "") for metric in METRICS}
    metrics: Metrics = defaultdict(lambda: defaultdict(dict))
    confusion = np.empty(0)
    if isinstance(panel, ScorePanel) and panel.votes is not None:
        confusion = confusion_matrix(panel.truth, panel.votes)
    for each in (each for each in wanted.values() if each.question):
        home, there = reads.home_of(each)
        inferred[each.name] = infer(
            home.measure(there), home, options.fixed, margin=margins.get(each), endpoint=there
        )
    for name, statistic in panel.measure_all([x for x in wanted if not wanted[x].question]):
        if own := wanted.get(name):
            inferred[name] = infer(
                statistic, panel, options.fixed, margin=margins.get(own), endpoint=own
            )
        if name == primary.name:
            primary_statistic = statistic
        if name in tabled:
            metric, class_name = tabled[name]
            counted = counted_readers(statistic, options.fixed)
            for place, arm in enumerate(panel.arms):
                _, mean = hillis.reader_means(statistic[place][counted[place]], options.fixed)
                found = metrics[arm][class_name][metric] = {**as_estimate(mean)}
                if class_name and metric in ("sensitivity", "specificity"):
                    pooled = confusion[place][counted[place]].sum(axis=0)
                    found["right"], found["reads"] = _counts(
                        pooled, classes.index(class_name), metric
                    )

    endpoints: dict[str, EndpointResult] = {}
    for name, each in wanted.items():
        role: Role = "secondary" if each in secondary else "exploratory"
        role = "primary" if each == primary else "co-primary" if each in margins else role
        endpoints[name] = {**inferred[name], "title": each.title, "role": role}
        for comparison in inferred[name]["comparisons"]:
            comparison["p_holm"] = nan
    add_holm(endpoints[primary.name]["comparisons"])
    add_holm([c for each in set(secondary) for c in endpoints[each.name]["comparisons"]])
    for each in margins:
        _judge_non_inferiority(endpoints[each.name]["comparisons"])
    return endpoints, _classification(panel, metrics, confusion), primary_statistic


def claims(
    endpoints: Mapping[str, EndpointResult], margins: Mapping[Endpoint, float | None]
) -> dict[str, Claim]:
    """Co-primary endpoints must all be shown, so their tests need no correction."""
    found: dict[str, Claim] = {}
    for endpoint, margin in margins.items():
        p: Number = nan
        for each in endpoints[endpoint.name]["comparisons"]:
            half = (nan if each["p"] is None else each["p"]) / 2
            p = half if each["difference"] * endpoint.sign > 0 else 1 - half
            p = each["non_inferiority"]["p"] if margin else p
        found[endpoint.name] = Claim(margin=margin or 0, p=p, shown=p is not None and p < ALPHA / 2)
    return found


def other_assumptions(
    panel: Panel, primary: Endpoint, statistic: Statistic, options: Options
) -> dict[str, Inference]:
    """The primary endpoint with readers fixed, with cases fixed and with clusters ignored."""
    others = {}
    if len(panel.readers) > 1 and not (primary.joint and panel.fewest_readers < 3):
        others["fixed_readers"] = infer(statistic, panel, "readers", endpoint=primary)
        others["fixed_cases"] = infer(statistic, panel, "cases", endpoint=primary)
    if panel.units.clustered:
        by_case = replace(panel, units=Units.of(panel.cases), unit="case")
        others["clusters_ignored"] = infer(
            by_case.measure(primary), by_case, options.fixed, endpoint=primary
        )
    return others


def _endpoint(reads: Reads[Panel], name: str) -> Endpoint:
    """`ki67:bias` is an endpoint of that question."""
    panel, source, (question, _, own) = reads.panel, reads.table.name, name.rpartition(":")
    for other, its_reads in reads.others.items():
        if name_key(other) == name_key(question):
            return _endpoint(its_reads, own).of_question(other)
    name = own if question and name_key(question) == name_key(reads.question) else name
    known, key = panel.choices, name_key(name)
    if key in ("auc", "macro_auc") and isinstance(panel, ScorePanel):
        return next(iter(panel.endpoints.values()))
    if key in _LACKS and key not in known:
        raise InputError(f"{source} has no {ENDPOINTS[key].title}. {_LACKS[key]}")
    chosen = known[choose(name, list(known), "endpoint", source)]
    if chosen.needs == "decisions" and isinstance(panel, ScorePanel) and panel.votes is None:
        raise InputError(f"{source} has no {chosen.name}. {NO_DECISIONS}")
    return chosen


def _counts(confusion: Floats, own: int, metric: str) -> tuple[float, int]:
    """The right reads behind a class's sensitivity or specificity, and all of them."""
    side = (np.arange(len(confusion)) == own) == (metric == "sensitivity")
    return confusion[side][:, side].sum(), round(confusion[side].sum())


def _classification(panel: Panel, metrics: Metrics, confusion: Floats) -> dict[str, Classification]:
    if not confusion.size:
        return {}
    result: dict[str, Classification] = {}
    for arm, by_reader in zip(panel.arms, confusion, strict=True):
        macro = metrics[arm].pop("")
        recall, precision = np.array([macro[m]["estimate"] for m in ("sensitivity", "precision")])
        result[arm] = {
            "classes": metrics[arm],
            "macro": macro,
            "f1_of_macro_means": float(divide(2 * recall * precision, recall + precision)),
            "confusion": by_reader.sum(axis=0),
        }
    return result


def _judge_non_inferiority(comparisons: list[Comparison]) -> None:
    """Each arm's test against the reference is one chance of a false claim."""
    tests = [each["non_inferiority"] for each in comparisons if "non_inferiority" in each]
    add_holm(tests)
    for test in tests:
        test["shown"] = test["p_holm"] is not None and test["p_holm"] < ALPHA / 2


def _undecided(panel: Panel) -> Inference:
    arm: Arm = {"estimate": None, "ci": None, "readers": {}, "reason": NO_DECISIONS}
    test = FTest(f=None, df1=None, df2=None, p=None, reason=NO_DECISIONS)
    return {"arms": dict.fromkeys(panel.arms, arm), "test": test, "comparisons": []}
