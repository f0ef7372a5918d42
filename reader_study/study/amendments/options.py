"""What can be amended. Only the standard library is used, so that `--help` stays quick."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated

from tiletrial_core.errors import InputError
from tiletrial_core.options import Option, Options, declared, flag, pairs

MAX_REASON = 500
# A line such as "Ann Lee; 12; yes", or a reader's keys as in a protocol.
Newcomer = str | Mapping[str, object]
Label = str | float

_ENDPOINT_KEYS = ("primary", "primary_endpoint", "primary_question", "co_primary", "margin")


def _each_once(words: Sequence[str], last: bool = False) -> dict[str, str]:
    found = pairs(words, last)
    if len(found) < len(set(words)):
        raise InputError(f"{' and '.join(map(repr, words))} change one thing in two ways.")
    return found


@dataclass(frozen=True)
class Changes(Options):
    """One or more amendments with one reason. They are made together or not at all.

    In `correct_label` a case can also have a mapping, from question to label.
    """

    reason: Annotated[
        str, Option("Required", "TEXT", "Why. The report prints it, unless it replaces a reader.")
    ] = ""
    add_reader: Annotated[
        Sequence[Newcomer],
        Option(
            "Readers", "NAME", 'A new reader, as "Ann Lee" or "Ann Lee; 12; yes".', from_words=list
        ),
    ] = ()
    replace_reader: Annotated[
        Mapping[str, Newcomer] | None,
        Option("Readers", "OLD=NEW", "NEW reads in place of OLD.", from_words=_each_once),
    ] = None
    discard: Annotated[
        bool, Option("Readers", None, "Leave out the answers of OLD.", flags=("--discard",))
    ] = False
    exclude_case: Annotated[
        Sequence[str], Option("Cases", "CASE", "Its code or its name.", from_words=list)
    ] = ()
    correct_label: Annotated[
        Mapping[str, Label | Mapping[str, Label]] | None,
        Option(
            "Cases",
            "CASE=LABEL",
            "The right reference. For several questions at once: CASE:QUESTION=LABEL.",
            flags=("--correct-label", "--correct-reference"),
            from_words=lambda words: _each_once(words, last=True),
        ),
    ] = None
    question: Annotated[
        str | None, Option("Cases", "NAME", "Whose reference it is, if not the primary question's.")
    ] = None
    instructions: Annotated[
        str | None, Option("Instructions", "TEXT", "The new wording, in full.")
    ] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self._settle("reason", " ".join(self.reason.split()))
        if isinstance(self.add_reader, str | Mapping):
            self._settle("add_reader", [self.add_reader])
        for name in ("replace_reader", "correct_label"):
            if isinstance(text := getattr(self, name), str):
                raise InputError(f"{name} is {text!r}; give a mapping, as in {{'old': 'new'}}.")
        for name, needs in (("discard", "replace_reader"), ("question", "correct_label")):
            if getattr(self, name) and not getattr(self, needs):
                raise InputError(f"{flag(name)} belongs with {flag(needs)}.")
        asked = (self.add_reader, self.replace_reader, self.exclude_case, self.correct_label)
        if not any(asked) and self.instructions is None:
            raise InputError(
                "Say what to amend: --add-reader, --replace-reader, --exclude-case, "
                "--correct-label or --instructions."
            )
        if not self.reason:
            raise InputError("An amendment needs a reason. Say why, with --reason.")
        if len(self.reason) > MAX_REASON or not self.reason.isprintable():
            raise InputError(f"Give the reason as plain text of at most {MAX_REASON} characters.")


def refuse_frozen(keys: Iterable[str]) -> None:
    """Say so if any of these is not among the things that can be amended."""
    for key in keys:
        if key in _ENDPOINT_KEYS:
            raise InputError(
                "The primary endpoint cannot be amended, nor can its question, margin or "
                "co-primary endpoints: they were fixed before anyone read. Export the ratings to "
                "analyse another endpoint as exploratory, or create a new study."
            )
        if key not in declared(Changes):
            raise InputError(
                f"{key} cannot be amended. Choose from: {', '.join(declared(Changes))}."
            )
