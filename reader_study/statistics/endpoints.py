"""The primary and secondary endpoints, and the checks on the primary one."""

from collections import defaultdict
from dataclasses import replace
from itertools import chain

import numpy as np

from reader_study.statistics import hillis
from reader_study.statistics.inference import Json, add_holm, counted_readers, infer, interval_json
from reader_study.statistics.options import Options
from reader_study.statistics.panel import Panel, is_area
from reader_study.statistics.reads import Reads
from tiletrial_core.decisions import confusion_matrix
from tiletrial_core.errors import InputError
from tiletrial_core.names import choose
from tiletrial_core.uncertainty import ALPHA, Interval, Statistic, Units, divide

NO_DECISIONS = (
    "A single score implies no decision without the score from which a case is called positive "
    "(--threshold)."
)
METRICS = ("sensitivity", "specificity", "precision", "npv", "f1")


def primary_endpoint(reads: Reads, options: Options) -> str:
    """The endpoint that the finding rests on: the (macro) AUC unless another was chosen."""
    panel = reads.panel
    usual = next(iter(panel.endpoints))
    if options.primary in (None, "auc", "macro_auc"):
        return usual
    by_class = list(replace(panel, positive=None).endpoints)
    chosen = choose(str(options.primary), [usual, *by_class], "endpoint", reads.table.name)
    if panel.votes is None and not is_area(chosen):
        raise InputError(f"{reads.table.name} has no {chosen}. {NO_DECISIONS}")
    return chosen


def measure_endpoints(panel: Panel, primary: str, options: Options) -> tuple[Json, Statistic]:
    """The `endpoints` and `classification` sections, and the primary endpoint's statistic."""
    titles = {primary: panel.title(primary), **panel.endpoints}
    endpoints: Json = {name: _undecided(panel) for name in titles}
    tabled = {f"{metric}_{name}": (metric, name) for metric in METRICS for name in panel.classes}
    tabled |= {f"macro_{metric}": (metric, "") for metric in METRICS}
    metrics: dict[str, Json] = defaultdict(lambda: defaultdict(dict))
    for name, statistic in chain(panel.areas(titles), panel.decision_metrics()):
        if name in titles:
            endpoints[name] = infer(statistic, panel, options.fixed)
        if name == primary:
            primary_statistic = statistic
        if name in tabled:
            metric, class_name = tabled[name]
            for arm, mean in _arm_means(statistic, panel, options).items():
                metrics[arm][class_name][metric] = mean

    for name, endpoint in endpoints.items():
        endpoint["title"] = titles[name]
    add_holm(endpoints[primary]["comparisons"])
    add_holm([c for name in titles if name != primary for c in endpoints[name]["comparisons"]])
    if options.margin is not None:
        for comparison in endpoints[primary]["comparisons"]:
            comparison["non_inferiority"] = _non_inferiority(comparison, options.margin)
    sections = {"endpoints": endpoints, "classification": _classification(panel, metrics)}
    return sections, primary_statistic


def other_assumptions(panel: Panel, primary: str, statistic: Statistic, options: Options) -> Json:
    """The primary endpoint with readers fixed, with cases fixed and with clusters ignored."""
    others = {}
    if len(panel.readers) > 1:
        others["fixed_readers"] = infer(statistic, panel, "readers")
        others["fixed_cases"] = infer(statistic, panel, "cases")
    if panel.units.clustered:
        by_case = replace(panel, units=Units.of(len(panel.truth)), unit="case")
        others["clusters_ignored"] = infer(by_case.measure(primary), by_case, options.fixed)
    return others


def standalone(reads: Reads, primary: str, options: Options) -> Json:
    """Each model alone, and against the readers of each arm on the very cases that they read."""
    panel, models = reads.panel, reads.models
    result: Json = {}
    if models is None:
        return {}
    for place, name in enumerate(models.arms):
        votes = None if models.votes is None else models.votes[[place]]
        model = replace(models, arms=[name], scores=models.scores[[place]], votes=votes)
        titles = {primary, *model.endpoints}
        alone = {
            endpoint: interval_json(statistic[0, 0].interval().bounded())
            for endpoint, statistic in chain(model.areas(titles), model.decision_metrics())
            if endpoint in titles
        }
        both = panel.read & model.read
        readers, beside = (each.only_reads(both).measure(primary) for each in (panel, model))
        gaps = _arm_intervals(readers - beside, panel, options)
        result[name] = {
            "cases": int(model.read.sum()),
            "endpoints": alone,
            "comparisons": [
                {"arm": arm, "against": name, **interval_json(gap, "difference"), "p": gap.p}
                for arm, gap in gaps.items()
            ],
        }
    add_holm([comparison for model in result.values() for comparison in model["comparisons"]])
    return result


def _arm_intervals(statistic: Statistic, panel: Panel, options: Options) -> dict[str, Interval]:
    counted = counted_readers(statistic, options.fixed)
    return {
        arm: hillis.reader_mean(statistic[place][counted[place]], options.fixed)
        if counted[place].any()
        else Interval(np.nan)
        for place, arm in enumerate(panel.arms)
    }


def _arm_means(statistic: Statistic, panel: Panel, options: Options) -> Json:
    means = _arm_intervals(statistic, panel, options)
    return {arm: interval_json(mean.bounded()) for arm, mean in means.items()}


def _classification(panel: Panel, metrics: dict[str, Json]) -> Json:
    if panel.votes is None:
        return {}
    result = {}
    for arm, votes in zip(panel.arms, panel.votes, strict=True):
        macro = metrics[arm].pop("")
        recall, precision = macro["sensitivity"]["estimate"], macro["precision"]["estimate"]
        result[arm] = {
            "classes": metrics[arm],
            "macro": macro,
            "f1_of_macro_means": divide(2 * recall * precision, recall + precision),
            "confusion": confusion_matrix(panel.truth, votes).sum(axis=0),
        }
    return result


def _non_inferiority(comparison: Json, margin: float) -> Json:
    p = Interval(comparison["difference"], comparison["se"], comparison["df"]).p_above(-margin)
    return {"margin": margin, "p": p, "shown": p < ALPHA / 2}


def _undecided(panel: Panel) -> Json:
    arm: Json = {"estimate": None, "ci": None, "readers": {}, "reason": NO_DECISIONS}
    test = dict.fromkeys(("f", "df1", "df2", "p")) | {"reason": NO_DECISIONS}
    return {"arms": dict.fromkeys(panel.arms, arm), "test": test, "comparisons": []}
