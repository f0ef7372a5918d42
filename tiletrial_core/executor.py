"""Run tasks in local processes or on a Dask cluster, and outlive the death of a worker."""

import os
import signal
import sys
import threading
import time
import traceback
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from multiprocessing import Pipe, get_context
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any

from tiletrial_core.errors import InputError, TiletrialError

ATTEMPTS = 3
SECONDS_WITHOUT_CLUSTER_WORKERS = 3600.0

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


@contextmanager
def open_executor(workers: int | None = None, scheduler: str | None = None) -> Iterator[Executor]:
    """Use the Dask scheduler at an address, or else local processes, by default one per core.

    Callers need no `__main__` guard, and may have loaded TensorFlow.
    """
    if workers is not None and workers < 1:
        raise InputError(f"--workers is {workers}; give 1 or more.")
    with closing(_Cluster(scheduler) if scheduler else _Local(workers or cores())) as executor:
        yield executor


def cores() -> int:
    """The cores that this process may use, given its affinity and its container's quota."""
    from loky import cpu_count

    return cpu_count()


class _Local(Executor):
    """Each worker has a pipe of its own.

    Stock pools share one queue. They cannot tell which task killed a worker, and they hang when
    it dies halfway through an answer.
    """

    def __init__(self, workers: int) -> None:
        super().__init__()
        self.local_workers = workers
        self._processes: dict[Connection, BaseProcess] = {}
        for _ in range(workers):
            self._start_worker()

    def _start_worker(self) -> None:
        ours, theirs = Pipe()
        process = _process_class()(target=_serve, args=(theirs, os.getpid()))
        process.start()
        theirs.close()
        self._processes[ours] = process

    def _stop_worker(self, pipe: Connection) -> None:
        process = self._processes.pop(pipe)
        process.terminate()
        process.join()
        pipe.close()

    def _step(self) -> list[Task]:
        for pipe in self._processes:
            if self._waiting and pipe not in self._running:
                task = self._running[pipe] = self._waiting.popleft()
                with suppress(ConnectionError):  # a dead worker shows below, as a closed pipe
                    pipe.send((task.function, task.arguments))
        ended = []
        ready: list[Any] = wait(self._running)
        for pipe in ready:
            task = self._running.pop(pipe)
            try:
                task.outcome = pipe.recv()
            except (EOFError, OSError):
                self._stop_worker(pipe)
                self._start_worker()
                task.deaths += 1
                if task.deaths < ATTEMPTS:
                    self._waiting.appendleft(task)
                    continue
                task.outcome = None, WorkerDiedError()
            ended.append(task)
        return ended

    def close(self) -> None:
        for pipe in list(self._processes):
            self._stop_worker(pipe)


def _process_class() -> Any:
    """Forking saves each worker its imports, but is safe only while there is a single thread."""
    threads = Path("/proc/self/task")
    if "tensorflow" not in sys.modules and len(list(threads.glob("*"))) == 1:
        return get_context("fork").Process
    from loky.backend.process import LokyProcess

    return LokyProcess


def _serve(pipe: Connection, parent: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent handles Ctrl-C
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    threading.Thread(target=_exit_when_orphaned, args=(parent,), daemon=True).start()
    with suppress(EOFError, ConnectionError):
        while True:
            pipe.send(_attempt(*pipe.recv()))


def _exit_when_orphaned(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.1)
    os._exit(1)


def _attempt(function: Callable[..., Any], arguments: tuple[Any, ...]) -> Outcome:
    try:
        return function(*arguments), None
    except Exception as error:
        error.add_note(f"In the worker:\n{traceback.format_exc()}")
        return None, error


class _Cluster(Executor):
    """Dask runs a dead worker's tasks again by itself."""

    def __init__(self, address: str) -> None:
        from distributed import Client

        super().__init__()
        self._address = address
        self._last_seen_worker = time.monotonic()
        try:
            self._client = Client(address, timeout=10, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(
                f"No Dask scheduler answers at {address}. Start one, or leave out --scheduler."
            ) from error

    def _step(self) -> list[Task]:
        import distributed

        # Enough to keep every thread busy and to let an adaptive cluster see that it should grow.
        capacity = 16 + 4 * self._threads()
        while self._waiting and len(self._running) < capacity:
            task = self._waiting.popleft()
            call = _Call(task.function, task.arguments)
            self._running[self._client.submit(call, pure=False)] = task
        with suppress(TimeoutError), self._client.as_current():
            distributed.wait(list(self._running), timeout=1, return_when="FIRST_COMPLETED")
        ended = []
        for future in [future for future in self._running if future.done()]:
            try:
                self._running[future].outcome = future.result(timeout=30)
            except TimeoutError:  # the answer died with its worker, and is being worked out again
                continue
            except distributed.KilledWorker:
                self._running[future].outcome = None, WorkerDiedError()
            ended.append(self._running.pop(future))
        return ended

    def _threads(self) -> int:
        threads = sum(self._client.nthreads().values())
        if threads:
            self._last_seen_worker = time.monotonic()
        elif time.monotonic() - self._last_seen_worker > SECONDS_WITHOUT_CLUSTER_WORKERS:
            raise TiletrialError(
                f"The Dask cluster at {self._address} has no workers. Start some and run again."
            )
        return threads

    def finished(self) -> Iterator[Task]:
        try:
            yield from super().finished()
        except Exception as error:
            if isinstance(error, TiletrialError):
                raise
            raise TiletrialError(f"The Dask cluster at {self._address} failed: {error}") from error

    def close(self) -> None:
        self._client.close()


@dataclass
class _Call:
    """Hides the arguments from Dask, which would search them for keys and futures."""

    function: Callable[..., Any]
    arguments: tuple[Any, ...]

    def __call__(self) -> Outcome:
        return _attempt(self.function, self.arguments)
