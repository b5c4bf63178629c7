"""The truth about everything: SQL by subject, the migrations, and the drivers."""

from tidings.config import ConfigError, Settings
from tidings.model.time import Clock
from tidings.store.database import Database, Transaction
from tidings.store.sqlite import Sqlite

__all__ = ["Database", "Transaction", "open_database"]


async def open_database(settings: Settings, clock: Clock) -> Database:
    """Connect to the store, creating or migrating it as needed."""
    url = settings.store.url
    if not url.startswith("sqlite:///"):
        raise ConfigError("`store.url` must look like sqlite:///tidings.db.")
    database = Sqlite(settings.directory / url.removeprefix("sqlite:///"), clock)
    await database.open()
    return database
