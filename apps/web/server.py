"""Start the app."""

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import streamlit as st
from starlette.formparsers import MultiPartParser
from starlette.middleware import Middleware
from streamlit.web.bootstrap import load_config_options

from apps.web.gate import Gate
from apps.web.listening import address, listen, run, warn_of_plain_http
from apps.web.study.pages import show_page
from apps.web.study.routes import routes
from apps.web.study.sign_in import sign_in_routes
from classifiers.methods import kind_of
from reader_study.study import Host
from reader_study.study.access import DEFAULT_PORT
from tiletrial_core.errors import InputError
from tiletrial_core.files import PathLike

MAX_UPLOAD_MEGABYTES = 1000
# These outrank the user's own Streamlit settings, which were not written for patient data.
_STREAMLIT_SETTINGS: dict[str, Any] = {
    "browser.gatherUsageStats": False,
    "client.showErrorDetails": "none",
    "client.showErrorLinks": False,
    "client.toolbarMode": "minimal",
    "global.developmentMode": False,
    "logger.level": "error",
    "runner.postScriptGC": False,  # A full collection would stall every reader.
    "server.baseUrlPath": "",
    "server.enableAgentApi": False,
    "server.enableStaticServing": False,
    "server.fileWatcherType": "none",
    "server.headless": True,
    "server.maxUploadSize": MAX_UPLOAD_MEGABYTES,
    "theme.base": "light",
    "theme.primaryColor": "#1f5fa8",
}


def announce(host: Host) -> None:
    print(f"Serving at {host.public_url}. Stop with Ctrl+C.")
    print(f"Your own link, until then: {host.operator_link}")
    if host.studies:
        print("Readers' links are on its People page, or come from `tiletrial study invite`.")
    warn_of_plain_http(host.public_url)
    sys.stdout.flush()


def serve(
    folder: PathLike | None = None,
    *,
    host: str = "127.0.0.1",
    port: int = DEFAULT_PORT,
    public_url: str | None = None,
    store: PathLike | None = None,
    data: PathLike | None = None,
    on_ready: Callable[[Host], None] = announce,
) -> None:
    """Serve a study, or with no folder the pages for uploads and new studies, until Ctrl+C.

    `on_ready` is called once the port is open; port 0 takes any free one. The folder of a
    self-examination model goes to `serve_self_exam` instead, and that of a model for
    photographs gets the clinician's page alone. Coordinators may create studies from the tables
    and slides in `data`.
    """
    kind = kind_of(folder) if folder else None
    if folder and kind and kind.page == "phone":
        serve_self_exam(folder, host=host, port=port, public_url=public_url, store=store)
        return
    if store:
        raise InputError("--store is for the phone page, so give a model of the oralcam recipe.")
    only_page = None
    if folder and kind:
        from apps.web.photos.page import photo_page
        from classifiers.photos.consultation import PhotoModel

        only_page, folder = partial(photo_page, PhotoModel(folder)), None
    with listen(host, port) as listener:
        url = address(host, listener, public_url)
        site = Host(Path(folder) if folder else None, url, Path(data) if data else None)
        _configure(url)
        app = st.App(
            partial(show_page, site, only_page),
            routes=[*sign_in_routes(site), *routes(site)],
            middleware=[Middleware(Gate, site)],
        )
        on_ready(site)
        site.check_trails()
        run(app, listener)


def serve_self_exam(
    model: PathLike,
    *,
    host: str = "127.0.0.1",
    port: int = DEFAULT_PORT,
    public_url: str | None = None,
    store: PathLike | None = None,
) -> None:
    """Serve the phone page for a model of the `oralcam` recipe, to anyone, until Ctrl+C.

    With a `store` folder, people can agree to have their photographs and answers kept there.
    """
    from apps.web.self_exam.site import self_exam_app
    from classifiers.photos.oralcam.examination import SelfExamination

    with listen(host, port) as listener:
        url = address(host, listener, public_url)
        _configure(url)
        app = self_exam_app(SelfExamination(model, store), url)
        print(f"Serving the self-examination at {url} with no sign-in. Stop with Ctrl+C.")
        print(f"Kept in {store} if a person agrees." if store else "Nothing is stored.")
        warn_of_plain_http(url)
        sys.stdout.flush()
        run(app, listener)


def _configure(url: str) -> None:
    # Starlette would move an upload of over 1 MB to a temporary file. 0 keeps it in memory.
    MultiPartParser.spool_max_size = 0
    # For an origin that it does not know, Streamlit would look up this machine's address
    # online. The gate lets none through but the page's own and this one.
    load_config_options(_STREAMLIT_SETTINGS | {"server.corsAllowedOrigins": [url]})
