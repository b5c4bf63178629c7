import pytest

from tests.console.support import Operator, SlowLink
from tests.support.browser import browser

__all__ = ["browser"]


@pytest.fixture
async def operator(tidings):
    return await Operator.sign_in(tidings)


@pytest.fixture
async def slow(tidings):
    async with SlowLink(tidings) as link:
        yield link
