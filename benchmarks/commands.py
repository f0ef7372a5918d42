"""Time `--help`, the demo and the study commands, from starting the process to its end."""

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from reader_study import create_study
from reader_study.simulated_readers import simulate_readers
from tests.reader_study.study.helpers import write_tables

TILETRIAL = Path(sys.executable).with_name("tiletrial")
PROTOCOL = """\
cases = "cases.csv"
assistance = "scores.csv"
readers = ["r1", "r2"]
design = "sequential"
simulated = true
"""
STUDY_COMMANDS = (
    "study create STUDY.toml -o another",
    "study invite study",
    "study status study",
    "study close study",
    "study verify study",
    "study export study -o ratings.csv",
    "study backup study -o backup.zip",
    "analyze study -o report",
    "export study -o ratings.imrmc --positive scc",
)


def seconds(command: str, folder: Path) -> float:
    started = time.perf_counter()
    subprocess.run([TILETRIAL, *command.split()], cwd=folder, check=True, capture_output=True)
    return time.perf_counter() - started


def start(scratch: Path) -> None:
    print("| Command | Seconds, median of 9 |\n|---|--:|")
    for command in ("--help", "tile --help"):
        median = statistics.median(seconds(command, scratch) for _ in range(9))
        print(f"| `{command}` | {median:.2f} |")


def demo(scratch: Path) -> None:
    print("| Command | Seconds |\n|---|--:|")
    print(f"| `demo --no-serve` | {seconds('demo --no-serve', scratch):.0f} |")


def studies(scratch: Path) -> None:
    columns = []
    for cases in (800, 8000):
        folder = scratch / str(cases)
        write_tables(folder, cases, size=64)
        (folder / "STUDY.toml").write_text(PROTOCOL)
        simulate_readers(create_study(folder / "STUDY.toml", folder / "study"))
        columns.append([seconds(command, folder) for command in STUDY_COMMANDS])
    print("| Command | 800 cases | 8,000 cases |\n|---|--:|--:|")
    for command, small, large in zip(STUDY_COMMANDS, *columns, strict=True):
        print(f"| `{command}` | {small:.1f} s | {large:.1f} s |")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (start, demo, studies)}
    for name in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory() as scratch:
            parts[name](Path(scratch))
        print()
