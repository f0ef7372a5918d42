"""Create a study without a terminal: a draft, its review, and one commit."""

from functools import partial
from pathlib import Path

import streamlit as st

from apps.web.parts import PREVIEW, confirmed, errors_shown, plain, show_links
from apps.web.study.form_fields import DESIGNS, Field, choice, kept
from apps.web.study.protocol_form import settings, show_settings
from reader_study.study import Draft, Host, Protocol, Study, Visitor
from reader_study.study.draft import Drafting
from reader_study.study.host import CREATED_STUDIES
from reader_study.study.media.job import Watcher
from reader_study.study.session_state import SessionState, Upload
from reader_study.study.uploads import ServerFolder, Unpacked
from tiletrial_core.errors import InputError
from tiletrial_core.settings import validated

_DESIGN = Field(
    "Design", choice(partial(st.radio, captions=[*DESIGNS.values()]), [*DESIGNS]), "crossover"
)
_ON_SERVER = Field("The files are already on the server", st.toggle, False)
_TABLES = {"cases": "Case table", "assistance": "The model's score table"}
_NO_TABLE = {
    "cases": "None: every image or slide in the folder",
    "assistance": "None: each question says where its advice is",
}
_SECONDS_BETWEEN_UPDATES = 0.3
_COLUMNS = {
    "cases": "A row for each case. Columns: `case` (its name), `image` (its file, as a path from "
    "the table) and `label` (the truth, which a labelling study can do without). Add `patient` or "
    "`slide` if cases share them, and `mpp` for a scale bar. An `image` can be a whole slide, and "
    "several rows of one case make a tray. With questions, each one's truth has its own column.",
    "assistance": "A row for each case. Columns: `case`, and `score_` with each class's name, as "
    "in `score_normal` and `score_scc`. Add `explanation` (a file) for the heat map of a tile, "
    "or `overlay` for that of a slide. With questions, add `advice_` and each one's name, as in "
    "`advice_grade`.",
}


def creation_page(site: Host, visitor: Visitor) -> None:
    st.title("New study", anchor=False)
    with (state := visitor.state).lock:
        if state.take_draft() and state.refusal:
            st.toast("The study cannot be made as it is. The top of this page says why.")
        if state.created and state.created[0].exists:
            _created(state, *state.created)
        elif state.draft:
            _review(site, visitor, state.draft)
        elif not state.drafting:
            _form(site, visitor)
        drafting = state.drafting
    if drafting:
        _progress(state, drafting)


def _form(site: Host, visitor: Visitor) -> None:
    """Not an st.form, which sends nothing until the end, and then on Enter in any field."""
    state = visitor.state
    with st.container():
        if state.refusal:
            st.error(plain(state.refusal))
    design = str(kept(state.typed, "design", _DESIGN))
    # Whoever started the server may have it read its whole disk, and decides what others may.
    may_use_server = visitor.is_operator or site.data_folder
    on_server = bool(may_use_server and kept(state.typed, "on_server", _ON_SERVER))
    files: ServerFolder | Unpacked | None = None
    with st.container(), errors_shown():
        files = _server_folder(site, visitor) if on_server else _upload(state)
    by_path = on_server and visitor.is_operator and not str(state.typed["folder"]).strip()
    found = files.tables if files and not by_path else []
    names = ["cases"] if design == "labelling" else list(_TABLES)
    tables = {}
    for column, name in zip(st.columns(2), names, strict=False):
        with column:
            folder = [str(files.folder)] if isinstance(files, ServerFolder) else []
            own = folder if name == "cases" else [""] * bool(found)
            tables[name] = _path(state, name) if by_path else _table(state, name, found, own)
            st.caption(_COLUMNS[name])
    show_settings(state.typed, design)
    if not st.button("Review the study", type="primary"):
        return
    with errors_shown():
        if not (files and tables["cases"]):
            raise InputError("Give the tables first.")
        protocol = settings(state.typed, design) | {name: at for name, at in tables.items() if at}
        state.drop_draft()
        if isinstance(files, ServerFolder):
            state.server_folders.append(files)
        state.drafting = Drafting(partial(_draft, files, protocol, visitor))
        st.rerun()


def _draft(
    files: ServerFolder | Unpacked, protocol: dict[str, object], visitor: Visitor, watcher: Watcher
) -> Draft:
    _refuse_own_name(visitor, validated(Protocol, protocol, "The protocol"))
    return files.draft(protocol, watcher)


def _progress(state: SessionState, drafting: Drafting) -> None:
    bar = st.progress(drafting.share, drafting.step)
    st.caption("This goes on if you close the page. Slides that are copied are not copied again.")
    if st.button("Stop"):
        with st.spinner("Stopping"), state.lock:
            state.drop_draft()
    while not drafting.wait(_SECONDS_BETWEEN_UPDATES):
        bar.progress(drafting.share, f"{drafting.step}: {drafting.share:.0%}")
    st.rerun()


def _server_folder(site: Host, visitor: Visitor) -> ServerFolder:
    if visitor.is_operator:
        root, hint = None, "or leave it empty, and give the paths of the tables"
    else:
        root, hint = site.data_folder, f"within {site.data_folder}; empty for that folder itself"
    field = Field("Folder on the server", partial(st.text_input, placeholder=hint))
    name = str(kept(visitor.state.typed, "folder", field)).strip()
    return ServerFolder(name, root, site.home / CREATED_STUDIES, visitor.person.name)


def _upload(state: SessionState) -> Unpacked | None:
    label = "A ZIP file of the tables and their images"
    file = st.file_uploader(label, type="zip", on_change=state.drop_upload)
    if file and not (state.upload and state.upload.identifier == file.file_id):
        state.drop_upload()
        with st.spinner("Unpacking"):
            state.upload = Upload(file.file_id, file.name, Unpacked(file))
    if state.upload and not file:  # The uploader comes back empty after a reload or a review.
        st.text(f"Using {state.upload.name}, unless you upload another.")
    if state.upload and not state.upload.files.tables:
        st.warning("The ZIP file holds no table. Add one as a .csv, .tsv or .xlsx file.")
    return state.upload.files if state.upload else None


def _path(state: SessionState, name: str) -> str:
    return str(kept(state.typed, f"{name} path", Field(_TABLES[name], st.text_input))).strip()


def _table(state: SessionState, name: str, found: list[str], none: list[str]) -> str:
    """`none` stands in for no table: a folder of images or slides, or for the scores nothing."""
    likely = sorted(found, key=lambda path: ("score" in Path(path).name) == (name == "cases"))
    likely += none
    box = partial(st.selectbox, format_func=lambda x: _NO_TABLE[name] if x in none else x)
    field = Field(_TABLES[name], choice(box, likely), next(iter(likely), None))
    return str(kept(state.typed, f"{name} among {hash(tuple(likely))}", field) or "")


def _refuse_own_name(visitor: Visitor, protocol: Protocol) -> None:
    name = visitor.person.name
    readers = (reader.name.casefold() for reader in protocol.everyone)
    if not visitor.is_operator and name.casefold() in readers:
        raise InputError(
            f"You coordinate as {name!r}, so no reader can have that name. To read as well, "
            f"list yourself as '{name} (reader)'."
        )


def _review(site: Host, visitor: Visitor, draft: Draft) -> None:
    # Keys hold the draft, so that a click in an outdated tab cannot commit a later one unseen.
    protocol, key = draft.setup.protocol, draft.setup.study_id
    st.subheader(plain(protocol.title), anchor=False)
    st.caption("Nothing is created yet. Check what would be frozen.")
    tables = " and ".join(filter(None, (protocol.cases, protocol.assistance)))
    st.markdown("\n".join(f"- {plain(line)}" for line in [f"From {tables}.", *draft.review()]))
    for weakness in draft.setup.weaknesses:
        st.warning(plain(weakness))
    buttons = st.container(horizontal=True)
    if buttons.button("Change something", key=f"change-{key}"):
        visitor.state.drop_draft()
        st.rerun()
    buttons.link_button("Preview as a reader", f"{site.public_url}/?{PREVIEW}={key}")
    st.caption(
        "The preview opens in a new tab and keeps no answer. It shows the real cases, so the "
        "readers should not see it."
    )
    with errors_shown(), st.form(f"commit-{key}"):
        if confirmed("The design and its endpoints cannot be changed", "Create the study", True):
            with st.spinner("Copying the images"):
                site.commit(visitor)
            st.rerun()


def _created(state: SessionState, study: Study, links: dict[str, str]) -> None:
    st.session_state["study"] = st.query_params["study"] = study.folder.name
    st.markdown(plain(f"Created {study.folder.name}. {study.status().summary}."))
    show_links(links)
    if st.button("I have copied them"):
        state.created = None
        st.rerun()
