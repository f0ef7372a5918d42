"""The time and memory of `analyze`, from Python, as a command and in the browser.

Run `python -m benchmarks.statistics [python] [command] [browser]`. All studies are simulated.
"""

import json
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from tests.reader_study.simulated import Simulation, full_study

RUNS = 5
# In a process of its own, so that the peak is this call's. Imports are timed apart.
CALL = """
import json, sys, time
started = time.perf_counter()
import pandas
from reader_study import analyze
imports = time.perf_counter() - started
table = pandas.read_csv(sys.argv[1]) if sys.argv[2] == "DataFrame" else sys.argv[1]
started = time.perf_counter()
analyze(table).to_dict()
seconds = time.perf_counter() - started
peak = next(line for line in open("/proc/self/status") if line.startswith("VmHWM"))
print(json.dumps([seconds, int(peak.split()[1]) * 1024 / 1e6, imports]))
"""


def python_calls(folder: Path) -> None:
    print(
        "| 20 readers × 2 arms × | Input | Seconds | Peak MB | Imports, s |\n|---|---|---|---|---|"
    )
    for slides in (100, 1_000):
        for classes, clustered in ((2, False), (3, False), (3, True)):
            table = Simulation(readers=20, slides=slides, tiles=50, classes=classes).table()
            path = folder / "ratings.csv"
            (table if clustered else table.drop(columns="slide")).to_csv(path, index=False)
            name = f"{slides * 50:,} cases, {classes} classes" + f", {slides:,} slides" * clustered
            for given in ["CSV", "DataFrame"] if slides == 100 else ["CSV"]:
                command = [sys.executable, "-c", CALL, path, given]
                runs = [
                    json.loads(subprocess.check_output(command))
                    for _ in range(RUNS if slides == 100 else 1)
                ]
                seconds, peak, imports = map(median, zip(*runs, strict=True))
                print(
                    f"| {name} | {given} | {seconds:.2f} | {peak:.0f} | {imports:.2f} |", flush=True
                )


def commands(folder: Path) -> None:
    print("| Command, with every report | Seconds |\n|---|---|")
    program = Path(sys.executable).with_name("tiletrial")
    studies = {
        "6 × 2 × 800, 2 classes": Simulation(slides=20, tiles=40).table(),
        "6 × 2 × 800, 3 classes and every optional column": full_study(slides=20, tiles=40),
        "20 × 2 × 5,000, the same": full_study(readers=20, slides=100, tiles=50),
    }
    for name, table in studies.items():
        table.to_csv(folder / "study.csv", index=False)
        for verb in ["analyze", "power"] if name.endswith("column") else ["analyze"]:
            seconds = []
            for _ in range(RUNS):
                started = time.perf_counter()
                command = [program, verb, folder / "study.csv", "-o", folder / verb]
                subprocess.run(command, check=True, capture_output=True)
                seconds.append(time.perf_counter() - started)
            print(f"| `{verb}`, {name} | {median(seconds):.1f} |", flush=True)


def uploads(folder: Path) -> None:
    from playwright.sync_api import sync_playwright

    from tests.apps.web.driver import Server, sign_in
    from tests.reader_study.study.helpers import make_study

    print("| From upload to the report on screen | Seconds |\n|---|---|")
    make_study(folder)
    with Server(folder / "study") as server, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = sign_in(browser, server.coordinator_link)
        page.get_by_text("Analyse a file").click()
        for name, readers, slides in (("first", 6, 20), ("second", 6, 20), ("third", 20, 125)):
            path = folder / f"{name}.csv"
            full_study(readers=readers, slides=slides, tiles=40).to_csv(path, index=False)
            started = time.perf_counter()
            page.locator("input[type=file]").set_input_files(path)
            page.frame_locator("iframe[title=Report]").get_by_text(path.name).first.wait_for()
            seconds = time.perf_counter() - started
            print(f"| {readers} × 2 × {slides * 40:,}, the server's {name} | {seconds:.1f} |")
        browser.close()


if __name__ == "__main__":
    parts = {"python": python_calls, "command": commands, "browser": uploads}
    with tempfile.TemporaryDirectory() as scratch:
        for part in sys.argv[1:] or parts:
            parts[part](Path(scratch))
            print()
