"""Page one of an analysis: what was asked of which data, the answer, and its limits."""

from collections.abc import Iterator, Mapping
from typing import Literal

from reader_study.report import figures
from reader_study.report.cells import estimate_cells, means_cells, on_other_readers, reasons
from reader_study.report.sections.brief import in_brief
from reader_study.report.words import (
    P_FORMATS,
    Row,
    arm_title,
    capital,
    contrast,
    how_read,
    span,
    test_text,
)
from reader_study.statistics.endpoints import endpoint_named
from reader_study.statistics.results import Claim, EndpointResult, Metric, Results, primary_of
from tiletrial_core.report import Block, Caution, Chart, DataTable, Finding, Paragraph, printed

_SIDES = ("sensitivity", "specificity")


def first_page(result: Results) -> Iterator[Block]:
    primary = primary_of(result)
    yield Finding(result["finding"])
    said = [*as_asked(result), how_it_was_read(result), _when_it_was_set(result)]
    yield Paragraph(" ".join(filter(None, said)))
    if any(arm["estimate"] is not None for arm in primary["arms"].values()):
        yield plot(result, primary)
    yield headline_table(primary)
    if claims := result.get("co_primary"):
        yield _claims_table(result, claims)
    if limits := " ".join([*result["notes"], *result["cautions"]]):
        yield Caution(limits)
    if result["classification"]:
        yield _decisions_table(result)
    elif "answers" in result and len(result["endpoints"]) > 1 and len(primary["arms"]) < 3:
        yield _other_endpoints(result)
    if brief := " ".join(in_brief(result)):
        yield Paragraph(brief)
    if others := result.get("other_questions"):
        yield _other_questions(others)


def as_asked(result: Results) -> Iterator[str]:
    if question := result.get("question"):
        if question["text"] not in ("", question["name"]):
            yield f"Readers were asked: “{question['text']}”."
        if question["unit"]:
            yield f"The unit is {question['unit']}."
        if question["condition"]:
            yield f"It was asked if {question['condition']}."


def how_it_was_read(result: Results) -> str:
    return how_read("the ratings were" if result["protocol"] else "the file was", result["reading"])


def _when_it_was_set(result: Results) -> str:
    title = primary_of(result)["title"]
    if result["protocol"]:
        return f"The protocol set the primary endpoint, {title}, before any case was read."
    return f"Nothing in the file shows that the primary endpoint, {title}, was set beforehand."


def plot(result: Results, primary: EndpointResult) -> Chart:
    title, with_means = capital(primary["title"]), not on_other_readers(primary)
    caption = f"{title} of each reader (dots)" + " and their mean (diamonds)" * with_means
    endpoint = endpoint_named(result["primary_endpoint"])
    if len(result["design"]["readers"]) == 1 or endpoint.joint:
        caption = title
    if primary["comparisons"]:
        caption += ", by arm on the left and as differences on the right"
    caption += ". Bars are 95% confidence intervals."
    if (margin := result["options"]["margin"]) and primary["comparisons"]:
        caption += " The dashed line is the non-inferiority margin."
    models = {
        name: model["endpoints"][result["primary_endpoint"]]
        for name, model in result["standalone"].items()
        if "compared_on" not in model
    }
    margin = margin and -endpoint.sign * margin
    return Chart(caption, figures.paired_plot(primary, margin, models, with_means), "readers")


def headline_table(primary: EndpointResult) -> DataTable:
    """The arms, and their differences from the reference."""
    reference = next(iter(primary["arms"]))
    comparisons = [each for each in primary["comparisons"] if each["against"] == reference]
    tests: dict[str, Literal["p", "p_holm"]] = {"p": "p"}
    if len(primary["arms"]) > 2:
        tests["Holm p"] = "p_holm"
    test = primary["test"]
    notes = [] if test["p"] is None else [f"Test that the arms are equal: {test_text(test)}."]
    if on_other_readers(primary) and comparisons:
        notes.append("The means of each row are those of the readers whom it compares.")
        rows = [
            {"Comparison": contrast(each), **means_cells(each)}
            | {"Difference": each["difference"], "95% CI": span(each["ci"])}
            | {title: each[key] for title, key in tests.items()}
            for each in comparisons
        ]
    else:
        no_test = dict.fromkeys(tests if comparisons else (), "")
        rows = [
            {"Arm": name, **estimate_cells(arm), **no_test} for name, arm in primary["arms"].items()
        ]
        rows += [
            {"Arm": contrast(each), "Estimate": each["difference"], "95% CI": span(each["ci"])}
            | {title: each[key] for title, key in tests.items()}
            for each in comparisons
        ]
    note = " ".join([*notes, *reasons([primary])])
    if primary["role"] != "primary":
        return DataTable(f"{capital(primary['title'])}.", rows, note, "Result", P_FORMATS)
    return DataTable(f"Primary endpoint: {primary['title']}.", rows, note, "Primary", P_FORMATS)


def _other_questions(others: Mapping[str, Results]) -> DataTable:
    rows: list[Row] = []
    for name, endpoint in ((name, primary_of(each)) for name, each in others.items()):
        row: Row = {"Question": name, "Endpoint": capital(endpoint["title"])}
        if len(arms := endpoint["arms"]) < 3:
            row |= {arm_title(arm): found["estimate"] for arm, found in arms.items()}
            for each in endpoint["comparisons"]:
                row |= {"Difference": each["difference"], "95% CI": span(each["ci"])}
        rows.append(row | {"p": endpoint["test"]["p"]})
    caption = "The other questions, each of which has a section. Their p values are not adjusted."
    return DataTable(caption, rows, name="Questions", formats=P_FORMATS)


def _claims_table(result: Results, claims: Mapping[str, Claim]) -> DataTable:
    rows: list[Row] = []
    for name, claim in claims.items():
        endpoint = result["endpoints"][name]
        aim = f"At most {claim['margin']:g} worse" if claim["margin"] else "Better"
        row: Row = {"Endpoint": capital(endpoint["title"]), "To show": aim}
        for each in endpoint["comparisons"]:
            row |= {"Difference": each["difference"], "95% CI": span(each["ci"])}
        rows.append(row | {"p": claim["p"], "Shown": claim["shown"]})
    note = "Tests are one-sided at 2.5%, and the study succeeds only if all are shown."
    return DataTable("Co-primary endpoints.", rows, note, "Co-primary", P_FORMATS)


def _other_endpoints(result: Results) -> DataTable:
    rows = [
        {"Endpoint": capital(endpoint["title"])}
        | {arm_title(name): arm["estimate"] for name, arm in endpoint["arms"].items()}
        for endpoint in result["endpoints"].values()
        if endpoint["role"] != "primary"
    ]
    return DataTable("The other endpoints, whose intervals and tests follow.", rows, name="Others")


def _decisions_table(result: Results) -> DataTable:
    """Sensitivity and specificity, with the reads that were right and those that were made."""
    by_arm, positive = result["classification"], result["design"]["positive"]
    classes = [positive] if positive else list(result["design"]["classes"])
    if len(classes) > 1 and len(by_arm) == 2:
        # Intervals would push this off the page. They are with the other endpoints.
        rows: list[Row] = [
            {"Class": name}
            | {
                f"{capital(side)}, {arm}": _with_counts(found["classes"][name][side])
                for side in _SIDES
                for arm, found in by_arm.items()
            }
            for name in classes
        ]
    else:
        rows = [
            ({"Arm": arm} if len(by_arm) > 1 else {})
            | ({} if positive else {"Class": name})
            | {
                title: cell
                for side in _SIDES
                for title, cell in (
                    (capital(side), _with_counts(found["classes"][name][side])),
                    (f"95% CI of {side}", span(found["classes"][name][side]["ci"])),
                )
            }
            for arm, found in by_arm.items()
            for name in classes
        ]
    which = f"class {positive}" if positive else "each class"
    caption = f"Sensitivity and specificity for {which}, with the counts of right reads."
    notes = {
        "Figures are means over readers, and counts pool their reads.": result["flow"]["absent"],
        "Classes that tie for a read's highest score share it.": any(
            count % 1 for found in by_arm.values() for row in found["confusion"] for count in row
        ),
    }
    return DataTable(caption, rows, " ".join(filter(notes.get, notes)), "Decisions")


def _with_counts(found: Metric) -> str | None:
    if found["estimate"] is None:
        return None
    right = f"{found['right']:,.1f}".removesuffix(".0")
    return f"{printed(found['estimate'])} ({right} of {found['reads']:,})"
