"""Every endpoint: what it needs, the values that it can take, and which way is better."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import inf
from typing import Literal

from reader_study.options import Scale

Needs = Literal[
    "scores", "decisions", "grades", "numbers", "answers", "advice", "seconds", "deferred"
]
Kind = Literal["confidence", "choice", "grade", "number"]
Bounds = tuple[float, float]
SHARE: Bounds = (0, 1)
DIFFERENCE: Bounds = (-1, 1)
POSITIVE: Bounds = (0, inf)
UNBOUNDED: Bounds = (-inf, inf)


@dataclass(frozen=True)
class Endpoint:
    """`greater_is_better` is None where neither way is. A `joint` figure is one of all readers
    together, and no reader has their own.
    """

    name: str
    title: str
    needs: Needs
    bounds: Bounds = SHARE
    greater_is_better: bool | None = True
    joint: bool = False
    question: str = ""

    @property
    def sign(self) -> int:
        """What turns a difference into a gain."""
        return -1 if self.greater_is_better is False else 1

    @property
    def difference_bounds(self) -> Bounds:
        least, most = self.bounds
        return least - most, most - least

    def of_class(self, name: str) -> "Endpoint":
        return replace(self, name=f"{self.name}_{name}", title=f"{self.title} for {name}")

    def of_question(self, name: str) -> "Endpoint":
        """As it is known in the analysis of another question."""
        title = f"{self.title} in “{name}”"
        return replace(self, name=f"{name}:{self.name}", title=title, question=name)


ENDPOINTS = {
    endpoint.name: endpoint
    for endpoint in (
        Endpoint("auc", "AUC", "scores"),
        Endpoint("macro_auc", "macro AUC", "scores"),
        Endpoint("micro_auc", "micro AUC", "scores"),
        Endpoint("accuracy", "accuracy", "decisions"),
        Endpoint("sensitivity", "sensitivity", "decisions"),
        Endpoint("specificity", "specificity", "decisions"),
        Endpoint("weighted_kappa", "weighted kappa against the reference", "grades", (-1, 1)),
        Endpoint("exact_agreement", "share graded as the reference", "grades"),
        Endpoint("within_one", "share within one grade", "grades"),
        Endpoint("overgrading", "share overgraded", "grades", greater_is_better=False),
        Endpoint("undergrading", "share undergraded", "grades", greater_is_better=False),
        Endpoint("absolute_error", "absolute error", "numbers", POSITIVE, greater_is_better=False),
        Endpoint("bias", "bias", "numbers", UNBOUNDED, greater_is_better=None),
        Endpoint("agreement", "agreement between readers", "answers", (-1, 1), joint=True),
        Endpoint("agreement_at_cutoff", "kappa between readers", "answers", (-1, 1), joint=True),
        Endpoint("distance_from_advice", "distance from the advice", "advice", POSITIVE, None),
        Endpoint(
            "seconds", "reading time in seconds", "seconds", POSITIVE, greater_is_better=False
        ),
        Endpoint("deferred", "share deferred", "deferred", greater_is_better=False),
    )
}
COEFFICIENTS = {
    "nominal": "Fleiss' kappa",
    "ordinal": "weighted Fleiss' kappa",
    "continuous": "ICC(A,1)",
}
SCALES: dict[str, Scale] = {"choice": "nominal", "grade": "ordinal", "number": "continuous"}


def endpoint_named(name: str) -> Endpoint:
    """The declaration behind a name such as `accuracy`, `auc_scc` or `ki67:bias`."""
    question, _, own = name.rpartition(":")
    if question and (own in ENDPOINTS or own.partition("_")[0] in ENDPOINTS):
        return endpoint_named(own).of_question(question)
    kind, _, class_name = name.partition("_")
    return ENDPOINTS.get(name) or ENDPOINTS[kind].of_class(class_name)


def is_area(name: str) -> bool:
    return endpoint_named(name).needs == "scores"


def class_endpoints(classes: Sequence[str], has_positive: bool) -> dict[str, Endpoint]:
    """The endpoints of scores for these classes by name, the usual primary one first."""
    auc, accuracy, *sides = map(endpoint_named, ("auc", "accuracy", "sensitivity", "specificity"))
    found = [auc, accuracy, *sides]
    if not has_positive:
        found = [ENDPOINTS["macro_auc"], ENDPOINTS["micro_auc"], *map(auc.of_class, classes)]
        found += [accuracy, *(replace(side, title=f"macro {side.title}") for side in sides)]
        found += [side.of_class(name) for side in sides for name in classes]
    return {endpoint.name: endpoint for endpoint in found}


def answer_endpoints(
    scale: Scale, has_truth: bool, has_advice: bool, cutoff: float | str | None
) -> dict[str, Endpoint]:
    """The endpoints of names, grades or numbers by name, the usual primary one first."""
    against_truth = {"ordinal": "grades", "continuous": "numbers"}.get(scale)
    found = [each for each in ENDPOINTS.values() if has_truth and each.needs == against_truth]
    between = ENDPOINTS["agreement"]
    found.append(replace(between, title=f"{COEFFICIENTS[scale]} between readers"))
    if cutoff is not None:
        names = ["accuracy", "sensitivity", "specificity"] if has_truth else ["agreement_at_cutoff"]
        cut = map(endpoint_named, names)
        where = f"at the cut-off of {cutoff if isinstance(cutoff, str) else format(cutoff, 'g')}"
        found += [replace(each, title=f"{each.title} {where}") for each in cut]
    if has_advice and scale != "nominal":
        found.append(ENDPOINTS["distance_from_advice"])
    return {endpoint.name: endpoint for endpoint in found}


def endpoint_names(classes: Sequence[str]) -> list[str]:
    """The names that a protocol may give its endpoints, the default first."""
    return list(dict.fromkeys([*class_endpoints(classes, len(classes) == 2), "auc", "macro_auc"]))


def question_endpoints(
    kind: Kind,
    options: Sequence[str],
    has_truth: bool,
    has_advice: bool,
    cutoff: float | str | None,
    defers: bool,
) -> dict[str, Endpoint]:
    """What a protocol may name as endpoints of a question, the default first."""
    if kind == "confidence" or (kind == "choice" and has_truth):
        names = endpoint_names(options) if has_truth else ["agreement"]
        names = ["accuracy", *names] if kind == "choice" else names
        found = {name: endpoint_named(name) for name in names}
    else:
        found = answer_endpoints(SCALES[kind], has_truth, has_advice, cutoff)
    return found | {name: ENDPOINTS[name] for name in ["seconds", *["deferred"] * defers]}
