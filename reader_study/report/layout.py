"""The report of an analysis: its title, and the order of its sections."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from reader_study.report.references import cited_in
from reader_study.report.sections import (
    answers,
    behaviour,
    breakdown,
    over_readers,
    performance,
    viewing,
)
from reader_study.report.sections.first_page import as_asked, first_page, headline_table, plot
from reader_study.report.sections.flow import amendments, cases_and_reads
from reader_study.report.sections.methods import methods_text
from reader_study.statistics.answer_panel import AnswerPanel
from reader_study.statistics.panel import Panel, ScorePanel
from reader_study.statistics.results import Results, primary_of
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


def analysis_document(result: Results, panel: Panel, others: Mapping[str, Panel]) -> Document:
    title = _title(result) or _TITLES[result["design"]["scored_by"]]
    subtitle, methods = _subtitle(result), methods_text(result)
    blocks: list[Block] = [*first_page(result), *cases_and_reads(result), *amendments(result)]
    blocks += [
        *_results(result, panel),
        *viewing.section(result),
        *answers.classical(result),
        *breakdown.subgroups(result),
    ]
    for number, (name, own) in enumerate(result.get("other_questions", {}).items(), 2):
        its_blocks = _of_question(own, others[name], result["cautions"])
        blocks.append(Heading(f"Question “{name}”"))
        blocks += (_under(name, number, block) for block in its_blocks)
    blocks += [
        Heading("Methods"),
        *map(Paragraph, methods),
        Heading("References", 2),
        *map(Paragraph, cited_in(" ".join(methods))),
    ]
    record = [{"Item": k, "Value": v} for k, v in result["provenance"].items()]
    blocks += [
        Heading("Versions and hashes"),
        DataTable("What was analysed, and with what.", record, name="Versions"),
    ]
    return Document(title, subtitle, [_with_dashes_explained(block) for block in blocks])


def _results(result: Results, panel: Panel) -> Iterator[Block]:
    yield from performance.sections(result)
    if isinstance(panel, ScorePanel):
        yield from breakdown.roc_curves(result, panel)
        if primary_of(result)["role"] == "primary":
            yield from over_readers.section(result, panel)
    elif isinstance(panel, AnswerPanel):
        yield from answers.sections(result, panel)
    yield from breakdown.decisions(result)
    yield from behaviour.sections(result)


def _of_question(result: Results, panel: Panel, cautioned: list[str]) -> Iterator[Block]:
    """The section of a question that is not the primary one."""
    leading, counts = primary_of(result), result["flow"]
    yield Finding(result["finding"])
    size = f"It has {counted(counts['analysed'], 'read')} of {counted(panel.cases, 'case')}."
    yield Paragraph(" ".join([*as_asked(result), size, *(x["text"] for x in result["reading"])]))
    if any(arm["estimate"] is not None for arm in leading["arms"].values()):
        yield plot(result, leading)
    yield headline_table(leading)
    if limits := [x for x in [*result["notes"], *result["cautions"]] if x not in cautioned]:
        yield Caution(" ".join(limits))
    yield from _results(result, panel)


def _under(question: str, number: int, block: Block) -> Block:
    """A block of that question's section, with a name that no other question's has."""
    if isinstance(block, Heading):
        return replace(block, level=2)
    if isinstance(block, DataTable):
        return replace(block, name=f"{question}: {block.name}")
    if isinstance(block, Chart):
        return replace(block, name=f"question_{number}_{block.name}")
    return block


def _with_dashes_explained(block: Block) -> Block:
    if not isinstance(block, DataTable) or not any(NO_FIGURE in row for row in block.cells):
        return block
    dash = "A dash marks a figure that has too few cases, clusters or different scores behind it."
    return replace(block, note=f"{block.note} {dash}".strip())


def _title(result: Results) -> str:
    return result["protocol"]["title"] if result["protocol"] else ""


def _subtitle(result: Results) -> str:
    design, protocol = result["design"], result["protocol"]
    cases = counted(design["cases"], "case")
    if design["clusters"]:
        cases += f" from {counted(design['clusters'], str(design['cluster_by']))}"
    parts = [counted(len(design["readers"]), "reader"), counted(len(design["arms"]), "arm")]
    if left_out := primary_of(result)["readers_left_out"]:
        parts[0] += f", {len(left_out):,} left out"
    parts += [cases, f"{protocol['design']} design" if protocol else design["kind"]]
    if design["scored_by"] != "reader":
        parts = [counted(len(design["arms"]), design["scored_by"]), cases]
    simulated = "SIMULATED STUDY · " if result["simulated"] else ""
    if (source := result["provenance"]["Source"]) != _title(result):
        parts.append(source)
    return simulated + " · ".join(parts)
