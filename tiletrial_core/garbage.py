"""Building many small objects without the garbage collector searching them over and over."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def collection_paused() -> Iterator[None]:
    if not gc.isenabled():  # Hands off: another thread's pause may be ending just now.
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        gc.enable()
