"""Every key of a protocol as a field."""

import re
from functools import partial

import streamlit as st

from apps.web.study.form_fields import (
    LABELLING,
    TRIALS,
    Field,
    choice,
    filled,
    kept,
    line,
    lines,
    names,
    number,
    one_of,
)
from apps.web.study.question_form import question_settings, show_questions
from reader_study.study.design.protocol import MAX_NAME, readers_from_lines
from reader_study.study.session_state import Typed
from tiletrial_core.errors import InputError
from tiletrial_core.names import name_key

_FURTHER_KEY = re.compile(r"[;\t] *([^;\t=]+?) *= *([^;\t]*)")


def _readers(text: str) -> list[dict[str, str]]:
    readers = []
    for person in text.splitlines():
        further = {key: value.strip() for key, value in _FURTHER_KEY.findall(person)}
        usual = _FURTHER_KEY.sub("", person) + ";" * bool(further)
        readers += [reader | further for reader in readers_from_lines(usual)]
    return readers


def _adjudicator(text: str) -> dict[str, str]:
    if len(people := _readers(text)) != 1:
        raise InputError(f"Adjudicator: name one person, not {text!r}.")
    return people[0]


def _sample(text: str) -> str | dict[str, str]:
    if "=" not in text:
        return text
    pairs = (part.rpartition("=") for part in names(text))
    return {name.strip(): count.strip() for name, _, count in pairs}


def _co_primary(text: str) -> dict[str, float | str]:
    parts = (part.partition("=") for part in re.split(r"[;\n]|,(?!\d)", text) if part.strip())
    return {name.strip(): number(margin) or 0 for name, _, margin in parts}


_count = partial(st.number_input, min_value=0, step=1)
_scale = one_of("as the scores add up to 1 or 100", "probability", "percent", "logit")
_trial = partial(Field, designs=TRIALS)
_medium = choice(
    partial(st.selectbox, format_func=lambda name: f"{name}s" if name else "as the files are"),
    ["", "picture", "slide"],
)
_origin = one_of("as the file says, or else ask me", "level-0", "scanned-area")

SECTIONS: dict[str, dict[str, Field]] = {
    "Readers": {
        "title": Field("Title", partial(st.text_input, max_chars=MAX_NAME), "Reader study"),
        "readers": Field(
            "Readers, one on each line",
            lines("name; years in practice; board-certified (yes or no); site=Leeds"),
            read=_readers,
        ),
        "adjudicator": Field("Adjudicator", line("name"), "", _adjudicator, LABELLING),
        "reference": Field(
            "Who or what settles a disagreement",
            one_of("the adjudicator", "majority", "median"),
            designs=LABELLING,
        ),
        "reference_panel": _trial(
            "Who made the reference, if not in a labelling study here",
            lines("one on each line; they cannot be readers"),
            read=lambda text: [person["name"] for person in readers_from_lines(text)],
        ),
        "panel_may_read": _trial(
            "Those who made the reference may read too (the report will say so)", st.checkbox, False
        ),
        "instructions": Field("Instructions for the readers", st.text_area),
        "washout_days": Field(
            "Washout in days",
            partial(st.number_input, min_value=0.0, step=1.0, format="%g"),
            14.0,
            designs=("crossover", "unaided-first"),
        ),
        "corrections": Field("Readers may correct their previous answer", st.checkbox, True),
        "simulated": Field("The slides or the readers are simulated", st.checkbox, False),
    },
    "Cases": {
        "classes": Field(
            "Classes, one on each line",
            lines("in their order on the page; empty for those that a model scores"),
            read=names,
        ),
        "sample": Field(
            "Cases to draw", line("empty for all; or 200; or normal=100, scc=100"), read=_sample
        ),
        "practice": Field(
            "Practice cases",
            line("how many, or their names"),
            read=lambda text: text if text.isdecimal() else names(text),
        ),
        "repeats": _trial("Hidden repeats in each arm", _count, 0),
        "seed": Field("Seed of the sample, the codes and the orders", st.number_input, 0),
        "medium": Field("Show the images as", _medium),
        "surroundings": Field(
            "Show the tissue around each tile (needs the slides)", st.checkbox, False
        ),
        "uniform_slides": Field(
            "Every tile shows its slide's diagnosis (needed if labels were copied from slides)",
            st.checkbox,
            False,
        ),
    },
    "The model": {
        "positive": _trial("Positive class, if there are two", line("the one to detect")),
        "assistance_scale": _trial("Scale of its scores", _scale),
        "assistant": _trial("Whose scores to show", line("needed if the table has several")),
        "explanations": _trial("Offer its heat maps to aided readers", st.checkbox, True),
        "show": _trial(
            "What aided readers get",
            line("empty for all; or some of scores, heat_map, outlines, fields"),
            read=lambda text: [name_key(name) for name in names(text)],
        ),
        "model_never_met_these_patients": _trial(
            "The model never met these patients (needed if its table has no seen column)",
            st.checkbox,
            False,
        ),
    },
    "Analysis": {
        "primary_endpoint": _trial(
            "Primary endpoint", line("such as auc, weighted_kappa, absolute_error or seconds")
        ),
        "co_primary": _trial(
            "Co-primary endpoints, each with its margin",
            line("such as specificity = 0.05; with no margin, it must be better"),
            read=_co_primary,
        ),
        "secondary_endpoints": _trial(
            "Secondary endpoints", line("such as accuracy, sensitivity"), read=names
        ),
        "margin": _trial("Non-inferiority margin", line("such as 0.05"), read=number),
        "subgroups": Field(
            "Columns of the case table to export",
            line("those that identify nobody, or their names, or none"),
            read=lambda text: [] if text.lower() == "none" else names(text),
        ),
        "reader_subgroups": Field(
            "Further keys of the readers to export", line("such as site"), read=names
        ),
    },
    "Whole slides": {
        "copy_slides": Field(
            "Copy the slides into the study (otherwise they must stay where they are)",
            st.checkbox,
            True,
        ),
        "annotation_origin": Field("Origin of drawn regions", _origin),
        "lesion_classes": _trial(
            "Classes of the reference regions that are lesions",
            line("such as Tumor"),
            read=names,
        ),
    },
    "Overlays of slides": {
        "overlay_class": _trial("Class whose scores to draw", line("empty for the positive one")),
        "overlay_origin": _trial("Origin of their coordinates", _origin),
        "overlay_tile_size": _trial("Side of a scored tile", line("in level-0 pixels")),
        "overlay_scale": _trial("Lowest and highest score", line("empty for 0, 1"), read=names),
        "overlay_threshold": _trial("Outline scores from", line("empty for the middle")),
    },
}


def show_settings(typed: dict[str, Typed], design: str) -> None:
    show_questions(typed, design)
    sections = [title for title in SECTIONS if _fields(title, design)]
    for first in range(0, len(sections), 2):
        for column, title in zip(st.columns(2), sections[first : first + 2], strict=False):
            with column.container(border=True, height="stretch"):
                st.subheader(title, anchor=False)
                for name, field in _fields(title, design).items():
                    kept(typed, name, field)


def settings(typed: dict[str, Typed], design: str) -> dict[str, object]:
    """The protocol, but for its tables."""
    values: dict[str, object] = {"design": design}
    for title in SECTIONS:
        values |= filled(typed, _fields(title, design))
    values |= question_settings(typed, design)
    if "readers" not in values:
        raise InputError("Name the readers.")
    return values


def _fields(title: str, design: str) -> dict[str, Field]:
    return {name: field for name, field in SECTIONS[title].items() if design in field.designs}
