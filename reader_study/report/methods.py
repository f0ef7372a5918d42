"""A methods section that says what this analysis did, ready for a paper."""

from reader_study.report.words import Json, listed
from tiletrial_core.paired import EXACT_WILCOXON_PAIRS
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


def methods_text(result: Json) -> list[str]:
    paragraphs = [_design(result), _inference(result), _sources(result)]
    return [" ".join(filter(None, sentences)) for sentences in paragraphs]


def _design(result: Json) -> list[str]:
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
        cases += f" from {counted(design['clusters'], design['cluster_by'])}"
    classes = listed(
        f"{found['cases']:,} of class {name}" for name, found in design["classes"].items()
    )
    title = result["endpoints"][result["primary_endpoint"]]["title"]
    left_out = result["endpoints"][result["primary_endpoint"]]["readers_left_out"]
    decision = "A read's decision was its highest-scoring class, tied classes sharing the credit."
    if design["threshold"] is not None:
        decision = f"A score of {design['threshold']:g} or more was a positive decision."
    return [
        f"In a {design['kind']} design, {who} scored {cases} ({classes}){arms}.",
        _READING_ORDERS.get(protocol["design"], "") if protocol else "",
        _NORMALIZED[result["options"]["normalize"]],
        f"The primary endpoint{', set before reading,' if protocol else ''} was the {title}.",
        f"The AUC is the area under the empirical ROC curve for class {design['positive']}."
        if design["positive"]
        else "Each class's AUC is the area under its empirical ROC curve against the others; "
        "the macro AUC is their mean, and the micro AUC pools the scores of all classes.",
        decision if result["classification"] else "",
        f"For lack of an arm or a class, the means leave out {counted(len(left_out), 'reader')}."
        if left_out
        else "",
        "Each reader's figures used the cases that they read; nothing was imputed."
        if result["flow"]["absent"]
        else "",
    ]


def _inference(result: Json) -> list[str]:
    design, options = result["design"], result["options"]
    unit, readers = design["cluster_by"], len(design["readers"])
    compared = len(design["arms"]) > 1
    covariance = (
        f"Covariances were estimated by the jackknife, leaving out one {unit or 'case'} at a time."
    )
    if options["covariance"] == "delong":
        covariance = (
            "Covariances of AUCs were estimated by DeLong's method, and those of micro AUCs and "
            "proportions by the jackknife."
        )
    if readers > 1:
        model = (
            "Estimates are means over readers, analysed by the Obuchowski-Rockette method with "
            f"Hillis's degrees of freedom, with {_RANDOM[options['fixed']]}."
        )
        degrees = (
            f"The degrees of freedom were reduced by Satterthwaite's rule to allow for the number "
            f"of {unit}s, an extension of Hillis's method that is checked by simulation."
        )
    else:
        model = f"Intervals and paired tests use the {'t' if unit else 'normal'} distribution."
        degrees = f"There is one degree of freedom fewer than there are {unit}s."
    clustered = unit and options["fixed"] != "cases"
    exact = "exact " if readers <= EXACT_WILCOXON_PAIRS else ""
    return [
        model,
        covariance if options["fixed"] != "cases" else "",
        f"{degrees} Intervals for single arms were formed on the logit scale." if clustered else "",
        "A standalone model was compared with readers through each reader's difference from it."
        if result["standalone"]
        else "",
        f"Non-inferiority was tested one-sided at 2.5% with a margin of {options['margin']:g}."
        if options["margin"] and compared
        else "",
        "Tests are two-sided at 5%, and those of secondary endpoints carry Holm's correction."
        if compared
        else "",
        f"Readers' figures were also compared by the {exact}Wilcoxon signed-rank test (zero "
        "differences dropped, ties sharing ranks) and by Hedges' g (pooled SD, small-sample "
        "corrected) with Bonett's interval."
        if compared and readers > 1
        else "",
        f"The analysis used tiletrial {result['provenance']['tiletrial']}.",
    ]


def _sources(result: Json) -> list[str]:
    delong = result["options"]["covariance"] == "delong"
    return [
        "Sources of the methods: Obuchowski and Rockette (1995) and Hillis (2007, 2014) for the "
        "analysis of readers and cases;",
        "DeLong, DeLong and Clarke-Pearson (1988) for covariances;" if delong else "",
        "Holm (1979) for multiple tests; Hedges (1981), Bonett (2008) and Sawilowsky (2009) for "
        "effect sizes; Fleiss (1971) and Krippendorff (2004) for agreement.",
    ]
