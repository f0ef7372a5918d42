"""Parts of results.json as the cells of a table's row."""

from collections.abc import Iterable

from reader_study.report.words import Json, span


def estimate_cells(found: Json, key: str = "estimate") -> Json:
    return {"Estimate": found[key], "95% CI": span(found["ci"])}


def comparison_cells(found: Json) -> Json:
    df = found["df"] or (None if found["se"] is None else float("inf"))
    cells = {"Difference": found["difference"], "95% CI": span(found["ci"])}
    return cells | {"SE": found["se"], "df": df, "p": found["p"]}


def test_cells(test: Json) -> Json:
    df = test["df2"] or (None if test["p"] is None else float("inf"))
    return {"F": test["f"], "df1": test["df1"], "df": df, "p": test["p"]}


def reasons(endpoints: Iterable[Json]) -> list[str]:
    """Why some cells are empty, each reason once."""
    parts = (part for each in endpoints for part in [*each["arms"].values(), *each["comparisons"]])
    return list(dict.fromkeys(part["reason"] for part in parts if "reason" in part))
