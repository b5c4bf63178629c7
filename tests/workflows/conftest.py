import pytest

from tests.workflows.support import start


@pytest.fixture
async def tidings(world):
    return await start(world)
