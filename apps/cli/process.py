"""Settings for the whole process, which a command may make and a library may not."""

import gc
import io
import logging
import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Event

from tiletrial_core.garbage import collection_paused

# The command line's context object when nothing else runs in its process.
OWN_PROCESS = "own process"
_taken_over = Event()


def take_over_process() -> None:
    _taken_over.set()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A name that the console cannot show.
    # Arrow's own allocator hoards memory: reading 200,000 rows peaks 50 MB lower without it.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    logging.getLogger("tensorflow").setLevel(logging.ERROR)
    # We have our own limit on an image's size, and use nothing of damaged metadata.
    warnings.filterwarnings("ignore", module=r"PIL\.(Image|TiffImagePlugin|JpegImagePlugin)$")


@contextmanager
def starting_up() -> Iterator[None]:
    """Searching freshly imported modules for garbage, now and at exit, is a fifth of start-up."""
    with collection_paused():
        yield
        if _taken_over.is_set():
            gc.freeze()
