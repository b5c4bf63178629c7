"""Takes the client's part of the source into its wheel or its source archive."""

from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

PARTS = ("__init__.py", "__main__.py", "py.typed", "client", "django", "model", "relay", "sqlalchemy")


class ClientSource(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        unpacked = Path(self.root, "tidings")  # A source archive has its own copy.
        source = unpacked if unpacked.exists() else Path(self.root, "../../src/tidings").resolve()
        build_data["force_include"] |= {str(source / part): f"tidings/{part}" for part in PARTS}
