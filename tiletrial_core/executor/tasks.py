"""A queue of tasks, whatever runs them."""

import traceback
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from tiletrial_core.errors import TiletrialError

Outcome = tuple[Any, Exception | None]


class WorkerDiedError(TiletrialError):
    """A task took its worker down at every attempt."""

    def __init__(self, message: str = "its worker crashed or ran out of memory each time") -> None:
        super().__init__(message)


@dataclass(eq=False)
class Task:
    """One call. Its function is defined at module level, and is safe to run twice."""

    function: Callable[..., Any]
    arguments: tuple[Any, ...]
    tag: Any = None
    outcome: Outcome = (None, None)
    deaths: int = 0

    def result(self) -> Any:
        """The function's value, or the exception that it raised."""
        value, error = self.outcome
        if error is not None:
            raise error
        return value


class Executor(ABC):
    """A queue of tasks in front of some workers. Get one from `open_executor`."""

    local_workers = 0

    def __init__(self) -> None:
        self._waiting: deque[Task] = deque()
        self._running: dict[Any, Task] = {}

    def submit(
        self, function: Callable[..., Any], *arguments: Any, tag: Any = None, first: bool = False
    ) -> None:
        """Queue a call, with `first` ahead of all that wait. `finished` runs the queue."""
        enqueue = self._waiting.appendleft if first else self._waiting.append
        enqueue(Task(function, arguments, tag))

    def finished(self) -> Iterator[Task]:
        """Yield tasks as they end, until none is left. The loop's body may submit more."""
        while self._waiting or self._running:
            yield from self._step()

    def map(self, function: Callable[..., Any], items: Iterable[Any]) -> Iterator[Task]:
        """Call the function on each item. Tasks come as they end, with the item as their `tag`."""
        for item in items:
            self.submit(function, item, tag=item)
        return self.finished()

    @abstractmethod
    def _step(self) -> list[Task]:
        """Hand out waiting tasks, wait a while, and return those that have ended."""

    @abstractmethod
    def close(self) -> None:
        """Drop whatever still runs."""


def attempt(function: Callable[..., Any], arguments: tuple[Any, ...]) -> Outcome:
    try:
        return function(*arguments), None
    except Exception as error:
        error.add_note(f"In the worker:\n{traceback.format_exc()}")
        return None, error
