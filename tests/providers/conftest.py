import pytest

from tidings.model.time import Clock
from tidings.providers.conformance import HttpServer, make_provider


class StillClock(Clock):
    def __init__(self):
        self.instant = super().now() // 1000 * 1000

    def now(self):
        return self.instant


@pytest.fixture
def still_clock():
    return StillClock()


@pytest.fixture
async def server():
    async with HttpServer() as started:
        yield started


@pytest.fixture
async def provider(still_clock):
    """Builds providers on the still clock, and closes them afterwards."""
    built = []

    def build(kind, allow_private=("127.0.0.1",), **options):
        built.append(make_provider(kind, options, clock=still_clock, allow_private=allow_private))
        return built[-1]

    yield build
    for each in built:
        await each.close()
