"""The sentences that close page one."""

from collections.abc import Iterator

from reader_study.report.words import (
    in_arm,
    listed,
    p_text,
    significant,
    the_model,
    with_interval,
)
from reader_study.statistics.endpoints import endpoint_named
from reader_study.statistics.results import (
    Comparison,
    Results,
    is_sequential,
    primary_of,
)
from tiletrial_core.report import printed


def in_brief(result: Results) -> Iterator[str]:
    """For two arms, the other results that most people ask for first."""
    primary = primary_of(result)
    if len(primary["comparisons"]) != 1:
        return
    (comparison,) = primary["comparisons"]
    arm = comparison["arm"]
    if comparison["hedges_g"] is not None:
        size = f", {comparison['effect_size']}" if significant(comparison) else ""
        sign = endpoint_named(result["primary_endpoint"]).sign
        gains = [sign * own["difference"] > 0 for own in comparison["readers"].values()]
        yield (
            f"The {primary['title']} was {'higher' if sign > 0 else 'lower'} {in_arm(arm)} for "
            f"{sum(gains)} of {len(gains)} readers (for these cases alone, Wilcoxon "
            f"{p_text(comparison['wilcoxon_p'])}; "
            f"Hedges' g = {printed(comparison['hedges_g'], 'z.2f')}{size})."
        )
    if "answers" in result:
        yield from _on_answers(result, comparison)
    if changes := result["changes"].get(arm):
        yield (
            f"Of {changes['pairs']:,} pairs of reads, {changes['wrong_to_right']:,} went from "
            f"wrong to right and {changes['right_to_wrong']:,} from right to wrong."
        )
    misled = result["reliance"].get("model_wrong")
    shares = [own["estimate"] for own in misled["arms"].values()] if misled else []
    if len(shares) == 2 and None not in shares:
        yield (
            f"Where the model was wrong, readers gave its answer in {shares[1]:.0%} of reads "
            f"{in_arm(arm)}, against {shares[0]:.0%} {in_arm(comparison['against'])}."
        )
    if len(times := result["reading_time"].get("arms", {})) == 2:
        medians = (f"{own['median']:.1f} s {in_arm(name)}" for name, own in times.items())
        extra = ", which was a second look" if is_sequential(result) else ""
        yield f"The median read took {listed(medians)}{extra}."
    for model, found in result["standalone"].items():
        name = found.get("compared_on", result["primary_endpoint"])
        title, alone = result["endpoints"][name]["title"], found["endpoints"][name]
        yield f"The {title} of {the_model(model)} alone was {with_interval(alone)}."


def _on_answers(result: Results, comparison: Comparison) -> Iterator[str]:
    arm, against = comparison["arm"], comparison["against"]
    if changes := result["answers"]["changes"].get(arm):
        counts = changes["counts"]
        changed = counts["pairs"] - counts["unchanged"]
        text = f"Of {counts['pairs']:,} pairs of reads, {changed:,} changed"
        if "towards_truth" in counts:
            text += f": {counts['towards_truth']:,} came nearer the reference and "
            text += f"{counts['away_from_truth']:,} went further from it"
        yield f"{text}."
    if distance := result["endpoints"].get("distance_from_advice"):
        for each in distance["comparisons"]:
            before, after = each["means"][against], each["means"][arm]
            closed = f", which closes {1 - after / before:.0%} of the gap" if after < before else ""
            yield (
                f"Answers were on average {printed(after)} from the advice {in_arm(arm)} and "
                f"{printed(before)} {in_arm(against)}{closed}."
            )
