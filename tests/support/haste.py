"""Spares each test the time that the process would spend on nothing. Real processes keep their own pace."""

import asyncio
import gc
from types import SimpleNamespace

import pytest
import structlog
import uvicorn.server

from tidings.pipeline.send.child import COLLECTOR


def pytest_configure():
    gc.set_threshold(*COLLECTOR)  # As the service does.
    # By default structlog has Rich draw each traceback with all its variables, which stalls the service for seconds.
    plain = structlog.dev.ConsoleRenderer(colors=False, exception_formatter=structlog.dev.plain_traceback)
    structlog.configure(processors=[*structlog.get_config()["processors"][:-1], plain])


@pytest.fixture(scope="session", autouse=True)
def _haste():
    # Otherwise each full collection of garbage would go through all that the tests have imported.
    gc.freeze()
    with pytest.MonkeyPatch.context() as patch:
        # uvicorn looks for a stop each tenth of a second and then waits another, and has no setting for either.
        hurried = SimpleNamespace(**vars(asyncio) | {"sleep": lambda seconds: asyncio.sleep(seconds / 10)})
        patch.setattr(uvicorn.server, "asyncio", hurried)
        patch.setattr("tidings.lanes.kafka.cluster.POLL_SECONDS", 0.02)  # Stopping waits for two polls to end.
        yield
