"""Programs beyond Python that some tests need."""

import os
import shutil
import socket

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
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]
