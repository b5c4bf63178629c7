"""For commands that open the store themselves, whether or not the service is running."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from tidings.store import Transaction

T = TypeVar("T")


def in_store(config: Path, work: Callable[["Transaction"], T]) -> T:
    """Run one transaction, creating or migrating the store first."""
    import asyncio

    from tidings.config import load_settings
    from tidings.model.time import Clock
    from tidings.store import open_database

    async def run() -> T:
        db = await open_database(load_settings(config), Clock())
        try:
            return await db.write(work)
        finally:
            await db.close()

    return asyncio.run(run())
