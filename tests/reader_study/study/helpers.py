"""Small synthetic studies."""

import os
import shutil
import tempfile
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from reader_study.study import create_study

CLASSES = ["normal", "scc", "other"]
NOBODY = 65_534
DAY = 86_400
# Every private name holds this, so that one search finds any leak.
SECRET = "SECRET"

GRADES = ["none", "mild", "moderate", "severe"]
# One of each type. `write_answers` adds their truth and advice to the tables.
QUESTIONS = [
    {
        "name": "diagnosis",
        "type": "choice",
        "options": CLASSES,
        "defer": ["order IHC"],
        "advice": "diagnosis",
    },
    {
        "name": "grade",
        "type": "grade",
        "text": "Grade of dysplasia",
        "options": GRADES,
        "when": {"question": "diagnosis", "answers": ["scc", "other"]},
        "otherwise": "none",
    },
    {"name": "ki67", "type": "number", "unit": "%", "min": 0, "max": 100, "step": 1, "cutoff": 20},
    {
        "name": "invasion",
        "type": "confidence",
        "options": ["absent", "present"],
        "advice": "p_invasion",
    },
    {"name": "remarks", "type": "text"},
]


class Clock:
    """Ticks a second at each look, and jumps when told."""

    def __init__(self):
        self.now = 1_800_000_000.0

    def __call__(self):
        self.now += 1
        return self.now


def write_tables(folder, count=12, size=16, classes=CLASSES):
    """Write cases.csv, scores.csv and their images; return both tables."""
    random = np.random.default_rng(count)
    (folder / "tiles").mkdir(parents=True, exist_ok=True)
    names = [f"{SECRET}-case-{number}" for number in range(count)]
    for name in names:
        pixels = random.integers(0, 256, (size, size, 3), np.uint8)
        Image.fromarray(pixels).save(folder / "tiles" / f"{name}.png")
    cases = pd.DataFrame(
        {
            "case": names,
            "image": [f"tiles/{name}.png" for name in names],
            "label": [classes[number % len(classes)] for number in range(count)],
            "slide": [f"{SECRET}-slide-{number % 4}" for number in range(count)],
            "patient": [f"{SECRET}-patient-{number % 4}" for number in range(count)],
            "mpp": 0.5,
        }
    )
    probabilities = random.dirichlet(np.ones(len(classes)), count)
    scores = pd.DataFrame(probabilities, columns=[f"score_{name}" for name in classes]).assign(
        case=names, reader=f"{SECRET}-model", kind="model", seen=False, explanation=cases["image"]
    )
    cases.to_csv(folder / "cases.csv", index=False)
    scores.to_csv(folder / "scores.csv", index=False)
    return cases, scores


def write_answers(folder):
    """Add the truth and advice of `QUESTIONS` to cases.csv and scores.csv, of tiles or slides."""
    cases, scores = (pd.read_csv(folder / name) for name in ("cases.csv", "scores.csv"))
    numbers = {name: number for number, name in enumerate(cases["case"].unique())}
    own, advised = (table["case"].map(numbers) for table in (cases, scores))
    cases["grade"] = own.map(lambda n: GRADES[1 + n // 3 % 3]).where(cases["label"] != "normal")
    cases["ki67"], cases["invasion"] = own * 7 % 90, own.map(lambda n: ["absent", "present"][n % 2])
    cases.to_csv(folder / "cases.csv", index=False)
    scores["diagnosis"] = advised.map(lambda n: CLASSES[n % 3])
    scores["grade"] = advised.map(lambda n: GRADES[n % 4])
    scores["ki67"], scores["p_invasion"] = advised * 7 % 90 + 2.5, 0.25 + advised % 2 / 2
    scores.to_csv(folder / "scores.csv", index=False)


def make_asking_study(folder, count=12, options=None, **settings):
    """`make_study` with `QUESTIONS`, of which the grade is primary."""
    if not (folder / "cases.csv").exists():
        write_tables(folder, count)
        write_answers(folder)
    usual = {"questions": QUESTIONS, "primary_question": "grade"}
    return make_study(folder, options=options, **usual | settings)


def protocol(folder, **settings):
    usual = {"cases": str(folder / "cases.csv"), "readers": ["ann", "bob"]}
    if settings.get("design") == "labelling":
        return usual | {"classes": CLASSES, "adjudicator": "cyd"} | settings
    return usual | {"assistance": str(folder / "scores.csv")} | settings


def make_study(folder, count=12, size=16, options=None, **settings):
    """A study in `folder`/study, from tables written there unless they already are."""
    if not (folder / "cases.csv").exists():
        write_tables(folder, count, size)
    return create_study(protocol(folder, **settings), folder / "study", **options or {})


def scores(first=10, second=20, third=30):
    return dict(zip(CLASSES, (first, second, third), strict=True))


def beside(item, key):
    return {name: own[key] for name, own in item["questions"].items() if own[key] is not None}


def read(room, limit=None):
    """Answer what is due, and return the steps answered. Each answer favours the truth."""
    steps = []
    while len(steps) != limit and (due := room.due()):
        ticket, step = due
        answer = {
            name: 35 * (name == step.case.label) + (len(steps) * (7 + 6 * place)) % 60
            for place, name in enumerate(CLASSES)
        }
        room.answer(ticket, answer, seconds=2)
        steps.append(step)
    return steps


@contextmanager
def read_only_copy(folder, *left_out):
    """Yields the copy and a writable folder. Root may write anywhere, so it steps down."""
    with tempfile.TemporaryDirectory() as scratch:
        ignored = shutil.ignore_patterns(*left_out)
        copy = shutil.copytree(folder, Path(scratch, "study"), ignore=ignored)
        for path in (copy, *copy.rglob("*")):
            path.chmod(0o555)
        Path(scratch).chmod(0o777)
        user = os.geteuid()
        os.seteuid(user or NOBODY)
        try:
            yield copy, Path(scratch)
        finally:
            os.seteuid(user)


def tamper(study, *statements):
    with study.trail.engine.begin() as connection:
        for table in ("setup", "audit_trail"):
            place = f" ON {table}" if connection.dialect.name == "postgresql" else ""
            for verb in ("update", "delete"):
                connection.exec_driver_sql(f"DROP TRIGGER {table}_no_{verb}{place}")
        for statement in statements:
            connection.exec_driver_sql(statement)
