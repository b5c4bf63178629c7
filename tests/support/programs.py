"""Programs beyond Python that some tests need."""

import atexit
import os
import shutil
import socket
import sys

import pytest


def need(program):
    """The program's path. Without it the test is skipped, or fails where everything should be installed."""
    path = shutil.which(program) or shutil.which(program, path="/usr/sbin:/usr/local/sbin")
    if path:
        return path
    if os.environ.get("TIDINGS_TEST_NO_SKIPS"):
        pytest.fail(f"{program} is not installed")
    pytest.skip(f"{program} is not installed")


def free_port():
    """A port that refuses connections until a server listens on it, and that no other test can be given meanwhile."""
    held = socket.socket()
    held.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    held.bind(("127.0.0.1", 0))
    port = held.getsockname()[1]
    if sys.platform == "linux":  # Elsewhere the server could not bind it either.
        atexit.register(held.close)
    else:
        held.close()
    return port
