"""The list of a study's amendments, and a coordinator's forms for making one."""

from collections.abc import Callable
from dataclasses import dataclass, field

import streamlit as st

from apps.web.parts import confirmed, errors_shown, plain, show_links, show_table
from reader_study.study import Host, Status, Study, Visitor
from reader_study.study.amendments.history import Amendment
from reader_study.study.amendments.options import MAX_REASON
from reader_study.study.design.questions.question import Question
from tiletrial_core.errors import InputError

# Draws a form's own fields, and gives what was entered as keywords for `Study.amend`.
Fields = Callable[[Study], dict[str, object]]
_SHOWN = 4
_NEWCOMER = "name; years in practice; board-certified (yes or no)"


@dataclass
class _Tab:
    """What one browser tab was shown, and what it did last."""

    seen: int
    forms: int = 0
    made: list[Amendment] = field(default_factory=list)
    links: dict[str, str] = field(default_factory=dict)

    def forget(self) -> None:
        self.made, self.links = [], {}


def amendments_section(site: Host, visitor: Visitor, study: Study, status: Status) -> None:
    amendments = study.amendments()
    if amendments:
        # A long list scrolls, so that the form stays within reach.
        with st.container(height=400 if len(amendments) > _SHOWN else "content", border=False):
            show_table([amendment.row() for amendment in reversed(amendments)])
    else:
        st.text("The study has not been amended.")
    if not visitor.coordinates:
        return
    key = f"amend-{study.setup.study_id}"
    tab = st.session_state.setdefault(key, _Tab(len(amendments)))
    with st.container():
        if len(tab.made) > _SHOWN:
            st.success(f"{len(tab.made):,} amendments were recorded.")
        elif tab.made:
            st.success(plain(" ".join(amendment.text for amendment in tab.made)))
        if tab.links:
            show_links(tab.links)
    forms = _forms(study, status)
    kind = st.radio("Amend", list(forms), horizontal=True, key=f"{key}-kind", on_change=tab.forget)
    st.caption("The primary endpoint cannot be amended.")
    if status.closed or status.early_looks:
        st.warning("Results have been seen. The report will say that this was changed afterwards.")

    # A new key empties the form, and makes the second tap of a double tap land on nothing.
    with st.form(f"{key}-{kind}-{tab.forms}", enter_to_submit=False), errors_shown():
        changes = forms[kind](study)
        private = forms[kind] is _replacement
        who_reads = "only coordinators can read it" if private else "the report prints it"
        reason = st.text_input(f"Reason ({who_reads})", max_chars=MAX_REASON)
        agreed = confirmed("Record this in the audit trail, for good", "Amend the study", True)
        with visitor.state.lock:
            seen, tab.seen = tab.seen, len(amendments)
            if agreed:
                _amend(site, study, tab, seen, reason, changes, visitor.person.code)
        if agreed:
            st.rerun()


def _amend(
    site: Host, study: Study, tab: _Tab, seen: int, reason: str, changes: dict[str, object], by: str
) -> None:
    if not reason.strip():
        raise InputError("Give the reason.")
    if not changes:
        raise InputError("Fill in what is to change.")
    known = set(study.setup.readers)
    tab.made = study.amend(reason, by=by, seen=seen, **changes)
    tab.forms, tab.seen = tab.forms + 1, seen + len(tab.made)
    names = [reader.name for code, reader in study.setup.readers.items() if code not in known]
    tab.links = study.access.links(names, public_url=site.public_url, by=by) if names else {}


def _forms(study: Study, status: Status) -> dict[str, Fields]:
    protocol, is_open = study.setup.protocol, not status.closed
    offered: list[tuple[str, Fields, bool]] = [
        ("Exclude a case", _exclusion, True),
        ("Correct a reference", _correction, bool(_with_truth(study))),
        ("Add a reader", _addition, is_open and not protocol.adjudicator),
        ("Replace a reader", _replacement, is_open),
        ("Reword the instructions", _rewording, is_open),
    ]
    return {name: fields for name, fields, possible in offered if possible}


def _exclusion(study: Study) -> dict[str, object]:
    text = st.text_area("Cases, by code or name, one on each line")
    cases = [line for line in text.splitlines() if line.strip()]
    return {"exclude_case": cases} if cases else {}


def _correction(study: Study) -> dict[str, object]:
    case = st.text_input("Case, by code or name").strip()
    typed = {question.name: _truth_field(study, question) for question in _with_truth(study)}
    given = {name: truth for name, truth in typed.items() if truth}
    return {"correct_label": {case: given}} if case and given else {}


def _with_truth(study: Study) -> list[Question]:
    questions = [] if study.setup.protocol.labelling else study.setup.form.coded
    return [question for question in questions if question.truth is not False]


def _truth_field(study: Study, question: Question) -> str | None:
    label = "The right reference" + f" for {plain(question.name)}" * bool(
        study.setup.protocol.questions
    )
    if question.options:
        return st.selectbox(label, question.options, None, placeholder="As it is")
    return st.text_input(label, placeholder="As it is").strip()


def _addition(study: Study) -> dict[str, object]:
    line = st.text_input("New reader", placeholder=_NEWCOMER).strip()
    return {"add_reader": line} if line else {}


def _replacement(study: Study) -> dict[str, object]:
    work, readers = study.ledger.work, study.setup.readers
    names = [reader.name for code, reader in readers.items() if not work[code].replaced_by]
    leaver = st.selectbox("Who leaves", names, None)
    line = st.text_input("Who reads in their place", placeholder=_NEWCOMER).strip()
    discard = st.checkbox("Discard the answers of the one who leaves")
    return {"replace_reader": {leaver: line}, "discard": discard} if leaver and line else {}


def _rewording(study: Study) -> dict[str, object]:
    now = study.setup.protocol.instructions
    return {"instructions": st.text_area("Instructions for the readers", now, height=240)}
