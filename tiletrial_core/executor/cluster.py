"""Workers on a Dask cluster."""

import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from tiletrial_core.errors import InputError, TiletrialError
from tiletrial_core.executor.tasks import Executor, Outcome, Task, WorkerDiedError, attempt

SECONDS_WITHOUT_CLUSTER_WORKERS = 3600.0


class Cluster(Executor):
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
        return attempt(self.function, self.arguments)
