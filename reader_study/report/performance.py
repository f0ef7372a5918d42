"""The report's sections on the endpoints: primary, secondary, and the model alone."""

from collections.abc import Iterator

from reader_study.report import figures
from reader_study.report.cells import comparison_cells, estimate_cells, reasons, test_cells
from reader_study.report.words import P_FORMATS, Json, arm_title, capital, contrast, span, test_text
from reader_study.statistics.panel import is_area
from tiletrial_core.report import Block, Chart, DataTable, Heading, Paragraph, printed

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


def headline_table(primary: Json) -> DataTable:
    """The arms, and their differences from the reference."""
    reference = next(iter(primary["arms"]))
    comparisons = [each for each in primary["comparisons"] if each["against"] == reference]
    tests = {"p": "p", "Holm p": "p_holm"} if len(primary["arms"]) > 2 else {"p": "p"}
    no_test = dict.fromkeys(tests if comparisons else (), "")
    rows = [
        {"Arm": name, **estimate_cells(arm), **no_test} for name, arm in primary["arms"].items()
    ]
    rows += [
        {"Arm": contrast(each), **estimate_cells(each, "difference")}
        | {title: each[key] for title, key in tests.items()}
        for each in comparisons
    ]
    test = primary["test"]
    overall = "" if test["p"] is None else f"Test that the arms are equal: {test_text(test)}."
    note = " ".join([overall, *reasons([primary])]).strip()
    return DataTable(f"Primary endpoint: {primary['title']}.", rows, note, "Primary", P_FORMATS)


def sections(result: Json) -> Iterator[Block]:
    yield from _primary(result)
    yield from _standalone(result)
    yield from _secondary(result)
    yield from _paired_tests(result)


def _primary(result: Json) -> Iterator[Block]:
    primary = result["endpoints"][result["primary_endpoint"]]
    title, arms, comparisons = primary["title"], primary["arms"], primary["comparisons"]
    several_readers = len(result["design"]["readers"]) > 1
    if not (several_readers or comparisons or result["other_assumptions"]):
        return
    yield Heading(f"Primary endpoint: {title}")
    if several_readers:
        rows = [_reader_row(reader, arms, comparisons) for reader in result["design"]["readers"]]
        note = "Each interval is for that reader alone, on other cases." * (len(arms) < 3)
        yield DataTable(f"{capital(title)} by reader.", rows, note, "Readers", P_FORMATS)
    if len(comparisons) > 1 or result["options"]["margin"]:
        rows = [
            {"Comparison": contrast(each), **comparison_cells(each), "Holm p": each["p_holm"]}
            | (
                {"Non-inferiority p": each["non_inferiority"]["p"]}
                if "non_inferiority" in each
                else {}
            )
            for each in comparisons
        ]
        yield DataTable(f"Differences in {title}.", rows, name="Differences", formats=P_FORMATS)
    if components := primary.get("variance_components"):
        error = components["error"]
        rows = [
            {"Component": label, "Estimate": components[key]}
            | {"Correlation": components[key] / error if "cov" in key and error else ""}
            for key, label in _COMPONENTS.items()
        ]
        note = "Estimates by the method of moments can be negative."
        caption = "Components of the Obuchowski-Rockette model."
        yield DataTable(caption, rows, note, "Components", {"Estimate": "z.7f"})
    yield from _other_assumptions(primary, result["other_assumptions"])


def _other_assumptions(primary: Json, others: Json) -> Iterator[Block]:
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


def _reader_row(reader: str, arms: Json, comparisons: list[Json]) -> Json:
    row: Json = {"Reader": reader}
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


def _standalone(result: Json) -> Iterator[Block]:
    if not result["standalone"]:
        return
    name = result["primary_endpoint"]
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


def _secondary(result: Json) -> Iterator[Block]:
    endpoints = dict(result["endpoints"])
    primary = endpoints.pop(result["primary_endpoint"])
    yield Heading("Secondary endpoints")
    measured = [
        each for each in endpoints.values() if any(a["readers"] for a in each["arms"].values())
    ]
    left_out = sorted({name for each in measured for name in each["readers_left_out"]})
    named = f"Left out of one or more endpoints for lack of reads: {', '.join(left_out)}."
    note = " ".join([*reasons(endpoints.values()), named * bool(left_out)]).strip()
    if not measured:
        yield Paragraph(f"Accuracy, sensitivity and specificity were not computed. {note}")
        return
    rows = []
    for endpoint in endpoints.values():
        first: Json = {"Endpoint": capital(endpoint["title"])}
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
    yield DataTable("Secondary endpoints by arm.", rows, note, "Secondary")

    several = len(primary["arms"]) > 2
    rows = [
        {"Endpoint": capital(endpoint["title"])}
        | ({"Comparison": contrast(each)} if several else {})
        | {**comparison_cells(each), "Holm p": each["p_holm"]}
        for endpoint in measured
        for each in endpoint["comparisons"]
    ]
    if not rows:
        return
    if several:
        tests = [{"Endpoint": capital(e["title"]), **test_cells(e["test"])} for e in measured]
        caption = "Tests that all arms are equal, not adjusted."
        yield DataTable(caption, tests, name="Secondary overall", formats=P_FORMATS)
    note = "Holm's correction covers all tests in this table."
    yield DataTable("Differences in secondary endpoints.", rows, note, "Secondary tests", P_FORMATS)
    if not several:
        forest = [
            (capital(endpoint["title"]), each, endpoint is primary)
            for endpoint in [primary, *measured]
            for each in endpoint["comparisons"]
        ][: figures.MOST_FOREST_ROWS]
        plot = figures.forest_plot(forest, f"Difference, {contrast(forest[0][1])}")
        yield Chart(
            "Differences in all endpoints, with unadjusted 95% intervals.", plot, "endpoints"
        )


def _paired_tests(result: Json) -> Iterator[Block]:
    rows = [
        {
            "Endpoint": capital(endpoint["title"]),
            "Comparison": contrast(each),
            "Wilcoxon p": each["wilcoxon_p"],
            "Hedges' g": each["hedges_g"],
            "95% CI": span(each["hedges_g_ci"]),
            "Effect": each["effect_size"],
        }
        for name, endpoint in result["endpoints"].items()
        if is_area(name) or name in (result["primary_endpoint"], "accuracy")
        for each in endpoint["comparisons"]
        if each["wilcoxon_p"] is not None
    ]
    if not rows:
        return
    every = (each for found in result["endpoints"].values() for each in found["comparisons"])
    readers = max(len(each["readers"]) for each in every)
    yield Heading("Paired tests over readers")
    least = (
        f" With {readers} readers the least possible p is {printed(2 / 2**readers, 'p')}."
        if readers < 11
        else ""
    )
    yield Paragraph(
        "These take each reader's figure as exact. They speak of other readers on these very "
        f"cases, and can find an effect that other cases would not show.{least}"
    )
    caption = "Wilcoxon's signed-rank test, and Hedges' g (pooled SD, small-sample corrected)."
    note = "The labels of effects are Sawilowsky's. These p values are not adjusted."
    yield DataTable(caption, rows, note, "Wilcoxon and g", P_FORMATS)
