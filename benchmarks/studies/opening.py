"""Open simulated studies of 10,000 to 1,000,000 ratings, here and in an earlier release.

Set TILETRIAL_EARLIER to a checkout of that release. Each release writes its own study, since
neither can open the other's as it stands. All figures are CPU seconds: the least of some runs.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from subprocess import PIPE, STDOUT

from benchmarks.harness import header, main, row
from tests.reader_study.study.helpers import write_tables

# Readers and cases, each read in both arms.
SIZES = {"10000": (10, 500), "100000": (20, 2_500), "1000000": (100, 5_000)}
HERE = Path(__file__).parents[2]

# Through the rooms, a million ratings would take as many commits. These entries are the same.
_WRITE = """
import json, random, sqlite3, sys
from hashlib import sha256
from reader_study.study import create_study

folder, readers = sys.argv[1], [f"r{n}" for n in range(int(sys.argv[2]))]
protocol = {"cases": "cases.csv", "assistance": "scores.csv", "readers": readers}
study = create_study(protocol | {"simulated": True, "washout_days": 0}, folder)
ticket, _ = study.room("r0").due()
study.room("r0").answer(ticket, dict.fromkeys(study.setup.classes, 50), 1)
database = sqlite3.connect(f"{folder}/study.sqlite")
number, time, first, action, detail, previous = database.execute(
    "SELECT * FROM audit_trail ORDER BY number DESC"
).fetchone()
model, draw = json.loads(detail), random.Random(0).randrange
for code in study.setup.readers:
    for place, step in enumerate(study.schedule.plan(code)):
        if (code, place) == (first, 0):
            continue
        given = {"case": step.case.code, "arm": step.arm, "step": place, "seconds": draw(9999) / 99}
        given["value"] = [float(draw(101)) for _ in study.setup.classes]
        number += 1
        fields = number, time, code, action, json.dumps({k: given.get(k, model[k]) for k in model})
        previous = sha256("\\n".join(map(str, (previous, *fields))).encode()).hexdigest()
        database.execute("INSERT INTO audit_trail VALUES (?,?,?,?,?,?)", (*fields, previous))
database.execute("UPDATE audit_head SET number = ?, hash = ?", (number, previous))
database.commit()
"""
_OPEN = """
import sys, time
from reader_study.study import open_study
start = time.process_time()
open_study(sys.argv[1]).status()
print("alone", time.process_time() - start)
"""
_COMMAND = "from apps.cli import main; main()"


def opening(scratch: Path, *sizes: str) -> None:
    releases = {"now": HERE}
    if earlier := os.environ.get("TILETRIAL_EARLIER"):
        releases["earlier"] = Path(earlier)
    header("Ratings", "What", *releases, *["now, on the earlier one's study"] * bool(earlier))
    for size in sizes or SIZES:
        (readers, cases), folder = SIZES[size], scratch / size
        if not folder.exists():
            write_tables(folder, cases, size=8)
            for name, release in releases.items():
                _seconds(release, folder, _WRITE, name, readers)
            if earlier:
                shutil.copytree(folder / "earlier", folder / "migrated")
        columns = [*releases.items(), *[("migrated", HERE)] * bool(earlier)]
        for what, script, words, runs in (
            ("`open_study` and `status()` alone", _OPEN, [], 3),
            ("`study status`, whole", _COMMAND, ["study", "status"], 3),
            ("`study invite`, whole", _COMMAND, ["study", "invite"], 3),
            ("`serve`, until it listens", _COMMAND, ["serve", "--port", "0"], 3),
            ("`study verify`, whole", _COMMAND, ["study", "verify"], 1),
        ):
            times = (
                min(
                    _seconds(release, folder, script, *words, study)
                    for _ in range(runs if readers * cases < 100_000 or release == HERE else 1)
                )
                for study, release in columns
            )
            row(f"{int(size):,}", what, *(f"{time:.2f}" for time in times))


def _seconds(release: Path, folder: Path, script: str, *words: object) -> float:
    """Of the whole process, unless it gives its own. A server is ended once it listens."""
    command, before = [sys.executable, "-uc", script, *map(str, words)], os.times()
    # Bytecode is kept, as in an installed package.
    paths = {"PYTHONPATH": str(release), "PYTHONPYCACHEPREFIX": str(folder.parent / "bytecode")}
    environment = os.environ | paths | {"PYTHONDONTWRITEBYTECODE": ""}
    process = subprocess.Popen(
        command, cwd=folder, env=environment, stdout=PIPE, stderr=STDOUT, text=True
    )
    with process:
        assert process.stdout
        line = ""
        for line in process.stdout:
            if line.startswith("alone"):
                return float(line.split()[-1])
            if line.startswith("Serving at"):
                process.kill()
    if process.returncode > 0:
        sys.exit(f"{words}: {line}")
    return sum(os.times()[2:4]) - sum(before[2:4])


if __name__ == "__main__":
    main(opening)
