"""The types of an analysis's results, key for key as docs/analysis.md gives results.json.

What is undefined is NaN while it is computed, and None in a finished result.
"""

from collections.abc import Mapping
from typing import Literal, NotRequired, TypedDict

from reader_study.options import Fixed, Normalize, Scale
from tiletrial_core.names import Covariance

Number = float | None
Limits = list[float] | None
Role = Literal["primary", "co-primary", "secondary", "exploratory"]


class Uncertain(TypedDict):
    ci: Limits
    se: Number
    df: Number


class Estimate(Uncertain):
    estimate: Number


class Difference(Uncertain):
    difference: float
    p: Number


class Arm(TypedDict):
    estimate: Number
    ci: Limits
    se: NotRequired[Number]
    df: NotRequired[Number]
    symmetric_ci: NotRequired[Limits]
    reason: NotRequired[str]
    readers: dict[str, float]
    reader_cis: NotRequired[dict[str, Limits]]
    counted_readers: NotRequired[list[str]]
    # Only under `reliance`.
    reads: NotRequired[int]
    agreed: NotRequired[int]
    switched: NotRequired[int]
    switched_from_right: NotRequired[int]


class Tested(TypedDict):
    p: Number
    p_holm: NotRequired[Number]


class NonInferiority(Tested):
    margin: float
    shown: NotRequired[bool]


class Contrast(Difference):
    arm: str
    against: str
    means: dict[str, float]
    p_holm: NotRequired[Number]


class Paired(TypedDict):
    readers: dict[str, Difference]
    wilcoxon_p: Number
    hedges_g: Number
    hedges_g_ci: Limits
    effect_size: str
    paired_reason: NotRequired[str]


class Reason(TypedDict, total=False):
    reason: str


class Comparison(Contrast, Paired, Reason):
    non_inferiority: NotRequired[NonInferiority]


class FTest(Tested, Reason):
    f: Number
    df1: Number
    df2: Number
    chi_square: NotRequired[float]


class Inference(TypedDict):
    """One figure in each arm, and the differences between arms."""

    arms: dict[str, Arm]
    test: FTest
    comparisons: list[Comparison]
    variance_components: NotRequired[dict[str, float]]
    readers_left_out: NotRequired[list[str]]


class EndpointResult(Inference):
    title: str
    role: Role


class Reliance(Inference):
    cases: int


class Group(Inference):
    size: int


class Subgroups(TypedDict):
    column: str
    of: Literal["readers", "cases"]
    groups: dict[str, Group]
    interaction: NotRequired[FTest]


class Metric(Estimate, total=False):
    right: float
    reads: int


class Classification(TypedDict):
    classes: dict[str, dict[str, Metric]]
    macro: dict[str, Metric]
    f1_of_macro_means: Number
    confusion: list[list[float]]


class Standalone(TypedDict):
    """`compared_on` stands in for a primary endpoint that a model lacks, such as time."""

    compared_on: NotRequired[str]
    cases: int
    endpoints: dict[str, Estimate]
    comparisons: list[Contrast]


class Changes(TypedDict, total=False):
    pairs: int
    stayed_right: int
    wrong_to_right: int
    right_to_wrong: int
    stayed_wrong: int
    readers: dict[str, dict[str, int]]


class Times(TypedDict):
    median: float
    quartiles: list[float]
    geometric_mean: Number
    ci: Limits


class Ratio(Tested):
    arm: str
    against: str
    ratio: Number
    ci: Limits


class Misses(TypedDict):
    """Of the `reads` of cases with reference lesions, those that were wrong."""

    reads: int
    never_looked_at: int
    misjudged: int


class Viewing(TypedDict):
    figures: dict[str, Inference]
    unmeasured_reads: int
    misses: dict[str, Misses]


class ReadingTime(TypedDict, total=False):
    arms: dict[str, Times]
    comparisons: list[Ratio]


class Order(TypedDict, total=False):
    drift: dict[str, Inference]
    reference_first: Number
    sequence: Inference


Coefficients = dict[str, Number]


class Raters(TypedDict, total=False):
    cases: int
    names: list[str]
    agreement: Number
    fleiss_kappa: Number
    krippendorff_alpha: Number
    alpha_ordinal: Number
    alpha_interval: Number
    alpha_ratio: Number


class Agreement(TypedDict, total=False):
    between_readers: dict[str, Coefficients]
    within_readers: dict[str, Coefficients]
    raters: Raters


class Calibration(TypedDict):
    brier_score: float
    calibration_error: float
    bins: dict[str, list[float]]


class AnswerChanges(TypedDict):
    counts: dict[str, int]
    table: list[list[int]]


class LimitsOfAgreement(TypedDict):
    between: str
    arm: str
    pairs: int
    mean: float
    sd: float
    limits: list[float]
    mean_ci: Limits
    limit_cis: list[Limits]


class AnswerResults(TypedDict):
    scale: Scale
    levels: list[str]
    has_truth: bool
    cutoff: str | None
    against_truth: dict[str, list[list[int]]]
    changes: dict[str, AnswerChanges]
    limits_of_agreement: list[LimitsOfAgreement]


class Icc(TypedDict):
    estimate: Number
    ci: Limits


class IccForms(TypedDict):
    readers: int
    cases: int
    forms: dict[str, Icc]


class Claim(TypedDict):
    """That an endpoint is better, or no worse than a margin above 0, with its one-sided test."""

    margin: float
    p: Number
    shown: bool


class Design(TypedDict):
    kind: str
    arms: list[str]
    readers: list[str]
    scored_by: str
    cases: int
    cluster_by: str | None
    clusters: int | None
    classes: dict[str, dict[Literal["cases", "clusters"], int]]
    positive: str | None
    single_score: bool
    threshold: Number


class Fates(TypedDict):
    """How many rows there were, and what became of them."""

    rows: int
    without_truth: int
    without_scores: int
    repeats: int
    by_models: int
    analysed: int
    deferred: NotRequired[int]


class Flow(Fates):
    cases_in_table: int
    planned: int | None
    absent: int
    unpaired: int
    not_asked: int
    first_reads: int
    readers: dict[str, dict[str, int]]


class Sections(TypedDict):
    """All that is computed from the reads."""

    design: Design
    flow: Flow
    primary_endpoint: str
    endpoints: dict[str, EndpointResult]
    classification: dict[str, Classification]
    other_assumptions: dict[str, Inference]
    standalone: dict[str, Standalone]
    changes: dict[str, Changes]
    reliance: dict[str, Reliance]
    reading_time: ReadingTime
    viewing: Viewing | None
    order: Order
    agreement: Agreement
    calibration: dict[str, Calibration]
    subgroups: list[Subgroups]
    unused_columns: list[str]
    answers: NotRequired[AnswerResults]
    co_primary: NotRequired[dict[str, Claim]]
    icc: NotRequired[dict[str, IccForms]]
    odds_ratios: NotRequired[list[Ratio]]


class Asked(TypedDict):
    """The options that a report speaks of. A result has all the others too."""

    truth: str | None
    cluster_by: str | None
    fixed: Fixed
    covariance: Covariance
    normalize: Normalize
    margin: Number


class AboutQuestion(TypedDict):
    """All but the name is empty for a file. `condition` says when it was asked, if not always."""

    name: str
    text: str
    unit: str
    condition: str


class Amended(TypedDict):
    time: str
    by: str
    text: str
    reason: str
    answers: int
    stage: str
    unblinded: bool


class StudyPlan(TypedDict):
    title: str
    design: str
    planned_reads: int
    discarded_reads: int
    never_started: list[str]
    rehearsal: bool
    amendments: list[Amended]
    reference_standard: list[str]
    panel_readers: list[str]


class Results(Sections):
    finding: str
    format: int
    options: Asked
    simulated: bool
    protocol: StudyPlan | None
    notes: list[str]
    reading: list[Mapping[str, str]]
    cautions: list[str]
    provenance: dict[str, str]
    question: NotRequired[AboutQuestion]
    other_questions: NotRequired["dict[str, Results]"]
    unanalysed_questions: NotRequired[dict[str, str]]


def primary_of(result: Sections) -> EndpointResult:
    return result["endpoints"][result["primary_endpoint"]]


def is_sequential(result: Results) -> bool:
    """Whether each aided read went straight on from the unaided one."""
    return bool(result["protocol"] and result["protocol"]["design"] == "sequential")
