"""The result of an analysis in a sentence or two."""

from collections.abc import Iterator, Mapping

from reader_study.report.words import (
    difference_text,
    in_arm,
    listed,
    p_text,
    test_text,
    the_model,
    with_interval,
)
from reader_study.statistics.arms import assistance_of
from reader_study.statistics.endpoints import Endpoint, endpoint_named, is_area
from reader_study.statistics.results import (
    Claim,
    Comparison,
    EndpointResult,
    Limits,
    Results,
)
from tiletrial_core.report import printed
from tiletrial_core.stats.uncertainty import ALPHA
from tiletrial_core.wording import counted, few

# What readers did where the figure was lower, and where it was higher.
_VERBS = {
    "seconds": ("were faster", "were slower"),
    "deferred": ("deferred less often", "deferred more often"),
    "agreement": ("agreed with each other less", "agreed with each other more"),
    "agreement_at_cutoff": ("agreed with each other less", "agreed with each other more"),
    "bias": ("answered lower", "answered higher"),
    "distance_from_advice": ("were nearer the advice", "were further from the advice"),
}


def finding(result: Results) -> str:
    name, positive = result["primary_endpoint"], result["design"]["positive"]
    primary, fixed = result["endpoints"][name], result["options"]["fixed"]
    subject = primary["title"]
    if positive and name in ("sensitivity", "specificity"):
        subject += f" for {positive}"
    if len(result["design"]["readers"]) > 1 and not endpoint_named(name).joint:
        subject = f"readers' mean {subject}"
    comparisons = primary["comparisons"]
    if claims := result.get("co_primary"):
        sentences, comparisons = list(_co_primary(result, claims)), []
    elif not comparisons:
        sentences = [_one_arm(result, primary, subject)]
    elif len(comparisons) == 1:
        sentences = [_two_arms(comparisons[0], endpoint_named(name), subject)]
    else:
        sentences = [_several_arms(result, primary, subject)]
    sentences += [_margin(comparisons), _without_deferred(result)]
    sentences.append("This is exploratory." * (primary["role"] == "exploratory"))
    if fixed != "none":
        sentences.append(f"This holds for these {fixed} only.")
    if is_area(name) and all(worse_than_chance(arm["ci"]) for arm in primary["arms"].values()):
        sentences.insert(0, "Check the scale and the positive class: every AUC is below chance.")
    is_one_of_several = primary["role"] != "primary" or "other_questions" in result
    if is_one_of_several and not claims:
        sentences.insert(0, f"Question “{result['question']['name']}”:")
    if result["simulated"] and primary["role"] == "primary":
        sentences.insert(0, "Simulated study, not evidence about real readers.")
    return " ".join(filter(None, sentences))


def worse_than_chance(ci: Limits) -> bool:
    return bool(ci and ci[1] < 0.5)


def _without_deferred(result: Results) -> str:
    """A model that only makes readers defer hard cases would seem to improve their answers."""
    judged = set(result.get("co_primary", [result["primary_endpoint"]]))
    if not result["flow"].get("deferred") or judged <= {"seconds", "deferred"}:
        return ""
    arms = result["endpoints"]["deferred"]["arms"]
    shares = [
        f"{printed(arm['estimate'], '.1%')} {in_arm(name) * (len(arms) > 1)}".strip()
        for name, arm in reversed(arms.items())
    ]
    return f"This leaves out reads without an answer; readers deferred {listed(shares)}."


def _co_primary(result: Results, claims: Mapping[str, Claim]) -> Iterator[str]:
    met = all(claim["shown"] for claim in claims.values())
    yield f"The study {'meets' if met else 'does not meet'} all of its co-primary endpoints."
    for name, claim in claims.items():
        endpoint = result["endpoints"][name]
        aim = "better" if endpoint_named(name).sign > 0 else "lower"
        aim = f"no more than {claim['margin']:g} worse" if claim["margin"] else aim
        verdict = "shows" if claim["shown"] else "does not show"
        test = "no test" if claim["p"] is None else f"one-sided {p_text(claim['p'])}"
        figures = "".join(
            f": {printed(each['means'][each['arm']])} against "
            f"{printed(each['means'][each['against']])}, "
            f"a difference of {difference_text(each, with_p=False)}"
            for each in endpoint["comparisons"]
        )
        arm = in_arm(result["design"]["arms"][1])
        yield f"It {verdict} that the {endpoint['title']} is {aim} {arm} ({test}){figures}."


def _one_arm(result: Results, primary: EndpointResult, subject: str) -> str:
    arms = primary["arms"]
    name, arm = max(arms.items(), key=lambda item: item[1]["estimate"] is not None)
    if arm["estimate"] is None:
        return f"The {primary['title']} cannot be computed. {arm['reason']}"
    where = f" {in_arm(name)}" if len(arms) > 1 else ""
    sentences = [f"The {subject}{where} was {with_interval(arm)}.", arm.get("reason", "")]
    if endpoint_named(result["primary_endpoint"]).joint:
        names = arm["counted_readers"]
        sentences.insert(
            1,
            f"It rests on {len(names)} raters ({few(names, 12)}) and "
            f"{counted(result['design']['cases'], 'case')}.",
        )
    for model, found in list(result["standalone"].items())[:3]:
        if "compared_on" in found:
            continue
        gap = next(each for each in found["comparisons"] if each["arm"] == name)
        readers, alone = (printed(gap["means"][key]) for key in ("readers", "model"))
        own = "" if readers == printed(arm["estimate"]) else f", at {readers},"
        sentences.append(
            f"On the cases that both read, {the_model(model)} alone reached {alone}; "
            f"readers{own} differed from it by {difference_text(gap)}."
        )
    return " ".join(filter(None, sentences))


def _two_arms(comparison: Comparison, endpoint: Endpoint, subject: str) -> str:
    arm, against = comparison["arm"], comparison["against"]
    after, before = (printed(comparison["means"][name]) for name in (arm, against))
    figures = (
        f"{subject} was {after} {in_arm(arm)} and {before} {in_arm(against)}, a difference of "
        f"{difference_text(comparison)}."
    )
    if comparison["p"] is None:
        return f"The {figures} There is no test. {comparison['reason']}"
    assisted = (assistance_of(arm), assistance_of(against)) == (True, False)
    if comparison["p"] >= ALPHA:
        verdict = "an effect of the model on readers" if assisted else "a difference between arms"
        return f"The study does not establish {verdict}: the {figures}"
    better = "better" if comparison["difference"] * endpoint.sign > 0 else "worse"
    verdict = f"{'Readers did' if assisted else 'Results were'} {better}"
    if endpoint.name in _VERBS:
        verdict = f"Readers {_VERBS[endpoint.name][comparison['difference'] > 0]}"
    return f"{verdict} {in_arm(arm)}: the {figures}"


def _several_arms(result: Results, primary: EndpointResult, subject: str) -> str:
    test, reference = primary["test"], primary["comparisons"][0]["against"]
    against_reference = [each for each in primary["comparisons"] if each["against"] == reference]
    widest = max(against_reference, key=lambda comparison: abs(comparison["difference"]))
    scored_by = result["design"]["scored_by"]
    arms = counted(len(primary["arms"]), "arm" if scored_by == "reader" else scored_by)
    if test["p"] is None:
        overall = f"There is no overall test of the {arms}. {test['reason']}"
    elif test["p"] < ALPHA:
        overall = f"The {subject} differed among the {arms}: {test_text(test)}."
    else:
        overall = f"The study does not establish a difference in the {subject} among the {arms}: "
        overall += f"{test_text(test)}."
    holm = (
        "" if widest["p_holm"] is None else f", with Holm's correction {p_text(widest['p_holm'])}"
    )
    arm = widest["arm"]
    after, before = (printed(widest["means"][name]) for name in (arm, reference))
    among = ""
    if any(mean != primary["arms"][name]["estimate"] for name, mean in widest["means"].items()):
        among = f", for the {counted(len(widest['readers']), 'reader')} who read both"
    return (
        f"{overall} The largest difference from the reference was "
        f"{difference_text(widest, with_p=False)}{holm}: the {subject} was {after} {in_arm(arm)} "
        f"and {before} {in_arm(reference)}{among}."
    )


def _margin(comparisons: list[Comparison]) -> str:
    tested = [each for each in comparisons if "non_inferiority" in each]
    if not tested:
        return ""
    reference = f"to reading {in_arm(tested[0]['against'])}"
    margin = f"at a margin of {tested[0]['non_inferiority']['margin']:g}"
    if len(tested) == 1:
        test, arm = tested[0]["non_inferiority"], in_arm(tested[0]["arm"])
        verdict = "cannot be tested"
        if test["p"] is not None:
            verdict = (
                f"is {'shown' if test['shown'] else 'not shown'} (one-sided {p_text(test['p'])})"
            )
        return f"Non-inferiority of reading {arm} {reference}, {margin}, {verdict}."
    verdicts: dict[str, list[str]] = {"is shown": [], "is not shown": []}
    for each in tested:
        test = each["non_inferiority"]
        p = "no test" if test["p"] is None else p_text(test["p_holm"])
        verdicts["is shown" if test["shown"] else "is not shown"].append(
            f"{in_arm(each['arm'])} ({p})"
        )
    found = ", and ".join(f"{verdict} {listed(arms)}" for verdict, arms in verdicts.items() if arms)
    return f"Non-inferiority {reference}, {margin}, one-sided and with Holm's correction, {found}."
