"""A study as its coordinator and its statistician see it."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from html import escape

import streamlit as st

import reader_study
from apps.web.analysis_page import show_report
from apps.web.routes import ASSETS
from reader_study.study import Host, Status, Study, Visitor
from tiletrial_core.errors import TiletrialError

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
        study = by_folder[st.sidebar.selectbox("Study", list(by_folder))]
    status = study.status()
    st.html(ASSETS / "study-page.css")
    st.html(f"<h1 class='study'>{escape(study.setup.protocol.title)}</h1>")
    st.caption(plain(f"{'Closed' if status.closed else 'Open'}. {status.summary}."))
    if study.setup.protocol.simulated:
        st.warning("This study is simulated. It says nothing about real patients or pathologists.")

    sections = {"Progress": _progress, "Results": _results}
    if visitor.coordinates:
        sections = {"Progress": _progress, "People": _people} | sections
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


def plain(text: str) -> str:
    """Keep users' text from being read as Markdown."""
    return re.sub(r"([!-/:-@\[-`{-~])", r"\\\1", text)


@contextmanager
def errors_shown() -> Iterator[None]:
    try:
        yield
    except TiletrialError as error:
        st.error(plain(str(error)))


def show_links(links: dict[str, str]) -> None:
    st.success("Copy each link now and send it to that person alone. It is not shown again.")
    for name, link in links.items():
        st.text(name)
        st.code(link, language=None, wrap_lines=True)


def _progress(site: Host, visitor: Visitor, study: Study, status: Status) -> None:
    if not visitor.coordinates:
        coded = (replace(row, name=row.code) for row in status.readers)
        status = replace(status, readers=sorted(coded, key=lambda row: row.code), flags=[])
    done, total = (sum(getattr(row, n) for row in status.readers) for n in ("done", "total"))
    st.progress(done / max(total, 1), f"{done:,} of {total:,} answers")
    _table(status.reader_rows())
    st.button("Refresh")
    if status.flags:
        st.subheader("Flags", anchor=False)
        _table(status.flag_rows()[::-1][:200])
    st.caption(f"Early looks: {status.early_looks}. Audit trail fingerprint: {status.fingerprint}")


def _table(rows: list[dict[str, str]]) -> None:
    """Not st.table, which would turn an address in a reader's comment into a link."""
    head = "".join(f"<th>{column}</th>" for column in rows[0])
    lines = ("".join(f"<td>{escape(cell)}</td>" for cell in row.values()) for row in rows)
    st.html(f"<table class='study'><tr>{'</tr><tr>'.join([head, *lines])}</tr></table>")


def _people(site: Host, visitor: Visitor, study: Study, status: Status) -> None:
    access, by, key = study.access, visitor.person.code, study.setup.study_id
    people = {person.name: person for person in access.people()}
    # Outcomes go in containers of their own, so that what follows keeps its place and state.
    with st.container():
        if st.button("New links for all readers", type="primary"):
            show_links(access.links(public_url=site.public_url, by=by))

    one, staff = st.columns(2, border=True)
    with one:
        name = st.selectbox(
            "Person", list(people), format_func=lambda n: f"{n} ({people[n].role})", key=f"who{key}"
        )
        buttons = st.container(horizontal=True)
        with st.container():
            if buttons.button("New link"):
                show_links(access.links([name], public_url=site.public_url, by=by))
            if buttons.button("Revoke links"):
                access.revoke(name, by=by)
                st.success(plain(f"{name}'s links have ended, and their devices are signed out."))
        if people[name].role == "reader" and not status.closed:
            _withdrawal(study, name, by)
    with staff, st.form(f"staff-{key}", border=False):
        newcomer = st.text_input("New member of staff", max_chars=200)
        role = st.radio("Role", ("statistician", "coordinator"), horizontal=True)
        if st.form_submit_button("Invite"):
            show_links(access.links([newcomer], role, site.public_url, by=by))  # type: ignore[arg-type]


def _withdrawal(study: Study, name: str, by: str) -> None:
    with st.form(f"withdraw-{study.setup.study_id}-{name}", border=False):
        reason = st.text_input("To withdraw this reader, give the reason", max_chars=500)
        discard = st.checkbox("Leave their answers out of the results")
        sure = st.checkbox("They cannot come back")
        if st.form_submit_button("Withdraw") and _confirmed(sure):
            study.withdraw(name, reason, discard=discard, by=by)
            st.success(plain(f"{name} has withdrawn."))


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
        sure = st.checkbox("Nobody can rate afterwards, and it cannot be undone")
        if st.form_submit_button("Close the study", type="primary") and _confirmed(sure):
            study.close(by=visitor.person.code)
            st.rerun()
    with looking, st.form(f"look-{study.setup.study_id}", border=False, clear_on_submit=True):
        st.text("An early look can bias how a study ends.")
        sure = st.checkbox("Record it in the audit trail, and print it in every report")
        look = st.form_submit_button("Take an early look") and _confirmed(sure)
    if look:
        _report(study, visitor.person.code, early_look=True)


def _confirmed(ticked: bool) -> bool:
    if not ticked:
        st.error("Tick the box first.")
    return ticked


def _report(study: Study, by: str, early_look: bool = False) -> None:
    if study.setup.protocol.labelling:
        for sentence in study.labels(early_look, by=by).notes:
            st.text(sentence)
        return
    with st.spinner("Analysing"):
        show_report(reader_study.analyze(study.results(early_look, by=by)))
