"""The report's section on how readers searched whole slides."""

from collections.abc import Iterator

from reader_study.report.cells import reasons
from reader_study.report.words import Row, contrast, span
from reader_study.statistics.results import Inference, Misses, Results, is_sequential
from tiletrial_core.report import Block, DataTable, Heading, Paragraph
from tiletrial_core.scores.search import HIGH_POWER, LOOK_SECONDS, SCANNING_POWER
from tiletrial_core.wording import counted

# The caption, the worksheet and the format of each figure.
_FIGURES = {
    "tissue_seen": (
        f"Share of a case's tissue that was on screen at {SCANNING_POWER}× or more.",
        "Tissue seen",
        "z.1%",
    ),
    "high_power_seconds": (
        f"Seconds of one read at high power, {HIGH_POWER}× or more.",
        "High power",
        "z.1f",
    ),
}


def section(result: Results) -> Iterator[Block]:
    if not (viewing := result["viewing"]):
        return
    yield Heading("How slides were searched")
    text = [
        "These figures are exploratory, and not tested. They come from what was on each reader's "
        "screen, which is not always where their eyes were."
    ]
    if result["simulated"]:
        text.append("The tracks of simulated readers are random, and say nothing of people.")
    if is_sequential(result):
        text.append(
            "In this design an aided read includes the unaided look just before it, so a "
            "difference is what readers added once they saw the model."
        )
    if count := viewing["unmeasured_reads"]:
        text.append(
            f"Left out, for want of a track or of a slide's scale: {counted(count, 'read')}."
        )
    yield Paragraph(" ".join(text))
    for name, found in viewing["figures"].items():
        caption, sheet, digits = _FIGURES[name]
        formats = dict.fromkeys(["Mean", "95% CI"], digits)
        yield DataTable(caption, _rows(found), " ".join(reasons([found])), sheet, formats)
    if viewing["misses"]:
        yield _misses(viewing["misses"])


def _rows(found: Inference) -> list[Row]:
    rows: list[Row] = [
        {"Arm": arm, "Mean": own["estimate"], "95% CI": span(own["ci"])}
        for arm, own in found["arms"].items()
    ]
    for each in found["comparisons"]:
        rows.append({"Arm": contrast(each), "Mean": each["difference"], "95% CI": span(each["ci"])})
    return rows


def _misses(arms: dict[str, Misses]) -> DataTable:
    rows = [
        {
            "Arm": arm,
            "Reads": own["reads"],
            "Missed": own["never_looked_at"] + own["misjudged"],
            "Never looked at": own["never_looked_at"],
            "Seen and misjudged": own["misjudged"],
        }
        for arm, own in arms.items()
    ]
    note = (
        "A read missed the lesion if its answer was wrong. The lesion was seen if any part of it "
        f"was on screen at {SCANNING_POWER}× or more for at least {LOOK_SECONDS} s in all."
    )
    return DataTable("Misses in the cases with reference lesions.", rows, note, "Missed lesions")
