"""Create a study without a terminal."""

from typing import Any

import streamlit as st

from apps.web.parts import errors_shown, plain, show_links
from reader_study.study import (
    Host,
    Visitor,
    create_study,
    create_study_from_archive,
    tables_in_archive,
)
from reader_study.study.protocol import readers_from_lines

_DESIGNS = {
    "crossover": "Half the cases aided and half not; after the washout, the other way round",
    "sequential": "Rate, lock, see the model, rate again",
    "unaided-first": "All cases unaided; after the washout, all aided",
    "labelling": "Two people label; a third settles their disagreements",
}


def creation_page(site: Host, visitor: Visitor) -> None:
    st.title("New study", anchor=False)
    if created := st.session_state.get("created"):
        sentences, links = created
        for sentence in sentences:
            st.markdown(plain(sentence))
        show_links(links)
        st.button("I have copied them", on_click=st.session_state.pop, args=["created"])
        return
    design = st.radio("Design", list(_DESIGNS), captions=list(_DESIGNS.values()))
    tables = {"cases": "Case table"}
    if design != "labelling":
        tables["assistance"] = "The model's score table"

    # Only whoever started the server may have it read its own disk.
    on_server = visitor.is_operator and st.toggle("The files are already on the server")
    archive = None
    if not on_server:
        archive = st.file_uploader("A ZIP file of the tables and their images", type="zip")
    with errors_shown():
        found = tables_in_archive(archive) if archive else []
        with st.form("protocol"):
            protocol: dict[str, Any] = {"design": design}
            for column, (key, label) in zip(st.columns(len(tables)), tables.items(), strict=True):
                likely = sorted(found, key=lambda name: ("score" in name) == (key == "cases"))
                protocol[key] = (
                    column.text_input(label) if on_server else column.selectbox(label, likely)
                )
            protocol |= _settings(design)
            if not st.form_submit_button("Create the study", type="primary"):
                return
        if not all(protocol[key] for key in tables):
            st.error("Give the tables first.")
            return
        if not protocol["readers"].strip():
            st.error("Name the readers. None can be added later, so list spares too.")
            return

        protocol["readers"] = readers_from_lines(protocol["readers"])
        protocol = {key: value for key, value in protocol.items() if value not in (None, "")}
        folder, by = site.folder_for(protocol.get("title", "")), visitor.person.code
        with st.spinner("Copying the images"):
            if archive:
                study = create_study_from_archive(protocol, archive, folder, by=by)
            else:
                study = create_study(protocol, folder, by=by)
        site.add(study)
        links = study.access.links([], "coordinator", by=by) | study.access.links(by=by)
        sentences = [f"Created {folder.name}. {study.status().summary}.", *study.setup.weaknesses]
        # The form makes way, so that a second click cannot create a second study.
        st.session_state["created"] = sentences, links
        st.query_params["study"] = folder.name
    if "created" in st.session_state:
        st.rerun()


def _settings(design: str) -> dict[str, Any]:
    left, right = st.columns(2)
    settings: dict[str, Any] = {
        "title": left.text_input("Title", "Reader study"),
        "readers": left.text_area(
            "Readers, one on each line",
            placeholder="name; years in practice; board-certified (yes or no)",
        ),
        "instructions": left.text_area("Instructions for the readers"),
        "sample": right.number_input("Cases to draw", 2, value=None, placeholder="all"),
        "practice": right.number_input("Practice cases", 0),
    }
    if design == "labelling":
        settings["adjudicator"] = right.text_input("Adjudicator")
        classes = right.text_area("Classes, one on each line")
        settings["classes"] = [name for name in classes.splitlines() if name.strip()]
    else:
        if design != "sequential":
            settings["washout_days"] = right.number_input("Washout in days", 0, value=14)
        settings["repeats"] = right.number_input("Hidden repeats in each arm", 0)
        settings["primary_endpoint"] = right.text_input("Primary endpoint", placeholder="macro_auc")
        settings["model_never_met_these_patients"] = st.checkbox(
            "The model never met these patients (needed if its table has no seen column)"
        )
    settings["corrections"] = st.checkbox("Readers may correct their previous answer", True)
    settings["simulated"] = st.checkbox("The slides or the readers are simulated")
    return settings
