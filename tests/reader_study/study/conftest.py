import itertools
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from tests.processes import free_port
from tests.reader_study.study.helpers import Clock, make_study


@pytest.fixture(scope="session")
def postgres(program):
    """A real server on the loopback. Each call gives the URL of a new, empty schema."""
    import psycopg

    initdb, pg_ctl, port = program("initdb"), program("pg_ctl"), free_port()
    user = "postgres" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root.
    with tempfile.TemporaryDirectory() as scratch:
        if user:
            shutil.chown(scratch, user)

        def run(*command):
            data = Path(scratch, "data")
            subprocess.run(
                [*command, "-D", data], user=user, cwd=scratch, check=True, capture_output=True
            )

        run(initdb, "-U", "tiletrial", "-A", "trust", "-E", "UTF8", "--no-sync")
        run(pg_ctl, "start", "-l", "log", "-o", f"-h 127.0.0.1 -p {port} -k {scratch}")
        server, numbers = f"postgresql://tiletrial@127.0.0.1:{port}/postgres", itertools.count()

        def new_database():
            name = f"study{next(numbers)}"
            with psycopg.connect(server) as connection:
                connection.execute(f"CREATE SCHEMA {name}")
            return f"{server}?options=-csearch_path={name}"

        yield new_database
        run(pg_ctl, "stop", "-m", "immediate")


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture(params=["sqlite", "postgresql"])
def new_study(request, tmp_path, clock):
    """`make_study` on each database, so that whatever uses it is tested on both."""
    url = request.getfixturevalue("postgres")() if request.param == "postgresql" else None
    studies = []

    def make(**settings):
        options = {"database_url": url, "clock": clock}
        studies.append(make_study(tmp_path, options=options, **settings))
        return studies[-1]

    yield make
    for study in studies:
        study.trail.engine.dispose()
