"""What the Methods say of grades, numbers, agreement, time and deferrals."""

from collections.abc import Iterator

from reader_study.report.words import listed
from reader_study.statistics.endpoints import POSITIVE, endpoint_named
from reader_study.statistics.results import Results

_ENDPOINTS = {
    "weighted_kappa": "Each reader's grades were compared with the reference by kappa with "
    "quadratic weights (Cohen 1968), and by the shares of grades that equalled it, lay within one "
    "of it, above it and below it.",
    "absolute_error": "Each reader's error is the answer less the reference: the bias is its mean, "
    "and the absolute error the mean of its size, for which lower is better.",
    "distance_from_advice": "Movement towards the advice is the change in the mean distance from "
    "it; an arm without advice shows how near readers come anyway.",
    "seconds": "Reading time is each reader's mean of the seconds for one read; lower is better.",
    "deferred": "The share deferred is that of all a reader's reads; lower is better.",
}
_COEFFICIENTS = {
    "nominal": "Fleiss' kappa (Fleiss 1971)",
    "ordinal": "Fleiss' kappa (Fleiss 1971) with quadratic weights",
    "continuous": "ICC(A,1) (McGraw and Wong 1996), estimated from all pairs of reads",
}


def definitions(result: Results) -> Iterator[str]:
    yield from (text for name, text in _ENDPOINTS.items() if name in result["endpoints"])
    named = f" for “{result['question']['name']}”" if "question" in result else ""
    if answers := result.get("answers"):
        if cutoff := answers["cutoff"]:
            yield f"At the cut-off{named}, a value of {cutoff} or more was positive."
        if answers["limits_of_agreement"]:
            yield (
                "Limits of agreement (Bland and Altman 1986) pool all pairs of reads. Their "
                "intervals are from a jackknife over readers and cases, by tiletrial's own method."
            )
        if "agreement" in result["endpoints"]:
            yield (
                f"Agreement between readers is {_COEFFICIENTS[answers['scale']]}. It was analysed "
                "through each reader's jackknife pseudo-value, which is tiletrial's own method: it "
                "was checked by simulation and has not been peer reviewed."
            )
    if "icc" in result:
        yield "The table of ICC forms (McGraw and Wong 1996) was computed with pingouin."
    if "odds_ratios" in result:
        yield (
            "The odds ratio of a right answer is from a logistic regression in statsmodels, with "
            f"errors clustered by reader and by {result['design']['cluster_by'] or 'case'}, and "
            "one degree of freedom fewer than the smaller of their numbers."
        )


def other_intervals(result: Results) -> str:
    """The scales on which the intervals of figures other than shares were formed."""
    bounds = {endpoint_named(name).bounds for name in result["endpoints"]}
    scales = {
        (-1, 1): "on Fisher's z for coefficients of agreement",
        POSITIVE: "on the log scale for figures that cannot be negative",
    }
    used = [text for limits, text in scales.items() if limits in bounds]
    return f"Intervals for single arms were formed {listed(used)}." if used else ""
