"""`power`: how many readers, slides and tiles a study needs."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, cast

from reader_study.options import Options, PlanOptions
from reader_study.report import plan_text
from reader_study.report.files import Result, strict
from reader_study.sources import arranged, load
from reader_study.statistics.endpoints import ENDPOINTS, Endpoint
from reader_study.statistics.sections.performance import check_margin, primary_endpoints
from reader_study.statistics.sizing.pilot import correlations_of, from_pilot
from reader_study.statistics.sizing.power import (
    LARGEST,
    Aim,
    Aims,
    Assumptions,
    Correlations,
    Size,
    Variances,
    smallest,
)
from reader_study.statistics.sizing.results import Basis, Count, Curve, PlanResults, Sized, Sizes
from tiletrial_core.errors import InputError
from tiletrial_core.report import Document
from tiletrial_core.stats.uncertainty import Floats
from tiletrial_core.tables.sheets import Table

PLAN_FORMAT = 1
USUAL_READERS = (4, 6, 8, 10, 15, 20)
USUAL_TILES = 20
_LEAST: dict[Count, int] = {"readers": 2, "slides": 2, "tiles": 1, "cases": 2}
_CURVE_POINTS = 60


@dataclass(frozen=True, repr=False)
class Plan(Result[PlanResults]):
    """The result of `power`. See docs/analysis.md for the keys of `to_dict()`."""

    kind = "power calculation"

    def __str__(self) -> str:
        return plan_text.summary(self.values)

    @cached_property
    def document(self) -> Document:
        from reader_study.report.plan import plan_document

        return plan_document(self.values)


def power(pilot: Table | None = None, **options: Any) -> Plan:
    """Size a crossed two-arm study, from a pilot's ratings or from assumptions.

    A study has `readers` and either independent `cases`, or `slides` with `tiles` from each.
    Whichever is left out is solved for, to reach the `target` power; with all given, the power
    is computed. `effect` is the true difference between arms, by default the pilot's.

    With a `margin`, the test is of non-inferiority, and the default `effect` is 0. The power is
    that of showing every `co_primary` endpoint too.

    Without a pilot, `auc`, `prevalence`, `correlations` (r1, r2, r3), `reader_sd` (the SD of
    readers' true differences) and `slide_correlation` describe the study. A pilot whose readers
    share too few cases needs `correlations` too. The other options read it as `analyze` does.

    >>> power("vandyke.csv", readers=6).to_dict()["designs"][0]["cases"]
    251
    """
    plan = PlanOptions(**options)
    given = {name: getattr(plan, name) for name in _LEAST}
    stated = {name: getattr(plan, name) for name in Assumptions._fields}
    stated = {name: value for name, value in stated.items() if value is not None}
    readers, slides, tiles, cases = given.values()
    effect, target, fixed = plan.effect, plan.target, plan.fixed
    _check(given, target)
    alike = None
    if pilot is None:
        effect = 0 if effect is None and plan.margin else effect
        check_margin(ENDPOINTS["auc"], plan.margin)
        _check_effect(ENDPOINTS["auc"], effect or 0)
        if plan.co_primary:
            raise InputError("Co-primary endpoints are planned from a pilot. Give one.")
        if plan.primary and not re.fullmatch(r"(macro_|micro_)?auc|auc_.*", plan.primary):
            raise InputError(
                f"Without a pilot only an AUC can be planned. Give one for {plan.primary}."
            )
        clustered = bool(slides or tiles or plan.slide_correlation)
        variances, basis = _assume(stated, effect, clustered)
        aims = {ENDPOINTS["auc"]: Aim(variances, 0, plan.margin)}
    elif unused := [name for name in stated if name != "correlations"]:
        option = unused[0].replace("_", "-")
        raise InputError(f"--{option} is for planning without a pilot. Give one or the other.")
    else:
        aims, alike, basis = _read_pilot(
            pilot,
            plan.for_pilot,
            None if plan.correlations is None else _checked(plan.correlations),
        )
        clustered = basis["unit"] != "case"
        if not clustered and (slides or tiles):
            raise InputError(
                f"{basis['pilot']} has no clusters, so it says nothing of slides. Give --cases, "
                "or plan without a pilot and give --slide-correlation."
            )
    if clustered and cases:
        raise InputError(
            "Clustered cases are not independent. Give --slides and --tiles, not --cases."
        )
    endpoint, *others = aims
    if effect is None:
        effect = 0 if aims[endpoint].margin else basis["pilot_effect"]
    _check_effect(endpoint, effect)
    aims[endpoint] = aims[endpoint]._replace(gain=effect * endpoint.sign)
    _check_aims(aims)

    unused_counts = ["cases"] if clustered else ["slides", "tiles"]
    sizes = {name: count for name, count in given.items() if name not in unused_counts}
    if clustered and not slides and not tiles:
        sizes["tiles"] = basis.get("pilot_tiles", USUAL_TILES)
    solved = next((name for name in reversed(sizes) if sizes[name] is None), None)
    panels = USUAL_READERS if not readers and solved != "readers" else [readers]
    together = Aims(list(aims.values()), alike)
    least: dict[Count, int] = {**_LEAST, "readers": 2 + any(each.joint for each in aims)}
    if readers and readers < least["readers"]:
        raise InputError("Two readers cannot show how pairs differ. Give --readers 3 or more.")
    designs = [_design(together, plan, sizes | {"readers": n}, solved, least) for n in panels]
    found = Sizes(
        format=PLAN_FORMAT,
        effect=effect,
        target=target,
        fixed=fixed,
        solved_for=solved,
        designs=designs,
        basis=basis,
        variances=asdict(aims[endpoint].variances),
    )
    if margin := aims[endpoint].margin:
        found["margin"] = margin
    if others:
        found["co_primary"] = {
            each.title: {"effect": aims[each].gain * each.sign, "margin": aims[each].margin}
            for each in others
        }
    method, cautions = plan_text.method(found), list(plan_text.cautions(found))
    return Plan(
        strict(
            {"finding": plan_text.finding(found), **found, "method": method, "cautions": cautions}
        )
    )


def _design(
    aims: Aims,
    plan: PlanOptions,
    sizes: dict[Count, Any],
    solved: Count | None,
    fewest: Mapping[Count, int],
) -> Sized:
    """One study's size and power, with power against the size that was solved for."""
    varied: Count = solved or ("cases" if "cases" in sizes else "slides")

    def power_at(count: int) -> float:
        own = sizes | {varied: count}
        size = Size(own["readers"], own.get("slides"), own.get("tiles") or own["cases"])
        return aims.power(size, plan.fixed)

    least, most = fewest[varied], LARGEST[varied]
    count = smallest(power_at, plan.target, least, most) if solved else sizes[varied]
    end = max(2 * count, 10) if count else {"readers": 40, "cases": 2_000}.get(varied, 200)
    counts = sorted(
        {least + (end - least) * n**2 // _CURVE_POINTS**2 for n in range(_CURVE_POINTS + 1)}
    )
    curve = Curve(of=varied, counts=counts, powers=[power_at(n) for n in counts])
    return cast(Sized, {**sizes, varied: count, "power": power_at(count or most), "curve": curve})


def _assume(
    stated: Mapping[str, Any], effect: float | None, clustered: bool
) -> tuple[Variances, Basis]:
    if effect is None:
        raise InputError("Give a pilot's ratings, or --effect: the difference in AUC to detect.")
    values: dict[str, Any] = (
        Assumptions()._asdict() | ({} if clustered else {"slide_correlation": 0}) | dict(stated)
    )
    for name, low, high in (("auc", 0.5, 1), ("prevalence", 0, 1)):
        if not low < values[name] < high:
            raise InputError(f"--{name} is {values[name]}. Give a value between {low} and {high}.")
    for name in ("reader_sd", "slide_correlation"):
        if not 0 <= values[name] <= 1:
            raise InputError(f"--{name.replace('_', '-')} is {values[name]}. Give 0 to 1.")
    if values["auc"] + effect >= 1:
        raise InputError(
            f"An AUC of {values['auc']} cannot rise by {effect}. Lower --auc or --effect."
        )
    values["correlations"] = _checked(values["correlations"])
    basis = Basis(endpoint="AUC", unit="slide" if clustered else "case", assumed=values)
    return Assumptions(**values).variances(), basis


def _checked(correlations: Sequence[float]) -> Correlations:
    r1, r2, r3 = correlations if len(correlations) == 3 else (-1, -1, -1)
    if not (0 <= r3 <= min(r1, r2) and r1 + r2 - r3 < 1):
        raise InputError(
            "--correlations takes r1 r2 r3 with r3 the smallest, none negative, and "
            "r1 + r2 - r3 below 1; for example 0.5 0.3 0.2."
        )
    return r1, r2, r3


def _read_pilot(
    pilot: Table, options: Options, correlations: Correlations | None
) -> tuple[dict[Endpoint, Aim], Floats | None, Basis]:
    source = load(pilot, options, purpose="pilot")
    reads, name = arranged(source)[0], source.ratings.name
    panel, margins = reads.panel, primary_endpoints(reads, source.options)
    pilots = {each: from_pilot(*reads.home_of(each), name, correlations) for each in margins}
    endpoint, found = next(iter(pilots.items()))
    aims = {
        each: Aim(own.variances, 0 if margins[each] else own.effect * each.sign, margins[each])
        for each, own in pilots.items()
    }
    stated = dict(zip(("r1", "r2", "r3"), correlations or (), strict=False))
    basis: Basis = {
        "endpoint": endpoint.title,
        "unit": panel.unit,
        "pilot": source.name,
        "reading": [asdict(fact) for fact in source.reading],
        "pilot_arms": panel.arms[:2],
        "pilot_readers": len(panel.readers),
        "pilot_units": panel.units.count,
        "pilot_tiles": round(panel.cases / panel.units.count),
        "pilot_effect": found.effect,
        "pilot_cases": panel.cases,
        "pilot_shared_cases": found.shared_cases,
        "pilot_crossed": bool(panel.made[:2].all()),
        "stated_correlations": {name: stated[name] for name in found.stated},
    }
    gains = [None if each.question else own.gains for each, own in pilots.items()]
    return aims, correlations_of(gains) if len(aims) > 1 else None, basis


def _check_effect(endpoint: Endpoint, effect: float) -> None:
    if not abs(effect) < endpoint.bounds[1]:
        raise InputError(f"--effect is {effect}. Give the difference as a fraction, such as 0.05.")


def _check_aims(aims: Mapping[Endpoint, Aim]) -> None:
    for endpoint, aim in aims.items():
        if aim.margin is None and abs(aim.gain) < 1e-9:
            raise InputError(
                "The difference between arms is zero. Give --effect, the one to detect."
            )
        if (aim.margin or len(aims) > 1) and aim.gain + (aim.margin or 0) <= 0:
            raise InputError(
                f"A true difference of {aim.gain * endpoint.sign:+.3g} in the {endpoint.title} is "
                "a loss that no size of study could show to be acceptable. Change --effect, the "
                "margin or the endpoint."
            )


def _check(given: Mapping[Count, int | None], target: float) -> None:
    for name, count in given.items():
        if count is not None and not _LEAST[name] <= count <= LARGEST[name]:
            raise InputError(f"--{name} is {count}. Give {_LEAST[name]} to {LARGEST[name]:,}.")
    if not 0.05 < target < 1:
        raise InputError(f"--target is {target}. Give the power as a fraction, such as 0.8.")
