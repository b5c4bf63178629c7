"""The stores that the behaviour suite runs on."""

import pytest


@pytest.fixture
def store(tmp_path):
    """The sections of the configuration that name a fresh, empty store."""
    return {"store": {"url": f"sqlite:///{tmp_path}/tidings.db"}}
