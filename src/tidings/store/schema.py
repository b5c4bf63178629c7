"""Brings a store up to the schema of this release."""

import secrets
from collections.abc import Callable
from importlib.resources import files
from importlib.resources.abc import Traversable

from tidings.config import ConfigError
from tidings.store.database import Transaction


def migrations() -> list[str]:
    """A numbered folder for each version, with a script for each subject."""

    def inside(folder: Traversable) -> list[Traversable]:
        return sorted(folder.iterdir(), key=lambda entry: entry.name)

    versions = inside(files("tidings.store") / "migrations")
    return ["\n".join(script.read_text(encoding="utf-8") for script in inside(folder)) for folder in versions]


def version(tx: Transaction) -> int:
    return tx.value("SELECT max(version) FROM migrations") or 0


def migrate(tx: Transaction, run_script: Callable[[str], object]) -> None:
    """All in one transaction, so that of two processes that start together one does it and one waits."""
    tx.lock("schema", [0])
    tx.run("CREATE TABLE IF NOT EXISTS migrations (version integer PRIMARY KEY, applied_at bigint NOT NULL)")
    scripts, current = migrations(), version(tx)
    if current > len(scripts):
        raise ConfigError(
            f"The store is at version {current}, and this release of Tidings knows only up to {len(scripts)}. "
            "Upgrade Tidings, or restore a backup from before the upgrade."
        )
    for number, script in enumerate(scripts[current:], start=current + 1):
        run_script(script)
        tx.run("INSERT INTO migrations VALUES (:number, :now)", number=number, now=tx.now)
    if not current:
        for number, purpose in enumerate(("hashing", "signing")):
            secret = secrets.token_hex(32)
            tx.run(
                "INSERT INTO secrets VALUES (:id, :purpose, :secret)",
                id=number,
                purpose=purpose,
                secret=secret,
            )
