from contextlib import AsyncExitStack

import pytest

from tests.support.clock import ManualClock
from tidings.config import parse_settings
from tidings.store import open_database


@pytest.fixture
async def connect(store, tmp_path):
    """Opens the store, as one more process would."""
    async with AsyncExitStack() as stack:

        async def connect(clock=None, url=None):
            settings = parse_settings({"store": {"url": url}} if url else store, tmp_path)
            db = await open_database(settings, clock or ManualClock())
            stack.push_async_callback(db.close)
            return db

        yield connect


@pytest.fixture
async def db(connect):
    return await connect()
