"""A power calculation in words and as a table."""

from collections.abc import Iterator

from reader_study.limits import ENOUGH_CLUSTERS
from reader_study.report.words import capital, how_read, listed
from reader_study.statistics.sizing.power import LARGEST
from reader_study.statistics.sizing.results import Count, PlanResults, Sizes
from tiletrial_core.report import DataTable
from tiletrial_core.wording import counted


def finding(values: Sizes) -> str:
    solved, basis = values["solved_for"], values["basis"]
    goals = [_goal(basis["endpoint"], values["effect"], values.get("margin"))]
    goals += [
        _goal(name, own["effect"], own["margin"])
        for name, own in values.get("co_primary", {}).items()
    ]
    goal = ", together with ".join(goals)
    reached = [each for each in values["designs"] if not solved or each[solved]]
    if solved and not reached:
        best = max(each["power"] for each in values["designs"])
        return (
            f"No number of {solved} gives {values['target']:.0%} power for {goal}: with "
            f"{LARGEST[solved]:,} it is {best:.1%}. Raise the other numbers."
        )
    design = next((each for each in reached if (each["readers"] or 0) >= 6), reached[0])
    cases, slides, tiles = design.get("cases"), design.get("slides"), design.get("tiles")
    sample = counted(cases or 0, "case")
    if slides and tiles:
        sample = f"{counted(slides, basis['unit'])} of {counted(tiles, 'tile')} each"
    return f"{design['readers']} readers and {sample} give {design['power']:.1%} power for {goal}."


def _goal(title: str, effect: float, margin: float | None) -> str:
    if margin is None:
        return f"a difference of {abs(effect):.3g} in {title}"
    return (
        f"non-inferiority in {title} at a margin of {margin:g}, "
        f"if the true difference is {effect:z.3g}"
    )


def summary(plan: PlanResults) -> str:
    """All of the report but its plot, as plain text."""
    table = size_table(plan)
    lines = [
        "  ".join(
            cell.rjust(len(title) + 1) for cell, title in zip(row, table.columns, strict=True)
        )
        for row in [table.columns, *table.cells]
    ]
    parts = [plan["finding"], "\n".join(lines), table.note, plan["method"], pilot_reading(plan)]
    return "\n\n".join(filter(None, [*parts, *plan["cautions"]]))


def pilot_reading(plan: Sizes) -> str:
    return how_read("the pilot was", plan["basis"].get("reading", []))


def size_titles(plan: Sizes) -> dict[Count, str]:
    unit = plan["basis"]["unit"]
    if unit == "case":
        return {"readers": "Readers", "cases": "Cases"}
    return {"readers": "Readers", "slides": f"{capital(unit)}s", "tiles": f"Tiles per {unit}"}


def size_table(plan: Sizes) -> DataTable:
    rows = [
        {title: design[key] for key, title in size_titles(plan).items()}
        | {"Power": design["power"]}
        for design in plan["designs"]
    ]
    note = "A dash means that no number is enough; the power is then that of a very large one."
    unreached = any(None in row.values() for row in rows)
    return DataTable("Sizes and their power.", rows, note * unreached, "Power", {"Power": ".1%"})


def cautions(plan: Sizes) -> Iterator[str]:
    basis = plan["basis"]
    if basis.get("pilot_units", ENOUGH_CLUSTERS) < ENOUGH_CLUSTERS:
        few = counted(basis["pilot_units"], basis["unit"])
        yield f"The pilot has only {few}, so these sizes are rough."
    if stated := basis.get("stated_correlations"):
        given = listed(f"{name} = {value:g}" for name, value in stated.items())
        yield f"Too few of the pilot's cases were read twice, so these sizes rest on your {given}."
    elif "pilot" in basis and basis["pilot_shared_cases"] < basis["pilot_cases"] / 2:
        yield (
            f"Only {basis['pilot_shared_cases']:,} of the pilot's {basis['pilot_cases']:,} cases "
            "show how alike readers' errors are, so these sizes are rough."
        )
    if plan["effect"] == basis.get("pilot_effect"):
        yield (
            "The effect is the one seen in the pilot, which chance can make too large. "
            "Prefer the smallest effect that matters, given with --effect."
        )


def method(plan: Sizes) -> str:
    basis, unit = plan["basis"], plan["basis"]["unit"]
    if assumed := basis.get("assumed"):
        source = (
            "Variances follow Obuchowski's binormal formula, assuming an AUC of {auc:g}, a share "
            "of positive cases of {prevalence:g}, correlations r1, r2 and r3 of "
            "{correlations[0]:g}, {correlations[1]:g} and {correlations[2]:g}, an SD of "
            "{reader_sd:g} in readers' true differences, and a correlation of "
            "{slide_correlation:g} within slides."
        ).format(**assumed)
    else:
        against, arm = basis["pilot_arms"]
        units = counted(basis["pilot_units"], unit)
        source = (
            f"Variances are jackknife estimates for {arm} − {against} in a pilot of "
            f"{counted(basis['pilot_readers'], 'reader')} and {units}, "
            "whose mix of classes the study is taken to share."
        )
        if not basis["pilot_crossed"]:
            source += (
                " Each covariance is scaled by the share of cases that its reads have in common."
            )
    fixed = "readers and cases random" if plan["fixed"] == "none" else f"{plan['fixed']} fixed"
    degrees = f" The degrees of freedom allow for the number of {unit}s, by tiletrial's own "
    degrees = "" if unit == "case" else f"{degrees}extension, which has not been peer reviewed."
    sides, level = ("one", "2.5%") if "margin" in plan else ("two", "5%")
    if "co_primary" in plan:
        degrees += (
            " Co-primary endpoints of one question correlate as they did in the pilot. Each has "
            "the pilot's difference, or none if it has a margin."
        )
    return (
        f"Power is that of the {sides}-sided Obuchowski-Rockette-Hillis test at the {level} level, "
        f"for a fully crossed study of two arms with {fixed} "
        "(Hillis, Obuchowski and Berbaum 2011). "
        f"{source}{degrees}"
    )
