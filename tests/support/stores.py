"""The stores that the behaviour suite runs on: `pytest --store postgres`."""

import pytest

from tests.support.kafka import KafkaBroker
from tests.support.postgres import PostgresServer

STORES = ("sqlite", "postgres", "kafka")  # The last is PostgreSQL with Kafka lanes.


# Kafka only says which delivery a worker looks at next, so it is tried on the tests of sending and its order.
_ABOUT_LANES = {
    "campaigns",
    "cluster",
    "drill",
    "kafka",
    "receipts",
    "released",
    "reliability",
    "rules",
    "sending",
    "tenants",
    "topics",
    "workflows",
}


def pytest_addoption(parser):
    parser.addoption("--store", choices=STORES, default="sqlite", help="what the `store` fixture is")


def pytest_configure(config):
    config.addinivalue_line("markers", "store(name): runs on this store, whatever --store says")


def pytest_collection_modifyitems(config, items):
    """The three runs share the suite out. Tests that are named by their path run whatever the store."""
    if config.args_source is not config.ArgsSource.ARGS:
        store = config.getoption("--store")
        config.hook.pytest_deselected(items=[item for item in items if store not in _runs_of(item)])
        items[:] = [item for item in items if store in _runs_of(item)]


def _runs_of(item):
    """A test that follows `--store` is in each run whose store could make a difference. Any other is in one."""
    marker = item.get_closest_marker("store")
    if "store" in item.fixturenames and not marker:
        if "browser" in item.fixturenames:  # The queries behind each page have tests without one.
            return ["sqlite"]
        return STORES if item.path.parent.name in _ABOUT_LANES else ["sqlite", "postgres"]
    if "kafka_broker" in item.fixturenames:
        return ["kafka"]
    if marker and marker.args[0] != "sqlite":
        return marker.args
    return ["postgres" if "postgres_server" in item.fixturenames else "sqlite"]


@pytest.fixture(scope="session")
def postgres_server():
    with PostgresServer() as server:
        yield server


@pytest.fixture(scope="session")
def kafka_broker():
    with KafkaBroker() as broker:
        yield broker


@pytest.fixture
def postgres_url(postgres_server):
    """A fresh, empty database."""
    url = postgres_server.create_database()
    yield url
    postgres_server.drop_database(url)


@pytest.fixture
def migrated_url(postgres_server):
    """A fresh database that has the schema. Copying one costs a third as much as making it."""
    url = postgres_server.copy_of_migrated()
    yield url
    postgres_server.drop_database(url)


@pytest.fixture
def store(request, tmp_path):
    """The sections of the configuration that name a fresh store."""
    marker = request.node.get_closest_marker("store")
    name = marker.args[0] if marker else request.config.getoption("--store")
    if name == "sqlite":
        return {"store": {"url": f"sqlite:///{tmp_path}/tidings.db"}}
    is_bare = marker or {"bare_store", "postgres_url"} & set(request.fixturenames)
    sections = {"store": {"url": request.getfixturevalue("postgres_url" if is_bare else "migrated_url")}}
    if name == "kafka":
        sections["queue"] = request.getfixturevalue("kafka_broker").shared_lanes()
    return sections


@pytest.fixture
def bare_store(store):
    """The same as `store`, but sure to have no tables yet, as it also is for a test with the mark `store`."""
    return store
