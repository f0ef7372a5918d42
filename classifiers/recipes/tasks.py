"""Tasks: mappings of the labels in a case table onto fewer classes."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from tiletrial_core.errors import InputError
from tiletrial_core.names import name_key

if TYPE_CHECKING:  # The server reads recipes, and starts without pandas.
    import pandas as pd

Task = Mapping[str, Sequence[str]]

# The four labels of the photo-triage paper, by number and by their usual names.
_NORMAL = ("1", "normal", "normal mucosa", "healthy")
_BENIGN = ("2", "benign", "benign lesion", "clearly benign")
_MIMIC = ("3", "mimic", "mimic-cancer", "cancer mimic", "mimicking cancer")
_CANCER = ("4", "cancer", "oscc", "scc", "malignant", "oral cancer")

TASKS: dict[str, Task] = {
    "cancer": {"cancer": _CANCER, "not cancer": _NORMAL + _BENIGN + _MIMIC},
    "suspicious": {"suspicious": _MIMIC + _CANCER, "not suspicious": _NORMAL + _BENIGN},
}


def with_task_labels(cases: "pd.DataFrame", task: Task, table: str | None = None) -> "pd.DataFrame":
    """The cases with the task's classes as labels, and their own under `original_label`.

    A label that the task does not know is an error in a named `table`, and otherwise stays.
    """
    if not task:
        return cases
    class_of = {name_key(label): name for name, labels in task.items() for label in (name, *labels)}
    labels = cases["label"].map(lambda label: class_of.get(name_key(label), label))
    if table and len(unknown := labels[~labels.isin([*task, ""])]):
        known = "; ".join(f"{name}: {', '.join(labels)}" for name, labels in task.items())
        raise InputError(
            f"{table}: case {cases['case'][unknown.index[0]]!r} has the label "
            f"{unknown.iloc[0]!r}, which the task does not map ({known}). Rename it, or list "
            "your labels under [task] in a recipe."
        )
    return cases.assign(label=labels, original_label=cases.get("original_label", cases["label"]))
