"""Run a long-lived command as a user does in a terminal: read what it prints, press Ctrl+C."""

import os
import re
import signal
import socket
import subprocess
from contextlib import suppress


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Terminal:
    def __init__(self, *command, **options):
        self.printed = ""
        self.process = subprocess.Popen(
            list(map(str, command)),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            process_group=0,
            # A test run started in the background would pass on that it ignores Ctrl+C.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            **options,
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.communicate()

    def wait_for(self, pattern):
        while not (found := re.search(pattern, self.printed)):
            line = self.process.stdout.readline()
            assert line, f"It ended without printing {pattern!r}:\n{self.printed}"
            self.printed += line
        return found

    def press_ctrl_c(self):
        """Returns the exit status."""
        os.killpg(self.process.pid, signal.SIGINT)
        self.printed += self.process.stdout.read()
        return self.process.wait()


class Tracer:
    """Put `command` before a command to record the addresses that its processes send to."""

    def __init__(self, strace, log):
        self._log = log
        calls = "--trace=connect,sendto,sendmsg,sendmmsg"
        self.command = [strace, "--follow-forks", "--seccomp-bpf", calls, "--output", log]

    def outside_calls(self):
        """Those to other machines, and name lookups wherever the resolver is."""
        lines = self._log.read_text().splitlines()
        assert any("exited with" in line for line in lines)
        calls = (line for line in lines if "AF_INET" in line)
        return [call for call in calls if '"127.0.0.1"' not in call or "htons(53)" in call]
