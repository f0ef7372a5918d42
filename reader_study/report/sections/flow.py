"""The report's section on cases and reads: what was planned, made, left out and analysed."""

from collections.abc import Iterator, Mapping

from reader_study.report import figures
from reader_study.report.cautions import shortfall
from reader_study.report.words import capital, listed
from reader_study.statistics.results import Results, primary_of
from tiletrial_core.report import Block, Chart, DataTable, Heading, Paragraph
from tiletrial_core.wording import counted

_LEFT_OUT = {"without_truth": "without a true class", "without_scores": "with an empty score"}
_UNASKED = {"not_asked": "without this question"}
_APART = {"by_models": "by a model, analysed apart", "repeats": "repeated, for consistency only"}


def cases_and_reads(result: Results) -> Iterator[Block]:
    design, flow = result["design"], result["flow"]
    yield Heading("Cases and reads")
    if steps := _steps(result):
        yield Chart("The flow of cases and reads.", figures.flow_chart(steps), "flow")
    yield Paragraph(" ".join(_in_words(result)))

    unit = design["cluster_by"]
    classes = [
        {"Class": name, "Cases": found["cases"], "Share": found["cases"] / design["cases"]}
        | ({f"{capital(unit)}s with this class": found["clusters"]} if unit else {})
        for name, found in design["classes"].items()
    ]
    positive = f"The positive class is {design['positive']}." if design["positive"] else ""
    if classes:
        yield DataTable("Cases by true class.", classes, positive, "Cases", {"Share": ".1%"})
    if not flow["absent"]:
        return
    possible = design["cases"] * len(design["arms"])
    reads = [
        {"Reader": reader}
        | {f"Read, {arm}": count for arm, count in counts.items()}
        | ({} if flow["not_asked"] else {"Absent": possible - sum(counts.values())})
        for reader, counts in flow["readers"].items()
    ]
    note = (
        "Absent reads are those that a fully crossed study of these readers and cases would add. "
        f"For {flow['unpaired']:,} of them, the reader did read the case in another arm."
    )
    yield DataTable("Reads made and absent, by reader and arm.", reads, note, "Missing reads")


def amendments(result: Results) -> Iterator[Block]:
    if result["protocol"] and (made := result["protocol"]["amendments"]):
        rows = [
            {"When": f"{each['time'][:10]}, {each['stage']}", "Answers by then": each["answers"]}
            | {
                "By": each["by"],
                "Change": each["text"],
                "Reason": each["reason"] or "Kept private.",
            }
            for each in made
        ]
        note = "Each is an entry of the audit trail. The results are those of the amended study."
        yield Heading("Amendments")
        yield DataTable("Amendments to the study.", rows, note, "Amendments")


def _counts(flow: Mapping[str, object], fates: dict[str, str]) -> list[str]:
    return [f"{flow[key]:,} {text}" for key, text in fates.items() if flow[key]]


def _steps(result: Results) -> list[tuple[str, str]]:
    """Each box with what leaves after it, or nothing if no read was lost."""
    flow, primary = result["flow"], primary_of(result)
    aside = sum(sum(flow["readers"][name].values()) for name in primary["readers_left_out"])
    if result["protocol"]:
        first = f"{counted(result['protocol']['planned_reads'], 'read')} planned\nby the protocol"
        leaving = lost = [*shortfall(result), *_counts(flow, _UNASKED)]
    else:
        all_cases = counted(flow["cases_in_table"], "case")
        first = f"{counted(flow['rows'], 'row')} of scores\non {all_cases}"
        lost = _counts(flow, _LEFT_OUT)
        leaving = [*lost, *_counts(flow, _APART)]
    if not lost and not aside:
        return []
    cases = counted(result["design"]["cases"], "case")
    analysed = f"{counted(flow['analysed'], 'read')} analysed\non {cases}"
    steps = [(first, "\n".join(leaving))] if leaving else []
    if not aside:
        return [*steps, (analysed, "")]
    return [
        *steps,
        (analysed, f"{aside:,} by readers who lack\nan arm or a class"),
        (f"{counted(flow['analysed'] - aside, 'read')} in the\nprimary endpoint", ""),
    ]


def _in_words(result: Results) -> Iterator[str]:
    flow, protocol = result["flow"], result["protocol"]
    yield (
        f"The analysis has {counted(flow['analysed'], 'read')} of "
        f"{counted(result['design']['cases'], 'case')}."
    )
    if deferred := flow.get("deferred"):
        yield f"Deferred without an answer: {deferred:,} of them."
    short = shortfall(result)
    if short:
        yield f"Of the {flow['planned']:,} that were planned: {listed(short)}."
    if protocol and protocol["never_started"]:
        yield f"Readers who never started: {listed(protocol['never_started'])}."
    if left_out := _counts(flow, _LEFT_OUT):
        yield f"Rows left out: {listed(left_out)}."
    if not (short or left_out or flow["absent"]):
        yield "No read is missing: every reader read every case in every arm."
    if apart := _counts(flow, _APART | _UNASKED):
        yield f"Not among these reads: {'; '.join(apart)}."
    if unused := result["unused_columns"]:
        yield f"Columns that hold neither scores nor usable subgroups: {listed(unused)}."
