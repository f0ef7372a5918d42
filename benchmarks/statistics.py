"""The time and memory of `analyze`, from Python, as a command and in the browser.

All studies are simulated.
"""

import sys
import time
from pathlib import Path
from statistics import median

from benchmarks.harness import TILETRIAL, chromium, header, main, row, run
from tests.apps.web.driver import Server, sign_in
from tests.reader_study.simulated import Simulation, full_study
from tests.reader_study.study.helpers import make_study

RUNS = 5
# In a process of its own, so that the peak is this call's. Imports are timed apart.
CALL = """
import sys, time
started = time.perf_counter()
import pandas
from reader_study import analyze
imports = time.perf_counter() - started
table = pandas.read_csv(sys.argv[1]) if sys.argv[2] == "DataFrame" else sys.argv[1]
started = time.perf_counter()
analyze(table).to_dict()
print(time.perf_counter() - started, imports)
"""


def python_calls(folder: Path) -> None:
    header("20 readers × 2 arms ×", "Input", "Seconds", "Peak MB", "Imports, s")
    for slides in (100, 1_000):
        for classes, clustered in ((2, False), (3, False), (3, True)):
            table = Simulation(readers=20, slides=slides, tiles=50, classes=classes).table()
            path = folder / "ratings.csv"
            (table if clustered else table.drop(columns="slide")).to_csv(path, index=False)
            name = f"{slides * 50:,} cases, {classes} classes" + f", {slides:,} slides" * clustered
            for given in ["CSV", "DataFrame"] if slides == 100 else ["CSV"]:
                command = [sys.executable, "-c", CALL, path, given]
                runs = [run(*command) for _ in range(RUNS if slides == 100 else 1)]
                call, imports = (median(float(each.words[at]) for each in runs) for at in (0, 1))
                row(name, given, f"{call:.2f}", f"{runs[-1].megabytes:.0f}", f"{imports:.2f}")


def commands(folder: Path) -> None:
    header("Command, with every report", "Seconds")
    studies = {
        "6 × 2 × 800, 2 classes": Simulation(slides=20, tiles=40).table(),
        "6 × 2 × 800, 3 classes and every optional column": full_study(slides=20, tiles=40),
        "20 × 2 × 5,000, the same": full_study(readers=20, slides=100, tiles=50),
    }
    for name, table in studies.items():
        table.to_csv(folder / "study.csv", index=False)
        for verb in ["analyze", "power"] if name.endswith("column") else ["analyze"]:
            command = TILETRIAL, verb, folder / "study.csv", "-o", folder / verb
            row(f"`{verb}`, {name}", f"{median(run(*command).seconds for _ in range(RUNS)):.1f}")


def uploads(folder: Path) -> None:
    header("From upload to the report on screen", "Seconds")
    make_study(folder)
    with Server(folder / "study") as server, chromium() as browser:
        page = sign_in(browser, server.coordinator_link)
        page.get_by_text("Analyse a file").click()
        for name, readers, slides in (("first", 6, 20), ("second", 6, 20), ("third", 20, 125)):
            path = folder / f"{name}.csv"
            full_study(readers=readers, slides=slides, tiles=40).to_csv(path, index=False)
            started = time.perf_counter()
            page.locator("input[type=file]").set_input_files(path)
            page.frame_locator("iframe[title=Report]").get_by_text(path.name).first.wait_for()
            taken = time.perf_counter() - started
            row(f"{readers} × 2 × {slides * 40:,}, the server's {name}", f"{taken:.1f}")


if __name__ == "__main__":
    main(python_calls, commands, uploads)
