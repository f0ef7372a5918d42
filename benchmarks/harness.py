"""What all benchmarks share: the data, two stopwatches, Markdown tables and the command line."""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

from playwright.sync_api import Browser, sync_playwright

from benchmarks.made_slides import write_jpeg_slide

TILETRIAL = Path(sys.executable).with_name("tiletrial")
# A small parent, since a child's peak memory starts at its parent's. The kernel reports the peak
# of the largest process, among the command and its workers.
_STOPWATCH = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(time.perf_counter() - start, usage.ru_utime, usage.ru_stime, usage.ru_maxrss / 1000)
"""


class Run(NamedTuple):
    """What a command cost, and the words that it printed."""

    seconds: float
    user_seconds: float
    system_seconds: float
    megabytes: float
    words: list[str]

    @property
    def cpu_seconds(self) -> float:
        return self.user_seconds + self.system_seconds


def data(name: str) -> Path:
    return Path(os.environ["TILETRIAL_TEST_DATA"], name)


def made_slide(scratch: Path, across: int, down: int) -> Path:
    """An Aperio JPEG slide of repeated real tissue; 14 by 12 copies make 1.04 gigapixels."""
    path = scratch / f"made-{across}x{down}.svs"
    if not path.exists():
        write_jpeg_slide(data("slides/CMU-1-Small-Region.svs"), path, across, down)
    return path


@contextmanager
def no_kept_features() -> Iterator[None]:
    """Or training would find the features of the run before."""
    with tempfile.TemporaryDirectory() as store, patch.dict(os.environ, TILETRIAL_FEATURES=store):
        yield


def run(*command: object, cwd: Path | None = None) -> Run:
    watched = [sys.executable, "-c", _STOPWATCH, *map(str, command)]
    with no_kept_features():
        done = subprocess.run(watched, capture_output=True, text=True, cwd=cwd)
    if done.returncode:
        sys.exit(done.stderr)
    *words, clock, user, system, peak = done.stdout.split()
    return Run(float(clock), float(user), float(system), float(peak), words)


def seconds(work: Callable[[], object], runs: int = 1) -> float:
    """The median time of a call."""
    times = []
    for _ in range(runs):
        with no_kept_features():
            start = time.perf_counter()
            work()
            times.append(time.perf_counter() - start)
    return statistics.median(times)


@contextmanager
def chromium() -> Iterator[Browser]:
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


def header(*titles: str) -> None:
    print()
    row(*titles)
    print("|---" * len(titles) + "|")


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def main(*parts: Callable[..., None]) -> None:
    """Run the parts that the command line names, or all. Each takes a folder that they share."""
    by_name = {part.__name__: part for part in parts}
    parser = argparse.ArgumentParser(description=sys.modules["__main__"].__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART[:CHOICE]", help=", ".join(by_name))
    parser.add_argument("--keep", type=Path, metavar="DIR", help="work here, and keep what is made")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        scratch = (arguments.keep or Path(temporary)).resolve()
        scratch.mkdir(exist_ok=True)
        for name, *choices in (part.split(":") for part in arguments.parts or by_name):
            by_name[name](scratch, *choices)
