"""Parts of results.json as the cells of a table's row."""

from collections.abc import Iterable

from reader_study.report.words import Row, span
from reader_study.statistics.endpoints import endpoint_named, is_area
from reader_study.statistics.results import (
    Arm,
    Comparison,
    Difference,
    EndpointResult,
    Estimate,
    FTest,
    Inference,
    Results,
)


def estimate_cells(found: Arm | Estimate) -> Row:
    return {"Estimate": found["estimate"], "95% CI": span(found["ci"])}


def comparison_cells(found: Difference) -> Row:
    df = found["df"] or (None if found["se"] is None else float("inf"))
    cells: Row = {"Difference": found["difference"], "95% CI": span(found["ci"])}
    return cells | {"SE": found["se"], "df": df, "p": found["p"]}


def means_cells(comparison: Comparison) -> Row:
    """The two means that a comparison is the difference of."""
    first, second = (comparison["means"][x] for x in (comparison["arm"], comparison["against"]))
    return {"First mean": first, "Second mean": second}


def on_other_readers(endpoint: EndpointResult) -> bool:
    """Whether a pair of arms is compared on fewer readers than the arms' own means have."""
    return any(
        mean != endpoint["arms"][arm]["estimate"]
        for comparison in endpoint["comparisons"]
        for arm, mean in comparison["means"].items()
    )


def measured_areas(result: Results) -> dict[str, EndpointResult]:
    return {
        name: endpoint
        for name, endpoint in result["endpoints"].items()
        if is_area(name)
        and not endpoint_named(name).question
        and any(arm["readers"] for arm in endpoint["arms"].values())
    }


def test_cells(test: FTest) -> Row:
    df = test["df2"] or (None if test["p"] is None else float("inf"))
    return {"F": test["f"], "df1": test["df1"], "df": df, "p": test["p"]}


def reasons(endpoints: Iterable[Inference]) -> list[str]:
    """Why some cells are empty, each reason once."""
    parts: list[Arm | Comparison] = []
    for each in endpoints:
        parts += [*each["arms"].values(), *each["comparisons"]]
    return list(dict.fromkeys(part["reason"] for part in parts if "reason" in part))
