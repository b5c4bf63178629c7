import pytest

from tests.support.harness import World

pytest_plugins = ["tests.support.haste", "tests.support.parallel", "tests.support.stores"]


@pytest.fixture
async def world(tmp_path, store):
    world = World(tmp_path, store)
    await world.gateway()
    yield world
    await world.close()


@pytest.fixture
def gateway(world):
    """The far side of the provider `main`."""
    return world.gateways[0]


@pytest.fixture
async def tidings(world):
    """A service with the harness's usual configuration, and the user `ada`."""
    node = await world.start()
    await node.add_user()
    return node
