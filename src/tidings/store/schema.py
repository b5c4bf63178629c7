"""Brings a store up to the schema of this release."""

import secrets
from collections.abc import Callable
from importlib.resources import files
from importlib.resources.abc import Traversable

from tidings.config import ConfigError
from tidings.store.database import Transaction


def migrations(driver: str = "sqlite") -> list[str]:
    """A numbered folder for each version, with a script for each subject. Those like `core.postgres.sql` run last."""

    def inside(folder: Traversable) -> list[Traversable]:
        return sorted(folder.iterdir(), key=lambda entry: entry.name)

    def script(folder: Traversable) -> str:
        parts = [
            each for end in ("sql", f"{driver}.sql") for each in inside(folder) if each.name.partition(".")[2] == end
        ]
        return "\n".join(part.read_text(encoding="utf-8") for part in parts)

    return [script(folder) for folder in inside(files("tidings.store") / "migrations")]


def version(tx: Transaction) -> int:
    return tx.value("SELECT max(version) FROM migrations") or 0


def migrate(tx: Transaction, run_script: Callable[[str], object], driver: str) -> None:
    """All in one transaction, which the driver runs alone: of two processes that start together, one waits."""
    tx.run("CREATE TABLE IF NOT EXISTS migrations (version integer PRIMARY KEY, applied_at bigint NOT NULL)")
    scripts, current = migrations(driver), version(tx)
    if current > len(scripts):
        raise ConfigError(
            f"The store is at version {current}, and this release of Tidings knows only up to {len(scripts)}. "
            "Upgrade Tidings, or restore a backup from before the upgrade."
        )
    for number, script in enumerate(scripts[current:], start=current + 1):
        run_script(script)
        tx.run("INSERT INTO migrations (version, applied_at) VALUES (:number, :now)", number=number, now=tx.now)
    if not current:
        for number, purpose in enumerate(("hashing", "signing")):
            secret = secrets.token_hex(32)
            tx.run(
                "INSERT INTO secrets (id, purpose, secret) VALUES (:id, :purpose, :secret)",
                id=number,
                purpose=purpose,
                secret=secret,
            )
