"""The peer of `benchmarks.studies.reading_room`: a plain Streamlit page of sliders and a button.

It is given every advantage: no login, the save in a callback so that the script runs once, and
sliders that the benchmark never moves. Run by that benchmark, with a study's folder. A further
argument has it ask a choice, a grade, a number and a text in place of the sliders.
"""

import json
import sqlite3
import sys
from contextlib import closing
from itertools import groupby
from pathlib import Path

import streamlit as st

CLASSES = ("normal", "scc", "other")
GRADES = ("none", "mild", "moderate", "severe")


@st.cache_resource
def tiles(folder: str) -> list[Path]:
    with closing(sqlite3.connect(f"{folder}/plain.sqlite")) as database:
        database.execute("PRAGMA journal_mode = WAL")
        database.execute("CREATE TABLE ratings (position, answers)")
    # The same tile twice running would keep its address, and the stopwatch would never stop.
    paths = sorted(Path(folder, "images").glob("*.png"))
    return [next(same) for _, same in groupby(paths, lambda path: path.stat().st_size)]


def save(folder: str) -> None:
    answers = dict(st.session_state)
    row = [answers.pop("position"), json.dumps(answers)]
    with closing(sqlite3.connect(f"{folder}/plain.sqlite")) as database, database:
        database.execute("INSERT INTO ratings VALUES (?, ?)", row)
    st.session_state.position += 1


if __name__ == "__main__" and st.runtime.exists():
    study = sys.argv[1]
    st.image(tiles(study)[st.session_state.setdefault("position", 0)], output_format="PNG")
    if sys.argv[2:]:
        st.radio("diagnosis", [*CLASSES, "order IHC"], None, key="diagnosis", horizontal=True)
        st.radio("grade", GRADES, None, key="grade", horizontal=True)
        st.number_input("ki67", 0, 100, None, key="ki67")
        st.text_area("remarks", key="remarks")
    else:
        for name in CLASSES:
            st.slider(name, 0, 100, key=name)
    st.button("Save and go on", on_click=save, args=[study])
