"""A methods section that says what this analysis did, ready for a paper."""

from reader_study.report.sections.definitions import definitions, other_intervals
from reader_study.report.words import listed
from reader_study.statistics.endpoints import SHARE, endpoint_named
from reader_study.statistics.results import Results, primary_of
from tiletrial_core.stats.differences import FEW_TRIALS
from tiletrial_core.stats.paired import EXACT_WILCOXON_PAIRS
from tiletrial_core.wording import counted

_NORMALIZED = {
    "none": "Scores were used as entered.",
    "sum": "Each read's scores were divided by their sum.",
    "softmax": "Each read's scores were transformed by the softmax and ranked on the log-odds "
    "scale, which avoids ties from rounding.",
}
_READING_ORDERS = {
    "crossover": "Halves of the cases and the order of arms were counterbalanced over two passes.",
    "sequential": "Each case was rated, locked, and rated again with the model's output shown.",
    "unaided-first": "All cases were read unaided, and then all with the model's output shown.",
}
_RANDOM = {
    "none": "readers and cases both random",
    "readers": "readers fixed and cases random",
    "cases": "readers random and cases fixed",
}


def methods_text(result: Results) -> list[str]:
    paragraphs = [_design, _questions, _conduct, _inference, _intervals, _tests]
    return [text for each in paragraphs if (text := " ".join(filter(None, each(result))))]


def _design(result: Results) -> list[str]:
    design, protocol = result["design"], result["protocol"]
    who = counted(len(design["readers"]), "reader")
    arms = (
        f" in {len(design['arms'])} arms ({listed(design['arms'])})" if design["arms"][1:] else ""
    )
    if design["scored_by"] != "reader":
        who, arms = counted(len(design["arms"]), design["scored_by"]), ""
    if result["simulated"]:
        who += " (a simulated study)"
    cases = counted(design["cases"], "case")
    if design["clusters"]:
        cases += f" from {counted(design['clusters'], str(design['cluster_by']))}"
    counts = [f"{found['cases']:,} of class {name}" for name, found in design["classes"].items()]
    classes = listed(counts) if counts else ""
    areas = (
        f"The AUC is the area under the empirical ROC curve for class {design['positive']}."
        if design["positive"]
        else "Each class's AUC is the area under its empirical ROC curve against the others; "
        "the macro AUC is their mean, and the micro AUC pools the scores of all classes."
    )
    title = primary_of(result)["title"]
    left_out = primary_of(result)["readers_left_out"]
    decision = "A read's decision was its highest-scoring class, tied classes sharing the credit."
    if design["threshold"] is not None:
        decision = f"A score of {design['threshold']:g} or more was a positive decision."
    scored = f"scored {cases} ({classes})" if classes else f"read {cases}"
    return [
        f"In a {design['kind']} design, {who} {scored}{arms}.",
        _READING_ORDERS.get(protocol["design"], "") if protocol else "",
        _NORMALIZED[result["options"]["normalize"]] if classes else "",
        f"The primary endpoint{', set before reading,' if protocol else ''} was the {title}.",
        areas if classes else "",
        decision if result["classification"] else "",
        *definitions(result),
        f"For lack of an arm or a class, the means leave out {counted(len(left_out), 'reader')}."
        if left_out
        else "",
        "Each reader's figures used the cases that they read; nothing was imputed."
        if result["flow"]["absent"]
        else "",
    ]


def _questions(result: Results) -> list[str]:
    if not (others := result.get("other_questions")):
        return []
    said = set(definitions(result))
    more = (text for each in others.values() for text in definitions(each) if text not in said)
    return [
        f"The primary question was “{result['question']['name']}”. The others "
        f"({listed(f'“{name}”' for name in others)}) were analysed in the same way, each on the "
        "reads in which it was asked.",
        *dict.fromkeys(more),
    ]


def _conduct(result: Results) -> list[str]:
    if not (protocol := result["protocol"]):
        return []
    members, amendments = len(protocol["panel_readers"]), len(protocol["amendments"])
    return [
        *protocol["reference_standard"],
        f"As the protocol allowed, {members} of the readers had helped to make the reference."
        * bool(members),
        f"The study had {counted(amendments, 'amendment')}, none of them to an endpoint."
        * bool(amendments),
    ]


def _inference(result: Results) -> list[str]:
    design, options = result["design"], result["options"]
    unit, readers = design["cluster_by"], len(design["readers"])
    covariance = (
        f"Covariances were estimated by the jackknife, leaving out one {unit or 'case'} at a time."
    )
    if options["covariance"] == "delong":
        covariance = (
            "Covariances of AUCs were estimated by DeLong's method (DeLong et al. 1988), and those "
            "of micro AUCs and proportions by the jackknife."
        )
    if readers > 1:
        joint = all(endpoint_named(name).joint for name in result["endpoints"])
        model = (
            f"Estimates {'were' if joint else 'are means over readers,'} analysed by the "
            "Obuchowski-Rockette method with "
            "Hillis's degrees of freedom (Obuchowski and Rockette 1995; Hillis 2007; Hillis 2014), "
            f"with {_RANDOM[options['fixed']]}."
        )
    else:
        model = f"Intervals and paired tests use the {'t' if unit else 'normal'} distribution."
    degrees = f"There is one degree of freedom fewer than there are {unit}s."
    if readers > 1 and options["fixed"] == "none":
        degrees = (
            f"The degrees of freedom were reduced to allow for the number of {unit}s "
            "(Satterthwaite 1946). This is tiletrial's own extension of Hillis's method: it was "
            "checked by simulation and has not been peer reviewed."
        )
    return [
        model,
        covariance if options["fixed"] != "cases" else "",
        degrees if unit and options["fixed"] != "cases" else "",
        "A standalone model was compared with readers through each reader's difference from it."
        if result["standalone"]
        else "",
    ]


def _intervals(result: Results) -> list[str]:
    design, fixed = result["design"], result["options"]["fixed"]
    floored = len(design["readers"]) > 1 and fixed == "none"
    scales = other_intervals(result)
    if not any(endpoint_named(name).bounds == SHARE for name in result["endpoints"]):
        return [scales, "The readers' variance was floored at zero." * floored]
    sentences = [
        f"Intervals for {'shares in ' * (not design['classes'])}single arms were formed on the "
        "logit scale"
        + ", with the readers' variance floored at zero" * floored
        + "; a figure of 0 or 1 has an exact limit (Clopper and Pearson 1934).",
        scales,
    ]
    if len(design["arms"]) < 2 and not result["standalone"]:
        return sentences
    own = (
        "also allow for the error of the level at which the two figures lie, by tiletrial's own "
        "method, which was checked by simulation and has not been peer reviewed; they exclude "
        "zero just when the test is significant."
    )
    if fixed != "cases" and design["cluster_by"]:
        sentences.append(f"Intervals for differences {'in shares and AUCs ' * bool(scales)}{own}")
    elif fixed != "cases" and (result["classification"] or "answers" in result):
        sentences.append(f"Those for differences in proportions of under {FEW_TRIALS} cases {own}")
    comparisons = (each for found in result["endpoints"].values() for each in found["comparisons"])
    if any(each["ci"] and each["p"] is None for each in comparisons):
        sentences.append(
            "A difference that showed no variation has no test, and its interval combines those "
            "of the two arms (Newcombe 1998)."
        )
    return sentences


def _tests(result: Results) -> list[str]:
    arms, readers = len(result["design"]["arms"]), len(result["design"]["readers"])
    margin, sentences = result["options"]["margin"], []
    if arms > 1:
        sentences += ["Tests are two-sided at 5%.", _multiplicity(result)]
    if arms > 1 and margin:
        sentences.append(
            f"Non-inferiority to the reference arm was tested one-sided at 2.5% with a margin of "
            f"{margin:g}{', with the same correction over the arms' if arms > 2 else ''}."
        )
    if claims := result.get("co_primary"):
        aims = (
            f"the {result['endpoints'][name]['title']} "
            + (f"no more than {claim['margin']:g} worse" if claim["margin"] else "better")
            for name, claim in claims.items()
        )
        sentences.append(
            f"Success required all of the co-primary endpoints ({listed(aims)}), each one-sided "
            "at 2.5%; such an intersection-union test needs no correction (Berger 1982)."
        )
    by_reader = readers > 1 and not endpoint_named(result["primary_endpoint"]).joint
    of_scores = bool(result["design"]["classes"])
    if readers > 1 and of_scores:
        sentences.append("Each reader's AUCs are set out as by Sukegawa et al. 2023.")
    if (by_reader or of_scores) and readers > 1 and arms > 1:
        exact = "exact " if readers <= EXACT_WILCOXON_PAIRS else ""
        sentences.append(
            f"{'As there, readers' if of_scores else 'Readers'}' figures were also "
            f"compared by the {exact}signed-rank test "
            "(Wilcoxon 1945; zero differences dropped, ties sharing ranks) and by Hedges' g "
            "(Hedges 1981; pooled SD, small-sample corrected), with an interval for paired data "
            "(Bonett 2008) and conventional labels (Sawilowsky 2009)."
        )
    if "answers" in result and result["agreement"]["between_readers"]:
        sentences.append("Alpha (Krippendorff 2004) is given beside the agreement.")
    elif result["agreement"]["between_readers"]:
        sentences.append(
            "Agreement was measured by kappa (Fleiss 1971) and alpha (Krippendorff 2004)."
        )
    return [*sentences, f"The analysis used tiletrial {result['provenance']['tiletrial']}."]


def _multiplicity(result: Results) -> str:
    named = [each["title"] for each in result["endpoints"].values() if each["role"] == "secondary"]
    families = ["the primary endpoint's pairs of arms"] * (len(result["design"]["arms"]) > 2)
    if named:
        when = "set before reading" if result["protocol"] else "named at analysis"
        families.append(f"the secondary endpoints, {when} ({listed(named)})")
    holm = f"Holm's correction (Holm 1979) covers {' and, as another family, '.join(families)}. "
    others = "other endpoints" if named or "co_primary" in result else "endpoints but the primary"
    return f"{holm * bool(families)}All {others} are exploratory, and are not adjusted."
