import re
import subprocess
from contextlib import contextmanager
from pathlib import Path

import httpx
import pytest

from tests.apps.web.driver import RatingPage, Server, link_for, sign_in
from tests.processes import free_port
from tests.reader_study.study.helpers import make_study

HOSTING = Path(__file__).parents[3] / "docs" / "hosting.md"


@contextmanager
def documented_nginx(program, folder, port, path, upstream_port):
    block = re.search(r"```nginx\n(.*?)```", HOSTING.read_text(), re.DOTALL)[1]
    for theirs, ours in {
        ":8501": f":{upstream_port}",
        "listen 443": f"listen 127.0.0.1:{port}",
        "/etc/ssl/study": str(folder),
        "location /": f"location {path}/",
    }.items():
        assert theirs in block
        block = block.replace(theirs, ours)
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    scratch = "".join(f"{kind}_temp_path {kind};" for kind in kinds)
    (folder / "nginx.conf").write_text(
        "daemon off; master_process off; pid nginx.pid; error_log stderr info; events {}"
        f"http {{ access_log access.log; {scratch} {block} }}"
    )
    request = (
        "req -x509 -newkey rsa:2048 -nodes -subj /CN=test -keyout key.pem -out certificate.pem"
    )
    subprocess.run([program("openssl"), *request.split()], cwd=folder, check=True)
    command = [program("nginx"), "-p", folder, "-c", "nginx.conf", "-e", "stderr"]
    with subprocess.Popen(command) as nginx:
        try:
            yield
        finally:
            nginx.kill()


@pytest.mark.parametrize("path", ["", "/oral"])
def test_a_reader_rates_through_the_documented_https_proxy(
    program, chromium, tmp_path, path, capfd
):
    study, port = make_study(tmp_path), free_port()
    url = f"https://127.0.0.1:{port}{path}"
    server = Server(study.folder, "--public-url", url)
    server.port = free_port()
    with documented_nginx(program, tmp_path, port, path, server.port), server:
        link = link_for(study, "bob")
        assert link.startswith(f"{url}/join#")
        room = RatingPage(sign_in(chromium, link, ignore_https_errors=True))
        room.rate([1, 2, 3])
        ours = [c for c in room.page.context.cookies() if c["name"].startswith("tiletrial")]
        assert [(c["secure"], c["httpOnly"], c["path"]) for c in ours] == [
            (True, True, path or "/")
        ]
        assert room.page.url.rstrip("#") == f"{url}/"
        room.page.context.close()
        upload = httpx.post(f"{url}/join", content=b"x" * 50_000, verify=False, trust_env=False)
        assert upload.is_client_error
        assert server.errors == ""
    assert "temporary file" not in capfd.readouterr().err
    assert study.status().readers[1].done == 1
    log = (tmp_path / "access.log").read_text()
    assert "/api/room/answer" in log
    assert link.partition("#")[2] not in log
