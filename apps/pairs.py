"""Options of the form `A=B`, as typed at the command line or in a page."""

from tiletrial_core.errors import InputError


def pairs(name: str, typed: list[str] | None, form: str, last: bool = False) -> dict[str, str]:
    """The two sides of each `A=B` given to an option, split at the first `=` or at the `last`."""
    if lone := [text for text in typed or () if "=" not in text]:
        raise InputError(f"{name} is {lone[0]!r}; write it as {form}.")
    found = (text.rpartition("=") if last else text.partition("=") for text in typed or ())
    return {left.strip(): right.strip() for left, _, right in found}
