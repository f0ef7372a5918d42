"""Settings that a library reads only from the environment, and only as it starts."""

import os
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def temporarily(**variables: str) -> Iterator[None]:
    before = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in variables:
            del os.environ[name]
        os.environ.update(before)
