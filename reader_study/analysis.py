"""`analyze`: from ratings to one result, of which every report is a view."""

import hashlib
import platform
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from importlib.metadata import version
from typing import TYPE_CHECKING, Any, cast

import numpy as np
import pandas as pd
import scipy

from reader_study.formats.source import Source
from reader_study.options import Options
from reader_study.report.cautions import cautions
from reader_study.report.files import Result, strict
from reader_study.report.finding import finding
from reader_study.sources import arranged, load
from reader_study.statistics.answer_panel import AnswerPanel
from reader_study.statistics.endpoints import Endpoint
from reader_study.statistics.panel import Panel, ScorePanel
from reader_study.statistics.reads import Reads
from reader_study.statistics.results import Asked, Results, Sections
from reader_study.statistics.sections import (
    answers,
    assistance,
    classical,
    consistency,
    design,
    performance,
)
from reader_study.statistics.sections.models import standalone
from reader_study.statistics.sections.subgroups import other_columns, subgroups
from reader_study.statistics.sections.viewing import viewing
from tiletrial_core.names import name_key
from tiletrial_core.report import Block, Document
from tiletrial_core.scores import ADVICE
from tiletrial_core.tables.sheets import Table

if TYPE_CHECKING:
    from reader_study.study import StudyResults

RESULTS_FORMAT = 1


@dataclass(frozen=True, repr=False)
class Analysis(Result[Results]):
    """The result of `analyze`. See docs/analysis.md for the keys of `to_dict()`."""

    panel: Panel
    other_panels: Mapping[str, Panel]
    kind = "analysis"

    @cached_property
    def document(self) -> Document:
        from reader_study.report.layout import analysis_document

        return analysis_document(self.values, self.panel, self.other_panels)

    def _glance(self) -> Sequence[Block]:
        from reader_study.report.sections.first_page import first_page

        return list(first_page(self.values))


def analyze(
    source: "Table | StudyResults", *, early_look: bool = False, **options: Any
) -> Analysis:
    """Analyse a multi-reader, multi-case study by the Obuchowski-Rockette-Hillis method.

    Args:
        source: A score table (file or DataFrame), an iMRMC or RJafroc file, or a study's folder
            or `results()`.
        early_look: Analyse a study that is still open, which its audit trail then records.
        options: The command's options, which are the fields of `reader_study.options.Options`.

    Raises:
        InputError: Among other things, if the table leaves open what a number means. The message
            lists all that is open, and the options that settle it.

    >>> result = analyze("vandyke.csv")
    >>> round(result.to_dict()["endpoints"]["auc"]["test"]["p"], 4)
    0.0517
    >>> (result.write("report") / "report.pdf").exists()
    True
    """
    loaded = load(source, Options(**options), early_look)
    reads, unanalysed = arranged(loaded)
    # A secondary endpoint of a question that nobody answered must not hold up the report.
    secondary = [x for x in loaded.options.secondary if x.rpartition(":")[0] not in unanalysed]
    values = _results(reads, replace(loaded, options=replace(loaded.options, secondary=secondary)))
    if reads.others or unanalysed:
        values["other_questions"] = {
            name: _of_another_question(own, loaded.others[name], values)
            for name, own in reads.others.items()
        }
        values["unanalysed_questions"] = unanalysed
    values["cautions"], values["finding"] = list(cautions(reads, values)), finding(values)
    return Analysis(values, reads.panel, {name: own.panel for name, own in reads.others.items()})


def _of_another_question(reads: Reads[Panel], source: Source, whole: Results) -> Results:
    """Its endpoints are exploratory, but for those that the primary question's analysis names."""
    values = _results(reads, replace(source, simulated=whole["simulated"]))
    for name, endpoint in values["endpoints"].items():
        named = whole["endpoints"].get(f"{source.question_name}:{name}")
        endpoint["role"] = named["role"] if named else "exploratory"
        endpoint["comparisons"] = (named or endpoint)["comparisons"]
    values["cautions"], values["finding"] = list(cautions(reads, values)), finding(values)
    return values


def _results(reads: Reads[Panel], loaded: Source) -> Results:
    """All but the words."""
    settled = loaded.options
    margins = performance.primary_endpoints(reads, settled)
    if next(iter(margins)).joint and reads.panel.fewest_readers == 2:
        # One pair cannot show how pairs differ.
        settled = replace(settled, fixed="readers")
    values: Results = {
        "finding": "",
        "format": RESULTS_FORMAT,
        "options": cast(Asked, asdict(replace(settled, per_question={}))),
        "simulated": loaded.simulated,
        "protocol": loaded.protocol,
        "notes": loaded.notes,
        "reading": [asdict(fact) for fact in loaded.reading],
        **_sections(reads, margins, replace(loaded, options=settled)),
        "cautions": [],
        "provenance": _provenance(loaded, reads.panel),
    }
    if loaded.question:
        values["question"] = loaded.question
    return cast(Results, strict(values))


def _sections(
    reads: Reads[Panel], margins: dict[Endpoint, float | None], source: Source
) -> Sections:
    options, panel, primary = source.options, reads.panel, next(iter(margins))
    endpoints, classification, statistic = performance.measure_endpoints(reads, margins, options)
    if source.protocol and source.protocol["design"] == "sequential":
        # The aided read is only a second look, and would seem to save time.
        endpoints.pop("seconds", None)
    groups = subgroups(reads, primary, statistic, options.fixed)
    grouped = [entry["column"] for entry in groups]
    found: Sections = {
        "design": design.describe(reads, options),
        "flow": design.flow(reads, source.protocol["planned_reads"] if source.protocol else None),
        "primary_endpoint": primary.name,
        "endpoints": endpoints,
        "classification": classification,
        "other_assumptions": performance.other_assumptions(panel, primary, statistic, options),
        "standalone": standalone(reads, primary, options),
        "changes": {},
        "reliance": {},
        "reading_time": assistance.reading_time(reads, options.fixed),
        "viewing": viewing(reads, options.fixed),
        "order": assistance.order_effects(reads, primary, options.fixed),
        "agreement": {"between_readers": {}, "within_readers": {}},
        "calibration": {},
        "subgroups": groups,
        "unused_columns": [x for x in other_columns(reads) if x not in grouped],
    }
    if isinstance(panel, AnswerPanel):
        answered = cast(Reads[AnswerPanel], reads)
        found["answers"] = answers.describe(answered, options.fixed)
        found["agreement"] = answers.coefficients(answered)
    elif isinstance(panel, ScorePanel):
        _add_sections_of_scores(found, cast(Reads[ScorePanel], reads), source)
    if len(margins) > 1:
        found["co_primary"] = performance.claims(endpoints, margins)
    if options.icc:
        found["icc"] = classical.icc_forms(panel)
    if options.odds_ratio:
        found["odds_ratios"] = classical.odds_ratios(panel)
    return found


def _add_sections_of_scores(found: Sections, reads: Reads[ScorePanel], source: Source) -> None:
    between, within = consistency.between_readers(reads), consistency.within_readers(reads)
    if not source.on_one_scale:
        between = {arm: own | {"alpha_of_scores": None} for arm, own in between.items()}
    found["agreement"] = {"between_readers": between, "within_readers": within}
    found["changes"] = assistance.changes(reads)
    found["reliance"] = assistance.reliance(reads, source.options.fixed)
    found["calibration"] = consistency.calibration_by_arm(reads)
    used = [ADVICE + name for name in reads.panel.classes] if found["reliance"] else []
    found["unused_columns"] += [
        x for x in reads.rows if name_key(x).startswith(ADVICE) and x not in used
    ]


def _provenance(source: Source, panel: Panel) -> dict[str, str]:
    record = {"Source": source.name, **source.provenance}
    if isinstance(panel, AnswerPanel):
        digest = hashlib.sha256(panel.answers.tobytes())
        digest.update(b"" if panel.truth is None else panel.truth.tobytes())
        record["Analysed answers SHA-256"] = digest.hexdigest()
    elif isinstance(panel, ScorePanel):
        digest = hashlib.sha256(np.ascontiguousarray(np.moveaxis(panel.scores, -1, 0)).data)
        digest.update(panel.truth.astype("<i8").tobytes())
        record["Analysed scores SHA-256"] = digest.hexdigest()
    else:
        digest = hashlib.sha256(b"".join(each.tobytes() for each in panel.conduct.values()))
        record["Analysed reads SHA-256"] = digest.hexdigest()
    return record | {
        "tiletrial": version("tiletrial"),
        "Python": platform.python_version(),
        "NumPy": np.__version__,
        "SciPy": scipy.__version__,
        "pandas": pd.__version__,
    }
