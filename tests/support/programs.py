"""Programs beyond Python that some tests need."""

import os
import shutil

import pytest

from tidings.drill.site import free_port

__all__ = ["free_port", "need"]


def need(program):
    """The program's path. Without it the test is skipped, or fails where everything should be installed."""
    path = shutil.which(program) or shutil.which(program, path="/usr/sbin:/usr/local/sbin")
    if path:
        return path
    if os.environ.get("TIDINGS_TEST_NO_SKIPS"):
        pytest.fail(f"{program} is not installed")
    pytest.skip(f"{program} is not installed")
