"""How `make test` shares the tests out among its processes."""

import pytest

# A process starts each of these once, at a cost of seconds, so all the tests that use one go to the same process.
_COSTLY = ("kafka_broker", "browser", "installed", "project")


@pytest.hookimpl(tryfirst=True)  # Before xdist reads the groups.
def pytest_collection_modifyitems(config, items):
    if not hasattr(config, "workerinput"):
        return
    for item in items:
        if costly := [name for name in _COSTLY if name in item.fixturenames]:
            item.add_marker(pytest.mark.xdist_group(costly[0]))
    # What takes long starts first, or the run would end with one process at work and the others idle.
    items.sort(key=lambda item: not (item.get_closest_marker("xdist_group") or item.get_closest_marker("timeout")))
