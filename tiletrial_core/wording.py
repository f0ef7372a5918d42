"""Counts and lists as they stand in a message."""

from collections.abc import Iterable, Sequence


def counted(number: int, noun: str) -> str:
    """`1 slide`, `2,000 slides`."""
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"


def few(names: Iterable[str], most: int = 3) -> str:
    """`a, b, c and 5 more`."""
    names = list(names)
    return ", ".join(names[:most]) + f" and {len(names) - most:,} more" * (len(names) > most)


def first_few(problems: Sequence[object], most: int) -> str:
    """Up to `most` problems, each on a new indented line, and how many more there are."""
    unnamed = len(problems) - most
    lines = [*problems[:most], *([f"and {unnamed:,} more"] if unnamed > 0 else [])]
    return "".join(f"\n  {line}" for line in lines)
