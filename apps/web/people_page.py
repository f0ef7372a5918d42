"""A coordinator invites, revokes and withdraws."""

import streamlit as st

from apps.web.parts import confirmed, plain, show_links
from reader_study.study import Host, Status, Study, Visitor


def people_section(site: Host, visitor: Visitor, study: Study, status: Status) -> None:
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
        if confirmed("I understand that they cannot come back", "Withdraw"):
            study.withdraw(name, reason, discard=discard, by=by)
            st.success(plain(f"{name} has withdrawn."))
