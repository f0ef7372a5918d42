"""The report's sections on how readers behaved: changes, reliance, time, order and agreement."""

from collections.abc import Iterator, Mapping

from reader_study.report import figures
from reader_study.report.words import (
    P_FORMATS,
    Row,
    capital,
    contrast,
    difference_text,
    in_brackets,
    span,
)
from reader_study.statistics.results import Inference, Results, is_sequential, primary_of
from tiletrial_core.report import Block, Chart, DataTable, Heading, printed

_CHANGES = {
    "pairs": "Pairs of reads",
    "stayed_right": "Stayed right",
    "wrong_to_right": "Wrong to right",
    "right_to_wrong": "Right to wrong",
    "stayed_wrong": "Stayed wrong",
}
_AGREEMENT = {
    "cases": "Cases",
    "repeats": "Repeats",
    "agreement": "Share agreeing",
    "fleiss_kappa": "Fleiss' kappa",
    "cohen_kappa": "Cohen's kappa",
    "krippendorff_alpha": "Alpha, nominal",
    "alpha_ordinal": "Alpha, ordinal",
    "alpha_interval": "Alpha, interval",
    "alpha_ratio": "Alpha, ratio",
    "alpha_of_scores": "Alpha of scores",
    "mean_score_change": "Mean change of score",
}


def sections(result: Results) -> Iterator[Block]:
    for title, blocks in {
        "What changed between arms": [*_changes(result), *_reliance(result)],
        "Reading time and order": [*_time(result), *_order(result)],
        "Agreement": [*_agreement(result)],
        "Calibration": [*_calibration(result)],
    }.items():
        if blocks:
            yield Heading(title)
            yield from blocks


def _titled(found: Mapping[str, object], titles: dict[str, str]) -> Row:
    return {title: found[key] for key, title in titles.items() if key in found}


def _changes(result: Results) -> Iterator[Block]:
    by_arm, rows = result["changes"], []
    for arm, found in by_arm.items():
        each = found["readers"] if len(by_arm) == 1 and len(found["readers"]) > 1 else {}
        for reader, counts in [*each.items(), ("All", found)]:
            rows.append({"Arm": arm, "Reader": reader, **_titled(counts, _CHANGES)})
    if rows:
        reference = result["design"]["arms"][0]
        caption = f"How decisions changed from the same reader's in arm {reference}."
        ties = "A tie for the highest score counts as wrong."
        yield DataTable(caption, rows, ties * (result["design"]["threshold"] is None), "Changes")


def _reliance(result: Results) -> Iterator[Block]:
    rows, notes = [], []
    for key, found in result["reliance"].items():
        state = key.removeprefix("model_")
        for place, (arm, own) in enumerate(found["arms"].items()):
            rows.append(
                {
                    "Model was": state,
                    "Arm": arm,
                    "Reads": own["reads"],
                    "Gave its answer": own["agreed"],
                }
                | {"Mean share": own["estimate"], "95% CI": span(own["ci"])}
                | {"Switched to it": own["switched"] if place else ""}
            )
        for each in found["comparisons"][:1]:
            notes.append(
                f"Where the model was {state}, the share differed ({contrast(each)}) by "
                f"{difference_text(each)}."
            )
            if state == "wrong":
                misled = found["arms"][each["arm"]]["switched_from_right"]
                notes.append(
                    f"Reads that gave up a right answer for the model's wrong one: {misled:,}."
                )
    if rows:
        caption = "How often readers gave the model's answer, by whether it was right."
        yield DataTable(caption, rows, " ".join(notes), "Following the model")


def _time(result: Results) -> Iterator[Block]:
    if not (times := result["reading_time"]):
        return
    rows = [
        {"Arm": arm, "Median": found["median"], "Quartiles": span(found["quartiles"])}
        | {"Geometric mean": found["geometric_mean"], "95% CI": span(found["ci"])}
        for arm, found in times["arms"].items()
    ]
    note = " ".join(
        f"The ratio of {each['arm']} to {each['against']} was "
        f"{printed(each['ratio'])}{in_brackets(each['ci'], each['p'])}."
        for each in times["comparisons"]
    )
    if is_sequential(result):
        note += " In this design the aided time is extra time, spent after the unaided read."
    yield DataTable("Seconds for one read.", rows, note, "Time", dict.fromkeys(rows[0], ".1f"))


def _order(result: Results) -> Iterator[Block]:
    if not (order := result["order"]):
        return
    title = primary_of(result)["title"]
    rows = [{"Arm": arm, **_two_levels(found)} for arm, found in order["drift"].items()]
    caption = f"{capital(title)} in the first and second half of each reader's reads."
    note = "A rise suggests learning and a fall fatigue; the halves also hold different cases."
    yield DataTable(caption, rows, note, "Drift", P_FORMATS)
    if "sequence" in order:
        caption = (
            f"The difference between arms in {title}, by the arm in which a case was read first."
        )
        note = (
            f"The reference arm came first in {printed(order['reference_first'], '.0%')} of pairs. "
            "A difference here suggests that readers remembered cases."
        )
        yield DataTable(caption, [_two_levels(order["sequence"])], note, "Sequence", P_FORMATS)


def _two_levels(found: Inference) -> Row:
    cells: Row = {capital(level): own["estimate"] for level, own in found["arms"].items()}
    for each in found["comparisons"]:
        cells |= {"Difference": each["difference"], "95% CI": span(each["ci"]), "p": each["p"]}
    return cells


def _agreement(result: Results) -> Iterator[Block]:
    if between := result["agreement"]["between_readers"]:
        rows = [{"Arm": arm, **_titled(found, _AGREEMENT)} for arm, found in between.items()]
        note = (
            "Alpha is Krippendorff's. That of scores takes them as an interval scale; the other "
            "figures are for decisions, and are undefined if all decisions are alike."
        )
        if "answers" in result:
            note = "Alpha is Krippendorff's."
            if result["answers"]["scale"] == "ordinal":
                note += " Kappa and the share agreeing count a near miss as a miss."
        yield DataTable("Agreement between readers.", rows, note, "Between readers")
    if within := result["agreement"]["within_readers"]:
        rows = [{"Reader": name, **_titled(found, _AGREEMENT)} for name, found in within.items()]
        caption = "Agreement of each reader's repeats with their first read in the same arm."
        note = "Kappa is undefined if all of a reader's repeated decisions are alike."
        yield DataTable(caption, rows, note, "Within readers")


def _calibration(result: Results) -> Iterator[Block]:
    if not (by_arm := result["calibration"]):
        return
    rows = [
        {
            "Arm": arm,
            "Brier score": found["brier_score"],
            "Calibration error": found["calibration_error"],
        }
        for arm, found in by_arm.items()
    ]
    note = (
        "A class's share of a read's scores is taken as its probability. The Brier score is its "
        "mean squared error; the calibration error is the mean gap in ten bins. Lower is better."
    )
    yield DataTable("Calibration.", rows, note, "Calibration")
    caption = "Calibration over all readers. Larger dots hold more scores; the diagonal is ideal."
    yield Chart(caption, figures.calibration_plot(by_arm), "calibration")
