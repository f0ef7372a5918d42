"""The Streamlit script: which pages a visitor gets."""

from collections.abc import Callable
from functools import cache

import streamlit as st

from apps.web.routes import ASSETS, SIGNED_OUT
from reader_study.study import Host, Visitor

Page = Callable[[Host, Visitor], None]

_SIGN_OUT = """<form method="post" action="leave"><button style="padding: 0.25rem 0.75rem;
border: 1px solid #dcdfe4; border-radius: 0.5rem; background: #fff">Sign out</button></form>"""


def show_page(site: Host, only_page: Callable[[], None] | None = None) -> None:
    st.set_page_config(page_title="tiletrial", layout="wide")
    # Asked again on every run, since a websocket can outlive its invitation.
    visitor = site.identify(st.context.cookies.get(site.cookie_name, ""))
    if visitor is None:
        st.info(SIGNED_OUT)
    elif only_page:
        only_page()
    elif visitor.reads:
        st.html(ASSETS / "around-room.css")
        _reading_room()(key="room")
    else:
        pages = _staff_pages(visitor)
        name = st.sidebar.radio("Page", list(pages), label_visibility="collapsed", key="page")
        st.sidebar.text(f"{visitor.person.name}, {visitor.person.role}")
        st.sidebar.html(_SIGN_OUT)
        pages[name](site, visitor)


@cache
def _reading_room() -> Callable[..., object]:
    """The component talks to our routes, so that no rating waits for a run of this script."""
    return st.components.v2.component(
        "reading_room",
        html=(ASSETS / "room.html").read_text(encoding="utf-8"),
        css=(ASSETS / "room.css").read_text(encoding="utf-8"),
        js="""
        export default function ({ parentElement }) {
          import(new URL("assets/room.js", document.baseURI)).then((m) => m.mount(parentElement));
        }
        """,
    )


def _staff_pages(visitor: Visitor) -> dict[str, Page]:
    # Imported here because they bring pandas, which no reader needs.
    from apps.web.analysis_page import upload_page
    from apps.web.creation_page import creation_page
    from apps.web.study_page import study_page

    pages: dict[str, Page] = {"Study": study_page} if visitor.studies else {}
    pages["Analyse a file"] = lambda site, visitor: upload_page()
    if visitor.coordinates:
        pages["New study"] = creation_page
    return pages
