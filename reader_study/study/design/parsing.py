"""A protocol from what someone typed, with a message of its own for each usual slip of TOML."""

import difflib
from collections.abc import Mapping
from typing import Any

from reader_study.study.design.protocol import Protocol, Reader
from reader_study.study.design.questions.question import Question
from tiletrial_core.errors import InputError
from tiletrial_core.settings import validated

# A reader may have any key, and these are likelier to be theirs than the study's.
_OF_A_READER_TOO = {"title", "practice", "cases", "assistant", "adjudicator"}


def parsed(values: Mapping[str, Any], source: str) -> Protocol:
    """`source` names the protocol in messages."""
    questions, readers = values.get("questions"), values.get("readers")
    if isinstance(questions, Mapping):
        raise InputError(f"{source}: start each question with [[questions]], in double brackets.")
    _refuse_strays(readers, "readers", {*Reader.model_fields, *_OF_A_READER_TOO}, source)
    _refuse_strays(questions, "questions", {*Question.model_fields}, source)
    for number, keys in enumerate(questions if isinstance(questions, list) else (), 1):
        if not isinstance(keys, Mapping):
            continue
        for key in (key for key in keys if key not in Question.model_fields):
            close = difflib.get_close_matches(str(key).lower(), Question.model_fields, n=1)
            fix = f"Rename it to {close[0]!r}" if close else "A question has: "
            fix += "" if close else ", ".join(Question.model_fields)
            raise InputError(f"{source}: {key!r} is no key of question {number}. {fix}.")
    return validated(Protocol, values, source)


def _refuse_strays(entries: object, name: str, own: set[str], source: str) -> None:
    """In TOML, every key below [[NAME]] belongs to that entry, whatever blank lines there are."""
    last = entries[-1] if isinstance(entries, list) and entries else None
    keys = last if isinstance(last, Mapping) else ()
    for key in (key for key in keys if key in Protocol.model_fields and key not in own):
        raise InputError(
            f"{source}: {key!r} is a setting of the study, and stands among the keys of the last "
            f"of its {name}. Move it above the first [[{name}]]."
        )
