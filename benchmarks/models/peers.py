"""Starting a peer that needs PyTorch, which is not among our dependencies."""

import os
import sys

from benchmarks.harness import Run, run


def run_peer(module: str, *arguments: object) -> Run:
    """Run a module of this folder, or `folder.module`, with TILETRIAL_PEER_PYTHON or our own."""
    python = os.environ.get("TILETRIAL_PEER_PYTHON", sys.executable)
    return run(python, "-m", f"benchmarks.{'models.' * ('.' not in module)}{module}", *arguments)
