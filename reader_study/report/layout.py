"""The report of an analysis: page one, the flow of cases, and the order of all that follows."""

from collections.abc import Iterator
from dataclasses import replace

from reader_study.report import behaviour, breakdown, figures, performance
from reader_study.report.finding import in_brief
from reader_study.report.methods import methods_text
from reader_study.report.words import Json, capital, listed
from reader_study.statistics.panel import Panel
from tiletrial_core.report import (
    Block,
    Caution,
    Chart,
    DataTable,
    Document,
    Finding,
    Heading,
    Paragraph,
)
from tiletrial_core.report.document import NO_FIGURE
from tiletrial_core.wording import counted

_TITLES = {"reader": "Reader study report", "model": "Model report", "marker": "Marker report"}
_LEFT_OUT = {
    "without_truth": "without a true class",
    "without_scores": "with an empty score",
    "repeats": "repeats, for consistency only",
    "by_models": "by models, analysed apart",
}


def analysis_document(result: Json, panel: Panel | None) -> Document:
    blocks: list[Block] = [Finding(result["finding"])]
    if panel is None:
        title, subtitle = "Agreement between raters", result["provenance"]["Source"]
        blocks += [*map(Caution, result["notes"]), *behaviour.raters(result)]
    else:
        title = (result["protocol"] or {}).get("title") or _TITLES[result["design"]["scored_by"]]
        subtitle = _subtitle(result)
        blocks += [
            *_first_page(result),
            *_cases_and_reads(result),
            *performance.sections(result),
            *breakdown.roc_curves(result, panel),
            *breakdown.decisions(result),
            *behaviour.sections(result),
            *breakdown.subgroups(result),
            Heading("Methods"),
            *map(Paragraph, methods_text(result)),
        ]
    record = [{"Item": k, "Value": v} for k, v in result["provenance"].items()]
    blocks += [
        Heading("Versions and hashes"),
        DataTable("What was analysed, and with what.", record, name="Versions"),
    ]
    return Document(title, subtitle, [_with_dashes_explained(block) for block in blocks])


def _with_dashes_explained(block: Block) -> Block:
    if not isinstance(block, DataTable) or not any(NO_FIGURE in row for row in block.cells):
        return block
    dash = "A dash marks a figure that has too few cases, clusters or different scores behind it."
    return replace(block, note=f"{block.note} {dash}".strip())


def _subtitle(result: Json) -> str:
    design, protocol = result["design"], result["protocol"] or {}
    cases = counted(design["cases"], "case")
    if design["clusters"]:
        cases += f" from {counted(design['clusters'], design['cluster_by'])}"
    parts = [counted(len(design["readers"]), "reader"), counted(len(design["arms"]), "arm")]
    if left_out := result["endpoints"][result["primary_endpoint"]]["readers_left_out"]:
        parts[0] += f", {len(left_out):,} left out"
    parts += [cases, f"{protocol['design']} design" if protocol else design["kind"]]
    if design["scored_by"] != "reader":
        parts = [counted(len(design["arms"]), design["scored_by"]), cases]
    simulated = "SIMULATED STUDY · " if result["simulated"] else ""
    if (source := result["provenance"]["Source"]) != protocol.get("title"):
        parts.append(source)
    return simulated + " · ".join(parts)


def _first_page(result: Json) -> Iterator[Block]:
    primary = result["endpoints"][result["primary_endpoint"]]
    if any(arm["readers"] for arm in primary["arms"].values()):
        caption = f"{capital(primary['title'])} of each reader (dots) and their mean (diamonds)"
        if len(result["design"]["readers"]) == 1:
            caption = capital(primary["title"])
        if primary["comparisons"]:
            caption += ", by arm on the left and as differences on the right"
        caption += ". Bars are 95% confidence intervals."
        if (margin := result["options"]["margin"]) and primary["comparisons"]:
            caption += " The dashed line is the non-inferiority margin."
        models = {
            name: model["endpoints"][result["primary_endpoint"]]
            for name, model in result["standalone"].items()
        }
        yield Chart(caption, figures.paired_plot(primary, margin, models), "readers")
    yield performance.headline_table(primary)
    yield from map(Caution, filter(None, (" ".join(result[key]) for key in ("notes", "cautions"))))
    if brief := " ".join(in_brief(result)):
        yield Paragraph(brief)


def _cases_and_reads(result: Json) -> Iterator[Block]:
    design, flow = result["design"], result["flow"]
    yield Heading("Cases and reads")
    all_cases = counted(flow["cases_in_table"], "case")
    leaving = [f"{flow[key]:,} {text}" for key, text in _LEFT_OUT.items() if flow[key]]
    primary = result["endpoints"][result["primary_endpoint"]]
    aside = sum(sum(flow["readers"][name].values()) for name in primary["readers_left_out"])
    steps = [
        (
            f"{counted(flow['rows'], 'row')} of scores\non {all_cases}",
            "\n".join(leaving) or "None left out",
        ),
        (
            f"{counted(flow['analysed'], 'read')} analysed\non {counted(design['cases'], 'case')}",
            f"{aside:,} by readers who lack\nan arm or a class" if aside else "",
        ),
    ]
    if aside:
        steps.append((f"{counted(flow['analysed'] - aside, 'read')} in the\nprimary endpoint", ""))
    if flow["planned"]:
        unmade = max(flow["planned"] - flow["analysed"], 0)
        planned = f"{counted(flow['planned'], 'read')} planned\nby the protocol"
        changes = f"{unmade:,} not made" if unmade else "All were made"
        if extra := flow["rows"] - flow["analysed"]:
            changes += f"\nplus {extra:,} rows outside the plan"
        steps.insert(0, (planned, changes))
    yield Chart("The flow of cases and reads.", figures.flow_chart(steps), "flow")

    unit = design["cluster_by"]
    classes = [
        {"Class": name, "Cases": found["cases"], "Share": found["cases"] / design["cases"]}
        | ({f"{capital(unit)}s with this class": found["clusters"]} if unit else {})
        for name, found in design["classes"].items()
    ]
    positive = f"The positive class is {design['positive']}." if design["positive"] else ""
    yield DataTable("Cases by true class.", classes, positive, "Cases", {"Share": ".1%"})

    if unused := result["unused_columns"]:
        yield Paragraph(f"Columns that hold neither scores nor usable subgroups: {listed(unused)}.")
    if not flow["absent"]:
        yield Paragraph("No read is missing: every reader read every case in every arm.")
        return
    possible = design["cases"] * len(design["arms"])
    reads = [
        {"Reader": reader}
        | {f"Read, {arm}": count for arm, count in counts.items()}
        | {"Absent": possible - sum(counts.values())}
        for reader, counts in flow["readers"].items()
    ]
    note = (
        f"Absent reads are those that a fully crossed study would add. For {flow['unpaired']:,} "
        "of them, the reader did read the case in another arm."
    )
    yield DataTable("Reads made and absent, by reader and arm.", reads, note, "Missing reads")
