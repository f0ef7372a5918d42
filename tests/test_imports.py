"""Commands load only the libraries that they need."""

import re

import pytest

from tests.apps.web.driver import Server, sign_in

NETWORKS = {"keras", "openvino", "tensorflow"}


@pytest.fixture(autouse=True)
def trace_imports(monkeypatch):
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")


def imported(trace):
    names = set(re.findall(r"^import time:.*\| +(\w+)", trace, re.MULTILINE))
    assert "typer" in names
    return names


def test_help_loads_no_stage(tiletrial):
    done = tiletrial("--help")

    assert imported(done.stderr).isdisjoint({"numpy", "pandas", "pydantic", *NETWORKS})


@pytest.mark.parametrize("command", ["tile slides -o out", "analyze closed -o out"])
def test_tiling_and_analysis_load_no_network_library(tiletrial, workspace, command):
    done = tiletrial(*command.split())

    assert imported(done.stderr).isdisjoint(NETWORKS)


def test_serving_a_study_loads_no_network_library(workspace, chromium):
    with Server("closed") as server:
        sign_in(chromium, server.coordinator_link).get_by_text("r3").first.wait_for(
            state="attached"
        )

        assert imported(server.errors).isdisjoint(NETWORKS)
