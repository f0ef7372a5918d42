import signal
import sys
import zipfile

import httpx
import pytest

from tests.apps.web.driver import Server

# The command, holding an upload as the page for a new study does.
WITH_AN_UPLOAD = """
import signal, tempfile
from apps.cli import main
from reader_study.study.uploads import Unpacked
signal.signal(signal.SIGHUP, signal.SIG_DFL)  # even if the tests run under nohup
tempfile.tempdir = "."
upload = Unpacked(open("study.zip", "rb"))
main()
"""


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGHUP])
def test_a_server_that_is_told_to_stop_leaves_no_upload_behind(tmp_path, ending):
    with zipfile.ZipFile(tmp_path / "study.zip", "w") as archive:
        archive.writestr("cases.csv", "case,image\n")

    with Server(cwd=tmp_path, launcher=[sys.executable, "-c", WITH_AN_UPLOAD]) as server:
        assert httpx.get(f"{server.url}/join", timeout=60).is_success
        assert [*tmp_path.glob("tiletrial-upload-*/cases.csv")]
        server.process.send_signal(ending)
        assert server.process.wait(60) == 0
        assert server.errors == ""

    assert not [*tmp_path.glob("tiletrial-upload-*")]
