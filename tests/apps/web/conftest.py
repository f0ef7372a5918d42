import pytest

from tests.apps.web.driver import follow, follow_to_the_room_alone, link_for, new_device, serving
from tests.reader_study.study.conftest import clock, new_study, postgres  # noqa: F401
from tests.reader_study.study.helpers import protocol, write_tables
from tests.reader_study.study.media.helpers import slide_protocol, write_slide_tables


@pytest.fixture(scope="module")
def site(request, tmp_path_factory):
    """One server for a module's tests, with the studies that it lists in `STUDIES`."""
    folder = tmp_path_factory.mktemp("site")
    write_tables(folder, size=256)
    listed = request.module.STUDIES.items()
    yield from serving(folder, {name: protocol(folder, **own) for name, own in listed})


@pytest.fixture(scope="module")
def slide_site(request, tmp_path_factory):
    """The same for the whole-slide studies in `SLIDE_STUDIES`."""
    folder = tmp_path_factory.mktemp("slide-site")
    write_slide_tables(folder)
    listed = request.module.SLIDE_STUDIES.items()
    yield from serving(folder, {name: slide_protocol(folder, **own) for name, own in listed})


@pytest.fixture
def visit(chromium):
    """Open a reader's link on a new device; no script may fail while the test runs.

    Ask for it `in_streamlit` where Streamlit's font, keys, connection or history can matter.
    """
    pages, errors = [], []

    def open_page(study, name, prepare=lambda page: None, in_streamlit=False, **device):
        page = new_device(chromium, **device)
        pages.append(page)
        page.on("pageerror", lambda error: errors.append(error))
        prepare(page)
        return (follow if in_streamlit else follow_to_the_room_alone)(page, link_for(study, name))

    yield open_page
    for page in pages:
        page.context.close()
    assert errors == []
