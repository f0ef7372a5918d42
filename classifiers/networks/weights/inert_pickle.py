"""A pickle, read as data. Nothing that it names is imported or called.

Python's `Unpickler`, even with a list of allowed names, calls functions and sets attributes as the
file directs. Here a name stays text, and a call becomes a record that it was asked for.
"""

import pickletools
from dataclasses import dataclass
from typing import Any, BinaryIO

_LITERALS = {
    *("BININT", "BININT1", "BININT2", "LONG1", "BINFLOAT", "NONE", "BINSTRING", "SHORT_BINSTRING"),
    *("BINUNICODE", "SHORT_BINUNICODE", "BINBYTES", "SHORT_BINBYTES"),
}
_TUPLES = {"EMPTY_TUPLE": 0, "TUPLE1": 1, "TUPLE2": 2, "TUPLE3": 3}
# Text is cut short. A few bytes can ask for it to be joined or compared again, without end.
_MAX_TEXT = 500
# The name that a reference to something outside the pickle gets.
OUTSIDE = "outside"


@dataclass(frozen=True, eq=False, repr=False)
class Call:
    """A call that was not made."""

    name: object
    arguments: Any


def read_pickle(file: BinaryIO) -> object:
    """The next pickle's value. Raises `ValueError` for one that is damaged or does more."""
    reader = _Reader()
    try:
        for operation, argument, _ in pickletools.genops(file):
            short = argument[:_MAX_TEXT] if isinstance(argument, str) else argument
            reader.step(operation.name, short)
        return reader.stack.pop()
    except (AttributeError, LookupError, TypeError) as error:
        raise ValueError("its pickle is damaged") from error


class _Reader:
    def __init__(self) -> None:
        self.stack: list[Any] = []
        self._below_marks: list[list[Any]] = []
        self._memo: dict[int, object] = {}

    def step(self, operation: str, argument: Any) -> None:
        match operation:
            case "PROTO" | "FRAME" | "STOP":
                pass
            case "MARK":
                self._below_marks.append(self.stack)
                self.stack = []
            case "BINPUT" | "LONG_BINPUT":
                self._memo[argument] = self.stack[-1]
            case "MEMOIZE":
                self._memo[len(self._memo)] = self.stack[-1]
            case "BUILD":
                self.stack.pop()
            case "APPEND" | "APPENDS":
                items = self._top(1) if operation == "APPEND" else self._marked()
                self.stack[-1].extend(items)
            case "SETITEM" | "SETITEMS":
                items = self._top(2) if operation == "SETITEM" else self._marked()
                pairs = zip(items[::2], items[1::2], strict=True)
                # Only names matter, and hashing a deeply nested key would overflow the C stack.
                named = {key: value for key, value in pairs if isinstance(key, str)}
                if isinstance(self.stack[-1], dict):
                    self.stack[-1].update(named)
            case _:
                value = self._value(operation, argument)
                self.stack.append(value)

    def _value(self, operation: str, argument: Any) -> object:
        match operation:
            case _ if operation in _LITERALS:
                return argument
            case _ if operation in _TUPLES:
                return self._top(_TUPLES[operation])
            case "TUPLE":
                return self._marked()
            case "NEWTRUE" | "NEWFALSE":
                return operation == "NEWTRUE"
            case "EMPTY_LIST":
                return []
            case "EMPTY_DICT":
                return {}
            case "BINGET" | "LONG_BINGET":
                return self._memo[argument]
            case "GLOBAL":
                return argument.replace(" ", ".")
            case "STACK_GLOBAL":
                return ".".join(self._top(2))[:_MAX_TEXT]
            case "BINPERSID":
                return Call(OUTSIDE, self.stack.pop())
            case "REDUCE" | "NEWOBJ":
                name, arguments = self._top(2)
                return {} if name == "collections.OrderedDict" else Call(name, arguments)
        raise ValueError(f"its pickle uses {operation}, which a table of tensors has no need of")

    def _top(self, count: int) -> tuple[Any, ...]:
        return tuple([self.stack.pop() for _ in range(count)][::-1])

    def _marked(self) -> tuple[Any, ...]:
        items, self.stack = self.stack, self._below_marks.pop()
        return tuple(items)
