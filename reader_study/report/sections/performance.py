"""The report's sections on the endpoints: primary, secondary, exploratory, and the model alone."""

from collections.abc import Iterator, Mapping

from reader_study.report import figures
from reader_study.report.cells import (
    comparison_cells,
    estimate_cells,
    means_cells,
    on_other_readers,
    reasons,
    test_cells,
)
from reader_study.report.words import P_FORMATS, Row, arm_title, capital, contrast, listed, span
from reader_study.statistics.endpoints import endpoint_named
from reader_study.statistics.results import (
    Arm,
    Comparison,
    EndpointResult,
    Inference,
    Results,
    primary_of,
)
from tiletrial_core.report import Block, Chart, DataTable, Heading, Paragraph

_ASSUMPTIONS = {
    "fixed_readers": "These readers only",
    "fixed_cases": "These cases only",
    "clusters_ignored": "Clusters ignored",
}
_COMPONENTS = {
    "reader": "Reader",
    "arm_by_reader": "Arm × reader",
    "error": "Error",
    "cov1": "Cov1: same reader, other arm",
    "cov2": "Cov2: other reader, same arm",
    "cov3": "Cov3: other reader, other arm",
}


def sections(result: Results) -> Iterator[Block]:
    if primary_of(result)["role"] == "primary":
        yield from _primary(result)
    yield from _standalone(result)
    yield from _secondary(result)


def _primary(result: Results) -> Iterator[Block]:
    primary = primary_of(result)
    title, arms, comparisons = primary["title"], primary["arms"], primary["comparisons"]
    several_readers = len(result["design"]["readers"]) > 1
    if not (several_readers or comparisons or result["other_assumptions"]):
        return
    yield Heading(f"Primary endpoint: {title}")
    joint = endpoint_named(result["primary_endpoint"]).joint
    if several_readers and not joint:
        rows = [_reader_row(reader, arms, comparisons) for reader in result["design"]["readers"]]
        note = "Each interval is for that reader alone, on other cases." * (len(arms) < 3)
        yield DataTable(f"{capital(title)} by reader.", rows, note, "Readers", P_FORMATS)
    if len(comparisons) > 1:
        rows = [
            {"Comparison": contrast(each)}
            | (means_cells(each) if on_other_readers(primary) else {})
            | {**comparison_cells(each), "Holm p": each["p_holm"]}
            for each in comparisons
        ]
        yield DataTable(f"Differences in {title}.", rows, name="Differences", formats=P_FORMATS)
    yield from _non_inferiority(comparisons)
    if components := primary.get("variance_components"):
        error = components["error"]
        rows = [
            {"Component": label, "Estimate": components[key]}
            | {"Correlation": components[key] / error if "cov" in key and error else ""}
            for key, label in _COMPONENTS.items()
        ]
        note = "Estimates by the method of moments can be negative."
        note += " Readers' figures are pseudo-values." * joint
        caption = "Components of the Obuchowski-Rockette model."
        yield DataTable(caption, rows, note, "Components", {"Estimate": "z.7f"})
    yield from _other_assumptions(primary, result["other_assumptions"])


def _non_inferiority(comparisons: list[Comparison]) -> Iterator[Block]:
    tested = [(each, each["non_inferiority"]) for each in comparisons if "non_inferiority" in each]
    if not tested:
        return
    rows = [
        {"Comparison": contrast(each), "Difference": each["difference"]}
        | {"95% CI": span(each["ci"]), "p": test["p"]}
        | ({"Holm p": test["p_holm"]} if len(tested) > 1 else {})
        | {"Shown": test["shown"]}
        for each, test in tested
    ]
    caption = f"Non-inferiority to the reference arm, at a margin of {tested[0][1]['margin']:g}."
    note = "Tests are one-sided at 2.5%." + " Intervals are not adjusted." * (len(tested) > 1)
    yield DataTable(caption, rows, note, "Non-inferiority", P_FORMATS)


def _other_assumptions(primary: EndpointResult, others: Mapping[str, Inference]) -> Iterator[Block]:
    rows = []
    named = {"As in the main analysis": primary} | {_ASSUMPTIONS[k]: v for k, v in others.items()}
    for label, found in named.items():
        if len(found["comparisons"]) == 1:
            rows.append({"Analysis": label, **comparison_cells(found["comparisons"][0])})
        elif found["comparisons"]:
            rows.append({"Analysis": label, **test_cells(found["test"])})
        else:
            rows.append({"Analysis": label, **estimate_cells(next(iter(found["arms"].values())))})
    if others:
        note = "The other rows leave out a source of uncertainty, and do not replace the first."
        caption = f"The {primary['title']} under narrower assumptions."
        yield DataTable(caption, rows, note, "Assumptions", P_FORMATS)


def _reader_row(reader: str, arms: Mapping[str, Arm], comparisons: list[Comparison]) -> Row:
    row: Row = {"Reader": reader}
    row |= {arm_title(name): arm["readers"].get(reader) for name, arm in arms.items()}
    if len(arms) == 1:
        (arm,) = arms.values()
        return {
            "Reader": reader,
            "Estimate": arm["readers"].get(reader),
            "95% CI": span(arm["reader_cis"].get(reader)),
        }
    if len(comparisons) == 1 and (own := comparisons[0]["readers"].get(reader)):
        row |= {"Difference": own["difference"], "95% CI": span(own["ci"]), "p": own["p"]}
    return row


def _standalone(result: Results) -> Iterator[Block]:
    if not result["standalone"]:
        return
    name = next(iter(result["standalone"].values())).get("compared_on", result["primary_endpoint"])
    title = result["endpoints"][name]["title"]
    yield Heading("The model alone")
    models = result["standalone"]
    rows = [
        {"Model": model, "Endpoint": capital(endpoint["title"]), "Cases": found["cases"]}
        | estimate_cells(found["endpoints"][key])
        for model, found in models.items()
        for key, endpoint in result["endpoints"].items()
        if key in found["endpoints"]
    ]
    yield DataTable("Standalone performance.", rows, name="Model")
    rows = [
        {
            "Readers in arm": each["arm"],
            "Model": model,
            **comparison_cells(each),
            "Holm p": each["p_holm"],
        }
        for model, found in models.items()
        for each in found["comparisons"]
    ]
    note = "Readers minus the model, which is scored on the cases that each reader read."
    yield DataTable(
        f"Readers against the model: {title}.", rows, note, "Against the model", P_FORMATS
    )


def _secondary(result: Results) -> Iterator[Block]:
    endpoints = dict(result["endpoints"])
    primary = endpoints.pop(result["primary_endpoint"])
    if not endpoints:
        return
    named = any(each["role"] == "secondary" for each in endpoints.values())
    kind = "secondary and exploratory" if named else "exploratory"
    if "co_primary" in result or primary["role"] != "primary":
        kind = "other"
    yield Heading(f"{capital(kind)} endpoints")
    measured = [
        each
        for each in endpoints.values()
        if any(a["estimate"] is not None for a in each["arms"].values())
    ]
    left_out = sorted({name for each in measured for name in each["readers_left_out"]})
    lacking = f"Left out of one or more endpoints for lack of reads: {', '.join(left_out)}."
    note = " ".join([*reasons(endpoints.values()), lacking * bool(left_out)]).strip()
    if not measured:
        titles = listed(each["title"] for each in endpoints.values())
        yield Paragraph(f"{capital(titles)} were not computed. {note}")
        return
    rows = []
    for endpoint in endpoints.values():
        first: Row = {"Endpoint": capital(endpoint["title"])}
        if len(endpoint["arms"]) > 2:
            rows += [
                first | {"Arm": a, **estimate_cells(found)} for a, found in endpoint["arms"].items()
            ]
        elif len(endpoint["arms"]) == 1:
            rows += [first | estimate_cells(found) for found in endpoint["arms"].values()]
        else:
            for arm, found in endpoint["arms"].items():
                first |= {arm_title(arm): found["estimate"], f"95% CI, {arm}": span(found["ci"])}
            rows.append(first)
    yield DataTable(f"{capital(kind)} endpoints by arm.", rows, note, "Secondary")

    several = len(primary["arms"]) > 2
    with_means = any(map(on_other_readers, measured))
    rows = [
        {"Endpoint": capital(endpoint["title"])}
        | ({"Role": endpoint["role"]} if kind != "exploratory" else {})
        | ({"Comparison": contrast(each)} if several else {})
        | (means_cells(each) if with_means else {})
        | comparison_cells(each)
        | ({"Holm p": each["p_holm"] if endpoint["role"] == "secondary" else ""} if named else {})
        for endpoint in measured
        for each in endpoint["comparisons"]
    ]
    if not rows:
        return
    if several:
        tests = [{"Endpoint": capital(e["title"]), **test_cells(e["test"])} for e in measured]
        caption = "Tests that all arms are equal, not adjusted."
        yield DataTable(caption, tests, name="Secondary overall", formats=P_FORMATS)
    note = (
        "Holm's correction covers the secondary endpoints."
        if named
        else "No secondary endpoint was named." * (primary["role"] == "primary")
    )
    note += " Exploratory p values are not adjusted: they suggest questions, and answer none."
    yield DataTable(
        f"Differences in {kind} endpoints.", rows, note.strip(), "Secondary tests", P_FORMATS
    )
    # One axis holds figures without a unit, or those in the unit of the answers.
    alike = [
        each
        for name, each in result["endpoints"].items()
        if _unit(name) == _unit(result["primary_endpoint"])
    ]
    pairs = [(endpoint, each) for endpoint in alike for each in endpoint["comparisons"]]
    if not several and any(endpoint is not primary for endpoint, _ in pairs):
        forest = [(capital(e["title"]), c["difference"], c["ci"], e is primary) for e, c in pairs]
        plot = figures.forest_plot(
            forest[: figures.MOST_FOREST_ROWS], f"Difference, {contrast(pairs[0][1])}"
        )
        which = (
            "all endpoints" if len(alike) == len(result["endpoints"]) else "endpoints of one unit"
        )
        yield Chart(f"Differences in {which}, with unadjusted 95% intervals.", plot, "endpoints")


def _unit(name: str) -> tuple[str, bool] | None:
    endpoint = endpoint_named(name)
    return None if endpoint.bounds[1] == 1 else (endpoint.question, endpoint.needs == "seconds")
