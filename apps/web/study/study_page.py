"""A study as its coordinator and its statistician see it."""

from dataclasses import replace
from functools import lru_cache
from html import escape

import streamlit as st

import reader_study
from apps.web.analysis_page import show_report
from apps.web.parts import confirmed, errors_shown, plain, show_table
from apps.web.responses import ASSETS
from apps.web.study.amendments_page import amendments_section
from apps.web.study.case_view import show_case
from apps.web.study.people_page import people_section
from reader_study.study import Host, Labels, Status, Study, Visitor
from reader_study.study.access import OPERATOR
from reader_study.study.session_state import Look

_FLAGS_SHOWN = 200
_DOWNLOADS = {
    "results": "Results",
    "tracks": "Where readers looked",
    "audit": "Audit trail",
    "full-audit": "Audit trail with comments",
    "texts": "Answers in free text",
    "flags": "Flags",
    "key": "Key to the codes",
    "identified": "Results with real names",
}


def study_page(site: Host, visitor: Visitor) -> None:
    study = visitor.studies[0]
    if len(visitor.studies) > 1:
        by_folder = {study.folder.name: study for study in visitor.studies}
        # In the address, so that the choice outlives a refresh and a visit to another page.
        asked, names = st.query_params.get("study"), list(by_folder)
        if st.session_state.get("study") not in names:
            st.session_state["study"] = asked if asked in names else names[0]
        st.query_params["study"] = st.sidebar.selectbox("Study", names, key="study")
        study = by_folder[st.session_state["study"]]
    status = study.status()
    st.html(ASSETS / "study-page.css")
    st.html(f"<h1 class='study'>{escape(study.setup.protocol.title)}</h1>")
    st.caption(plain(f"{'Closed' if status.closed else 'Open'}. {status.summary}."))
    if study.setup.protocol.simulated:
        st.warning("This study is simulated. It says nothing about real patients or pathologists.")

    sections = {"Progress": _progress, "Amendments": amendments_section, "Results": _results}
    if visitor.coordinates:
        sections = {"Progress": _progress, "People": people_section} | sections
    # Keys hold the study, so that nothing ticked or chosen for one carries over to another.
    name = st.segmented_control(
        "Section",
        list(sections),
        default="Progress",
        required=True,
        label_visibility="collapsed",
        key=f"section-{study.setup.study_id}",
    )
    with errors_shown():
        sections[name](site, visitor, study, status)


def _progress(site: Host, visitor: Visitor, study: Study, status: Status) -> None:
    if not visitor.coordinates:
        coded = (replace(row, name=row.code) for row in status.readers)
        status = replace(status, readers=sorted(coded, key=lambda row: row.code), flags=[])
    done, total = (sum(getattr(row, n) for row in status.readers) for n in ("done", "total"))
    st.progress(done / max(total, 1), f"{done:,} of {total:,} answers")
    show_table(status.reader_rows())
    for sentence in study.clock_notes():
        st.warning(plain(sentence))
    st.button("Refresh")
    if status.flags:
        st.subheader("Flags", anchor=False)
        show_table(status.flag_rows()[::-1][:_FLAGS_SHOWN])
        flagged = dict.fromkeys(flag.case for flag in reversed(status.flags))
        if code := st.pills("Look at a flagged case", list(flagged)[:_FLAGS_SHOWN]):
            show_case(study, code)
    st.caption(f"Early looks: {status.early_looks}. Audit trail fingerprint: {status.fingerprint}")
    if visitor.coordinates and site.can_delete(study):
        _deletion(visitor, study)


def _deletion(visitor: Visitor, study: Study) -> None:
    with st.expander("Delete this study"), st.form(f"delete-{study.setup.study_id}", border=False):
        st.text("A rehearsal, or a study that holds no answer, can be deleted.")
        if visitor.studies == [study] and not visitor.is_operator:
            st.warning("It is your only study, so your own link will end too.")
        if confirmed("Its images, records and links go for good", "Delete the study"):
            with visitor.state.lock:
                if study.exists:
                    study.delete(by=visitor.person.code)
            st.rerun()


def _results(site: Host, visitor: Visitor, study: Study, status: Status) -> None:
    downloads = st.container(horizontal=True)
    for what in visitor.exports(study):
        name = study.download_name(what)
        kind = "CSV" if name.endswith(".csv") else "ZIP, with images"
        address = f"{site.public_url}/api/downloads/{study.setup.study_id}/{name}"
        downloads.link_button(f"{_DOWNLOADS[what]} ({kind})", address)
    if status.closed:
        _show(_final(study, len(study.ledger.amendments)))
        return
    st.info("The results are hidden until the study closes.")
    if not visitor.coordinates:
        return

    closing, looking = st.columns(2, border=True)
    with closing, st.form(f"close-{study.setup.study_id}", border=False):
        st.text(f"Unfinished: {', '.join(status.unfinished) or 'nobody'}.")
        statement = "Nobody can rate afterwards, and it cannot be undone"
        if confirmed(statement, "Close the study", primary=True):
            study.close(by=visitor.person.code)
            st.rerun()
    with looking, visitor.state.lock:
        look = _early_look(visitor, study)
    if look:
        _show(look)


def _early_look(visitor: Visitor, study: Study) -> Look | None:
    """A look stays until it is put away, so a second click neither hides nor repeats it."""
    looks, key = visitor.state.early_looks, study.setup.study_id
    if key in looks:
        st.text("Your early look is below, as it was when you took it.")
        if st.button("Put it away"):
            del looks[key]
            st.rerun()
    elif not study.answer_count:
        st.text("There is no answer yet to take an early look at.")
    else:
        with st.form(f"look-{key}-{len(study.ledger.early_looks)}", border=False):
            st.text("An early look can bias how a study ends.")
            statement = "Record it in the audit trail, and print it in every report"
            if confirmed(statement, "Take an early look"):
                looks[key] = _look_at(study, visitor.person.code, early=True)
                st.rerun()
    return looks.get(key)


def _show(look: Look) -> None:
    if isinstance(look.results, Labels):
        for sentence in look.results.notes:
            st.text(sentence)
        return
    with st.spinner("Analysing"):
        look.report = look.report or reader_study.analyze(look.results).downloads()
        show_report(look.report)


def _look_at(study: Study, by: str, early: bool) -> Look:
    outcome = study.labels if study.setup.protocol.labelling else study.results
    return Look(outcome(early, by=by))


@lru_cache(maxsize=4)
def _final(study: Study, amendments: int) -> Look:
    """A closed study's report changes only with an amendment."""
    return _look_at(study, OPERATOR, early=False)
