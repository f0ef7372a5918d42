"""Turn a protocol and the tables that it names into the set-up to freeze."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from reader_study.statistics.endpoints import endpoint_named
from reader_study.study.design.coding import PRIVATE_COLUMNS, codes, reader_codes, subgroups
from reader_study.study.design.key.model import FILE_COLUMNS
from reader_study.study.design.key.reading import panels_of, read_key, strata_of
from reader_study.study.design.key.tables import AnswerKey, Tables
from reader_study.study.design.protocol import MAX_CASES, Protocol
from reader_study.study.design.questions.endpoints import Endpoints, checked_endpoints
from reader_study.study.design.sampling import choose_cases
from reader_study.study.design.setup import Case, Setup, new_study_id
from reader_study.study.media.case_table import SlideCase, SlideRow, read_case_table, with_overlay
from reader_study.study.media.confinement import confine
from reader_study.study.media.pictures import Originals
from reader_study.study.storage.chain import sha256
from tiletrial_core.cases import has_patient_label, is_made_up
from tiletrial_core.errors import InputError
from tiletrial_core.names import CASES_FILE
from tiletrial_core.wording import counted


class Inputs(NamedTuple):
    """A set-up whose cases have no medium yet, and by their codes the files to make it from."""

    setup: Setup
    pictures: dict[str, Originals]
    slides: dict[str, SlideCase]


def read_inputs(protocol: Protocol, base: Path, source: str, root: Path | None) -> Inputs:
    """Paths start from `base`, and may not leave `root`. `source` names the protocol."""
    table = base / protocol.cases.replace("\\", "/")
    confine(root, table, table / CASES_FILE)
    tables = Tables(protocol, read_case_table(table, protocol, root), base, root, source)
    offered, trays, _ = tables.cases
    protocol.refuse_other_medium(bool(trays), source)
    key = read_key(tables, table)
    protocol, cases, vouched = key.protocol, key.cases, key.vouched
    if is_made_up(cases) or any(each.simulated for each in vouched):
        protocol = protocol.model_copy(update={"simulated": True})
    strata = strata_of(key)
    chosen = choose_cases(cases, protocol, source, strata)
    kept = chosen[~chosen["_practice"]]
    _check_size(kept, protocol, source)
    # In labelling, the table's labels serve only as feedback in practice.
    judged = chosen[chosen["_practice"]] if protocol.labelling else chosen
    declared = _check_slide_labels(int(key.borrowed[judged.index].sum()), protocol, table)
    declared = declared or _check_patient_labels(judged, protocol, table)

    # Only those who hold the case table can retrace codes salted with it.
    salt = sha256("\n".join([str(protocol.seed), *sorted(offered["case"].tolist())]))
    notes = [
        f"Of {len(offered):,} cases in the table, {len(offered) - len(cases):,} were unlabelled, "
        f"{len(chosen) - len(kept):,} served as practice and {len(cases) - len(chosen):,} were "
        f"not drawn, leaving {len(kept):,}.",
        declared,
        *(note for each in vouched for note in each.notes),
        "The aided arm does not show the model's scores." * ("scores" not in protocol.aids),
    ]
    travelling = subgroups(kept, protocol, source)
    if protocol.labelling and "colour" in chosen:
        travelling.append("colour")  # `train` keeps it, so that `predict` treats slides alike.
    chosen["label"] = chosen["label"].mask(chosen["label"] == "", strata.classes)
    setup = Setup(
        study_id=new_study_id(),
        protocol=protocol,
        classes=key.classes,
        positive=key.positive,
        primary_endpoint=None,
        reader_codes=reader_codes([reader.name for reader in protocol.everyone], salt),
        cases=_cases(chosen, key, travelling, salt),
        notes=[note for note in dict.fromkeys(notes) if note],
        panels=[] if protocol.labelling else panels_of(key, table),
    )
    if not protocol.labelling:
        setup = _as_trial(setup, source)
    scored = (
        vouched[0].files if protocol.assistance else pd.DataFrame("", cases.index, FILE_COLUMNS)
    )
    scored = scored.loc[chosen.index].set_axis(chosen["case"])
    if trays:
        inputs = Inputs(setup, {}, _slides(setup, trays, scored))
    else:
        inputs = Inputs(setup, _pictures(setup, chosen, scored, source), {})
    _refuse_no_help(inputs, source)
    return inputs


def _as_trial(setup: Setup, source: str) -> Setup:
    """With its endpoints spelt our way, once its cases and readers can give a fair result."""
    protocol, primary = setup.protocol, setup.primary_question
    truths = {setup.truth_of(case) for case in setup.counted_cases} - {None}
    if len(truths) == 1 and primary.type != "number":
        raise InputError(
            f"{source}: every case of the study is {truths.pop()!r}. Readers can be "
            "compared only on two classes or more; add cases, or ask for less practice."
        )
    for reader in protocol.readers:
        setup.refuse_panel_member(reader)
    stated = Endpoints(
        protocol.primary_endpoint,
        protocol.margin,
        protocol.co_primary,
        protocol.secondary_endpoints,
    )
    found = checked_endpoints(stated, setup.form, primary.name, source)
    named = (found.primary, *found.co_primary, *found.secondary)
    if len(protocol.readers) < 2 and any(endpoint_named(x).joint for x in named if x):
        raise InputError(f"{source}: agreement is between readers, so list two or more.")
    if protocol.design == "sequential" and "seconds" in named:
        raise InputError(
            f"{source}: in a sequential design the aided read is only a second look, which is "
            'quicker with any model. To compare reading times, use design = "crossover".'
        )
    spelt = {"co_primary": found.co_primary, "secondary_endpoints": found.secondary}
    return replace(
        setup, protocol=protocol.model_copy(update=spelt), primary_endpoint=found.primary
    )


def _refuse_no_help(inputs: Inputs, source: str) -> None:
    protocol = inputs.setup.protocol
    if protocol.labelling or not protocol.questions:
        return
    has_advice = "scores" in protocol.aids and any(each.advice for each in protocol.questions)
    marks = [each.explanation for each in inputs.pictures.values()]
    marks += [row.overlay for case in inputs.slides.values() for row in case.rows]
    if not (has_advice or any(marks)):
        raise InputError(
            f"{source}: aided readers would see nothing of the model. Give a question its advice, "
            'as in advice = "COLUMN", or name a table with explanations or overlays as assistance.'
        )


def _pictures(
    setup: Setup, chosen: pd.DataFrame, scored: pd.DataFrame, source: str
) -> dict[str, Originals]:
    protocol = setup.protocol
    named = scored["explanation"][scored["explanation"] != ""]
    explanations = named.to_dict() if "heat_map" in protocol.aids else {}
    if "heat_map" in (protocol.show or ()) and not any(explanations.values()):
        raise InputError(
            f"{source}: 'show' asks for heat_map, and the score table names none in its "
            "'explanation' column. Add them, or take it out of 'show'."
        )
    cells = chosen.reindex(columns=["case", "image", "checksum", "mpp"])
    cells["checksum"] = chosen.get("checksum", "")
    rows = {name: rest for name, *rest in cells.to_numpy(object).tolist()}
    return {
        case.code: Originals(
            name=case.name,
            image=image,
            explanation=explanations.get(case.name, ""),
            checksum=checksum,
            mpp=float(f"{mpp:.4g}") if mpp > 0 else None,
            cells=case.private,
        )
        for case in setup.cases
        for image, checksum, mpp in [rows[case.name]]
    }


def _slides(
    setup: Setup, trays: dict[str, list[SlideRow]], scored: pd.DataFrame
) -> dict[str, SlideCase]:
    protocol = setup.protocol
    has_overlays = not protocol.labelling and set(protocol.aids) != {"scores"}
    cells = {name: rest for name, *rest in scored.itertuples()}
    slides = {}
    for case in setup.cases:
        explanation, overlay, checksum = cells[case.name]
        if has_overlays:
            rows = with_overlay(trays[case.name], overlay or explanation)
        else:
            rows = [row._replace(overlay="") for row in trays[case.name]]
        slides[case.code] = SlideCase(case.label, rows, checksum)
    return slides


def _check_slide_labels(count: int, protocol: Protocol, table: Path) -> str:
    """Refuse tiles whose truth is only their slide's diagnosis, or say that it was declared."""
    if not count:
        return ""
    tiles = counted(count, "tile")
    if not protocol.uniform_slides:
        raise InputError(
            f"{table}: the label of {tiles} is only the diagnosis of the slide, and a tile of a "
            "tumour slide may be normal tissue. Label them from annotations or in a study with "
            'design = "labelling". If every tile does show its slide\'s diagnosis, tick that box '
            "in the app, or add to the protocol: uniform_slides = true"
        )
    return (
        f"The truth of {tiles} is the diagnosis of the slide. That the slides are uniform is the "
        "protocol's declaration, not a check."
    )


def _check_patient_labels(cases: pd.DataFrame, protocol: Protocol, table: Path) -> str:
    """Refuse slides whose truth is only their patient's diagnosis, or say that it was declared."""
    if not (count := int(has_patient_label(cases).sum())):
        return ""
    slides = counted(count, "slide")
    if not protocol.uniform_slides:
        raise InputError(
            f"{table}: the label of {slides} is only the diagnosis of the patient, whose other "
            "slides may be the ones that show it. Use test_patient_cases.csv and "
            "test_patient_scores.csv, in which a case is a patient's tray. If every slide does "
            "show the diagnosis, add to the protocol: uniform_slides = true"
        )
    return (
        f"The truth of {slides} is the diagnosis of the patient. That each shows it is the "
        "protocol's declaration, not a check."
    )


def _check_size(cases: pd.DataFrame, protocol: Protocol, source: str) -> None:
    if not 0 < len(cases) <= MAX_CASES:
        raise InputError(
            f"{source}: the study would have {len(cases):,} cases, and takes 1 to {MAX_CASES:,}. "
            "Change 'sample' or 'practice'."
        )
    if protocol.repeats > len(cases) // 2:
        raise InputError(f"{source}: 'repeats' may be at most half the cases, {len(cases) // 2}.")


def _records(table: pd.DataFrame) -> Iterator[dict[str, Any]]:
    """`to_dict("records")` would fetch the cells from Arrow one by one."""
    columns = table.columns.tolist()
    for cells in table.to_numpy(object, na_value=None).tolist():
        yield dict(zip(columns, cells, strict=True))


def _cases(chosen: pd.DataFrame, key: AnswerKey, travelling: list[str], salt: str) -> list[Case]:
    prefixes = {"case": "C", "slide": "S", "patient": "P"}
    code = {
        column: codes(prefix, chosen[column].tolist(), salt)
        for column, prefix in prefixes.items()
        if column in chosen
    }
    private = [column for column in PRIVATE_COLUMNS if column in chosen]
    cases = [
        Case(
            code=code["case"][row["case"]],
            name=row["case"],
            label=row["label"],
            practice=row["_practice"],
            half=row["_half"],
            advice=key.scores.get(row["case"]),
            truths=key.truths.get(row["case"], {}),
            suggestions=key.advice.get(row["case"], {}),
            coded={column: code[column][row[column]] for column in code if column != "case"}
            | {column: row[column] for column in travelling},
            private={column: "" if row[column] is None else str(row[column]) for column in private},
        )
        for row in _records(chosen)
    ]
    return sorted(cases, key=lambda case: case.code)
