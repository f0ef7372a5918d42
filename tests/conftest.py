import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests.processes import Tracer

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=50,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    """The tests that cross packages take longest, so they start first and no core ends up idle."""
    items.sort(key=lambda item: item.path.parent != Path(__file__).parent)


def skip_or_fail_in_ci(reason):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


@pytest.fixture(scope="session", autouse=True)
def own_store_of_features(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TILETRIAL_FEATURES", str(tmp_path_factory.mktemp("features")))
        yield


@pytest.fixture(scope="session")
def shared_data():
    """The folder of real public data."""
    folder = os.environ.get("TILETRIAL_TEST_DATA")
    if not folder:
        skip_or_fail_in_ci("set TILETRIAL_TEST_DATA to the folder of real test data")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def program():
    """Find an outside program: without it a test skips, except in CI, where it fails."""

    def find(*names):
        for name in names:
            if path := shutil.which(name):
                return path
        return skip_or_fail_in_ci(f"{names[0]} is not on PATH")

    return find


@pytest.fixture
def tracer(program, tmp_path):
    return Tracer(program("strace"), tmp_path / "network-calls")


@pytest.fixture(scope="session")
def executable():
    return str(Path(sys.executable).with_name("tiletrial"))


@pytest.fixture(scope="session")
def tiletrial(executable):
    """Run the installed command and check its exit status."""

    def run(*arguments, status=0, **options):
        command = [executable, *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, text=True, **options)
        assert done.returncode == status, done.stdout + done.stderr
        assert "Traceback" not in done.stderr
        return done

    return run


@pytest.fixture(scope="module")
def chromium(program):
    from playwright.sync_api import sync_playwright

    # The shell opens a page in half the time.
    path = program("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path)
        yield browser
        browser.close()


@pytest.fixture(scope="session")
def pristine_workspace(tmp_path_factory):
    from tests.workspace import fill

    return fill(tmp_path_factory.mktemp("workspace"))


@pytest.fixture
def workspace(pristine_workspace, tmp_path, monkeypatch):
    """A fresh copy of tests/workspace.py's folder, as the working directory."""
    monkeypatch.chdir(shutil.copytree(pristine_workspace, tmp_path / "workspace"))
    return Path.cwd()
