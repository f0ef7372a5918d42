"""Every command meets a full disk, Ctrl+C and damaged files with one message, and loses nothing."""

import json
import os
import re
import resource
import shutil
import subprocess
import time
from pathlib import Path

import pytest
from typer.testing import CliRunner

from apps.cli import app
from tests.processes import Terminal
from tiletrial_core.errors import InputError

GIGABYTE = 10**9
ORALCAM = "train marks -o out --recipe oralcam.toml --annotations marks/boxes.json"

# A command, and a file that it writes only when it has gone well.
WRITERS = {
    "tile slides -o out --size 32": "out/cases.csv",
    "embed slides -o out --model model": "out/a.h5",
    "train tiles -o out --recipe recipe.toml": "out/report.html",
    "train cohort -o out --sheet cohort.csv --folds 2": "out/report.html",
    "compare tiles -o out --recipe recipe.toml --seeds 2": "out/report.html",
    ORALCAM: "out/model.json",
    "ensemble model twin -o out": "out/ensemble.json",
    "predict model tiles -o out": "out/scores.csv",
    "predict model slides -o out": "out/scores.csv",
    "study create STUDY.toml -o out": "out/study.sqlite",
    "study backup closed -o out.zip": "out.zip",
    "study export closed -o out.csv": "out.csv",
    "analyze ratings.csv -o out": "out/tables.xlsx",
    "power ratings.csv --effect 0.1 -o out": "out/tables.xlsx",
    "export ratings.csv --positive scc -o out.imrmc": "out.imrmc",
}

# A file of the workspace, and a command that reads it.
READERS = {
    "slides/a.svs": "tile slides/a.svs -o out",
    "qupath/a.geojson": "tile slides -o out --annotations qupath/a.geojson",
    "slides.csv": "tile slides -o out --sheet slides.csv",
    "tiles/cases.csv": "train tiles/cases.csv -o out --recipe recipe.toml",
    "tiles/s0-scc-0.png": "train tiles -o out --recipe recipe.toml",
    "recipe.toml": "train tiles -o out --recipe recipe.toml",
    "model/model.json": "predict model tiles -o out",
    "model/weights.safetensors": "predict model tiles -o out",
    "STUDY.toml": "study create STUDY.toml -o out",
    "model/test_scores.csv": "study create STUDY.toml -o out",
    "closed/study.sqlite": "study status closed",
    "ratings.csv": "analyze ratings.csv -o out",
    "book.xlsx": "analyze book.xlsx -o out",
    "marks/boxes.json": ORALCAM,
    "cohort.csv": "train cohort -o out --sheet cohort.csv",
    "slide-model/weights.safetensors": "predict slide-model cohort -o out",
    "twin/folds.csv": "ensemble model twin -o out",
}


def limit(**amounts):
    return lambda: [resource.setrlimit(getattr(resource, k), (x, x)) for k, x in amounts.items()]


def is_whole(file):
    """Larger than the full disk would take, or else a card that parses."""
    return file.stat().st_size > 1000 or json.loads(file.read_text())


def inputs():
    """The size and time of every file that is no output and no database in use."""
    files = (file for file in Path().rglob("*") if file.is_file())
    return {
        file: (file.stat().st_size, file.stat().st_mtime_ns)
        for file in files
        if not file.parts[0].startswith("out") and "sqlite" not in file.name
    }


def interrupt(executable, command):
    """Press Ctrl+C as soon as the output is begun, and forget a run that was quicker."""
    with Terminal(executable, *command.split()) as terminal:
        while not Path("out").exists():
            assert terminal.process.poll() is None
            time.sleep(0.001)
        status = terminal.press_ctrl_c()

    assert "Traceback" not in terminal.printed
    if Path(WRITERS[command]).exists():
        assert is_whole(Path(WRITERS[command]))
        shutil.rmtree("out")
    else:
        assert status == 130


@pytest.mark.parametrize("command", WRITERS)
def test_after_ctrl_c_and_a_full_disk_the_same_command_works_and_calls_nobody(
    tiletrial, executable, tracer, workspace, command
):
    before = inputs()

    if "-o out." not in command:
        interrupt(executable, command)
    done = tiletrial(*command.split(), status=1, preexec_fn=limit(RLIMIT_FSIZE=1000))

    assert re.findall(r"(?im)^.*?error", done.stderr) == ["Error"], done.stderr
    assert not Path(WRITERS[command]).exists()
    subprocess.run([*tracer.command, executable, *command.split()], check=True)
    assert is_whole(Path(WRITERS[command]))
    assert inputs() == before
    assert tracer.outside_calls() == []


@pytest.mark.parametrize("size", [0, 11], ids=["empty", "truncated"])
@pytest.mark.parametrize("file", READERS)
def test_a_damaged_file_is_named(workspace, file, size):
    os.truncate(file, size)
    before = inputs()

    with pytest.raises(InputError, match=re.escape(Path(file).name)):
        CliRunner().invoke(app, READERS[file].split(), catch_exceptions=False)

    assert inputs() == before


@pytest.mark.parametrize("file", READERS)
def test_a_huge_file_is_named_within_caps_on_memory_and_time(tiletrial, workspace, file):
    os.truncate(file, 11)
    os.truncate(file, 20 * GIGABYTE)  # A sparse file: it takes no room.
    before = inputs()

    # In CPU time, which a busy machine does not stretch.
    caps = limit(RLIMIT_DATA=3 * GIGABYTE, RLIMIT_CPU=30)
    done = tiletrial(*READERS[file].split(), status=2, preexec_fn=caps)

    assert Path(file).name in done.stderr.partition("Error: ")[2]
    assert inputs() == before
