"""A study as its coordinator and its statistician see it."""

from base64 import b64encode
from dataclasses import replace
from functools import lru_cache
from html import escape

import streamlit as st

import reader_study
from apps.web.analysis_page import show_report
from apps.web.parts import confirmed, errors_shown, plain, show_table
from apps.web.people_page import people_section
from apps.web.routes import ASSETS
from reader_study.study import Host, Status, Study, Visitor

_FLAGS_SHOWN = 200
_DOWNLOADS = {
    "results": "Results",
    "audit": "Audit trail",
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
        st.session_state.setdefault("study", asked if asked in names else names[0])
        st.query_params["study"] = st.sidebar.selectbox("Study", names, key="study")
        study = by_folder[st.session_state["study"]]
    status = study.status()
    st.html(ASSETS / "study-page.css")
    st.html(f"<h1 class='study'>{escape(study.setup.protocol.title)}</h1>")
    st.caption(plain(f"{'Closed' if status.closed else 'Open'}. {status.summary}."))
    if study.setup.protocol.simulated:
        st.warning("This study is simulated. It says nothing about real patients or pathologists.")

    sections = {"Progress": _progress, "Results": _results}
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
    st.button("Refresh")
    if status.flags:
        st.subheader("Flags", anchor=False)
        show_table(status.flag_rows()[::-1][:_FLAGS_SHOWN])
        flagged = dict.fromkeys(flag.case for flag in reversed(status.flags))
        if code := st.pills("Look at a flagged case", list(flagged)[:_FLAGS_SHOWN]):
            # Not st.image, whose address anyone could fetch without signing in.
            tile = study.tile(code)
            source = f"data:image/{tile.suffix[1:]};base64,{b64encode(tile.read_bytes()).decode()}"
            st.html(f"<img class='study' alt='Case {code}' src='{source}'>")
    st.caption(f"Early looks: {status.early_looks}. Audit trail fingerprint: {status.fingerprint}")


def _results(site: Host, visitor: Visitor, study: Study, status: Status) -> None:
    downloads = st.container(horizontal=True)
    for what in visitor.exports(study):
        address = f"api/downloads/{study.setup.study_id}/{what}.csv"
        downloads.link_button(f"{_DOWNLOADS[what]} (CSV)", f"{site.public_url}/{address}")
    if status.closed:
        _report(study, visitor.person.code)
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
    with looking, st.form(f"look-{study.setup.study_id}", border=False, clear_on_submit=True):
        st.text("An early look can bias how a study ends.")
        statement = "Record it in the audit trail, and print it in every report"
        look = confirmed(statement, "Take an early look")
    if look:
        _report(study, visitor.person.code, early_look=True)


def _report(study: Study, by: str, early_look: bool = False) -> None:
    if study.setup.protocol.labelling:
        for sentence in study.labels(early_look, by=by).notes:
            st.text(sentence)
        return
    with st.spinner("Analysing"):
        if early_look:
            show_report(reader_study.analyze(study.results(early_look, by=by)).downloads())
        else:
            show_report(_final_report(study))


@lru_cache(maxsize=4)
def _final_report(study: Study) -> dict[str, bytes]:
    """A closed study's report never changes."""
    return reader_study.analyze(study.results()).downloads()
