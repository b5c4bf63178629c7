"""pytest loads this wherever Tidings is installed, so it imports nothing of ours until a fixture is used."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from tidings.testing.outbox import Outbox


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addini("tidings_config", "The tidings.toml whose kinds and templates the `outbox` fixture uses.")


@pytest.fixture
def tidings_config(pytestconfig: pytest.Config) -> Path | None:
    """The `tidings_config` setting, or else the tidings.toml in pytest's root directory, if there is one."""
    named: str = pytestconfig.getini("tidings_config")
    path = pytestconfig.rootpath / (named or "tidings.toml")
    return path if named or path.exists() else None


@pytest.fixture
def outbox(tidings_config: Path | None, monkeypatch: pytest.MonkeyPatch) -> Iterator["Outbox"]:
    """A new Tidings service that captures what it would send. TIDINGS_URL and TIDINGS_API_KEY name it."""
    from tidings.testing.outbox import open_outbox

    with open_outbox(tidings_config) as outbox:
        monkeypatch.setenv("TIDINGS_URL", outbox.url)
        monkeypatch.setenv("TIDINGS_API_KEY", outbox.key)
        yield outbox
