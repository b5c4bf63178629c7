"""The stores that the behaviour suite runs on: `pytest --store postgres`."""

import pytest

from tests.support.kafka import KafkaBroker
from tests.support.postgres import PostgresServer


def pytest_addoption(parser):
    stores = ("sqlite", "postgres", "kafka")  # The last is PostgreSQL with Kafka lanes.
    parser.addoption("--store", choices=stores, default="sqlite", help="what the `store` fixture is")


def pytest_configure(config):
    config.addinivalue_line("markers", "store(name): runs on this store, whatever --store says")


def pytest_collection_modifyitems(config, items):
    """A run of the whole suite on another store leaves out what would be just the same as on SQLite."""
    if config.getoption("--store") != "sqlite" and config.args_source is not config.ArgsSource.ARGS:
        config.hook.pytest_deselected(items=[item for item in items if not _follows_the_option(item)])
        items[:] = filter(_follows_the_option, items)


def _follows_the_option(item):
    return "store" in item.fixturenames and not item.get_closest_marker("store")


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
