"""The limits that a study's design puts on its conclusions."""

import re
from collections.abc import Iterator, Mapping

import numpy as np

from reader_study.limits import ENOUGH_CLUSTERS, ENOUGH_READERS
from reader_study.report.finding import worse_than_chance
from reader_study.report.words import capital, listed, p_text, significant
from reader_study.statistics.arms import assistance_of
from reader_study.statistics.endpoints import endpoint_named
from reader_study.statistics.panel import Panel, ScorePanel
from reader_study.statistics.reads import Reads
from reader_study.statistics.results import (
    Asked,
    Design,
    EndpointResult,
    Flow,
    Inference,
    Results,
    primary_of,
)
from reader_study.statistics.sections.subgroups import MAX_COLUMNS, MAX_GROUPS, other_columns
from tiletrial_core.names import name_key
from tiletrial_core.stats.uncertainty import ALPHA
from tiletrial_core.wording import counted, few

_STRAY_SHARE = 0.1
_NUMBERING = re.compile(r"(id|_no\.?|_nr\.?|number|#)$")


def cautions(reads: Reads[Panel], result: Results) -> Iterator[str]:
    """What a reader of the results must know before trusting them."""
    design, primary = result["design"], primary_of(result)
    yield from _on_clusters(design, result["options"])
    if design["cluster_by"] is None and result["options"]["cluster_by"] is None:
        yield from _on_unused_clusters(reads)
    for name, found in design["classes"].items():
        if not found["cases"]:
            yield f"No case is of class {name}. Macro means cover the other classes."
    yield from _on_conduct(result)
    yield from _on_questions(result)
    yield from _on_missing_reads(result["flow"], design)
    if short := shortfall(result):
        yield f"Of the {result['flow']['planned']:,} planned reads: {listed(short)}."
    if result["protocol"] and (idle := result["protocol"]["never_started"]):
        yield f"Readers who never started: {few(idle, 10)}."
    by_arm = reads.due.sum(axis=(1, 2))
    for arm, count in zip(design["arms"], by_arm, strict=True):
        if count < _STRAY_SHARE * by_arm.max():
            yield f"The arm {arm!r} has only {counted(count, 'read')}. Check how it is spelt."
    if left_out := primary["readers_left_out"]:
        yield (
            f"Left out of the means and tests of the {primary['title']}, for lack of an arm or of "
            f"enough cases of a class: {', '.join(left_out)}."
        )
    if design["scored_by"] == "reader" and result["options"]["fixed"] != "readers":
        yield from _on_readers(primary, result["other_assumptions"])
    if isinstance(reads.panel, ScorePanel):
        yield from _on_odd_readers(reads.panel, result)
    if deferred := result["flow"].get("deferred"):
        yield (
            f"{capital(counted(deferred, 'read'))} deferred without an answer count only for the "
            "share deferred and for time. Deferring hard cases makes the other figures look better."
        )
    if result["primary_endpoint"] == "seconds" and (untimed := _untimed(reads)):
        yield f"Left out of the reading time for lack of one: {counted(untimed, 'read')}."
    if endpoint_named(result["primary_endpoint"]).joint and any(map(assistance_of, design["arms"])):
        yield "Readers who follow the same advice agree more, whether or not it is right."
    first = result["order"].get("reference_first")
    if first in (0, 1):
        yield (
            f"Every case was read in the {design['arms'][0 if first else 1]} arm first, so a "
            "difference between arms may include what readers gain from a second look."
        )
    rows = reads.table.rows
    if "seen" in rows and (seen := rows["case"][rows["seen"].fillna(False)].nunique()):
        yield (
            f"The model met the patient or slide of {counted(seen, 'case')} in training, which "
            "makes it look better than it is on new patients."
        )


def shortfall(result: Results) -> list[str]:
    """What became of a study's planned reads that are not in the analysis."""
    if not result["protocol"]:
        return []
    flow, discarded = result["flow"], result["protocol"]["discarded_reads"]
    unmade = result["protocol"]["planned_reads"] - flow["first_reads"] - discarded
    fates = {
        "never made": unmade - flow["not_asked"],
        "discarded on withdrawal": discarded,
        "of cases without a reference": flow["first_reads"] - flow["analysed"],
    }
    return [f"{count:,} {fate}" for fate, count in fates.items() if count > 0]


def _on_conduct(result: Results) -> Iterator[str]:
    if not (protocol := result["protocol"]):
        return
    if amendments := protocol["amendments"]:
        late = sum(each["unblinded"] for each in amendments)
        when = f"{late:,} after results could be seen" if late else "before any results were seen"
        yield f"The study has {counted(len(amendments), 'amendment')}, {when}: see Amendments."
    if members := protocol["panel_readers"]:
        yield (
            f"Readers who also helped to make the reference: {few(members, 10)}. Agreeing with "
            "one's own labels makes a reader look better."
        )


def _on_questions(result: Results) -> Iterator[str]:
    if unasked := result["flow"]["not_asked"]:
        yield (
            f"“{result['question']['name']}” was not asked in {counted(unasked, 'read')}, which "
            "are not missing. Its figures are for the reads that reached it, and those can differ "
            "between arms."
        )
    for name, why in result.get("unanalysed_questions", {}).items():
        yield f"The question “{name}” was not analysed. {why}"


def _on_clusters(design: Design, options: Asked) -> Iterator[str]:
    unit, clusters = design["cluster_by"], design["clusters"]
    if unit is None or clusters is None:
        if options["cluster_by"] == "none":
            yield (
                "Clustering was turned off. If cases share a slide or patient, intervals are too "
                "narrow and p values too small."
            )
        return
    if clusters < ENOUGH_CLUSTERS:
        yield (
            f"The cases come from only {counted(clusters, unit)}: too few to generalise with "
            f"confidence to other {unit}s, however many cases each gives."
        )
    for name, found in design["classes"].items():
        if found["clusters"] == 1 and clusters > 1:
            yield (
                f"Every case of class {name} comes from one {unit}. Figures that depend on that "
                f"class describe this {unit} alone, and have no interval or test."
            )


def _on_unused_clusters(reads: Reads[Panel]) -> Iterator[str]:
    for column in other_columns(reads)[:MAX_COLUMNS]:
        names = reads.per(2, column)
        if names is None or not MAX_GROUPS < names.nunique() <= names.count() / 2:
            continue
        if not names.dropna().str.fullmatch(r"[-+\d.,]+").all() or _NUMBERING.search(
            name_key(column)
        ):
            yield (
                f"The column {column!r} puts the cases in {names.nunique():,} groups, and they "
                "were taken as independent. If a group shares a patient or a slide, intervals are "
                "too narrow: analyse with that column as --cluster-by."
            )


def _untimed(reads: Reads[Panel]) -> int:
    return int(np.sum(reads.panel.made & np.isnan(reads.panel.conduct["seconds"])))


def _on_odd_readers(panel: ScorePanel, result: Results) -> Iterator[str]:
    if result["design"]["scored_by"] != "reader":
        return
    arms = result["endpoints"][next(iter(panel.endpoints))]["arms"].values()
    cis = (pair for arm in arms for pair in arm["reader_cis"].items())
    if reversed_ := [*dict.fromkeys(name for name, ci in cis if worse_than_chance(ci))]:
        yield f"Worse than chance, as with a reversed scale: {few(reversed_, 10)}."
    counts = panel.read.sum(axis=2)
    spreads = np.fmax.reduce(panel.scores, axis=2) - np.fmin.reduce(panel.scores, axis=2)
    usual = np.median(counts[counts > 0])
    for trait, odd in (
        ("Gave every case of an arm the same score", (counts > 1) & (spreads == 0).all(axis=2)),
        ("Made under half the usual reads in an arm, and count as much", counts < usual / 2),
    ):
        odd &= np.array([np.isin(panel.readers, arm["counted_readers"]) for arm in arms])
        if odd.any():
            yield f"{trait}: {few(np.array(panel.readers)[odd.any(axis=0)], 10)}."


def _on_readers(primary: EndpointResult, others: Mapping[str, Inference]) -> Iterator[str]:
    readers = max(len(arm["counted_readers"]) for arm in primary["arms"].values())
    if readers == 1:
        yield "There is one reader, so intervals allow for other cases but not for other readers."
    elif 1 < readers < ENOUGH_READERS:
        yield f"With {readers} readers, how much readers differ is poorly known."
    # Hillis's denominator can fall below the error of these very readers' mean.
    if (
        readers > 1
        and significant(primary["test"])
        and "fixed_readers" in others
        and (others["fixed_readers"]["test"]["p"] or 0) >= ALPHA
    ):
        yield (
            "The finding is fragile: it rests on how alike the readers' differences are, and the "
            f"test for these readers alone gives {p_text(others['fixed_readers']['test']['p'])}."
        )


def _on_missing_reads(counts: Flow, design: Design) -> Iterator[str]:
    truth, cell = ("true class", "score") if design["classes"] else ("truth", "answer")
    if counts["without_truth"]:
        yield f"Left out for lack of a {truth}: {counted(counts['without_truth'], 'row')}."
    if counts["without_scores"]:
        yield f"Counted as missing for an empty {cell}: {counted(counts['without_scores'], 'row')}."
    if counts["absent"]:
        crossed = design["cases"] * len(design["readers"]) * len(design["arms"])
        yield (
            f"The design is {design['kind']}: of the reads that a fully crossed study would have, "
            f"{counts['absent']:,} of {crossed:,} are absent, by "
            "plan or by omission. Each reader's figures use the cases that they read, which "
            "assumes that no case was skipped for being hard."
        )
