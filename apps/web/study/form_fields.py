"""The fields of the form for a new study. What is typed stays in the coordinator's session."""

import re
from collections.abc import Callable, Mapping
from functools import partial
from typing import NamedTuple

import streamlit as st

from reader_study.study.session_state import Typed

DESIGNS = {
    "crossover": "Half the cases aided and half not; after the washout, the other way round",
    "sequential": "Rate, lock, see the model, rate again",
    "unaided-first": "All cases unaided; after the washout, all aided",
    "labelling": "Two or more people label; an adjudicator, their majority or their median settles",
}
TRIALS = ("crossover", "sequential", "unaided-first")
LABELLING = ("labelling",)
# Not the comma of 1,000, which could mean a thousand.
_DECIMAL_COMMA = re.compile(r"(?<=\d),(?=\d{1,2}$)|(?<=^0),")


class Field(NamedTuple):
    """`read` turns the text into the protocol's value. An empty field is left out."""

    label: str
    widget: Callable[..., Typed]
    default: Typed = ""
    read: Callable[[str], object] = str
    designs: tuple[str, ...] = tuple(DESIGNS)


def choice(widget: Callable[..., Typed], options: list[str]) -> Callable[..., Typed]:
    """A radio or a select box that takes its `value` as the other fields do."""
    return lambda label, value, key: widget(
        label, options, options.index(value) if value in options else None, key=key
    )


def some_of(options: list[str]) -> Callable[..., Typed]:
    """A box for any of the options, which gives those chosen one on each line."""

    def widget(label: str, value: str, key: str) -> str:
        chosen = [option for option in value.splitlines() if option in options]
        return "\n".join(st.multiselect(label, options, chosen, key=key))

    return widget


def line(example: str) -> Callable[..., Typed]:
    return partial(st.text_input, placeholder=example)


def lines(example: str) -> Callable[..., Typed]:
    return partial(st.text_area, placeholder=example)


def names(text: str) -> list[str]:
    """One on each line or, on a single line, with commas between."""
    parts = text.splitlines() if "\n" in text else text.split(",")
    return [part.strip() for part in parts if part.strip()]


def number(text: str) -> float | str:
    """With a decimal point or comma. What is no number stays, for the protocol to refuse."""
    try:
        return float(_DECIMAL_COMMA.sub(".", text.strip()))
    except ValueError:
        return text.strip()


def one_of(empty: str, *options: str) -> Callable[..., Typed]:
    """A select box whose first entry, `empty`, leaves the key out."""
    return choice(partial(st.selectbox, format_func=lambda name: name or empty), ["", *options])


def kept(typed: dict[str, Typed], name: str, field: Field) -> Typed:
    """Show a field with what it last held, even if it was hidden or the page reloaded since."""
    value = typed.get(name, field.default)
    typed[name] = field.widget(field.label, value=value, key=f"protocol {name}")
    return typed[name]


def filled(
    typed: Mapping[str, Typed], fields: Mapping[str, Field], prefix: str = ""
) -> dict[str, object]:
    """The values of the fields that are not empty."""
    values: dict[str, object] = {}
    for name, field in fields.items():
        value = typed.get(prefix + name, field.default)
        if not isinstance(value, str):
            values[name] = value
        elif value.strip():
            values[name] = field.read(value.strip())
    return values
