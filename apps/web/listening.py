"""Open a port, and serve an app on it."""

import gc
import signal
import socket
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import uvicorn
from starlette.types import ASGIApp

from reader_study.study.access import checked_url, is_local
from tiletrial_core.errors import InputError


def listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        raise InputError(
            f"Cannot listen on {host}, port {port}: {error.strerror}. "
            "Choose another --port or --host."
        ) from error
    # Otherwise a reply's body can wait 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def address(host: str, listener: socket.socket, public_url: str | None) -> str:
    """Where browsers reach the server."""
    name = socket.gethostname() if host in ("", "0.0.0.0", "::") else host
    own = f"http://{f'[{name}]' if ':' in name else name}:{listener.getsockname()[1]}"
    return checked_url(public_url or own)


def warn_of_plain_http(url: str) -> None:
    if url.startswith("http:") and not is_local(url):
        print("Without HTTPS, links and images cross the network unencrypted: see docs/hosting.md.")


def run(app: ASGIApp, listener: socket.socket) -> None:
    """Until Ctrl+C, `kill` or the end of the terminal."""
    config = uvicorn.Config(
        app, log_level="error", timeout_keep_alive=75, timeout_graceful_shutdown=2
    )
    gc.freeze()  # Collections then skip the libraries and the cases, and stall no rating.
    server = uvicorn.Server(config)
    with suppress(KeyboardInterrupt), _ending_in_order(server):
        server.run([listener])


@contextmanager
def _ending_in_order(server: uvicorn.Server) -> Iterator[None]:
    """These signals would end Python on the spot, and leave uploads behind in temporary folders."""
    received = threading.Event()

    def stop(*_: object) -> None:
        server.should_exit = True
        received.set()

    fatal = [
        each
        for each in signal.Signals
        if each.name in ("SIGTERM", "SIGHUP") and signal.getsignal(each) == signal.SIG_DFL
        if threading.current_thread() is threading.main_thread()
    ]
    for each in fatal:
        signal.signal(each, stop)
    try:
        yield
    finally:
        for each in fatal:
            signal.signal(each, signal.SIG_DFL)
    if received.is_set():
        sys.exit()
